"""The most frequent values that break a rule, where the scan that counted them could not keep them all."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.arrays import is_utf8
from spark_profiler.engine.batches import Batches, batch_of, gather
from spark_profiler.engine.casts import TEXT, text_sql
from spark_profiler.engine.expressions import any_of
from spark_profiler.model.verdicts import EXAMPLE_CHARACTERS, EXAMPLES, Example
from spark_profiler.profiling.analyzers.cell_counts import CellCount
from spark_profiler.profiling.batches import column_pieces
from spark_profiler.profiling.counts import ValueCounts, count_values
from spark_profiler.sources.direct.files import DirectReadUnsupported

_COUNTS = pa.schema([("rule", pa.int64()), ("value", pa.binary()), ("count", pa.int64())])


def examples_by_spark(table: CheckedTable, names: Sequence[str]) -> dict[str, list[Example]]:
    """The rules with these names are about the values of a column."""
    columns = [column for name in names if (column := table.plan.predicates[name].values_of)]
    conditions = list(map(table.condition, names))
    texts = (F.substring(F.expr(text_sql(one.alias, one.type)), 1, EXAMPLE_CHARACTERS) for one in columns)
    # As a filter, the first test would make Spark's optimiser take twice as long for each column that it names.
    cells = table.values.select(F.posexplode(F.when(any_of(conditions), F.array(*map(F.when, conditions, texts)))))
    found = _most_frequent(
        cells.where("col IS NOT NULL").selectExpr("pos AS rule", "binary(col) AS value", "1 AS count")
    )
    return {name: found[number] for number, name in enumerate(names)}


def examples_from_files(table: CheckedTable, hits: Mapping[str, int]) -> dict[str, list[Example]]:
    """The same for rules on text that the direct route has counted. One is left out if it now has other `hits`."""
    cells = {name: one for name in hits if (one := table.direct_cells(name))}
    reader = table.reader._replace(columns=[one.column.column for one in cells.values()])
    task = partial(_count_task, [one.request(wants_examples=True) for one in cells.values()])
    found = _most_frequent(reader.map(task, from_arrow_schema(_COUNTS)))
    totals = {name: sum(total.count for total in found[~number]) for number, name in enumerate(cells)}
    return {name: found[number] for number, name in enumerate(cells) if totals[name] == hits[name]}


def _count_task(requests: Sequence[CellCount], indexes: Sequence[int], batches: Batches) -> Batches:
    """Count the texts that each request picks.

    Their total goes under the complement of its index, with no value. Ranked by itself, it always reaches the driver,
    where a shortfall shows that a task was in doubt or could not read its files.
    """
    with suppress(DirectReadUnsupported):
        for gathered in gather(batches):
            for place, index in enumerate(indexes):
                for piece in column_pieces(gathered, place):
                    picked = requests[index].pick(piece.drop_null(), TEXT)
                    if picked is not None and len(picked):
                        yield from _counted(index, count_values(picked, TEXT))


def _counted(index: int, picked: ValueCounts) -> Batches:
    if is_utf8(values := picked.as_bytes()):
        shown = pc.utf8_slice_codeunits(values.view(pa.large_string()), 0, EXAMPLE_CHARACTERS)
        yield batch_of(pa.repeat(index, len(shown)), shown.cast(pa.binary()), picked.counts)
        yield batch_of(pa.array([~index]), pa.array([b""]), picked.counts.sum(keepdims=True))


def _most_frequent(counts: DataFrame) -> dict[int, list[Example]]:
    """Add up rows of `_COUNTS`, and return the first few values of each rule. Ties go to the least text."""
    summed = counts.groupBy("rule", "value").agg(F.sum("count").alias("count"))
    rank = F.row_number().over(Window.partitionBy("rule").orderBy(F.desc("count"), "value"))
    examples = defaultdict(list)
    for row in sorted(summed.withColumn("rank", rank).where(f"rank <= {EXAMPLES}").collect(), key=lambda row: row.rank):
        examples[row.rule].append(Example(bytes(row.value).decode(errors="backslashreplace"), row["count"]))
    return examples
