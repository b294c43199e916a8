"""The two scans as Spark jobs. Spark moves the data, and the functions here hand it to the algorithms."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import Batches, gather, opened, sealed
from spark_profiler.engine.lanes import Lanes
from spark_profiler.engine.materialise import materialise
from spark_profiler.engine.sort_keys import decode_bytes
from spark_profiler.model.columns import ColumnType
from spark_profiler.model.values import to_text
from spark_profiler.profiling.batches import ROWS, column_pieces, fold_states
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.settling import Draft, draft
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import TALLIES, Answer, Check, Part, Tallier, conclude, thin

_PARCEL_SCHEMA = pa.schema([("column", pa.int32()), ("parcel", pa.binary())])
_PARCELS = from_arrow_schema(_PARCEL_SCHEMA)
_TALLIES = from_arrow_schema(TALLIES)
_LABEL = ("column", "part", "slot")
_SEND_BYTES = 4 << 20


def first_scan(selected: DataFrame, plans: Sequence[ColumnPlan]) -> tuple[int, list[Draft]]:
    """The row count and a draft per column. States are merged and finished in Spark, not on the driver."""
    states = _map_columns(selected, plans, partial(_states, plans), _PARCELS)
    # Sorting the states too makes even the estimates the same on every run.
    by_column = states.repartition("column").sortWithinPartitions("column", "parcel")
    found = {
        row.column: opened(row.parcel) for row in by_column.mapInArrow(partial(_drafts, plans), _PARCELS).collect()
    }
    return found.get(ROWS, 0), [found.get(i) or draft(ColumnState(), plan) for i, plan in enumerate(plans)]


def _map_columns(
    selected: DataFrame, plans: Sequence[ColumnPlan], work: Callable[[Batches], Batches], schema: StructType
) -> DataFrame:
    lanes, packed = Lanes.pack(selected.columns, [plan.column for plan in plans])
    return selected.selectExpr(*packed).mapInArrow(lambda batches: work(lanes.unpack(batches)), schema)


def _states(plans: Sequence[ColumnPlan], batches: Batches) -> Batches:
    return _parcels((index, state.to_bytes()) for index, state in fold_states(batches, plans))


def _drafts(plans: Sequence[ColumnPlan], batches: Batches) -> Batches:
    def finished() -> Iterator[tuple[int, bytes]]:
        parcels = ((c, p) for batch in batches for c, p in zip(batch[0].to_pylist(), batch[1], strict=True))
        for index, group in groupby(parcels, key=itemgetter(0)):
            states = (ColumnState.from_bytes(parcel.as_py()) for _, parcel in group)
            if index == ROWS:
                yield index, sealed(sum(state.count for state in states))
            else:
                merged = reduce(partial(ColumnState.merge, plan=plans[index]), states)
                yield index, sealed(draft(merged, plans[index]))

    return _parcels(finished())


def summed_tallies(selected: DataFrame, plans: Sequence[ColumnPlan], checks: Sequence[Check]) -> DataFrame:
    """The verifying scan."""
    tallies = _map_columns(selected, plans, partial(_tallies, plans, checks), _TALLIES)
    return tallies.groupBy(*_LABEL, "key").agg(F.sum("count").alias("count"))


def answers_from(totals: DataFrame, checks: Sequence[Check]) -> tuple[list[dict[tuple[int, int], Answer]], DataFrame]:
    """The answers per column, and the summed tallies. Those are kept if a list may be too long for the driver."""
    if any(check.may_be_cut for check in checks):
        totals = materialise(totals, "A list of this many values", "raise the threshold of ValueDistribution")
    by_index = dict(enumerate(checks))
    thinned = totals.sortWithinPartitions(*_LABEL).mapInArrow(partial(thin, checks=by_index), _TALLIES)
    by_label = thinned.repartition(*_LABEL).sortWithinPartitions(*_LABEL, "key")
    answers: list[dict[tuple[int, int], Answer]] = [{} for _ in checks]
    for row in by_label.mapInArrow(partial(_answers, by_index), _PARCELS).collect():
        part, slot, answer = opened(row.parcel)
        answers[row.column][part, slot] = answer
    return answers, totals


def _tallies(plans: Sequence[ColumnPlan], checks: Sequence[Check], batches: Batches) -> Batches:
    talliers = list(map(Tallier, range(len(plans)), plans, checks))
    for gathered in gather(batches):
        for index, tallier in enumerate(talliers):
            for piece in column_pieces(gathered, index):
                yield from pa.Table.from_batches(list(tallier.tally(piece))).combine_chunks().to_batches()


def _answers(checks: Mapping[int, Check], batches: Batches) -> Batches:
    return _parcels((label[0], sealed((*label[1:], answer))) for label, answer in conclude(batches, checks))


def whole_list(totals: DataFrame, index: int, floor: int, column: ColumnType) -> DataFrame:
    """Every listed value of one column as text, with its count."""
    is_listed = (F.col("column") == index) & (F.col("part") == int(Part.VALUES)) & (F.col("count") > floor)
    return (
        totals.where(is_listed)
        .select("key", "count")
        .mapInArrow(partial(_spelled, column), "value string, count bigint")
    )


def _spelled(column: ColumnType, batches: Batches) -> Batches:
    for batch in batches:
        values = list(map(to_text, decode_bytes(batch["key"].to_pylist(), column)))
        yield pa.RecordBatch.from_pydict({"value": pa.array(values, pa.string()), "count": batch["count"]})


def _parcels(items: Iterable[tuple[int, bytes]]) -> Batches:
    held, size = [], 0
    for index, parcel in items:
        held.append({"column": index, "parcel": parcel})
        if (size := size + len(parcel)) >= _SEND_BYTES:
            yield pa.RecordBatch.from_pylist(held, _PARCEL_SCHEMA)
            held, size = [], 0
    if held:
        yield pa.RecordBatch.from_pylist(held, _PARCEL_SCHEMA)
