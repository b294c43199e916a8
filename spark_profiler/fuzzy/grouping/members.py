"""Who is in which group, as DataFrames. Rows go by `key`, the bytes of their key's text, since that fits any type."""

from msgspec import Struct
from pyspark.sql import DataFrame

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.pipeline import score_names
from spark_profiler.fuzzy.records import MatchedTable

KEY_BYTES = 100
"""About what a key takes in a table that is broadcast."""


class Members(Struct, frozen=True):
    """`frame` has each row that is not canonical: its `key`, the `canonical` key, its `score`, and s0, s1 and so on.

    There are about `count` of them, and a row's key and matched values have about `row_bytes`.
    """

    frame: DataFrame
    count: int
    row_bytes: int

    @property
    def size(self) -> int:
        return self.count * (2 * KEY_BYTES + self.row_bytes)

    def with_groups(self, rows: DataFrame) -> DataFrame:
        """Add the `group_key` of each row, which is the key of its canonical row."""
        groups = hint_join(self.frame.select("key", "canonical"), self.size)
        return rows.join(groups, "key", "left").selectExpr(*rows.columns, "coalesce(canonical, key) AS group_key")


def with_canonical_rows(run: Run, table: MatchedTable, rows: DataFrame, members: Members) -> DataFrame:
    """Add the scores, and the canonical row's `key`, `row_id` and values, as `group_key`, `key_out`, clean0 and so on.

    Only the members' columns are copied. They are joined to the table's rows when those are read.
    """
    values = {"group_key": "key", "key_out": "row_id"}
    values |= {f"clean{number}": table.aliases[position] for number, position in enumerate(table.matched)}
    canonical = rows.selectExpr("key AS canonical", *(f"{own} AS {name}" for name, own in values.items()))
    moved = run.copy(canonical.join(hint_join(members.frame, members.size), "canonical"), is_returned=True)
    joined = rows.join(hint_join(moved, members.size), "key", "left")
    taken = (f"if(canonical IS NULL, {own}, {name}) AS {name}" for name, own in values.items())
    scores = (f"coalesce({name}, 1D) AS {name}" for name in score_names(len(table.fuzzy)))
    return joined.selectExpr(*rows.columns, "row_id AS key_in", *taken, *scores)
