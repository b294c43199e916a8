"""The two scans as Spark jobs. Spark moves the data, and the functions here hand it to the algorithms."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from spark_profiler.engine.batches import MOST_TASKS, Batches, deserialise, serialise
from spark_profiler.engine.packing import PackedColumns
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import is_local
from spark_profiler.engine.sort_keys import decode_bytes
from spark_profiler.model.columns import Column, ColumnType
from spark_profiler.model.groups import too_many_groups
from spark_profiler.model.values import to_text
from spark_profiler.profiling.batches import DOUBT, ROWS, Slot, fold_states, slot_pieces
from spark_profiler.profiling.groups import TOTAL, Grouping
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.settling import Draft, draft
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import TALLIES, Answer, Answers, Check, Part, Tallier, conclude, thin
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.tasks import FileScan, Work

_PARCEL_SCHEMA = pa.schema([("column", pa.int32()), ("group", pa.binary()), ("parcel", pa.binary())])
PARCELS = from_arrow_schema(_PARCEL_SCHEMA)
_TALLIES = from_arrow_schema(TALLIES)
_LABEL = ("column", "part", "slot")
_SEND_BYTES = 4 << 20
_FAN_IN = math.isqrt(MOST_TASKS)


class Selected(NamedTuple):
    """A column for each plan, and then those of the grouping. With `files`, tasks read those in place of the frame."""

    frame: DataFrame
    plans: Sequence[ColumnPlan]
    grouping: Grouping = Grouping()
    files: FileScan | None = None

    @property
    def columns(self) -> list[Column]:
        return [*(plan.column for plan in self.plans), *self.grouping.columns]

    def only(self, indexes: Sequence[int], is_grouped: bool) -> "Selected":
        names, kept = self.frame.columns, [*indexes, *list(range(len(self.plans), len(self.columns))) * is_grouped]
        return Selected(
            self.frame.select(*(names[index] for index in kept)),
            [self.plans[index] for index in indexes],
            self.grouping if is_grouped else Grouping(),
            self.files and self.files._replace(columns=[self.files.columns[index] for index in kept]),
        )

    def mapped(self, work: Work, schema: StructType) -> DataFrame:
        if self.files:
            return self.files.mapped(work, schema, len(self.grouping.columns))
        (lanes, packed), band = PackedColumns.pack(self.frame.columns, self.columns), range(len(self.plans))
        rows = self.frame.selectExpr(*packed).coalesce(MOST_TASKS)
        return rows.mapInArrow(lambda batches: work(band, lanes.unpack(batches)), schema)


def scanned_states(selected: Selected, with_total: bool = True) -> DataFrame:
    """The tasks' states, as PARCELS. No slot has so many that merging them would hold up a cluster."""
    states = selected.mapped(partial(_states, selected.plans, selected.grouping, with_total), PARCELS)
    if is_local(states.sparkSession):
        return states
    keys = ["column", "group", "tasks"]
    shuffled = states.withColumn("tasks", F.expr(f"spark_partition_id() div {_FAN_IN}")).repartition(*keys)
    return shuffled.sortWithinPartitions(*keys, "parcel").mapInArrow(partial(_fewer_states, selected.plans), PARCELS)


def first_scan(selected: Selected) -> tuple[dict[bytes, int], dict[Slot, Draft]]:
    """The rows of each group, and a draft per slot. States are merged and finished in Spark, not on the driver."""
    plans, most = selected.plans, selected.grouping.most
    # Sorting the states too makes even the estimates the same on every run.
    by_slot = scanned_states(selected).repartition("column", "group").sortWithinPartitions("column", "group", "parcel")
    finished = by_slot.mapInArrow(partial(_drafts, plans), PARCELS)
    if most:  # each task may have seen few groups, and all together too many
        finished = finished.repartition(1).sortWithinPartitions("column").limit((most + 1) * (len(plans) + 1) + 1)
    found = {Slot(bytes(row.group), row.column): deserialise(row.parcel) for row in finished.collect()}
    if doubts := [slot.group.decode() for slot in found if slot.column == DOUBT]:
        raise DirectReadUnsupported(min(doubts))
    if len({slot.group for slot in found}) > most + 1:
        raise too_many_groups(most)
    rows = {TOTAL: 0} | {slot.group: count for slot, count in found.items() if slot.column == ROWS}
    slots = (Slot(group, index) for group in rows for index in range(len(plans)))
    return rows, {slot: found.get(slot) or draft(ColumnState(), plans[slot.column]) for slot in slots}


def _states(
    plans: Sequence[ColumnPlan], grouping: Grouping, with_total: bool, band: range, batches: Batches
) -> Batches:
    """A doubt is sent as a result, since Spark would log a failed task and run it again."""
    states = fold_states(batches, plans[band.start : band.stop], grouping, with_total)
    try:
        yield from parcels(
            (Slot(group, ROWS if column == ROWS else band[column]), state.to_bytes())
            for (group, column), state in states
            if column != ROWS or not band.start
        )
    except DirectReadUnsupported as doubt:
        yield from parcels([(Slot(str(doubt).encode(), DOUBT), ColumnState().to_bytes())])


def _fewer_states(plans: Sequence[ColumnPlan], batches: Batches) -> Batches:
    return parcels((slot, state.to_bytes()) for slot, state in merged_states(batches, plans))


def merged_states(batches: Batches, plans: Sequence[ColumnPlan]) -> Iterator[tuple[Slot, ColumnState]]:
    """One for each slot, from parcels that are sorted by slot."""
    rows = (row for batch in batches for row in zip(batch[0].to_pylist(), batch[1].to_pylist(), batch[2], strict=True))
    for (index, group), own in groupby(rows, key=itemgetter(0, 1)):
        states = (ColumnState.from_bytes(parcel.as_py()) for *_, parcel in own)
        yield Slot(group, index), reduce(partial(ColumnState.merge, plan=plans[max(index, 0)]), states)


def _drafts(plans: Sequence[ColumnPlan], batches: Batches) -> Batches:
    return parcels(
        (slot, serialise(state.count if slot.column < 0 else draft(state, plans[slot.column])))
        for slot, state in merged_states(batches, plans)
    )


def verifying_scan(run: Run, selected: Selected, checks: Mapping[Slot, Check]) -> tuple[dict[Slot, Answers], DataFrame]:
    """The answers, and the summed tallies, whose `column` is the number of the check."""
    indexes = sorted({slot.column for slot in checks})
    few = selected.only(indexes, is_grouped=any(slot.group != TOTAL for slot in checks))
    renumbered = {Slot(slot.group, indexes.index(slot.column)): check for slot, check in checks.items()}
    tallies = few.mapped(partial(_tallies, few.plans, few.grouping, renumbered), _TALLIES)
    totals = tallies.groupBy(*_LABEL, "key").agg(F.sum("count").alias("count"))
    answers, totals = answers_from(run, totals, list(checks.values()))
    return dict(zip(checks, answers, strict=True)), totals


def answers_from(
    run: Run, totals: DataFrame, checks: Sequence[Check]
) -> tuple[list[dict[tuple[int, int], Answer]], DataFrame]:
    """The answers per column, and the summed tallies. Those are kept if a list may be too long for the driver."""
    if any(check.may_be_cut for check in checks):
        totals = run.copy(totals)
    by_index = dict(enumerate(checks))
    thinned = totals.sortWithinPartitions(*_LABEL).mapInArrow(partial(thin, checks=by_index), _TALLIES)
    by_label = thinned.repartition(*_LABEL).sortWithinPartitions(*_LABEL, "key")
    answers: list[dict[tuple[int, int], Answer]] = [{} for _ in checks]
    for row in by_label.mapInArrow(partial(_answers, by_index), PARCELS).collect():
        part, slot, answer = deserialise(row.parcel)
        answers[row.column][part, slot] = answer
    return answers, totals


def _tallies(
    plans: Sequence[ColumnPlan], grouping: Grouping, checks: Mapping[Slot, Check], band: range, batches: Batches
) -> Batches:
    talliers = {
        Slot(slot.group, band.index(slot.column)): Tallier(number, plans[slot.column], checks[slot])
        for number, slot in enumerate(checks)
        if slot.column in band
    }
    with suppress(DirectReadUnsupported):  # the witnesses will show that rows are missing
        for slot, piece in slot_pieces(batches, len(band), grouping, talliers):
            yield from pa.Table.from_batches(list(talliers[slot].tally(piece))).combine_chunks().to_batches()


def _answers(checks: Mapping[int, Check], batches: Batches) -> Batches:
    return parcels(
        (Slot(TOTAL, label[0]), serialise((*label[1:], answer))) for label, answer in conclude(batches, checks)
    )


def whole_list(run: Run, totals: DataFrame, index: int, floor: int, column: ColumnType) -> DataFrame:
    """Every listed value of one column as text, with its count."""
    is_listed = (F.col("column") == index) & (F.col("part") == int(Part.VALUES)) & (F.col("count") > floor)
    listed = run.copy(totals.where(is_listed).select("key", "count"), is_returned=True)
    return listed.mapInArrow(partial(_spelled, column), "value string, count bigint")


def _spelled(column: ColumnType, batches: Batches) -> Batches:
    for batch in batches:
        values = list(map(to_text, decode_bytes(batch["key"].to_pylist(), column)))
        yield pa.RecordBatch.from_pydict({"value": pa.array(values, pa.string()), "count": batch["count"]})


def parcels(items: Iterable[tuple[Slot, bytes]]) -> Batches:
    held, size = [], 0
    for slot, parcel in items:
        held.append({"column": slot.column, "group": slot.group, "parcel": parcel})
        if (size := size + len(parcel)) >= _SEND_BYTES:
            yield pa.RecordBatch.from_pylist(held, _PARCEL_SCHEMA)
            held, size = [], 0
    if held:
        yield pa.RecordBatch.from_pylist(held, _PARCEL_SCHEMA)
