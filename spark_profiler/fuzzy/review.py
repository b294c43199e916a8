"""A clerical review of a grouping or a lookup: a histogram of its scores, and a few examples of each score."""

from collections.abc import Collection, Sequence
from itertools import groupby

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns, column_type
from spark_profiler.engine.excerpts import as_shown, decoded
from spark_profiler.engine.numbering import first_in_each
from spark_profiler.fuzzy import outputs
from spark_profiler.fuzzy.doubtful_pairs import doubtful_pairs
from spark_profiler.fuzzy.outputs import KEY_IN, KEY_OUT, SCORE, SIMILARITY, GroupingNote, LookupNote
from spark_profiler.model.errors import RequestError
from spark_profiler.model.excerpts import Field, Texts
from spark_profiler.model.reviews import STEPS, ExampleRow, ReviewedMatch, ReviewSummary, Sides

_PER_STEP, _MEMBERS, _MOST_FIELDS, _OTHER_FIELDS, _WIDTH = 4, 6, 12, 3, 200

Pair = tuple[str | None, str | None]
"""A column of the matched row, and its counterpart of the canonical or reference row."""


def summarise_matches(rows: DataFrame, masked: Collection[str]) -> ReviewSummary:
    names = rows.columns
    if SCORE not in names and SIMILARITY not in names:
        raise RequestError(
            f"These rows have no {SCORE} or {SIMILARITY}; pass the result of fuzzy_group or fuzzy_lookup."
        )
    # Of a result that has been through both, the later step counts.
    is_grouping = next(name for name in reversed(names) if name in (SCORE, SIMILARITY)) == SCORE
    pairs, threshold = _grouping_columns(rows) if is_grouping else _lookup_columns(rows)
    pairs = pairs[:_MOST_FIELDS]

    table = rows.toDF(*(f"c{position}" for position in range(len(names))))
    aliases = dict(zip(names, table.columns, strict=True))
    types = {field.name: field.dataType for field in rows.schema.fields}
    hidden = {names[position] for position in Columns(rows.schema).roots(masked)}
    # A value is nearly its counterpart, so one mask covers both.
    fields = [
        Field(name, column_type(types[name]), not hidden.isdisjoint(pair))
        for pair in pairs
        for name in [pair[0] or pair[1] or ""]
    ]

    def texts(side: Sequence[str | None]) -> Column:
        cells = (
            as_shown(aliases[name], types[name], _WIDTH, field.masked) if name else F.lit(None)
            for field, name in zip(fields, side, strict=True)
        )
        return F.array(*cells).cast("array<binary>")

    score = F.col(aliases[SCORE if is_grouping else SIMILARITY]).cast("double")
    group = F.col(aliases[KEY_OUT]) if is_grouping else F.lit(0)
    is_match = F.col(aliases[KEY_IN]) != group if is_grouping else score > 0
    step = F.when(is_match, F.greatest(F.lit(0), F.least(F.lit(STEPS), F.floor(score * STEPS + 1e-9)))).alias("step")
    counts = {row.step: row["count"] for row in table.groupBy(step).count().collect()}
    own_texts, model_texts = map(texts, zip(*pairs, strict=True))
    shown = table.select(step, score, own_texts, model_texts, group)
    matches = shown.toDF("step", "score", "texts", "model", "group").where("step IS NOT NULL")
    examples = _group_examples(matches) if is_grouping else _pair_examples(matches)
    examples.sort(key=lambda example: example.members[0].score)
    steps = [counts.get(number, 0) for number in range(STEPS + 1)]
    sides: list[Sides] = ["both" if all(pair) else "input" if pair[0] else "reference" for pair in pairs]
    doubtful = doubtful_pairs(rows, table, own_texts, model_texts, hidden, _texts) if is_grouping else []
    return ReviewSummary(is_grouping, sum(counts.values()), threshold, steps, fields, sides, examples, doubtful)


def _grouping_columns(rows: DataFrame) -> tuple[list[Pair], float | None]:
    added = outputs.added_columns(rows)
    matched = [name for name in rows.columns if f"{name}_clean" in added and f"{name}_clean" in rows.columns]
    if not matched:
        raise RequestError("These groups lack their matched columns or those that end in _clean; pass them whole.")
    note = outputs.read_note(rows, SCORE, GroupingNote)
    return [(name, f"{name}_clean") for name in matched], note.rule.threshold if note else None


def _lookup_columns(rows: DataFrame) -> tuple[list[Pair], float | None]:
    """Return the columns to show, and the threshold. A CSV file has lost the note, so its column names must tell."""
    names = rows.columns
    named = [(name, f"reference_{name}") for name in names if f"{SIMILARITY}_{name}" in names]
    note = outputs.read_note(rows, SIMILARITY, LookupNote) or LookupNote(named)
    pairs: list[Pair] = [(ours, theirs if theirs in names else None) for ours, theirs in note.pairs if ours in names]
    if not pairs:
        raise RequestError("These matches lack the columns that were matched; pass them whole.")
    copied = [name for name in note.copied if name in names and all(name != theirs for _, theirs in pairs)]
    return pairs + [(None, name) for name in copied[:_OTHER_FIELDS]], note.threshold


def _pair_examples(matches: DataFrame) -> list[ReviewedMatch]:
    """Sample a few pairs for each hundredth of a score. Hashes choose them, so the partitioning does not count."""
    chosen = first_in_each(matches.distinct(), "step", [F.xxhash64("texts", "model")], _PER_STEP).collect()
    return [ReviewedMatch(row.step, _texts(row.model), [ExampleRow(row.score, _texts(row.texts))]) for row in chosen]


def _group_examples(matches: DataFrame) -> list[ReviewedMatch]:
    weakest = matches.groupBy("group").agg(F.min("step").alias("step"), F.count("*").alias("size"))
    sampled = first_in_each(weakest, "step", [F.xxhash64("group")], _PER_STEP)
    chosen = F.broadcast(sampled.selectExpr("group", "step AS least", "size", "xxhash64(group) AS id"))
    variants = matches.join(chosen, "group").groupBy("id", "least", "size", "score", "texts", "model").count()
    found = first_in_each(variants, "id", ["score", "texts"], _MEMBERS).orderBy("id", "rank").collect()
    examples = []
    for _, (first, *rest) in groupby(found, lambda row: row.id):
        members = [ExampleRow(row.score, _texts(row.texts), row["count"]) for row in (first, *rest)]
        unlisted = first.size - sum(member.rows for member in members)
        examples.append(ReviewedMatch(first.least, _texts(first.model), members, unlisted))
    return examples


def _texts(cells: Sequence[bytes | None]) -> Texts:
    return [decoded(cell, _WIDTH) for cell in cells]
