"""What tasks do with a grouping's pairs and clusters."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.batches import Batches, as_one, batch_of, serialise
from spark_profiler.fuzzy.grouping.canonical import Members, settle
from spark_profiler.fuzzy.grouping.comparison import Comparer, Comparison
from spark_profiler.fuzzy.grouping.learning import learn
from spark_profiler.fuzzy.grouping.linkage import KEPT_SLACK, SCALE, Edges, link
from spark_profiler.fuzzy.grouping.rule import Rule
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.fuzzy.records import pieces
from spark_profiler.fuzzy.rows import firsts
from spark_profiler.fuzzy.text import Texts, paired
from spark_profiler.model.matches import Match

_CLUSTER_BYTES = 2 << 20


def vague(rarity: Rarity, batches: Batches) -> Batches:
    """From `id` and `text`: the records whose words are so common that even an equal row may be a stranger."""
    for piece in pieces(batches):
        own = np.arange(len(piece))
        evidence = Comparer(Texts(piece["text"]), rarity).compare(own, own).evidence
        yield batch_of(piece["id"].take(np.flatnonzero(evidence <= 0)))


def learned(rarity: Rarity, fuzzy: Sequence[Match], batches: Batches) -> Batches:
    """From the sampled records' pairs, sorted: the rule, sealed."""
    if not (sample := list(pieces(batches))):
        return
    compared = Comparison(*map(np.concatenate, zip(*(_compared(piece, rarity) for piece in sample), strict=True)))
    pairs = as_one(sample)
    owners = pairs["one"].to_numpy()
    texts = Texts(pairs["one_text"].take(np.flatnonzero(firsts(owners))))
    yield batch_of(pa.array([serialise(learn(owners, compared, texts, fuzzy))]))


def edges(rarity: Rarity, rule: Rule, batches: Batches) -> Batches:
    """From pairs with their texts: those that can matter to a linkage, as `Edges` with the sizes of both ends."""
    for piece in pieces(batches):
        compared = _compared(piece, rarity)
        similarity, ones = rule.similarity(compared), np.ones(len(piece), np.int64)
        figures = np.rint(similarity * SCALE).astype(np.int64), ones, rule.is_link(compared) * ones
        found = batch_of(piece["one"], piece["other"], *figures, ones, ones)
        yield found.take(np.flatnonzero(similarity >= rule.threshold - KEPT_SLACK))


def linked(threshold: float, batches: Batches) -> Batches:
    """From all the edges that are left: each cluster that merges, beside the one that it ends up in."""
    if not (held := [batch for batch in batches if len(batch)]):
        return
    one, other, *figures, one_size, other_size = (column.to_numpy() for column in as_one(held).columns)
    held.clear()
    ids, ends = np.unique(np.concatenate([one, other]), return_inverse=True)
    sizes = np.zeros(len(ids), np.int64)
    sizes[ends] = np.concatenate([one_size, other_size])
    labels = link(Edges(*ends.reshape(2, -1), *figures), ids, sizes, threshold)
    moved = np.flatnonzero(labels != np.arange(len(ids)))
    yield batch_of(ids[moved], ids[labels[moved]])


def settled(rarity: Rarity, rule: Rule, batches: Batches) -> Batches:
    """From records with their `edges`, sorted by `cluster`: each member's `id`, canonical record and scores."""
    for whole in _whole_clusters(batches):
        piece = whole.take(np.argsort(whole["id"].to_numpy()))
        ids, listed = piece["id"].to_numpy(), piece["edges"].flatten()
        other, total, links = (field.to_numpy() for field in listed.flatten())
        one, ends = pc.list_parent_indices(piece["edges"]).to_numpy(), np.searchsorted(ids, other)
        members = Members(Texts(piece["text"]), ids, piece["rows"].to_numpy(), piece["filled"].to_numpy())
        clusters = np.searchsorted(ids, piece["cluster"].to_numpy())
        groups = settle(members, clusters, Edges(one, ends, total, np.ones_like(total), links), rule, rarity)
        found = batch_of(ids, ids[groups.canonical], groups.scores, *map(np.ascontiguousarray, groups.by_column.T))
        yield found.take(np.flatnonzero(groups.canonical != np.arange(len(ids))))


def _compared(pairs: pa.RecordBatch, rarity: Rarity) -> Comparison:
    texts, ones, others = paired(pairs["one_text"], pairs["other_text"])
    return Comparer(texts, rarity).compare(ones, others)


def _whole_clusters(batches: Batches) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        clusters = batch["cluster"].to_numpy()
        last = int(np.searchsorted(clusters, clusters[-1]))  # it may go on in the next batch
        if last and sum(part["text"].nbytes for part in (*held, batch)) >= _CLUSTER_BYTES:
            yield as_one([*held, batch.slice(0, last)])
            held, batch = [], batch.slice(last)
        held.append(batch)
    if held:
        yield as_one(held)
