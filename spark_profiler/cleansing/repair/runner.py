"""A repair as Spark jobs: gather the evidence, conclude, and apply what is sure."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.verdicts import Judge
from spark_profiler.cleansing.repair.nomination import Nominees, Rule, nominated
from spark_profiler.cleansing.repair.tallies import cells_of, figures_of, tallied, weighed
from spark_profiler.cleansing.repair.votes import LEAST_LOGGED, VOTE, concluded, votes_of, with_blame, with_exceptions
from spark_profiler.cleansing.variants import value_counts, variants
from spark_profiler.engine.batches import opened
from spark_profiler.engine.control import Control
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.rows import Rows
from spark_profiler.fuzzy.spelling.speller import LIKELY, PLAUSIBLE
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import DataError, RequestError
from spark_profiler.model.knowledge import Cleansing, Domain, Status
from spark_profiler.model.repairs import Repairing

LOG = ("column", "old_value", "new_value", "status", "confidence", "evidence")

_SAMPLE_ROWS, _LEAST_SAMPLE, _SAMPLE_WORK = 250_000, 2000, 2e8  # the work is rows times pairs of columns
_MOST_PAIRS = 1_000_000


class Repair:
    """Rows have a number `row`, and the text of each plain cell that is filled as t0 and on."""

    def __init__(self, rows: Rows, repairing: Repairing, copies: Copies, control: Control) -> None:
        self._rows, self._options, self._copies, self._control = rows, repairing, copies, control
        self._key = rows.plain_positions(repairing.key)
        self._plain = [position for position in range(len(rows.own)) if rows.is_plain(position)]
        self._mendable = rows.plain_positions(repairing.columns) or [p for p in self._plain if p not in self._key]
        self._given = [
            Rule(tuple(rows.plain_positions(one.determinant)), *rows.plain_positions([one.dependent]))
            for one in repairing.dependencies
        ]
        if keyed := set(self._key) & {*self._mendable, *(rule.dependent for rule in self._given)}:
            raise RequestError(f"{rows.names[min(keyed)]!r} is in the key, which is never changed; leave it out.")

    def run(self, domains: Mapping[int, tuple[Domain, Rows | None]]) -> tuple[DataFrame, DataFrame]:
        rows, copies = self._rows, self._copies
        self._control.step("Reading")
        held = copies.result(rows.frame.withColumn("row", F.monotonically_increasing_id()))
        self._check_key(held)
        texts = held.select(
            "row", *(F.when(rows.is_filled(p), F.expr(rows.as_text(p))).alias(f"t{p}") for p in self._plain)
        )
        nominees = self._nominees(held, texts) if self._options.discover else Nominees([], [])
        rules = list(dict.fromkeys([*self._given, *nominees.rules]))

        self._control.step("Counting")
        listed = sorted({*nominees.repeating, *domains})
        counts = copies.step(value_counts(texts, {p: F.col(f"t{p}") for p in listed})) if listed else None
        proposals = self._proposals(counts, nominees.repeating, domains) if counts else None
        votes = self._votes(texts, rules, proposals, counts, nominees.repeating)
        self._control.step("Concluding")
        is_mendable = F.col("column").isin([*self._mendable, *domains])
        changes = concluded(votes).where(is_mendable).withColumn("confidence", F.round("confidence", 4))
        changes = copies.result(changes.withColumn("is_applied", F.col("confidence") >= self._options.min_confidence))
        return self._mended(held, changes), self._log(held, changes)

    def _check_key(self, held: DataFrame) -> None:
        names = [self._rows.own[position] for position in self._key]
        if names and (twice := held.groupBy(*names).count().where("count > 1").orderBy(*names).limit(1).collect()):
            raise DataError(f"{twice[0][-1]:,} rows have the key {twice[0][:-1]!r:.100}; name a unique key, or none.")

    def _nominees(self, held: DataFrame, texts: DataFrame) -> Nominees:
        self._control.step("Choosing dependencies")
        columns = [position for position in self._plain if [position] != self._key]
        # A measurement may go with a label, but does not determine it.
        determinants = [position for position in columns if self._rows.kind(position) is not Kind.FLOAT]
        dependents = [position for position in columns if position not in self._key]
        pairs = len(determinants) ** self._options.max_size * len(dependents)
        if pairs > _MOST_PAIRS:
            raise RequestError(f"There are {pairs:,} dependencies to try; give them, or select fewer columns first.")
        if not columns:
            return Nominees([], [])
        size = min(max(_SAMPLE_WORK / max(pairs, 1), _LEAST_SAMPLE), _SAMPLE_ROWS)
        drawn = F.pmod(F.xxhash64(*(f"t{p}" for p in self._plain)), F.lit(1 << 30)) < size / max(held.count(), 1) * (
            1 << 30
        )
        hashes = (F.when(F.col(f"t{p}").isNotNull(), F.xxhash64(f"t{p}")).alias(str(p)) for p in columns)
        sample = (
            texts.where(drawn)
            .select(*hashes)
            .repartition(1)
            .sortWithinPartitions(*map(str, columns))
            .limit(4 * int(size))
        )
        found = sample.mapInArrow(
            partial(nominated, determinants, dependents, self._options.max_size), "nominees binary"
        ).collect()
        return opened(found[0][0]) if found else Nominees([], [])

    def _proposals(
        self, counts: DataFrame, repeating: Sequence[int], domains: Mapping[int, tuple[Domain, Rows | None]]
    ) -> DataFrame | None:
        """For values that are wrong wherever they stand. A given domain replaces the one that the column suggests."""
        rows, found = self._rows, []
        if own := [p for p in repeating if rows.kind(p) is Kind.TEXT and p in self._mendable and p not in domains]:
            evidence = F.format_string("%d rows have this spelling, and %d the other", "meant_rows", "rows")
            found.append(
                variants(counts.where(F.col("list").isin(own)), self._copies).select(
                    "list", "value", "meaning", "confidence", evidence
                )
            )
        for position, (domain, reference) in domains.items():
            values = counts.where(F.col("list") == position).select(
                "value", F.lit(rows.kind(position) is Kind.TEXT).alias("is_written")
            )
            verdicts = Judge(counts.sparkSession, domain, reference, self._copies).verdicts(
                values, Cleansing(LIKELY, PLAUSIBLE, False, False)
            )
            changed = verdicts.where(F.col("status").isin(Status.CORRECTED.value, Status.SUGGESTED.value))
            confidence = F.when(F.col("status") == Status.CORRECTED.value, (1 + F.col("confidence")) / 2).otherwise(
                F.col("confidence")
            )
            found.append(
                changed.select(
                    F.lit(position), "value", "output", confidence, F.concat(F.lit(f"{domain.name}: "), "reason")
                )
            )
        if not found:
            return None
        named = reduce(lambda one, other: one.union(other), found).toDF(
            "column", "old", "new", "confidence", "evidence"
        )
        return self._copies.step(named.where(F.col("confidence") >= LEAST_LOGGED))

    def _votes(
        self,
        texts: DataFrame,
        rules: Sequence[Rule],
        proposals: DataFrame | None,
        counts: DataFrame | None,
        repeating: Sequence[int],
    ) -> DataFrame:
        rows, copies = self._rows, self._copies
        votes = texts.sparkSession.createDataFrame(
            [], "row long, column int, old string, new string, confidence double, evidence string"
        )
        if proposals:
            cells = ", ".join(f"named_struct('column', {p}, 'old', t{p})" for p in self._plain)
            votes = copies.step(
                texts.selectExpr("row", f"inline(array({cells}))").join(proposals, ["column", "old"]).select(*VOTE)
            )
        if not rules:
            return votes
        tallies, given = tallied(texts, rules, copies), len(set(self._given))
        is_text = [rows.kind(rule.dependent) is Kind.TEXT for rule in rules]
        tallies = copies.step(weighed(tallies, figures_of(tallies), given, is_text))
        offences = tallies.where((F.col("y") != F.col("top")) & (F.col("confidence") >= LEAST_LOGGED))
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
        suspects = copies.step(texts.join(numbers, "row", "semi"))
        ruled = with_blame(votes_of(suspects, rules, tallies, rows.names, self._options.fill, copies), rules)
        if counts and repeating and len(rules) > given:
            ruled = with_exceptions(copies.step(ruled), suspects, counts, repeating, rules, given, rows.names)
        return votes.union(ruled.select(*VOTE))

    def _mended(self, held: DataFrame, changes: DataFrame) -> DataFrame:
        rows, applied = self._rows, changes.where("is_applied")
        touched = {row.column for row in applied.select("column").distinct().collect()}
        news = applied.groupBy("row").agg(F.map_from_entries(F.collect_list(F.struct("column", "new"))).alias("news"))
        columns = (
            F.coalesce(rows.from_text(p, F.try_element_at("news", F.lit(p))), own) if p in touched else F.col(own)
            for p, own in enumerate(rows.own)
        )
        return (held.join(news, "row", "left") if touched else held).select(*columns).toDF(*rows.names)

    def _log(self, held: DataFrame, changes: DataFrame) -> DataFrame:
        rows = self._rows
        names = [f"key_{name}" if name.casefold() in LOG else name for name in (rows.names[p] for p in self._key)]
        whole = F.to_json(F.struct(*(F.col(own).alias(name) for own, name in zip(rows.own, rows.names, strict=True))))
        olds = F.create_map(*(one for p in self._plain for one in (F.lit(p), F.expr(rows.as_text(p)))))
        return (
            held.join(changes, "row")
            .select(
                *([F.col(rows.own[position]) for position in self._key] or [whole]),
                F.array(*map(F.lit, rows.names))[F.col("column")],
                F.coalesce("old", olds[F.col("column")]) if self._options.fill else "old",
                "new",
                F.when(F.col("is_applied"), "applied").otherwise("suggested"),
                "confidence",
                "evidence",
            )
            .toDF(*(names or ["row"]), *LOG)
        )
