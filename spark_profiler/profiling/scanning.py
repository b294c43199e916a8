"""The first step of a profile: `scan` turns the rows of a source into the states of its columns.

Its tasks read columns straight from the files where that is safe, and get them from a DataFrame otherwise.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS, Batches, batches_of_rows
from spark_profiler.engine.columns import select_columns
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import is_local
from spark_profiler.model.groups import most_groups, too_many_groups
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.batches import ROWS, StateKey, build_states
from spark_profiler.profiling.bounds import PatternState
from spark_profiler.profiling.groups import TOTAL, GroupColumns
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.state import ColumnState, merge_states
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.refusals import ScanRefused
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.source import Source

STATES = pa.schema([("position", pa.int32()), ("group", pa.binary()), ("segment", pa.string()), ("state", pa.binary())])

REFUSAL = -2
"""In place of a column's position, it marks a row whose `group` is a `Refusal`: what a task could not read directly."""

NO_SEGMENT = ""
"""The segment of the rows of a plain scan, and of any row whose number is not that of a segment."""

_FAN_IN = math.isqrt(MOST_TASKS)

PatternsBySegment = Mapping[str, Mapping[int, Sequence[PatternState]]]


class ColumnReader(NamedTuple):
    """Reads the `rows` of the columns of some plans, together with those of the grouping."""

    plans: Sequence[ColumnPlan]
    grouping: GroupColumns
    rows: RoutedReader

    @classmethod
    def open(
        cls, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int] = (), most_groups: int = 0
    ) -> "ColumnReader":
        """Take the fastest route that the source allows. `by` has the positions of columns."""
        grouping = GroupColumns([source.columns[position] for position in by], most_groups if by else 0)
        rows = RoutedReader.open(source, [plan.column for plan in plans.values()], grouping.columns)
        return cls(list(plans.values()), grouping, rows)

    @property
    def route(self) -> Route:
        return self.rows.route

    def select(self, indexes: Sequence[int], is_grouped: bool) -> "ColumnReader":
        """Keep the plans with these indexes, and the grouping if it `is_grouped`."""
        plans, grouping = [self.plans[index] for index in indexes], self.grouping if is_grouped else GroupColumns()
        rows = self.rows._replace(columns=[plan.column for plan in plans], shared=grouping.columns)
        return ColumnReader(plans, grouping, rows)

    def avoiding(self, unsupported: DirectReadUnsupported) -> "ColumnReader":
        return self._replace(rows=self.rows.avoiding(unsupported))


class States(NamedTuple):
    """States that are not merged yet. Like the DataFrame that holds them, they are computed when they are used.

    `frame` has the schema `STATES`, with any number of rows for each column, group and segment. Its `position` counts
    the plans from 0. A segment is a part of the table whose states can be stored apart from the others.

    Those of a scan have its `reader`, and its `segments` by their keys in the reader's grouping. Stored ones have their
    `patterns` instead, by segment and column, since their rows can no longer be asked.
    """

    plans: Mapping[int, ColumnPlan]
    frame: DataFrame
    reader: ColumnReader | None = None
    segments: Mapping[bytes, str] | None = None
    patterns: PatternsBySegment | None = None

    @classmethod
    def from_store(cls, plans: Mapping[int, ColumnPlan], rows: DataFrame, patterns: PatternsBySegment) -> "States":
        """The rows have a `position`, a `segment` and a `state`."""
        return cls(plans, rows.withColumn("group", F.lit(TOTAL)).select(*STATES.names), patterns=patterns)

    def avoiding(self, unsupported: DirectReadUnsupported) -> "States":
        """Return the same states, computed without the direct reads that were refused."""
        return _states_of(self.plans, self.reader.avoiding(unsupported), self.segments) if self.reader else self

    def map_without_shuffle(self, work: Callable[[Batches], Batches], schema: StructType) -> DataFrame | None:
        """Have the scan's own tasks work on their sorted states, if each has all those of its columns."""
        if not self.reader or self.reader.grouping.columns:
            return None
        return self.reader.rows.map_whole_columns(partial(_scan_and_work, self.reader.plans, work), schema)


def scan(run: Run, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int] = ()) -> States:
    """Return the states of all rows, and of each group of `by`. Columns are given by their positions."""
    reader = ColumnReader.open(source, plans, by, most_groups(len(plans)))
    if by and source.stability >= Stability.REPEATABLE:
        _refuse_many_groups(run, reader)
    return _states_of(plans, reader, None)


def scan_segments(source: Source, plans: Mapping[int, ColumnPlan], segments: Sequence[str]) -> States:
    """Return the states of each segment. The source's last column has the index of each row's segment."""
    reader = ColumnReader.open(source, plans, [-1], len(segments) + 1)
    names_by_key = {reader.grouping.key_of_number(index): name for index, name in enumerate(segments)}
    return _states_of(plans, reader, names_by_key)


def _refuse_many_groups(run: Run, reader: ColumnReader) -> None:
    """A task stops at once if it sees too many. But of a partitioned table each sees few, until all is scanned."""
    run.step("Counting groups")
    frame, most = select_columns(reader.rows.source.frame, reader.grouping.columns), reader.grouping.most
    ((count,),) = frame.agg(F.approx_count_distinct(F.xxhash64(*frame.columns), 0.02)).collect()
    if count > 1.2 * most + 10:
        raise too_many_groups(most)


def _states_of(plans: Mapping[int, ColumnPlan], reader: ColumnReader, segments: Mapping[bytes, str] | None) -> States:
    schema = from_arrow_schema(STATES)
    frame = reader.rows.map(partial(_scan_task, reader.plans, reader.grouping, segments), schema)
    if not is_local(frame.sparkSession):
        # The states of neighbouring tasks are merged first, or merging all those of one column would hold up a cluster.
        keys = ["position", "group", "segment", "tasks"]
        shuffled = frame.withColumn("tasks", F.expr(f"spark_partition_id() div {_FAN_IN}")).repartition(*keys)
        frame = shuffled.sortWithinPartitions(*keys, "state").mapInArrow(partial(_premerge_task, reader.plans), schema)
    return States(plans, frame, reader, segments)


def _scan_task(
    plans: Sequence[ColumnPlan],
    grouping: GroupColumns,
    segments: Mapping[bytes, str] | None,
    indexes: Sequence[int],
    batches: Batches,
) -> Batches:
    """The batches have the columns of the plans at `indexes`, and then those of the grouping."""

    def rows() -> Iterator[tuple[int, bytes, str, bytes]]:
        own_plans = [plans[index] for index in indexes]
        for (group, column), state in build_states(batches, own_plans, grouping, with_total=segments is None):
            if column == ROWS and indexes[0] > 0:
                continue  # The task with the first column counts these rows.
            position = ROWS if column == ROWS else indexes[column]
            if segments is None:
                yield position, group, NO_SEGMENT, state.to_bytes()
            else:
                yield position, TOTAL, segments.get(group, NO_SEGMENT), state.to_bytes()

    try:
        yield from batches_of_rows(rows(), STATES)
    except ScanRefused as refused:  # It is sent as rows, since Spark would log a failed task and rerun it.
        nothing = ColumnState().to_bytes()
        yield from batches_of_rows(((REFUSAL, one.to_bytes(), NO_SEGMENT, nothing) for one in refused.refusals), STATES)


def _scan_and_work(
    plans: Sequence[ColumnPlan], work: Callable[[Batches], Batches], indexes: Sequence[int], batches: Batches
) -> Batches:
    states = pa.Table.from_batches(_scan_task(plans, GroupColumns(), None, indexes, batches), STATES)
    return work(iter(states.sort_by([(name, "ascending") for name in STATES.names]).to_batches()))


def _premerge_task(plans: Sequence[ColumnPlan], batches: Batches) -> Batches:
    merged = merge_segments(batches, plans)
    return batches_of_rows(((key.column, key.group, name, state.to_bytes()) for key, name, state in merged), STATES)


def merge_segments(batches: Batches, plans: Sequence[ColumnPlan]) -> Iterator[tuple[StateKey, str, ColumnState]]:
    """Yield one state for each column, group and segment, from rows of `STATES` that are sorted by those."""
    rows = (
        row
        for batch in batches
        for row in zip(batch[0].to_pylist(), batch[1].to_pylist(), batch[2].to_pylist(), batch[3], strict=True)
    )
    for (position, group, segment), own in groupby(rows, key=itemgetter(0, 1, 2)):
        states = (ColumnState.from_bytes(state.as_py()) for *_, state in own)
        # The states of ROWS and of a REFUSAL hold no values, so any plan merges them.
        yield StateKey(group, position), segment, merge_states(states, plans[max(position, 0)])
