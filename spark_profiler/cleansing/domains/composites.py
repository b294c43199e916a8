"""Composite domains: parsing one column into several, and rules across domains."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import and_

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains import spellings
from spark_profiler.cleansing.domains.conditions import holds
from spark_profiler.cleansing.domains.parting import Span, parts_of_words
from spark_profiler.cleansing.domains.verdicts import Judge, verdict
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.joins import measured
from spark_profiler.engine.run import Run
from spark_profiler.model.knowledge import CompositeDomain, CrossRule, Domain, Status

_LONGEST_RUN, _MOST_WORDS = 6, 50


def with_parts(
    frame: DataFrame, text: Column, composite: CompositeDomain, judges: Sequence[Judge], name: str, run: Run
) -> DataFrame:
    """With an array that has a text for each domain. The last takes what is left over, so that nothing is lost."""
    breaks = "".join(rf"\x{{{ord(one):x}}}" for one in composite.delimiter) if composite.delimiter else r"[\s\p{Z}]+"
    frame = frame.withColumn(name, text if composite.delimiter else spellings.trimmed(text))
    if composite.parse == "in_order":
        return frame.withColumn(name, F.split(name, breaks, len(judges)))

    glue = composite.delimiter or " "
    values = frame.select(name).distinct().dropna().withColumn("words", F.split(name, breaks, _MOST_WORDS))
    runs = values.selectExpr("*", "explode(sequence(0, size(words) - 1)) AS start").selectExpr(
        "*", f"explode(sequence(1, least({_LONGEST_RUN}, size(words) - start))) AS length"
    )
    words = spellings.trimmed(F.array_join(F.slice("words", F.col("start") + 1, F.col("length")), glue))
    known = (
        runs.withColumn("key", spellings.key_of(spellings.with_terms(words, judge.domain), judge.domain))
        .join(judge.entries.where("output IS NOT NULL"), "key", "semi")
        .select(name, F.array("start", "length", F.lit(part)).alias("run"))
        for part, judge in enumerate(judges)
    )
    found = reduce(lambda one, other: one.union(other), known).groupBy(name).agg(F.collect_list("run").alias("runs"))
    parted = values.join(found, name, "left").mapInArrow(
        partial(_parted, len(judges), glue), f"{name} string, parts array<string>"
    )
    return (
        frame.join(measured(run.copy(parted, is_returned=True)), name, "left")
        .drop(name)
        .withColumnRenamed("parts", name)
    )


def _parted(parts: int, glue: str, batches: Batches) -> Batches:
    """This is a search for each distinct value, and so the one place that loops over them."""
    for batch in batches:
        parted = []
        for words, runs in zip(batch[1].to_pylist(), batch[2].to_pylist(), strict=True):
            owners = parts_of_words(len(words), parts, (Span(*run) for run in runs or ()))
            parted.append(
                [glue.join(w for w, owner in zip(words, owners, strict=True) if owner == part) for part in range(parts)]
            )
        yield batch_of(batch[0], pa.array(parted, pa.list_(pa.string())))


def with_rules(frame: DataFrame, rules: Sequence[CrossRule], slots: Mapping[str, tuple[str, Domain]]) -> DataFrame:
    """`slots` has each domain's column of verdicts. First the rules that correct, and then all, on the outcome."""
    corrections: dict[str, list[Column]] = defaultdict(list)
    failures: dict[str, list[Column]] = defaultdict(list)
    for rule in rules:
        applies = reduce(
            and_,
            (
                _is_sure(F.col(slots[n][0])) & holds(test, F.col(slots[n][0])["output"], slots[n][1])
                for n, test in rule.premises.items()
            ),
        )
        for name, test in rule.consequences.items():
            (column, domain), now = slots[name], F.col(slots[name][0])
            is_judged = applies & (now["status"] != Status.INVALID.value)
            is_met = holds(test, now["output"], domain)
            if test.equals is not None:
                right = F.lit(_as_listed(domain, test.equals))
                corrected = verdict(right, Status.CORRECTED, F.lit(f"Corrected by Rule '{rule}'"))
                corrections[column].append(F.when(is_judged, F.when(is_met & _is_sure(now), now).otherwise(corrected)))
            invalid = verdict(F.col(f"{column}_text"), Status.INVALID, F.lit(f"Failed Rule '{rule}'"))
            failures[column].append(F.when(is_judged & _is_sure(now) & ~is_met, invalid))
    for changes in filter(None, (corrections, failures)):
        frame = frame.withColumns({column: F.coalesce(*found, F.col(column)) for column, found in changes.items()})
    return frame


def _is_sure(judged: Column) -> Column:
    """A suggestion is no ground for changing another value."""
    return judged["output"].isNotNull() & ~judged["status"].isin(Status.INVALID.value, Status.SUGGESTED.value)


def _as_listed(domain: Domain, value: str) -> str:
    value = domain.canonical(value)
    entries = [entry for entry in domain.entries() if entry.spelling.lower() == value.lower()]
    return next(
        (entry.output for entry in sorted(entries, key=lambda entry: entry.spelling != value) if entry.output), value
    )
