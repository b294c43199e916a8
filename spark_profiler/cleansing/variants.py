"""A table's own evidence of misspellings: rare values that are near frequent ones."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.near import Sizes, near_matches
from spark_profiler.engine.materialise import Copies
from spark_profiler.fuzzy.spelling.speller import LIKELY, LIKELY_CHANCE, PLAUSIBLE

LEAST_ROWS = 3
"""Of a frequent value."""

_RARER, _LEAST_RATIO = 20, 5  # than the value of a typical row; and of a value's rows to its misspelling's
_CLOSED_SHARE, _DOUBT = 0.85, 0.6
_LEAST_PRIOR, _MOST_PRIOR, _CHANCE_NEIGHBOURS, _OFTENER = 0.4, 30.0, 4, 2.5
_VARIANTS = "list int, value string, rows long, meaning string, meant_rows long, confidence double, is_code boolean"


def values_of(frame: DataFrame, texts: Mapping[int, Column], *kept: str) -> DataFrame:
    """A row for each `value` that is not NULL. `list` is its column's number."""
    cells = (F.struct(F.lit(number).alias("list"), text.alias("value")) for number, text in texts.items())
    return frame.select(*kept, F.inline(F.array(*cells))).where("value IS NOT NULL")


def value_counts(frame: DataFrame, texts: Mapping[int, Column]) -> DataFrame:
    """The `rows` of each of those."""
    return values_of(frame, texts).groupBy("list", "value").agg(F.count("*").alias("rows"))


def variants(counts: DataFrame, copies: Copies) -> DataFrame:
    """Rare values, each with the `meaning` that it is near, that one's `meant_rows`, and a `confidence`.

    Only columns that mostly hold frequent values count. In one of names, a rare value is just a rare name.
    """
    rows = F.col("rows").cast("double")
    least = F.greatest(F.sum(rows * rows) / F.sum(rows) / _RARER, F.lit(LEAST_ROWS))
    marked = counts.join(F.broadcast(counts.groupBy("list").agg(least.alias("least"))), "list")
    marked = copies.step(marked.selectExpr("list", "value", "rows", "rows >= least AS is_frequent"))
    figures = marked.groupBy("list").agg(
        *map(F.expr, ("count_if(NOT is_frequent)", "count_if(is_frequent)", "sum(if(is_frequent, length(value), 0))")),
        F.expr(f"sum(if(rows >= {LEAST_ROWS}, rows, 0)) / sum(rows)"),
    )
    sizes = {
        number: Sizes(texts, values, characters)
        for number, texts, values, characters, share in sorted(figures.collect())
        if texts and values and share >= _CLOSED_SHARE
    }
    if not sizes:
        return counts.sparkSession.createDataFrame([], _VARIANTS)

    rare = marked.where("NOT is_frequent").selectExpr("list", "value AS text", "string(rows) AS label")
    known = marked.where("is_frequent").selectExpr("list", "value AS meaning", "rows AS meant_rows")
    matches = near_matches(rare, known.selectExpr("list", "meaning AS text", "meaning"), sizes)
    found = matches.selectExpr("*", "text AS value", "bigint(label) AS rows").join(known, ["list", "meaning"])
    is_near = f"(confidence >= {PLAUSIBLE} OR levenshtein(value, meaning) <= 1 + length(meaning) DIV 10)"
    found = copies.step(found.where(f"{is_near} AND meant_rows >= {_LEAST_RATIO} * rows"))

    # Where many of the rare values are near frequent ones the column is mistyped often, and the next one likely is too.
    near = found.where(F.col("confidence") >= PLAUSIBLE).groupBy("list").agg(F.count("*"), F.avg("rows")).collect()
    priors = (
        F.when(
            F.col("list") == number,
            _prior(max(count - _CHANCE_NEIGHBOURS, 0) / (sizes[number].texts - count + 1), usual),
        )
        for number, count, usual in near
    )
    prior = F.coalesce(*priors, F.lit(_LEAST_PRIOR))
    chance = _chance(F.col("confidence"))
    confidence = prior * chance / (prior * chance + 1 - chance) * (1 - (F.col("rows") / F.col("meant_rows")) ** 1.5)
    confidence = F.when(F.col("rival").isNotNull() | F.col("is_code"), _DOUBT * confidence).otherwise(confidence)
    return found.withColumn("is_code", _may_be_a_code()).select(
        "list", "value", "rows", "meaning", "meant_rows", F.round(confidence, 4).alias("confidence"), "is_code"
    )


def _prior(odds: float, usual_rows: float) -> Column:
    """Real words lie near each other in other ways than slips do: Daniela and Daniel, Austria and Australia."""
    value, meaning = F.lower("value"), F.lower("meaning")
    is_reordered = F.array_sort(F.split(value, "")) == F.array_sort(F.split(meaning, ""))
    is_further = (F.levenshtein(value, meaning) > 1) & ~meaning.contains(" ") & ~is_reordered
    is_repeated = F.col("rows") > _OFTENER * usual_rows
    has_other_ending = F.substring(value, -1, 1) != F.substring(meaning, -1, 1)
    is_like_a_word = ~meaning.rlike(r"\d") & (is_further | has_other_ending | is_repeated)
    return F.when(is_like_a_word, _LEAST_PRIOR).otherwise(min(max(odds, _LEAST_PRIOR), _MOST_PRIOR))


def _chance(confidence: Column) -> Column:
    """Back from the speller's scale."""
    likely = LIKELY_CHANCE + (1 - LIKELY_CHANCE) * (confidence - LIKELY) / (1 - LIKELY)
    plausible = LIKELY_CHANCE * F.greatest(confidence - PLAUSIBLE, F.lit(0)) / (LIKELY - PLAUSIBLE)
    return F.when(confidence >= LIKELY, likely).otherwise(plausible)


def _may_be_a_code() -> Column:
    """Codes lie close together, so that LGB beside LGA, or N12AB beside N12AA, is no sign of a slip."""
    value, meaning = F.col("value"), F.col("meaning")
    has_same_shape = F.regexp_replace(value, r"\p{L}", "a") == F.regexp_replace(meaning, r"\p{L}", "a")
    is_short = meaning.rlike(r"\A(?:\P{Ll}{1,4}|.{1,2})\z")
    is_code = F.when(meaning.rlike(r"\d"), has_same_shape & ~meaning.rlike(r"\p{L}{5}")).otherwise(is_short)
    return is_code & (F.lower(F.trim(value)) != F.lower(meaning))
