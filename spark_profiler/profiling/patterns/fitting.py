"""The narrowest fair description of the texts that stand at one position of a pattern."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec import Struct

from spark_profiler.profiling.patterns import syntax
from spark_profiler.profiling.patterns.tokens import FREE, GAP, SYMBOL, TAG, TokenClass

if TYPE_CHECKING:
    from spark_profiler.profiling.analyzers.patterns import Pattern

K = TypeVar("K", str, int)

_USUAL = 0.9  # what so much of a position has in common is its format, and the rest is dirt
_RARE = 0.02
_MAX_CHOICES = 8
_MAX_SYMBOLS = 16  # half of ASCII's punctuation; a wider class would be little better than `.*`
_NUMBER = re.compile("[0-9]+")
_DIGITS, _HEX = frozenset("0123456789"), frozenset("abcdefABCDEF")


class Use(Struct, gc=False):
    """How much one text is used: by weight, by rows really seen, and by different values."""

    weight: float = 0.0
    rows: int = 0
    values: int = 0


Uses = dict[str, Use]
Fit = tuple[str, Collection[str]]
"""A regex, and those of the position's texts that it matches."""


@dataclass(frozen=True)
class Fitter:
    """With `trim`, rare variants, characters and lengths are left out rather than widening a regex."""

    request: "Pattern"
    column_weight: float
    trim: bool
    masked: bool = False

    def fit(self, token_class: TokenClass, uses: Uses, open_ended: bool = False) -> Fit:
        kind, detail = token_class
        if kind == SYMBOL:
            return syntax.escape(detail), uses
        if kind == TAG:
            terms = sorted({term for term in self.request.tags[detail] if term})
            choice = syntax.one_of(terms, ignore_case=not self.request.case_sensitive)
            return syntax.named_group(detail, choice), uses
        if uses.keys() == {""}:
            return "", uses
        if kind != GAP and not (open_ended or self.masked) and (literal := self._literals(uses)):
            return literal
        characters = _characters_of(uses)
        if unusual := self._unusual_symbols(uses, characters):
            uses = {text: use for text, use in uses.items() if unusual.isdisjoint(text)}
            characters = _characters_of(uses)
        if not characters:
            return "", uses
        is_number = characters <= _DIGITS
        if open_ended:
            return self._class(characters) + syntax.quantifier(min(map(len, uses)), None), uses
        ranges = self._lengths(
            uses, is_number, is_word=kind != FREE and any(map(str.isalpha, characters)) and not characters & _DIGITS
        )
        lengths = {n for n in set(map(len, uses)) if any(low <= n <= (high or n) for low, high in ranges)}
        matched = [text for text in uses if len(text) in lengths]
        if detail == "title" and all(text[0].isupper() and text.isalpha() for text in uses):
            ((low, high),) = ranges
            if all(text[1:].islower() for text in uses):
                return r"\p{Lu}\p{Ll}" + syntax.quantifier(max(low - 1, 1), high and high - 1), matched
        choices = [self._class(characters) + syntax.quantifier(low, high) for low, high in ranges]
        return choices[0] if len(choices) == 1 else f"({'|'.join(choices)})", matched

    def write_words(self, variants: dict[str, list[str]]) -> str:
        """Return a regex of literal words. Letter case is left open only if the data varies in it."""
        varies = any(len(texts) > 1 for texts in variants.values())
        return syntax.one_of([variants[word][0] for word in sorted(variants)], ignore_case=varies)

    def by_word(self, uses: Uses) -> tuple[Uses, dict[str, list[str]]]:
        """Return the uses gathered by word, and each word's variants, the most common first."""
        if self.request.case_sensitive:
            return uses, {text: [text] for text in uses}
        words: Uses = defaultdict(Use)
        variants = defaultdict(list)
        for text in sorted(uses, key=lambda text: (-uses[text].weight, text)):
            use, word = uses[text], words[text.lower()]
            word.weight += use.weight
            word.rows += use.rows
            word.values += use.values
            variants[text.lower()].append(text)
        return words, variants

    def _literals(self, uses: Uses) -> Fit | None:
        """Fit a few words that recur. Numbers never count: this year's `2026` would fail next year."""
        weights = [use.weight for use in uses.values()]
        total = sum(weights)
        if max(weights) < _RARE * total or all(map(_NUMBER.fullmatch, uses)):
            return None
        words, variants = self.by_word(uses)

        def recurs(word: str, use: Use) -> bool:
            shared = use.values >= (2 if len(words) == 1 else 3)
            if _DIGITS.intersection(word):
                return shared and len(words) == 1 and any(map(str.isalpha, word))
            return shared or (use.rows >= 3 and use.weight >= _RARE * self.column_weight)

        common = [word for word, use in words.items() if use.weight >= _RARE * total and recurs(word, use)]
        enough = (
            sum(words[word].weight for word in common) >= _USUAL * total if self.trim else len(common) == len(words)
        )
        if not enough or len(common) > _MAX_CHOICES:
            return None
        chosen = {word: variants[word] for word in common}
        return self.write_words(chosen), {text for texts in chosen.values() for text in texts}

    def _unusual_symbols(self, uses: Uses, characters: set[str]) -> set[str]:
        """Return the punctuation that is too rare to be part of the format."""
        symbols = {c for c in characters if not (c.isalpha() or c in _DIGITS or _is_accent(c))}
        if not symbols:
            return symbols
        # Searching a text for a few symbols is much quicker than looking up each of its characters.
        searches = (filter(text.__contains__, symbols) for text in uses)
        fractions = _fractions(uses, searches if len(symbols) < 64 else map(symbols.intersection, uses))
        ranked = sorted(fractions, key=lambda symbol: (-fractions[symbol], symbol))
        return symbols - {symbol for symbol in ranked[:_MAX_SYMBOLS] if not self.trim or fractions[symbol] >= _RARE}

    def _class(self, characters: set[str]) -> str:
        letters = {character for character in characters if character.isalpha()}
        accents = set(filter(_is_accent, characters))
        classes = [r"\d"] if characters & _DIGITS else []
        if classes and len(letters) >= 5 and letters <= _HEX:
            classes = ["0-9", *(span for span in ("a-f", "A-F") if any(span[0] <= c <= span[2] for c in letters))]
        elif letters:
            cases = {unicodedata.category(letter) for letter in letters}
            one_case = self.request.case_sensitive and cases in ({"Lu"}, {"Ll"})
            classes.insert(0, rf"\p{{{cases.pop() if one_case else 'L'}}}")
        symbols = characters - letters - accents - _DIGITS
        if self.masked and not all(map(str.isascii, symbols)):  # such as emoji, and the digits of other scripts
            classes, symbols = [*classes, syntax.NOT_ASCII], set(filter(str.isascii, symbols))
        if accents:
            classes.append(r"\p{M}")
        return syntax.character_class(classes, symbols)

    def _lengths(self, uses: Uses, is_number: bool, is_word: bool) -> list[tuple[int, int | None]]:
        fractions = _fractions(uses, zip(map(len, uses)))
        low, high = min(fractions), max(fractions)
        usual = max(sorted(fractions), key=fractions.__getitem__)
        # A few words of one length prove nothing about the next.
        attested = not is_word or len(uses) >= 4 or (high == 1 and len(uses) > 1)
        is_fixed = len(fractions) == 1 or (self.trim and fractions[usual] > _USUAL + _RARE)
        if attested and is_fixed and 0 < usual <= syntax.MAX_COUNTED:
            return [(usual, usual)]
        if high > syntax.MAX_COUNTED or (is_word and not (attested and high <= 3)):
            return [(min(low, 1), None)]
        if not (is_number and self.trim):
            return [(low, high)]
        common = {length for length, fraction in fractions.items() if fraction >= _RARE / 2}
        if not any(text.startswith("0") and len(text) > 1 for text in uses):
            while min(common) - 1 in fractions and min(common) + 1 in common:  # a quantity has few short values
                common.add(min(common) - 1)
        starts = sorted(length for length in common if length - 1 not in common)
        ends = sorted(length for length in common if length + 1 not in common)
        return list(zip(starts, ends, strict=True)) if len(starts) <= 2 else [(starts[0], ends[-1])]


def _characters_of(texts: Iterable[str]) -> set[str]:
    joined = "".join(texts)
    if len(joined) < 2000:
        return set(joined)
    totals = np.bincount(np.frombuffer(joined.encode("utf-32-le"), "<u4"))
    return set(map(chr, np.flatnonzero(totals).tolist()))


@cache
def _is_accent(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _fractions(uses: Uses, features: Iterable[Iterable[K]]) -> dict[K, float]:
    """Return the fraction of the weight that has each feature, given the features of each text."""
    total = sum(use.weight for use in uses.values())
    weights: dict[K, float] = defaultdict(float)
    for use, own in zip(uses.values(), features, strict=True):
        for feature in own:
            weights[feature] += use.weight
    return {feature: weight / total for feature, weight in weights.items()}
