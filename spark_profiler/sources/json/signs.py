"""Which lines of JSON may hold something that Spark's reader loses.

Parsing every line in Python would be slow, so whole batches are cut at their quotes and searched with Arrow. A sign
may be false, as when a text looks like JSON, but none is missed.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.parsing.numbers import matches, survive_as

# A double keeps every number of up to 15 digits, unless its exponent is extreme.
_LONG_NUMBER = r"[\d.]{16}|[eE][-+]?\d{3}"
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
_STRING = r'"(?:[^"\\]|\\.)*"'
_STRUCTURE_OR_VALUE = rf'({_STRING}\s*:|[{{}}\[\]]|"")|{_STRING}|[^"{{}}\[\]]+'


class KnownKeys(NamedTuple):
    """The names of the fields that Spark inferred, at any depth: all, the doubles, and those that are not text."""

    names: frozenset[str]
    doubles: frozenset[str]
    not_text: frozenset[str]


class _Pieces(NamedTuple):
    """The texts between the quotes of some lines. `after_key` has the positions of those that begin with a colon."""

    texts: pa.Array
    lines: NDArray[np.int64]
    after_key: NDArray[np.int64]

    @property
    def keys(self) -> pa.Array:
        return self.texts.take(self.after_key - 1)


def suspect_lines(lines: pa.Array, known: KnownKeys) -> pa.Array:
    """Those with a number that a double would change, and one of each structure among those with another sign."""
    split = pc.split_pattern(lines, '"')
    texts = split.flatten()
    after_key = np.flatnonzero(matches(texts[1:], r"^\s*:")) + 1
    pieces = _Pieces(texts, pc.list_parent_indices(split).to_numpy(), after_key)
    has_empty_object = np.flatnonzero(matches(lines, r"\{\s*\}"))
    by_structure = np.concatenate([has_empty_object, _with_empty_text(pieces, known), _with_other_case(pieces, known)])
    examples = _one_of_each_structure(lines, np.unique(by_structure))
    return lines.take(np.union1d(examples, _with_changed_number(pieces, known)))


def _with_empty_text(pieces: _Pieces, known: KnownKeys) -> NDArray[np.int64]:
    """The lines with a "" anywhere but as the value of a field that Spark reads as text."""
    empty = np.flatnonzero(pc.binary_length(pieces.texts).to_numpy() == 0)
    in_text_fields = pieces.after_key[_is_among(pieces.keys, known.names - known.not_text)]
    before_empty = np.intersect1d(in_text_fields, empty - 1, assume_unique=True)
    harmless = before_empty[matches(pieces.texts.take(before_empty), r":\s*$")] + 1
    return pieces.lines[np.setdiff1d(empty, harmless, assume_unique=True)]


def _with_other_case(pieces: _Pieces, known: KnownKeys) -> NDArray[np.int64]:
    """The lines with a key that differs only in letter case from some field."""
    cases, keys = Counter(map(str.lower, known.names)), pieces.keys
    # A key that is itself a field needs a second field of that name to differ from.
    clashing = {key for key in pc.unique(keys).to_pylist() if cases[key.lower()] > int(key in known.names)}
    return pieces.lines[pieces.after_key[_is_among(keys, clashing)]]


def _with_changed_number(pieces: _Pieces, known: KnownKeys) -> NDArray[np.int64]:
    """The lines with a number that Spark may read as a double, and that prints differently as one."""
    if not known.doubles:
        return np.zeros(0, np.int64)
    fields = pieces.after_key[~_is_among(pieces.keys, known.names - known.doubles)]
    fields = fields[matches(pieces.texts.take(fields), _LONG_NUMBER)]
    items = pc.split_pattern(pieces.texts.take(fields), ",")
    numbers = pc.ascii_trim(items.flatten(), ":[]{} \t\r\n")
    valid = np.flatnonzero(matches(numbers, _NUMBER))
    changed = valid[~survive_as(numbers.take(valid), pa.float64())]
    return pieces.lines[fields[pc.list_parent_indices(items).to_numpy()[changed]]]


def _one_of_each_structure(lines: pa.Array, chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    """Lines with the same keys, brackets and empty texts have the same fields."""
    structures = pc.replace_substring_regex(lines.take(chosen), _STRUCTURE_OR_VALUE, r"\1")
    _, firsts = np.unique(structures.dictionary_encode().indices.to_numpy(), return_index=True)
    return chosen[firsts]


def _is_among(keys: pa.Array, names: frozenset[str] | set[str]) -> NDArray[np.bool_]:
    return pc.is_in(keys, pa.array(list(names), keys.type)).to_numpy(zero_copy_only=False)
