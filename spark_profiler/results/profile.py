"""`Profile`, the public face of a run's results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from spark_profiler.drilldown.findings import Origin
from spark_profiler.engine.files import PathLike
from spark_profiler.formats.json import to_json
from spark_profiler.formats.saved import read_profile
from spark_profiler.formats.ssis.writer import to_xml
from spark_profiler.formats.table_rows import Tables, profile_rows, profile_tables
from spark_profiler.formats.xpath import Answer, Query
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError, UnknownColumnError
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ColumnProfile, Failure, ProfileRun, TableProfile, Update
from spark_profiler.results.drilling import ProfiledTables, Sources
from spark_profiler.results.report import FileFormats, Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType


class Profile(Report):
    """The results of a run. `profile["zip"]` gives one column's, and iterating gives each column's.

    A file from SSIS may cover several tables; `table` picks one.
    """

    @classmethod
    def file_formats(cls) -> FileFormats:
        return {"xml": cls.to_xml} | super().file_formats()

    def __init__(
        self,
        run: ProfileRun,
        spark: "SparkSession | None" = None,
        whole_lists: "Mapping[tuple[str, str], DataFrame] | None" = None,
        origins: "Mapping[TableName, Origin] | None" = None,
    ) -> None:
        self.run = run
        self._spark, self._whole_lists, self._origins = spark, whole_lists or {}, origins or {}
        self._parts: list[Profile] = []

    @classmethod
    def of_parts(cls, run: ProfileRun, parts: Sequence["Profile"]) -> "Profile":
        """Make a profile of several tables, each of which stays the run that it was."""
        origins = {name: origin for part in parts for name, origin in part._origins.items()}
        whole = cls(run, parts[0]._spark, None, origins)
        whole._parts = list(parts)
        return whole

    @property
    def requests(self) -> tuple[Request, ...]:
        """The requests that were run. `sp.profile` runs them on any source."""
        return self.run.requests

    @property
    def tables(self) -> list["Profile"]:
        """A profile for each table."""
        return self._parts or ([self] if len(self.run.tables) == 1 else list(map(self._narrow_to, self.run.tables)))

    def table(self, name: str) -> "Profile":
        """The profile of one table, named with or without its schema."""
        found = [part for part in self.tables if part.source.table.is_called(name)]
        if len(found) != 1:
            raise RequestError(f"{name!r} does not name one table of this profile; it has {self._table_names()}.")
        return found[0]

    @property
    def source(self) -> SourceInfo:
        return self.only_table.source

    @property
    def row_count(self) -> int | None:
        """The number of rows. It is None only if SSIS wrote the file without counting."""
        return self.only_table.row_count

    @property
    def columns(self) -> tuple[ColumnProfile, ...]:
        return self.only_table.columns

    @property
    def candidate_keys(self) -> tuple[KeyResult, ...]:
        return self.only_table.keys

    @property
    def dependencies(self) -> tuple[DependencyResult, ...]:
        return self.only_table.dependencies

    @property
    def inclusions(self) -> tuple[InclusionResult, ...]:
        return self.only_table.inclusions

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """Requests that were not run at all. Each column has its own `skipped` too."""
        return self.only_table.skipped

    @property
    def groups(self) -> dict[Value, "Profile"]:
        """A profile for each group of `by`, by its value: a tuple if there are several columns, and None for NULL."""
        return {
            table.group if len(table.group) > 1 else table.group[0]: self._narrow_to(table)
            for table in self.only_table.groups
        }

    @property
    def update(self) -> Update | None:
        """What a history read to make this profile, and why."""
        return self.only_table.update

    @property
    def route(self) -> Route | None:
        """How the column scans got their rows, and why not directly."""
        return self.only_table.route

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The tables of a lake that could not be profiled."""
        return self.run.failures

    @property
    def personal_columns(self) -> dict[str, str]:
        """The columns that look personal, each with the reason. It is a hint, and can be passed on as `mask`."""
        from spark_profiler.reports.personal import personal_columns

        return personal_columns(self.only_table)

    def rows(
        self, finding: object, source: Sources = None, *, unmask: bool = False, scratch: PathLike | None = None
    ) -> "DataFrame":
        """Return the rows behind a finding, such as `profile["zip"].nulls`. There are as many as its count says.

        A Delta table is read at the version that was profiled. If any other source has changed, this raises.

        Args:
            source: Where the table is, if a saved profile does not say. For several, a mapping by their names.
            unmask: Leave the values of masked columns as they are.
        """
        return self.profiled_tables().rows(finding, source, unmask, scratch)

    def __getitem__(self, name: ColumnName) -> ColumnProfile:
        return self.only_table[name]

    def __contains__(self, name: ColumnName) -> bool:
        try:
            self[name]
        except UnknownColumnError:
            return False
        return True

    def __iter__(self) -> Iterator[ColumnProfile]:
        return iter(self.columns)

    def to_xml(self) -> str:
        """Return SSIS's XML. It holds only the metrics that SSIS has."""
        return to_xml(self.run)

    def to_json(self) -> str:
        """Return versioned JSON, which holds every metric."""
        return to_json(self.run)

    def xpath(self, expression: str) -> Answer:
        """Evaluate XPath 1.0 on the XML, with or without a prefix. Nodes come as a list of their texts."""
        return Query(expression).on(self.to_xml())

    def delta_tables(self) -> Iterable[str]:
        return profile_tables(self.requests, any(table.groups for table in self.run.tables))

    def parts(self) -> list["Profile"]:
        return self.tables

    def _sources(self) -> Iterable[SourceInfo]:
        return (table.source for table in self.run.tables)

    def profiled_tables(self) -> ProfiledTables:
        return ProfiledTables(self.run.tables, self._origins, self._spark, self.requests)

    def _delta_rows(self) -> Tables:
        return profile_rows(self.run, self._whole_lists)

    def _frames(self, spark: "SparkSession") -> "dict[str, DataFrame]":
        from spark_profiler.formats.delta import union_runs, whole_list_rows

        if self.tables != [self]:
            return union_runs({str(part.source.table): part._frames(spark) for part in self.tables})
        frames = super()._frames(spark)
        for (column, request_id), values in self._whole_lists.items():
            whole = whole_list_rows(values, self[column], self.run.run_id, request_id)
            frames["distributions"] = frames["distributions"].unionByName(whole, allowMissingColumns=True)
        return frames

    def summary(self) -> "RenderableType":
        from spark_profiler.reports.terminal import summary

        return summary(self.run)

    def __repr__(self) -> str:
        if len(self.run.tables) != 1:
            return f"<Profile of {self._table_names()}>"
        return f"<Profile of {self.source}: {self.row_count} rows, {len(self.columns)} columns>"

    def __reduce__(self) -> tuple[type["Profile"], tuple[ProfileRun]]:
        return Profile, (self.run,)  # a session cannot be pickled

    @property
    def only_table(self) -> TableProfile:
        if len(self.run.tables) != 1:
            raise RequestError(f"This profile covers {self._table_names()}; pick one with profile.table(name).")
        return self.run.tables[0]

    def _narrow_to(self, table: TableProfile) -> "Profile":
        run = self.run.narrow_to(table)
        ids = set() if table.group else {request.id for request in run.requests}
        whole_lists = {key: values for key, values in self._whole_lists.items() if key[1] in ids}
        return Profile(run, self._spark, whole_lists, self._origins)

    def _table_names(self) -> str:
        return ", ".join(str(table.source.table) for table in self.run.tables) or "no table"


def load(path: PathLike, task: str | None = None) -> Profile:
    """Read a saved profile: XML, ours or SSIS's, or JSON. Needs neither Spark nor Java.

    An SSIS package gives requests without results: those of its enabled Data Profiling tasks, or of one `task`.
    """
    return Profile(read_profile(path, task))
