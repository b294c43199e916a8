"""An earlier grouping, lined up with the table as it is now."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_profiler.fuzzy.outputs import NearMiss
from spark_profiler.model.grouping import GroupingRule


class Earlier(NamedTuple):
    """`rows` is durable, and has one row for each key of either table.

    Its columns are `row_id`, `is_present`, `earlier_id`, which is NULL for a new row, `is_unchanged`, and `is_decided`,
    which says that a decision named the row. `rule` is None unless the earlier groups still hold for unchanged rows.
    If they do, `rows` also has the earlier `key_in`, `key_out`, `score`, clean0, s0 and so on.

    Attributes:
        present: The number of rows that the table has now.
        changed: The number of those that are new, changed or decided, and of those that have gone.
    """

    rows: DataFrame
    rule: GroupingRule | None
    present: int
    changed: int
    near_misses: Sequence[NearMiss]
