"""Which characters each value has, and its length.

That decides a free-text pattern such as `[\\p{L} ,.]{10,43}`, so most prose needs no verifying scan.
"""

import string
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from spark_profiler.engine.arrays import (
    SLICE_BYTES,
    Counts,
    Mask,
    byte_lengths,
    byte_spans,
    count_characters,
    ends_with_line_break,
    is_ascii,
)
from spark_profiler.model.results import MOST_MIXES, CharacterMix
from spark_profiler.profiling.counts import KeyCounts, TextCounts
from spark_profiler.profiling.patterns import syntax
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import Matches, count_matches

# No pattern tells the characters of one family apart, except as literals.
_ASCII_FAMILIES = (
    *("abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:], string.digits),
    *string.punctuation,
    " ",
    "\t",
)
# Stored states have none of the further families. Three characters stand for all remaining letters, accents and others.
_LETTER, _ACCENT, _OTHER = "é", "\u0301", "\0"
_TYPOGRAPHIC = "–—‘’“”…"
_FAMILIES = (*_ASCII_FAMILIES, "\n", "\r", *_TYPOGRAPHIC, _LETTER, _ACCENT, _OTHER)

_LENGTH_BITS = 7
_BIT_OF = {ord(character): 1 << bit for bit, family in enumerate(_FAMILIES, _LENGTH_BITS) for character in family}
_BEYOND_ASCII = 1 << (_LENGTH_BITS + len(_ASCII_FAMILIES))
_LINE_END = 1 << (_LENGTH_BITS + len(_FAMILIES))
_ALL_FAMILIES = _LINE_END - (1 << _LENGTH_BITS)
_UNKNOWN = 2 * _LINE_END
_BITS_BY_BYTE = np.array([_BIT_OF.get(byte, _BIT_OF[ord(_OTHER)]) for byte in range(256)], np.int64)
_MAX_CELLS = 16_384
_KINDS = {
    "A": _BIT_OF[ord("A")] | _BIT_OF[ord("Z")],
    "a": _BIT_OF[ord("a")] | _BIT_OF[ord("z")],
    "9": _BIT_OF[ord("9")],
}
_KINDS |= {"é": -_BEYOND_ASCII} | {symbol: _BIT_OF[ord(symbol)] for symbol in f"{string.punctuation} \t"}


class Alphabets(Struct, frozen=True):
    """Rows by their cell, which has a bit for each family that is present and, in its low bits, the length.

    `cells` is None once there are too many, or a character's family is not known.
    """

    cells: KeyCounts | None

    @classmethod
    def of(cls, text: pa.Array, counts: Counts) -> Self:
        keys = _families(text, by_two_bytes=not is_ascii(text))
        if keys is None:
            return cls(None)
        if keys.max(initial=0) >= _BEYOND_ASCII:
            keys[ends_with_line_break(text)] |= _LINE_END
        return cls._bounded(KeyCounts.of(keys | _lengths_up_to(text, syntax.MAX_COUNTED + 1), counts))

    def merge(self, other: Self) -> Self:
        if self.cells is None or other.cells is None:
            return type(self)(None)
        return self._bounded(self.cells.merge(other.cells))

    @classmethod
    def _bounded(cls, cells: KeyCounts) -> Self:
        return cls(cells if len(cells) <= _MAX_CELLS else None)

    def of_ascii_only(self) -> Self:
        """Return it as it is stored: without cells, if any value has more than ASCII's families."""
        return self if self._is_ascii() else type(self)(None)

    def _is_ascii(self) -> bool:
        return self.cells is not None and self.cells.keys.max(initial=0) < _BEYOND_ASCII

    def decides(self, regex: str) -> bool:
        """Tell whether all the rows of a cell match this regex alike."""
        if self.cells is None or not syntax.is_one_class(regex):
            return False
        return self._is_ascii() or syntax.names_only_ascii(regex.translate(dict.fromkeys(map(ord, _TYPOGRAPHIC))))

    def matches(self, candidates: Sequence[Candidate]) -> Matches:
        """Count the rows that match candidates which it `decides`, on one text for each cell."""
        assert self.cells is not None
        keys = self.cells.keys
        texts = pa.array(map(_example, keys.tolist()), pa.large_string())
        return count_matches(texts, self.cells.counts, candidates, line_ends=(keys & _LINE_END) > 0)[0]

    def most_matching(self, candidates: Sequence[Candidate]) -> int:
        """Return a number of rows that is at least that of the rows which match any of these candidates."""
        assert self.cells is not None
        may_match = np.logical_or.reduce([self._may_match(candidate.regex) for candidate in candidates])
        return int(self.cells.counts[may_match].sum())

    def _may_match(self, regex: str) -> Mask:
        """Tell which cells have all the families that the regex needs, and none that it has no place for."""
        assert self.cells is not None
        families, allowed = self.cells.keys & _ALL_FAMILIES, 0
        has_needed = np.ones(len(families), bool)
        for part, is_needed in syntax.single_characters(regex):
            taken = self._families_taken(part)
            allowed |= taken
            if is_needed:
                has_needed &= families & taken > 0
        return has_needed & (families & ~allowed == 0)

    def _families_taken(self, part: str) -> int:
        """Return the bits of the families of which a class or a literal may take some character."""
        if part.isalpha() or part in string.digits:
            part = r"[\p{L}\d]"
        elif not syntax.is_one_class(part):
            part = f"[{part}]"
        if not self.decides(part):
            return _ALL_FAMILIES
        examples = pa.array([family[0] for family in _FAMILIES], pa.large_string())
        _, is_refused = count_matches(examples, np.ones(len(examples), np.int64), [Candidate(part)])
        return sum(1 << _LENGTH_BITS + family for family in np.flatnonzero(~is_refused).tolist())


def _example(cell: int) -> str:
    characters = _one_of_each_family(cell & _ALL_FAMILIES)
    return characters.ljust(cell % 2**_LENGTH_BITS, characters[:1] or " ")


@lru_cache(maxsize=1024)
def _one_of_each_family(bits: int) -> str:
    return "".join([family[0] for bit, family in enumerate(_FAMILIES, _LENGTH_BITS) if bits >> bit & 1])


def character_signatures(values: TextCounts | Alphabets | None) -> tuple[CharacterMix, ...]:
    """An overflowed column has them only if its stored state does, so that merged and fresh profiles agree."""
    if isinstance(values, TextCounts):
        keys, counts = _families(values.values, by_two_bytes=False), values.counts
        assert keys is not None
    elif values and (cells := values.of_ascii_only().cells):
        keys, counts = cells.keys, cells.counts
    else:
        return ()
    found = KeyCounts.of(keys, counts)
    kinds = ((found.keys[:, None] & np.array(list(_KINDS.values()))) != 0) @ (1 << np.arange(len(_KINDS)))
    summed = KeyCounts.of(kinds, found.counts)
    first = summed.take(np.argsort(-summed.counts, kind="stable")[:MOST_MIXES])
    texts = ("".join(kind for bit, kind in enumerate(_KINDS) if key >> bit & 1) for key in first.keys.tolist())
    return tuple(map(CharacterMix, texts, first.counts.tolist()))


def _families(text: pa.Array, by_two_bytes: bool) -> Counts | None:
    """Return the bits of each value's families, or None if a character of four bytes is no emoji or the like.

    Valid UTF-8 may be read `by_two_bytes`. Otherwise every byte beyond ASCII counts as one of the others.
    """
    offsets, data = byte_spans(text)
    filled = np.flatnonzero(offsets[1:] > offsets[:-1])
    starts = np.append(offsets.take(filled), len(data))
    table = pa.array(_bits_by_two_bytes() if by_two_bytes else _BITS_BY_BYTE)
    families = np.zeros(len(text), np.int64)
    # A slice may end inside a value, so that a long one needs no more memory than a short one.
    edges = np.arange(0, len(data), SLICE_BYTES)
    firsts, stops = np.searchsorted(starts, edges, "right") - 1, np.searchsorted(starts[:-1], edges + SLICE_BYTES)
    for start, first, stop in zip(edges.tolist(), firsts.tolist(), stops.tolist(), strict=True):
        codes = data[start : start + SLICE_BYTES]
        if by_two_bytes:
            following = data[start + 1 : start + SLICE_BYTES + 1]
            codes = np.multiply(codes, 256, dtype=np.uint16)
            codes[: len(following)] |= following
        # Unlike numpy, Arrow looks up narrow codes without widening them first.
        bits = pc.take(table, pa.array(codes), boundscheck=False).to_numpy()
        value_starts = np.maximum(starts[first:stop] - start, 0)
        found = np.bitwise_or.reduceat(bits, value_starts)
        if found.max() >= _UNKNOWN:
            places = np.flatnonzero(bits == _UNKNOWN)
            lead, second, third = (data[start + places + step].astype(np.intp) for step in range(3))
            if lead.max() >= 0xF0:
                return None
            bits = bits.copy()
            bits[places] = _bits_by_code_point()[(lead & 15) << 12 | (second & 63) << 6 | third & 63]
            found = np.bitwise_or.reduceat(bits, value_starts)
        families[filled[first:stop]] |= found
    return families


def _lengths_up_to(text: pa.Array, most: int) -> Counts:
    """Count characters, up to `most`. A value with four times as many bytes needs no look."""
    lengths = byte_lengths(text)
    if not is_ascii(text):
        short = np.flatnonzero(lengths <= 4 * most)
        lengths[short] = count_characters(text.take(short))
    return np.minimum(lengths, most)


@cache
def _bits_by_code_point() -> Counts:
    """Return the family of each character of up to three bytes."""
    families = {"L": _BIT_OF[ord(_LETTER)], "M": _BIT_OF[ord(_ACCENT)]}
    categories = (unicodedata.category(chr(code))[0] for code in range(0x10000))
    bits = np.array([families.get(category, _BIT_OF[ord(_OTHER)]) for category in categories], np.int64)
    bits[list(_BIT_OF)] = list(_BIT_OF.values())
    return bits


@cache
def _bits_by_two_bytes() -> Counts:
    """Return a character's family by its first byte and the next, as a big-endian number, where those decide it."""
    by_code, bits = _bits_by_code_point(), np.full((256, 256), _UNKNOWN, np.int64)
    bits[:128], bits[0x80:0xC0] = by_code[:128, None], 0  # The second range continues a character.
    bits[0xC0:0xE0, 0x80:0xC0] = by_code[:0x800].reshape(32, 64)
    blocks = by_code.reshape(16, 64, 64)
    bits[0xE0:0xF0, 0x80:0xC0] = np.where((blocks == blocks[:, :, :1]).all(axis=2), blocks[:, :, 0], _UNKNOWN)
    bits[0xF0, 0x9F] = _BIT_OF[ord(_OTHER)]  # U+1F000 to U+1FFFF has emoji and other symbols, and no letters.
    return bits.ravel()
