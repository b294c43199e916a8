"""What a task of the first scan does with its Arrow batches."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.batches import gather
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import SourceError
from spark_profiler.model.groups import too_many_groups
from spark_profiler.profiling.groups import TOTAL, GroupColumns
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.state import ColumnState

ROWS = -1
"""In place of a column's position, it marks the state that counts the rows."""

# A worker needs several times a text's size to hash and match it, and may have only 1 GB.
MAX_TEXT_BYTES = 64 << 20
_PIECE_ROWS, _COLUMN_BYTES = 1 << 18, 16 << 20
_STATE_BYTES = 128 << 20
# Each update of a state has a fixed cost, so groups need many more rows at a time. A worker may have only 1 GB.
_GROUPED_ROWS, _GROUPED_BYTES = 4 << 20, 144 << 20


class StateKey(NamedTuple):
    """What a state is of: one column of one group."""

    group: bytes
    column: int


def column_pieces(batches: list[pa.RecordBatch], index: int) -> Iterator[pa.Array]:
    """Yield one column's values, out of their arrays, in pieces whose temporaries stay small."""
    return _pieces([batch.column(index) for batch in batches])


def keyed_pieces(
    batches: Iterable[pa.RecordBatch], width: int, grouping: GroupColumns, wanted: Container[StateKey] | None = None
) -> Iterator[tuple[StateKey, pa.Array]]:
    """Yield the pieces of the `wanted` keys. By default those are each group's columns and ROWS, without a total."""
    if not grouping.columns:
        for gathered in gather(batches, most_rows=_PIECE_ROWS):
            if wanted is None:
                yield StateKey(TOTAL, ROWS), pa.nulls(sum(batch.num_rows for batch in gathered))
            yield from ((StateKey(TOTAL, i), piece) for i in range(width) for piece in column_pieces(gathered, i))
        return
    seen: set[bytes] = set()
    batches = iter(batches)
    if first := list(islice(batches, 1)):
        grouping.split(first[0].columns[width:])  # which refuses too many groups before the long wait
    for gathered in gather(chain(first, batches), _GROUPED_BYTES, _GROUPED_ROWS):
        order, groups = grouping.split([_concatenate(gathered, width + n) for n in range(len(grouping.columns))])
        seen.update(group for group, _ in groups)
        if len(seen) > grouping.most:
            raise too_many_groups(grouping.most)
        if wanted is None:
            yield from ((StateKey(group, ROWS), pa.nulls(rows.stop - rows.start)) for group, rows in groups)
        for index in range(width):
            if wanted is not None and StateKey(TOTAL, index) in wanted:
                yield from ((StateKey(TOTAL, index), piece) for piece in column_pieces(gathered, index))
            own = [(StateKey(group, index), rows) for group, rows in groups]
            own = [(key, rows) for key, rows in own if wanted is None or key in wanted]
            if own:
                values = _concatenate(gathered, index) if order is None else _concatenate(gathered, index).take(order)
                yield from ((key, piece) for key, rows in own for piece in _pieces([values[rows]]))


def build_states(
    batches: Iterable[pa.RecordBatch], plans: Sequence[ColumnPlan], grouping: GroupColumns, with_total: bool = True
) -> Iterator[tuple[StateKey, ColumnState]]:
    """On a very wide table one key may give several states, to bound memory. The total is merged from the groups."""
    states: dict[StateKey, ColumnState] = {}
    sizes: dict[StateKey, int] = {}
    total_bytes = 0

    def release(key: StateKey) -> tuple[StateKey, ColumnState]:
        state, total = states.pop(key), StateKey(TOTAL, key.column)
        if with_total and key != total:
            states[total] = states.get(total, ColumnState()).merge(state, plans[key.column])
        return key, state

    for key, piece in keyed_pieces(batches, len(plans), grouping):
        state = states.get(key, ColumnState())
        if key.column == ROWS:
            states[key] = ColumnState(state.count + len(piece))
            continue
        _refuse_huge_text(piece, plans[key.column])
        states[key] = state.update(piece, plans[key.column])
        size = states[key].nbytes
        total_bytes += size - sizes.get(key, 0)
        sizes[key] = size
        if total_bytes > _STATE_BYTES:
            total_bytes -= sizes.pop(key)
            yield release(key)
    yield from map(release, [key for key in states if key.group != TOTAL])
    yield from states.items()


def _refuse_huge_text(values: pa.Array, plan: ColumnPlan) -> None:
    if values.nbytes <= MAX_TEXT_BYTES or plan.column.type.kind is not Kind.TEXT or not plan.counts_values:
        return
    texts = values.dictionary if pa.types.is_dictionary(values.type) else values
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    if longest > MAX_TEXT_BYTES:
        raise SourceError(
            f"Column {plan.column.name!r} has a text of {longest / 2**20:,.1f} MiB, and a profile takes up to"
            f" {MAX_TEXT_BYTES >> 20} MiB in a cell; leave the column out, or that row with where."
        )


def _concatenate(batches: list[pa.RecordBatch], index: int) -> pa.Array:
    return pa.concat_arrays(_same_encoding([batch.column(index) for batch in batches]))


def _same_encoding(arrays: list[pa.Array]) -> list[pa.Array]:
    """Some files may give a dictionary and others not. Decoding one could take any amount of memory."""
    is_mixed = len({pa.types.is_dictionary(values.type) for values in arrays}) > 1
    return [values.dictionary_encode() for values in arrays] if is_mixed else arrays


def _pieces(arrays: list[pa.Array]) -> Iterator[pa.Array]:
    values = pa.chunked_array(_same_encoding(list(map(_flatten, arrays))))
    size = values.nbytes
    if len(arrays) > 1 and size > len(arrays) * _COLUMN_BYTES // 4:  # These are not worth a copy.
        yield from (piece for chunk in values.chunks for piece in _pieces([chunk]))
        return
    pieces = max(-(-size // _COLUMN_BYTES), len(values) // _PIECE_ROWS, 1)
    step = -(-len(values) // pieces) or 1
    for start in range(0, len(values), step):
        chunks = values.slice(start, step).chunks
        yield chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def _flatten(values: pa.Array) -> pa.Array:
    while pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        values = values.flatten()
    return values
