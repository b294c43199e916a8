"""Group ids, and the list of those that changed.

An id is a hash of its group's first canonical row, so it needs no counter that a saved result could lose. Under
`previous` it also hashes that table's keys and ids, so a row that gave one id never gives the same one again.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_by_size
from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.candidates import repartition_by_work
from spark_profiler.fuzzy.grouping.earlier import Earlier
from spark_profiler.fuzzy.grouping.runner import Grouped
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.master.succession import find_heirs
from spark_profiler.fuzzy.outputs import GROUP_ID, PREVIOUS_GROUP_ID
from spark_profiler.model.errors import RequestError
from spark_profiler.sources.rows import Rows

# Among a billion groups, the chance that two share 80 bits is below one in a million.
_HEX_DIGITS = 20
_ID_BYTES = 32
_TASK_ROWS = 500_000


def first_id(canonical_key: Column) -> Column:
    """Return the id of a group that has no history, from the text of its canonical row's key."""
    # The letter keeps spreadsheets and CSV readers from taking an id for a number.
    return F.concat(F.lit("g"), F.substring(F.sha2(canonical_key.cast("binary"), 256), 1, _HEX_DIGITS))


def with_first_ids(grouped: Grouped, key: KeyColumn) -> Grouped:
    """Add the `group_id` to groups that have no history."""
    columns = grouped.columns.withColumn("group_id", first_id(key.as_text("key_out")))
    return grouped._replace(columns=columns, size=grouped.size + grouped.rows * _ID_BYTES)


def with_inherited_ids(run: Run, grouped: Grouped, key: KeyColumn, earlier: Earlier, fingerprint: int) -> Grouped:
    """Add the `earlier_id` and the `group_id`. A group that `is_kept` as it was has no rival for its id."""
    run.step("Passing on the ids")
    columns = grouped.columns
    if "is_kept" not in columns.columns:  # All rows were grouped anew.
        known = earlier.rows.where("is_present").select("row_id", "earlier_id", "is_unchanged")
        columns = run.copy(columns.join(known, "row_id").withColumn("is_kept", F.lit(False)), is_returned=True)
    contested = columns.where("earlier_id IS NOT NULL AND NOT is_kept")
    heirs = run.copy(_heirs(contested, grouped.rows, key), is_returned=True)
    joined = columns.withColumn("group", key.as_text("key_out")).join(hint_by_size(heirs), "group", "left")
    # The values count too, since a key that was freed may be given to someone else.
    values = [name for name in columns.columns if name.startswith("clean")]
    new_id = first_id(F.concat_ws(":", F.lit(str(fingerprint)), content("group", *values)))
    group_id = F.coalesce(F.when(F.col("is_kept"), F.col("earlier_id")), "id", new_id)
    size = grouped.size + 2 * grouped.rows * _ID_BYTES
    return grouped._replace(columns=joined.withColumn("group_id", group_id), size=size)


def _heirs(contested: DataFrame, rows: int, key: KeyColumn) -> DataFrame:
    """Return each `group` that inherits, with its `id`. Most rows win, then most unchanged rows, then the least key."""
    by_id = repartition_by_work(contested, rows, _TASK_ROWS, "earlier_id")
    overlaps = by_id.groupBy(F.col("earlier_id").alias("id"), key.as_text("key_out").alias("group")).agg(
        F.count("*").alias("rows"), F.count_if("is_unchanged").alias("unchanged"), F.min("row_id").alias("first")
    )
    by_contest = repartition_by_work(_with_contests(overlaps), rows, _TASK_ROWS, "contest")
    ordered = by_contest.sortWithinPartitions(F.desc("rows"), F.desc("unchanged"), "first")
    return ordered.select("group", "id").mapInArrow(find_heirs, "group string, id string")


def _with_contests(overlaps: DataFrame) -> DataFrame:
    """Give overlaps that depend on each other one `contest`, so that one task decides them.

    That is the group in a plain merge, and the id in a plain split. The few that are part of both share NULL.
    """
    of_id, of_group = Window.partitionBy("id"), Window.partitionBy("group")
    overlaps = overlaps.withColumn("heirs", F.count("*").over(of_id))
    overlaps = overlaps.withColumns(
        {"is_merge": F.max("heirs").over(of_group) == 1, "ancestors": F.count("*").over(of_group)}
    )
    is_split = F.max("ancestors").over(of_id) == 1
    return overlaps.withColumn("contest", F.when(F.col("is_merge"), F.col("group")).when(is_split, F.col("id")))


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
