"""Choosing the route for each column and file of a source, and running a task's work on both routes at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS
from spark_profiler.engine.columns import select_columns
from spark_profiler.engine.packing import PackedColumns
from spark_profiler.model.columns import Column
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import Stability
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.filters.binding import compile_filter
from spark_profiler.sources.direct.filters.bounds import may_have_rows
from spark_profiler.sources.direct.filters.conditions import RowFilter
from spark_profiler.sources.direct.refusals import Refusal, ScanRefused
from spark_profiler.sources.direct.schema import ONLY_SPARK_READS
from spark_profiler.sources.direct.tables import is_worth_a_look
from spark_profiler.sources.direct.tasks import FileScan, Work
from spark_profiler.sources.source import Source

_MOST_SPARK_FILES, _MOST_RETRIES = 1000, 2


class RoutedReader(NamedTuple):
    """Reads some `columns` of a source. A task may get only some of them, but always gets the `shared` ones too.

    Attributes:
        table: The files that are read directly. Without it, Spark reads everything.
        condition: The source's filter, as the tasks test it.
        spark_columns: Why Spark reads these columns of all files, by their top-level names.
        spark_files: The files of which Spark reads the other columns too. They give the `spark_rows`.
        reason: Why Spark reads those files, or everything.
        retries: How many scans have been refused.
    """

    source: Source
    columns: Sequence[Column]
    shared: Sequence[Column]
    table: FileTable | None = None
    condition: RowFilter | None = None
    spark_columns: Mapping[str, str] = {}
    spark_files: Sequence[DataFile] = ()
    spark_rows: DataFrame | None = None
    reason: str = ""
    retries: int = 0

    @classmethod
    def open(cls, source: Source, columns: Sequence[Column], shared: Sequence[Column] = ()) -> "RoutedReader":
        """Read directly all that the source and its filter allow."""
        reader = cls(source, columns, shared)
        try:
            table = source.files()
            condition = compile_filter(source.frame, table.where, table.columns) if table.where else None
        except DirectReadUnsupported as unsupported:
            return reader.through_dataframe(str(unsupported))
        if condition:  # The statistics have then served, and need not travel to the tasks.
            files = [file._replace(stats=None) for file in table.files if may_have_rows(file, condition)]
            table = table._replace(files=files)
        odd = {column.path[0]: ONLY_SPARK_READS for column in (*columns, *shared) if column.path not in table.columns}
        reader = reader._replace(table=table, condition=condition)._leave_columns(odd)
        # Most odd columns are so in every file. To find them now spares a scan that would be thrown away.
        if (scan := reader._file_scan()) and is_worth_a_look(scan.files):
            probe = scan.reader(list(scan.columns))
            if in_first := probe.unsupported_columns(scan.files[0]):
                in_last = probe.unsupported_columns(scan.files[-1])
                reader = reader._leave_stored_columns({name: in_first[name] for name in in_first if name in in_last})
        return reader

    @property
    def is_mixed(self) -> bool:
        return bool(self.table and (self.spark_columns or self.spark_files))

    @property
    def route(self) -> Route:
        return Route("mixed" if self.is_mixed else "direct" if self.table else "dataframe", self.explain())

    def explain(self) -> str:
        """Say why Spark reads what it reads. It is empty if all is read directly."""
        if not self.table:
            return self.reason
        reasons = []
        if self.spark_columns:
            count, reason = len(self.spark_columns), _first_reason(self.spark_columns)
            reasons.append(f"{reason}, so Spark read {'that' if count == 1 else f'{count:,} such columns'}")
        if self.spark_files:
            count = len(self.spark_files)
            reasons.append(f"{self.reason}, so Spark read {count:,} of {count + len(self.table.files):,} files")
        return "; and ".join(reasons)

    def through_dataframe(self, reason: str) -> "RoutedReader":
        return RoutedReader(self.source, self.columns, self.shared, reason=reason)

    def avoiding(self, unsupported: DirectReadUnsupported) -> "RoutedReader":
        """Return a reader that leaves to Spark what the tasks of this one have refused, or else everything."""
        refusals = unsupported.refusals if isinstance(unsupported, ScanRefused) else [Refusal(str(unsupported))]
        of_all = [refusal.reason for refusal in refusals if refusal.column is None and refusal.path is None]
        if of_all or not self.table or self.retries == _MOST_RETRIES:
            return self.through_dataframe(min(of_all, default="pyarrow failed in another way at each attempt"))
        reader = self._replace(retries=self.retries + 1)

        # Spark reads either one column of all files or all columns of some files, whichever is less.
        sizes = {file.path: file.size for file in self.table.files}
        column_size = sum(sizes.values()) / len(self.columns)
        odd_bytes: Counter[str | None] = Counter()
        for name, path in {(refusal.column, refusal.path) for refusal in refusals}:
            odd_bytes[name] += sizes[path] if path else sum(sizes.values())
        of_columns = [one for one in refusals if one.column is not None and odd_bytes[one.column] >= column_size]
        try:
            reader = reader._leave_files(sorted(set(refusals).difference(of_columns), key=lambda one: one.reason))
        except DirectReadUnsupported:
            if of_files := [refusal.reason for refusal in refusals if refusal.column is None]:
                return self.through_dataframe(min(of_files))
            of_columns = list(refusals)
        return reader._leave_stored_columns({refusal.column: refusal.reason for refusal in of_columns})

    def map(self, work: Work, schema: StructType) -> DataFrame:
        """Have each task do the work on its batches. Each column of each row reaches exactly one task."""
        frame, scan = self.source.frame, self._file_scan()
        direct = list(scan.columns) if scan else []
        parts = [scan.map(frame.sparkSession, work, schema)] if scan else []
        if others := sorted(set(range(len(self.columns))) - set(direct)):
            parts.append(self._map_rows(frame, others, work, schema))
        if direct and self.spark_rows is not None:
            parts.append(self._map_rows(self.spark_rows, direct, work, schema))
        return reduce(lambda one, other: one.union(other), parts)

    def map_whole_columns(self, work: Work, schema: StructType) -> DataFrame | None:
        """Do as `map` does if each task would get all the rows of a few columns. Otherwise it is None."""
        scan = None if self.is_mixed else self._file_scan()
        return scan.map_whole_columns(self.source.frame.sparkSession, work, schema) if scan else None

    @property
    def _may_mix(self) -> bool:
        """One run reads one snapshot, so the two routes must be sure to find the same rows."""
        return self.source.stability >= Stability.REPEATABLE

    def _map_rows(self, frame: DataFrame, indexes: Sequence[int], work: Work, schema: StructType) -> DataFrame:
        columns = [*(self.columns[index] for index in indexes), *self.shared]
        rows = select_columns(frame, columns)
        packed, expressions = PackedColumns.pack(rows.columns, columns)
        rows = rows.selectExpr(*expressions).coalesce(MOST_TASKS)
        return rows.mapInArrow(lambda batches: work(indexes, packed.unpack(batches)), schema)

    def _file_scan(self) -> FileScan | None:
        if not self.table:
            return None
        stored, odd = self.table.columns, self.spark_columns
        own = {index: stored[one.path] for index, one in enumerate(self.columns) if one.path[0] not in odd}
        shared = [stored[column.path] for column in self.shared]
        return FileScan(self.table.files, own, shared, self.condition, self.table.decoder) if own else None

    def _leave_files(self, refusals: Sequence[Refusal]) -> "RoutedReader":
        """Leave more files to Spark. Raises `DirectReadUnsupported` if it had better not read them apart."""
        if not (refusals and self.table):
            return self
        paths, first = {refusal.path for refusal in refusals}, refusals[0]
        good = [file for file in self.table.files if file.path not in paths]
        files = [*self.spark_files, *(file for file in self.table.files if file.path in paths)]
        reason = first.reason if first.column is None else f"a column {first.reason}"
        if not (good and self._may_mix) or len(files) > _MOST_SPARK_FILES:
            raise DirectReadUnsupported(reason)
        rows = self.source.rows_of_files(files)
        return self._replace(table=self.table._replace(files=good), spark_files=files, spark_rows=rows, reason=reason)

    def _leave_stored_columns(self, reasons: Mapping[str | None, str]) -> "RoutedReader":
        stored = self.table.columns if self.table else {}
        roots = {path[0]: column.name for path, column in stored.items() if len(path) == 1}
        return self._leave_columns({name: reasons[own] for name, own in roots.items() if own in reasons})

    def _leave_columns(self, reasons: Mapping[str, str]) -> "RoutedReader":
        """Leave more top-level columns to Spark. If every task needs one of them, Spark reads all."""
        if not reasons:
            return self
        odd = {**self.spark_columns, **reasons}
        tested = {column.root for column in self.condition.columns()} if self.condition else set()
        stored = self.table.columns if self.table else {}
        needed = {column.path[0] for column in self.shared} | {name for name in odd if stored.get((name,)) in tested}
        if essential := {name: reason for name, reason in odd.items() if name in needed}:
            return self.through_dataframe(_first_reason(essential))
        if not self._may_mix or all(column.path[0] in odd for column in self.columns):
            return self.through_dataframe(_first_reason(odd))
        return self._replace(spark_columns=odd)


def _first_reason(reasons: Mapping[str, str]) -> str:
    name, reason = next(iter(reasons.items()))
    return f"the column {name!r} {reason}"
