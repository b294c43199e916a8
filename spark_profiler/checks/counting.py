"""One scan that counts for all the row rules, and one that finds examples for those that were broken."""

from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import any_of
from spark_profiler.model.verdicts import EXAMPLES, Example

_SHOWN_CHARACTERS = 100


class Count(NamedTuple):
    """`hits` of `total` rows."""

    hits: int
    total: int


def count_rows(
    frame: DataFrame, conditions: Mapping[str, Expression], values: Mapping[str, str]
) -> tuple[int, dict[str, Count]]:
    """The rows, and each condition's count by its name. One with a column in `values` judges no NULL there."""
    filled = list(dict.fromkeys(values.values()))
    # count_if would gather all the conditions into one method, too long for the JVM to compile.
    sums = [*(F.count(F.when(condition, 1)) for condition in conditions.values()), *map(F.count, filled)]
    ((rows, *found),) = frame.agg(F.count("*"), *(total.alias(f"n{n}") for n, total in enumerate(sums))).collect()
    totals = dict(zip(filled, found[len(conditions) :], strict=True))
    counts = (
        Count(hits, totals.get(values.get(name, ""), rows)) for name, hits in zip(conditions, found, strict=False)
    )
    return rows, dict(zip(conditions, counts, strict=True))


def find_examples(frame: DataFrame, broken: Mapping[str, tuple[Expression, Expression]]) -> dict[str, list[Example]]:
    """The most frequent values that break each rule. `broken` has its condition, and the value as text."""
    texts = [F.when(breaks, F.substring(text, 1, _SHOWN_CHARACTERS)) for breaks, text in broken.values()]
    cells = frame.where(any_of([breaks for breaks, _ in broken.values()])).select(F.posexplode(F.array(*texts)))
    counts = cells.where("col IS NOT NULL").groupBy("pos", F.col("col").cast("binary").alias("value")).count()
    place = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "value"))
    names, examples = list(broken), dict[str, list[Example]]()
    first = counts.withColumn("place", place).where(F.col("place") <= EXAMPLES)
    for row in sorted(first.collect(), key=lambda row: row.place):
        example = Example(bytes(row.value).decode(errors="backslashreplace"), row["count"])
        examples.setdefault(names[row.pos], []).append(example)
    return examples
