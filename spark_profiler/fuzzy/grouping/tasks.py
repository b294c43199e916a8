"""The tasks of a grouping, which score its pairs and turn them into groups."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.fuzzy.grouping.canonical import Members, assign_canonical, outcomes_of
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.linkage import PAIR_SLACK, SCALE, Edges, link
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.text import Texts, resize_batches

EDGES = pa.schema({name: pa.int64() for name in (*Edges._fields, "one_size", "other_size")})
SCORED_EDGES = EDGES.append(pa.field("outcome", pa.list_(pa.float64())))
LABELS = pa.schema({"id": pa.int64(), "cluster": pa.int64()})

_CLUSTER_BYTES = 2 << 20


def as_total(similarity: float) -> int:
    return round(similarity * SCALE)


def select_by_vagueness(scorer: Scorer, keeps_vague: bool, batches: Batches) -> Batches:
    """Keep or drop the half-empty records whose words are so common that even an equal row may be someone else."""
    for piece in resize_batches(batches):
        repeated = np.flatnonzero(piece["rows"].to_numpy() > 1)
        cells = pc.split_pattern(piece["text"].take(repeated), "\t").flatten()
        is_empty = (pc.binary_length(cells).to_numpy() == 0).reshape(-1, len(scorer.rule.weights))
        is_vague = np.zeros(len(piece), bool)
        if len(sparse := repeated[is_empty.mean(axis=1) >= 0.5]):
            is_vague[sparse] = scorer.is_vague(piece["text"].take(sparse))
        yield piece.filter(pa.array(is_vague == keeps_vague))


def score_edges(scorer: Scorer, batches: Batches) -> Batches:
    """Score pairs of texts, and yield those that can affect the clustering as `SCORED_EDGES`."""
    for piece in resize_batches(batches):
        yield edges_of(piece, scorer.compare(piece["one_text"], piece["other_text"]), scorer.rule)


def edges_of(pairs: pa.RecordBatch, compared: ComparisonVectors, rule: MatchRule) -> pa.RecordBatch:
    judged = rule.judge(compared)
    kept = np.flatnonzero(judged.similarity >= rule.threshold - PAIR_SLACK)
    ones, outcomes = np.ones(len(kept), np.int64), outcomes_of(compared, judged)[kept]
    totals = np.rint(judged.similarity[kept] * SCALE).astype(np.int64), ones, judged.is_link[kept] * ones
    lists = pa.ListArray.from_arrays(np.arange(len(kept) + 1, dtype=np.int32) * outcomes.shape[1], outcomes.ravel())
    columns = [pairs["one"].take(kept), pairs["other"].take(kept), *totals, ones, ones, lists]
    return pa.RecordBatch.from_arrays(columns, schema=SCORED_EDGES)


def link_edges(threshold: float, batches: Batches) -> Batches:
    """Cluster all the edges that are left, and yield each cluster that merges beside the one that it ends up in."""
    if not (pending := [batch for batch in batches if len(batch)]):
        return
    one, other, *totals, one_size, other_size = (column.to_numpy() for column in as_one(pending).columns)
    pending.clear()
    ids, ends = np.unique(np.concatenate([one, other]), return_inverse=True)
    sizes = np.zeros(len(ids), np.int64)
    sizes[ends] = np.concatenate([one_size, other_size])
    labels = link(Edges(*ends.reshape(2, -1), *totals), ids, sizes, threshold)
    moved = np.flatnonzero(labels != np.arange(len(ids)))
    yield batch_of(ids[moved], ids[labels[moved]])


def assign_members(scorer: Scorer, batches: Batches) -> Batches:
    """Take records and edges, sorted by `cluster`, and yield each member's canonical record and scores.

    A record has its `id`, `rows`, `filled` and `text`. An edge has the `id` of one end, `other`, `total`, `links`
    and `outcome`.
    """
    for whole in _whole_clusters(batches):
        piece, listed = whole.filter(whole["text"].is_valid()), whole.filter(whole["text"].is_null())
        piece = piece.take(np.argsort(piece["id"].to_numpy()))
        ids = piece["id"].to_numpy()
        members = Members(Texts(piece["text"]), ids, piece["rows"].to_numpy(), piece["filled"].to_numpy())
        clusters = np.searchsorted(ids, piece["cluster"].to_numpy())
        first, second, total, links = (listed[name].to_numpy() for name in ("id", "other", "total", "links"))
        one, other = np.searchsorted(ids, [first, second]).clip(max=len(ids) - 1)
        is_inner = (ids[other] == second) & (clusters[one] == clusters[other])
        edges = Edges(one, other, total, np.ones_like(total), links).take(np.flatnonzero(is_inner))
        outcomes = listed["outcome"].flatten().to_numpy().reshape(len(listed), -1)[is_inner]
        groups = assign_canonical(members, clusters, edges, outcomes, scorer)
        found = batch_of(ids, ids[groups.canonical], groups.scores, *map(np.ascontiguousarray, groups.by_column.T))
        yield found.take(np.flatnonzero(groups.canonical != np.arange(len(ids))))


def _whole_clusters(batches: Batches) -> Iterator[pa.RecordBatch]:
    pending: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        clusters = batch["cluster"].to_numpy()
        last = int(np.searchsorted(clusters, clusters[-1]))  # The last cluster may go on in the next batch.
        if last and sum(part["text"].nbytes for part in (*pending, batch)) >= _CLUSTER_BYTES:
            yield as_one([*pending, batch.slice(0, last)])
            pending, batch = [], batch.slice(last)
        pending.append(batch)
    if pending:
        yield as_one(pending)
