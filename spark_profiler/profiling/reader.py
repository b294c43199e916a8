"""How the tasks of a scan get their rows: directly from Parquet files where that is safe, or else from a DataFrame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.packing import PackedColumns
from spark_profiler.model.columns import Column
from spark_profiler.profiling.groups import Grouping
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import Route
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.tasks import FileScan, Work
from spark_profiler.sources.source import Source


class ColumnReader(NamedTuple):
    """Some columns of a source. Its `frame` has one for each plan, and then those of the grouping.

    With `files`, the tasks read those in place of the frame. Without them, `reason` says why.
    """

    source: Source
    frame: DataFrame
    plans: Sequence[ColumnPlan]
    grouping: Grouping
    files: FileScan | None = None
    reason: str = ""

    @classmethod
    def open(
        cls, source: Source, plans: Mapping[int, ColumnPlan], by: Sequence[int] = (), most_groups: int = 0
    ) -> "ColumnReader":
        """Take the fastest route that the source allows. The keys of `plans`, and `by`, are positions of columns."""
        table, positions = Columns(source.frame.schema), [*plans, *by]
        frame, grouping = table.select(source.frame, positions), Grouping()
        if by:  # A column may be both profiled and grouped by, and then needs two names.
            frame = frame.toDF(*(f"c{index}" for index in range(len(positions))))
            grouping = Grouping([table.all[position] for position in by], most_groups)
        reader = cls(source, frame, list(plans.values()), grouping)
        try:
            return reader._replace(files=FileScan.of(frame.sparkSession, source.files(), reader.columns))
        except DirectReadUnsupported as refusal:
            return reader.through_dataframe(str(refusal))

    @property
    def columns(self) -> list[Column]:
        return [*(plan.column for plan in self.plans), *self.grouping.columns]

    @property
    def route(self) -> Route:
        return Route("direct") if self.files else Route("dataframe", self.reason)

    def through_dataframe(self, reason: str) -> "ColumnReader":
        return self._replace(files=None, reason=reason)

    def select(self, indexes: Sequence[int], is_grouped: bool) -> "ColumnReader":
        """Keep the columns of the plans with these indexes, and if it `is_grouped` those of the grouping."""
        names, kept = self.frame.columns, list(indexes)
        if is_grouped:
            kept += range(len(self.plans), len(names))
        return self._replace(
            frame=self.frame.select(*(names[index] for index in kept)),
            plans=[self.plans[index] for index in indexes],
            grouping=self.grouping if is_grouped else Grouping(),
            files=self.files._replace(columns=[self.files.columns[index] for index in kept]) if self.files else None,
        )

    def map(self, work: Work, schema: StructType) -> DataFrame:
        """Have each task do the work on its batches. On the direct route, a task may get only some of the columns."""
        if self.files:
            return self.files.map(work, schema, len(self.grouping.columns))
        packed, expressions = PackedColumns.pack(self.frame.columns, self.columns)
        indexes = range(len(self.plans))
        rows = self.frame.selectExpr(*expressions).coalesce(MOST_TASKS)
        return rows.mapInArrow(lambda batches: work(indexes, packed.unpack(batches)), schema)
