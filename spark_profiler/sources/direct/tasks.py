"""Dividing a table's files and columns among Spark's tasks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS, Batches, deserialise, serialise
from spark_profiler.engine.control import parallelism
from spark_profiler.engine.read_ahead import reading_ahead
from spark_profiler.engine.task_access import with_storage_access
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.direct.filters.conditions import RowFilter
from spark_profiler.sources.direct.parquet import ParquetDecoder
from spark_profiler.sources.direct.reading import SplitReader
from spark_profiler.sources.direct.schema import FileColumn
from spark_profiler.sources.direct.splits import DecoderClass, Split

Work = Callable[[Sequence[int], Batches], Batches]
"""Gets the indexes of some columns, and batches of those and then the shared ones.

The batches may raise `ScanRefused`.
"""

# A task of few columns gathers many rows at a time, and holds few pages and states.
_COLUMNS_PER_TASK = 64
_LEAST_BYTES, _MOST_BYTES, _OPEN_BYTES = 1 << 20, 512 << 20, 64 << 10


class FileScan(NamedTuple):
    """The rows of some files that pass a condition. Each task gets some of the `columns`, and all the `shared` ones.

    The keys of `columns` are the indexes that the work is told.
    """

    files: Sequence[DataFile]
    columns: Mapping[int, FileColumn]
    shared: Sequence[FileColumn] = ()
    condition: RowFilter | None = None
    decoder: DecoderClass | None = None

    def map(self, spark: SparkSession, work: Work, schema: StructType) -> DataFrame:
        return self._map(spark, work, schema, self._count_shares(spark))

    def map_whole_columns(self, spark: SparkSession, work: Work, schema: StructType) -> DataFrame | None:
        """Give each task all the rows of a few columns. It is None unless the table is small, or short and wide."""
        if max(map(len, self._column_groups())) > _COLUMNS_PER_TASK or self._count_shares(spark) > 1:
            return None
        return self._map(spark, work, schema, shares=1)

    def _map(self, spark: SparkSession, work: Work, schema: StructType, shares: int) -> DataFrame:
        groups = self._column_groups()
        # Each list is serialised by itself, so that a task deserialises only its own.
        splits = [serialise(own) for own in assign_splits(self.files, shares)]
        numbers = spark.range(0, len(splits) * len(groups), 1, len(splits) * len(groups))
        task = partial(_task, work, self._replace(files=()), splits, groups, is_withheld())
        return numbers.mapInArrow(with_storage_access(spark, self.files[0].path if self.files else "/", task), schema)

    def reader(self, indexes: Sequence[int], is_masked: bool = False) -> SplitReader:
        columns = [*(self.columns[index] for index in indexes), *self.shared]
        return SplitReader(columns, len(indexes), is_masked, self.condition, self.decoder or ParquetDecoder)

    def _column_groups(self) -> list[list[int]]:
        """Only Parquet keeps its columns apart. Other files would be parsed whole for each group."""
        indexes, count = list(self.columns), 1 if self.decoder else math.ceil(len(self.columns) / _COLUMNS_PER_TASK)
        return [
            indexes[len(indexes) * number // count : len(indexes) * (number + 1) // count] for number in range(count)
        ]

    def _count_shares(self, spark: SparkSession) -> int:
        """Return among how many tasks the rows of each group of columns are shared."""
        size = sum(map(_weight, self.files))
        if size <= _LEAST_BYTES:  # Over Spark Connect, asking for the cores takes a job.
            return 1
        cores = parallelism(spark)
        tasks = min(cores * math.ceil(size / cores / _MOST_BYTES), math.ceil(size / _LEAST_BYTES), MOST_TASKS)
        return math.ceil(tasks / len(self._column_groups()))


def assign_splits(files: Sequence[DataFile], tasks: int) -> Iterator[list[Split]]:
    """The splits of each task, with about equal bytes. Each part of each file is in exactly one."""
    step, splits, room = math.ceil(sum(map(_weight, files)) / tasks), list[Split](), 0
    for file in files:
        done, whole = 0, _weight(file)
        while done < whole:
            room = room or step
            taken = min(whole - done, room)
            splits.append(Split(file, done / whole, (done + taken) / whole))
            done, room = done + taken, room - taken
            if not room:
                yield splits
                splits = []
    if splits or not files:
        yield splits


def _weight(file: DataFile) -> int:
    return file.size + _OPEN_BYTES


def _task(
    work: Work, scan: FileScan, splits: list[bytes], groups: list[list[int]], is_masked: bool, numbers: Batches
) -> Batches:
    for number in [number for batch in numbers for number in batch[0].to_pylist()]:
        own, group = splits[number // len(groups)], groups[number % len(groups)]
        own_splits: list[Split] = deserialise(own)
        with reading_ahead({split.file.path: split.file.size for split in own_splits}):
            yield from work(group, scan.reader(group, is_masked).read(own_splits))
