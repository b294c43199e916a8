"""Normalisation and tokenisation, which give the features that blocking and similarity are computed from.

A record is one text, which has the normalised values of its fuzzy columns with tabs between them.
"""

import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import (
    Counts,
    as_mask,
    as_text,
    byte_lengths,
    byte_spans,
    from_spans,
    is_ascii,
    translate,
)
from spark_profiler.engine.batches import Batches, as_one, gather
from spark_profiler.engine.folding import fold
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.fuzzy.ragged import as_sets, dense_ranks, sets_of
from spark_profiler.model.requests import Ignored

MOST_CHARACTERS = 4000
"""Only this much of a longer value is compared."""

_SPACE, _CODE_BITS = ord(" "), 21
_LONGEST_INITIALS = 6
_TEXT_BYTES = 2 << 20  # Words, trigrams and their pairs take about a hundred times the size of their text.

# Where a delimiter is a sign, and so a part of its word. Each stands between what precedes and what follows it.
_WORD_START, _WORD_END = r"(?:^|[\s(/,;])", r"$|[\s)/,;.]"
_SIGNS = (
    (r"(?:^|[\s(/,;-])\pL", "#", _WORD_END),  # C#, but not PO# 12
    (_WORD_START + r"\pL", "*", _WORD_END),  # the grade A*
    (_WORD_START + r"(?i:[a-fo]|aaa?|bbb?|ccc?|ab|rh)", "-", r"$|[)/,;]|\s\pL"),  # blood groups and ratings
    ("^", "-", r"\d{1,3}(?:$|[^\d-])"),  # -20
    (r"^|\s", "<", r"\d"),
    (r"^|\s", ">", r"\d"),
)
_FIRST_SUBSTITUTE = 0xFDD0  # Unicode keeps the characters from here on for a program's own use.


def normalise(values: pa.Array, ignore: Ignored, delimiters: str) -> pa.Array:
    """Fold the values, and leave one space between their words. NULL becomes empty text."""
    text = as_text(fold(values.cast(pa.large_binary()), ignore)).fill_null("")
    is_plain = is_ascii(text)
    if "'" not in delimiters and (not is_plain or ord("'") in byte_spans(text)[1]):
        text = pc.replace_substring_regex(text, "['’]", "")  # O'Neil is one word.
    if not is_plain:
        text = pc.replace_substring_regex(text, r"\p{Han}", r" \0 ")  # Each of these characters is a word.
    substitutes: dict[str, str] = {}
    for before, sign, after in _SIGNS:
        pattern = f"({before})[{sign}]({after})"
        if sign in delimiters and _has_match(text, sign, pattern):
            substitute = substitutes.setdefault(sign, chr(_FIRST_SUBSTITUTE + len(substitutes)))
            for _ in range(2):  # Matches cannot overlap, and those of C#/F# share the slash.
                text = pc.replace_substring_regex(text, pattern, rf"\1{substitute}\2")
    text = _with_single_spaces(text, delimiters, is_plain)
    for sign, substitute in substitutes.items():
        text = pc.replace_substring(text, substitute, sign)
    return pc.ascii_trim(text, " ")


def _with_single_spaces(text: pa.Array, delimiters: str, is_plain: bool) -> pa.Array:
    """Put one space for each run of delimiters. A table of bytes is many times faster than a regex at finding them."""
    in_ascii = f"\t\n\f\r{delimiters}".encode("ascii", "ignore")
    text = translate(text, bytes.maketrans(in_ascii, b" " * len(in_ascii)))
    if not is_plain:
        others = "".join(rf"\x{{{ord(character):x}}}" for character in delimiters if not character.isascii())
        text = pc.replace_substring_regex(text, rf"[^\P{{Z}} ]|[\x{{2013}}\x{{2014}}{others}]", " ")
    offsets, data = byte_spans(text)
    is_space = data == _SPACE
    is_repeat = np.append(False, is_space[1:] & is_space[:-1])[: len(data)]
    repeats = np.flatnonzero(is_repeat)  # A value may also lose a space at its start, which is trimmed anyway.
    return from_spans(offsets - np.searchsorted(repeats, offsets), data[~is_repeat]).view(text.type)


def _has_match(texts: pa.Array, sign: str, pattern: str) -> bool:
    """Whether any text matches. Most columns lack the sign altogether, which one look at their bytes shows."""
    return ord(sign) in byte_spans(texts)[1] and bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def join_columns(columns: list[pa.Array]) -> pa.Array:
    """Join normalised columns into records."""
    return pc.binary_join_element_wise(*columns, pa.scalar("\t", columns[0].type))


def cut_to(texts: pa.Array, characters: int) -> pa.Array:
    """Keep the first characters of each text in a `large_string` array."""
    return texts if byte_lengths(texts).max(initial=0) <= characters else pc.utf8_slice_codeunits(texts, 0, characters)


def remove_spaces(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring(texts, " ", ""), "\t", "")


def hashes_of(texts: pa.Array) -> Hashes:
    return hash_bytes(texts.view(pa.large_binary()))


def hash_rows(columns: Sequence[pa.Array]) -> Hashes:
    """Hash the rows of columns of text or bytes. NULL differs from an empty value."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        own = hash_bytes(column.cast(pa.large_binary()).fill_null(b"")) + as_mask(column.is_null())
        hashes = hash_words((hashes + own).view(np.int64))
    return hashes


def code_points(texts: pa.Array) -> tuple[Counts, Counts]:
    """Return the characters of all the texts in one array, and the length of each text."""
    codes = np.frombuffer(byte_spans(texts)[1].tobytes().decode().encode("utf-32-le"), np.uint32)
    return codes.astype(np.int64), pc.utf8_length(texts).to_numpy()


class Texts:
    """A batch of tokenised records, each of `width` columns.

    `cells` has their values, row by row. `sequence` has the words of all cells in order, as positions in `vocabulary`.
    `cell_sizes` counts the words of each cell, and `words` has each record's set of them.
    """

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts.cast(pa.large_string())
        self.cells: pa.Array = pc.split_pattern(self.texts, "\t").flatten()
        self.width = len(self.cells) // len(texts) if len(texts) else 1
        split = pc.split_pattern(cut_to(self.cells, MOST_CHARACTERS), " ")
        words = split.flatten()
        kept = np.flatnonzero(pc.binary_length(words).to_numpy())
        self.word_cells: Counts = pc.list_parent_indices(split).to_numpy()[kept]
        self.word_owners: Counts = self.word_cells // self.width
        coded = words.take(kept).dictionary_encode()
        hashes = hashes_of(coded.dictionary)
        # In the order of their hashes, so that sums and ties come out the same in any batch.
        order = np.argsort(hashes)
        self.vocabulary: pa.Array = coded.dictionary.take(order)
        self.word_hashes: Hashes = hashes[order]
        self.sequence: Counts = np.argsort(order)[coded.indices.to_numpy()]
        self.cell_sizes: Counts = np.bincount(self.word_cells, minlength=len(self.cells))
        self.words = sets_of(self.word_owners, self.sequence, (len(self), len(self.vocabulary)))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def cell_hashes(self) -> Hashes:
        """Hashes of the cells without their spaces. A cell of one word does not get the hash of that word."""
        return hash_words(hashes_of(pc.replace_substring(self.cells, " ", "")).view(np.int64))

    @cached_property
    def cell_words(self) -> csr_matrix:
        return sets_of(self.word_cells, self.sequence, (len(self.cells), len(self.vocabulary)))

    def cells_of(self, records: Counts) -> Counts:
        return (records[:, None] * self.width + np.arange(self.width)).ravel()

    @cached_property
    def trigrams(self) -> tuple[Counts, Hashes]:
        """Each word's position in the vocabulary, beside its trigrams. A word has a space at either end."""
        codes, lengths = code_points(self.vocabulary)
        ends = np.cumsum(lengths)
        before, after = np.roll(codes, 1), np.roll(codes, -1)
        before[ends - lengths], after[ends - 1] = _SPACE, _SPACE
        grams = hash_words((before << _CODE_BITS | codes) << _CODE_BITS | after)
        return np.repeat(np.arange(len(lengths)), lengths), grams

    @cached_property
    def word_grams(self) -> tuple[csr_matrix, Hashes]:
        """Each word's set of trigrams, and their hashes."""
        words, grams = self.trigrams
        hashes, ranks = dense_ranks(grams)
        return sets_of(words, ranks, (len(self.vocabulary), len(hashes))), hashes

    @cached_property
    def grams(self) -> tuple[csr_matrix, Hashes]:
        """Each record's set of trigrams, and their hashes."""
        word_grams, hashes = self.word_grams
        return as_sets(self.words @ word_grams), hashes

    @cached_property
    def compounds(self) -> tuple[Counts, pa.Array]:
        """Each run of two or three words as one word, beside the position of its record."""
        return self._runs(self.vocabulary, range(2, 4))

    @cached_property
    def initials(self) -> tuple[Counts, pa.Array]:
        """The initials of each run of three or more words, beside the position of its record."""
        return self._runs(pc.utf8_slice_codeunits(self.vocabulary, 0, 1), range(3, _LONGEST_INITIALS + 1))

    def as_words(self, owners: Counts, strings: pa.Array) -> csr_matrix:
        """Return, for each record, the set of those of its strings that are in the vocabulary."""
        positions = pc.index_in(strings, self.vocabulary).fill_null(-1).to_numpy()
        return sets_of(owners[positions >= 0], positions[positions >= 0], self.words.shape)

    def _runs(self, pieces: pa.Array, lengths: range) -> tuple[Counts, pa.Array]:
        owners, strings, glue = [], [], pa.scalar("", pieces.type)
        for length in lengths:
            ends = self.word_owners[length - 1 :]
            starts = np.flatnonzero(ends == self.word_owners[: len(ends)])
            owners.append(self.word_owners[starts])
            parts = (pieces.take(self.sequence[starts + step]) for step in range(length))
            strings.append(pc.binary_join_element_wise(*parts, glue))
        return np.concatenate(owners), pa.concat_arrays(strings)


def tokenise_pairs(left: pa.Array, right: pa.Array) -> tuple[Texts, Counts, Counts]:
    """Tokenise the distinct records of some pairs, and return the positions of each pair's two among them."""
    coded = pa.concat_arrays([left, right]).dictionary_encode()
    ones, others = coded.indices.to_numpy().astype(np.int64).reshape(2, -1)
    return Texts(coded.dictionary), ones, others


def count_letters(columns: list[pa.Array]) -> Counts:
    """Count the letters of each row as it was typed. Of spellings that normalise alike, the fullest has the most."""
    counts = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        offsets, data = byte_spans(column.cast(pa.large_binary()).fill_null(b""))
        # In UTF-8 the other letters begin with a byte from C3 on, except that E2 begins dashes and quotation marks.
        is_letter = (((data | 0x20) >= ord("a")) & ((data | 0x20) <= ord("z"))) | ((data >= 0xC3) & (data != 0xE2))
        counts += np.diff(np.searchsorted(np.flatnonzero(is_letter), offsets))
    return counts


def resize_batches(batches: Batches, max_bytes: int = _TEXT_BYTES, max_rows: int = sys.maxsize) -> Batches:
    """Cut or join batches to a size at which the work on their texts fits a worker's memory."""
    for gathered in gather(batch for batch in batches if len(batch)):
        whole = as_one(gathered)
        step = max(min(len(whole) * max_bytes // whole.nbytes, max_rows), 1)
        yield from (whole.slice(start, step) for start in range(0, len(whole), step))
