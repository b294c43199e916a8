"""What the kinds of the columns make of a lookup's pairs.

A lookup scores whole records as text. So values that their kind knows for alike are made equal beforehand, values that
compare by distance are taken out, and both are accounted for afterwards.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.kinds.columns import KindColumns, measured_columns
from spark_profiler.fuzzy.kinds.kind import Verdicts
from spark_profiler.fuzzy.kinds.rewriting import single_spaced
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import join_columns, tokenise_pairs
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL
from spark_profiler.model.value_kinds import Kinds

_ALIKE, _NUMBER_BESIDE_WORDS = 0.7, 0.25
_CLOSE_STRANGER = 0.3  # What being close is worth if no word agrees, since neighbours are close too.


class KindPairs:
    """Pairs of records, row by row. `inputs` and `references` are what is left of them to score as text."""

    def __init__(self, kinds: Kinds, inputs: pa.Array, references: pa.Array) -> None:
        self.inputs, self.references = inputs, references
        self._is_all_text = not len(inputs) or all(kind.name == "text" for kind in kinds)
        if self._is_all_text:
            return
        texts, left, right = tokenise_pairs(inputs, references)
        columns, shape = KindColumns(kinds, texts), (len(left), texts.width)
        ones, others = texts.cells_of(left), texts.cells_of(right)
        self._verdicts = Verdicts(*(part.reshape(shape) for part in columns.compare(ones, others)))
        self._is_equal = (left == right) & (texts.words.getnnz(axis=1)[left] > 0)
        is_measured, cells = measured_columns(kinds, texts.width), columns.worded_cells
        has_words = pc.binary_length(cells).to_numpy() > 0
        self._worded = (has_words[ones] & has_words[others]).reshape(shape).sum(axis=1)
        self._has_distance = is_measured & (self._verdicts.least == self._verdicts.most)
        # The same thing has another price in another shop, whereas it never has another place.
        is_number = np.array([kind.name == "number" for kind in kinds])
        self._trust = np.where(is_number & (self._worded[:, None] > 0), _NUMBER_BESIDE_WORDS, 1)
        self._is_alike = ~is_measured & (self._verdicts.least >= _ALIKE)
        if is_measured.any() or self._is_alike.any():
            ones, others = ones.reshape(shape), others.reshape(shape)
            self.inputs = _records_of(cells, np.where(self._is_alike, others, ones), is_measured).cast(inputs.type)
            self.references = _records_of(cells, others, is_measured).cast(references.type)

    def similarity(self, of_text: Weights) -> Weights:
        """Return the similarity of the pairs, from that of their `inputs` and `references`."""
        if self._is_all_text:
            return of_text
        least, most, weight, _ = self._verdicts
        share = 1 / self._worded.clip(min=1)
        of_text = of_text * (1 - share * (self._is_alike * (1 - least)).sum(axis=1))
        of_text = np.minimum(of_text, 1 - share * (~self._has_distance * (1 - most)).sum(axis=1))

        weight = weight * self._has_distance * self._trust
        worth = np.where(self._worded > 0, of_text + _CLOSE_STRANGER * (1 - of_text), 1)
        total, weights = (
            self._worded * of_text + worth * (weight * least).sum(axis=1),
            self._worded + weight.sum(axis=1),
        )
        mean = np.where(self._has_distance.any(axis=1), total / weights.clip(min=1e-9), of_text)
        return np.where(self._is_equal, 1, mean.round(6).clip(0, MAX_IF_UNEQUAL))

    def column_similarity(self, column: int, of_text: Weights) -> Weights:
        """Return the similarity of one column, from that of its two values as text."""
        if self._is_all_text:
            return of_text
        return np.clip(of_text, self._verdicts.least[:, column], self._verdicts.most[:, column])


def _records_of(cells: pa.Array, positions: Counts, is_measured: Mask) -> pa.Array:
    """Join cells into records without the measured columns. Any text in those is added to the last column."""
    columns = [cells.take(column) for column in positions.T[~is_measured]]
    if is_measured.any():
        rests = [*columns[-1:], *(cells.take(column) for column in positions.T[is_measured])]
        columns[-1:] = [single_spaced(pc.binary_join_element_wise(*rests, pa.scalar(" ", cells.type)))]
    return join_columns(columns)
