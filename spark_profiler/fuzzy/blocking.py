"""The keys under which records meet, and the choice of each input's candidates among those that it met.

A record's keys are its rarest words and trigrams. A word that too many records have is split by a second key:
another of the record's words, or only that word's beginning or end, which survive a typo.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.hashing import Hashes, hash_bytes, hash_words
from spark_profiler.fuzzy.rarity import SLOTS, Rarity, Weights, slots_of
from spark_profiler.fuzzy.rows import cross, entries, first_of_each, places
from spark_profiler.fuzzy.text import Texts

BLOCK_ROWS = 300
"""The most reference records under one key."""

_REFERENCE_KEYS, _INPUT_KEYS, _INPUT_MEETINGS = 64, 200, 3000
_PAIRED_WORDS, _END_LETTERS = 5, 2
_WORD_VOTE, _WHOLE_VOTE = 2.0, 1e6
_LENGTH_BITS = 0xFF


class Keys(NamedTuple):
    """`owners` are positions of records. A key's `vote` is what sharing it says for a pair."""

    owners: Counts
    keys: Hashes
    votes: Weights


def feature_counts(texts: Texts, salts: Hashes) -> Counts:
    """By slot. Each feature counts as itself, for its weight, and under the record's exact columns, for blocking."""
    counts = np.zeros(SLOTS, np.int64)
    for sets, hashes in ((texts.words, texts.word_hashes), (texts.grams, texts.gram_hashes)):
        owners, features = entries(sets)
        counts += np.bincount(slots_of(hashes[features]), minlength=SLOTS)
        if salts.any():
            counts += np.bincount(slots_of(hashes[features] ^ salts[owners]), minlength=SLOTS)
    return counts


def keys_of(texts: Texts, salts: Hashes, rarity: Rarity, is_reference: bool) -> Keys:
    """`salts` hash the records' exact columns, so that only records which agree on them meet."""
    word_owners, words = entries(texts.words)
    gram_owners, grams = entries(texts.grams)
    compound_owners, compounds = texts.compounds if not is_reference else (word_owners[:0], texts.vocabulary[:0])
    owners = np.concatenate([word_owners, compound_owners, gram_owners])
    hashes = np.concatenate([texts.word_hashes[words], _hashes(compounds), texts.gram_hashes[grams]])
    votes = rarity.weights(hashes) ** 2 * np.where(np.arange(len(hashes)) < len(hashes) - len(grams), _WORD_VOTE, 1)
    keys = hashes ^ salts[owners]
    sizes = rarity.counts(keys)

    usable = np.flatnonzero((sizes > 0) & (sizes <= BLOCK_ROWS))
    chosen = usable[first_of_each(owners[usable], sizes[usable], _REFERENCE_KEYS if is_reference else _INPUT_KEYS)]
    if not is_reference:
        met = np.cumsum(np.rint(sizes[chosen]))
        chosen = chosen[met - met[np.arange(len(chosen)) - places(owners[chosen])] <= _INPUT_MEETINGS]
    filled = np.flatnonzero(texts.words.getnnz(axis=1))
    whole = hash_words(_hashes(texts.texts.take(filled)).view(np.int64)) ^ salts[filled]
    parts = (
        Keys(owners[chosen], keys[chosen], votes[chosen]),
        _split_keys(texts, word_owners, words, keys[: len(words)], rarity),
        Keys(filled, whole, np.full(len(filled), _WHOLE_VOTE)),
    )
    return Keys(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _split_keys(texts: Texts, owners: Counts, words: Counts, keys: Hashes, rarity: Rarity) -> Keys:
    sizes, weights = rarity.counts(keys), rarity.weights(texts.word_hashes)
    hot = np.flatnonzero(sizes > BLOCK_ROWS)
    hot = hot[first_of_each(owners[hot], sizes[hot], _PAIRED_WORDS)]
    seconds = first_of_each(owners, sizes, _PAIRED_WORDS)
    ones, others = cross(owners[hot], owners[seconds])
    is_other = hot[ones] != seconds[others]
    first, second = hot[ones][is_other], words[seconds[others][is_other]]
    ends = [
        pc.utf8_slice_codeunits(spelled, 0, _END_LETTERS)
        for spelled in (texts.vocabulary, pc.utf8_reverse(texts.vocabulary))
    ]
    parts = [
        hash_words((keys[first] * np.uint64(2 * kind + 3) + hashes[second]).view(np.int64))
        for kind, hashes in enumerate((texts.word_hashes, *map(_hashes, ends)))
    ]
    votes = weights[words[first]] ** 2 * _WORD_VOTE / len(parts)
    return Keys(np.tile(owners[first], len(parts)), np.concatenate(parts), np.tile(votes, len(parts)))


def record_ids(hashes: Counts, texts: pa.Array) -> Counts:
    """Ids that also tell a record's length. They only propose pairs, so two records may share one."""
    lengths = (pc.utf8_length(texts).to_numpy() // 4).clip(1, _LENGTH_BITS)
    return hashes & ~_LENGTH_BITS | lengths


def elect(inputs: Counts, references: Counts, votes: Weights, most: int) -> tuple[Counts, Counts]:
    """Each input's best voted references. Long ones share more by chance, so their votes count for less."""
    order = np.lexsort((references, inputs))
    inputs, references = inputs[order], references[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (inputs[1:] != inputs[:-1]) | (references[1:] != references[:-1])
    totals = np.bincount(np.cumsum(is_first) - 1, np.rint(votes[order] * 16))  # whole numbers add up in any order
    inputs, references = inputs[is_first], references[is_first]
    best = first_of_each(inputs, -totals / (references & _LENGTH_BITS) ** 0.3, most)
    return inputs[best], references[best]


def _hashes(texts: pa.Array) -> Hashes:
    return hash_bytes(texts.view(pa.large_binary()))
