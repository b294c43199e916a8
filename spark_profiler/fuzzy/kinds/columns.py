"""The calls that normalising, blocking and comparing make on the kinds of a table's columns."""

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.kinds.kind import AsWords, Text, Verdicts
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.value_kinds import ColumnKind, Kinds

_CLASSES: dict[str, type[Text]] = {"text": Text}


def _class_of(kind: ColumnKind) -> type[Text]:
    return _CLASSES.get(kind.name, Text)


def normalise_as(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
    return _class_of(kind).normalise(values, as_words)


def measured_columns(kinds: Kinds, width: int) -> Mask:
    """Mark the columns that compare by distance. Their words and trigrams say nothing."""
    return np.array([_class_of(kind).is_measured for kind in kinds] or [False] * width)


class KindColumns:
    """The columns of a batch of records, each as its kind. Values are parsed once, when they are first needed."""

    def __init__(self, kinds: Kinds, texts: Texts) -> None:
        self._texts = texts
        self._columns = [_class_of(kind)(kinds, n, texts) for n, kind in enumerate(kinds) if kind.name != "text"]

    def blocking_keys(self, records: int) -> tuple[Counts, Hashes, Weights]:
        """Return more keys for a table of this many records: each one's record, its hash and its vote."""
        parts = [keys for column in self._columns for keys in column.blocking_keys()]
        owners = np.concatenate([np.zeros(0, np.int64), *(owners for owners, _ in parts)])
        keys = np.concatenate([np.zeros(0, np.uint64), *(keys for _, keys in parts)])
        return owners, keys, np.full(len(keys), (1 + np.log1p(records / 3)) ** 2)

    def compare(self, ones: Counts, others: Counts) -> Verdicts:
        """Judge pairs of cells, which are positions in `texts.cells`. The two of a pair are in the same column."""
        verdicts, texts = Verdicts.neutral(len(ones)), self._texts
        if not self._columns:
            return verdicts
        is_filled = (texts.cell_sizes[ones] > 0) & (texts.cell_sizes[others] > 0)
        columns = np.where(is_filled, ones % texts.width, -1)
        for column in self._columns:
            pairs = np.flatnonzero(columns == column.column)
            if len(pairs) and (found := column.compare(ones[pairs] // texts.width, others[pairs] // texts.width)):
                for whole, part in zip(verdicts, found, strict=True):
                    whole[pairs] = part
        return verdicts
