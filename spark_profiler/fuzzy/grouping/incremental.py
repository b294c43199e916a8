"""Bringing earlier groups up to date. Only the groups that new, changed or removed rows touch are formed again."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow, count_buckets
from spark_profiler.fuzzy.grouping.earlier import Earlier
from spark_profiler.fuzzy.grouping.members import KEY_BYTES, Members
from spark_profiler.fuzzy.grouping.neighbours import ID_BITS, find_neighbours
from spark_profiler.fuzzy.grouping.numbered import read_flow, read_numbered
from spark_profiler.fuzzy.grouping.pipeline import score_names
from spark_profiler.fuzzy.grouping.runner import Grouped, MissedPair, group_by_plan, shared_stand_ins, stored_plan
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

_MOST_CHANGED = 0.2  # With a greater share of changed rows, most groups would be formed again anyway.
_MOST_GROWTH = 2  # A rule that was learnt is learnt again once the table has grown or shrunk by this factor.
_MOST_NEIGHBOURS = 8  # A changed row is a neighbour itself, and has a few others at most.
_IS_CHANGED = "NOT is_unchanged OR is_decided"
_ID = f"shiftrightunsigned(xxhash64(key), {64 - ID_BITS})"


def regroup_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, earlier: Earlier, near_misses: int
) -> Grouped | None:
    """Group the rows under the earlier rule, or return None if all of them must be grouped anew."""
    rule = earlier.rule
    if not rule or options.exhaustive or earlier.changed > _MOST_CHANGED * earlier.present:
        return None
    if rule.is_chosen and not 1 / _MOST_GROWTH < earlier.present / max(rule.learnt_from, 1) < _MOST_GROWTH:
        return None
    run.step("Finding the groups that change")
    plan, rows = stored_plan(table, options, rule), earlier.rows.where("is_present")
    marked = table.as_bytes(rows, f"{_ID} AS id", f"{_IS_CHANGED} AS is_new")
    flow, count, size = read_flow(run, marked)
    flow, buckets = flow.keep(), count_buckets(count, size)
    shared = shared_stand_ins(table, options, flow, buckets)
    if any(set(found) - set(stored) for found, stored in zip(shared, plan.shared, strict=True)):
        flow.free()
        return None  # A value that the earlier groups rest on has turned out to be a stand-in.
    neighbours = find_neighbours(plan, flow, buckets)
    touched = run.copy(_touched_rows(run, earlier, neighbours.rows))
    part = read_numbered(run, table, options, touched)
    grouped = group_by_plan(run, table, part, plan, near_misses, neighbours.frequencies)

    regrouped = touched.select("key")
    stored = (f"earlier_{name} AS {name}" for name in ("canonical", *score_names(len(table.fuzzy))))
    kept = rows.where("key != earlier_canonical").selectExpr("key", *stored)
    kept = kept.join(hint_join(regrouped, part.count * KEY_BYTES), "key", "anti")
    both = kept.unionByName(grouped.members.frame)
    members = Members(both, earlier.members + grouped.members.count, size // max(count, 1))
    misses = _merge_near_misses(grouped.near_misses, _open_near_misses(earlier, members))
    return Grouped(members, earlier.present, rule, grouped.scorer, misses, regrouped)


def _touched_rows(run: Run, earlier: Earlier, neighbours: Flow) -> DataFrame:
    """Return the new rows, and the rows of each earlier group that has changed or has one of the neighbours."""
    size = _MOST_NEIGHBOURS * earlier.changed * KEY_BYTES
    ids = hint_join(neighbours.to_frame(run.spark), size)
    matched = earlier.rows.selectExpr("earlier_id", f"{_ID} AS id").join(ids, "id", "semi")
    groups = matched.select("earlier_id").union(earlier.rows.where(_IS_CHANGED).select("earlier_id"))
    present = earlier.rows.where("is_present")
    return present.join(hint_join(groups, size), "earlier_id", "semi").unionByName(present.where("earlier_id IS NULL"))


def _open_near_misses(earlier: Earlier, members: Members) -> list[MissedPair]:
    """Return the earlier near misses whose rows are unchanged, and still in different groups."""
    if not earlier.near_misses:
        return []
    keys = ", ".join(f"X'{key.encode().hex()}'" for pair in earlier.near_misses for key in (pair.left, pair.right))
    unchanged = earlier.rows.where("is_unchanged").selectExpr("key", "NULL AS canonical")
    both = unchanged.union(members.frame.select("key", "canonical")).where(F.expr(f"key IN ({keys})")).collect()
    canonical = {bytes(key): bytes(group) for key, group in both if group is not None}
    found = (bytes(key) for key, group in both if group is None)
    groups = {key.decode(): canonical.get(key, key).decode(errors="replace") for key in found}
    return [
        MissedPair(pair.left, pair.right, groups[pair.left], groups[pair.right], pair.score)
        for pair in earlier.near_misses
        if pair.left in groups and pair.right in groups and groups[pair.left] != groups[pair.right]
    ]


def _merge_near_misses(new: Sequence[MissedPair], old: Sequence[MissedPair]) -> list[MissedPair]:
    """Return one pair for each two groups, best first. A new score replaces an old one."""
    by_groups = {frozenset((pair.one_group, pair.other_group)): pair for pair in (*old, *new)}
    return sorted(by_groups.values(), key=lambda pair: -pair.score)
