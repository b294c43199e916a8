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
from spark_profiler.fuzzy.lookup.comparison import PairScores, compare
from spark_profiler.fuzzy.lookup.pairs import PAIRS, RIVALS, rank_pairs, with_columns, with_fields
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds

_SCORES = {name: pa.bool_() if kind is Mask else pa.float64() for name, kind in PairScores.__annotations__.items()}
SCORED = with_fields(PAIRS, **_SCORES, edits=pa.int64())

_COMPARED_CHARACTERS = 500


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

    def column_similarities(self, piece: pa.RecordBatch, columns: Sequence[int] = ()) -> list[Weights]:
        """Score these fuzzy columns of the pairs, or all. A column counts as equal if both sides leave it empty."""
        by_kind, found = KindPairs(self.kinds, piece["input_text"], piece["text"]), []
        cells = [pc.split_pattern(piece[side], "\t") for side in ("input_text", "text")]
        for column in columns or range(len(self.min_similarities)):
            ours, theirs = (pc.list_element(side, column) for side in cells)
            of_text = compare(ours, theirs, self.frequencies, self.of_inputs).similarity
            found.append(np.maximum(by_kind.column_similarity(column, of_text), as_mask(pc.equal(ours, theirs))))
        return found


def score_pairs(scoring: Scoring, batches: Batches) -> Batches:
    """Add the `PairScores` and the raw edit distance to pairs, and keep the best of each input's pairs in a batch."""
    for piece in resize_batches(batches):
        scores = compare(piece["input_text"], piece["text"], scoring.frequencies, scoring.of_inputs, scoring.kinds)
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
