"""A grouping of a DataFrame's rows: it makes the plan, runs the pipeline, and names the members by their keys."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow, look_up
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping.linkage import SCALE
from spark_profiler.fuzzy.grouping.members import Members
from spark_profiler.fuzzy.grouping.near_misses import find_near_misses
from spark_profiler.fuzzy.grouping.numbered import NumberedRows, read_numbered
from spark_profiler.fuzzy.grouping.pipeline import Groups, find_groups, have_met
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.scorer import Scorer, stored_rule
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import StandIns, known_stand_ins, search_in_flow
from spark_profiler.model.grouping import GroupingOptions, GroupingRule
from spark_profiler.model.value_kinds import Kinds


class MissedPair(NamedTuple):
    """Two similar rows that ended in different groups, by the texts of their keys and of their groups' keys."""

    one: str
    other: str
    one_group: str
    other_group: str
    score: float


class Grouped(NamedTuple):
    """The `members` of the groups of some `rows`, and the `rule` and the `scorer` that made them.

    Where earlier groups were brought up to date, `regrouped` has the `key` of each row whose group was formed again.
    """

    members: Members
    rows: int
    rule: GroupingRule
    scorer: Scorer
    near_misses: Sequence[MissedPair]
    regrouped: DataFrame | None = None


def group_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, rows: NumberedRows, near_misses: int = 0
) -> Grouped:
    fuzzy, is_learnt = table.fuzzy, options.threshold == "auto"
    rule = MatchRule.cautious(fuzzy) if options.threshold == "auto" else MatchRule.given(options.threshold, fuzzy)
    shared = shared_stand_ins(table, options, rows.flow, rows.buckets)
    plan = _make_plan(table, options, shared, table.infer_kinds(rows.flow), rule)._replace(is_learnt=is_learnt)
    return group_by_plan(run, table, rows, plan, near_misses)


def group_by_plan(
    run: Run,
    table: MatchedTable,
    rows: NumberedRows,
    plan: Plan,
    near_misses: int,
    frequencies: TermFrequencies | None = None,
) -> Grouped:
    """Group numbered rows. If they are a part of a table, pass the `frequencies` of all of it."""
    groups = find_groups(plan, rows.flow, rows.buckets, run.step, frequencies)
    rule = groups.scorer.reported_rule(table.fuzzy, table.fuzzy_names, table.by_name(plan.shared))
    rule = replace(rule, learnt_from=rows.count if plan.is_learnt else 0)
    misses = _name_near_misses(rows, groups, near_misses) if near_misses else []
    return Grouped(_name_members(run, rows, groups.members), rows.count, rule, groups.scorer, misses)


def shared_stand_ins(table: MatchedTable, options: GroupingOptions, rows: Flow, buckets: int) -> list[list[str]]:
    return search_in_flow(rows, buckets, table.on, known_stand_ins(options, may_be_codes=False))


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
    run: Run, table: MatchedTable, options: GroupingOptions, rows: DataFrame, rule: GroupingRule, pair: Collection[str]
) -> tuple[Scorer, bool]:
    """Return the scorer of these rows under a stored rule, and whether those with two keys are ever compared."""
    numbered = read_numbered(run, table, options, rows)
    return have_met(stored_plan(table, options, rule), numbered.flow, numbered.buckets, numbered.numbers_of(pair))


def _make_plan(
    table: MatchedTable, options: GroupingOptions, shared: Sequence[list[str]], kinds: Kinds, rule: MatchRule
) -> Plan:
    normalise = table.normaliser(table, _stand_ins(options, shared), kinds)
    return Plan(table.fuzzy, kinds, shared, normalise, rule, False, options.exhaustive, len(table.aliases))


def _shared_under(table: MatchedTable, rule: GroupingRule) -> list[list[str]]:
    return [rule.stand_ins.get(table.names[position], []) for position in table.matched]


def _stand_ins(options: GroupingOptions, shared: Sequence[list[str]]) -> list[StandIns]:
    return list(map(known_stand_ins(options, may_be_codes=False).including, shared))


def _name_members(run: Run, rows: NumberedRows, members: Flow) -> Members:
    count = members.count()
    for column in ("id", "canonical"):
        members = look_up(members, column, rows.keys, rows.buckets)
    frame = members.to_frame(run.spark).withColumnRenamed("id", "key")
    return Members(frame, count, rows.size // max(rows.count, 1))


def _name_near_misses(rows: NumberedRows, groups: Groups, most: int) -> list[MissedPair]:
    found = list(zip(*find_near_misses(groups, most, rows.buckets).to_pydict().values(), strict=True))
    keys = rows.key_texts({row for *ends, _ in found for row in ends}) if found else {}
    return [
        MissedPair(keys[one], keys[other], keys[ours], keys[theirs], total / SCALE)
        for one, other, ours, theirs, total in found
    ]
