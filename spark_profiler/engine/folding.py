"""SSIS's string comparison options. Texts are equal under some options when their folded forms are."""

import re
import unicodedata
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import is_ascii, lower_ascii
from spark_profiler.model.requests import Ignorable

_WIDTHS = {code: unicodedata.normalize("NFKC", chr(code)) for code in (0x3000, *range(0xFF01, 0xFFEF))}
_WIDTHS[0xFFE3] = "\u00af"  # NFKC would go on to a space and a combining macron
_HIRAGANA = {code: code + 0x60 for code in (*range(0x3041, 0x3097), 0x309D, 0x309E)}
# Combining accents, and Hebrew and Arabic points. Indic and Thai marks and kana voicing make other words, so they stay.
_ACCENTS = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f]"
)
_STROKES = str.maketrans("ØøŁłĐđĦħŦŧ", "OoLlDdHhTt")  # Unicode does not decompose these


def fold(values: pa.Array, ignore: Collection[Ignorable]) -> pa.Array:
    """Fold a `large_binary` array of text under these comparison options."""
    text = values.view(pa.large_string())
    if set(ignore) - {"trailing_spaces"} and not is_ascii(values):
        is_other = pc.invert(pc.string_is_ascii(text)).fill_null(False)
        others = values.filter(is_other).dictionary_encode()
        folded = pa.array([_fold(value, ignore) for value in others.dictionary.to_pylist()], pa.large_binary())
        text = pc.replace_with_mask(values, is_other, folded.take(others.indices)).view(pa.large_string())
    if "case" in ignore:
        text = lower_ascii(text)
    if "trailing_spaces" in ignore:
        text = pc.ascii_rtrim(text, " ")
    return text.view(pa.large_binary())


def _fold(value: bytes, ignore: Collection[Ignorable]) -> bytes:
    text = value.decode(errors="surrogateescape")  # invalid bytes stay as they are, and so stay different
    if "width" in ignore:
        text = text.translate(_WIDTHS)
    text = unicodedata.normalize("NFD", text)
    if "case" in ignore:
        text = unicodedata.normalize("NFD", text.casefold())
    if "accents" in ignore:
        text = _ACCENTS.sub("", text).translate(_STROKES)
    if "kana" in ignore:
        text = text.translate(_HIRAGANA)
    return text.encode(errors="surrogateescape")
