"""One domain's verdict on each distinct value."""

from functools import cached_property

import msgspec
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains import spellings
from spark_profiler.cleansing.domains.conditions import broken_rule
from spark_profiler.cleansing.domains.output_formats import fits_mask, is_masked, mask_of
from spark_profiler.cleansing.near import Sizes, near_matches
from spark_profiler.engine.joins import joinable
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.knowledge import LISTED, Cleansing, Domain, Entry, Status
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows

NEAR, TERMS = "Near match", "Term based relation"

_ROW_BYTES, _AT_ONCE = 100, 10_000
_REJECTED_RIVAL = "a rejected value"


class Judge:
    """`reference` is the domain's reference table, if it has one."""

    def __init__(self, spark: SparkSession, domain: Domain, reference: Rows | None, run: Run) -> None:
        self.domain, self.reference, self._spark, self._run = domain, reference, spark, run

    @cached_property
    def listed(self) -> DataFrame:
        """The `spelling` of each of the reference's values, and then the columns to append."""
        reference, table = self.reference, self.domain.reference
        assert reference
        assert table
        (position,) = reference.plain_positions([table.column])
        text = self._read(F.expr(reference.as_text(position)), reference.kind(position) is Kind.TEXT)
        appended = (
            f"{reference.aliases[position]} AS a{n}" for n, position in enumerate(reference.positions(table.append))
        )
        listed = reference.frame.select(text.alias("spelling"), *map(F.expr, appended)).where("spelling != ''")
        return (
            listed if reference.source.stability >= Stability.REPEATABLE or not table.append else self._run.copy(listed)
        )

    @cached_property
    def entries(self) -> DataFrame:
        """Each listed `spelling` with its `key`, its `output` unless it is invalid, and the `reason`."""
        entries = _table(self._spark, self.domain.entries())
        if self.reference:
            others = self.listed.select("spelling").distinct().join(entries, "spelling", "anti")
            entries = entries.union(others.select("spelling", "spelling", F.lit(LISTED)))
        broken = F.when(F.col("output").isNotNull(), broken_rule(F.col("output"), self.domain))
        return self._run.copy(
            entries.withColumn("broken", broken).select(
                spellings.key_of(F.col("spelling"), self.domain).alias("key"),
                "spelling",
                F.when(F.col("broken").isNull(), F.col("output")).alias("output"),
                F.coalesce("broken", "reason").alias("reason"),
            )
        )

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """The number of entries, and their characters."""
        ((count, characters),) = self.entries.agg(F.count("*"), F.sum(F.length("spelling"))).collect()
        return count, characters or 0

    @cached_property
    def _by_key(self) -> DataFrame:
        alike = F.array_sort(F.collect_list(F.struct("spelling", "output", "reason"))).alias("alike")
        return joinable(self.entries.groupBy("key").agg(alike), self._sizes[0] * 2 * _ROW_BYTES + 4 * self._sizes[1])

    def verdicts(self, values: DataFrame, cleansing: Cleansing) -> DataFrame:
        """For each `value` and whether it `is_written` as text: `output`, `status`, `confidence` and `reason`."""
        judged = self._run.copy(self._by_list(values))
        has_spelling = self.domain.near_matches and self.domain.type == "string"
        is_open = (F.col("status") == Status.NEW.value) & F.lit(has_spelling)
        sizes = judged.agg(F.count("*"), F.count_if(is_open), F.sum(F.octet_length("value"))).collect()
        ((count, unknown, size),) = sizes
        if unknown and self._sizes[0]:
            judged = judged.where(~is_open).union(self._near(judged.where(is_open), unknown, cleansing))
        if cleansing.standardize and (mask := mask_of(self.domain)):
            judged = _with_misfits_invalid(judged, mask)
        return joinable(self._run.copy(judged, is_returned=True), count * _ROW_BYTES + 2 * (size or 0))

    def _read(self, value: Column, is_written: bool) -> Column:
        """Trimmed, and in the one spelling of the domain's type. NULL if it is not of that type."""
        text = spellings.trimmed(value)
        return text if self.domain.type == "string" else spellings.canonical(text, self.domain, is_written)

    def _by_list(self, values: DataFrame) -> DataFrame:
        domain, value = self.domain, F.col("value")
        values = values.withColumn("plain", spellings.trimmed(value))
        values = values.withColumn("termed", spellings.with_terms(F.col("plain"), domain))
        text = F.col("termed")
        if domain.type != "string":
            text = F.when(F.col("is_written"), self._read(text, True)).otherwise(self._read(text, False))
        values = self._with_entry(values.withColumn("text", text), F.coalesce("text", "termed"), "entry")
        has_terms = F.col("termed") != F.col("plain")
        if domain.terms:  # a value may be listed as it was before its terms were replaced
            values = self._with_entry(values, F.col("plain"), "before")
            has_terms &= F.col("entry").isNotNull() | F.col("before").isNull()
            values = values.withColumns({"has_terms": has_terms, "entry": F.coalesce("entry", "before")})
            has_terms = F.col("has_terms")

        entry, text = F.col("entry"), F.col("text")
        is_retyped = F.lit(domain.type != "string")
        is_repunctuated = spellings.differs_in_marks_alone(F.col("plain"), entry["spelling"])
        broken = F.when(text.isNull(), f"Not a valid {domain.type}").otherwise(broken_rule(text, domain))
        found = (
            F.when(entry.isNull() & broken.isNotNull(), verdict(value, Status.INVALID, broken))
            .when(entry.isNull(), _new(text, has_terms))
            .when(entry["output"].isNull(), verdict(value, Status.INVALID, entry["reason"]))
            .when(entry["output"] != entry["spelling"], verdict(entry["output"], Status.CORRECTED, entry["reason"]))
            .when(has_terms, verdict(entry["output"], Status.CORRECTED, TERMS))
            .when(is_retyped | (value == entry["output"]), verdict(entry["output"], Status.CORRECT, LISTED))
            .when(is_repunctuated, verdict(F.col("plain"), Status.CORRECT, LISTED))
            .otherwise(verdict(entry["output"], Status.CORRECTED, "Letter case or spacing"))
        )
        return values.select("value", "is_written", found.alias("verdict")).select("value", "is_written", "verdict.*")

    def _with_entry(self, values: DataFrame, text: Column, name: str) -> DataFrame:
        """The entry that is spelled the same, or else what all with its key agree on."""
        alike = F.col("alike")
        same = F.get(F.filter(alike, lambda entry: entry["spelling"] == text), 0)
        agreed = F.when(F.size(F.array_distinct(alike["output"])) == 1, alike[0])
        keyed = values.withColumn("key", spellings.key_of(text, self.domain))
        return keyed.join(self._by_key, "key", "left").withColumn(name, F.coalesce(same, agreed)).drop("key", "alike")

    def _near(self, unknown: DataFrame, count: int, cleansing: Cleansing) -> DataFrame:
        # An invalid value competes, with no meaning. A listed misspelling does not, or errors would add up.
        is_misspelt = (F.col("output") != F.col("spelling")) & (F.col("reason") == LISTED)
        known = self.entries.where(F.col("output").isNull() | ~is_misspelt)
        known = known.selectExpr("0 AS list", "spelling AS text", "coalesce(output, '') AS meaning")
        texts = unknown.selectExpr("0 AS list", "output AS text", "value AS label")
        matches = near_matches(texts, known, {0: Sizes(count, *self._sizes)})
        if self.domain.rejected:
            matches = self._without_rejected(matches)
        meaning, confidence, rival, text = map(F.col, ("meaning", "confidence", "rival", "text"))
        is_near = (meaning != "") & (confidence >= cleansing.min_suggestion)
        tie = F.concat(F.lit(f"{NEAR}, and as near to "), F.when(rival == "", "an invalid value").otherwise(rival))
        has_terms = (text != spellings.trimmed(F.col("label"))) if self.domain.terms else F.lit(False)
        found = (
            F.when(is_near & rival.isNotNull(), verdict(meaning, Status.SUGGESTED, tie, confidence))
            .when(
                is_near & (confidence < cleansing.min_correction), verdict(meaning, Status.SUGGESTED, NEAR, confidence)
            )
            .when(is_near, verdict(meaning, Status.CORRECTED, NEAR, confidence))
            .otherwise(_new(text, has_terms))
        )
        return matches.withColumn("verdict", found).selectExpr("label", "true", "verdict.*")

    def _without_rejected(self, matches: DataFrame) -> DataFrame:
        """A rejected match gives way to its rival, if it has one, which stays a suggestion."""
        pairs = [Entry(value, wrong, "") for value, wrongs in self.domain.rejected.items() for wrong in wrongs]
        by_key = _table(self._spark, pairs).groupBy(spellings.key_of(F.col("spelling"), self.domain).alias("key"))
        rejected = by_key.agg(F.collect_set(spellings.spaced(F.col("output"))).alias("rejected"))
        keyed = matches.withColumn("key", spellings.key_of(spellings.trimmed(F.col("label")), self.domain))

        def is_rejected(name: str) -> Column:
            return F.coalesce(F.array_contains("rejected", spellings.spaced(F.col(name))), F.lit(False))

        meaning = F.when(~is_rejected("meaning"), F.col("meaning")).when(~is_rejected("rival"), F.col("rival"))
        rival = F.when(is_rejected("meaning") | is_rejected("rival"), _REJECTED_RIVAL).otherwise(F.col("rival"))
        return keyed.join(rejected, "key", "left").withColumns({"meaning": meaning, "rival": rival})


def _with_misfits_invalid(judged: DataFrame, mask: str) -> DataFrame:
    """A New value that the mask cannot show is flagged. A listed one is right whatever its shape."""
    output = F.col("output")
    is_misfit = (F.col("status") == Status.NEW.value) & (output != "") & ~fits_mask(output, mask)
    invalid = verdict(F.col("value"), Status.INVALID, f"Does not fit the output format '{mask}'")
    unchanged = F.struct("output", "status", "confidence", "reason")
    found = F.when(is_misfit & ~is_masked(output, mask), invalid).otherwise(unchanged)
    return judged.withColumn("verdict", found).select("value", "is_written", "verdict.*")


def _new(text: Column, has_terms: Column) -> Column:
    return verdict(text, Status.NEW, F.when(has_terms, TERMS).otherwise("Unknown"), 0.0)


def verdict(output: Column, status: Status, reason: Column | str, confidence: Column | float = 1.0) -> Column:
    parts = {"output": output, "status": status.value, "confidence": confidence, "reason": reason}
    return F.struct(*(F.lit(part).alias(name) for name, part in parts.items()))


def _table(spark: SparkSession, entries: list[Entry]) -> DataFrame:
    """Sent as a few JSON texts, which is many times faster than row by row."""
    texts = [
        (msgspec.json.encode(entries[start : start + _AT_ONCE]).decode(),) for start in range(0, len(entries), _AT_ONCE)
    ]
    sent = spark.createDataFrame(texts, "json string").coalesce(1)
    listed = sent.selectExpr("explode(from_json(json, 'array<array<string>>'))")
    return listed.selectExpr(*(f"col[{position}] AS {name}" for position, name in enumerate(Entry._fields)))
