"""From scored pairs to matches and their confidence, which is the chance that a pair is the true match.

An input has at most one true match, so its candidates share one chance. If each reference row can be linked only once,
a candidate also counts for less the more that other inputs want it. Inputs and references tell each other so in turns,
which is belief propagation.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.flows import Flow, cogroup, count_buckets
from spark_profiler.fuzzy.lookup.assignment import link_pairs
from spark_profiler.fuzzy.lookup.calibration import Calibration
from spark_profiler.fuzzy.lookup.pairs import (
    PAIRS,
    RIVALS,
    best_first,
    numbers_of,
    rank_pairs,
    totals_at,
    with_columns,
    with_fields,
)
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.ragged import Weights, ranks_in_runs
from spark_profiler.model.lookup import LookupOptions

_SCORED = with_fields(PAIRS, similarity=pa.float64(), edits=pa.int64())
_JUDGED = with_fields(
    _SCORED, is_match=pa.bool_(), **dict.fromkeys(["odds", "free", "claim", "confidence"], pa.float64())
)
_ROUNDS = 2  # Each round carries a claim one rival further, and costs two shuffles.
_NEGLIGIBLE_ODDS = 1e-3  # Ten such rivals together move a confidence by a hundredth at most.
_SAMPLED_PAIRS = 50_000  # One task learns from these, in under a second.
_FULLER_BUCKETS = 4  # Judging takes so little memory that a bucket may hold this many times the usual bytes.


def choose_matches(scored: Flow, size: int, scoring: Scoring, options: LookupOptions) -> tuple[Flow, Calibration]:
    """Return the matching pairs with their `confidence` and `links`, and the calibration that judged them.

    `scored` is kept, and its pairs have at most `size` bytes of text.
    """
    inputs, calibration = scoring.of_inputs.records, Calibration.before_learning(scoring, options.one_to_one)
    sample = scored.map(partial(_sample, inputs * scoring.kept // _SAMPLED_PAIRS + 1), _without_texts(scored.schema))
    calibration = sample.in_one_task(calibration.learn) or calibration
    buckets = count_buckets(inputs * scoring.kept // RIVALS, size // _FULLER_BUCKETS)
    pairs = cogroup(partial(_judge, calibration, scoring.kept, options), _JUDGED, buckets, scored.by("input_id"))
    if not options.one_to_one:
        return pairs.map(_only_matches).map(_with_one_link, with_fields(_JUDGED, links=pa.int64())), calibration
    for _ in range(_ROUNDS):
        pairs = cogroup(_share_references, _JUDGED, buckets, pairs.by("id"))
        pairs = cogroup(_share_inputs, _JUDGED, buckets, pairs.by("input_id"))
    return link_pairs(pairs.map(_only_matches).keep(), buckets), calibration


def _without_texts(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field for field in schema if field.type not in (pa.string(), pa.binary()))


def _sample(step: int, batches: Batches) -> Batches:
    """Keep the pairs of one input in so many. Its id is a hash."""
    for batch in batches:
        yield batch.select(_without_texts(batch.schema).names).filter(
            pa.array(numbers_of(batch, "input_id") % step == 0)
        )


def _judge(calibration: Calibration, kept: int, options: LookupOptions, scored: pa.RecordBatch) -> Batches:
    """Add the odds, say which pairs may match, and drop those that neither match nor cast doubt on a match."""
    pairs = rank_pairs(scored, kept)
    odds = calibration.odds(pairs)
    if options.threshold == "auto":
        is_match = calibration.accepts(pairs, odds)
    else:
        is_match = numbers_of(pairs, "similarity") >= options.threshold
    if not options.one_to_one:
        is_match &= ranks_in_runs(numbers_of(pairs, "input_id")) < options.max_matches
    judged = with_columns(pairs.select(_SCORED.names), is_match=is_match, odds=odds, free=np.ones(len(pairs)))
    return _share_inputs(judged.filter(pa.array(is_match | (odds >= _NEGLIGIBLE_ODDS))))


def _share_inputs(pairs: pa.RecordBatch) -> Batches:
    """Set each pair's `confidence`, and its `claim` on the reference row, which is less if the input has a choice."""
    pairs = pairs.take(best_first(pairs, "input_id"))
    odds = numbers_of(pairs, "odds")
    usable = odds * numbers_of(pairs, "free")
    others = _sum_of_others(pairs, usable, "input_id", "rows")
    yield with_columns(pairs, claim=odds / (1 + others), confidence=(usable / (1 + usable + others)).round(6))


def _share_references(pairs: pa.RecordBatch) -> Batches:
    """Set the chance that other inputs leave each pair's reference row `free`."""
    pairs = pairs.take(best_first(pairs, "id"))
    yield with_columns(pairs, free=1 / (1 + _sum_of_others(pairs, numbers_of(pairs, "claim"), "id", "input_rows")))


def _sum_of_others(pairs: pa.RecordBatch, values: Weights, end: str, other_rows: str) -> Weights:
    """For pairs that are sorted by one end, sum the values of all the other rows that this end is paired with."""
    return (totals_at(pairs, end, values * numbers_of(pairs, other_rows)) - values).clip(min=0)


def _only_matches(batches: Batches) -> Batches:
    return (batch.filter(batch["is_match"]) for batch in batches)


def _with_one_link(batches: Batches) -> Batches:
    return (with_columns(batch, links=np.ones(len(batch), np.int64)) for batch in batches)
