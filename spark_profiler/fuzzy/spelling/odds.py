"""The odds that a text misspells a known value, against its being a value of its own.

A log-linear model. `benchmarks/spelling_fit.py` fits its weights to public lists of misspellings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Hamming, Indel, Postfix, Prefix
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.rows import Weights, spans, sums
from spark_profiler.fuzzy.spelling.dictionary import may_be_another_name
from spark_profiler.fuzzy.spelling.forms import Forms

WEIGHTS = {
    "bias": 1.64,
    "size": 0.88,
    "edited share": -2.56,
    "edits": -0.06,
    "several edits": -0.99,
    "letters added": -0.11,
    "letters left out": 0.1,
    "edits but for doubling": -0.27,
    "edits but for order": -0.87,
    "edits of sounds": -0.27,
    "sounds alike": 0.07,
    "edits of consonants": -0.46,
    "other first letter": -1.02,
    "common beginning": 0.32,
    "common ending": 0.26,
    "ending cut": -1.77,
    "ending added": -1.12,
    "inflection": -1.81,
    "long ending": 0.18,
    "beginning cut or added": -0.74,
    "long, with several edits": 0.17,
    "inside, with several edits": 0.25,
    "sounds alike, with several edits": 0.91,
    "unusual ending": 0.2,
    "one swap": 0.63,
}

_SPACE = ord(" ")
_INFLECTIONS = [ord(letter) for letter in "sd"]
# Enough for a suggestion and never for a correction: Sept for September, or the same words in another order.
_LOOSELY, _SHORTEST_STEM = -0.5, 3
_SURELY, _DOUBTFULLY, _LONGEST_CODE = 6, 1, 4
_MIXED, _FURTHER_SLIP = 2, 0.7
_MARK_BITS = 40  # The size of one of `Forms.word_marks`.
_SIGNS = [ord(sign) for sign in "#+"]


def log_odds(wrong: Forms, known: Forms, ones: Counts, others: Counts, has_codes: Mask, is_name: Mask) -> Weights:
    """Of pairs of positions. Values with as many words are also compared word by word, which allows a slip in each.

    In a pair that `has_codes`, a short word is a code such as XL or ORD, and is never surely mistyped.
    """
    odds = _as_a_whole(wrong, known, ones, others, has_codes)
    counts = wrong.word_counts[ones]
    alike = np.flatnonzero((counts > 1) & (counts == known.word_counts[others]) & (odds < _SURELY))
    if len(alike):
        (pairs, left), (_, right) = wrong.words_of(ones[alike]), known.words_of(others[alike])
        differ = np.flatnonzero(wrong.words.objects("plain")[left] != known.words.objects("plain")[right])
        each = _as_a_whole(wrong.words, known.words, left[differ], right[differ], has_codes[alike][pairs[differ]])
        ours, theirs = (
            sums(pairs, forms.word_marks[words], len(alike)) for forms, words in ((wrong, left), (known, right))
        )
        by_word = -np.log(sums(pairs[differ], np.exp(-each), len(alike)).clip(min=np.exp(-_SURELY)))
        # Another thing differs in one word, or wholly in several. Small differences in several are slips.
        by_word += _FURTHER_SLIP * (sums(pairs[differ], each > _LOOSELY - 1, len(alike)) - 1).clip(0, 3)
        odds[alike] = np.maximum(odds[alike], np.where(ours == theirs, np.maximum(by_word, _LOOSELY), by_word))
    likely = np.flatnonzero(odds > _DOUBTFULLY)
    if len(likely):
        odds[likely[_differs_in_real_words(wrong, known, ones[likely], others[likely])]] = _DOUBTFULLY
    names = np.flatnonzero((odds > _DOUBTFULLY) & is_name)
    pairs_of_names = wrong.objects("plain")[ones[names]], known.objects("plain")[others[names]]
    odds[names[np.fromiter(map(may_be_another_name, *pairs_of_names), bool)]] = _DOUBTFULLY
    return odds


def _differs_in_real_words(wrong: Forms, known: Forms, ones: Counts, others: Counts) -> Mask:
    """Whether the dictionary has every word that the known value lacks. Ireland is no sure misspelling of Iceland."""
    (our_pairs, ours), (their_pairs, theirs) = wrong.words_of(ones), known.words_of(others)
    our_keys = our_pairs << _MARK_BITS | wrong.word_marks[ours].astype(np.int64)
    their_keys = their_pairs << _MARK_BITS | known.word_marks[theirs].astype(np.int64)
    is_own = ~np.isin(our_keys, their_keys)
    unknown_words = sums(our_pairs, is_own & ~wrong.words.is_english[ours], len(ones))
    return (unknown_words == 0) & (wrong.objects("letters")[ones] != known.objects("letters")[others])


def _as_a_whole(wrong: Forms, known: Forms, ones: Counts, others: Counts, has_codes: Mask) -> Weights:
    found = clues(wrong, known, ones, others)
    odds = sum(weight * found[name] for name, weight in WEIGHTS.items())
    is_short_for = (
        found["ending cut"] & (found["common beginning"] >= _SHORTEST_STEM) & (known.word_counts[others] == 1)
    )
    is_respaced = wrong.objects("letters")[ones] == known.objects("letters")[others]
    # A letter in a number, or a digit in a word, is seldom meant.
    odds = odds + _MIXED * (
        (wrong.objects("numbers")[ones] != known.objects("numbers")[others]) & (found["edited share"] <= 0.4)
    )
    odds = np.where(is_short_for, np.maximum(odds, _LOOSELY), odds)
    is_code = (found["size"] < np.log(np.where(has_codes, _LONGEST_CODE + 1, 3))) | found["in a number"]
    odds = np.clip(odds, -50, np.where(is_code, _DOUBTFULLY, _SURELY))
    return np.where(is_respaced, _SURELY + 2 * (found["edits"] == 0), odds)


def clues(wrong: Forms, known: Forms, ones: Counts, others: Counts) -> dict[str, NDArray[Any]]:
    def measured(form: str, scorer: Any = OSA.distance) -> Counts:
        return cpdist(wrong.objects(form)[ones], known.objects(form)[others], scorer=scorer, dtype=np.int64)

    ours, theirs = wrong.lengths[ones], known.lengths[others]
    head = measured("plain", Prefix.similarity)
    tail = np.minimum(measured("plain", Postfix.similarity), np.minimum(ours, theirs) - head)
    # Only the words that differ count: the rest of "North Dakota" does not make "South" a misspelling.
    before, after = _within_word(known, others, head - 1, 0), _within_word(known, others, theirs - tail, 1)
    size = (np.maximum(ours, theirs) - head - tail + before + after).clip(min=1)
    edits, indels, sounds = measured("plain"), measured("letters", Indel.distance), measured("sounds")
    added, left_out = ((indels + sign * (ours - theirs)).clip(min=0) / 2 for sign in (1, -1))

    typed, meant = wrong.code_at(ones, head), known.code_at(others, head)
    is_replaced = (edits == 1) & (ours == theirs)
    is_cut, is_extended = ours - head - tail == 0, theirs - head - tail == 0
    is_inflection = (after == 0) & (edits == 1) & (np.isin(typed, _INFLECTIONS) | np.isin(meant, _INFLECTIONS))
    return {
        "bias": np.ones(len(ones)),
        "size": np.log(size.clip(max=16)),
        "edited share": edits / size,
        "edits": edits,
        "several edits": edits > 1,
        "letters added": added,
        "letters left out": left_out,
        "edits but for doubling": measured("undoubled"),
        "edits but for order": measured("anagram", Indel.distance),
        "edits of sounds": sounds,
        "sounds alike": sounds == 0,
        "edits of consonants": measured("consonants"),
        "other first letter": before == 0,
        "common beginning": before.clip(max=4),
        "common ending": after.clip(max=3),
        "ending cut": is_cut & (after == 0),
        "ending added": is_extended & (after == 0),
        "inflection": is_inflection,
        "long ending": (is_cut | is_extended) & (after == 0) & (edits > 1),
        "beginning cut or added": (is_cut | is_extended) & (before == 0),
        "long, with several edits": (edits > 1) * (size - 7).clip(0, 6),
        "inside, with several edits": (edits > 1) & (before > 0) & (after > 0),
        "sounds alike, with several edits": (edits > 1) & (sounds == 0),
        "unusual ending": ((is_cut | is_extended) & (after == 0) & (edits == 1) & ~is_inflection)
        * (size - 4).clip(0, 4),
        "in a number": known.digits_in(others, head - before, theirs - tail + after) > 0,
        "one swap": is_replaced & (ours - head - tail == 2),
    }


def keeps_numbers(wrong: Forms, known: Forms, ones: Counts, others: Counts) -> Mask:
    """Another digit makes another thing. A letter for a digit, or a digit for a letter, is a slip."""
    kept = wrong.objects("numbers")[ones] == known.objects("numbers")[others]
    doubtful = np.flatnonzero(~kept & (wrong.lengths[ones] == known.lengths[others]))
    ones, others = ones[doubtful], others[doubtful]
    pairs, left = spans(wrong.starts[ones], wrong.lengths[ones])
    a, b = wrong.codes[left], known.codes[spans(known.starts[others], known.lengths[others])[1]]
    is_slip = (_is_letter(a) | _is_letter(b)) & ~np.isin(a, _SIGNS) & ~np.isin(b, _SIGNS)
    clashes = sums(pairs, (a != b) & ~is_slip, len(ones))
    texts = wrong.objects("plain")[ones], known.objects("plain")[others]
    kept[doubtful] = (clashes == 0) & (cpdist(*texts, scorer=Hamming.distance) == cpdist(*texts, scorer=OSA.distance))
    return kept


def _is_letter(codes: Counts) -> Mask:
    return (codes >= ord("a")) & (codes <= ord("z"))


def _within_word(forms: Forms, values: Counts, positions: Counts, side: int) -> Counts:
    """The characters from this one to the start (0) or the end (1) of its word."""
    is_letter = forms.code_at(values, positions) != _SPACE
    return (forms.word_edges[side][(forms.starts[values] + positions) * is_letter] + 1) * is_letter
