"""Blocking keys. Two records are compared only if they share a key, and each kind of key survives another error.

Rare words, values and trigrams are keys as they are. A feature that too many records have is hot. It is combined with a
second feature, so that one large block becomes many small ones.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.kinds.columns import KindColumns
from spark_profiler.fuzzy.ragged import Weights, as_sets, cross_join, entries, ranks_in_runs, running_sums, sums, top_k
from spark_profiler.fuzzy.text import Texts, code_points, hashes_of, remove_spaces
from spark_profiler.model.value_kinds import Kinds

Role = Literal["probe", "reference", "self"]
"""A lookup probes the blocks of its reference with its input. In a grouping, each record has both roles."""

EQUAL_VOTE, _WORD_VOTE = 1e9, 2.0
_HOT_TRIGRAMS = 50  # With blocks this small, hardly any trigram is a key.
_PAIRED, _PAIRED_OF_INPUT, _LEFT_OUT = 6, 8, 5
_FEW_WORDS, _FEW_LETTERS, _NOISE_COUNT = 8, 24, 8
_HOTTEST = 100_000  # A word of more records tells too little, even with a second word.
_NOISY_FROM = 100_000  # With more records than this, the sketch may give 1 for a count of 2.
_WEAK_SHARE, _NEARLY_BEST = 0.375, 0.6
_BASE, _BASE_INVERSE = 0x9E3779B97F4A7C15, pow(0x9E3779B97F4A7C15, -1, 1 << 64)


class BlockingLimits(NamedTuple):
    """The limits that bound the work of blocking for one record.

    A feature of more than `max_block` records is hot. A record's keys are its rarest other features, up to `max_keys`
    of them, or until their blocks hold `max_hits` records. Its candidates are the `top_k` records with the most votes,
    among those that have `min_vote_share` of the votes that it would give itself.
    """

    max_block: int
    max_keys: int
    max_hits: int
    top_k: int
    min_vote_share: float = 0


class BlockingKeys(NamedTuple):
    """Keys, beside the positions of their records. A key's vote is the weight that it adds to a pair that shares it."""

    owners: Counts
    keys: Hashes
    votes: Weights

    def take(self, positions: Counts) -> "BlockingKeys":
        return BlockingKeys(self.owners[positions], self.keys[positions], self.votes[positions])


def blocking_keys(
    texts: Texts, salts: Hashes, frequencies: TermFrequencies, limits: BlockingLimits, role: Role, kinds: Kinds = ()
) -> BlockingKeys:
    """Return all keys of the records. `salts` hash the exact columns, and only records with one salt share a key."""
    makers = _KeyMakers(texts, salts, frequencies, limits, role)
    combined = _concatenate([makers.hot_pairs(), *makers.hot_words_with_affixes()])
    parts = [
        makers.rare_features(),
        makers.word_deletions(),
        *makers.letter_deletions(),
        BlockingKeys(*KindColumns(kinds, texts).blocking_keys(frequencies.records)),
    ]
    if limits.min_vote_share:
        totals = np.sum([sums(part.owners, part.votes, len(texts)) for part in (combined, *parts)], axis=0)
        combined = _without_weak(combined, totals * limits.min_vote_share * _WEAK_SHARE)
    parts.insert(1, combined)
    if role != "self":  # A lookup wants its best match however poor, and must never lose an equal record.
        filled = np.flatnonzero(makers.word_counts)
        equal = BlockingKeys(filled, ~hashes_of(texts.texts.take(filled)), np.full(len(filled), EQUAL_VOTE))
        parts += [makers.rarest_words(), equal]
    keys = _concatenate(parts)
    return keys._replace(keys=hash_words((keys.keys ^ salts[keys.owners]).view(np.int64)))


def _without_weak(keys: BlockingKeys, least_votes: Weights) -> BlockingKeys:
    """Drop the keys that have neither their record's `least_votes` nor nearly as many as its best key here.

    Combined keys of the hottest features make most of a large table's hits, and decide hardly any of its candidates.
    """
    best = np.zeros(len(least_votes))
    np.maximum.at(best, keys.owners, keys.votes)
    return keys.take(np.flatnonzero(keys.votes >= np.minimum(least_votes, _NEARLY_BEST * best)[keys.owners]))


class _KeyMakers:
    """Each method makes one kind of key.

    Most start from the records' `words`, which have their `positions` in the vocabulary and their blocks' `sizes`.
    """

    def __init__(
        self, texts: Texts, salts: Hashes, frequencies: TermFrequencies, limits: BlockingLimits, role: Role
    ) -> None:
        self.texts, self.salts, self.frequencies, self.limits, self.role = texts, salts, frequencies, limits, role
        owners, self.positions = entries(texts.words)
        self.words = self._as_keys(owners, texts.word_hashes[self.positions], _WORD_VOTE)
        self.sizes = frequencies.counts(self.words.keys ^ salts[owners])
        self.word_counts, self.record_votes = texts.words.getnnz(axis=1), sums(owners, self.words.votes, len(texts))
        self.has_few_words = self.word_counts[owners] <= _FEW_WORDS

    def _as_keys(self, owners: Counts, hashes: Hashes, vote: float = 1) -> BlockingKeys:
        return BlockingKeys(owners, hashes, vote * self.frequencies.weights(hashes) ** 2)

    def _rarest(self, is_kind: Mask, most: int) -> Counts:
        """Return the positions in `words` of each record's rarest words of a kind."""
        some = np.flatnonzero(is_kind)
        return some[top_k(self.words.owners[some], self.sizes[some], most)]

    def rare_features(self) -> BlockingKeys:
        """Make keys of each record's rarest words, trigrams and whole values."""
        texts, limits, (grams, hashes) = self.texts, self.limits, self.texts.word_grams
        if not self.salts.any():  # In a large table nearly all trigrams are hot, so they go before they are listed.
            cool = np.flatnonzero(self.frequencies.counts(hashes) <= limits.max_block)
            grams, hashes = grams[:, cool], hashes[cool]
        owners, members = entries(as_sets(texts.words @ grams))
        cells = np.flatnonzero(texts.cell_sizes > (self.role == "self"))
        values = self._as_keys(cells // texts.width, texts.cell_hashes[cells])
        parts = [self.words, self._as_keys(owners, hashes[members]), values]
        if self.role == "probe":  # The reference may have these words run together, or as a whole value.
            compounds = self._as_keys(texts.compounds[0], hashes_of(texts.compounds[1]), _WORD_VOTE)
            whole = (self._as_keys(one.owners, hash_words(one.keys.view(np.int64))) for one in (self.words, compounds))
            parts += [compounds, *whole]
        features = _concatenate(parts)
        sizes = self.frequencies.counts(features.keys ^ self.salts[features.owners])
        is_shared = sizes > (1.5 if self.role == "self" and self.frequencies.records < _NOISY_FROM else 0)
        usable = np.flatnonzero(is_shared & (sizes <= limits.max_block))
        chosen = usable[top_k(features.owners[usable], sizes[usable], limits.max_keys)]
        if self.role != "reference":
            chosen = chosen[running_sums(features.owners[chosen], np.rint(sizes[chosen])) <= limits.max_hits]
        return features.take(chosen)

    def hot_pairs(self) -> BlockingKeys:
        """Pair up the rarest hot features. One of each column comes first, since a column's words go wrong together."""
        texts, most = self.texts, _PAIRED_OF_INPUT if self.role == "probe" else _PAIRED
        phrases = np.flatnonzero(texts.cell_sizes > 1) if texts.width > 1 else texts.word_cells[:0]
        cells = np.concatenate([texts.word_cells, phrases])
        hashes = np.concatenate([texts.word_hashes[texts.sequence], texts.cell_hashes[phrases]])
        sizes = self.frequencies.counts(hashes ^ self.salts[cells // texts.width])
        hot = np.flatnonzero(sizes > self.limits.max_block)
        hot = hot[top_k(cells[hot], sizes[hot], most)]
        hot = hot[top_k(cells[hot] // texts.width, ranks_in_runs(cells[hot]) - 1 / (1 + sizes[hot]), most)]
        (owners, hashes, votes), sizes = self._as_keys(cells[hot] // texts.width, hashes[hot]), sizes[hot]
        ones, others = cross_join(owners, owners)
        kept = (hashes[ones] < hashes[others]) & (np.minimum(sizes[ones], sizes[others]) <= _HOTTEST)
        ones, others = ones[kept], others[kept]
        return BlockingKeys(owners[ones], hashes[ones] + hashes[others], (votes[ones] + votes[others]) * _WORD_VOTE / 3)

    def hot_words_with_affixes(self) -> Iterator[BlockingKeys]:
        """Pair a short record's hot word with another word's initial, prefix or suffix, which a typo may spare."""
        seconds = self._rarest(self.has_few_words, _PAIRED - 2)
        hot = seconds[(self.sizes[seconds] > self.limits.max_block) & (self.sizes[seconds] <= _HOTTEST)]
        ones, others = cross_join(self.words.owners[hot], self.words.owners[seconds])
        is_other = hot[ones] != seconds[others]
        owners, keys, votes = self.words.take(hot[ones][is_other])
        partners = self.texts.vocabulary.take(self.positions[seconds[others][is_other]])
        for factor, text, letters in (3, partners, 1), (5, partners, 3), (7, pc.utf8_reverse(partners), 2):
            yield BlockingKeys(owners, keys * np.uint64(factor) + _prefix_hashes(text, letters), votes / 3)

    def word_deletions(self) -> BlockingKeys:
        """Make keys of a record's set of words, whole and without one. This finds records whose words are all hot."""
        wholes, filled = np.zeros(len(self.texts), np.uint64), np.flatnonzero(self.word_counts)
        np.add.at(wholes, self.words.owners, self.words.keys)
        out = self.words.take(self._rarest(self.word_counts[self.words.owners] > 2, _LEFT_OUT))
        owners = np.concatenate([filled, out.owners])
        keys = np.concatenate([wholes[filled], wholes[out.owners] - out.keys])
        return BlockingKeys(owners, ~keys, self.record_votes[owners] / 4)

    def letter_deletions(self) -> Iterator[BlockingKeys]:
        """Make keys of a short record without each letter in turn, and of the two ends of a long one with few words."""
        letters, votes = remove_spaces(self.texts.texts), self.record_votes / 4
        yield from deletion_keys(letters, np.arange(len(letters)), votes)
        long = np.flatnonzero((pc.utf8_length(letters).to_numpy() > _FEW_LETTERS - 2) & (self.word_counts < 4))
        for way in (letters.take(long), pc.utf8_reverse(letters.take(long))):
            yield BlockingKeys(long, ~_prefix_hashes(way, _FEW_LETTERS // 2 - 1), votes[long] / 2)

    def rarest_words(self) -> BlockingKeys:
        """Make keys of the rarest words of a short record, however hot, since they may be all that it has.

        Such a word also casts the votes of its trigrams, which are hot in a large table.
        """
        lengths, block = pc.utf8_length(self.texts.vocabulary).to_numpy()[self.positions], self.limits.max_block

        def keys_of(is_kind: Mask, most: int, share: float) -> list[BlockingKeys]:
            some = self._rarest(is_kind & (self.sizes <= _HOTTEST), most)
            votes = self.words.votes[some] * share * (lengths[some] - 2) * _HOT_TRIGRAMS / max(block, _HOT_TRIGRAMS)
            return deletion_keys(self.texts.vocabulary.take(self.positions[some]), self.words.owners[some], votes)

        has_few, is_common, is_word = self.has_few_words, self.sizes > _NOISE_COUNT, lengths > 2
        if self.role == "probe":  # A word that is common in the reference is no typo.
            parts = [keys_of(has_few & is_common, 2, 0.8)[0], *keys_of(has_few & ~is_common & (lengths > 4), 2, 0.25)]
        else:
            parts = [keys_of(is_word & (has_few | is_common), _PAIRED, 1)[0], keys_of(is_word & has_few, 2, 1)[1]]
        keys = _concatenate(parts)
        return keys._replace(keys=~keys.keys)


def deletion_keys(
    texts: pa.Array, owners: Counts, votes: Weights, least: int = 3, most: int = _FEW_LETTERS
) -> list[BlockingKeys]:
    """Make keys of short texts, whole and without each letter. Texts one edit apart share one (Bocek et al., 2007)."""
    lengths = pc.utf8_length(texts).to_numpy()
    short = np.flatnonzero((lengths >= least) & (lengths <= most))
    codes, sizes = code_points(texts.take(short))
    numbers = np.repeat(np.arange(len(short)), sizes)
    offsets = ranks_in_runs(numbers)
    # A polynomial hash: without a letter, the letters after it move down by one power.
    terms = codes.view(np.uint64) * np.cumprod(np.full(most, _BASE, np.uint64))[offsets]
    upto = running_sums(numbers, terms)
    wholes = BlockingKeys(owners[short], upto[np.cumsum(sizes) - 1], votes[short])
    without = upto - terms + (wholes.keys[numbers] - upto) * np.uint64(_BASE_INVERSE)
    distinct = np.flatnonzero((offsets == 0) | (codes != np.roll(codes, 1)))
    return [wholes, wholes.take(numbers)._replace(keys=without).take(distinct)]


def _prefix_hashes(texts: pa.Array, letters: int) -> Hashes:
    return hashes_of(pc.utf8_slice_codeunits(texts, 0, letters))


def _concatenate(parts: list[BlockingKeys]) -> BlockingKeys:
    return BlockingKeys(*map(np.concatenate, zip(*parts, strict=True)))
