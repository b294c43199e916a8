"""From clusters to groups. Each cluster gets a canonical record, and keeps the members that match that record.

The other members are clustered again among themselves, so a chain of similar records never makes one group.
A member then moves if one of the later canonical records is closer to it than its own.
"""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.linkage import MAX_CLUSTER_SIZE, Edges, link
from spark_profiler.fuzzy.grouping.rule import Judgement
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.numbers import NumberWords
from spark_profiler.fuzzy.ragged import Weights, cross_join, entries, positions_of, sums, top_k
from spark_profiler.fuzzy.text import Texts

_CONTENDERS = 8  # Only this many records are compared with a whole cluster, so that the cost is linear.
_WORDS_AT_ONCE = 400_000  # This bounds the memory of a comparison.
_SIMILARITY, _IS_MET, _IS_DISTINCT, _OWN = range(4)  # These are the columns of an outcome.
_MAJORITY = 0.4  # A word speaks for a contender if more than this share of the rows have it.
_RARE_WORD_LETTERS = 3  # A rare word is often a typo, so each unit of rarity counts as this many letters fewer.


class Members(NamedTuple):
    """Records in the order of their `ids`. `filled` is the share of all columns that a record's best row fills."""

    texts: Texts
    ids: Counts
    rows: Counts
    filled: Weights


class Assignment(NamedTuple):
    """The position of each record's canonical record, and its similarity to that, overall and by column."""

    canonical: Counts
    scores: Weights
    by_column: Weights


def outcomes_of(compared: ComparisonVectors, judged: Judgement) -> Weights:
    """Return a row for each pair, with all that choosing a canonical record needs to know of it."""
    return np.column_stack([judged.similarity, judged.is_met, judged.is_distinct, compared.own])


def assign_canonical(members: Members, clusters: Counts, edges: Edges, outcomes: Weights, scorer: Scorer) -> Assignment:
    """Group the members of clusters. The `outcomes` of the edges spare most pairs a second comparison."""
    texts, count = members.texts, len(members.ids)
    groups = Assignment(np.arange(count), np.ones(count), np.ones((count, texts.width)))
    chooser = _CanonicalChooser(members, edges, outcomes, scorer)
    is_unassigned, most, links = np.ones(count, bool), MAX_CLUSTER_SIZE, edges.take(np.flatnonzero(edges.links))
    while len(waiting := np.flatnonzero(is_unassigned & (np.bincount(clusters)[clusters] > 1))):
        waiting = waiting[np.argsort(clusters[waiting], kind="stable")]
        assigned, found = chooser.choose(waiting, clusters[waiting])
        is_unassigned[assigned] = False
        for whole, part in zip(groups, found, strict=True):
            whole[assigned] = part
        edges = edges.take(np.flatnonzero(is_unassigned[edges.one] & is_unassigned[edges.other]))
        most = max(most // 2, _CONTENDERS)  # Otherwise a long chain takes a round for each of its groups.
        clusters = link(edges, members.ids, np.ones(count, np.int64), scorer.rule.threshold, most)
    chooser.move_to_closest(groups, links)
    return groups


class _CanonicalChooser:
    def __init__(self, members: Members, edges: Edges, outcomes: Weights, scorer: Scorer) -> None:
        self._members, self._scorer, texts = members, scorer, members.texts
        self._known_pairs, self._known_outcomes = edges.one * len(texts) + edges.other, outcomes
        self._is_in_series = NumberWords(texts.vocabulary).is_member
        self._completeness = (texts.cell_sizes > 0).reshape(-1, texts.width).mean(axis=1) + members.filled / 100
        # Between equals, the text that is longer or has commoner words is less often the wrong one.
        rareness = texts.words @ scorer.frequencies.weights(texts.word_hashes) / texts.words.getnnz(axis=1)
        self._fullness = pc.utf8_length(texts.texts).to_numpy() - _RARE_WORD_LETTERS * rareness

    def choose(self, records: Counts, clusters: Counts) -> tuple[Counts, Assignment]:
        """Choose the canonical record of each of the sorted `clusters`, and return the records that match it."""
        rows = self._members.rows[records]
        shares = rows / sums(clusters, rows)[clusters]
        contenders = top_k(clusters, -self._consensus(records, clusters, shares), _CONTENDERS)
        contender_of, compared_to = cross_join(clusters[contenders], clusters)
        canonical, members = records[contenders[contender_of]], records[compared_to]
        scores, by_column, is_met, is_distinct = self._compare(canonical, members)
        merit = sums(contender_of, shares[compared_to] * (scores + is_met)) + self._completeness[records[contenders]]
        order = np.lexsort((records[contenders], -self._fullness[records[contenders]].round(6)))
        is_chosen = np.zeros(len(contenders), bool)
        is_chosen[order[top_k(clusters[contenders][order], -merit[order].round(9), 1)]] = True
        kept = np.flatnonzero(is_chosen[contender_of] & is_met)
        # A shirt without a size is like those of all sizes, and only those that are like each other may join it.
        closeness = np.zeros(len(self._members.ids))
        closeness[members[kept]] = scores[kept]
        lead = closeness[canonical] - closeness[members]
        is_ousted = is_distinct & ~is_met & ((lead > 0) | ((lead == 0) & (canonical < members)))
        kept = kept[~np.isin(members[kept], members[is_ousted])]
        kept = kept[~self._conflict_with_closer(members[kept], canonical[kept], scores[kept])]
        return members[kept], Assignment(canonical[kept], scores[kept], by_column[kept])

    def move_to_closest(self, groups: Assignment, links: Edges) -> None:
        """Move each member to the closest canonical record among the groups that it has `links` to.

        The first canonical record of a cluster takes all who match it, even those who are more like a later one.
        """
        leaders, count = groups.canonical, len(groups.canonical)
        members, targets = np.append(links.one, links.other), leaders[np.append(links.other, links.one)]
        # A record that was left alone is no better a home: the pair would only split what belongs together.
        may_move = (leaders[members] != members) & (leaders[members] != targets) & (np.bincount(leaders)[targets] > 1)
        if not may_move.any():
            return
        members, targets = np.divmod(np.unique(members[may_move] * count + targets[may_move]), count)
        scores, by_column, is_met, _ = self._compare(targets, members)
        moves = np.flatnonzero(is_met & (scores > groups.scores[members]))
        moves = moves[top_k(members[moves], -scores[moves], 1)]
        moves = moves[~self._conflict_on_arrival(groups, members[moves], targets[moves], scores[moves])]
        for whole, part in zip(groups, (targets, scores, by_column), strict=True):
            whole[members[moves]] = part[moves]

    def _conflict_on_arrival(self, groups: Assignment, movers: Counts, targets: Counts, scores: Weights) -> Mask:
        """Mark the movers that are distinct from one of the closest members that their new group would have."""
        leaders, closeness = groups.canonical.copy(), groups.scores.copy()
        leaders[movers], closeness[movers] = targets, scores
        hosts = np.argsort(leaders, kind="stable")
        hosts = hosts[top_k(leaders[hosts], -closeness[hosts], _CONTENDERS)]
        arriving, met = cross_join(targets, leaders[hosts])
        _, _, is_met, is_distinct = self._compare(movers[arriving], hosts[met])
        return sums(arriving, is_distinct & ~is_met, len(movers)) > 0

    def _conflict_with_closer(self, members: Counts, canonical: Counts, scores: Weights) -> Mask:
        """Mark the members that must leave because they conflict with one that is closer to the canonical record.

        `Smith Jr` and `Smith Sr` are both like `Smith`, and only one of them may join it.
        """
        words = self._members.texts.words
        added = words[members] - words[members].multiply(words[canonical])
        marked = np.flatnonzero(added @ self._is_in_series)
        has_conflict = np.zeros(len(members), bool)
        if len(marked) > 1:
            closest = marked[top_k(canonical[marked], -scores[marked], 1)]
            closest = closest[np.searchsorted(canonical[closest], canonical[marked])]
            _, _, is_met, is_distinct = self._compare(members[closest], members[marked])
            has_conflict[marked] = is_distinct & ~is_met
        return has_conflict

    def _consensus(self, records: Counts, clusters: Counts, shares: Weights) -> Weights:
        """Score each record by how far it has the words that most of its cluster's rows have, and no others."""
        owners, words = entries(self._members.texts.words[records])
        _, same = np.unique(clusters[owners] * len(self._members.texts.vocabulary) + words, return_inverse=True)
        return sums(owners, sums(same, shares[owners])[same] - _MAJORITY, len(records)).round(9)

    def _compare(self, left: Counts, right: Counts) -> tuple[Weights, Weights, Mask, Mask]:
        """Return the similarity of pairs, overall and by column, and whether they meet the rule or are distinct."""
        texts = self._members.texts
        pairs, back = np.unique(np.minimum(left, right) * len(texts) + np.maximum(left, right), return_inverse=True)
        (ones, others), known = np.divmod(pairs, len(texts)), positions_of(self._known_pairs, pairs)
        outcomes = np.ones((len(pairs), _OWN + texts.width))  # A record is equal to itself.
        outcomes[:, _IS_DISTINCT] = 0
        outcomes[known >= 0] = self._known_outcomes[known[known >= 0]]
        rest = np.flatnonzero((known < 0) & (ones != others))
        for some in filter(
            len, np.array_split(rest, len(rest) * len(texts.sequence) // len(texts) // _WORDS_AT_ONCE + 1)
        ):
            compared = self._scorer.compare(texts.texts.take(ones[some]), texts.texts.take(others[some]))
            outcomes[some] = outcomes_of(compared, self._scorer.rule.judge(compared))
        found = outcomes[back]
        return found[:, _SIMILARITY], found[:, _OWN:], found[:, _IS_MET] > 0, found[:, _IS_DISTINCT] > 0
