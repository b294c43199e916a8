"""Infers the kind of each fuzzy column from a sample of its values, its type and, as weaker evidence, its heading."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, as_text
from spark_profiler.fuzzy.kinds.births import mark_births
from spark_profiler.fuzzy.kinds.columns import KIND_CLASSES
from spark_profiler.fuzzy.kinds.coordinates import axis_of, holds_degrees, partner_of, with_scale
from spark_profiler.fuzzy.kinds.kind import MOST, Sample
from spark_profiler.fuzzy.kinds.rewriting import folded, plain_words
from spark_profiler.fuzzy.text import hashes_of, join_columns
from spark_profiler.model.columns import DATETIMES, Kind
from spark_profiler.model.matches import Match
from spark_profiler.model.stand_ins import LIKELY_STAND_IN
from spark_profiler.model.value_kinds import Axis, ColumnKind
from spark_profiler.parsing.numbers import matches

SAMPLED_ROWS, SAMPLED_CHARACTERS = 2000, 100

_PLAIN_NUMBER = r"^-?\d+(?:\.\d+)?$"
_WITHOUT_SETTINGS = ("name", "company", "address", "email", "code", "text")


def needs_sample(fuzzy: Sequence[Match]) -> bool:
    """Whether any column has a kind to infer, or something to learn about its kind."""
    return any(match.kind not in _WITHOUT_SETTINGS for match in fuzzy)


def infer_kinds(
    fuzzy: Sequence[Match],
    columns: Sequence[pa.Array],
    headings: Sequence[str] = (),
    types: Sequence[Kind] = (),
    hashes: Counts | None = None,
) -> tuple[ColumnKind, ...]:
    """Return the kind of each column of text. The rows with the least `hashes` are the sample."""
    values, sampled_share = _sample_rows(columns, hashes)
    headings = headings or [match.column if isinstance(match.column, str) else match.column[-1] for match in fuzzy]
    samples = [_sample_of(heading, column) for heading, column in zip(headings, values, strict=True)]
    axes = _find_axes(fuzzy, samples)
    kinds = []
    for match, sample, axis, stored in zip(fuzzy, samples, axes, types or [Kind.TEXT] * len(fuzzy), strict=True):
        name = "coordinate" if axis else match.kind or _infer_name(match, sample, stored)
        if name == "coordinate" and not axis and sample.share(_PLAIN_NUMBER) >= MOST:
            name = "number"  # Eastings and northings are no degrees, but they do compare by their distance.
        kinds.append(KIND_CLASSES[name].learn(ColumnKind(name, axis=axis), sample))
    return tuple(
        with_scale(kinds, column, values, sampled_share) if kind.name == "coordinate" else kind
        for column, kind in enumerate(mark_births(kinds, samples))
    )


def _sample_rows(columns: Sequence[pa.Array], hashes: Counts | None) -> tuple[list[pa.Array], float]:
    """Return the distinct rows with the least hashes, and about what share of all distinct rows they are."""
    texts = [as_text(column.cast(pa.large_binary())).fill_null("") for column in columns]
    if hashes is None:
        hashes = hashes_of(join_columns(texts)).view(np.int64)
    rows = np.unique(hashes, return_index=True)[1][:SAMPLED_ROWS]
    # Hashes spread evenly, so the last one tells how much of the table the sample covers.
    share = 0.5 + float(hashes[rows[-1]]) / 2**64 if len(rows) == SAMPLED_ROWS else 1
    return [pc.utf8_slice_codeunits(text.take(rows), 0, SAMPLED_CHARACTERS) for text in texts], share


def _sample_of(heading: str, values: pa.Array) -> Sample:
    values = folded(pc.filter(values, ~matches(pc.utf8_trim_whitespace(values), f"^$|{LIKELY_STAND_IN}"))).unique()
    return Sample(heading, values, plain_words(values))


def _infer_name(match: Match, sample: Sample, stored: Kind) -> str:
    if stored in DATETIMES:
        return "date"
    # Whoever chooses the comparison options is describing text, and the kinds would fold what those keep apart.
    if match.ignore is not None or not len(sample.values):
        return "text"
    return next(name for name, kind in KIND_CLASSES.items() if kind.fits(sample))


def _find_axes(fuzzy: Sequence[Match], samples: Sequence[Sample]) -> list[Axis]:
    """Find the columns that hold one half of a coordinate. An inferred half counts only beside its other half."""
    axes: list[Axis] = []
    for match, sample in zip(fuzzy, samples, strict=True):
        axis = axis_of(sample) if match.kind in (None, "coordinate") else ""
        if not axis and match.kind == "coordinate" and len(sample.values) and holds_degrees(sample, "longitude"):
            is_awaited = axes.count("latitude") > axes.count("longitude")
            is_east = is_awaited or sample.is_headed("x") or not holds_degrees(sample, "latitude")
            axis = "longitude" if is_east else "latitude"
        axes.append(axis)
    halves = [ColumnKind(axis=axis) for axis in axes]
    return [axis if fuzzy[n].kind or partner_of(halves, n) is not None else "" for n, axis in enumerate(axes)]
