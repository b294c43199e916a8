"""One drill-down: find the rows, and make sure that they are as many as the profile says."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.offenders import with_offenders
from spark_profiler.drilldown.conditions import condition_of
from spark_profiler.drilldown.values import Constants
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.excerpts import hidden
from spark_profiler.engine.run import Run
from spark_profiler.model import rules as expect
from spark_profiler.model.columns import Column, ColumnName, is_repeated, resolve_columns
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.masks import masked_columns
from spark_profiler.model.requests import WILDCARD, Ignored
from spark_profiler.model.results import KeyViolation, ValueCount
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation, FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey, KeyResult
from spark_profiler.profiling.analyzers.nulls import NullRatio, NullRatioResult
from spark_profiler.profiling.analyzers.registry import Request, TableResult
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.locations import FindingPath
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.sources.source import Source


class Asked(NamedTuple):
    """`is_trusted` says that the snapshot surely has the rows that were profiled. `profiler` takes a `by` too,
    and masks nothing.
    """

    place: FindingPath
    request: object
    snapshot: Source
    is_trusted: bool
    superset: Callable[[], DataFrame]
    profiler: Callable[[Request, Sequence[str]], TableProfile]
    have_files_changed: Callable[[], bool]

    @property
    def ignore(self) -> Ignored:
        return getattr(self.request, "ignore", ())


class Drilled(NamedTuple):
    """`about` are the positions of the columns that the finding is about, and `masked` the names of those hidden."""

    rows: DataFrame
    total: int | None
    about: list[int]
    masked: list[str]


def drill(run: Run, asked: Asked, keeps: bool, unmasks: bool = False) -> Drilled:
    """With `keeps`, rows that might change are copied, so that those which were counted are those returned."""
    place, snapshot = asked.place, asked.snapshot
    table, names = Columns(snapshot.frame.schema), snapshot.frame.columns
    found = resolve_columns(table.all, [column.name for column in place.columns], str(snapshot.info))
    positions = [found[column.name] for column in place.columns]
    masked = table.roots(masked_columns(table.all, place.table.source.masked, snapshot.info))
    own = [f"c{position}" for position in range(len(names))]
    rows, is_sure = _rows(asked, table, positions, run)
    rows = rows.select(*(hidden(F.col(n)).alias(n) if p in masked and not unmasks else n for p, n in enumerate(own)))
    count, is_copy = place.figure, keeps and snapshot.stability < Stability.DURABLE
    rows = run.copy(rows) if is_copy else rows
    if count is not None and not (is_sure and asked.is_trusted) and (now := rows.count()) != count:
        raise _changed(snapshot, f"it has {now:,} such rows, and the profile says {count:,}")
    size = None if count is not None or asked.is_trusted or place.table.group else place.table.row_count
    if size is not None and (now := snapshot.frame.count()) != size:
        raise _changed(snapshot, f"it has {now:,} rows, and the profile says {size:,}")
    if not asked.is_trusted and asked.have_files_changed():
        raise _changed(snapshot, "its files were added to, changed or replaced")
    if is_copy:
        run.keep(rows)
    about = sorted(table.roots(table.all[position].name for position in positions))
    roots = [column.name for column in table.all if len(column.path) == 1]
    return Drilled(rows.toDF(*names), count, about, [roots[position] for position in masked if not unmasks])


def _rows(asked: Asked, table: Columns, positions: list[int], run: Run) -> tuple[DataFrame, bool]:
    """With the table's columns as c0 and on; and whether nothing but a change of the source could make them wrong."""
    place, line = asked.place, asked.place.at()
    frame = asked.snapshot.frame.toDF(*(f"c{position}" for position in range(len(asked.snapshot.frame.columns))))
    if place.table.group:
        constants, by = Constants(False), resolve_columns(table.all, [c.name for c in place.table.by], "the source")
        frame = frame.select("*", *(table.value(p, False).alias(f"g{p}") for p in by.values()))
        for position, value in zip(by.values(), place.table.group, strict=True):
            frame = frame.where(constants.equals(f"g{position}", table.all[position], value))
    as_hex = isinstance(place.result, TableResult)
    frame = frame.select("*", *(table.value(position, as_hex).alias(f"s{position}") for position in set(positions)))
    columns = [(position, table.all[position]) for position in positions]
    for position, _ in columns:  # a row comes once for each of its elements, as the profile counted them
        for _ in range(table.depth(position)):
            frame = frame.withColumn(f"s{position}", F.explode(f"s{position}"))
    if isinstance(line, TableResult) or place.part == "repeated":
        return _offenders(asked, frame, columns, run), not isinstance(line, InclusionResult)
    has_values = isinstance(line, ValueCount | KeyViolation | DependencyViolation)
    is_secret = has_values and any(column.name in place.table.source.masked for column in place.columns)
    constants, named = Constants(is_secret), [(f"s{position}", column) for position, column in columns]
    condition = condition_of(_unmasked(asked) if is_secret else place, named, asked.ignore, constants)
    return constants.beside(frame).where(condition), not (is_secret or constants.are_ambiguous)


def _offenders(asked: Asked, frame: DataFrame, columns: Sequence[tuple[int, Column]], run: Run) -> DataFrame:
    result, names = asked.place.result, _names(asked.place.columns)
    rule: expect.TableRule = expect.Key(names, ignore=asked.ignore)
    superset = frame
    if isinstance(result, DependencyResult):
        rule = expect.Dependency(names[:-1] or names, names[-1], ignore=asked.ignore)
    elif isinstance(result, InclusionResult):
        rule, superset = (
            expect.Inclusion(names, None, _names(result.superset_columns), ignore=asked.ignore),
            asked.superset(),
        )
    elif not isinstance(result, KeyResult):
        if is_repeated(columns[0][1].path):
            raise RequestError(f"{names[0]!r} has many values in a row; pass one of its listed values.")
        frame = frame.where(F.col(f"s{columns[0][0]}").isNotNull())
    return with_offenders(frame, frame, rule, columns, superset, "is_found", run, spares_a_tie=True).where("is_found")


def _unmasked(asked: Asked) -> FindingPath:
    """A masked profile has no values to look for. Lists come in a fixed order, so making it again tells them."""
    place, result, names = asked.place, asked.place.result, _names(asked.place.columns)
    request: Request
    if isinstance(result, TableResult):
        options = {"threshold": "None", "max_violations": len(result.violations), "ignore": asked.ignore}
        if isinstance(result, InclusionResult):
            sides = names, asked.superset(), _names(result.superset_columns)
            request = ValueInclusion(*sides, key_threshold="None", **options)  # type: ignore[arg-type]
        elif isinstance(result, DependencyResult):
            request = FunctionalDependency(names[:-1], names[-1], **options)  # type: ignore[arg-type]
        else:
            request = CandidateKey(names, **options)  # type: ignore[arg-type]
    elif isinstance(result, NullRatioResult):
        request = NullRatio(names[0])
    else:
        known = asked.request if isinstance(asked.request, ValueDistribution) else ValueDistribution()
        request = replace(known, column=names[0])
    again = asked.profiler(request, [column.name for column in place.table.by] * bool(place.table.group))
    again = next((group for group in again.groups if repr(group.group) == repr(place.table.group)), again)
    results = [
        *(r for column in again.columns for r in column.results),
        *again.keys,
        *again.dependencies,
        *again.inclusions,
    ]
    try:
        (twin := place._replace(result=results[0])).at()
    except (IndexError, AttributeError):
        raise _changed(asked.snapshot, "it no longer has this line") from None
    return twin


def _names(columns: Sequence[Column]) -> list[ColumnName]:
    return [column.path if column.name == WILDCARD else column.name for column in columns]


def _changed(snapshot: Source, how: str) -> SourceError:
    return SourceError(
        f"{snapshot.info} is not as it was profiled: {how}; profile it again, or pass the rows that were."
    )
