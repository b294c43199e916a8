"""`sp.compare`, and the `Comparison` that it returns."""

import math
import uuid
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from msgspec.structs import replace

from spark_profiler.api.loading import read
from spark_profiler.api.profiling import profile
from spark_profiler.drift.changes import Change, Compared, Moment, Shift
from spark_profiler.engine.clock import Clock
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.withholding import withholding
from spark_profiler.formats.comparisons import comparison_json
from spark_profiler.model.columns import ColumnName, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, is_named, mask_names, masked_columns, masks_by_table
from spark_profiler.model.requests import PERCENTILES
from spark_profiler.model.version import __version__
from spark_profiler.operations.profile import checked_requests
from spark_profiler.profiling.analyzers.keys import CandidateKey
from spark_profiler.profiling.analyzers.registry import DEFAULT_REQUESTS, Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.masking import masked_later
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile
from spark_profiler.results.profile import Profile, is_saved, load
from spark_profiler.results.report import Report
from spark_profiler.sources.opening import SourceLike

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType

Comparable: TypeAlias = "Profile | SourceLike"

_CATEGORIES = 1000


class Comparison(Report, list[Change]):
    """The changes, with the most important first. It is empty if all that differs may be chance."""

    suffixes: ClassVar[dict[str, str]] = {".json": "to_json", ".html": "to_html"}

    def __init__(self, run: Compared, spark: "SparkSession | None") -> None:
        super().__init__(run.changes)
        self.run, self._spark = run, spark

    @property
    def shifts(self) -> dict[str, Shift]:
        """Each column's PSI and KS, whether it changed or not. Among several tables, as `table.column`."""
        is_one = len(self.run.tables) == 1
        return {
            shift.column if is_one else f"{table.after.source.table}.{shift.column}": shift
            for table in self.run.tables
            for shift in table.shifts
        }

    def to_json(self) -> str:
        return comparison_json(self.run)

    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""
        from spark_profiler.reports.comparisons import comparison_summary

        return comparison_summary(self.run)

    def delta_tables(self) -> Iterable[str]:
        return ["changes", "shifts"]

    def subject(self) -> Compared:
        return self.run

    def _frames(self, spark: "SparkSession") -> "dict[str, DataFrame]":
        from spark_profiler.formats.delta import comparison_frames

        return comparison_frames(spark, self.run)

    def __str__(self) -> str:
        from spark_profiler.reports.text import plain_text

        return plain_text(self.summary())


def compare(
    before: Comparable,
    after: Comparable,
    requests: Iterable[Request] | Request | None = None,
    *,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Comparison:
    """What changed between two profiles, saved profiles or tables. For a Delta version, pass `sp.read(t, version=3)`.

    Args:
        requests: For a side that is a table: keys, dependencies and inclusions to check besides the columns.
        mask: Columns whose values stay out. What either profile masks is masked in both.
        timeout: Seconds for each profile that is made.
    """
    masked = mask_names(mask)
    saved = [one if isinstance(one, Profile) else load(one) if is_saved(one) else None for one in (before, after)]  # type: ignore[arg-type]
    given = [side for side in saved if side is not None]
    if len(given) == 2 and requests is not None:
        raise RequestError("Both sides are profiles already; leave out requests.")
    known = [*masked, *(name for one in given for table in one.run.tables for name in table.source.masked)]
    with withholding(known):
        sides = [
            read(one, scratch=scratch) if side is None else side  # type: ignore[arg-type]
            for one, side in zip((before, after), saved, strict=True)
        ]
    usual = [replace(one, quantiles=PERCENTILES) if isinstance(one, Statistics) else one for one in DEFAULT_REQUESTS]
    asked = [*(given[0].requests if given else usual), *(() if requests is None else checked_requests(requests))]

    def made(rows: "DataFrame", some: Sequence[Request]) -> Profile:
        from spark_profiler.engine.columns import Columns

        columns = Columns(rows.schema).all
        own = [name for name in known if any(is_named(column, name) for column in columns)]
        return profile(rows, some, mask=own, timeout=timeout, progress=progress, scratch=scratch)

    profiles = [side if isinstance(side, Profile) else made(side, asked) for side in sides]
    if not given and (closer := _closer_look(*profiles)):
        profiles = [_joined(first, made(side, closer)) for first, side in zip(profiles, sides, strict=True)]  # type: ignore[arg-type]
    return compared(profiles[0], profiles[1], masked)


def compared(
    before: Profile,
    after: Profile,
    mask: Sequence[ColumnName],
    history: Sequence[ProfileRun] = (),
    is_append: bool = False,
) -> Comparison:
    from spark_profiler.drift.tables import Side, compare_tables

    clock, sides = Clock(), [{str(t.source.table): t for t in one.run.tables} for one in (before, after)]
    if len(sides[0]) == len(sides[1]) == 1:
        sides[0] = dict(zip(sides[1], sides[0].values(), strict=True))
    if not any(table.columns or table.row_count is not None for table in before.run.tables) or not after.run.tables:
        raise RequestError("One side has only requests, as a package does; run them first.")
    columns = {
        name: [c.column for side in sides if name in side for c in side[name].columns] for name in sides[0] | sides[1]
    }
    masks, tables, changes = masks_by_table(columns, mask), [], list[Change]()
    failed = {failure.table for one in (before, after) for failure in one.run.failures}
    for name in columns:
        if name not in sides[0] or name not in sides[1]:
            summary = (
                "The table could not be profiled on one side"
                if name in failed
                else f"The table is {'gone' if name in sides[0] else 'new'}"
            )
            changes.append(Change("schema", "", summary, 1.0 if name in sides[0] else 0.5, name))
            continue
        old, new = sides[0][name], sides[1][name]
        hidden = {*old.source.masked, *new.source.masked, *masked_columns(columns[name], masks[name], name)}
        table, found = compare_tables(
            Side(masked_later(old, hidden), before.requests),
            Side(masked_later(new, hidden), after.requests),
            is_append or _has_only_grown(old, new, after._spark or before._spark),
        )
        tables.append(table)
        changes += found
    ranked = tuple(sorted(changes, key=lambda change: -change.importance))
    run = Compared(
        str(uuid.uuid4()),
        tuple(tables),
        ranked,
        clock.started_at,
        clock.seconds,
        __version__,
        tuple(map(_moment, history)),
    )
    return Comparison(run, after._spark or before._spark)


def _has_only_grown(before: TableProfile, after: TableProfile, spark: "SparkSession | None") -> bool:
    if not (before.source.table_id and (after.row_count or 0) > (before.row_count or 0)):
        return False

    from spark_profiler.history.listing import has_only_grown

    return has_only_grown(spark, before.source, after.source)


def _closer_look(before: Profile, after: Profile) -> list[Request]:
    """What a first profile leaves open: the rare values of categories, and whether a large column is a key."""
    asked: list[Request] = []
    for old in (column for column in before if column.name in after and column.value_distribution):
        name = old.column.path if old.name == "*" else old.name
        sides = [column.value_distribution for column in (old, after[name])]
        is_few = all(one and one.distinct_count <= _CATEGORIES for one in sides)
        is_cut = any(one and len(one.values) < one.distinct_count for one in sides)
        if old.column.type.kind in (Kind.TEXT, Kind.INTEGER) and len(old.column.path) == 1:
            if is_few and is_cut:
                asked.append(ValueDistribution(name, all_values=True))
            elif (
                sides[0]
                and sides[0].distinct_error
                and sides[0].distinct_count >= 0.98 * (old.count or 0)
                and _is_key_like(old)
            ):
                asked.append(CandidateKey([name], threshold="None", max_violations=0))
    return [replace(request, id=f"Closer{number}") for number, request in enumerate(asked)]


def _is_key_like(column: ColumnProfile) -> bool:
    from spark_profiler.drift.columns import is_identifier

    return is_identifier(column) and not column.null_count


def _joined(first: Profile, closer: Profile) -> Profile:
    """The closer results come first, which makes them the columns' own."""
    more = {column.name: column.results for column in closer}
    columns = tuple(replace(column, results=(*more.get(column.name, ()), *column.results)) for column in first)
    table: TableProfile = replace(
        first.only_table, columns=columns, keys=(*first.candidate_keys, *closer.candidate_keys)
    )
    return Profile(replace(first.run, requests=(*first.requests, *closer.requests), tables=(table,)), first._spark)


def _moment(run: ProfileRun) -> Moment:
    (table,) = run.tables
    figures = {
        column.name: (column.null_ratio, column.distinct_count, _finite(column.mean)) for column in table.columns
    }
    return Moment(run.started_at, table.source.version, table.row_count, figures)


def _finite(mean: float | None) -> float | None:
    return float(mean) if mean is not None and math.isfinite(mean) else None
