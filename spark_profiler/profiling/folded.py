"""Value distributions under string comparison options. They shuffle every value, and so are always exact."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, gather
from spark_profiler.engine.folding import fold
from spark_profiler.model.requests import Ignored
from spark_profiler.profiling.batches import column_pieces
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.verification import Part

_SPELLINGS = pa.schema([("column", pa.int32()), ("folded", pa.binary()), ("key", pa.binary()), ("count", pa.int64())])


def folded_totals(selected: DataFrame, slots: Sequence[tuple[int, Ignored]]) -> DataFrame:
    """Summed tallies, with a `column` for each slot: a column of `selected`, and what is ignored in it.

    A value's key is its most common spelling, so what is listed is really in the data.
    """
    spellings = selected.mapInArrow(partial(_spellings, slots), "column int, folded binary, key binary, count bigint")
    summed = spellings.groupBy("column", "folded", "key").agg(F.sum("count").alias("count"))
    commonest = F.min(F.struct((-F.col("count")).alias("rank"), "key"))["key"]
    values = summed.groupBy("column", "folded").agg(commonest.alias("key"), F.sum("count").alias("count"))
    return values.selectExpr("column", f"tinyint({int(Part.VALUES)}) AS part", "0 AS slot", "key", "count")


def _spellings(slots: Sequence[tuple[int, Ignored]], batches: Batches) -> Batches:
    for gathered in gather(batches):
        for slot, (index, ignore) in enumerate(slots):
            for piece in column_pieces(gathered, index):
                counted = TextCounts.of(piece.drop_null())
                texts = [values.cast(pa.binary()) for values in (fold(counted.values, ignore), counted.values)]
                labels = pa.repeat(pa.scalar(slot, pa.int32()), len(counted))
                yield pa.RecordBatch.from_arrays([labels, *texts, pa.array(counted.counts)], schema=_SPELLINGS)
