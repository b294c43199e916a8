"""One pass over a table that sums it up in a value of bounded size, such as a sample."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.rows import SPARK_BLOCKS, CopiedRows, SourceRows
from spark_profiler.discovery.shuffle_blocks import BLOCKS, pack, unpack
from spark_profiler.engine.batches import Batches
from spark_profiler.engine.session import is_local
from spark_profiler.sources.direct.refusals import Refusal, ScanRefused

S = TypeVar("S")

_SUMMARY, _REFUSALS = 0, 1
_FAN_IN, _LEVELS = 32, 2


class Summariser(Protocol[S]):
    def of_chunks(self, chunks: Iterable[Chunk], task: int) -> Iterator[S]:
        """Yield a summary of each chunk. `task` differs between the tasks of a pass."""

    def merge(self, summaries: Iterator[S], /) -> S:
        """There is at least one."""


def summarise(rows: SourceRows | CopiedRows, summariser: Summariser[S]) -> S | None:
    """It is None if there are no rows. Raises `ScanRefused` if the tasks could not read them all directly."""
    numbers, scan = range(len(rows.operands)), partial(_scan_task, summariser)
    blocks = rows.blocks_of_one_task(numbers, scan) if isinstance(rows, SourceRows) else None
    if blocks is None:
        blocks = _merge_into_one(rows.blocks(numbers, scan), summariser)
    collected = [row.asDict() for row in blocks.collect()]
    found = dict(_contents([pa.RecordBatch.from_pylist(collected, BLOCKS)]))
    if _REFUSALS in found:
        raise ScanRefused(found[_REFUSALS])
    return found.get(_SUMMARY)


def _merge_into_one(blocks: DataFrame, summariser: Summariser[S]) -> DataFrame:
    merge = partial(_merge_task, summariser)
    if not is_local(blocks.sparkSession):  # One task that merged the summaries of thousands would hold up a cluster.
        for _ in range(_LEVELS):
            neighbours = blocks.withColumn("bucket", F.expr(f"int(spark_partition_id() div {_FAN_IN})"))
            blocks = neighbours.repartition("bucket").mapInArrow(merge, SPARK_BLOCKS)
    return blocks.repartition(1).mapInArrow(merge, SPARK_BLOCKS)


def _scan_task(summariser: Summariser[S], chunks: Iterator[Chunk]) -> Batches:
    task = TaskContext.get()
    try:
        yield from _merged(summariser, summariser.of_chunks(chunks, task.partitionId() if task else 0))
    except ScanRefused as refused:  # It is sent as a block, since Spark would log a failed task and rerun it.
        yield _block(_REFUSALS, refused.refusals)


def _merge_task(summariser: Summariser[S], batches: Batches) -> Batches:
    refusals: set[Refusal] = set()

    def summaries() -> Iterator[S]:
        for kind, content in _contents(batches):
            if kind == _REFUSALS:
                refusals.update(content)
            else:
                yield content

    yield from _merged(summariser, summaries())
    if refusals:
        yield _block(_REFUSALS, sorted(refusals, key=Refusal.to_bytes))


def _merged(summariser: Summariser[S], summaries: Iterator[S]) -> Batches:
    if (first := next(summaries, None)) is not None:
        yield _block(_SUMMARY, summariser.merge(chain([first], summaries)))


def _block(kind: int, content: object) -> pa.RecordBatch:
    """To compress a sample would take longer than to send it."""
    return pack(kind, [pa.array([pickle.dumps(content)], pa.large_binary())], np.zeros(1, np.int64))


def _contents(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
    for block in (batch.slice(row, 1) for batch in batches for row in range(batch.num_rows)):
        yield block["shuffle"][0].as_py(), pickle.loads(unpack(block)[0][0].as_buffer())
