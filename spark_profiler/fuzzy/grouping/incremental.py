"""Bringing earlier groups up to date. Only the groups that new, changed or removed rows touch are formed again."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_by_size, hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow, LocalFlow, count_buckets
from spark_profiler.fuzzy.grouping import numbered
from spark_profiler.fuzzy.grouping.earlier import Earlier
from spark_profiler.fuzzy.grouping.neighbours import ID_BITS, find_neighbours
from spark_profiler.fuzzy.grouping.runner import (
    Grouped,
    NearMiss,
    added_size,
    group_by_plan,
    shared_stand_ins,
    stored_plan,
)
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

_MOST_CHANGED = 0.2  # With a greater share of changed rows, most groups would be formed again anyway.
_MOST_GROWTH = 2  # A rule that was learnt is learnt again once the table has grown or shrunk by this factor.
_KEY_BYTES = 100
_IS_CHANGED = "NOT is_unchanged OR is_decided"


def regroup_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, rows: DataFrame, earlier: Earlier, near_misses: int
) -> Grouped | None:
    """Group durable rows under the earlier rule, or return None if all of them must be grouped anew.

    The columns also have each row's `earlier_id`, whether it `is_unchanged`, and whether its group `is_kept`.
    """
    rule = earlier.rule
    if not rule or options.exhaustive or earlier.changed > _MOST_CHANGED * earlier.present:
        return None
    if rule.is_chosen and not 1 / _MOST_GROWTH < earlier.present / max(rule.learnt_from, 1) < _MOST_GROWTH:
        return None
    run.step("Finding the groups that change")
    plan, (flow, size) = stored_plan(table, options, rule), _marked_rows(run, table, options, rows, earlier)
    buckets = count_buckets(earlier.present, size)
    shared = shared_stand_ins(table, options, flow, buckets)
    if any(set(found) - set(stored) for found, stored in zip(shared, plan.shared, strict=True)):
        return None  # A value that the earlier groups rest on has turned out to be a stand-in.
    neighbours = find_neighbours(plan, flow, buckets)
    touched = _touched_rows(run, table, options, earlier, neighbours.rows)
    part = numbered.read_numbered(run, table, options, run.copy(rows.join(touched, "row_id", "semi")))
    grouped = group_by_plan(run, table, options, part, plan, near_misses, neighbours.frequencies)
    regrouped = grouped.columns.join(touched, "row_id").withColumn("is_kept", F.lit(False))
    kept = earlier.rows.where("is_present").join(touched, "row_id", "anti").withColumn("is_kept", F.lit(True))
    columns = regrouped.unionByName(kept.select(*regrouped.columns))
    misses = _merge_near_misses(grouped.near_misses, _open_near_misses(table, options, earlier, columns))
    return Grouped(columns, added_size(earlier.present, size), earlier.present, rule, grouped.scorer, misses)


def _open_near_misses(
    table: MatchedTable, options: GroupingOptions, earlier: Earlier, columns: DataFrame
) -> list[NearMiss]:
    """Return the earlier near misses whose rows are unchanged, and still in different groups."""
    if not earlier.near_misses:
        return []
    keys = [key.encode() for pair in earlier.near_misses for key in (pair.left, pair.right)]
    own, canonical = (numbered.key_text_of(table, options, name) for name in ("row_id", "key_out"))
    found = columns.where(F.col("is_unchanged") & own.isin(keys)).select(own, canonical).collect()
    groups = {key.decode(): group.decode(errors="replace") for key, group in found}
    return [
        NearMiss(pair.left, pair.right, groups[pair.left], groups[pair.right], pair.score)
        for pair in earlier.near_misses
        if pair.left in groups and pair.right in groups and groups[pair.left] != groups[pair.right]
    ]


def _merge_near_misses(new: Sequence[NearMiss], old: Sequence[NearMiss]) -> list[NearMiss]:
    """Return one pair for each two groups, best first. A new score replaces an old one."""
    by_groups = {frozenset((pair.one_group, pair.other_group)): pair for pair in (*old, *new)}
    return sorted(by_groups.values(), key=lambda pair: -pair.score)


def _hashed_key(table: MatchedTable, options: GroupingOptions) -> Column:
    return F.shiftrightunsigned(F.xxhash64(numbered.key_text_of(table, options)), 64 - ID_BITS)


def _marked_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, rows: DataFrame, earlier: Earlier
) -> tuple[Flow, int]:
    """Return the rows as `find_neighbours` takes them, and the bytes of their matched values."""
    changed = earlier.rows.where(_IS_CHANGED).select("row_id", F.lit(True).alias("is_changed"))
    marked = rows.join(hint_join(changed, earlier.changed * _KEY_BYTES), "row_id", "left")
    added = {"id": _hashed_key(table, options), "is_new": F.col("is_changed").isNotNull()}
    texts = table.with_texts(marked, table).withColumns(added)
    fetched = numbered.fetch_if_small(run, texts.select(*added, *numbered.value_names(table)), earlier.present)
    if fetched is not None:
        return LocalFlow.of(fetched, run), fetched.nbytes
    return numbered.distributed_flow(run, table, texts, *added)


def _touched_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, earlier: Earlier, neighbours: Flow
) -> DataFrame:
    """Return the new rows and those of the touched groups, with their `row_id`, `earlier_id` and `is_unchanged`."""
    # A changed row is a neighbour itself, and has a few others at most.
    size = 8 * earlier.changed * _KEY_BYTES
    ids = hint_join(neighbours.to_frame(run.spark), size)
    matched = earlier.rows.withColumn("id", _hashed_key(table, options)).join(ids, "id", "semi")
    groups = matched.select("earlier_id").union(earlier.rows.where(_IS_CHANGED).select("earlier_id"))
    present = earlier.rows.where("is_present").select("row_id", "earlier_id", "is_unchanged")
    stored = present.join(hint_join(groups, size), "earlier_id", "semi")
    touched = stored.unionByName(present.where("earlier_id IS NULL"))
    return hint_by_size(run.copy(touched, is_returned=True))
