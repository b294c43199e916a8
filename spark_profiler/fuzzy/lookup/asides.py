"""Asides: the words in brackets after a name, as in `Xbox (console)`, which one list adds and another leaves out.

A record's text has lost its brackets, so they are found in its signature, which has the values as they were typed.
"""

from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import as_text
from spark_profiler.fuzzy.text import normalise
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.model.requests import Ignorable

_ASIDE = r"\S \((?P<words>[^()]+)\)"


def without_asides(pairs: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
    """Return the texts of the inputs and the reference records, each without its first aside if the other has none.

    If both have one, the asides are what tells them apart, as in `Paris (Texas)` and `Paris (France)`.
    """
    ours, theirs = (_find_asides(pairs[side]) for side in ("input", "reference"))
    return (
        _remove(pairs["input_text"], pc.if_else(theirs.is_null(), ours, None)),
        _remove(pairs["text"], pc.if_else(ours.is_null(), theirs, None)),
    )


def _find_asides(signatures: pa.Array) -> pa.Array:
    return pc.extract_regex(as_text(signatures.cast(pa.large_binary())), _ASIDE).flatten()[0]


def _remove(texts: pa.Array, asides: pa.Array) -> pa.Array:
    """Remove the words of each text's aside, which is NULL if there is none. A value keeps its first word."""
    if asides.null_count == len(asides):
        return texts
    has_aside = asides.is_valid()
    words = normalise(asides.drop_null(), get_args(Ignorable), MATCH_DELIMITERS).cast(texts.type)
    # A value ends with a tab, or with its text. With a space before that, all its words end alike.
    padded = pc.replace_substring(pc.binary_join_element_wise(texts.filter(has_aside), "", " "), "\t", " \t")
    removed = map(_without_last, padded.to_pylist(), words.to_pylist())
    shortened = pc.replace_substring(pc.utf8_rtrim(pa.array(removed, texts.type), " "), " \t", "\t")
    return pc.replace_with_mask(texts, has_aside, shortened)


def _without_last(text: str, words: str) -> str:
    before, found, after = text.rpartition(f" {words} ")
    return f"{before} {after}" if found else text
