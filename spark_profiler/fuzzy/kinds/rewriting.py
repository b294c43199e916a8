"""Vectorised edits of text, from which the kinds build their normal forms. All text here is `large_string`."""

from collections.abc import Callable, Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Mask, as_mask, as_text, byte_spans, from_spans
from spark_profiler.engine.folding import fold
from spark_profiler.fuzzy.kinds.kind import AsWords
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import normalise
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.model.requests import Ignorable
from spark_profiler.parsing.numbers import matches

Reader = Callable[[pa.Array], tuple[pa.Array, Mask]]
"""Writes folded values in a kind's normal form, and tells which of them are of that kind."""

_CUT = "\x1f"
_NUMBER = r"^-?\d{1,40}(?:\.\d{1,40})?(?:e[-+]?\d\d?)?$"


def folded(values: pa.Array) -> pa.Array:
    """Return the values in lower case, without accents and outer blanks. NULL becomes empty text."""
    text = as_text(fold(values.cast(pa.large_binary()), get_args(Ignorable))).fill_null("")
    return pc.utf8_trim_whitespace(text)


def plain_words(values: pa.Array) -> pa.Array:
    """Normalise the values as plain text, under the default options."""
    return normalise(values, get_args(Ignorable), MATCH_DELIMITERS)


def joined(*parts: pa.Array | str) -> pa.Array:
    pieces = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*pieces)


def put_where(text: pa.Array, is_chosen: Mask, replacements: pa.Array) -> pa.Array:
    """Replace the chosen values, in order."""
    positions = np.where(is_chosen, len(text) + np.cumsum(is_chosen) - 1, np.arange(len(text)))
    return pa.concat_arrays([text, replacements.cast(text.type)]).take(positions)


def rewrite_where(text: pa.Array, is_chosen: Mask, rewrite: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Rewrite only the chosen values. Finding them is many times cheaper than a regex that replaces or captures."""
    return put_where(text, is_chosen, rewrite(pc.filter(text, is_chosen))) if is_chosen.any() else text


def replace_regex(text: pa.Array, regex: str, replacement: str) -> pa.Array:
    return rewrite_where(text, matches(text, regex), lambda some: pc.replace_substring_regex(some, regex, replacement))


def read_or_words(read: Reader, values: pa.Array, as_words: AsWords, within: str = "") -> pa.Array:
    """Read the values that are of a kind, and normalise the others as plain text.

    If one of those others has parts that match the regex `within`, as a list or a note may, these are read too.
    """
    text = folded(values)
    forms, is_read = read(text)
    if is_read.all():
        return forms
    forms = put_where(forms, ~is_read, as_words(pc.filter(values, ~is_read)))
    if not within or not (has_parts := ~is_read & matches(text, within)).any():
        return forms
    lists = pc.split_pattern(pc.replace_substring_regex(pc.filter(text, has_parts), within, rf"{_CUT}\0{_CUT}"), _CUT)
    parts = pa.ListArray.from_arrays(lists.offsets, read_or_words(read, lists.flatten(), as_words))
    return put_where(forms, has_parts, single_spaced(pc.binary_join(parts, pa.scalar(" ", forms.type))))


def single_spaced(text: pa.Array) -> pa.Array:
    return pc.ascii_trim(replace_regex(text, "  +", " "), " ")


def digits_of(text: pa.Array) -> pa.Array:
    offsets, data = byte_spans(text)
    kept = np.flatnonzero((data >= ord("0")) & (data <= ord("9")))
    return from_spans(np.searchsorted(kept, offsets), data[kept]).view(pa.large_string())


def floats_of(text: pa.Array) -> Weights:
    """Read normalised numbers. Any other text gives NaN."""
    numbers, is_number = np.full(len(text), np.nan), matches(text, _NUMBER)
    numbers[is_number] = pc.filter(text, is_number).cast(pa.float64()).to_numpy()
    return numbers


def replace_words(text: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """Replace whole words of normalised text."""
    lists = pc.split_pattern(text, " ")
    words = lists.flatten()
    found = pc.index_in(words, pa.array(list(replacements), words.type))
    new = pa.array(list(replacements.values()), words.type).take(found.drop_null())
    replaced = pa.ListArray.from_arrays(lists.offsets, put_where(words, as_mask(found.is_valid()), new))
    return pc.binary_join(replaced, pa.scalar(" ", words.type))
