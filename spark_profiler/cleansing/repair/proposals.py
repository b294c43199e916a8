"""Values that are wrong wherever they stand in a column.

A proposal has the `column`, the `old` text, the `new` one if there is any, a `confidence` and its `evidence`.
One that `is_given` comes from a knowledge base. If that `is_sure` of it, no count can outvote it.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.verdicts import Judge
from spark_profiler.cleansing.repair.votes import LEAST_LOGGED
from spark_profiler.cleansing.variants import variants
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.spelling.speller import LIKELY, PLAUSIBLE
from spark_profiler.model.knowledge import Cleansing, Status

_FIELDS = ("column", "old", "new", "confidence", "evidence", "is_sure", "is_given", "is_misspelt_word")


def by_spelling(counts: DataFrame, run: Run) -> DataFrame:
    evidence = F.format_string("%d rows have this spelling, and %d the other", "meant_rows", "rows")
    found = variants(counts, run).where(F.col("confidence") >= LEAST_LOGGED)
    no = F.lit(False)
    return found.select("list", "value", "meaning", "confidence", evidence, no, no, "is_misspelt_word").toDF(*_FIELDS)


def by_domain(counts: DataFrame, position: int, judge: Judge) -> DataFrame:
    values = counts.where(F.col("list") == position).select("value", F.lit(True).alias("is_written"))
    status, confidence = F.col("status"), F.col("confidence")
    verdicts = judge.verdicts(values, Cleansing(LIKELY, PLAUSIBLE, standardize=False, strict=False))
    return (
        verdicts.where(~status.isin(Status.CORRECT.value, Status.NEW.value))
        .select(
            F.lit(position),
            "value",
            F.when(status != Status.INVALID.value, F.col("output")),
            F.when(status == Status.CORRECTED.value, (1 + confidence) / 2).otherwise(confidence),
            F.concat(F.lit(f"{judge.domain.name}: "), "reason"),
            status != Status.SUGGESTED.value,
            F.lit(True),
            F.lit(False),
        )
        .toDF(*_FIELDS)
    )
