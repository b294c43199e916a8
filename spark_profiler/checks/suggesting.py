"""What a draft of rules needs to know of a table."""

from collections.abc import Callable, Sequence

from pyspark.sql import functions as F

from spark_profiler.checks import drafts
from spark_profiler.checks.drafts import Draft
from spark_profiler.discovery.scans import Scanner
from spark_profiler.discovery.search import search_keys
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind, is_repeated
from spark_profiler.model.errors import SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.rules import Key, RowCount
from spark_profiler.model.searches import SAMPLE_ROWS, Search
from spark_profiler.profiling.analyzers.keys import CandidateKey, KeyResult
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile
from spark_profiler.sources.source import Source

_MOST_KEY_COLUMNS = 30
_TRENDING = 0.8


def draft_rules(
    snapshot: Source, profiler: Callable[[Sequence[Request]], TableProfile], run: Run
) -> tuple[int, list[Draft]]:
    """The row count and the drafts. The snapshot is pinned."""
    profile = profiler(drafts.REQUESTS)
    if not (rows := profile.row_count):
        raise SourceError(f"{snapshot.info} has no rows to draft rules from; name a table that has some.")
    columns = [c for c in profile.columns if not is_repeated(c.column.path) and c.name != WILDCARD]
    shown = [column for column in columns if column.name not in snapshot.info.masked]
    listed = [ValueDistribution(c.name, all_values=True) for c in shown if drafts.may_be_categories(c)]
    single = [CandidateKey([c.name], threshold="None", max_violations=0) for c in columns if drafts.may_be_key(c)]
    closer = profiler([*listed, *single]) if listed or single else TableProfile(snapshot.info, rows, ())
    values = {column.name: column.value_distribution.values for column in closer.columns if column.value_distribution}

    keys = list(drafts.key_drafts(closer.keys, columns, rows))
    if not any(key.holds for key in closer.keys):
        keys += drafts.key_drafts(_composite_key(snapshot, columns, run), columns, rows)
    sure = {name for rule, _ in keys if isinstance(rule, Key) and rule.strength == 1 for name in rule.columns}
    run.step("Finding trends")
    growing = _growing(snapshot, profile.columns)
    found: list[Draft] = [(RowCount(min=1), f"{rows:,} rows"), drafts.schema_of(profile.columns), *keys]
    for column in columns:
        found += drafts.column_drafts(column, values.get(column.name, ()), column.name in sure, growing)
    return rows, found


def _composite_key(snapshot: Source, columns: Sequence[ColumnProfile], run: Run) -> list[KeyResult]:
    """The likeliest."""
    kinds = DATETIMES | {Kind.TEXT, Kind.INTEGER}
    usable = {c.name: c.column for c in columns if c.column.type.kind in kinds and not c.null_count}
    if not usable:
        return []
    search = Search("keys", 3, 1.0, list(usable)[:_MOST_KEY_COLUMNS], (), False, SAMPLE_ROWS)
    found, _ = search_keys(snapshot, search, Scanner(snapshot.frame.sparkSession, run))
    return [KeyResult(tuple(usable[name] for name in key.columns), 1, True) for key in found[:1] if key.columns]


def _growing(snapshot: Source, columns: Sequence[ColumnProfile]) -> set[str]:
    """Numbers that rise or fall with the table's first date, or with its first counter."""
    plain = {p: c for p, c in enumerate(columns) if not is_repeated(c.column.path) and c.statistics}
    numbers = [position for position, column in plain.items() if column.column.type.kind in NUMBERS]
    times = [
        p for p, column in plain.items() if column.column.type.kind in DATETIMES and column.minimum != column.maximum
    ]
    anchors = times[:1] + [position for position in numbers if drafts.is_sequence(plain[position])][:1]
    if not (anchors and numbers):
        return set()
    positions = list(dict.fromkeys([*numbers, *anchors]))
    frame = Columns(snapshot.frame.schema).select(snapshot.frame, positions).toDF(*(f"s{p}" for p in positions))
    value = {p: f"double(unix_date(date(s{p})))" if p in times else f"nanvl(double(s{p}), NULL)" for p in positions}
    pairs = [(number, anchor) for number in numbers for anchor in anchors]
    correlations = (
        F.expr(f"try_divide(covar_pop({value[a]}, {value[b]}), stddev_pop({value[a]}) * stddev_pop({value[b]}))")
        for a, b in pairs
    )
    (found,) = frame.agg(*correlations).collect()
    return {plain[number].name for (number, _), r in zip(pairs, found, strict=True) if abs(r or 0) > _TRENDING}
