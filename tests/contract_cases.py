"""A dirty table, and rules with their verdicts on it. A check and each consumer of an export must reach the same."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
from msgspec.structs import replace

from spark_profiler import expect

NAN, INF = float("nan"), float("inf")
ODD_NAME, ODD_TEXTS = "it's \"{{ odd }}` \\x", ["it's", '{{ 1 }} {% a\\x"; --\n', "${env:HOME} {object}"]
_NOW = datetime.now(UTC)
_TIMES = ["2026-01-01 00:00:00", "2025-12-31 23:59:59", "2026-01-31 23:59:59.999999", "2026-02-01 00:00:00"]
_CLOCK_TIMES = [*map(datetime.fromisoformat, _TIMES), None, None, None, None]

TABLE = pa.table(
    {
        "id": range(8),
        "order": [1, 2, 2, 3, 7, None, None, 2**53 + 1],
        "once": [1, 2, 3, 4, 5, 6, None, None],
        "shop": ["a", "a", "a", "a", "b", "b", None, None],
        "small": pa.array([0.1, 0.1000001, NAN, -0.0, 1, None, INF, 0], pa.float32()),
        "large": [1.0, -1e-30, NAN, 1e30, 100.0, None, 0.5, 2.0],
        "price": pa.array(map(Decimal, ["100", "100.000000000000000001", *"123456"]), pa.decimal128(38, 18)),
        "digits": ["1", "1.0", "-0.5", "abc", "", None, "007", "1e2"],
        "zip": ["12345", "12345\n", "123456", "١٢٣٤٥", "x12345", None, "\u00a0", "123  "],
        "word": ["Straße", "STRASSE", "strasse ", "street", None, *ODD_TEXTS],
        "paid": [True, False, True, True, None, True, False, True],
        "day": [date(2026, 1, 1), date(2025, 12, 31), date(2026, 1, 31), date(2026, 2, 1), None, None, None, None],
        "instant": pa.array(_CLOCK_TIMES, pa.timestamp("us", "UTC")),
        "clock": pa.array(_CLOCK_TIMES, pa.timestamp("us")),
        "iso": ["2026-01-01", "soon", "2026-02-01T00:30:00+02:00", "2026-01-31T23:30:00-02:00", None, None, None, None],
        "seen": [_NOW - timedelta(hours=hours) for hours in (10, 50, -100, 60, 30, 40, 10, 70)],
        "place": [{"floor": floor} for floor in (1, -1, None, 2, 3, 4, 5)] + [None],
        "sizes": [[[1], [2]], [[1], [0]], None, [None], [[None]], [], [[3]], [[4, -4]]],
        ODD_NAME: [1, 1, 1, 9, 1, 1, None, 1],
    }
)
TYPES = expect.Schema(
    {"id": "integer", "order": "bigint", "once": "integer", "shop": "text", "small": "number", "large": "double"}
    | {"price": "decimal", "digits": "text", "zip": "text", "word": "text", "day": "date", "instant": "timestamp"}
)
_JANUARY = {"min": "2026-01-01", "max": "2026-01-31"}

_ROW_CASES = [
    (expect.NotNull("id"), set()),
    (expect.NotNull("once"), {6, 7}),
    (expect.NotNull("order", where="shop = 'b'"), {5}),
    (expect.NotNull("order", where="id < 0"), set()),
    (expect.NotNull("zip", blanks=True), {5, 6}),
    (expect.Range("order", max=2**53), {7}),
    (expect.Range("small", max=0.1), {1, 2, 4, 6}),
    (expect.Range("large", min=0), {1, 2}),
    (expect.Range("large", above=0.5), {1, 2, 6}),
    (expect.Range("price", min=0, max=100), {1}),
    (expect.Range("digits", min=0, below=100), {2, 3, 4, 7}),
    (expect.Range("day", **_JANUARY), {1, 3}),
    (expect.Range("instant", **_JANUARY), {1, 3}),
    (expect.Range("clock", **_JANUARY), {1, 3}),
    (expect.Range("iso", **_JANUARY), {1, 3}),
    (expect.Range("place.floor", min=0), {1}),
    (expect.Range(ODD_NAME, max=1), {3}),
    (expect.Values("shop", ["a", "b"]), set()),
    (expect.Values("shop", ["a", "B"]), {4, 5}),
    (expect.Values("digits", [1, "007"]), {1, 2, 3, 4, 7}),
    (expect.Values("large", [1, 100, "NaN"]), {1, 3, 6, 7}),
    (expect.Values("paid", ["TRUE"]), {1, 6}),
    (expect.Values("instant", ["2026-01-01", "2026-02-01T01:00:00+01:00"]), {1, 2}),
    (expect.Values("word", ODD_TEXTS), {0, 1, 2, 3}),
    (expect.Values("word", ["Strasse"], ignore=["case", "trailing_spaces"]), {3, 5, 6, 7}),
    (expect.Length("zip", min=4, max=5), {1, 2, 4, 6, 7}),
    (expect.Length("zip", max=4, ignore_trailing_spaces=False), {0, 1, 2, 3, 4, 7}),
    (expect.Pattern("zip", r"\d{5}"), {1, 2, 3, 4, 6, 7}),
    (expect.Pattern("zip", [r"^\d{5}$|x.*", r"\d+\s+"]), {2, 3, 6}),
    (expect.Condition("once < 5 -- or it's late\n AND paid"), {1, 4, 5, 6, 7}),
    (expect.Condition("`order` / 2 <> 1.5", allow_null=True), {3}),
    (expect.Condition(r"zip RLIKE r'^\d{5}$' OR word = 'it\'s'"), {2, 3, 4, 6, 7}),
    (expect.Condition('length(trim(zip)) > 0 AND NOT isnan(large) AND shop <> "c"'), {2, 5, 6, 7}),
]
_TABLE_CASES = [
    (expect.NotNull("once", strength=0.75), True),
    (expect.Range("once", max=5, strength=0.85), False),  # Only 5 of its 6 values meet it.
    (expect.NotNull("once", strength=0.75, by="shop"), False),
    (expect.NotNull("once", severity="warn", description="{{ x }} {# y", owner='a "b" \\x', tags=["core"]), False),
    (expect.Key("id"), True),
    (expect.Key("once"), False),  # NULL equals NULL.
    (expect.Key(["shop", "order"]), False),
    (expect.Key(["shop", "id"]), True),
    (expect.Key("order", strength=0.75), True),
    (expect.Key("order", above=0.75), False),
    (expect.Dependency("shop", "paid", strength=0.625), True),
    (expect.Dependency("shop", "paid", above=0.625), False),
    (expect.Inclusion("once", superset_columns="id"), True),
    (expect.Inclusion("order", "others", "id"), False),
    (expect.Inclusion(["once", "shop"], "others", ["id", "shop"], strength=0.6), True),
    (expect.RowCount(min=1, max=8), True),
    (expect.RowCount(above=2, by="shop"), False),
    (expect.NullRatio("once", max="25%"), True),
    (expect.NullRatio("once", below="25%"), False),
    (expect.NullCount("once", max=0), False),
    (expect.ValueShare("shop", "a", min=0.5, max=0.5), True),
    (expect.DistinctCount("order", min=5, max=5), True),
    (expect.EmptyCount("digits", min=1, max=1), True),
    (expect.BlankCount("digits", min=1), False),
    (expect.NanCount("large", max=0), False),
    (expect.InfiniteCount("small", min=1, max=1), True),
    (expect.Minimum("large", min=0), False),
    (expect.Maximum("small", min=1, max=1), True),
    (expect.Maximum("instant", max="2026-01-31"), False),
    (expect.Quantile("once", min=3, max=3), True),
    (expect.Mean("small", min=0.2, max=0.3), True),
    (expect.Mean("digits", min=0), False),  # Text has no mean.
    (expect.StdDev("once", max=1.8), True),
    (expect.Aggregate("sum(once)", min=21, max=21), True),
    (expect.Aggregate("sum(large)", min=0), False),
    (expect.Aggregate("count_if(once > 0)", min=0, by="shop"), True),
    (expect.Aggregate("sum(id)", other="others", other_where="id < 7", tolerance="34%"), True),
    (expect.Aggregate("count(*)", other="others", other_where="id < 6", by="shop"), False),
    (expect.Freshness("seen", max="20 hours"), True),
    (expect.Freshness("seen", max="9 hours"), False),  # Its newest time is in the future.
    (expect.Freshness("seen", max="20 hours", by="shop"), False),
]

ROW_RULES = [replace(rule, name=f"row_{number}") for number, (rule, _) in enumerate(_ROW_CASES)]
TABLE_RULES = [replace(rule, name=f"table_{number}") for number, (rule, _) in enumerate(_TABLE_CASES)]
BAD_IDS = {rule.name: ids for rule, (_, ids) in zip(ROW_RULES, _ROW_CASES, strict=True)}
PASSES = {name: not ids for name, ids in BAD_IDS.items()}
PASSES |= {rule.name: passes for rule, (_, passes) in zip(TABLE_RULES, _TABLE_CASES, strict=True)}
"""The table `others` is a copy of the table."""
