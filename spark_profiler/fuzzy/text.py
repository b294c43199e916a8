"""Values as words, and words as the sets that similarity and blocking are computed from."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from spark_profiler.engine.arrays import Counts, as_text, byte_spans
from spark_profiler.engine.folding import fold
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.model.requests import Ignored

MOST_CHARACTERS = 4000
"""Of a longer value only the beginning is compared."""

_SPACE, _CODE_BITS = ord(" "), 21
_LONGEST_INITIALS = 6


def normalise(values: pa.Array, ignore: Ignored, delimiters: str) -> pa.Array:
    """Words with one space between them. NULL becomes empty."""
    text = as_text(fold(values.cast(pa.large_binary()), ignore)).fill_null("")
    if "'" not in delimiters:
        text = pc.replace_substring_regex(text, "['’]", "")  # O'Neil is one word
    text = pc.replace_substring_regex(text, r"\p{Han}", r" \0 ")  # these are words, and are written without spaces
    breaks = "".join(rf"\x{{{ord(character):x}}}" for character in delimiters)
    return pc.ascii_trim(pc.replace_substring_regex(text, rf"[\s\p{{Z}}\x{{2013}}\x{{2014}}{breaks}]+", " "), " ")


def joined(columns: list[pa.Array]) -> pa.Array:
    """Normalised columns as one text for each row."""
    return pc.binary_join_element_wise(*columns, pa.scalar(" ", columns[0].type))


class Texts:
    """Normalised texts, with their words and their words' trigrams as sparse sets."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = pc.utf8_slice_codeunits(texts.cast(pa.large_string()), 0, MOST_CHARACTERS)
        split = pc.split_pattern(self.texts, " ")
        words = split.flatten()
        kept = np.flatnonzero(pc.binary_length(words).to_numpy())
        self._owners = pc.list_parent_indices(split).to_numpy()[kept]
        self._sequence = words.take(kept)
        coded = self._sequence.dictionary_encode()
        hashes = hash_bytes(coded.dictionary.view(pa.large_binary()))
        # In the order of their hashes, so that sums and ties come out the same in any batch.
        order = np.argsort(hashes)
        self.vocabulary: pa.Array = coded.dictionary.take(order)
        self.word_hashes: Hashes = hashes[order]
        self.words = _sets(self._owners, np.argsort(order)[coded.indices.to_numpy()], (len(texts), len(order)))
        self.gram_hashes, word_grams = _trigrams(self.vocabulary)
        self.grams = _ones(self.words @ word_grams)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def compounds(self) -> tuple[Counts, pa.Array]:
        """Each text's position, beside what two or three of its words in a row spell when run together."""
        return self._runs(self._sequence, range(2, 4))

    @cached_property
    def initials(self) -> tuple[Counts, pa.Array]:
        """The same for the first letters of three or more words in a row."""
        return self._runs(pc.utf8_slice_codeunits(self._sequence, 0, 1), range(3, _LONGEST_INITIALS + 1))

    def as_words(self, owners: Counts, spellings: pa.Array) -> csr_matrix:
        """For each text, those of its spellings that are words of some text."""
        places = pc.index_in(spellings, self.vocabulary).fill_null(-1).to_numpy()
        return _sets(owners[places >= 0], places[places >= 0], self.words.shape)

    def _runs(self, pieces: pa.Array, lengths: range) -> tuple[Counts, pa.Array]:
        owners, spellings, glue = [], [], pa.scalar("", pieces.type)
        for length in lengths:
            starts = np.flatnonzero(self._owners[length - 1 :] == self._owners[: max(len(pieces) - length + 1, 0)])
            owners.append(self._owners[starts])
            spellings.append(pc.binary_join_element_wise(*(pieces.take(starts + i) for i in range(length)), glue))
        return np.concatenate(owners), pa.concat_arrays(spellings)


def _trigrams(words: pa.Array) -> tuple[Hashes, csr_matrix]:
    """The hashes of the distinct trigrams, and each word's set of them. A word has a space at either end."""
    codes = np.frombuffer(byte_spans(words)[1].tobytes().decode().encode("utf-32-le"), np.uint32).astype(np.int64)
    lengths = pc.utf8_length(words).to_numpy()
    ends = np.cumsum(lengths)
    before, after = np.roll(codes, 1), np.roll(codes, -1)
    before[ends - lengths], after[ends - 1] = _SPACE, _SPACE
    hashes, grams = np.unique(hash_words((before << _CODE_BITS | codes) << _CODE_BITS | after), return_inverse=True)
    return hashes, _sets(np.repeat(np.arange(len(words)), lengths), grams, (len(words), len(hashes)))


def _sets(owners: Counts, members: Counts, shape: tuple[int, int]) -> csr_matrix:
    return _ones(csr_matrix((np.ones(len(owners), np.float32), (owners, members)), shape))


def _ones(matrix: csr_matrix) -> csr_matrix:
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix
