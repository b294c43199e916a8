"""A grouping's result: the table's rows, with the columns of SSIS joined to them when they are read."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.runner import group_rows
from spark_profiler.fuzzy.outputs import KEY_IN, KEY_OUT, SCORE, GroupingNote, with_note
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingOptions
from spark_profiler.model.sources import Stability


def group(run: Run, table: MatchedTable, options: GroupingOptions) -> DataFrame:
    key = None if options.key is None else table.aliases[table.plain_positions([options.key])[0]]
    added = [KEY_IN, KEY_OUT, SCORE, *(f"{table.names[p]}_clean" for p in table.matched), *table.similarity_names]
    table.check_free(added, "rename or drop the table's own, and match on each column once")

    run.step("Reading")
    rows = _with_row_ids(run, table, key, options)
    grouped = group_rows(run, table, options, rows)
    joined = rows.join(hint_join(grouped.columns, grouped.size), "row_id")
    result = joined.select(*table.aliases, *grouped.columns.columns[1:], *table.raw_columns())
    note = GroupingNote(grouped.rule, added, options.stand_ins, options.detect_stand_ins)
    result = with_note(result.toDF(*table.names, *added, *table.raw_columns()), SCORE, note)
    return table.to_result(result, stability=Stability.DURABLE)


def _with_row_ids(run: Run, table: MatchedTable, key: str | None, options: GroupingOptions) -> DataFrame:
    """Return durable rows with a unique `row_id`. Without a key, only a copy can tell equal rows apart."""
    if not key:
        return run.copy(table.frame.withColumn("row_id", F.monotonically_increasing_id()), is_returned=True)
    rows = table.durable(run)
    for value, count in rows.groupBy(key).count().where(f"count > 1 OR {key} IS NULL").limit(1).collect():
        problem = "is NULL" if value is None else "has one value"
        raise RequestError(
            f"The key {options.key!r} {problem} in {count:,} of the rows; name a unique column, or leave it out."
        )
    return rows.withColumn("row_id", F.col(key))
