"""English words and common names. Spelling alone cannot show that one of these is a mistake for another."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import Hamming
from spellchecker import SpellChecker

# The dictionary counts most of its names less than 250 times, and even London or August less than 2,000 times.
_WELL_KNOWN_COUNT, _EVERYDAY_COUNT = 250, 2000
_LONGEST_SHORT_WORD = 7
_MIN_TRIGRAM_COUNT = 5


@cache
def english_words() -> Mapping[str, int]:
    """About 160,000 words in lower case with their counts, among them countries, large towns and common surnames."""
    return dict(SpellChecker(language="en").word_frequency.items())


@cache
def english_word_array() -> pa.Array:
    """The same words, for Arrow's functions."""
    return pa.array(list(english_words()), pa.large_string())


def may_be_another_name(text: str, name: str) -> bool:
    """Whether a text that is spelled almost like a name may be a name of its own, as Belton is beside Bolton.

    No dictionary has every village and surname, so the text counts as a name if English could spell it so. Swapped
    letters are still a typo, and so is a slip in a well-known word. Both arguments are in lower case.
    """
    if sorted(text.replace(" ", "")) == sorted(name.replace(" ", "")):
        return False
    if not _trigrams(text) - _trigrams(name) <= _english_trigrams():
        return False
    is_letter_replaced = len(text) == len(name) and Hamming.distance(text, name) == 1
    for word in set(name.split()) - set(text.split()):
        is_crowded = is_letter_replaced and len(word) <= _LONGEST_SHORT_WORD  # London has Loudon and Landon nearby.
        if english_words().get(word, 0) < (_EVERYDAY_COUNT if is_crowded else _WELL_KNOWN_COUNT):
            return True
    return False


def _trigrams(text: str) -> set[bytes]:
    padded = f" {text} ".encode()
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


@cache
def _english_trigrams() -> frozenset[bytes]:
    letters = np.frombuffer(f" {' '.join(english_words())} ".encode(), np.uint8).astype(np.int32)
    trigrams, counts = np.unique(letters[:-2] << 16 | letters[1:-1] << 8 | letters[2:], return_counts=True)
    return frozenset(int(trigram).to_bytes(3) for trigram in trigrams[counts >= _MIN_TRIGRAM_COUNT])
