"""The pairs of a grouping that most need a person: its weakest merges, and its nearest misses."""

from collections.abc import Callable, Collection, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.columns import column_type
from spark_profiler.fuzzy.outputs import DECISIONS, GROUP_ID, KEY_IN, KEY_OUT, SCORE, GroupingNote, NearMiss, read_note
from spark_profiler.model.excerpts import Texts
from spark_profiler.model.reviews import DoubtfulPair
from spark_profiler.sources.rows import comparable_text_sql

_WEAKEST_MERGES = 100

Decode = Callable[[Sequence[bytes | None]], Texts]


def doubtful_pairs(
    groups: DataFrame, table: DataFrame, texts: Column, model: Column, hidden: Collection[str], decode: Decode
) -> list[DoubtfulPair]:
    """Return the pairs, the nearest to the threshold first.

    `table` is `groups` with plain column names. `texts` and `model` give what is shown of one of its rows and of that
    row's canonical row.
    """
    note = read_note(groups, SCORE, GroupingNote)
    if not _has_keys_to_show(groups, note, hidden):
        return []
    aliases = dict(zip(groups.columns, table.columns, strict=True))
    key_type = column_type(groups.schema[KEY_IN].dataType)
    rows = table.select(
        F.expr(comparable_text_sql(aliases[KEY_IN], key_type)).alias("key"),
        F.expr(comparable_text_sql(aliases[KEY_OUT], key_type)).alias("canonical"),
        F.col(aliases[SCORE]).cast("double").alias("score"),
        texts.alias("texts"),
        model.alias("model"),
        (F.col(aliases[DECISIONS]).isNotNull() if DECISIONS in aliases else F.lit(False)).alias("is_decided"),
    )
    merges = _weakest_merges(rows, decode)
    if not note:
        return merges
    threshold = note.rule.threshold
    return sorted(
        [*merges, *_near_misses(rows, note.near_misses, decode)], key=lambda pair: abs(pair.score - threshold)
    )


def _has_keys_to_show(groups: DataFrame, note: GroupingNote | None, hidden: Collection[str]) -> bool:
    """A decision names rows by their keys, so these must last, and must not be masked."""
    if GROUP_ID not in groups.columns:
        return False
    if note is None:  # Groups that were saved as CSV do not say which column was the key.
        return not hidden
    return not any(name in hidden for name in (note.key, KEY_IN, KEY_OUT))


def _weakest_merges(rows: DataFrame, decode: Decode) -> list[DoubtfulPair]:
    """One row stands for its copies, since they follow it wherever a decision puts it."""
    members = rows.where("key != canonical AND score < 1").groupBy("canonical", "score", "texts", "model")
    undecided = members.agg(F.min("key").alias("key"), F.max("is_decided").alias("is_decided")).where("NOT is_decided")
    return [
        DoubtfulPair((row.canonical, row.key), (decode(row.model), decode(row.texts)), row.score, is_merged=True)
        for row in undecided.orderBy("score", "key").limit(_WEAKEST_MERGES).collect()
    ]


def _near_misses(rows: DataFrame, misses: Sequence[NearMiss], decode: Decode) -> list[DoubtfulPair]:
    """The groups may have been filtered since, so a pair can lack a row."""
    if not misses:
        return []
    keys = sorted({key for miss in misses for key in (miss.left, miss.right)})
    found = rows.where(F.col("key").isin(keys)).select("key", "texts").dropDuplicates(["key"]).collect()
    texts = {row.key: decode(row.texts) for row in found}
    return [
        DoubtfulPair((miss.left, miss.right), (texts[miss.left], texts[miss.right]), miss.score, is_merged=False)
        for miss in misses
        if miss.left in texts and miss.right in texts
    ]
