"""The columns that a cleansing adds."""

import json

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.output_formats import formatted
from spark_profiler.cleansing.domains.slots import Slot, is_written
from spark_profiler.cleansing.domains.verdicts import TERMS
from spark_profiler.model.columns import NUMBERS, Kind
from spark_profiler.model.knowledge import Cleansing, Status
from spark_profiler.sources.rows import Rows

RECORD_STATUS = "Record_Status"
DOMAIN_MARK = "spark_profiler.domain"
"""In the metadata of a `_Status` column."""

SUFFIXES = ("Source", "Output", "Status", "Confidence", "Reason", "Suggestion")


def outputs_of(rows: Rows, slot: Slot, column: str, cleansing: Cleansing) -> list[Column]:
    judged, domain, kind = F.col(column), slot.domain, rows.kind(slot.position)
    source = F.col(f"{column}_text" if slot.composite else rows.aliases[slot.position])
    text, output = F.col(f"{column}_text"), judged["output"]
    is_valid, is_suggested = judged["status"] != Status.INVALID.value, judged["status"] == Status.SUGGESTED.value
    if cleansing.standardize and domain.output_format:
        output = F.when(is_valid, formatted(output, domain)).otherwise(output)
    elif not slot.composite and (
        (kind in NUMBERS and domain.type in ("integer", "decimal")) or (kind is Kind.DATE and domain.type == "date")
    ):
        output = _typed(rows, slot, F.when(judged["status"] == Status.CORRECTED.value, output), source)
    elif not cleansing.standardize:
        has_terms = judged["reason"] == TERMS
        is_changed = judged["status"].isin(Status.CORRECTED.value, Status.SUGGESTED.value) | has_terms
        output = F.when(is_changed, output).otherwise(text)
    suggestion = F.when(is_suggested, output.cast("string"))
    if domain.type == "string":  # Only text has near matches.
        output = F.when(is_suggested, text).otherwise(output)
    status = judged["status"].alias("status", metadata={DOMAIN_MARK: _described(rows, slot)})
    return [source, output, status, judged["confidence"], judged["reason"], suggestion]


def _described(rows: Rows, slot: Slot) -> str:
    """As much of the domain as it takes to read the column's values."""
    domain = slot.domain
    reading = {"input_format": domain.input_format, "locale": domain.locale} if is_written(rows, slot) else {}
    return json.dumps({"name": domain.name, "type": domain.type, **reading})


def _typed(rows: Rows, slot: Slot, corrected: Column, source: Column) -> Column:
    """In a type that holds the column's values and any correction."""
    own, domain = rows.type(slot.position), slot.domain
    if own.kind is Kind.DECIMAL or (own.kind is Kind.INTEGER and domain.type == "decimal"):
        whole = own.precision - own.scale if own.precision else 19
        name = f"decimal(38,{max(own.scale, min(18, 38 - whole) if domain.type == 'decimal' else 0)})"
    else:
        name = {Kind.INTEGER: "bigint", Kind.DATE: "date"}.get(own.kind, own.name)
    return F.coalesce(corrected.cast(name), source.cast(name))


def record_status(statuses: Column, is_strict: bool) -> Column:
    """The worst. As in DQS, New counts only where all are New, unless it `is_strict`."""
    ranked = [Status.INVALID, Status.SUGGESTED, *[Status.NEW] * is_strict, Status.CORRECTED, Status.CORRECT]
    worst = (F.when(F.array_contains(statuses, status.value), status.value) for status in ranked)
    return F.coalesce(*worst, F.lit(Status.NEW.value))
