"""Fuzzy matching's steps in one process, for tests without Spark."""

import re
from collections import Counter
from typing import get_args

import numpy as np
import pyarrow as pa

from spark_profiler.fuzzy import stand_ins
from spark_profiler.fuzzy.blocking import grouping_limits, lookup_limits, make_postings, probe_blocks, top_candidates
from spark_profiler.fuzzy.frequencies import TermFrequencies, count_features, quantise_counts
from spark_profiler.fuzzy.grouping import linkage
from spark_profiler.fuzzy.grouping.canonical import Members, assign_canonical
from spark_profiler.fuzzy.grouping.comparison import Comparer
from spark_profiler.fuzzy.grouping.rule import MatchRule, learn_rule
from spark_profiler.fuzzy.keys import blocking_keys
from spark_profiler.fuzzy.lookup import cutoff
from spark_profiler.fuzzy.lookup.scoring import compare
from spark_profiler.fuzzy.ragged import ranks_in_runs, top_k
from spark_profiler.fuzzy.stand_ins import StandIns
from spark_profiler.fuzzy.text import Texts, join_columns, normalise
from spark_profiler.model.matches import MATCH_DELIMITERS, Match
from spark_profiler.model.requests import Ignorable
from spark_profiler.model.stand_ins import LIKELY_STAND_IN

KNOWN = StandIns(LIKELY_STAND_IN)


def cleaned(rows):
    """Records, of texts or of tuples of texts."""
    columns = zip(*(row if isinstance(row, tuple) else (row,) for row in rows), strict=True)
    return join_columns([normalise(pa.array(c, pa.string()), get_args(Ignorable), MATCH_DELIMITERS) for c in columns])


def shared_stand_ins(rows):
    """By column, the stand-ins that only their sharing gives away."""
    distinct = list(dict.fromkeys(tuple(value and value.strip().lower() for value in row) for row in rows))
    columns, samples = [], {}
    for position, values in enumerate(zip(*distinct, strict=True)):
        counts = Counter(filter(None, values))
        sizes, coded = np.array([0, *counts.values()]), sum(bool(re.search(stand_ins.CODED, value)) for value in counts)
        top = [pair for pair in counts.most_common(stand_ins.MOST_SUSPECTS + 1) if pair[1] >= stand_ins.LEAST_ROWS]
        below = sizes[sizes < stand_ins.LEAST_ROWS].max()
        columns.append(stand_ins.ValueCounts(len(counts), sizes.sum(), (sizes**2).sum(), coded, below, top))
        for value in stand_ins.outlying_values(columns[-1]):
            samples[position, value] = [row for row in distinct if row[position] == value][: stand_ins.SAMPLED_ROWS]
    return stand_ins.find_shared_stand_ins(samples, columns, KNOWN)


def without_stand_ins(rows):
    """Rows of texts, with None for each stand-in."""
    columns = zip(zip(*rows, strict=True), shared_stand_ins(rows), strict=True)
    blanked = (KNOWN.including(shared).as_nulls(pa.array(values, pa.string())) for values, shared in columns)
    return list(zip(*(values.to_pylist() for values in blanked), strict=True))


def count_frequencies(records):
    return TermFrequencies.of(
        len(records), quantise_counts(count_features(Texts(records), np.zeros(len(records), "u8")))
    )


def postings(records, frequencies, limits, role):
    texts = Texts(records)
    return make_postings(
        texts, np.arange(len(texts)), blocking_keys(texts, np.zeros(len(texts), "u8"), frequencies, limits, role)
    )


def hits(records, limits):
    return np.concatenate(
        list(probe_blocks(postings(records, count_frequencies(records), limits, "self"), None, limits))
    )


def invented_words(dice, count, letters=(5, 9)):
    return ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=dice.randint(*letters))) for _ in range(count)]


def mistyped(dice, text):
    at = dice.randrange(1, len(text) - 1)
    return text[:at] + dice.choice(["", "x" + text[at], "q" if text[at] != "q" else "z"]) + text[at + 1 :]


def looked_up(inputs, reference):
    """The position of each input's match under "auto", or None; and the cutoff."""
    probes, references = cleaned(inputs), cleaned(reference)
    frequencies, limits = (
        count_frequencies(references),
        lookup_limits(len(references), references.nbytes / len(references) - 8, 1),
    )
    found_hits = list(
        probe_blocks(
            postings(probes, frequencies, limits, "probe"),
            postings(references, frequencies, limits, "reference"),
            limits,
        )
    )
    if not sum(map(len, found_hits)):
        return [None] * len(inputs), None
    ids, others = top_candidates(np.concatenate(found_hits), limits)
    similarity, contradiction, is_ruled_out = compare(probes.take(ids), references.take(others), frequencies)
    kept = np.flatnonzero((similarity > 0) & ~is_ruled_out)
    kept = kept[top_k(ids[kept], -similarity[kept], cutoff.RANKS)]
    ranks, scores = ranks_in_runs(ids[kept]) + 1, (similarity[kept], contradiction[kept])
    chosen = cutoff.default_cutoff(len(references), Texts(references[:1]).width)
    if cutoff.can_learn(len(probes), len(references)):
        leads = scores[0] - np.append(scores[0][1:] * (ranks[1:] > 1), 0)
        chosen = cutoff.choose_cutoff(
            cutoff.CandidateHistogram(ranks, leads >= cutoff.CLEAR_LEAD, *np.round(scores, 2), np.ones_like(ranks)),
            chosen,
        )
    matched = kept[(ranks == 1) & chosen.accepts(*scores)]
    matches = dict(zip(ids[matched].tolist(), others[matched].tolist(), strict=True))
    return [matches.get(position) for position in range(len(inputs))], chosen


def grouped(rows, threshold="auto", names=None):
    """The position of each row's canonical row, each row's score, and the rule."""
    coded = cleaned(rows).dictionary_encode()
    records, of_row = coded.dictionary, coded.indices.to_numpy()
    texts, frequencies, limits, count = (
        Texts(records),
        count_frequencies(records),
        grouping_limits(len(records)),
        len(records),
    )
    comparer, fuzzy = Comparer(texts, frequencies), [Match(name) for name in names or ["c"] * texts.width]
    ids, others = top_candidates(hits(records, limits), limits)
    rule = (
        learn_rule(ids, comparer.compare(ids, others), texts, fuzzy)
        if threshold == "auto"
        else MatchRule.given(threshold, fuzzy)
    )

    one, other = np.divmod(np.unique(np.minimum(ids, others) * count + np.maximum(ids, others)), count)
    pairs, ones = comparer.compare(one, other), np.ones(len(one), np.int64)
    totals = np.rint(rule.similarity(pairs) * linkage.SCALE).astype(np.int64)
    edges = linkage.Edges(one, other, totals, ones, ones * rule.is_link(pairs))
    clusters = linkage.link(edges, np.arange(count), np.ones(count, np.int64), rule.threshold)
    members = Members(texts, np.arange(count), np.bincount(of_row), np.ones(count))
    groups = assign_canonical(
        members, clusters, edges.take(np.flatnonzero(clusters[one] == clusters[other])), rule, frequencies
    )
    first_row = np.unique(of_row, return_index=True)[1]
    return first_row[groups.canonical[of_row]].tolist(), groups.scores[of_row].tolist(), rule
