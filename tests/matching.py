"""Fuzzy matching's steps in one process, for tests without Spark."""

from typing import get_args

import numpy as np
import pyarrow as pa

from spark_profiler.fuzzy.blocking import elect, meet, postings_of, reach_of_grouping
from spark_profiler.fuzzy.grouping import linkage
from spark_profiler.fuzzy.grouping.canonical import Members, settle
from spark_profiler.fuzzy.grouping.comparison import Comparer
from spark_profiler.fuzzy.grouping.learning import learn
from spark_profiler.fuzzy.grouping.rule import Rule
from spark_profiler.fuzzy.keys import keys_of
from spark_profiler.fuzzy.rarity import Rarity, feature_counts, to_levels
from spark_profiler.fuzzy.text import Texts, joined, normalise
from spark_profiler.model.matches import MATCH_DELIMITERS, Match
from spark_profiler.model.requests import Ignorable


def cleaned(rows):
    """Records, of texts or of tuples of texts."""
    columns = zip(*(row if isinstance(row, tuple) else (row,) for row in rows), strict=True)
    return joined([normalise(pa.array(c, pa.string()), get_args(Ignorable), MATCH_DELIMITERS) for c in columns])


def rarity_of(records):
    return Rarity.of(len(records), to_levels(feature_counts(Texts(records), np.zeros(len(records), "u8"))))


def postings(records, rarity, reach, role):
    texts = Texts(records)
    return postings_of(texts, np.arange(len(texts)), keys_of(texts, np.zeros(len(texts), "u8"), rarity, reach, role))


def meetings(records, reach):
    return np.concatenate(list(meet(postings(records, rarity_of(records), reach, "self"), None, reach)))


def invented_words(dice, count, letters=(5, 9)):
    return ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=dice.randint(*letters))) for _ in range(count)]


def mistyped(dice, text):
    at = dice.randrange(1, len(text) - 1)
    return text[:at] + dice.choice(["", "x" + text[at], "q" if text[at] != "q" else "z"]) + text[at + 1 :]


def grouped(rows, threshold="auto", names=None):
    """The position of each row's canonical row, each row's score, and the rule."""
    coded = cleaned(rows).dictionary_encode()
    records, of_row = coded.dictionary, coded.indices.to_numpy()
    texts, rarity, reach, count = Texts(records), rarity_of(records), reach_of_grouping(len(records)), len(records)
    comparer, fuzzy = Comparer(texts, rarity), [Match(name) for name in names or ["c"] * texts.width]
    ids, others = elect(meetings(records, reach), reach)
    rule = (
        learn(ids, comparer.compare(ids, others), texts, fuzzy) if threshold == "auto" else Rule.given(threshold, fuzzy)
    )

    one, other = np.divmod(np.unique(np.minimum(ids, others) * count + np.maximum(ids, others)), count)
    pairs, ones = comparer.compare(one, other), np.ones(len(one), np.int64)
    totals = np.rint(rule.similarity(pairs) * linkage.SCALE).astype(np.int64)
    edges = linkage.Edges(one, other, totals, ones, ones * rule.is_link(pairs))
    clusters = linkage.link(edges, np.arange(count), np.ones(count, np.int64), rule.threshold)
    members = Members(texts, np.arange(count), np.bincount(of_row), np.ones(count))
    groups = settle(members, clusters, edges.take(np.flatnonzero(clusters[one] == clusters[other])), rule, rarity)
    first_row = np.unique(of_row, return_index=True)[1]
    return first_row[groups.canonical[of_row]].tolist(), groups.scores[of_row].tolist(), rule
