"""Learning a grouping's rule and its screen from a sample of the candidate pairs."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, as_one
from spark_profiler.fuzzy.flows import Flow, LocalFlow, select_ids
from spark_profiler.fuzzy.grouping import pairs, tasks
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.grouping.screening import Screen, learn_screen
from spark_profiler.fuzzy.ragged import row_codes

_SAMPLED_RECORDS = 5000
_MODULUS, _GOLDEN_STEP = 2_147_483_647, 1_327_217_885


class Learnt(NamedTuple):
    """The sample of a small table is all its candidates. Their `edges` then spare them a second comparison."""

    rule: MatchRule
    screen: Screen | None = None
    edges: pa.RecordBatch | None = None


def learn(plan: Plan, records: Flow, candidates: Flow, scorer: Scorer, is_screened: bool) -> Learnt:
    sample = candidates.map(partial(_sample_candidates, scorer.frequencies.records)).collect()
    ones, others = sample["one"].to_numpy(), sample["other"].to_numpy()
    order = np.lexsort((others, ones))
    named = records.map(partial(select_ids, "id", np.union1d(ones, others)))
    is_whole = isinstance(records, LocalFlow) and scorer.frequencies.records <= _SAMPLED_RECORDS
    task = partial(_learn_from, plan, scorer, is_screened, is_whole, ones[order], others[order])
    return named.in_one_task(task) or Learnt(scorer.rule)


def _sample_candidates(records: int, batches: Batches) -> Batches:
    limit = _MODULUS * _SAMPLED_RECORDS // max(records, 1)
    for batch in batches:
        yield batch.filter(pa.array(batch["one"].to_numpy() % _MODULUS * _GOLDEN_STEP % _MODULUS < limit))


def _learn_from(
    plan: Plan, scorer: Scorer, is_screened: bool, is_whole: bool, ones: Counts, others: Counts, records: pa.RecordBatch
) -> Learnt:
    if not (batches := list(pairs.with_texts(ones, others, records))):
        return Learnt(scorer.rule)
    sample = as_one(batches)
    # Two records are often each other's candidates, and are compared once.
    ends = np.sort([sample["one"].to_numpy(), sample["other"].to_numpy()], axis=0)
    _, firsts, positions = np.unique(row_codes(list(map(pa.array, ends))), return_index=True, return_inverse=True)
    distinct = as_one(pairs.with_texts(ends[0, firsts], ends[1, firsts], records))
    compared = scorer.compare_many(distinct["one_text"], distinct["other_text"])
    rule = scorer.learn(plan.fuzzy, sample, compared.take(positions)) if plan.is_learnt else scorer.rule
    screen = learn_screen(rule, distinct, compared) if is_screened else None
    return Learnt(rule, screen, tasks.edges_of(distinct, compared, rule) if is_whole else None)
