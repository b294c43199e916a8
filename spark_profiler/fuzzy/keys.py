"""Blocking keys. Two records are compared only if they share a key, and each kind of key survives another error.

Rare words, values and trigrams are keys as they are. A feature that too many records have is hot. It is combined with a
second feature, so that one large block becomes many small ones.
"""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.ragged import Weights, cross_join, entries, ranks_in_runs, running_sums, sums, top_k
from spark_profiler.fuzzy.text import Texts, code_points, hashes_of, remove_spaces

Role = Literal["probe", "reference", "self"]
"""A lookup probes the blocks of its reference with its input. In a grouping, each record has both roles."""

EQUAL_VOTE, _WORD_VOTE = 1e9, 2.0
_HOT_TRIGRAMS = 50  # With blocks this small, hardly any trigram is a key.
_PAIRED, _PAIRED_OF_INPUT, _LEFT_OUT = 6, 8, 5
_FEW_WORDS, _FEW_LETTERS, _NOISE_COUNT = 8, 24, 8
_HOTTEST = 100_000  # A word of more records tells too little, even with a second word.
_NOISY_FROM = 100_000  # With more records than this, the sketch may give 1 for a count of 2.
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
    texts: Texts, salts: Hashes, frequencies: TermFrequencies, limits: BlockingLimits, role: Role
) -> BlockingKeys:
    """Return all keys of the records.

    `salts` hash the exact columns, so only records that agree on those share a key.
    """
    owners, positions = entries(texts.words)
    hashes = texts.word_hashes[positions]
    words = BlockingKeys(owners, hashes, _WORD_VOTE * frequencies.weights(hashes) ** 2)
    sizes = frequencies.counts(hashes ^ salts[owners])
    parts = [
        _rare_features(texts, words, salts, frequencies, limits, role),
        _hot_pairs(texts, salts, frequencies, limits, _PAIRED_OF_INPUT if role == "probe" else _PAIRED),
        _hot_words_with_affixes(texts, words, positions, sizes, limits),
        _word_deletions(words, sizes, len(texts)),
        _letter_deletions(texts, words),
    ]
    if role != "self":  # A lookup wants its best match however poor, and must never lose an equal record.
        parts.append(_rarest_words(texts, words, positions, sizes, limits, role))
        filled = np.flatnonzero(texts.words.getnnz(axis=1))
        parts.append(BlockingKeys(filled, ~hashes_of(texts.texts.take(filled)), np.full(len(filled), EQUAL_VOTE)))
    keys = _concatenate(parts)
    return keys._replace(keys=hash_words((keys.keys ^ salts[keys.owners]).view(np.int64)))


def _rare_features(
    texts: Texts, words: BlockingKeys, salts: Hashes, frequencies: TermFrequencies, limits: BlockingLimits, role: Role
) -> BlockingKeys:
    """Make keys of each record's rarest words, trigrams and whole values."""

    def as_keys(owners: Counts, hashes: Hashes, vote: float) -> BlockingKeys:
        return BlockingKeys(owners, hashes, vote * frequencies.weights(hashes) ** 2)

    grams, hashes = texts.grams
    if not salts.any():  # In a large table nearly all trigrams are hot, so they are dropped before they are listed.
        cool = np.flatnonzero(frequencies.counts(hashes) <= limits.max_block)
        grams, hashes = grams[:, cool], hashes[cool]
    owners, members = entries(grams)
    cells = np.flatnonzero(texts.cell_sizes > (role == "self"))
    parts = [words, as_keys(owners, hashes[members], 1), as_keys(cells // texts.width, texts.cell_hashes[cells], 1)]
    if role == "probe":  # The reference may have these words run together, or as a whole value such as a keyword.
        compounds = as_keys(texts.compounds[0], hashes_of(texts.compounds[1]), _WORD_VOTE)
        parts += [
            compounds,
            *(as_keys(one.owners, hash_words(one.keys.view(np.int64)), 1) for one in (words, compounds)),
        ]
    features = _concatenate(parts)
    sizes = frequencies.counts(features.keys ^ salts[features.owners])
    is_shared = sizes > (1.5 if role == "self" and frequencies.records < _NOISY_FROM else 0)
    usable = np.flatnonzero(is_shared & (sizes <= limits.max_block))
    chosen = usable[top_k(features.owners[usable], sizes[usable], limits.max_keys)]
    if role != "reference":
        chosen = chosen[running_sums(features.owners[chosen], np.rint(sizes[chosen])) <= limits.max_hits]
    return features.take(chosen)


def _hot_pairs(
    texts: Texts, salts: Hashes, frequencies: TermFrequencies, limits: BlockingLimits, most: int
) -> BlockingKeys:
    """Pair up the rarest hot features. One of each column comes first, since a column's words go wrong together."""
    phrases = np.flatnonzero(texts.cell_sizes > 1) if texts.width > 1 else texts.word_cells[:0]
    cells = np.concatenate([texts.word_cells, phrases])
    hashes = np.concatenate([texts.word_hashes[texts.sequence], texts.cell_hashes[phrases]])
    sizes = frequencies.counts(hashes ^ salts[cells // texts.width])
    hot = np.flatnonzero(sizes > limits.max_block)
    hot = hot[top_k(cells[hot], sizes[hot], most)]
    hot = hot[top_k(cells[hot] // texts.width, ranks_in_runs(cells[hot]) - 1 / (1 + sizes[hot]), most)]
    owners, hashes, sizes = cells[hot] // texts.width, hashes[hot], sizes[hot]
    ones, others = cross_join(owners, owners)
    kept = (hashes[ones] < hashes[others]) & (np.minimum(sizes[ones], sizes[others]) <= _HOTTEST)
    ones, others, squares = ones[kept], others[kept], frequencies.weights(hashes) ** 2
    return BlockingKeys(owners[ones], hashes[ones] + hashes[others], (squares[ones] + squares[others]) * _WORD_VOTE / 3)


def _hot_words_with_affixes(
    texts: Texts, words: BlockingKeys, positions: Counts, sizes: Weights, limits: BlockingLimits
) -> BlockingKeys:
    """In a record of few words, pair a hot word with another's initial, prefix or suffix, which a typo may spare."""
    few = np.flatnonzero(np.bincount(words.owners)[words.owners] <= _FEW_WORDS)
    seconds = few[top_k(words.owners[few], sizes[few], _PAIRED - 2)]
    hot = seconds[(sizes[seconds] > limits.max_block) & (sizes[seconds] <= _HOTTEST)]
    ones, others = cross_join(words.owners[hot], words.owners[seconds])
    is_other = hot[ones] != seconds[others]
    first, partners = words.take(hot[ones][is_other]), texts.vocabulary.take(positions[seconds[others][is_other]])
    ways = (partners, 1), (partners, 3), (pc.utf8_reverse(partners), 2)
    ends = (hashes_of(pc.utf8_slice_codeunits(way, 0, letters)) for way, letters in ways)
    return _concatenate(
        [
            BlockingKeys(first.owners, first.keys * np.uint64(3 + 2 * n) + end, first.votes / 3)
            for n, end in enumerate(ends)
        ]
    )


def _word_deletions(words: BlockingKeys, sizes: Weights, records: int) -> BlockingKeys:
    """Make keys of a record's set of words, whole and without one. This finds records whose words are all hot."""
    wholes = np.zeros(records, np.uint64)
    np.add.at(wholes, words.owners, words.keys)
    counts, votes = np.bincount(words.owners, minlength=records), sums(words.owners, words.votes, records)
    out = words.take(top_k(words.owners, sizes, _LEFT_OUT))
    out = out.take(np.flatnonzero(counts[out.owners] > 2))
    filled = np.flatnonzero(counts)
    parts = [
        BlockingKeys(filled, wholes[filled], votes[filled]),
        BlockingKeys(out.owners, wholes[out.owners] - out.keys, votes[out.owners]),
    ]
    keys = _concatenate(parts)
    return BlockingKeys(keys.owners, ~keys.keys, keys.votes / 4)


def _letter_deletions(texts: Texts, words: BlockingKeys) -> BlockingKeys:
    """Make keys of a short record without each letter in turn, and of the two ends of a long one with few words."""
    letters, votes = remove_spaces(texts.texts), sums(words.owners, words.votes, len(texts)) / 4
    lengths = pc.utf8_length(letters).to_numpy()
    long = np.flatnonzero((lengths > _FEW_LETTERS - 2) & (texts.words.getnnz(1) < 4))
    parts = deletion_keys(letters, np.arange(len(texts)), votes)
    for way in (letters.take(long), pc.utf8_reverse(letters.take(long))):
        parts.append(
            BlockingKeys(long, ~hashes_of(pc.utf8_slice_codeunits(way, 0, _FEW_LETTERS // 2 - 1)), votes[long] / 2)
        )
    return _concatenate(parts)


def _rarest_words(
    texts: Texts, words: BlockingKeys, positions: Counts, sizes: Weights, limits: BlockingLimits, role: Role
) -> BlockingKeys:
    """Make keys of the rarest words of a short record, however hot, since they may be all that it has.

    Such a word also casts the votes of its trigrams, which are hot in a large table.
    """
    lengths = pc.utf8_length(texts.vocabulary).to_numpy()[positions]
    has_few = np.bincount(words.owners)[words.owners] <= _FEW_WORDS

    def rarest(is_kind: Mask, most: int, share: float) -> list[BlockingKeys]:
        some = np.flatnonzero(is_kind & (sizes <= _HOTTEST))
        some = some[top_k(words.owners[some], sizes[some], most)]
        votes = words.votes[some] * share * (lengths[some] - 2) * _HOT_TRIGRAMS / max(limits.max_block, _HOT_TRIGRAMS)
        return deletion_keys(texts.vocabulary.take(positions[some]), words.owners[some], votes)

    if role == "probe":  # A word that is common in the reference is no typo.
        known, unknown = has_few & (sizes > _NOISE_COUNT), has_few & (sizes <= _NOISE_COUNT) & (lengths > 4)
        keys = _concatenate([rarest(known, 2, 0.8)[0], *rarest(unknown, 2, 0.25)])
    else:
        is_word = lengths > 2
        keys = _concatenate(
            [rarest(is_word & (has_few | (sizes > _NOISE_COUNT)), _PAIRED, 1)[0], rarest(is_word & has_few, 2, 1)[1]]
        )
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


def _concatenate(parts: list[BlockingKeys]) -> BlockingKeys:
    return BlockingKeys(*map(np.concatenate, zip(*parts, strict=True)))
