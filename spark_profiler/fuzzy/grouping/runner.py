"""A grouping from DataFrame to DataFrame: its rows go through the pipeline, and come out with the columns of SSIS.

Only the matched columns take part. Their result is joined back to the table's rows when those are read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from pyspark.sql import Column, DataFrame

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping.linkage import SCALE
from spark_profiler.fuzzy.grouping.near_misses import find_near_misses
from spark_profiler.fuzzy.grouping.numbered import NumberedRows, read_numbered
from spark_profiler.fuzzy.grouping.pipeline import Groups, find_groups, have_met, score_names
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.scorer import Scorer, stored_rule
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import StandIns, known_stand_ins, search_in_flow
from spark_profiler.model.grouping import GroupingOptions, GroupingRule
from spark_profiler.model.value_kinds import Kinds

_ADDED_ROW_BYTES = 200


class NearMiss(NamedTuple):
    """Two similar rows that ended in different groups, by the texts of their keys and of their groups' keys."""

    one: str
    other: str
    one_group: str
    other_group: str
    score: float


class Grouped(NamedTuple):
    """The groups of some `rows`, and the `rule` and the `scorer` that made them.

    `columns` is durable, and has about `size` bytes. It has each `row_id` with its `key_in`, `key_out` and `score`,
    then clean0, clean1 and so on for the matched columns, and s0, s1 and so on for the fuzzy ones.
    """

    columns: DataFrame
    size: int
    rows: int
    rule: GroupingRule
    scorer: Scorer
    near_misses: Sequence[NearMiss] = ()


def group_rows(
    run: Run,
    table: MatchedTable,
    options: GroupingOptions,
    whole_rows: DataFrame,
    near_misses: int = 0,
    count: int = 0,
) -> Grouped:
    """Group durable rows that have a unique `row_id`, which is their key if they have one. Pass a known `count`."""
    rows = read_numbered(run, table, options, whole_rows, count)
    fuzzy, is_learnt = table.fuzzy, options.threshold == "auto"
    rule = MatchRule.cautious(fuzzy) if options.threshold == "auto" else MatchRule.given(options.threshold, fuzzy)
    shared = shared_stand_ins(table, options, rows.flow, rows.buckets)
    plan = _make_plan(table, options, shared, rows.infer_kinds(), rule)._replace(is_learnt=is_learnt)
    return group_by_plan(run, table, options, rows, plan, near_misses)


def group_by_plan(
    run: Run,
    table: MatchedTable,
    options: GroupingOptions,
    rows: NumberedRows,
    plan: Plan,
    near_misses: int,
    frequencies: TermFrequencies | None = None,
) -> Grouped:
    """Group numbered rows. If they are a part of a table, pass the `frequencies` of all of it."""
    groups = find_groups(plan, rows.flow, rows.buckets, run.step, frequencies)
    added = _added_columns(run, table, rows, groups, "row" if options.key is None else "row_id")
    rule = groups.scorer.reported_rule(table.fuzzy, table.fuzzy_names, table.by_name(plan.shared))
    rule = replace(rule, learnt_from=rows.count if plan.is_learnt else 0)
    misses = _name_near_misses(rows, groups, near_misses) if near_misses else []
    size = added_size(rows.count, rows.size)
    return Grouped(run.copy(added, is_returned=True), size, rows.count, rule, groups.scorer, misses)


def shared_stand_ins(table: MatchedTable, options: GroupingOptions, rows: Flow, buckets: int) -> list[list[str]]:
    return search_in_flow(rows, buckets, table.on, known_stand_ins(options, may_be_codes=False))


def added_size(rows: int, matched_bytes: int) -> int:
    """Estimate the bytes of the columns that a grouping adds to these rows."""
    return rows * _ADDED_ROW_BYTES + matched_bytes


def stored_plan(table: MatchedTable, options: GroupingOptions, rule: GroupingRule) -> Plan:
    """Return the plan that groups rows under the rule of an earlier run."""
    shared = _shared_under(table, rule)
    return _make_plan(table, options, shared, rule.column_kinds, stored_rule(rule, table.fuzzy))


def texts_of(table: MatchedTable, options: GroupingOptions, rule: GroupingRule, rows: DataFrame) -> DataFrame:
    """Return the `row_id`, `exact` and `text` of some rows, as a grouping under this rule normalises them."""
    rows = table.with_texts(rows, table)
    records = table.records(rows, table, _stand_ins(options, _shared_under(table, rule)), rule.column_kinds)
    return rows.select("row_id", "signature").join(records, "signature").select("row_id", "exact", "text")


def inspect(
    run: Run, table: MatchedTable, options: GroupingOptions, whole_rows: DataFrame, rule: GroupingRule, is_pair: Column
) -> tuple[Scorer, bool]:
    """Return the scorer of these rows under a stored rule, and whether two of them are picked for comparison."""
    rows = read_numbered(run, table, options, whole_rows)
    pair = np.array([found.row for found in rows.to_frame().where(is_pair).select("row").collect()])
    return have_met(stored_plan(table, options, rule), rows.flow, rows.buckets, pair)


def _make_plan(
    table: MatchedTable, options: GroupingOptions, shared: Sequence[list[str]], kinds: Kinds, rule: MatchRule
) -> Plan:
    normalise = table.normaliser(table, _stand_ins(options, shared), kinds)
    return Plan(table.fuzzy, kinds, shared, normalise, rule, False, options.exhaustive, len(table.aliases))


def _shared_under(table: MatchedTable, rule: GroupingRule) -> list[list[str]]:
    return [rule.stand_ins.get(table.names[position], []) for position in table.matched]


def _stand_ins(options: GroupingOptions, shared: Sequence[list[str]]) -> list[StandIns]:
    return list(map(known_stand_ins(options, may_be_codes=False).including, shared))


def _added_columns(run: Run, table: MatchedTable, rows: NumberedRows, groups: Groups, key: str) -> DataFrame:
    """Return each `row_id` with the columns to add. A row that is no member is its own canonical row."""
    scores = score_names(len(table.fuzzy))
    values = {f"clean{number}": table.aliases[position] for number, position in enumerate(table.matched)}
    values = {"key_out": key, **values}
    count = groups.members.count()
    members = hint_join(groups.members.to_frame(run.spark), count * 8 * (len(scores) + 4))
    canonical = rows.to_frame().selectExpr("row AS canonical", *(f"{own} AS {name}" for name, own in values.items()))
    size = added_size(count, rows.size * count // max(rows.count, 1))
    moved = hint_join(canonical.join(members, "canonical").withColumnRenamed("id", "row"), size)
    key_out, *clean = (f"if(canonical IS NULL, {own}, {name}) AS {name}" for name, own in values.items())
    score, *by_column = (f"coalesce({name}, 1D) AS {name}" for name in scores)
    joined = rows.to_frame().join(moved, "row", "left")
    return joined.selectExpr("row_id", f"{key} AS key_in", key_out, score, *clean, *by_column)


def _name_near_misses(rows: NumberedRows, groups: Groups, most: int) -> list[NearMiss]:
    found = list(zip(*find_near_misses(groups, most, rows.buckets).to_pydict().values(), strict=True))
    keys = rows.key_texts({row for *ends, _ in found for row in ends}) if found else {}
    return [
        NearMiss(keys[one], keys[other], keys[ours], keys[theirs], total / SCALE)
        for one, other, ours, theirs, total in found
    ]
