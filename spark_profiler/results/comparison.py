"""`Comparison`, the result of `sp.compare`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from spark_profiler.drift.changes import Change, ComparisonRun, Shift
from spark_profiler.drift.comparing import compare_runs
from spark_profiler.formats.comparisons import comparison_json
from spark_profiler.model.columns import ColumnName
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.results.profile import Profile
from spark_profiler.results.report import FileFormats, Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType


class Comparison(Report, list[Change]):
    """The changes between two profiles, as a list with the most important first.

    It is empty if all that differs may be chance.
    """

    @classmethod
    def file_formats(cls) -> FileFormats:
        return {"json": cls.to_json, "html": cls.to_html}

    def __init__(self, run: ComparisonRun, spark: "SparkSession | None") -> None:
        super().__init__(run.changes)
        self.run, self._spark = run, spark

    @classmethod
    def between(
        cls,
        before: Profile,
        after: Profile,
        mask: Sequence[ColumnName] = (),
        history: Sequence[ProfileRun] = (),
        is_append: bool = False,
    ) -> Self:
        """The comparison of two profiles. `sp.compare` also takes tables and saved profiles."""
        spark = after._spark or before._spark
        return cls(compare_runs(spark, before.run, after.run, mask, history, is_append), spark)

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
        from spark_profiler.reports.terminal import comparison_summary

        return comparison_summary(self.run)

    def delta_tables(self) -> Iterable[str]:
        return ["changes", "shifts"]

    def subject(self) -> ComparisonRun:
        return self.run

    def _frames(self, spark: "SparkSession") -> "dict[str, DataFrame]":
        from spark_profiler.formats.delta import comparison_frames

        return comparison_frames(spark, self.run)

    def __str__(self) -> str:
        from spark_profiler.reports.text import plain_text

        return plain_text(self.summary())
