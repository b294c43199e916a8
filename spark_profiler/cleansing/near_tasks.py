"""What tasks do to find near matches. Each holds one part of the known values, and streams texts past it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, as_one, batch_of, by_label, gather
from spark_profiler.fuzzy.rows import first_of_each
from spark_profiler.fuzzy.spelling.speller import Candidates, Speller, best_matches

_TEXTS_AT_ONCE, _BYTES_AT_ONCE, _KEPT = 20_000, 1 << 20, 8


def matched(among: Mapping[int, int], is_whole: bool, batches: Batches) -> Batches:
    """From rows of tile, side, list, text and meaning, in order: each tile's known values, and then its texts.
    A text's `meaning` is its label, which comes back with it.

    If a tile `is_whole`, with all the values of its list, the result is matches. Otherwise it is candidates.
    """
    known_tile, speller, meanings = None, None, pa.array([], pa.string())
    for (tile, side), rows in by_label(batches, 2):
        if not side:
            known = as_one(rows)
            known = known.take(pc.sort_indices(known, [("text", "ascending"), ("meaning", "ascending")]))
            meanings, numbers = _numbered(known["meaning"])
            known_tile, speller = tile, Speller(known["text"], numbers, among[known["list"][0].as_py()])
        elif speller and tile == known_tile:
            for piece in _pieces(rows):
                found = speller.candidates(piece["text"])
                if is_whole:
                    yield _best(piece.columns[2:], meanings, found)
                else:
                    yield _listed(piece, meanings, found.take(first_of_each(found.owners, -found.odds, _KEPT)))


def merged(batches: Batches) -> Batches:
    """From each text and its candidates in all parts."""
    for batch in batches:
        meanings, odds, edits = batch[3].flatten().flatten()
        meanings, numbers = _numbered(meanings)
        owners = pc.list_parent_indices(batch[3]).to_numpy()
        yield _best(batch.columns[:3], meanings, Candidates(owners, numbers, odds.to_numpy(), edits.to_numpy()))


def _listed(piece: pa.RecordBatch, meanings: pa.Array, found: Candidates) -> pa.RecordBatch:
    figures = meanings.take(found.meanings), pa.array(found.odds), pa.array(found.edits)
    offsets = pa.array(np.searchsorted(found.owners, np.arange(len(piece) + 1)), pa.int32())
    lists = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(figures, ["meaning", "odds", "edits"]))
    return batch_of(*piece.columns[2:], lists)


def _pieces(rows: Batches) -> Iterator[pa.RecordBatch]:
    for held in gather(rows):
        batch = as_one(held)
        size = max(min(_TEXTS_AT_ONCE, _BYTES_AT_ONCE * len(batch) // batch.nbytes), 1)
        yield from (batch.slice(start, size) for start in range(0, len(batch), size))


def _numbered(meanings: pa.Array) -> tuple[pa.Array, Counts]:
    distinct = meanings.unique()
    distinct = distinct.take(pc.sort_indices(distinct))
    return distinct, pc.index_in(meanings, distinct).to_numpy().astype(np.int64)


def _best(texts: Sequence[pa.Array], meanings: pa.Array, found: Candidates) -> pa.RecordBatch:
    """A text without a candidate has NULLs."""
    best, places = best_matches(found), np.full(len(texts[0]), -1)
    places[best.owners] = np.arange(len(best.owners))
    rivals = meanings.take(pa.array(best.rivals, mask=best.rivals < 0))
    figures = meanings.take(best.meanings), pa.array(best.confidence), rivals
    return batch_of(*texts, *(figure.take(pa.array(places, mask=places < 0)) for figure in figures))
