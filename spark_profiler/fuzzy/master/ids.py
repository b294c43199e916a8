"""Group ids, and the list of those that changed.

An id is a hash of its group's first canonical row, so it needs no counter that a saved result could lose. Under
`previous` it also hashes that table's keys and ids, so a row that gave one id never gives the same one again.
"""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_join, repartition_by_work
from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.members import KEY_BYTES
from spark_profiler.fuzzy.grouping.runner import Grouped
from spark_profiler.fuzzy.master.succession import find_heirs
from spark_profiler.fuzzy.outputs import GROUP_ID, PREVIOUS_GROUP_ID
from spark_profiler.model.errors import RequestError
from spark_profiler.sources.rows import Rows

# Among a billion groups, the chance that two share 80 bits is below one in a million.
_HEX_DIGITS = 20
_TASK_ROWS = 500_000


def first_id_sql(canonical_key: str) -> str:
    """Return the id of a group that has no history, from the text of its canonical row's key."""
    # The letter keeps spreadsheets and CSV readers from taking an id for a number.
    return f"concat('g', substring(sha2(binary({canonical_key}), 256), 1, {_HEX_DIGITS}))"


def with_first_ids(rows: DataFrame) -> DataFrame:
    """Add the `group_id` to groups that have no history."""
    return rows.selectExpr("*", f"{first_id_sql('group_key')} AS group_id")


def with_inherited_ids(run: Run, rows: DataFrame, grouped: Grouped, fingerprint: int) -> DataFrame:
    """Add the `group_id` to rows that have their `earlier_id`. A group that was not formed again keeps its id."""
    run.step("Passing on the ids")
    contested, count = rows.where("earlier_id IS NOT NULL"), grouped.rows
    if grouped.regrouped is not None:
        count = grouped.regrouped.count()
        contested = contested.join(hint_join(grouped.regrouped, count * KEY_BYTES), "key", "semi")
    heirs = run.copy(_heirs(contested, count).selectExpr("*", "true AS is_contested"), is_returned=True)
    joined = rows.join(hint_join(heirs, count * KEY_BYTES), "group_key", "left")
    # The values count too, since a key that was freed may be given to someone else.
    values = content("group_key", *(name for name in rows.columns if name.startswith("clean")))
    joined = joined.withColumn("origin", F.concat_ws(":", F.lit(str(fingerprint)), values))
    return joined.selectExpr("*", f"coalesce(if(is_contested, id, earlier_id), {first_id_sql('origin')}) AS group_id")


def _heirs(contested: DataFrame, rows: int) -> DataFrame:
    """Return each `group_key` with the `id` that it gets. Most rows win, then unchanged rows, then the least key."""
    by_id = repartition_by_work(contested, rows, _TASK_ROWS, "earlier_id")
    overlaps = by_id.groupBy(F.col("earlier_id").alias("id"), "group_key").agg(
        F.count("*").alias("rows"), F.count_if("is_unchanged").alias("unchanged"), F.min("row_id").alias("first")
    )
    by_contest = repartition_by_work(_with_contests(overlaps), rows, _TASK_ROWS, "contest")
    ordered = by_contest.sortWithinPartitions(F.desc("rows"), F.desc("unchanged"), "first")
    return ordered.select("group_key", "id").mapInArrow(find_heirs, "group_key binary, id string")


def _with_contests(overlaps: DataFrame) -> DataFrame:
    """Give overlaps that depend on each other one `contest`, so that one task decides them.

    That is the group in a plain merge, and the id in a plain split. The few that are part of both share NULL.
    """
    of_id, of_group = Window.partitionBy("id"), Window.partitionBy("group_key")
    overlaps = overlaps.withColumn("heirs", F.count("*").over(of_id))
    overlaps = overlaps.withColumns(
        {"is_merge": F.max("heirs").over(of_group) == 1, "ancestors": F.count("*").over(of_group)}
    )
    is_split = F.max("ancestors").over(of_id) == 1
    contest = F.when(F.col("is_merge"), F.col("group_key")).when(is_split, F.col("id").cast("binary"))
    return overlaps.withColumn("contest", contest)


def list_changes(groups: Rows) -> DataFrame:
    """Return how many `rows` went from each `old_id` to another `new_id`, and what kind of `change` that is."""
    if PREVIOUS_GROUP_ID not in groups.names or GROUP_ID not in groups.names:
        raise RequestError(
            f"These rows lack {GROUP_ID} or {PREVIOUS_GROUP_ID}, so they have no changes to list; pass the result of"
            " a fuzzy_group that was given previous."
        )
    ids = (F.expr(groups.as_text(position)) for position in groups.positions([PREVIOUS_GROUP_ID, GROUP_ID]))
    rows = groups.frame.select(*ids).toDF("old_id", "new_id").where("old_id IS NOT NULL")
    counted = rows.groupBy("old_id", "new_id").agg(F.count("*").alias("rows"))
    # An id that is still in use has kept some of its own rows.
    keeps_rows = F.expr("old_id = new_id")
    lives_on, is_old = (F.max(keeps_rows).over(Window.partitionBy(name)) for name in ("old_id", "new_id"))
    change = F.when(~lives_on, "merge").when(is_old, "move").otherwise("split")
    return counted.select(change.alias("change"), "old_id", "new_id", "rows").where(~keeps_rows)
