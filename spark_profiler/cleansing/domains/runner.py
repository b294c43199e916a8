"""A cleansing as Spark joins: the verdicts on distinct values, joined back to the rows."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains import spellings
from spark_profiler.cleansing.domains.composites import with_parts, with_rules
from spark_profiler.cleansing.domains.conditions import check_regexes
from spark_profiler.cleansing.domains.outputs import RECORD_STATUS, SUFFIXES, outputs_of, record_status
from spark_profiler.cleansing.domains.slots import Slot, Together, is_written
from spark_profiler.cleansing.domains.verdicts import Judge, verdict
from spark_profiler.engine.joins import measured
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.knowledge import LISTED, Cleansing, Status
from spark_profiler.model.sources import Stability
from spark_profiler.sources.raw_text import Inference
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.lookup import one_for_each


def cleanse(
    rows: Rows,
    slots: Sequence[Slot],
    groups: Sequence[Together],
    references: Mapping[str, Rows],
    cleansing: Cleansing,
    run: Run,
) -> DataFrame:
    spark, domains = rows.frame.sparkSession, {slot.domain.name: slot.domain for slot in slots}
    added = [f"{slot.alias}_{name}" for slot in slots for name in (*SUFFIXES, *_appended(slot))]
    rows.check_free([*added, RECORD_STATUS], "rename one, or give the column an alias")
    for name, reference in references.items():
        table = domains[name].reference
        reference.positions([table.column, *table.append] if table else [])
    crossing = (
        test
        for group in groups
        for rule in group.rules
        for side in (rule.premises, rule.consequences)
        for test in side.values()
    )
    check_regexes(spark, [*(rule for domain in domains.values() for rule in domain.rules), *crossing])

    run.step("Reading")
    judges = {name: Judge(spark, domain, references.get(name), run) for name, domain in domains.items()}
    frame = texts = _with_texts(rows, rows.durable(run), slots, judges, run)
    for name, judge in judges.items():
        run.step(f"Cleansing {name}")
        own = {f"s{n}": is_written(rows, slot) for n, slot in enumerate(slots) if slot.domain.name == name}
        values = (F.struct(F.col(f"{s}_text").alias("value"), F.lit(w).alias("is_written")) for s, w in own.items())
        verdicts = judge.verdicts(texts.select(F.inline(F.array(*values))).dropna().distinct(), cleansing)
        for column, as_written in own.items():
            frame = _with_verdict(frame, column, verdicts.where(F.col("is_written") == as_written), judge)
    for group in groups:
        frame = with_rules(frame, group.rules, {name: (f"s{n}", slots[n].domain) for name, n in group.slots.items()})
    outputs = []
    for number, slot in enumerate(slots):
        outputs += outputs_of(rows, slot, f"s{number}", cleansing)
        if _appended(slot):
            frame, appended = _with_appended(frame, f"s{number}", judges[slot.domain.name], run)
            outputs += appended
    statuses = F.array(*(F.col(f"s{number}")["status"] for number in range(len(slots))))
    result = frame.select(*rows.aliases, *outputs, record_status(statuses, cleansing.strict), *rows.raw_columns())
    return rows.to_result(
        result.toDF(*rows.names, *added, RECORD_STATUS, *rows.raw_columns()),
        _origins(rows, slots),
        stability=Stability.DURABLE,
    )


def _origins(rows: Rows, slots: Sequence[Slot]) -> list[Inference | None]:
    """A `_Source` column is written to CSV as its cells were typed, just as the table's own columns are."""
    origins = rows.inferences()
    for slot in slots:
        origins += [None] if slot.composite else rows.inferences([slot.position])
        origins += [None] * (len(SUFFIXES) - 1 + len(_appended(slot)))
    return origins


def _appended(slot: Slot) -> Sequence[str]:
    return slot.domain.reference.append if slot.domain.reference else ()


def _with_texts(
    rows: Rows, frame: DataFrame, slots: Sequence[Slot], judges: Mapping[str, Judge], run: Run
) -> DataFrame:
    texts = {}
    for number, slot in enumerate(slots):
        text, parts = F.expr(rows.as_text(slot.position)), f"parts{number - slot.part}"
        if rows.kind(slot.position) is Kind.TIMESTAMP and slot.domain.type == "date":
            text = F.col(rows.aliases[slot.position]).cast("string")  # its day is that of the session's time zone
        if slot.composite and not slot.part:
            theirs = [judges[other.domain.name] for other in slots[number : number + len(slot.composite.domains)]]
            frame = with_parts(frame, text, slot.composite, theirs, parts, run)
        texts[f"s{number}_text"] = (
            spellings.unless_empty(spellings.trimmed(F.get(parts, slot.part))) if slot.composite else text
        )
    return frame.withColumns(texts)


def _with_verdict(frame: DataFrame, column: str, verdicts: DataFrame, judge: Judge) -> DataFrame:
    found = verdicts.select(
        F.col("value").alias(f"{column}_value"), F.struct("output", "status", "confidence", "reason").alias(column)
    )
    null = verdict(
        F.lit(None).cast("string"),
        Status.CORRECT if judge.domain.allow_null else Status.INVALID,
        LISTED if judge.domain.allow_null else "NULL is not allowed",
    )
    joined = frame.join(found, F.col(f"{column}_text") == F.col(f"{column}_value"), "left")
    return joined.withColumn(column, F.when(F.col(f"{column}_text").isNull(), null).otherwise(F.col(column)))


def _with_appended(frame: DataFrame, column: str, judge: Judge, run: Run) -> tuple[DataFrame, list[Column]]:
    """NULL for an invalid value, for a mere suggestion, and where the reference's rows for a value disagree."""
    prefix, judged = f"{column}_a", F.col(column)
    values = {f"{prefix}{number}": F.col(name) for number, name in enumerate(judge.listed.columns[1:])}
    key, own = (spellings.key_of(text, judge.domain) for text in (F.col("spelling"), judged["output"]))
    known = one_for_each(judge.listed, key, values, prefix).where(F.col(f"{prefix}_choices") == 1)
    is_sure = ~judged["status"].isin(Status.INVALID.value, Status.SUGGESTED.value)
    joined = frame.join(
        measured(run.copy(known, is_returned=True)), F.when(is_sure, own) == F.col(f"{prefix}_key"), "left"
    )
    return joined, list(map(F.col, values))
