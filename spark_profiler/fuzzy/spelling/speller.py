"""A spelling corrector, which finds the known value that a text misspells, with a confidence."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask, as_mask, as_text
from spark_profiler.fuzzy.ragged import Weights, run_starts, sums
from spark_profiler.fuzzy.spelling.forms import Forms, simplify
from spark_profiler.fuzzy.spelling.odds import log_odds
from spark_profiler.fuzzy.spelling.search import CandidateSearch
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL

# The scale keeps the thresholds of Data Quality Services: a likely match has 0.8, and a plausible one 0.7.
LIKELY, PLAUSIBLE = 0.8, 0.7
LIKELY_CHANCE, _PLAUSIBLE_ODDS, _CLEAR_LEAD = 0.85, -1.5, np.log(3)
_FITTED_VALUES, _CROWDING = 3000, 0.06


class Candidates(NamedTuple):
    """Candidate corrections.

    `owners` are the positions of texts, and `meanings` number the values they would become.
    """

    owners: Counts
    meanings: Counts
    odds: Weights
    edits: Counts

    def take(self, positions: Counts) -> "Candidates":
        return Candidates(self.owners[positions], self.meanings[positions], self.odds[positions], self.edits[positions])


class BestMatches(NamedTuple):
    """The best correction of each text that has any. Its rival is another that is about as near, or else -1."""

    owners: Counts
    meanings: Counts
    confidence: Weights
    rivals: Counts


class Speller:
    """Corrects to `spellings`, which may be a part of `among` values. Synonyms share a meaning, and do not compete."""

    def __init__(self, spellings: pa.Array, meanings: Counts, among: int) -> None:
        self._known, self._meanings = Forms(simplify(spellings)), meanings
        self._search = CandidateSearch(self._known)
        text = as_text(spellings.cast(pa.large_binary()))
        self._has_codes: Mask = as_mask(pc.match_substring_regex(text, r"^\P{Ll}*$|\d"))
        self._is_name: Mask = as_mask(pc.match_substring_regex(text, r"\p{Lu}"))
        self._prior = _CROWDING * np.log(_FITTED_VALUES / max(among, 1))

    def candidates(self, texts: pa.Array) -> Candidates:
        typed = Forms(simplify(texts))
        ones, others, edits = self._search.candidates(typed)
        odds = (
            log_odds(typed, self._known, ones, others, self._has_codes[others], self._is_name[others])
            if len(ones)
            else np.zeros(0)
        )
        # Among few values a single typo is likelier. Several edits may as well make a real word: Austria, Australia.
        return Candidates(
            ones, self._meanings[others], odds + np.where(edits > 1, min(self._prior, 0), self._prior), edits
        )


def best_matches(found: Candidates) -> BestMatches:
    """Choose each text's best candidate. Meanings break ties, so their numbers must not depend on the batch."""
    order = np.lexsort((-found.odds, found.meanings, found.owners))
    order = order[run_starts(found.owners[order]) | run_starts(found.meanings[order])]
    order = order[np.lexsort((-found.odds[order], found.owners[order]))]
    owners, meanings, odds, edits = found.take(order)
    is_best = run_starts(owners)
    best, numbers = np.flatnonzero(is_best), np.cumsum(is_best) - 1

    is_as_near = (edits <= edits[best][numbers]) & (odds >= _PLAUSIBLE_ODDS)
    close = np.flatnonzero(~is_best & (is_as_near | (odds > odds[best][numbers] - _CLEAR_LEAD)))
    close = close[run_starts(numbers[close])]
    rivals = np.full(len(best), -1)
    rivals[numbers[close]] = meanings[close]

    chance = np.exp(odds[best]) / (1 + sums(numbers, np.exp(odds), len(best)))
    chance = np.where(rivals < 0, chance, np.minimum(chance, 0.5))
    scaled = np.interp(chance, [0, LIKELY_CHANCE, 1], [PLAUSIBLE, LIKELY, MAX_IF_UNEQUAL])
    remote = PLAUSIBLE * np.exp((odds[best] - _PLAUSIBLE_ODDS) / 10)
    confidence = np.floor(np.where(odds[best] < _PLAUSIBLE_ODDS, remote, scaled) * 1e4 + 1e-6) / 1e4
    return BestMatches(owners[best], meanings[best], confidence, rivals)
