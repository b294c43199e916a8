"""What a cleansing left for a person to decide."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.runner import DOMAIN_MARK
from spark_profiler.cleansing.domains.verdicts import NEAR
from spark_profiler.cleansing.reviews import MOST_DECISIONS, Review
from spark_profiler.engine.rows import Rows
from spark_profiler.model.errors import SourceError
from spark_profiler.model.knowledge import Status


def suggestions(cleansed: Rows) -> DataFrame:
    found = []
    for field in cleansed.snapshot.frame.schema.fields:
        if DOMAIN_MARK in field.metadata and field.name.endswith("_Status"):
            names = {
                "value": "Source",
                "output": "Output",
                "status": "Status",
                "confidence": "Confidence",
                "reason": "Reason",
            }
            positions = cleansed.positions([field.name.removesuffix("Status") + suffix for suffix in names.values()])
            columns = (
                F.col(cleansed.own[p]).cast("double" if name == "confidence" else "string").alias(name)
                for name, p in zip(names, positions, strict=True)
            )
            found.append(F.struct(F.lit(field.metadata[DOMAIN_MARK]).alias("domain"), *columns))
    if not found:
        raise SourceError("These rows are not a result of cleanse; pass that, or its copy in Delta or Parquet.")
    is_new = F.col("status") == Status.NEW.value
    cells = cleansed.frame.select(F.inline(F.array(*found))).where(
        (is_new | F.col("reason").startswith(NEAR)) & (F.trim("value") != "")
    )
    suggestion = F.when(~is_new, F.col("output")).alias("suggestion")
    counted = cells.groupBy("domain", "value", suggestion, "status", "confidence", "reason").agg(
        F.count("*").alias("rows")
    )
    return counted.withColumn("decision", F.lit(None).cast("string")).orderBy(
        "domain", "status", F.desc("rows"), "value"
    )


def decisions(review: Rows) -> list[Review]:
    texts = [F.expr(review.as_text(position)) for position in review.plain_positions(Review._fields)]
    decided = review.frame.select(*texts).toDF(*Review._fields).where("trim(decision) != ''").distinct()
    found = decided.orderBy(*Review._fields).limit(MOST_DECISIONS + 1).collect()
    if len(found) > MOST_DECISIONS:
        raise SourceError(
            f"There are more than {MOST_DECISIONS:,} decisions; keep so many values in a reference table."
        )
    return [Review(*row) for row in found]
