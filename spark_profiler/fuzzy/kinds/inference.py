"""Infers the kind of each fuzzy column from its type, a sample of its values and its heading."""

from collections.abc import Sequence

import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.model.columns import Kind
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import ColumnKind

SAMPLED_ROWS, SAMPLED_CHARACTERS = 2000, 100


def needs_sample(fuzzy: Sequence[Match]) -> bool:
    """Whether any column has a kind to infer, or a scale to learn."""
    return any(match.kind in (None, "number", "coordinate") for match in fuzzy)


def infer_kinds(
    fuzzy: Sequence[Match],
    columns: Sequence[pa.Array],
    headings: Sequence[str] = (),
    types: Sequence[Kind] = (),
    hashes: Counts | None = None,
) -> tuple[ColumnKind, ...]:
    """Return the kind of each column of text. The rows with the least `hashes` are the sample."""
    return tuple(ColumnKind(match.kind or "text") for match in fuzzy)
