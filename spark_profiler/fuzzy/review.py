"""A clerical review of a grouping or a lookup: a histogram of its scores, and a few examples of each score."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns, column_type
from spark_profiler.engine.excerpts import as_shown, decoded
from spark_profiler.fuzzy.outputs import (
    KEY_IN,
    KEY_OUT,
    SCORE,
    SIMILARITY,
    GroupingNote,
    LookupNote,
    added_columns,
    read_note,
)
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
    table = _ShownColumns(rows, masked, pairs[:_MOST_FIELDS])
    score = table.column(SCORE if is_grouping else SIMILARITY).cast("double")
    is_match = table.column(KEY_IN) != table.column(KEY_OUT) if is_grouping else score > 0
    step = F.when(is_match, F.greatest(F.lit(0), F.least(F.lit(STEPS), F.floor(score * STEPS + 1e-9)))).alias("step")
    counts = {row.step: row["count"] for row in table.frame.groupBy(step).count().collect()}
    own = [step, score.alias("score"), table.texts(0).alias("texts"), table.texts(1).alias("model")]
    group = table.column(KEY_OUT) if is_grouping else F.lit(0)
    matches = table.frame.select(*own, group.alias("group")).where("step IS NOT NULL")
    examples = sorted(
        _group_examples(matches) if is_grouping else _pair_examples(matches), key=lambda one: one.members[0].score
    )
    steps = [counts.get(number, 0) for number in range(STEPS + 1)]
    return ReviewSummary(is_grouping, sum(counts.values()), threshold, steps, table.fields, table.sides, examples)


class _ShownColumns:
    def __init__(self, rows: DataFrame, masked: Collection[str], pairs: Sequence[Pair]) -> None:
        self._fields, self._pairs = {field.name: field for field in rows.schema.fields}, pairs
        self._own = {name: f"c{position}" for position, name in enumerate(rows.columns)}
        self.frame = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
        hidden = {rows.columns[position] for position in Columns(rows.schema).roots(masked)}
        self.sides: list[Sides] = ["both" if all(pair) else "input" if pair[0] else "reference" for pair in pairs]
        # A value is nearly its counterpart, so one mask covers both.
        self.fields = [
            Field(name, column_type(self._fields[name].dataType), not hidden.isdisjoint(pair))
            for pair in pairs
            for name in [pair[0] or pair[1] or ""]
        ]

    def column(self, name: str) -> Column:
        return F.col(self._own[name])

    def texts(self, side: int) -> Column:
        cells = (
            as_shown(self._own[name], self._fields[name].dataType, _WIDTH, field.masked) if name else F.lit(None)
            for field, name in zip(self.fields, (pair[side] for pair in self._pairs), strict=True)
        )
        return F.array(*cells).cast("array<binary>")


def _grouping_columns(rows: DataFrame) -> tuple[list[Pair], float | None]:
    added = added_columns(rows)
    matched = [name for name in rows.columns if f"{name}_clean" in added and f"{name}_clean" in rows.columns]
    if not matched:
        raise RequestError("These groups lack their matched columns or those that end in _clean; pass them whole.")
    note = read_note(rows, SCORE, GroupingNote)
    return [(name, f"{name}_clean") for name in matched], note.rule.threshold if note else None


def _lookup_columns(rows: DataFrame) -> tuple[list[Pair], float | None]:
    """Return the columns to show, and the threshold. A CSV file has lost the note, so its column names must tell."""
    names = rows.columns
    named = [(name, f"reference_{name}") for name in names if f"{SIMILARITY}_{name}" in names]
    note = read_note(rows, SIMILARITY, LookupNote) or LookupNote(named)
    pairs: list[Pair] = [(ours, theirs if theirs in names else None) for ours, theirs in note.pairs if ours in names]
    if not pairs:
        raise RequestError("These matches lack the columns that were matched; pass them whole.")
    copied = [name for name in note.copied if name in names and all(name != theirs for _, theirs in pairs)]
    return pairs + [(None, name) for name in copied[:_OTHER_FIELDS]], note.threshold


def _sample_each_step(candidates: DataFrame, *identity: str) -> DataFrame:
    """Sample a few rows for each hundredth of a score, the same whatever the partitioning."""
    rank = F.row_number().over(Window.partitionBy("step").orderBy(F.xxhash64(*identity)))
    return candidates.withColumn("rank", rank).where(F.col("rank") <= _PER_STEP).drop("rank")


def _pair_examples(matches: DataFrame) -> list[ReviewedMatch]:
    chosen = _sample_each_step(matches.distinct(), "texts", "model").collect()
    return [ReviewedMatch(row.step, _texts(row.model), [ExampleRow(row.score, _texts(row.texts))]) for row in chosen]


def _group_examples(matches: DataFrame) -> list[ReviewedMatch]:
    weakest = matches.groupBy("group").agg(F.min("step").alias("step"), F.count("*").alias("size"))
    chosen = _sample_each_step(weakest, "group").selectExpr("group", "step AS least", "size", "xxhash64(group) AS id")
    variants = (
        matches.join(F.broadcast(chosen), "group").groupBy("id", "least", "size", "score", "texts", "model").count()
    )
    rank = F.row_number().over(Window.partitionBy("id").orderBy("score", "texts"))
    groups: dict[int, list[Row]] = defaultdict(list)
    for row in variants.withColumn("rank", rank).where(F.col("rank") <= _MEMBERS).orderBy("id", "rank").collect():
        groups[row.id].append(row)
    return [
        ReviewedMatch(
            first.least,
            _texts(first.model),
            [ExampleRow(row.score, _texts(row.texts), row["count"]) for row in (first, *rest)],
            first.size - sum(row["count"] for row in (first, *rest)),
        )
        for first, *rest in groups.values()
    ]


def _texts(cells: Sequence[bytes | None]) -> Texts:
    return [decoded(cell, _WIDTH) for cell in cells]
