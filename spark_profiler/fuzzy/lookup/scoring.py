"""The tasks that score a lookup's pairs, as whole records and column by column."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from spark_profiler.engine.arrays import Counts, Mask, as_mask, as_text
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.kinds.pairs import KindPairs
from spark_profiler.fuzzy.lookup.asides import without_asides
from spark_profiler.fuzzy.lookup.comparison import Comparison, PairScores
from spark_profiler.fuzzy.lookup.pairs import PAIRS, RIVALS, rank_pairs, with_columns, with_fields
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds

_SCORES = {name: pa.bool_() if kind is Mask else pa.float64() for name, kind in PairScores.__annotations__.items()}
SCORED = with_fields(PAIRS, **_SCORES, edits=pa.int64())

_WITHOUT_ASIDES = 0.4  # An aside still counts for more than half, since it may be all that tells two things apart.
_COMPARED_CHARACTERS = 500  # The edit distance takes quadratic time.


class Scoring(NamedTuple):
    """What tasks need to score pairs: the `frequencies` of the reference, and those `of_inputs`.

    The best pairs of each input are `kept`. If it `rules_out`, pairs that cannot match are dropped first.
    """

    frequencies: TermFrequencies
    of_inputs: TermFrequencies
    kinds: Kinds
    min_similarities: Sequence[float]
    rules_out: bool
    kept: int

    @classmethod
    def of(
        cls,
        frequencies: TermFrequencies,
        of_inputs: TermFrequencies,
        kinds: Kinds,
        fuzzy: Sequence[Match],
        options: LookupOptions,
    ) -> Self:
        least, kept = [match.min_similarity for match in fuzzy], max(RIVALS, options.max_matches)
        return cls(frequencies, of_inputs, kinds, least, options.threshold == "auto", kept)

    def compare(self, pairs: pa.RecordBatch) -> PairScores:
        sides = pairs["input_text"], pairs["text"]
        scores = Comparison(*sides, self.frequencies, self.of_inputs, self.kinds).scores()
        return scores._replace(
            similarity=self._allow_for_asides(scores.similarity, sides, without_asides(pairs), self.kinds)
        )

    def column_similarities(self, pairs: pa.RecordBatch, columns: Sequence[int] = ()) -> list[Weights]:
        """Score these fuzzy columns of the pairs, or all. A column counts as equal if both sides leave it empty."""
        columns, records = columns or range(len(self.min_similarities)), (pairs["input_text"], pairs["text"])
        sides, shortened = (
            [_stack_columns(side, columns) for side in both] for both in (records, without_asides(pairs))
        )
        of_text = Comparison(sides[0], sides[1], self.frequencies, self.of_inputs).similarity
        of_text = self._allow_for_asides(of_text, sides, shortened).reshape(len(columns), -1)
        by_kind, is_equal = KindPairs(self.kinds, *records), as_mask(pc.equal(*sides)).reshape(of_text.shape)
        return [
            np.maximum(by_kind.column_similarity(column, of_text[n]), is_equal[n]) for n, column in enumerate(columns)
        ]

    def _allow_for_asides(
        self, similarity: Weights, sides: Sequence[pa.Array], shortened: Sequence[pa.Array], kinds: Kinds = ()
    ) -> Weights:
        """Raise the similarity of two sides towards the one that they have without their asides."""
        is_changed = as_mask(pc.or_(*map(pc.not_equal, sides, shortened)))
        changed = np.flatnonzero(is_changed & (similarity > 0) & (similarity < 1))
        if not len(changed):
            return similarity
        ours, theirs = (side.take(changed) for side in shortened)
        without, moved = Comparison(ours, theirs, self.frequencies, self.of_inputs, kinds).similarity, similarity.copy()
        moved[changed] += _WITHOUT_ASIDES * (without - similarity[changed]).clip(min=0)
        return np.where(similarity < 1, moved.round(6).clip(max=MAX_IF_UNEQUAL), 1)


def _stack_columns(records: pa.Array, columns: Sequence[int]) -> pa.Array:
    """Put the values of these columns one after another, so that they are all compared at once."""
    cells = pc.split_pattern(records, "\t")
    return pa.concat_arrays([pc.list_element(cells, column) for column in columns])


def score_pairs(scoring: Scoring, batches: Batches) -> Batches:
    """Add the `PairScores` and the raw edit distance to pairs, and keep the best of each input's pairs in a batch."""
    for piece in resize_batches(batches):
        scores = scoring.compare(piece)
        kept = np.flatnonzero((scores.similarity > 0) & ~(scores.is_ruled_out & scoring.rules_out))
        for column, least in enumerate(scoring.min_similarities):
            if least:
                kept = kept[scoring.column_similarities(piece.take(kept), [column])[0] >= least]
        edits, equal = np.zeros(len(piece), np.int64), np.flatnonzero(scores.similarity == 1)
        edits[equal] = _raw_distance(piece["input"].take(equal), piece["reference"].take(equal))
        yield rank_pairs(with_columns(piece, **scores._asdict(), edits=edits).take(kept), scoring.kept)


def _raw_distance(inputs: pa.Array, references: pa.Array) -> Counts:
    """Measure how differently records that normalise alike were typed. Letter case counts least."""
    edits = np.asarray(~as_mask(pc.equal(inputs, references)), np.int64)
    differing = np.flatnonzero(edits)
    typed = [
        pc.utf8_slice_codeunits(as_text(side.take(differing).cast(pa.large_binary())), 0, _COMPARED_CHARACTERS)
        for side in (inputs, references)
    ]
    for sides, weight in ((typed, 1), (map(pc.utf8_lower, typed), _COMPARED_CHARACTERS)):
        edits[differing] += weight * cpdist(*(s.to_pylist() for s in sides), scorer=OSA.distance, dtype=np.int64)
    return edits
