"""A cleansing as Spark joins. Only the outcomes of the distinct values are copied, and joined back to the rows."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.columns import (
    RECORD_STATUS,
    SUFFIXES,
    RuleScope,
    TargetColumn,
    is_written,
    output_columns,
    record_status,
)
from spark_profiler.cleansing.domains.composites import with_parts, with_rules
from spark_profiler.cleansing.domains.conditions import check_regexes
from spark_profiler.cleansing.domains.matcher import DomainMatcher, outcome
from spark_profiler.cleansing.domains.texts import key_of, trim, unless_empty
from spark_profiler.engine.joins import hint_by_size
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.knowledge import LISTED, CleansingOptions, Status
from spark_profiler.model.sources import Stability
from spark_profiler.sources.inference import Inference
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.lookup import one_for_each


def cleanse(
    run: Run,
    rows: Rows,
    targets: Sequence[TargetColumn],
    scopes: Sequence[RuleScope],
    references: Mapping[str, Rows],
    options: CleansingOptions,
) -> DataFrame:
    domains = {target.domain.name: target.domain for target in targets}
    added = [f"{target.alias}_{name}" for target in targets for name in (*SUFFIXES, *_appended_names(target))]
    rows.check_free([*added, RECORD_STATUS], "rename one, or give the column an alias")
    for name, reference in references.items():
        table = domains[name].reference
        reference.positions([table.column, *table.append] if table else [])
    cross_rules = [rule for scope in scopes for rule in scope.rules]
    crossing = [test for rule in cross_rules for test in (*rule.premises.values(), *rule.consequences.values())]
    check_regexes(run.spark, [*(rule for domain in domains.values() for rule in domain.rules), *crossing])

    run.step("Reading")
    matchers = {name: DomainMatcher(run, domain, references.get(name)) for name, domain in domains.items()}
    frame = texts = _with_texts(rows, rows.durable(run), targets, matchers, run)
    for name, matcher in matchers.items():
        run.step(f"Cleansing {name}")
        own = {f"s{n}": is_written(rows, target) for n, target in enumerate(targets) if target.domain.name == name}
        values = (F.struct(F.col(f"{s}_text").alias("value"), F.lit(w).alias("is_written")) for s, w in own.items())
        outcomes = matcher.classify(texts.select(F.inline(F.array(*values))).dropna().distinct(), options)
        for column, as_written in own.items():
            frame = _with_outcome(frame, column, outcomes.where(F.col("is_written") == as_written), matcher)
    for scope in scopes:
        frame = with_rules(
            frame, scope.rules, {name: (f"s{n}", targets[n].domain) for name, n in scope.targets.items()}
        )
    outputs = []
    for number, target in enumerate(targets):
        outputs += output_columns(rows, target, f"s{number}", options)
        if _appended_names(target):
            frame, appended = _with_appended(frame, f"s{number}", matchers[target.domain.name], run)
            outputs += appended
    statuses = F.array(*(F.col(f"s{number}")["status"] for number in range(len(targets))))
    result = frame.select(*rows.aliases, *outputs, record_status(statuses, options.strict), *rows.raw_columns())
    return rows.to_result(
        result.toDF(*rows.names, *added, RECORD_STATUS, *rows.raw_columns()),
        _inferences(rows, targets),
        stability=Stability.DURABLE,
    )


def _inferences(rows: Rows, targets: Sequence[TargetColumn]) -> list[Inference | None]:
    """A `_Source` column is written to CSV as its cells were typed, just as the table's own columns are."""
    origins = rows.inferences()
    for target in targets:
        origins += [None] if target.composite else rows.inferences([target.position])
        origins += [None] * (len(SUFFIXES) - 1 + len(_appended_names(target)))
    return origins


def _appended_names(target: TargetColumn) -> Sequence[str]:
    return target.domain.reference.append if target.domain.reference else ()


def _with_texts(
    rows: Rows, frame: DataFrame, targets: Sequence[TargetColumn], matchers: Mapping[str, DomainMatcher], run: Run
) -> DataFrame:
    texts = {}
    for number, target in enumerate(targets):
        text, parts = F.expr(rows.as_text(target.position)), f"parts{number - target.part}"
        if rows.kind(target.position) is Kind.TIMESTAMP and target.domain.type == "date":
            text = F.col(rows.aliases[target.position]).cast("string")  # Its day is that of the session's time zone.
        if target.composite and not target.part:
            theirs = [matchers[other.domain.name] for other in targets[number : number + len(target.composite.domains)]]
            frame = with_parts(frame, text, target.composite, theirs, parts, run)
        texts[f"s{number}_text"] = unless_empty(trim(F.get(parts, target.part))) if target.composite else text
    return frame.withColumns(texts)


def _with_outcome(frame: DataFrame, column: str, outcomes: DataFrame, matcher: DomainMatcher) -> DataFrame:
    found = outcomes.select(
        F.col("value").alias(f"{column}_value"), F.struct("output", "status", "confidence", "reason").alias(column)
    )
    null = outcome(
        F.lit(None).cast("string"),
        Status.CORRECT if matcher.domain.allow_null else Status.INVALID,
        LISTED if matcher.domain.allow_null else "NULL is not allowed",
    )
    joined = frame.join(found, F.col(f"{column}_text") == F.col(f"{column}_value"), "left")
    return joined.withColumn(column, F.when(F.col(f"{column}_text").isNull(), null).otherwise(F.col(column)))


def _with_appended(frame: DataFrame, column: str, matcher: DomainMatcher, run: Run) -> tuple[DataFrame, list[Column]]:
    """Join the reference's columns. They are NULL for an invalid or suggested value, and where its rows disagree."""
    prefix, result = f"{column}_a", F.col(column)
    values = {f"{prefix}{number}": F.col(name) for number, name in enumerate(matcher.listed.columns[1:])}
    key, own = (key_of(text, matcher.domain) for text in (F.col("spelling"), result["output"]))
    known = one_for_each(matcher.listed, key, values, prefix).where(F.col(f"{prefix}_choices") == 1)
    is_sure = ~result["status"].isin(Status.INVALID.value, Status.SUGGESTED.value)
    joined = frame.join(
        hint_by_size(run.copy(known, is_returned=True)), F.when(is_sure, own) == F.col(f"{prefix}_key"), "left"
    )
    return joined, list(map(F.col, values))
