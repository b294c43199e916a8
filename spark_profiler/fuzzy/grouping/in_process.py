"""A grouping in one process, for rows so few that Spark's jobs would cost more than the work.

It runs the tasks of `in_spark` in the same order, with arrays in place of the shuffles, and finds the same groups.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.fuzzy.blocking import grouping_limits
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping import tasks
from spark_profiler.fuzzy.grouping.linkage import Edges
from spark_profiler.fuzzy.grouping.plan import MOST_COPIES, MOST_GAPS, NEAR_MISS_SLACK, Plan, is_sampled
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.local import candidates_of, frequencies_of, postings_of
from spark_profiler.fuzzy.ragged import Weights, codes_of, cross_join, dense_ranks, run_starts

_PAIR_BYTES = 16 << 20  # The texts of this many bytes of pairs are listed at a time.
_RECORDS_AT_ONCE = 1000


class Records(NamedTuple):
    """A `batch` with the `id`, `filled`, `rows`, `exact` and `text` of each record, in the order of their ids.

    Rows are numbered from 1, and a record's id is the number of its best row. `of_rows` has each row's record's id, or
    the row's own number if it has no words.
    """

    batch: pa.RecordBatch
    of_rows: Counts


class Groups(NamedTuple):
    """The position of each row's canonical row, and its similarity to that, overall and by column.

    `edges` has the pairs that were scored, by the positions of the best rows of their records.
    """

    canonical: Counts
    scores: Weights
    by_column: Weights
    edges: Edges
    scorer: Scorer

    def near_misses(self, most: int) -> tuple[Counts, Counts, Counts]:
        """Return the two rows and the total of the best pairs that no group holds, one for each pair of groups."""
        edges, count = self.edges, len(self.canonical)
        ours, theirs = self.canonical[edges.one], self.canonical[edges.other]
        least = tasks.as_total(self.scorer.rule.threshold - NEAR_MISS_SLACK)
        order = np.lexsort((edges.other, edges.one, -edges.total))
        order = order[((ours != theirs) & (edges.total >= least))[order]]
        _, first = np.unique((np.minimum(ours, theirs) * count + np.maximum(ours, theirs))[order], return_index=True)
        best = edges.take(order[np.sort(first)[:most]])
        return best.one, best.other, best.total


def find_records(plan: Plan, values: Sequence[pa.Array], gaps: Counts) -> Records:
    """Merge the rows that normalise alike. `values` has the matched columns, and `gaps` counts all missing values."""
    ((exact, text),) = (batch.columns for batch in plan.normalise(iter([batch_of(*values)])))
    signatures, records, gaps = _row_codes(values), _row_codes([exact, text]), gaps.clip(max=MOST_GAPS)
    copies = np.bincount(signatures)[signatures].clip(max=MOST_COPIES)
    order = np.lexsort((gaps, -copies, records))
    best = order[run_starts(records[order])][records]
    has_words = pc.binary_length(text).to_numpy() >= len(plan.fuzzy)  # Otherwise it is nothing but tabs.
    own = np.arange(len(records))
    kept = np.flatnonzero(has_words & (best == own))
    columns = {
        "id": kept + 1,
        "filled": 1 - gaps[kept] / plan.table_width,
        "rows": np.bincount(records)[records[kept]],
        "exact": exact.take(kept),
        "text": text.take(kept),
    }
    return Records(pa.RecordBatch.from_pydict(columns), np.where(has_words, best, own) + 1)


def group_records(
    plan: Plan,
    records: Records,
    frequencies: TermFrequencies | None = None,
    step: Callable[[str], None] = lambda _: None,
) -> Groups:
    """Group the records. If they are only a part of a table, pass the `frequencies` of all of it."""
    scorer = Scorer(frequencies or frequencies_of(records.batch), plan.kinds, plan.rule)
    if plan.drops_vague_records:
        records = _without_vague_records(records, scorer)
    batch = records.batch
    step("Finding candidates")
    ones, others = find_candidates(batch, scorer)
    if plan.is_learnt:
        step("Choosing the threshold")
        sampled = np.flatnonzero(is_sampled(ones, scorer.frequencies.records))
        sampled = sampled[np.lexsort((others[sampled], ones[sampled]))]
        if sample := list(_with_texts(batch, ones[sampled], others[sampled])):
            scorer = scorer._replace(rule=scorer.learn(plan.fuzzy, as_one(sample)))
    step("Comparing")
    pairs = _all_pairs(batch) if plan.is_exhaustive else _distinct_pairs(ones, others)
    scored = [found for found in tasks.score_edges(scorer, _with_texts(batch, *pairs)) if len(found)]
    step("Grouping")
    edges = Edges(*_as_arrays(scored, 7)[:5])
    moved, clusters = _as_arrays(list(tasks.link_edges(scorer.rule.threshold, iter(scored))), 2)
    members = list(tasks.assign_members(scorer, _by_cluster(batch, edges, moved, clusters)))
    ids, canonical, *scores = _as_arrays(members, 3 + len(plan.fuzzy))

    count = len(records.of_rows)
    canonical_ids, similarities = np.arange(count + 1), np.ones((count + 1, len(scores)))
    canonical_ids[ids], similarities[ids] = canonical, np.column_stack(scores)
    of_rows = similarities[records.of_rows]
    by_position = edges._replace(one=edges.one - 1, other=edges.other - 1)
    return Groups(canonical_ids[records.of_rows] - 1, of_rows[:, 0], of_rows[:, 1:], by_position, scorer)


def find_candidates(records: pa.RecordBatch, scorer: Scorer) -> tuple[Counts, Counts]:
    """Return the id of each record beside those of its candidates."""
    limits = grouping_limits(scorer.frequencies.records)
    return candidates_of(postings_of(records, scorer.frequencies, limits, "self", scorer.kinds), None, limits)


def _row_codes(columns: Sequence[pa.Array]) -> Counts:
    """Number the rows from 0, so that equal ones get the same number. NULL equals NULL."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own = column.dictionary_encode(null_encoding="encode").indices.to_numpy()
        codes = dense_ranks(codes * len(codes) + own)[1]
    return codes


def _without_vague_records(records: Records, scorer: Scorer) -> Records:
    batch, of_rows = records
    (vague,) = _as_arrays(list(tasks.find_vague(scorer, iter([batch.filter(pc.greater(batch["rows"], 1))]))), 1)
    rest = batch.take(np.flatnonzero(~np.isin(batch["id"].to_numpy(), vague)))
    return Records(rest, np.where(np.isin(of_rows, vague), np.arange(len(of_rows)) + 1, of_rows))


def _distinct_pairs(ones: Counts, others: Counts) -> tuple[Counts, Counts]:
    span = int(max(ones.max(initial=0), others.max(initial=0))) + 1
    return np.divmod(np.unique(np.minimum(ones, others) * span + np.maximum(ones, others)), span)


def _all_pairs(records: pa.RecordBatch) -> tuple[Counts, Counts]:
    exact = codes_of(records["exact"])
    order = np.argsort(exact, kind="stable")
    ones, others = (records["id"].to_numpy()[order[end]] for end in cross_join(exact[order], exact[order]))
    return ones[ones < others], others[ones < others]


def _with_texts(records: pa.RecordBatch, ones: Counts, others: Counts) -> Batches:
    """Add the texts of both ends. Blocking keys only hash the exact columns, so their values are compared here."""
    left, right = np.searchsorted(records["id"].to_numpy(), [ones, others])
    exact, texts = codes_of(records["exact"]), records["text"]
    kept = np.flatnonzero(exact[left] == exact[right])
    lengths = pc.binary_length(texts).to_numpy()
    size = int(lengths[left[kept]].sum() + lengths[right[kept]].sum())
    for some in filter(len, np.array_split(kept, size // _PAIR_BYTES + 1)):
        columns = [ones[some], others[some], texts.take(left[some]), texts.take(right[some])]
        yield pa.RecordBatch.from_arrays(columns, tasks.PAIRS)


def _by_cluster(records: pa.RecordBatch, edges: Edges, moved: Counts, targets: Counts) -> Batches:
    """Yield the clustered records and their edges, as `tasks.assign_members` takes them."""
    if not len(moved):
        return
    ids = records["id"].to_numpy()
    clusters = np.zeros(ids[-1] + 1, np.int64)
    clusters[moved], clusters[targets] = targets, targets
    nodes = pa.Table.from_batches([records]).append_column("cluster", pa.array(clusters[ids]))
    links = {"cluster": clusters[edges.one], "id": edges.one, **edges._asdict()}
    both = pa.concat_tables([nodes, pa.table(links)], promote_options="default")
    yield from both.filter(pc.field("cluster") > 0).sort_by("cluster").to_batches(_RECORDS_AT_ONCE)


def _as_arrays(batches: Sequence[pa.RecordBatch], width: int) -> list[np.ndarray]:
    if filled := [batch for batch in batches if len(batch)]:
        return [column.to_numpy() for column in as_one(filled).columns]
    return [np.zeros(0, np.int64)] * width
