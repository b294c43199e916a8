"""The calls that normalising, blocking and comparing make on the kinds of a table's columns."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes
from spark_profiler.fuzzy.kinds.addresses import Address
from spark_profiler.fuzzy.kinds.codes import Code
from spark_profiler.fuzzy.kinds.companies import Company
from spark_profiler.fuzzy.kinds.coordinates import Coordinate
from spark_profiler.fuzzy.kinds.dates import Date
from spark_profiler.fuzzy.kinds.emails import Email
from spark_profiler.fuzzy.kinds.kind import AsWords, Text, Verdicts
from spark_profiler.fuzzy.kinds.names import Name
from spark_profiler.fuzzy.kinds.phones import Phone
from spark_profiler.fuzzy.kinds.quantities import Quantity
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import Texts
from spark_profiler.model.value_kinds import ColumnKind, Kinds

KIND_CLASSES: dict[str, type[Text]] = {
    "email": Email,
    "coordinate": Coordinate,
    "date": Date,
    "phone": Phone,
    "number": Quantity,
    "code": Code,
    "company": Company,
    "address": Address,
    "name": Name,
    "text": Text,
}
"""Inference takes the first kind that fits, so those with the most telling forms come first."""


def normalise_as(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
    return KIND_CLASSES[kind.name].normalise(kind, values, as_words)


def measured_columns(kinds: Kinds, width: int) -> Mask:
    """Mark the columns that compare by distance. Their words and trigrams say nothing."""
    return np.array([KIND_CLASSES[kind.name].is_measured for kind in kinds] or [False] * width)


def blocking_signature(kinds: Kinds) -> str:
    """Return text that changes whenever the kinds would give equal records other blocking keys. It may be empty."""
    if not any(KIND_CLASSES[kind.name].has_keys(kinds, column) for column, kind in enumerate(kinds)):
        return ""
    return "".join(f" {kind.name} {kind.axis} {kind.scale:g}" for kind in kinds)


class KindColumns:
    """The columns of a batch of records, each as its kind. Values are parsed once, when they are first needed."""

    def __init__(self, kinds: Kinds, texts: Texts) -> None:
        self._texts = texts
        kinds = kinds if len(texts) else ()  # Without a record, the texts do not know their width.
        self._columns = [
            KIND_CLASSES[kind.name](kinds, n, texts) for n, kind in enumerate(kinds) if kind.name != "text"
        ]

    @property
    def names(self) -> list[Name]:
        """The columns that hold people's names."""
        return [column for column in self._columns if isinstance(column, Name)]

    @cached_property
    def worded_cells(self) -> pa.Array:
        """The cells, without the values that compare by distance."""
        cells, is_measured = self._texts.cells, np.zeros((len(self._texts), self._texts.width), bool)
        for column in self._columns:
            if column.is_measured:
                is_measured[:, column.column] = column.is_read
        return pc.if_else(is_measured.ravel(), pa.scalar("", cells.type), cells)

    def blocking_keys(self, records: int) -> tuple[Counts, Hashes, Weights]:
        """Return more keys for a table of this many records: each one's record, its hash and its vote."""
        keyed = (column for column in self._columns if column.has_keys(column.kinds, column.column))
        parts = [keys for column in keyed for keys in column.blocking_keys()]
        owners = np.concatenate([np.zeros(0, np.int64), *(owners for owners, _ in parts)])
        keys = np.concatenate([np.zeros(0, np.uint64), *(keys for _, keys in parts)])
        return owners, keys, np.full(len(keys), (1 + np.log1p(records / 3)) ** 2)

    def compare(self, ones: Counts, others: Counts) -> Verdicts:
        """Judge pairs of cells, which are positions in `texts.cells`. The two of a pair are in the same column."""
        verdicts, texts = Verdicts.neutral(len(ones)), self._texts
        if not self._columns:
            return verdicts
        is_filled = (texts.cell_sizes[ones] > 0) & (texts.cell_sizes[others] > 0)
        columns = ones % texts.width
        for column in self._columns:
            verdicts.weight[~is_filled & (columns == column.column)] = column.weight_if_missing
            pairs = np.flatnonzero(is_filled & (columns == column.column))
            if len(pairs) and (found := column.compare(ones[pairs] // texts.width, others[pairs] // texts.width)):
                for whole, part in zip(verdicts, found, strict=True):
                    whole[pairs] = part
        return verdicts
