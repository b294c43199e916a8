"""A repair as Spark jobs: gather the evidence, conclude, and apply what is sure."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.verdicts import Judge
from spark_profiler.cleansing.repair.nomination import Nominees, Rule, nominated
from spark_profiler.cleansing.repair.proposals import by_domain, by_spelling
from spark_profiler.cleansing.repair.safeguards import with_safeguards
from spark_profiler.cleansing.repair.tallies import cells_of, figures_of, known, tallied, weighed
from spark_profiler.cleansing.repair.votes import (
    CHANGE,
    LEAST_LOGGED,
    as_votes,
    concluded,
    votes_of,
    with_blame,
    with_exceptions,
)
from spark_profiler.cleansing.variants import value_counts, values_of
from spark_profiler.engine.batches import deserialise
from spark_profiler.engine.joins import measured
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.knowledge import Domain
from spark_profiler.model.repairs import Repairing
from spark_profiler.model.samples import Sampling
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source
from spark_profiler.transforms.samples import sample

LOG = ("column", "old_value", "new_value", "status", "confidence", "evidence")

_SAMPLE_ROWS, _LEAST_SAMPLE, _SAMPLE_WORK = 250_000, 2000, 2e8  # the work is rows times pairs of columns
_MOST_PAIRS = 1_000_000

Domains = Mapping[int, tuple[Domain, Rows | None]]
"""By the position of a column: its domain, and that one's reference table."""


class Repair:
    """Rows have a number `row`, and the text of each plain cell that is filled as t0 and on."""

    def __init__(self, rows: Rows, repairing: Repairing, run: Run) -> None:
        self._rows, self._options, self._run = rows, repairing, run
        self._key = rows.plain_positions(repairing.key)
        self._plain = [position for position in range(len(rows.aliases)) if rows.is_plain(position)]
        self._mendable = rows.plain_positions(repairing.columns) or [p for p in self._plain if p not in self._key]
        self._given = [
            Rule(tuple(rows.plain_positions(one.determinant)), *rows.plain_positions([one.dependent]))
            for one in repairing.dependencies
        ]

    def run(self, domains: Domains) -> tuple[DataFrame, DataFrame]:
        rows, run = self._rows, self._run
        if keyed := set(self._key) & {*self._mendable, *domains, *(rule.dependent for rule in self._given)}:
            raise RequestError(f"{rows.names[min(keyed)]!r} is in the key, which is never changed; leave it out.")
        self._run.step("Reading")
        held = run.copy(rows.frame.withColumn("row", F.monotonically_increasing_id()), is_returned=True)
        self._check_key(held)
        texts = held.select(
            "row", *(F.when(rows.is_filled(p), F.expr(rows.as_text(p))).alias(f"t{p}") for p in self._plain)
        )
        nominees = self._nominees(held, texts) if self._options.discover else Nominees([], [])
        rules = list(dict.fromkeys([*self._given, *nominees.rules]))

        self._run.step("Counting")
        listed = sorted({*nominees.repeating, *domains})
        counts = run.copy(value_counts(texts, {p: F.col(f"t{p}") for p in listed})) if listed else None
        proposals = self._proposals(counts, nominees.repeating, domains) if counts else None
        votes = self._votes(texts, rules, proposals, counts, nominees.repeating)
        self._run.step("Concluding")
        is_mendable = F.col("column").isin(self._mendable)
        changes = with_safeguards(concluded(votes.where(is_mendable)), rows.names).select(*CHANGE)
        changes = changes.withColumn("confidence", F.round("confidence", 4))
        changes = run.copy(
            changes.withColumn("is_applied", F.col("confidence") >= self._options.min_confidence), is_returned=True
        )
        return self._mended(held, changes), self._log(held, changes)

    def _check_key(self, held: DataFrame) -> None:
        names = [self._rows.aliases[position] for position in self._key]
        if names and (twice := held.groupBy(*names).count().where("count > 1").orderBy(*names).limit(1).collect()):
            raise DataError(f"{twice[0][-1]:,} rows have the key {twice[0][:-1]!r:.100}; name a unique key, or none.")

    def _nominees(self, held: DataFrame, texts: DataFrame) -> Nominees:
        self._run.step("Choosing dependencies")
        columns = [position for position in self._plain if [position] != self._key]
        # A measurement may go with a label, but does not determine it.
        determinants = [position for position in columns if self._rows.kind(position) is not Kind.FLOAT]
        dependents = [position for position in columns if position not in self._key]
        pairs = sum(math.comb(len(determinants), size + 1) for size in range(self._options.max_size)) * len(dependents)
        if pairs > _MOST_PAIRS:
            raise RequestError(f"There are {pairs:,} dependencies to try; give them, or select fewer columns first.")
        if not columns:
            return Nominees([], [])
        size = int(min(max(_SAMPLE_WORK / max(pairs, 1), _LEAST_SAMPLE), _SAMPLE_ROWS))
        if held.count() > size:
            copy = Source(texts.drop("row"), self._rows.source.info, stability=Stability.DURABLE)
            texts, _ = sample(Rows(copy), Sampling(size, None, seed=0), self._run)
        hashes = (F.when(known(p).isNotNull(), F.xxhash64(f"t{p}")).alias(str(p)) for p in columns)
        drawn = texts.select(*hashes).repartition(1).sortWithinPartitions(*map(str, columns))
        found = drawn.mapInArrow(
            partial(nominated, determinants, dependents, self._options.max_size), "nominees binary"
        ).collect()
        return deserialise(found[0][0]) if found else Nominees([], [])

    def _proposals(self, counts: DataFrame, repeating: Sequence[int], domains: Domains) -> DataFrame:
        """A given domain replaces the one that the column suggests."""
        own = [p for p in repeating if self._rows.kind(p) is Kind.TEXT and p in self._mendable and p not in domains]
        found = by_spelling(counts.where(F.col("list").isin(own)), self._run)
        for position, (domain, reference) in domains.items():
            found = found.union(by_domain(counts, position, Judge(counts.sparkSession, domain, reference, self._run)))
        return self._run.copy(found)

    def _votes(
        self,
        texts: DataFrame,
        rules: Sequence[Rule],
        proposals: DataFrame | None,
        counts: DataFrame | None,
        repeating: Sequence[int],
    ) -> DataFrame:
        rows, run = self._rows, self._run
        schema = "row long, column int, old string, new string, confidence double, evidence string"
        votes = as_votes(texts.sparkSession.createDataFrame([], schema))
        if proposals and (proposed := sorted(proposals.select("column").distinct().collect())):
            cells = values_of(texts, {p: F.col(f"t{p}") for (p,) in proposed}, "row").toDF("row", "column", "old")
            votes = run.copy(as_votes(cells.join(measured(proposals).where("new IS NOT NULL"), ["column", "old"])))
        if not rules:
            return votes
        tallies, given = tallied(texts, rules, run), len(set(self._given))
        is_text = [rows.kind(rule.dependent) is Kind.TEXT for rule in rules]
        tallies = run.copy(weighed(tallies, figures_of(tallies), given, is_text))
        is_offence = (F.col("y") != F.col("top")) & (F.col("confidence") >= LEAST_LOGGED)
        offences = measured(run.copy(tallies.where(is_offence).select("rule", "x", "y")))
        numbers = (
            cells_of(texts, rules, "row")
            .join(offences, ["rule", "x", "y"], "semi")
            .select("row")
            .union(votes.select("row"))
        )
        if self._options.fill:
            numbers = numbers.union(
                texts.where(
                    F.array_contains(F.array(*(F.isnull(f"t{rule.dependent}") for rule in rules)), True)
                ).select("row")
            )
        suspects = run.copy(texts.join(measured(run.copy(numbers)), "row", "semi"))
        ruled = with_blame(votes_of(suspects, rules, tallies, rows.names, self._options.fill, run))
        if counts and repeating and len(rules) > given:
            ruled = with_exceptions(run.copy(ruled), suspects, counts, repeating, rules, given, rows.names)
        if proposals:
            ruled = ruled.join(proposals.where("is_sure").selectExpr("column", "old AS new"), ["column", "new"], "anti")
        return votes.union(as_votes(ruled.withColumn("is_given", F.col("rule") < given)))

    def _mended(self, held: DataFrame, changes: DataFrame) -> DataFrame:
        rows, applied = self._rows, changes.where("is_applied")
        touched = {row.column for row in applied.select("column").distinct().collect()}
        news = applied.groupBy("row").agg(F.map_from_entries(F.collect_list(F.struct("column", "new"))).alias("news"))
        mended = {}
        for position in sorted(touched):
            new = F.try_element_at("news", F.lit(position))
            mended[rows.aliases[position]] = F.coalesce(rows.from_text(position, new), rows.aliases[position])
            if spelling := rows.raw_column(position):  # A changed cell is no longer written as it was typed.
                mended[spelling] = F.when(new.isNull(), F.col(spelling))
        if touched:
            held = held.join(measured(self._run.copy(news, is_returned=True)), "row", "left").withColumns(mended)
        return rows.to_plain_result(held, stability=Stability.DURABLE)

    def _log(self, held: DataFrame, changes: DataFrame) -> DataFrame:
        rows = self._rows
        names = [f"key_{name}" if name.casefold() in LOG else name for name in (rows.names[p] for p in self._key)]
        whole = F.to_json(
            F.struct(*(F.col(own).alias(name) for own, name in zip(rows.aliases, rows.names, strict=True)))
        )
        olds = F.create_map(*(one for p in self._plain for one in (F.lit(p), F.expr(rows.as_text(p)))))
        return (
            held.join(measured(changes), "row")
            .select(
                *([F.col(rows.aliases[position]) for position in self._key] or [whole]),
                F.get(F.array(*map(F.lit, rows.names)), "column"),
                F.coalesce("old", F.try_element_at(olds, F.col("column"))) if self._options.fill else "old",
                "new",
                F.when(F.col("is_applied"), "applied").otherwise("suggested"),
                "confidence",
                "evidence",
            )
            .toDF(*(names or ["row"]), *LOG)
        )
