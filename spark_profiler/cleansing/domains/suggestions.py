"""What a cleansing left for a person to decide, and the decisions that come back."""

import json
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.columns import DOMAIN_METADATA
from spark_profiler.cleansing.domains.matcher import NEAR, DomainMatcher
from spark_profiler.cleansing.domains.output_formats import apply_format
from spark_profiler.cleansing.domains.texts import canonical_text
from spark_profiler.cleansing.reviews import MOST_DECISIONS, Decision, apply_decisions
from spark_profiler.engine.formulas import FOR_SPREADSHEET
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import SourceError
from spark_profiler.model.knowledge import Domain, Knowledge, Status
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.rows import Rows


def list_suggestions(cleansed: Rows) -> DataFrame:
    found = [
        _cell(cleansed, field.name.removesuffix("Status"), Domain(**json.loads(field.metadata[DOMAIN_METADATA])))
        for field in cleansed.source.frame.schema.fields
        if DOMAIN_METADATA in field.metadata and field.name.endswith("_Status")
    ]
    if not found:
        raise SourceError("These rows are not a result of cleanse; pass that, or its copy in Delta or Parquet.")
    is_new = F.col("status") == Status.NEW.value
    is_open = (is_new | F.col("reason").startswith(NEAR)) & (F.trim("value") != "")
    cells = cleansed.frame.select(F.inline(F.array(*found))).where(is_open)
    suggestion = F.when(~is_new, F.col("output")).alias("suggestion")
    counted = cells.groupBy("domain", "value", suggestion, "status", "confidence", "reason").agg(
        F.count("*").alias("rows")
    )
    decision = F.lit(None).cast("string").alias("decision", metadata={FOR_SPREADSHEET: True})
    return counted.select("*", decision).orderBy("domain", "status", F.desc("rows"), "value")


def _cell(cleansed: Rows, stem: str, domain: Domain) -> Column:
    """Gather one cleansed column's outputs. A number or a date is written as the knowledge base writes it."""
    source, *others = cleansed.positions(
        [stem + name for name in ("Source", "Output", "Status", "Confidence", "Reason")]
    )
    value = F.expr(cleansed.as_text(source))
    output, status, confidence, reason = (F.col(cleansed.aliases[position]) for position in others)
    output = output.cast("string")
    if f"{stem}Suggestion" in cleansed.names:  # Results that version 0.1.0 stored have the suggestion as their output.
        output = F.coalesce(F.col(cleansed.aliases[cleansed.names.index(f"{stem}Suggestion")]), output)
    return F.struct(
        F.lit(domain.name).alias("domain"),
        (value if domain.type == "string" else canonical_text(value, domain, is_written=True)).alias("value"),
        output.alias("output"),
        status.alias("status"),
        confidence.alias("confidence"),
        reason.alias("reason"),
    )


def accept_review(run: Run, review: Input, knowledge: Knowledge, references: Mapping[str, Input]) -> Knowledge:
    """Apply a table of decisions. A suggestion comes in its output format, and goes back as the domain lists it."""
    rows = Rows(open_source(run, review))
    texts = [F.expr(rows.as_text(position)) for position in rows.plain_positions(Decision._fields)]
    decided = rows.frame.select(*texts).toDF(*Decision._fields).where("trim(decision) != ''").distinct()
    for domain in (one for one in knowledge.domains if one.output_format and one.type == "string"):
        reference = Rows(open_source(run, references[domain.name])) if domain.reference else None
        entries = DomainMatcher(run, domain, reference).entries
        listed = entries.groupBy(apply_format(F.col("output"), domain).alias("shown")).agg(
            F.min("output").alias("listed")
        )
        is_meant = F.when(F.lower(F.trim("domain")) == domain.name.lower(), F.col("suggestion")) == F.col("shown")
        decided = (
            decided.join(listed, is_meant, "left")
            .withColumn("suggestion", F.coalesce("listed", "suggestion"))
            .select(*Decision._fields)
        )
    found = decided.orderBy(*Decision._fields).limit(MOST_DECISIONS + 1).collect()
    if len(found) > MOST_DECISIONS:
        raise SourceError(
            f"There are more than {MOST_DECISIONS:,} decisions; keep so many values in a reference table."
        )
    return apply_decisions(knowledge, [Decision(*row) for row in found])
