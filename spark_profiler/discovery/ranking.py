"""The order in which a person wants to see results. It is judged on the sample, and changes no result."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.discovery.chunks import is_text, totals
from spark_profiler.discovery.column_sets import ColumnSet, members
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.names import Name, column_names, names_table, table_stem
from spark_profiler.discovery.operands import Operands
from spark_profiler.discovery.partitions import Candidate, partitions_of
from spark_profiler.discovery.spaces import Step
from spark_profiler.discovery.tables import Table
from spark_profiler.engine.arrays import count_true
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.searches import FollowsFrom

_KIND_COSTS = {Kind.INTEGER: 0, Kind.TEXT: 0.7, Kind.DATE: 1.2, Kind.TIMESTAMP: 1.5, Kind.TIMESTAMP_NTZ: 1.5}
_MEASURE_COST, _PROSE_COST, _NULL_COST, _COLUMN_COST, _DUPLICATE_COST = 4, 3, 3, 2, 1.5
_PROSE_BYTES, _NEAR_KEY_REPEATS, _PILOT_ROWS = 64, 0.05, 5000


class Traits(NamedTuple):
    """`cost` says how unlike a part of a primary key a column is."""

    name: Name
    is_prose: bool
    cost: float


def traits_of(table: Table, operands: Operands, table_name: str) -> list[Traits]:
    names, stem = column_names([column.name for column in operands.columns]), table_stem(table_name)
    found = []
    for number, (position, form, _) in enumerate(operands.all):
        values, domain, name = table.sample.arrays[number], table.domains[number], names[position]
        is_prose, is_sequence, is_scattered = _shape(values.drop_null(), domain, form, table.rows)
        cost = _COLUMN_COST + 0.5 * math.log2(1 + position) + _NULL_COST * (domain.rows < table.rows)
        is_whole = form.kind is Kind.DECIMAL and not form.scale
        cost += _PROSE_COST if is_prose else _KIND_COSTS.get(Kind.INTEGER if is_whole else form.kind, _MEASURE_COST)
        cost -= 1.5 * name.is_identifier + names_table(name, stem) + 0.7 * is_sequence
        # Scattered integers are mostly measures, such as a size in bytes.
        cost += 1.5 * (is_scattered and position > 0 and not name.is_identifier)
        found.append(Traits(name, is_prose, max(cost, 0.1 * cost + 0.3)))
    return found


def _shape(present: pa.Array, domain: Domain, form: ColumnType, rows: int) -> tuple[bool, bool, bool]:
    """Whether values are prose, or span about as many integers as there are rows, or far more."""
    if not len(present):
        return False, False, False
    if form.kind is Kind.TEXT:
        spaced = count_true(pc.match_substring_regex(present[:_PILOT_ROWS], r"\S \S"))
        is_long = pc.mean(pc.binary_length(present)).as_py() > _PROSE_BYTES
        return is_long or 2 * spaced > min(len(present), _PILOT_ROWS), False, False
    if is_text(present) or form.kind is not Kind.INTEGER:
        return False, False, False
    span = domain.high - domain.low + 1
    return False, 0.9 * rows <= span <= 1.1 * rows, span > 20 * rows


def key_cost(traits: list[Traits], columns: ColumnSet, errors: int) -> float:
    """How unlike a primary key these columns are. The likely one has the least cost."""
    return sum(traits[column].cost for column in members(columns)) + _DUPLICATE_COST * bool(errors)


def rank_dependencies(table: Table, found: Mapping[Candidate, int], step: Step) -> dict[Candidate, FollowsFrom | None]:
    """The telling ones first: a small determinant whose values repeat, and a dependent that is hard to guess."""
    sample, repeats = table.sample, {}
    for determinant, groups in partitions_of(sample, {determinant for determinant, _ in found}, table.order):
        step("Ranking")
        # A sample has both rows of a pair with the square of its share.
        repeats[determinant] = min((len(groups.rows) - groups.size) * table.rows / max(sample.rows, 1) ** 2, 1)
    varied = {c: 1 - totals(sample.labels([c])).max(initial=0) / max(sample.rows, 1) for c in sample.arrays}

    def follows_from(determinant: ColumnSet) -> FollowsFrom | None:
        return "constant" if not determinant else "key" if repeats[determinant] <= _NEAR_KEY_REPEATS else None

    def order(candidate: Candidate) -> tuple[object, ...]:
        determinant, dependent = candidate
        gain = 1 - found[candidate] / table.rows / (varied[dependent] or 1)
        telling = repeats[determinant] * max(gain, 0) / 4 ** determinant.bit_count()
        return bool(follows_from(determinant)), -round(telling, 2 + determinant.bit_count()), *candidate

    return {candidate: follows_from(candidate[0]) for candidate in sorted(found, key=order)}
