"""Finding out why two rows of a grouping's result are in one group, or are not.

The result has all the table's rows, and its note has the rule. From those two the pair is scored and blocked again.
"""

from datetime import UTC, datetime

import msgspec
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.engine.folding import fold
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.runner import inspect, texts_of
from spark_profiler.fuzzy.master.decisions import Decisions
from spark_profiler.fuzzy.master.digests import checksum_sql, values_digest_sql
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.outputs import (
    DECISIONS,
    GROUP_ID,
    KEY_IN,
    KEY_OUT,
    SCORE,
    GroupingNote,
    GroupingSettings,
    read_note,
)
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.columns import Kind
from spark_profiler.model.decisions import Decision, quote_key
from spark_profiler.model.errors import RequestError
from spark_profiler.model.explanations import ColumnEvidence, ExplainedRow, PairFacts
from spark_profiler.model.grouping import GroupingOptions, describe_distinction
from spark_profiler.model.sources import Stability
from spark_profiler.sources.source import Source, source_of


def explain_pair(run: Run, groups: Source, left: object, right: object) -> PairFacts:
    note, settings = _note_of(groups.frame)
    saved = MatchedTable(groups, settings.on, settings.options)
    key = KeyColumn(saved, KEY_IN)
    frame = key.with_keys(run.stabilise(saved.frame, groups.stability, Stability.REPEATABLE))
    _check_whole(saved, note, frame)
    keys = _find_keys(frame, key, left, right)

    is_pair = key.as_text("row_id").isin(keys)
    rows = _describe_rows(saved, note, settings.options, key, frame.where(is_pair), keys)
    table, own_rows = _without_added_columns(saved, note, frame)
    scorer, have_met = inspect(run, table, settings.options, own_rows, note.rule, keys)
    compared = scorer.compare(*(pa.array([row.text], pa.string()) for row in rows))
    rule, columns = scorer.rule, _weigh_columns(saved, note, rows, compared, scorer.rule)
    one, other = (ExplainedRow(row.key, row.canonical, row.score, row.group_id) for row in rows)
    decisions, decided_groups = _stored_decisions(saved, note, key, frame)
    empty = [row.key for row in rows if not row.text.strip("\t")]
    exact_agree = rows[0].exact == rows[1].exact
    is_equal = exact_agree and rows[0].text == rows[1].text and not empty
    score = float(rule.similarity(compared)[0])
    # Under `previous` a group that nothing touched keeps its scores, though the table's frequencies have moved on.
    stored = next((row.score for row, to in ((one, other), (other, one)) if row.canonical == to.key), score)
    least = zip(saved.fuzzy_names, compared.own[0], rule.least, strict=True)
    return PairFacts(
        one,
        other,
        columns,
        stored,
        rule.threshold,
        met_in_blocking=have_met or is_equal,
        current_score=score,
        decisions=decisions.chain(*keys),
        has_other_decisions=not decided_groups.isdisjoint((one.canonical, other.canonical)),
        is_equal=is_equal,
        empty=empty,
        numerals_differ=not exact_agree and all(column.similarity for column in columns if column.weight is None),
        too_unlike=[(name, float(needed)) for name, similarity, needed in least if similarity < needed],
        is_distinct=bool(rule.is_distinct(compared)[0]),
        distinctions=[
            describe_distinction(saved.fuzzy_names[found.column], found.name)
            for found in rule.distinctions
            if found.separates(compared)[0]
        ],
        may_be_chance=bool(rule.is_met(compared)[0] and not rule.is_link(compared)[0]),
    )


def _note_of(groups: DataFrame) -> tuple[GroupingNote, GroupingSettings]:
    if not (note := read_note(groups, SCORE, GroupingNote)):
        raise RequestError(
            "These rows do not say how they were grouped; pass the result of fuzzy_group, or its copy in Delta or"
            " Parquet. A CSV file loses the rule."
        )
    if not note.settings:
        raise RequestError("Version 0.1.0 made these groups, and did not record all its options; group the rows again.")
    return note, note.settings


def _check_whole(saved: MatchedTable, note: GroupingNote, frame: DataFrame) -> None:
    ((rows, found),) = frame.selectExpr(
        "count(*)", checksum_sql("key", values_digest_sql(saved, saved.matched))
    ).collect()
    if rows != note.rows:
        fault = f"These are {rows:,} rows, and the grouping in their note had {note.rows:,}"
    elif note.checksum not in (None, found):
        fault = "These rows have other values than the grouping in their note had"
    else:
        return
    raise RequestError(
        f"{fault}. A score depends on the whole table, so pass one whole result of fuzzy_group, as it is or as"
        " sp.write has saved it with the mode create or overwrite."
    )


def _find_keys(frame: DataFrame, key: KeyColumn, left: object, right: object) -> list[str]:
    """Return the texts of both keys. As in PySpark, a time without a zone is in that of this machine."""
    is_instant = key.type.kind is Kind.TIMESTAMP
    written = [str(one.astimezone(UTC) if is_instant and isinstance(one, datetime) else one) for one in (left, right)]
    texts, present = key.look_up(frame, written)
    if absent := [text for text in written if texts[text] not in present]:
        raise RequestError(f"No row has the key {quote_key(absent[0])}; name two values of {KEY_IN}.")
    if len(present) == 1:
        raise RequestError(f"Both keys name one row; name two, such as its {KEY_IN} and its {KEY_OUT}.")
    return [texts[text] for text in written]


def _describe_rows(
    saved: MatchedTable, note: GroupingNote, options: GroupingOptions, key: KeyColumn, pair: DataFrame, keys: list[str]
) -> list[Row]:
    """Return each row's place in its group, its `values` as they are shown, and its record."""
    key_out, score = (saved.aliases[position] for position in saved.positions([KEY_OUT, SCORE]))
    group_id = saved.as_text(saved.names.index(GROUP_ID)) if note.key and GROUP_ID in saved.names else "string(NULL)"
    described = pair.join(texts_of(saved, options, note.rule, pair), "row_id").select(
        key.as_text("row_id").alias("key"),
        key.as_text(key_out).alias("canonical"),
        F.col(score).alias("score"),
        F.expr(group_id).alias("group_id"),
        F.array(*(F.expr(saved.as_text(position)).cast("binary") for position in saved.matched)).alias("values"),
        "exact",
        "text",
    )
    by_key = {row.key: row for row in described.collect()}
    return [by_key[text] for text in keys]


def _without_added_columns(saved: MatchedTable, note: GroupingNote, frame: DataFrame) -> tuple[MatchedTable, DataFrame]:
    """Return the table that was grouped, and its rows with their `key`. All its columns break ties in blocking."""
    own = [position for position, name in enumerate(saved.names) if name not in note.added]
    aliases = [saved.aliases[position] for position in own]
    named = frame.select(*aliases).toDF(*(saved.names[position] for position in own))
    table = MatchedTable(source_of(named), saved.on, saved.options)
    return table, frame.select(*aliases, "key").toDF(*table.aliases, "key")


def _weigh_columns(
    saved: MatchedTable, note: GroupingNote, rows: list[Row], compared: ComparisonVectors, rule: MatchRule
) -> list[ColumnEvidence]:
    masses = compared.mass[0] * np.array(rule.weights)
    shares = masses / max(masses.sum(), 1e-9)
    evidence = shares * (compared.agreement[0] - rule.threshold)
    fuzzy = zip(compared.own[0].tolist(), rule.weights, shares.tolist(), evidence.tolist(), strict=True)
    columns = []
    for match, *values in zip(saved.on, *(row["values"] for row in rows), strict=True):
        name, (left, right) = (
            str(match.column),
            (None if one is None else one.decode(errors="replace") for one in values),
        )
        if match.exact:
            ours, theirs = fold(pa.array(values, pa.large_binary()), match.ignore or ()).to_pylist()
            columns.append(ColumnEvidence(name, "exact", left, right, float(ours == theirs)))
        else:
            columns.append(ColumnEvidence(name, note.rule.kinds[name], left, right, *next(fuzzy)))
    return columns


def _stored_decisions(
    saved: MatchedTable, note: GroupingNote, key: KeyColumn, frame: DataFrame
) -> tuple[Decisions, set[str]]:
    """Return the decisions that the rows hold, and the groups of those rows."""
    if DECISIONS not in note.added:
        return Decisions(), set()
    stored, key_out = (saved.aliases[position] for position in saved.positions([DECISIONS, KEY_OUT]))
    found = frame.where(F.col(stored).isNotNull()).select(stored, key.as_text(key_out)).collect()
    decisions = (one for text, _ in found for one in msgspec.json.decode(text, type=list[Decision]))
    return Decisions(decisions), {group for _, group in found}
