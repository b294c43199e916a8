"""When a change that the counts favour is still only suggested.

A right value that is rare is outnumbered just as a wrong one is. So a change that nobody asked for also needs
support, which is other cells of the same row which, through a dependency, point to the new value.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.headings import Content, content_of
from spark_profiler.fuzzy.spelling.differences import Difference

_MOST_FOR_A_SUGGESTION = 0.75
_MOST_WORDS_IN_A_NAME = 4
_PROPER_NAME = r"\A\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+){0,3}\z"


def with_safeguards(changes: DataFrame, headings: Sequence[str]) -> DataFrame:
    """Lower the confidence of each change that lacks support, and add the reason to its evidence.

    The changes are those of `choose_changes`, with the `difference` between the old and the new value.
    """
    objection = F.when(~F.col("is_given"), _objection(headings))
    marked = changes.withColumn("objection", objection)
    has_objection = F.col("objection").isNotNull()
    confidence = F.when(has_objection, F.least("confidence", F.lit(_MOST_FOR_A_SUGGESTION)))
    return marked.withColumns(
        {
            "confidence": F.coalesce(confidence, "confidence"),
            "evidence": F.concat_ws(", but ", "evidence", "objection"),
        }
    )


def _objection(headings: Sequence[str]) -> Column:
    """Return the reason why the change must not be applied, or NULL."""

    def holds(content: Content) -> Column:
        return F.col("column").isin([n for n, heading in enumerate(headings) if content_of(heading) is content])

    difference, new = F.col("difference"), F.col("new")
    is_name = holds(Content.NAMES) & (F.size(F.split(new, " ")) <= _MOST_WORDS_IN_A_NAME)
    # 1x019 among five-digit numbers is no identifier, so it cannot be a right one that happens to be rare.
    is_garbled = F.col("is_malformed") & (F.col("support") >= 2)
    is_identifier = holds(Content.IDENTIFIERS) & ~is_garbled
    is_other_number = (difference == Difference.NUMBER.value) | (F.col("is_established") & new.rlike(r"\d"))
    # Capitals mark proper names, and so does a script that has no small letters.
    has_common_words = ~new.rlike(r"[\p{Lu}\p{Lo}]") & holds(Content.UNKNOWN)
    is_misspelt_category = F.col("is_misspelt_word") & (has_common_words | holds(Content.CATEGORIES))
    may_be_name = holds(Content.UNKNOWN) & (difference == Difference.TYPO.value) & F.col("old").rlike(_PROPER_NAME)
    return (
        F.when(F.col("old").isNull(), F.lit(None))  # The user asked for missing values to be filled.
        .when(is_name, "names differ in such ways")
        .when(is_identifier, "an identifier may refer to something else")
        .when(difference == Difference.ACCENTS.value, "the accents may be right")
        .when(difference == Difference.SIGNS.value, "the signs may make it another value")
        .when(is_other_number, "another number may refer to something else")
        .when(F.col("is_contradicted"), "another cell of the row is only seen with the old value")
        .when(may_be_name & (F.col("support") < 2), "it may be a name, and only one other cell bears it out")
        .when(~_has_enough_support() & ~is_misspelt_category, "too little else in the row bears it out")
    )


def _has_enough_support() -> Column:
    difference, support = F.col("difference"), F.col("support")
    # A value that is usual in other rows is either misplaced or a real exception, such as Portland in Maine.
    return (
        F.when(F.col("is_established"), F.col("general_support") >= 2)
        .when(difference.isin(Difference.CASE.value, Difference.TYPO.value) | F.col("is_malformed"), support >= 1)
        .when(difference == Difference.NEAR.value, support >= 2)
        .otherwise(False)
    )
