"""The states that a mergeable profile or a history stores, from their bytes to a column's results."""

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from spark_profiler.engine.columns import Columns
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.analyzers.registry import DEFAULT_REQUESTS, with_ids
from spark_profiler.profiling.mergeable import StoredColumn, merge_tables, pack_states
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile
from spark_profiler.profiling.sketches.summaries import Summary
from spark_profiler.profiling.state import ColumnState

SOURCE = SourceInfo(TableName("t"))
SAMPLES = [pa.array([1, 2, 2, None]), pa.array([0.5, float("nan")]), pa.array(["ab", "é-1", "", None])]


def _plan(values: pa.Array) -> ColumnPlan:
    (column,) = Columns(StructType([StructField("x", from_arrow_type(values.type))])).all
    return ColumnPlan(column, with_ids(DEFAULT_REQUESTS), False, False)


PLANS = list(map(_plan, SAMPLES))


def parse(data: bytes) -> None:
    """The first byte picks the column's type, and the rest is its state."""
    plan = PLANS[sum(data[:1]) % len(PLANS)]
    table = TableProfile(SOURCE, 1, (ColumnProfile(plan.column, 1, ()),), states=pack_states([StoredColumn(data[1:])]))
    merge_tables([table, table], [plan], SOURCE)


def seeds() -> list[bytes]:
    found = []
    for number, (values, plan) in enumerate(zip(SAMPLES, PLANS, strict=True)):
        state = ColumnState().update(values, plan)
        overflowed = ColumnState(state.count, state.nulls, 0, Summary.of(state.values, plan))
        found += [bytes([number]) + one.to_bytes() for one in (state, overflowed)]
    return found
