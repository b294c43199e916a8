"""How a value differs from the one that might replace it. That decides how much evidence the change needs.

Spelling alone cannot show that an English word or a name is a mistake for another.
"""

import re
import unicodedata
from collections.abc import Mapping
from enum import StrEnum
from functools import cache

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA, Hamming
from spellchecker import SpellChecker

from spark_profiler.fuzzy.numbers import SMALL_ROMAN_NUMERALS

_MOST_EDITED_SHARE = 0.35
_CHARACTERS_PER_TYPO = 10
_LONGEST_CODE = 4
_LONGEST_SHORT_NAME = 12

_WORD = re.compile(r"[^\W_]+")
# The signs of C#, A+, A-, -5, .NET and 1.5. Other punctuation only separates words.
_SIGN = re.compile(r"[^\w\s.,;:/\\\"'’()\[\]\u2013\u2014-]|(?<=\w)-(?!\s*\w)|(?<!\S)[-.](?=\w)|(?<=\d)[./:](?=\d)")
_LABEL = re.compile("|".join([r"[a-z]|x*[sl]|jr|sr", *SMALL_ROMAN_NUMERALS]))
_STROKED_LETTERS = "øłđħŧßæœıþð"
# The dictionary counts most of its names less than 250 times, and even London or August less than 2,000 times.
_WELL_KNOWN_COUNT, _EVERYDAY_COUNT = 250, 2000
_LONGEST_SHORT_WORD = 7
_MIN_TRIGRAM_COUNT = 5


class Difference(StrEnum):
    CASE = "case"
    """Only letter case or the amount of space differs."""
    TYPO = "typo"
    """It is a slip such as a letter left out, and makes neither a known word nor a likely name."""
    NEAR = "near"
    """It may be a typo, but right values differ so too: Malden and Walden, or MA and ME."""
    ACCENTS = "accents"
    SIGNS = "signs"
    NUMBER = "number"
    WORD = "word"
    """It is spelled alike, but is a word of its own: Bolton and Boston, or Fund II and Fund III."""
    UNRELATED = "unrelated"


MISSPELLINGS = (Difference.CASE.value, Difference.TYPO.value, Difference.NEAR.value)
"""The differences that do not make another value."""


def difference_between(old: str, new: str) -> Difference:
    """Classify how `old` differs from `new`, which is the commoner value."""
    is_code = len(new) <= 2 or (len(new) <= _LONGEST_CODE and new.isupper())
    is_name = not new.islower()
    if old.split() == new.split():
        return Difference.CASE
    old, new = _normalise(old), _normalise(new)
    if old == new:
        return Difference.NEAR if is_code else Difference.CASE  # Case tells mW from MW.
    if _digits(old) != _digits(new) and not _has_letters_for_digits(old, new):
        return Difference.NUMBER
    if _SIGN.findall(old) != _SIGN.findall(new):
        return Difference.SIGNS
    edits = OSA.distance(old, new)
    if edits > max(_MOST_EDITED_SHARE * len(new), 1):
        return Difference.UNRELATED
    if len(old) == len(new) == 1:
        return Difference.WORD
    if _accents(old) != _accents(new):
        return Difference.ACCENTS
    if _has_words_of_its_own(old, new):
        return Difference.WORD
    if is_code or edits > 1 + len(new) // _CHARACTERS_PER_TYPO:
        return Difference.NEAR
    if may_be_another_name(old, new) or (is_name and _differs_as_names_do(old, new)):
        return Difference.NEAR
    return Difference.TYPO


def corrects_to_english(old: str, new: str) -> bool:
    """Whether the dictionary has each word that `new` would bring in. Short ones, like png, may be codes."""
    words = _words_only_in(_normalise(new), _normalise(old))
    is_short = len(new) < _LONGEST_CODE
    return not (words and is_short) and all(word in english_words() for word in words)


def _normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def _digits(text: str) -> list[str]:
    return re.findall(r"\d", text)


def _has_letters_for_digits(old: str, new: str) -> bool:
    """Whether no digit has become another digit, as in 1O001 for 10001 or 0ctober for October."""
    if len(old) != len(new):
        return False
    return all(ours == theirs or ours.isalpha() or theirs.isalpha() for ours, theirs in zip(old, new, strict=True))


def _accents(text: str) -> list[str]:
    decomposed = unicodedata.normalize("NFD", text)
    return [one for one in decomposed if unicodedata.combining(one) or one in _STROKED_LETTERS]


def _words_only_in(text: str, other: str) -> set[str]:
    return set(_WORD.findall(text)) - set(_WORD.findall(other))


def _has_words_of_its_own(old: str, new: str) -> bool:
    if "".join(_WORD.findall(old)) == "".join(_WORD.findall(new)):
        return False
    has_several_words = " " in new
    return all(
        (len(word) > 2 and word in english_words()) or (has_several_words and _LABEL.fullmatch(word))
        for word in _words_only_in(old, new)
    )


def _differs_as_names_do(old: str, new: str) -> bool:
    """Whether one letter is replaced, as in Belton and Bolton, or an end differs, as in Daytona and Dayton."""
    if len(new) > _LONGEST_SHORT_NAME or sorted(old) == sorted(new):
        return False
    is_replaced = len(old) == len(new) and Hamming.distance(old, new) == 1
    return is_replaced or old[:1] != new[:1] or old[-1:] != new[-1:]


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
