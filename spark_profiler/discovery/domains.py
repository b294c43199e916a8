"""What is known of all the values of a column, after one pass over them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.discovery.chunks import is_text

_LISTED_BYTES, _PROBED_ROWS = 16 << 10, 4096


class Domain(NamedTuple):
    """`rows` counts the values that are not NULL. They, or their lengths if they are texts, run from `low` to `high`.

    If they are texts and few, `texts` lists them.
    """

    rows: int = 0
    low: int = 2**63 - 1
    high: int = -(2**63)
    texts: pa.Array | None = None

    @classmethod
    def of(cls, values: pa.Array) -> "Domain":
        if pa.types.is_dictionary(values.type):
            used = np.zeros(len(values.dictionary), bool)
            used[values.indices.drop_null().to_numpy()] = True
            return cls.of(values.dictionary.filter(pa.array(used)))._replace(rows=len(values) - values.null_count)
        texts = None
        if is_text(values) and _distinct_if_few(values[:_PROBED_ROWS]) is not None:  # The start rules out most columns.
            texts = _distinct_if_few(values)
        if values.null_count == len(values):
            return cls(texts=texts)
        extremes = pc.min_max(pc.binary_length(values) if is_text(values) else values).as_py()
        return cls(len(values) - values.null_count, extremes["min"], extremes["max"], texts)

    def merge(self, other: "Domain") -> "Domain":
        texts = None
        if self.texts is not None and other.texts is not None:
            texts = _distinct_if_few(pa.concat_arrays([self.texts, other.texts]))
        return Domain(self.rows + other.rows, min(self.low, other.low), max(self.high, other.high), texts)


def _distinct_if_few(texts: pa.Array) -> pa.Array | None:
    distinct = texts.unique().drop_null()
    return distinct if distinct.nbytes <= _LISTED_BYTES else None
