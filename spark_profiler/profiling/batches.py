"""What a task of the first scan does with its Arrow batches."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from spark_profiler.engine.batches import gather
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.state import ColumnState

ROWS = -1  # the position under which the table's row count travels

_COLUMN_BYTES = 16 << 20
_STATE_BYTES = 128 << 20


def column_pieces(batches: list[pa.RecordBatch], index: int) -> Iterator[pa.Array]:
    """One column's values, out of their arrays, in pieces whose temporaries stay small."""
    values = pa.chunked_array([_flatten(batch.column(index)) for batch in batches])
    pieces = -(-values.nbytes // _COLUMN_BYTES) or 1
    step = -(-len(values) // pieces) or 1
    for start in range(0, len(values), step):
        chunks = values.slice(start, step).chunks
        yield chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def _flatten(values: pa.Array) -> pa.Array:
    while pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        values = values.flatten()
    return values


def fold_states(batches: Iterable[pa.RecordBatch], plans: Sequence[ColumnPlan]) -> Iterator[tuple[int, ColumnState]]:
    """States by position in `plans`. On a very wide table a column may give several, to bound memory."""
    states, sizes = [ColumnState()] * len(plans), [0] * len(plans)
    rows = held = 0
    for gathered in gather(batches):
        rows += sum(batch.num_rows for batch in gathered)
        for index, plan in enumerate(plans):
            for piece in column_pieces(gathered, index):
                states[index] = states[index].update(piece, plan)
            held, sizes[index] = held + (size := states[index].nbytes) - sizes[index], size
            if held > _STATE_BYTES:
                yield index, states[index]
                held, states[index], sizes[index] = held - size, ColumnState(), 0
    yield ROWS, ColumnState(rows)
    yield from ((index, state) for index, state in enumerate(states) if state.count)
