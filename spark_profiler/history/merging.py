"""Profiles that carry their states, and so merge without their rows, and without Spark."""

import zlib
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from spark_profiler.history.combining import combine
from spark_profiler.history.formats import Formats, joined
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.profiling.state import ColumnState, using_stored_states

FORMAT_VERSION = 1


class Kept(Struct, frozen=True, array_like=True):
    """One column's state, and the formats of its pattern requests if it overflowed."""

    state: bytes
    formats: Sequence[Formats] = ()


def packed(columns: Sequence[Kept]) -> bytes:
    return bytes([FORMAT_VERSION]) + zlib.compress(msgspec.msgpack.encode(columns), 1)


def merged(tables: Sequence[TableProfile], plans: Sequence[ColumnPlan], source: SourceInfo) -> TableProfile:
    """The tables have the columns of the plans, in any order."""
    with using_stored_states():
        return _merged(tables, plans, source)


def _merged(tables: Sequence[TableProfile], plans: Sequence[ColumnPlan], source: SourceInfo) -> TableProfile:
    kept = [dict(zip((column.column.path for column in t.columns), _unpacked(t), strict=True)) for t in tables]
    profiles, states = [], []
    for plan in plans:
        parts = {str(number): own[plan.column.path] for number, own in enumerate(kept)}
        known = [part.formats for part in parts.values() if part.formats]
        earlier = [joined(*(one.chosen for one in each)) for each in zip(*known, strict=True)]
        total, combined = combine({n: ColumnState.from_bytes(part.state) for n, part in parts.items()}, plan, earlier)
        matched = {name: [one.tried for one in part.formats] for name, part in parts.items()}
        profile, formats = combined.finished(plan, earlier, matched)
        profiles.append(profile)
        states.append(Kept(total.to_bytes(), formats))
    rows = sum(table.row_count or 0 for table in tables)
    return TableProfile(source, rows, tuple(profiles), states=packed(states))


def check_alike(tables: Sequence[TableProfile]) -> None:
    first, *others = ({column.name: column.column.type for column in table.columns} for table in tables)
    for table, own in zip(tables[1:], others, strict=True):
        if odd := [name for name in first | own if first.get(name) != own.get(name)]:
            raise RequestError(
                f"{table.source} differs from {tables[0].source} in the column {odd[0]!r}; make them alike."
            )


def _unpacked(table: TableProfile) -> list[Kept]:
    if table.states[0] > FORMAT_VERSION:
        raise SourceError(
            f"The states of {table.source} have format version {table.states[0]}; upgrade spark_profiler."
        )
    try:
        return msgspec.msgpack.decode(zlib.decompress(table.states[1:]), type=list[Kept])
    except (zlib.error, msgspec.MsgspecError):
        raise SourceError(f"The states in the profile of {table.source} are damaged; profile it again.") from None
