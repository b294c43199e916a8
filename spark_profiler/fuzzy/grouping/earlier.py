"""An earlier grouping, lined up with the table as it is now."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_profiler.fuzzy.outputs import NearMiss
from spark_profiler.model.grouping import GroupingRule


class Earlier(NamedTuple):
    """`rows` is durable, and has one row for each key of either table.

    It has today's columns and `is_present`. `earlier_id` is NULL for a new row, `is_unchanged` says that the matched
    values are the same, and `is_decided` that a decision named the row. `rule` is None unless the earlier groups still
    hold for unchanged rows. If they do, `rows` also has `earlier_canonical`, `earlier_score`, earlier_s0 and so on.

    Attributes:
        present: The number of rows that the table has now.
        changed: The number of those that are new, changed or decided, and of those that have gone.
        members: The number of earlier rows that were not canonical.
    """

    rows: DataFrame
    rule: GroupingRule | None
    present: int
    changed: int
    members: int
    near_misses: Sequence[NearMiss]
