"""Rules suggested by a profile. They must also hold for the next load, so each leaves room for chance and growth."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.discovery.names import column_names, words_of
from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind
from spark_profiler.model.limits import format_percentage
from spark_profiler.model.results import ValueCount
from spark_profiler.model.values import literal_text
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.patterns import Pattern
from spark_profiler.profiling.analyzers.statistics import Statistics, StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ColumnProfile

SuggestedRule = tuple[Rule, str]
"""A rule, and a remark on what was seen."""

_GRID = (0.005, *(percent / 100 for percent in range(1, 100)), 0.995)
REQUESTS = (NullRatio(), Statistics(quantiles=_GRID), ValueDistribution(), Pattern(coverage=99, case_sensitive=True))

# What was never seen in n rows turns up more than k times in the next n with a chance of at most 2^-(k+1).
_UNSEEN = 6
_DEVIATIONS = 4.5
_MOST_VALUES, _MOST_VALUE_LENGTH, _MOST_REGEX_LENGTH = 200, 100, 200
_LEAST_ROWS = 30
_DRIFT = 1.15  # well under the smallest usual change of unit, which is 1.6 from miles to kilometres
_CALENDAR = {"month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59), "quarter": (1, 4), "week": (0, 53)}
_GROWING = re.compile(
    "year|yr|date|dt|day|month|week|quarter|period|ts|timestamp|epoch|seq|sequence|index|idx|batch|version|revision|"
    "offset|serial|row|zip|postcode|postal|phone"
)
_FAMILIES = {Kind.TEXT: "text", Kind.BOOLEAN: "boolean", Kind.DATE: "date"}
_FAMILIES |= dict.fromkeys(NUMBERS, "number") | dict.fromkeys((Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ), "timestamp")


def suggest_schema(columns: Sequence[ColumnProfile]) -> SuggestedRule:
    """The types go by family, since CSV gives the same column a narrower or a wider type from day to day."""
    types = {
        column.name: "any" if _is_sparse(column) else _FAMILIES.get(column.column.type.kind) or _nested_type(column)
        for column in columns
        if len(column.column.path) == 1
    }
    return expect.Schema(types), ""


def _nested_type(column: ColumnProfile) -> str:
    name = column.column.type.name
    return name if name in ("array", "map", "struct", "binary", "variant") else "any"


def may_be_categories(column: ColumnProfile) -> bool:
    conversion = column.pattern.conversion if column.pattern else None
    is_dated = conversion and conversion.type.startswith(("date", "timestamp"))
    is_few = 0 < (column.distinct_count or 0) <= min(_MOST_VALUES, _non_null_count(column) / 10)
    is_growing = any(map(_GROWING.fullmatch, words_of(column.name))) or words_of(column.name)[-1:] in (["id"], ["key"])
    return column.column.type.kind is Kind.TEXT and is_few and not (is_dated or is_growing)


def may_be_key(column: ColumnProfile) -> bool:
    is_plain = column.column.type.kind in (Kind.TEXT, Kind.INTEGER) or _is_identifier(column)
    is_near = (column.distinct_count or 0) >= 0.95 * (column.count or 0) > 0
    return is_plain and is_near and len(column.column.path) == 1


def is_sequence(column: ColumnProfile) -> bool:
    """Whether it has nearly unique integers without wide gaps, as a counter gives them."""
    is_counter = column.column.type.kind is Kind.INTEGER and may_be_key(column) and column.statistics is not None
    return is_counter and column.maximum - column.minimum <= 20 * _non_null_count(column)


def suggest_keys(keys: Sequence[KeyResult], columns: Sequence[ColumnProfile], rows: int) -> Iterator[SuggestedRule]:
    """Columns that may be unique only by chance get a strength below 1. Among few rows, almost any columns are."""
    by_name = {column.name: column for column in columns}
    for key in keys:
        names = [column.name for column in key.columns]
        is_leading = set(names) == set(list(by_name)[: len(names)])
        is_named = len(names) == 1 and _is_identifier(by_name[names[0]])
        repeats = round(rows * (1 - key.strength))
        if key.holds and is_leading and (is_named or (len(names) == 1 and is_sequence(by_name[names[0]]))):
            yield expect.Key(names), "unique"
        elif is_leading or (rows >= 100 and (is_named or key.holds)):
            seen = f"{repeats:,} rows repeat another" if repeats else "unique"
            yield expect.Key(names, strength=_strength(repeats, rows, 0.05)), seen


def suggest_for_column(
    column: ColumnProfile, values: Sequence[ValueCount], is_key: bool, is_growing: bool
) -> Iterator[SuggestedRule]:
    """`values` are all those of a column that may be categories. One that `is_growing` follows a date or counter."""
    yield from _suggest_nulls(column, is_key)
    kind = column.column.type.kind
    if kind is Kind.TEXT and _non_null_count(column):
        yield from list(_suggest_categories(column, values)) or _suggest_patterns(column)
    elif kind in NUMBERS and column.statistics:
        yield from _suggest_numbers(column, column.statistics, is_growing)
    elif kind in DATETIMES and isinstance(column.minimum, date) and isinstance(column.maximum, date):
        first, last = column.minimum.year, column.maximum.year
        low, high = (first - 20 - (last - first)) // 10 * 10, (last + 109) // 10 * 10
        limits = {"min": f"{low:04}-01-01" if low > 0 else None, "max": f"{high:04}-01-01" if high < 9999 else None}
        if any(limits.values()):
            yield expect.Range(column.name, **limits, strength=_tolerant_strength(column)), f"{first} to {last}"  # type: ignore[arg-type]


def _suggest_nulls(column: ColumnProfile, is_key: bool) -> Iterator[SuggestedRule]:
    rows, nulls = column.count or 0, column.null_count or 0
    if not nulls:
        yield expect.NotNull(column.name, strength=1 if is_key else _tolerant_strength(column)), ""
        return
    fraction = nulls / rows
    room = max(min(fraction, 0.03), (_DEVIATIONS * math.sqrt(2 * nulls * (1 - fraction)) + _UNSEEN) / rows)
    if (most := _round_to(fraction + room, ROUND_CEILING)) < 1:
        yield expect.NullRatio(column.name, max=format_percentage(float(most))), f"{fraction:.2%} NULL"


def _suggest_categories(column: ColumnProfile, values: Sequence[ValueCount]) -> Iterator[SuggestedRule]:
    """The values seen once tell how many rows of the next load will have new ones (Good and Turing)."""
    rows, once = _non_null_count(column), sum(item.count == 1 for item in values)
    is_short = all(len(item.value) <= _MOST_VALUE_LENGTH for item in values)
    if values and is_short and once <= 0.01 * rows and rows >= _LEAST_ROWS:
        is_closed = min(item.count for item in values) >= (10 if rows >= 10_000 else 30)
        strength = 1 if is_closed else _strength(once, rows, 0.1)
        yield expect.Values(column.name, sorted(item.value for item in values), strength=strength), ""


def _suggest_patterns(column: ColumnProfile) -> Iterator[SuggestedRule]:
    found, distinct = column.pattern, column.distinct_count or 1
    if not found or not found.patterns or found.coverage < 0.9:
        return
    regexes = [pattern.regex for pattern in found.patterns]
    if _is_identifier(column) or may_be_key(column):  # a counter gains digits
        regexes = [re.sub(r"\\d\{(\d+),\d+\}(?=\$$)", r"\\d{\1,}", regex) for regex in regexes]
    # New formats come with new values, and each pattern's lengths were fitted to the values at hand.
    room = _allowance(found.uncovered_count or 0, _non_null_count(column)) + _UNSEEN * len(regexes) / distinct
    is_list = any(re.search(r"(?<!\\)\|", regex) for regex in regexes) and distinct <= 24
    if room <= 0.25 and not is_list and sum(map(len, regexes)) <= _MOST_REGEX_LENGTH:
        strength = float(1 - _round_to(room, ROUND_CEILING, 1))
        yield expect.Pattern(column.name, regexes, strength=strength), f"{found.coverage:.2%} match"


def _suggest_numbers(column: ColumnProfile, statistics: StatisticsResult, is_growing: bool) -> Iterator[SuggestedRule]:
    low, high = Decimal(literal_text(statistics.minimum)), Decimal(literal_text(statistics.maximum))
    words = words_of(column.name)
    is_whole, strength = column.column.type.kind is Kind.INTEGER, _tolerant_strength(column)
    seen = f"{float(low):.6g} to {float(high):.6g}"
    first, last = _CALENDAR.get(words[-1] if words and is_whole else "", (1, 0))
    if first <= low and high <= last:
        yield expect.Range(column.name, min=first, max=last, strength=strength), seen
    elif is_whole and low == 0 and high == 1 and _non_null_count(column) >= _LEAST_ROWS:
        yield expect.Values(column.name, (0, 1), strength=strength), ""
    elif (
        is_growing
        or low == high
        or _non_null_count(column) < _LEAST_ROWS
        or _is_identifier(column)
        or is_sequence(column)
        or (is_whole and any(map(_GROWING.fullmatch, words[-1:])))
    ):
        if low >= 0:
            yield expect.Range(column.name, min=0, strength=strength), seen
    else:
        margin = max(high - low, abs(high) / 2, abs(low) / 2) / 2
        least, most = _round_to(low - margin, ROUND_FLOOR), _round_to(high + margin, ROUND_CEILING)
        limits = _as_limit(max(least, Decimal(0)) if low >= 0 else least), _as_limit(most)
        yield expect.Range(column.name, min=limits[0], max=limits[1], strength=strength), seen
        if not _is_sparse(column):
            yield from _suggest_scale(column, statistics)


def _suggest_scale(column: ColumnProfile, statistics: StatisticsResult) -> Iterator[SuggestedRule]:
    """A change of unit moves every quantile that is not zero. The one whose likely values are closest shows it best."""
    at = {quantile.probability: float(quantile.value) for quantile in statistics.quantiles}
    intervals: list[tuple[float, int, float, float, float]] = []
    for probability in (0.5, 0.75, 0.25, 0.9, 0.1, 0.95, 0.98):
        spread = math.sqrt(probability * (1 - probability))
        margin = spread * max(0.1, _DEVIATIONS * math.sqrt(2 / _non_null_count(column)))
        below = [at[point] for point in _GRID if point <= probability - margin + 1e-9]
        above = [at[point] for point in _GRID if point >= probability + margin - 1e-9]
        if below and above and (below[-1] > 0 or above[0] < 0):
            low, high = below[-1], above[0]
            low, high = (low / _DRIFT, high * _DRIFT) if low > 0 else (low * _DRIFT, high / _DRIFT)
            intervals.append((max(high / low, low / high, 2), len(intervals), probability, low, high))
    if intervals and (best := min(intervals))[0] < 100:
        *_, probability, low, high = best
        least, most = _as_limit(_round_to(low, ROUND_FLOOR)), _as_limit(_round_to(high, ROUND_CEILING))
        yield expect.Quantile(column.name, probability, min=least, max=most), f"it is {at[probability]:.6g}"


def _allowance(seen: int, rows: int) -> float:
    """The fraction of the next rows that may be as `seen` of these were."""
    return (seen + max(seen / 2, _DEVIATIONS * math.sqrt(2 * seen)) + _UNSEEN) / rows


def _strength(seen: int, rows: int, most_room: float) -> float:
    return float(1 - _round_to(min(_allowance(seen, rows), seen / rows + most_room), ROUND_CEILING, 1))


def _tolerant_strength(column: ColumnProfile) -> float:
    """The strength of a rule that no row broke. Rare offenders are quarantined, and only more of them stop a load."""
    return _strength(0, max(_non_null_count(column), 1), 0.05)


def _round_to(number: float | Decimal, rounding: str, digits: int = 2) -> Decimal:
    return Context(digits, rounding).create_decimal(f"{number:.12g}").normalize()


def _as_limit(number: Decimal) -> int | float | str:
    if abs(number) >= 10**15:
        return str(number)
    return int(number) if number == int(number) else float(number)


def _non_null_count(column: ColumnProfile) -> int:
    return (column.count or 0) - (column.null_count or 0)


def _is_sparse(column: ColumnProfile) -> bool:
    """Whether so many values are NULL that the next load may well have none at all."""
    return (column.null_ratio or 0) > 0.9


def _is_identifier(column: ColumnProfile) -> bool:
    is_measure = column.column.type.kind is Kind.FLOAT or column.column.type.scale > 0  # such as humid
    return column_names([column.name])[0].is_identifier and not (is_measure and "id" not in words_of(column.name))
