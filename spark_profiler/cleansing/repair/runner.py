"""A repair as Spark jobs: gather the evidence, choose the changes, and apply those that are sure.

Cells are compared as text, in the columns t0, t1 and so on. `row` is a hash of a row's values, so the table needs no
copy with row numbers. Equal rows share it, and get the same changes.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.matcher import DomainMatcher
from spark_profiler.cleansing.repair.candidates import DiscoveredRules, RepairRule, discover
from spark_profiler.cleansing.repair.evidence import LEAST_LOGGED, rate_groups, rule_cells, unless_stand_in
from spark_profiler.cleansing.repair.votes import as_votes, choose_changes, dependency_votes, propose, with_exceptions
from spark_profiler.cleansing.variants import unpivot, value_counts
from spark_profiler.engine.functions import run_in_one_task
from spark_profiler.engine.joins import hint_by_size, hint_join
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.knowledge import RepairOptions
from spark_profiler.model.samples import Sampling
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of
from spark_profiler.transforms.samples import sample

LOG = ("column", "old_value", "new_value", "status", "confidence", "evidence")

_MAX_SAMPLE, _MIN_SAMPLE = 250_000, 2000
_SAMPLE_WORK = 2e8  # The work of discovery is the sample's rows times the dependencies to try.
_MAX_DEPENDENCIES = 1_000_000
_CHANGE_BYTES = 200  # This is the size of a change without its texts.
_VOTE = "row array<long>, column int, old string, new string, confidence double, evidence string"


class Repair:
    """The repair of one table."""

    def __init__(self, run: Run, rows: Rows, options: RepairOptions) -> None:
        self._run, self._rows, self._options = run, rows, options
        self._key = rows.plain_positions(options.key)
        self._plain = [position for position in range(len(rows.aliases)) if rows.is_plain(position)]
        self._changeable = rows.plain_positions(options.columns) or [p for p in self._plain if p not in self._key]
        self._given = [
            RepairRule(tuple(rows.plain_positions(one.determinant)), *rows.plain_positions([one.dependent]))
            for one in options.dependencies
        ]

    def run(self, domains: Mapping[int, DomainMatcher]) -> tuple[DataFrame, DataFrame]:
        """Return the repaired table, and the log of the changes. `domains` go by the positions of their columns."""
        rows, run = self._rows, self._run
        if keyed := set(self._key) & {*self._changeable, *domains, *(rule.dependent for rule in self._given)}:
            raise RequestError(f"{rows.names[min(keyed)]!r} is in the key, which is never changed; leave it out.")
        run.step("Reading")
        table = rows.durable(run).withColumn("row", self._row_hash())
        self._check_key(table)
        cells = (F.when(rows.is_filled(p), F.expr(rows.as_text(p))).alias(f"t{p}") for p in self._plain)
        texts = table.select("row", *cells)
        discovered = self._discover(texts) if self._options.discover else DiscoveredRules([], [])

        run.step("Counting")
        votes = self._collect_votes(texts, discovered, domains)
        run.step("Concluding")
        changes = choose_changes(votes.where(F.col("column").isin(self._changeable)), rows.names)
        changes = changes.withColumn("confidence", F.round("confidence", 4))
        changes = changes.withColumn("is_applied", F.col("confidence") >= self._options.min_confidence)
        changes = run.copy(changes, is_returned=True)
        change_size = F.octet_length(F.concat_ws("", "old", "new", "evidence")) + _CHANGE_BYTES
        applied_in = F.collect_set(F.when(F.col("is_applied"), F.col("column")))
        ((changed_columns, size),) = changes.agg(applied_in, F.coalesce(F.sum(change_size), F.lit(0))).collect()
        return self._apply(table, changes, changed_columns, size), self._log(table, hint_join(changes, size))

    def _row_hash(self) -> Column:
        """Hash a row to 128 bits. Spark's hash skips NULLs and follows collations, so both are ruled out first."""
        parts = []
        for position in self._plain:
            value = F.col(self._rows.aliases[position])
            parts += [value.isNull(), value.cast("binary") if self._rows.kind(position) is Kind.TEXT else value]
        return F.array(*(F.xxhash64(F.lit(seed), *parts) for seed in (1, 2)))

    def _check_key(self, table: DataFrame) -> None:
        names = [self._rows.aliases[position] for position in self._key]
        if names and (twice := table.groupBy(*names).count().where("count > 1").orderBy(*names).limit(1).collect()):
            raise DataError(f"{twice[0][-1]:,} rows have the key {twice[0][:-1]!r:.100}; name a unique key, or none.")

    def _discover(self, texts: DataFrame) -> DiscoveredRules:
        self._run.step("Choosing dependencies")
        columns, max_size = [position for position in self._plain if [position] != self._key], self._options.max_size
        # A measurement may go with a label, but does not determine it.
        determinants = [position for position in columns if self._rows.kind(position) is not Kind.FLOAT]
        dependents = [position for position in columns if position not in self._key]
        pairs = sum(math.comb(len(determinants), size + 1) for size in range(max_size)) * len(dependents)
        if pairs > _MAX_DEPENDENCIES:
            raise RequestError(f"There are {pairs:,} dependencies to try; give them, or select fewer columns first.")
        if not columns:
            return DiscoveredRules([], [])
        size = int(min(max(_SAMPLE_WORK / max(pairs, 1), _MIN_SAMPLE), _MAX_SAMPLE))
        if texts.count() > size:
            copy = Source(texts.drop("row"), self._rows.source.info, stability=Stability.DURABLE)
            texts, *_ = sample(Rows(copy), Sampling(size, None, seed=0), self._run)
        hashes = (F.when(unless_stand_in(p).isNotNull(), F.xxhash64(f"t{p}")).alias(str(p)) for p in columns)
        found = run_in_one_task(texts.select(*hashes), partial(discover, determinants, dependents, max_size))
        return found or DiscoveredRules([], [])

    def _collect_votes(
        self, texts: DataFrame, discovered: DiscoveredRules, domains: Mapping[int, DomainMatcher]
    ) -> DataFrame:
        run, rows, repeating = self._run, self._rows, discovered.repeating
        rules, given = list(dict.fromkeys([*self._given, *discovered.rules])), len(set(self._given))
        counted = sorted({*repeating, *domains})
        counts = run.copy(value_counts(texts, {p: F.col(f"t{p}") for p in counted})) if counted else None
        # A given domain replaces a column's frequent values.
        own = [p for p in repeating if rows.kind(p) is Kind.TEXT and p in self._changeable and p not in domains]
        proposals = propose(run, counts, own, domains) if counts else None
        votes = as_votes(run.spark.createDataFrame([], _VOTE))
        if proposals and (proposed := sorted(proposals.select("column").distinct().collect())):
            cells = unpivot(texts, {p: F.col(f"t{p}") for (p,) in proposed}, "row").toDF("row", "column", "old")
            votes = run.copy(as_votes(cells.join(hint_by_size(proposals).where("new IS NOT NULL"), ["column", "old"])))
        if not rules:
            return votes

        groups = rate_groups(run, texts, rules, given, [rows.kind(rule.dependent) is Kind.TEXT for rule in rules])
        suspects = self._find_suspects(texts, rules, groups, votes)
        by_rules = dependency_votes(run, suspects, rules, groups, rows.names, self._options.fill)
        by_rules = by_rules.withColumn("is_given", F.col("rule") < given)
        run.free(groups)
        if counts and repeating and len(rules) > given:
            cells = unpivot(suspects, {p: F.col(f"t{p}") for p in repeating}, "row", "copies")
            by_rules = with_exceptions(run.copy(by_rules), cells, counts, rules, rows.names)
        if proposals:
            known_wrong = proposals.where("is_sure").selectExpr("column", "old AS new")
            by_rules = by_rules.join(known_wrong, ["column", "new"], "anti")
        return votes.union(as_votes(by_rules))

    def _find_suspects(
        self, texts: DataFrame, rules: Sequence[RepairRule], groups: DataFrame, votes: DataFrame
    ) -> DataFrame:
        """Return the distinct rows that break a rule, have a vote or have a gap to fill, with their `copies`."""
        is_violation = (F.col("y") != F.col("top")) & (F.col("confidence") >= LEAST_LOGGED)
        violations = hint_by_size(self._run.copy(groups.where(is_violation).select("rule", "x", "y")))
        violating = rule_cells(texts, rules, "row").join(violations, ["rule", "x", "y"], "semi")
        hashes = violating.select("row").union(votes.select("row"))
        if self._options.fill:
            has_gap = F.array_contains(F.array(*(F.isnull(f"t{rule.dependent}") for rule in rules)), True)
            hashes = hashes.union(texts.where(has_gap).select("row"))
        suspects = texts.join(hint_by_size(self._run.copy(hashes)), "row", "semi")
        return self._run.copy(suspects.groupBy(*texts.columns).agg(F.count("*").alias("copies")))

    def _apply(self, table: DataFrame, changes: DataFrame, positions: Sequence[int], size: int) -> DataFrame:
        rows, repaired = self._rows, {}
        for position in sorted(positions):
            new = F.try_element_at("new_values", F.lit(position))
            repaired[rows.aliases[position]] = F.coalesce(rows.from_text(position, new), rows.aliases[position])
            if raw_column := rows.raw_column(position):  # A changed cell is no longer written as it was typed.
                repaired[raw_column] = F.when(new.isNull(), F.col(raw_column))
        if repaired:
            new_values = F.map_from_entries(F.collect_list(F.struct("column", "new"))).alias("new_values")
            by_row = self._run.copy(changes.where("is_applied").groupBy("row").agg(new_values), is_returned=True)
            table = table.join(hint_join(by_row, size), "row", "left").withColumns(repaired)
        return rows.to_plain_result(table, stability=Stability.DURABLE)

    def _log(self, table: DataFrame, changes: DataFrame) -> DataFrame:
        rows = self._rows
        names = [f"key_{name}" if name.casefold() in LOG else name for name in (rows.names[p] for p in self._key)]
        whole_row = F.struct(*(F.col(alias).alias(name) for alias, name in zip(rows.aliases, rows.names, strict=True)))
        olds = F.create_map(*(one for p in self._plain for one in (F.lit(p), F.expr(rows.as_text(p)))))
        log = table.join(changes, "row").select(
            *([F.col(rows.aliases[position]) for position in self._key] or [F.to_json(whole_row)]),
            F.get(F.lit(rows.names), "column"),
            F.coalesce("old", F.try_element_at(olds, F.col("column"))) if self._options.fill else "old",
            "new",
            F.when(F.col("is_applied"), "applied").otherwise("suggested"),
            "confidence",
            "evidence",
        )
        return source_of(log.toDF(*(names or ["row"]), *LOG)).replace(stability=Stability.DURABLE).to_dataframe()
