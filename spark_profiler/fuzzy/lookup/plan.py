"""What a lookup settles before it looks for pairs: how the rows of each side become records."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.session import result_limit
from spark_profiler.fuzzy.flows import LocalFlow, SparkFlow
from spark_profiler.fuzzy.local import distinct_records, fetch_small
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import StandIns, known_stand_ins, search_for_stand_ins, search_in_arrays
from spark_profiler.model.value_kinds import ColumnKind, Kinds

_WRITTEN_IN_OWN_WAYS = ("date", "number", "coordinate")
_SMALL_ROW_BYTES = 4000


class Reading(NamedTuple):
    """How one table's values are read: the `stand_ins` of its matched columns, and the `kinds` of the fuzzy ones."""

    stand_ins: Sequence[StandIns]
    kinds: Kinds


class Plan(NamedTuple):
    """How each side is read. `shared` has the stand-ins that were found in each matched column, on either side."""

    inputs: Reading
    references: Reading
    shared: Sequence[list[str]]


class FetchedSide(NamedTuple):
    """The `id`, the `signature` and the matched values of each row of a small table, in this process."""

    table: MatchedTable
    rows: pa.RecordBatch

    def shared_stand_ins(self, known: StandIns) -> list[list[str]]:
        return search_in_arrays(self.rows.columns[2:], self.table.on, known)

    def infer_kinds(self) -> Kinds:
        return self.table.infer_kinds(LocalFlow.of(self.rows))

    def records(self, other: MatchedTable, reading: Reading) -> pa.RecordBatch:
        ids, signatures, *values = self.rows.columns
        return distinct_records(ids.to_numpy(), signatures, values, self.table.normaliser(other, *reading))


class Side(NamedTuple):
    """A table, and repeatable `rows` of it that have m0, m1 and so on, and their `signature`."""

    table: MatchedTable
    rows: DataFrame

    def shared_stand_ins(self, known: StandIns) -> list[list[str]]:
        return search_for_stand_ins(self.rows, self.table.on, known)

    def infer_kinds(self) -> Kinds:
        values = (f"binary({name}) AS {name}" for name in self.table.value_names)
        return self.table.infer_kinds(SparkFlow.of(self.rows.selectExpr(*values)))

    def records(self, other: MatchedTable, reading: Reading) -> DataFrame:
        return self.table.records(self.rows, other, *reading).withColumn("id", F.xxhash64("signature"))

    def fetch(self, most_rows: int) -> FetchedSide | None:
        """Bring the matched values to this process, unless they turn out to be too many."""
        columns = self.rows.selectExpr("xxhash64(signature) AS id", "signature", *self.table.value_names)
        fitting = result_limit(columns.sparkSession) / 2 / _SMALL_ROW_BYTES
        rows = fetch_small(columns, int(min(most_rows, fitting)), _SMALL_ROW_BYTES)
        return None if rows is None else FetchedSide(self.table, rows)


def make_plan(ours: Side | FetchedSide, theirs: Side | FetchedSide) -> Plan:
    """Find the stand-ins and kinds. The reference's records must not depend on the input, or no index would last."""
    known = known_stand_ins(ours.table.options, may_be_codes=len(ours.table.on) == 1)
    own_shared, their_shared = ours.shared_stand_ins(known), theirs.shared_stand_ins(known)
    shared = [sorted({*own, *values}) for own, values in zip(own_shared, their_shared, strict=True)]
    own_kinds = kinds = theirs.infer_kinds()
    if any(kind.name in _WRITTEN_IN_OWN_WAYS for kind in kinds):
        own_kinds = list(map(_with_own_form, kinds, ours.infer_kinds()))
    inputs = Reading(list(map(known.including, shared)), own_kinds)
    return Plan(inputs, Reading(list(map(known.including, their_shared)), kinds), shared)


def _with_own_form(kind: ColumnKind, own: ColumnKind) -> ColumnKind:
    """Unlike the reference, the input may put the day first, have a decimal comma, or begin with a longitude."""
    has_own_form = kind.name in _WRITTEN_IN_OWN_WAYS and own.name == kind.name and own.form
    return replace(kind, form=own.form) if has_own_form else kind
