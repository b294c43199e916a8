"""Sharing a table's files and columns out among Spark's tasks."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS, Batches, deserialise, serialise
from spark_profiler.engine.control import parallelism
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.model.columns import Column
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable, Stored
from spark_profiler.sources.direct.reading import Reader, Split

Work = Callable[[range, Batches], Batches]
"""Gets the positions of some columns, and batches of those and then the shared ones.

The batches may raise `DirectReadUnsupported`.
"""

# A task of few columns gathers many rows at a time, and holds few pages and states.
_BAND = 64
_LEAST_BYTES, _MOST_BYTES, _OPEN_BYTES = 1 << 20, 512 << 20, 64 << 10


class FileScan(NamedTuple):
    spark: SparkSession
    files: Sequence[DataFile]
    columns: Sequence[Stored]

    @classmethod
    def of(cls, spark: SparkSession, table: FileTable, columns: Sequence[Column]) -> "FileScan":
        for column in columns:
            if len(column.path) > 1 or column.path[0] not in table.columns:
                raise DirectReadUnsupported(
                    f"the column {column.name!r} is nested, or of a type that Spark alone reads"
                )
        return cls(spark, table.files, [table.columns[column.path[0]] for column in columns])

    def mapped(self, work: Work, schema: StructType, shared: int) -> DataFrame:
        """Every task gets the last `shared` columns, and a band of the others."""
        width = len(self.columns) - shared
        count = math.ceil(width / _BAND)
        bands = [range(width * number // count, width * (number + 1) // count) for number in range(count)]
        size, cores = sum(map(_weight, self.files)), parallelism(self.spark)
        tasks = min(cores * math.ceil(size / cores / _MOST_BYTES), math.ceil(size / _LEAST_BYTES), MOST_TASKS)
        # Sealed apart, so that a task unpacks only its own.
        shares = list(map(serialise, shared_out(self.files, max(1, math.ceil(tasks / len(bands))))))
        numbers = self.spark.range(0, len(shares) * len(bands), 1, len(shares) * len(bands))
        return numbers.mapInArrow(partial(_task, work, self.columns, shares, bands, is_withheld()), schema)


def shared_out(files: Sequence[DataFile], tasks: int) -> Iterator[list[Split]]:
    """Runs of equal bytes. Each part of each file is in exactly one."""
    step, share, room = math.ceil(sum(map(_weight, files)) / tasks), list[Split](), 0
    for file in files:
        done, whole = 0, _weight(file)
        while done < whole:
            taken = min(whole - done, room := room or step)
            share.append(Split(file, done / whole, (done + taken) / whole))
            done, room = done + taken, room - taken
            if not room:
                yield share
                share = []
    if share or not files:
        yield share


def _weight(file: DataFile) -> int:
    return file.size + _OPEN_BYTES


def _task(
    work: Work, columns: Sequence[Stored], shares: list[bytes], bands: list[range], is_masked: bool, numbers: Batches
) -> Batches:
    for number in [number for batch in numbers for number in batch[0].to_pylist()]:
        share, band = shares[number // len(bands)], bands[number % len(bands)]
        reader = Reader([*columns[band.start : band.stop], *columns[bands[-1].stop :]], len(band), is_masked)
        yield from work(band, reader.read(deserialise(share)))
