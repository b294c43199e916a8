"""One domain's verdict on each distinct value."""

from functools import cached_property

import msgspec
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains import spellings
from spark_profiler.cleansing.domains.conditions import broken_rule
from spark_profiler.cleansing.near import Sizes, near_matches
from spark_profiler.engine.joins import joinable
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.rows import Rows
from spark_profiler.model.columns import Kind
from spark_profiler.model.knowledge import LISTED, Cleansing, Domain, Entry, Status

NEAR = "Near match"

_ROW_BYTES, _AT_ONCE = 100, 10_000


class Judge:
    """`reference` is the domain's reference table, if it has one."""

    def __init__(self, spark: SparkSession, domain: Domain, reference: Rows | None, copies: Copies) -> None:
        self.domain, self.reference, self._spark, self._copies = domain, reference, spark, copies

    @cached_property
    def listed(self) -> DataFrame:
        """The `spelling` of each of the reference's values, and then the columns to append."""
        reference, table = self.reference, self.domain.reference
        assert reference
        assert table
        (position,) = reference.plain_positions([table.column])
        text = self._read(F.expr(reference.as_text(position)), reference.kind(position) is Kind.TEXT)
        appended = (
            f"{reference.own[position]} AS a{n}" for n, position in enumerate(reference.positions(table.append))
        )
        listed = reference.frame.select(text.alias("spelling"), *map(F.expr, appended)).where("spelling != ''")
        return listed if reference.snapshot.is_pinned or not table.append else self._copies.step(listed)

    @cached_property
    def entries(self) -> DataFrame:
        """Each listed `spelling` with its `key`, its `output` unless it is invalid, and the `reason`."""
        entries = _table(self._spark, self.domain.entries())
        if self.reference:
            others = self.listed.select("spelling").distinct().join(entries, "spelling", "anti")
            entries = entries.union(others.select("spelling", "spelling", F.lit(LISTED)))
        broken = F.when(F.col("output").isNotNull(), broken_rule(F.col("output"), self.domain))
        return self._copies.step(
            entries.withColumn("broken", broken).select(
                spellings.key_of(F.col("spelling"), self.domain).alias("key"),
                "spelling",
                F.when(F.col("broken").isNull(), F.col("output")).alias("output"),
                F.coalesce("broken", "reason").alias("reason"),
            )
        )

    def verdicts(self, values: DataFrame, cleansing: Cleansing) -> DataFrame:
        """For each `value` and whether it `is_written` as text: `output`, `status`, `confidence` and `reason`."""
        judged = self._copies.step(self._by_list(values))
        is_open = (F.col("status") == Status.NEW.value) & F.lit(
            self.domain.near_matches and self.domain.type == "string"
        )
        sizes = judged.agg(F.count("*"), F.count_if(is_open), F.sum(F.octet_length("value"))).collect()
        ((count, unknown, size),) = sizes
        if unknown and (near := self._near(judged.where(is_open), unknown, cleansing)):
            judged = judged.where(~is_open).union(near)
        return joinable(self._copies.result(judged), count * _ROW_BYTES + 2 * (size or 0))

    def _read(self, value: Column, is_written: bool) -> Column:
        """Trimmed, and in the one spelling of the domain's type. NULL if it is not of that type."""
        text = spellings.trimmed(value)
        return text if self.domain.type == "string" else spellings.canonical(text, self.domain, is_written)

    def _by_list(self, values: DataFrame) -> DataFrame:
        domain, value = self.domain, F.col("value")
        values = values.withColumn("plain", spellings.trimmed(value))
        termed = spellings.with_terms(F.col("plain"), domain) if domain.terms else F.col("plain")
        values = values.withColumn("termed", termed)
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
        letters = (F.regexp_replace(one, r"[\p{P}\s\p{Z}]", "") for one in (F.col("plain"), entry["spelling"]))
        is_repunctuated = (spellings.spaced(F.col("plain")) != spellings.spaced(entry["spelling"])) & (
            next(letters) == next(letters)
        )
        broken = F.when(text.isNull(), f"Not a valid {domain.type}").otherwise(broken_rule(text, domain))
        found = (
            F.when(entry.isNull() & broken.isNotNull(), verdict(value, Status.INVALID, broken))
            .when(
                entry.isNull(),
                verdict(text, Status.NEW, F.when(has_terms, "Term based relation").otherwise("Unknown"), 0),
            )
            .when(entry["output"].isNull(), verdict(value, Status.INVALID, entry["reason"]))
            .when(entry["output"] != entry["spelling"], verdict(entry["output"], Status.CORRECTED, entry["reason"]))
            .when(has_terms, verdict(entry["output"], Status.CORRECTED, F.lit("Term based relation")))
            .when(is_retyped | (value == entry["output"]), verdict(entry["output"], Status.CORRECT, F.lit(LISTED)))
            .when(is_repunctuated, verdict(F.col("plain"), Status.CORRECT, F.lit(LISTED)))
            .otherwise(verdict(entry["output"], Status.CORRECTED, F.lit("Letter case or spacing")))
        )
        return values.select("value", "is_written", found.alias("verdict")).select("value", "is_written", "verdict.*")

    def _with_entry(self, values: DataFrame, text: Column, name: str) -> DataFrame:
        """The entry that is spelled the same, or else what all with its key agree on."""
        entries = self.entries.groupBy("key").agg(
            F.array_sort(F.collect_list(F.struct("spelling", "output", "reason"))).alias("alike")
        )
        alike = F.col("alike")
        same = F.get(F.filter(alike, lambda entry: entry["spelling"] == text), 0)
        agreed = F.when(F.size(F.array_distinct(alike["output"])) == 1, alike[0])
        keyed = values.withColumn("key", spellings.key_of(text, self.domain))
        return keyed.join(entries, "key", "left").withColumn(name, F.coalesce(same, agreed)).drop("key", "alike")

    def _near(self, unknown: DataFrame, count: int, cleansing: Cleansing) -> DataFrame | None:
        # An invalid value competes, with no meaning. A listed misspelling does not, or errors would add up.
        is_misspelt = (F.col("output") != F.col("spelling")) & (F.col("reason") == LISTED)
        known = self.entries.where(F.col("output").isNull() | ~is_misspelt)
        known = known.selectExpr("0 AS list", "spelling AS text", "coalesce(output, '') AS meaning")
        ((values, characters),) = known.agg(F.count("*"), F.sum(F.length("text"))).collect()
        if not values:
            return None
        matches = near_matches(
            unknown.selectExpr("0 AS list", "output AS text").distinct(), known, {0: Sizes(count, values, characters)}
        )
        meaning, confidence, rival = map(F.col, ("meaning", "score", "rival"))
        matches = matches.withColumnRenamed("confidence", "score").where(
            (meaning != "") & (confidence >= cleansing.min_suggestion)
        )
        tie = F.concat(F.lit(f"{NEAR}, and as near to "), F.when(rival == "", "an invalid value").otherwise(rival))
        is_sure = rival.isNull() & (confidence >= cleansing.min_correction)
        status = F.when(is_sure, Status.CORRECTED.value).when(meaning.isNotNull(), Status.SUGGESTED.value)
        return unknown.join(matches, F.col("output") == F.col("text"), "left").select(
            "value",
            "is_written",
            F.coalesce(meaning, "output"),
            F.coalesce(status, "status"),
            F.coalesce(confidence, "confidence"),
            F.coalesce(F.when(rival.isNotNull(), tie).when(meaning.isNotNull(), NEAR), "reason"),
        )


def verdict(output: Column, status: Status, reason: Column, confidence: float = 1) -> Column:
    return F.struct(
        output.alias("output"),
        F.lit(status.value).alias("status"),
        F.lit(float(confidence)).alias("confidence"),
        reason.alias("reason"),
    )


def _table(spark: SparkSession, entries: list[Entry]) -> DataFrame:
    """Sent as a few JSON texts, which is many times faster than row by row."""
    texts = [
        (msgspec.json.encode(entries[start : start + _AT_ONCE]).decode(),) for start in range(0, len(entries), _AT_ONCE)
    ]
    listed = (
        spark.createDataFrame(texts, "json string")
        .coalesce(1)
        .selectExpr("explode(from_json(json, 'array<array<string>>'))")
    )
    return listed.selectExpr(*(f"col[{position}] AS {name}" for position, name in enumerate(Entry._fields)))
