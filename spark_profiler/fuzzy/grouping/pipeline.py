"""A grouping's steps in their order, on flows: rows become records, then pairs, clusters and groups."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.blocking import grouping_limits
from spark_profiler.fuzzy.counting import count_frequencies
from spark_profiler.fuzzy.flows import Flow, LocalFlow, cogroup, most_rows, select_ids
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping import pairs, screening, tasks
from spark_profiler.fuzzy.grouping.graph import find_clusters
from spark_profiler.fuzzy.grouping.learning import Learnt, learn
from spark_profiler.fuzzy.grouping.merging import Records, find_records
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.ragged import positions_of

_LONG, _DOUBLE = pa.int64(), pa.float64()
_CLUSTERED = pa.schema(
    {"cluster": _LONG, "id": _LONG, "rows": _LONG, "filled": _DOUBLE, "text": pa.string()}
    | {"other": _LONG, "total": _LONG, "links": _LONG, "outcome": pa.list_(_DOUBLE)}
)
_ROWS_AT_ONCE = 1000
_CLUSTERED_SHARE = 3  # Most records are in no cluster, and each bucket of clusters has a high fixed cost.

Step = Callable[[str], None]
"""It is told the name of each step that starts."""


class _Blocked(NamedTuple):
    """The `records`, the `scorer` with its final rule, and each record as `one` beside its `candidates`."""

    records: Records
    scorer: Scorer
    candidates: Flow
    learnt: Learnt


class Groups(NamedTuple):
    """`members` has each row that is not canonical: its `id`, the `canonical` id, its `score`, and s0, s1 and so on.

    `edges` has the pairs of records that were scored and are at all alike. Both are kept.
    """

    members: Flow
    edges: Flow
    scorer: Scorer


def find_groups(
    plan: Plan, rows: Flow, buckets: int, step: Step = lambda _: None, frequencies: TermFrequencies | None = None
) -> Groups:
    """Group rows as `find_records` takes them. If they are a part of a table, pass the `frequencies` of all of it."""
    blocked = _block_records(plan, rows, buckets, step, frequencies)
    step("Comparing")
    records, scorer, edges = blocked.records, blocked.scorer, _score_pairs(plan, blocked, buckets)

    step("Grouping")
    labels = find_clusters(edges, scorer.rule.threshold)
    sides = labels.by("id"), records.distinct.by("id"), edges.by("one")
    clustered = cogroup(_label_records_and_edges, _CLUSTERED, buckets, *sides)
    scores = dict.fromkeys(score_names(len(plan.fuzzy)), _DOUBLE)
    schema = pa.schema({"id": _LONG, "canonical": _LONG, **scores})
    members = cogroup(
        partial(_assign_members, scorer), schema, buckets // _CLUSTERED_SHARE + 1, clustered.by("cluster")
    )
    vague = records.distinct.map(partial(_vague_records, plan, scorer))
    sides = members.by("id"), vague.by("id"), records.copies.by("id", is_streamed=True)
    return Groups(cogroup(_add_copies, schema, buckets, *sides).keep(), edges, scorer)


def have_met(plan: Plan, rows: Flow, buckets: int, pair: Counts) -> tuple[Scorer, bool]:
    """Return the scorer of the rows, and whether `find_groups` compares the records of two rows with these numbers."""
    records, scorer, candidates, (_, screen, _) = _block_records(plan, rows, buckets, lambda _: None, None)
    copies = records.copies.map(partial(select_ids, "row", pair)).collect().to_pydict()
    ids = np.union1d(np.setdiff1d(pair, copies["row"]), copies["id"]).astype(np.int64)
    own = _telling(plan, records.distinct.map(partial(select_ids, "id", ids)), scorer).collect()
    if len(own) < 2 or own["exact"][0] != own["exact"][1]:
        return scorer, False
    if plan.is_exhaustive:
        return scorer, True
    found = candidates.map(partial(select_ids, "one", ids)).collect()
    compared = pairs.with_texts(ids[:1], ids[1:], own)
    passes = any(map(len, screen.apply(compared))) if screen else True
    return scorer, passes and bool(np.isin(found["other"].to_numpy(), ids).any())


def score_names(width: int) -> list[str]:
    """Return the names of a member's similarity to its canonical row, overall and in each fuzzy column."""
    return ["score", *(f"s{number}" for number in range(width))]


def _block_records(plan: Plan, rows: Flow, buckets: int, step: Step, frequencies: TermFrequencies | None) -> _Blocked:
    records = find_records(plan, rows, buckets)
    scorer = Scorer(frequencies or count_frequencies(records.distinct, buckets), plan.kinds, plan.rule)
    step("Finding candidates")
    postings = pairs.make_postings(_telling(plan, records.distinct, scorer), scorer, most_rows(buckets))
    limits = grouping_limits(scorer.frequencies.records)
    candidates = pairs.find_candidates(postings, limits, buckets)
    is_screened = not (frequencies or plan.is_exhaustive) and scorer.frequencies.records >= screening.SCREENED_FROM
    if not (plan.is_learnt or is_screened):
        return _Blocked(records, scorer, candidates, Learnt(plan.rule))
    candidates = candidates.keep()  # They are read for the sample, and again for the pairs.
    step("Choosing the threshold" if plan.is_learnt else "Sampling the candidates")
    learnt = learn(plan, records.distinct, candidates, scorer, is_screened)
    return _Blocked(records, scorer._replace(rule=learnt.rule), candidates, learnt)


def _score_pairs(plan: Plan, blocked: _Blocked, buckets: int) -> Flow:
    """Return the edges, kept. In a large table only the candidates that pass the screen are compared."""
    records, scorer, learnt = blocked.records.distinct, blocked.scorer, blocked.learnt
    if plan.is_exhaustive:
        compared = pairs.all_pairs(_telling(plan, records, scorer), records.count(), buckets)
    elif learnt.edges is not None:
        assert isinstance(records, LocalFlow)
        return LocalFlow.of(learnt.edges, records.run)
    else:
        compared = pairs.distinct_pairs(blocked.candidates, records, buckets)
    screened = compared.map(learnt.screen.apply) if learnt.screen else compared
    return screened.map(partial(tasks.score_edges, scorer), tasks.SCORED_EDGES).keep()


def _telling(plan: Plan, records: Flow, scorer: Scorer) -> Flow:
    """Leave out the records that are too vague to join any other."""
    return records.map(partial(tasks.select_by_vagueness, scorer, False)) if plan.drops_vague_records else records


def _label_records_and_edges(labels: pa.RecordBatch, records: pa.RecordBatch, edges: pa.RecordBatch) -> Batches:
    """Yield the records that are in a cluster, and the edges that start at them, as rows of one schema."""
    for batch, end in ((records, "id"), (edges, "one")):
        found = positions_of(labels["id"].to_numpy(), batch[end].to_numpy())
        kept = batch.filter(pa.array(found >= 0))
        columns = {**dict(zip(kept.schema.names, kept.columns, strict=True)), "id": kept[end]}
        columns["cluster"] = labels["cluster"].take(found[found >= 0])
        yield batch_of(*(columns.get(field.name, pa.nulls(len(kept), field.type)) for field in _CLUSTERED))


def _assign_members(scorer: Scorer, clustered: pa.RecordBatch) -> Batches:
    ordered = clustered.take(np.argsort(clustered["cluster"].to_numpy()))
    pieces = (ordered.slice(start, _ROWS_AT_ONCE) for start in range(0, len(ordered), _ROWS_AT_ONCE))
    return tasks.assign_members(scorer, pieces)


def _vague_records(plan: Plan, scorer: Scorer, batches: Batches) -> Batches:
    return tasks.select_by_vagueness(scorer, True, batches) if plan.drops_vague_records else iter(())


def _add_copies(members: pa.RecordBatch, vague: pa.RecordBatch, copies: Batches) -> Batches:
    """Yield the members, and the other rows of each record that is not vague, which go where their best row goes."""
    yield members
    for batch in copies:
        rows, ids = batch.filter(pa.array(~np.isin(batch["id"].to_numpy(), vague["id"].to_numpy()))).columns
        found = positions_of(members["id"].to_numpy(), ids.to_numpy())
        _, canonical, *scores = members.take(pa.array(found, mask=found < 0)).columns
        yield batch_of(rows, pc.coalesce(canonical, ids), *(score.fill_null(1) for score in scores))
