"""What tasks do with a lookup's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import as_mask
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.lookup.similarity import similarity
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.fuzzy.records import pieces
from spark_profiler.fuzzy.rows import Weights, first_of_each


class Scoring(NamedTuple):
    """`least` has the least similarity of each fuzzy column."""

    rarity: Rarity
    least: Sequence[float]

    def of_column(self, piece: pa.RecordBatch, column: int) -> Weights:
        """A column that both sides leave empty is equal."""
        ours, theirs = (pc.list_element(pc.split_pattern(piece[side], "\t"), column) for side in ("input_text", "text"))
        return np.maximum(similarity(ours, theirs, self.rarity), as_mask(pc.equal(ours, theirs)))


def scored(scoring: Scoring, most: int, batches: Batches) -> Batches:
    """Pairs with both texts, with their similarity added. Only each `input`'s best are passed on."""
    for piece in pieces(batches):
        overall = similarity(piece["input_text"], piece["text"], scoring.rarity)
        kept = np.flatnonzero(overall)
        for column, least in enumerate(scoring.least):
            if least:
                kept = kept[scoring.of_column(piece.take(kept), column) >= least]
        kept = kept[np.argsort(piece["id"].to_numpy()[kept])]  # ties go by id
        inputs = piece["input"].dictionary_encode().indices.to_numpy().astype(np.int64)
        kept = kept[first_of_each(inputs[kept], -overall[kept], most)]
        yield batch_of(*piece.take(kept).columns, overall[kept])


def scored_by_column(scoring: Scoring, batches: Batches) -> Batches:
    """The same columns, and the similarity of each fuzzy column."""
    for piece in pieces(batches):
        yield batch_of(*piece.columns, *(scoring.of_column(piece, column) for column in range(len(scoring.least))))
