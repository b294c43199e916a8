"""The keys under which records meet. Each kind survives another sort of error.

Rare words, values and trigrams are keys as they are. Those that too many records have are split by a second key,
so that a hot block becomes many small ones.
"""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import Hashes, hash_words
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.fuzzy.rows import Weights, cross, entries, first_of_each, places, running_sums, sums
from spark_profiler.fuzzy.text import Texts, code_points, hashes_of, run_together

Role = Literal["input", "reference", "self"]

EQUAL_VOTE, _WORD_VOTE = 1e9, 2.0
_HOT_TRIGRAMS = 50  # with blocks this small, hardly a trigram is a key
_PAIRED, _PAIRED_OF_INPUT, _LEFT_OUT = 6, 8, 5
_FEW_WORDS, _FEW_LETTERS, _BLUR = 8, 24, 8
_HOTTEST = 100_000  # a hotter word tells too little, even with a second one
_BLURRED_FROM = 100_000  # records; in a larger table a count of 1 may really be 2
_BASE, _BASE_INVERSE = 0x9E3779B97F4A7C15, pow(0x9E3779B97F4A7C15, -1, 1 << 64)


class Reach(NamedTuple):
    """How far a record looks for candidates.

    A feature of more than `block` records is hot. A record's rarest other features are its keys, up to `keys` of
    them, or until they have `meetings` records. It keeps `candidates` of those that it met, if they have
    `least_share` of its votes.
    """

    block: int
    keys: int
    meetings: int
    candidates: int
    least_share: float = 0


class Keys(NamedTuple):
    """`owners` are positions of records. A key's `vote` is what sharing it says for a pair."""

    owners: Counts
    keys: Hashes
    votes: Weights

    def take(self, positions: Counts) -> "Keys":
        return Keys(self.owners[positions], self.keys[positions], self.votes[positions])


def keys_of(texts: Texts, salts: Hashes, rarity: Rarity, reach: Reach, role: Role) -> Keys:
    """`salts` hash the records' exact columns, so that only records which agree on them meet."""
    owners, positions = entries(texts.words)
    hashes = texts.word_hashes[positions]
    words = Keys(owners, hashes, _WORD_VOTE * rarity.weights(hashes) ** 2)
    sizes = rarity.counts(hashes ^ salts[owners])
    parts = [
        _rare(texts, words, salts, rarity, reach, role),
        _hot_pairs(texts, salts, rarity, reach, _PAIRED_OF_INPUT if role == "input" else _PAIRED),
        _hot_with_ends(texts, words, positions, sizes, reach),
        _but_one_word(words, sizes, len(texts)),
        _but_one_letter(texts, words),
    ]
    if role != "self":  # a lookup wants its best match however poor, and must never lose an equal record
        parts.append(_rarest_words(texts, words, positions, sizes, reach, role))
        filled = np.flatnonzero(texts.words.getnnz(axis=1))
        parts.append(Keys(filled, ~hashes_of(texts.texts.take(filled)), np.full(len(filled), EQUAL_VOTE)))
    keys = _united(parts)
    return keys._replace(keys=hash_words((keys.keys ^ salts[keys.owners]).view(np.int64)))


def _rare(texts: Texts, words: Keys, salts: Hashes, rarity: Rarity, reach: Reach, role: Role) -> Keys:
    def weighed(owners: Counts, hashes: Hashes, vote: float) -> Keys:
        return Keys(owners, hashes, vote * rarity.weights(hashes) ** 2)

    grams, hashes = texts.grams
    if not salts.any():  # in a large table nearly all trigrams are hot, so they are dropped before they are listed
        cool = np.flatnonzero(rarity.counts(hashes) <= reach.block)
        grams, hashes = grams[:, cool], hashes[cool]
    owners, members = entries(grams)
    cells = np.flatnonzero(texts.cell_sizes > (role == "self"))
    parts = [words, weighed(owners, hashes[members], 1), weighed(cells // texts.width, texts.cell_hashes[cells], 1)]
    if role == "input":  # words that the reference has run together, or has as a whole value, like a keyword
        compounds = weighed(texts.compounds[0], hashes_of(texts.compounds[1]), _WORD_VOTE)
        parts += [
            compounds,
            *(weighed(one.owners, hash_words(one.keys.view(np.int64)), 1) for one in (words, compounds)),
        ]
    features = _united(parts)
    sizes = rarity.counts(features.keys ^ salts[features.owners])
    is_shared = sizes > (1.5 if role == "self" and rarity.records < _BLURRED_FROM else 0)
    usable = np.flatnonzero(is_shared & (sizes <= reach.block))
    chosen = usable[first_of_each(features.owners[usable], sizes[usable], reach.keys)]
    if role != "reference":
        chosen = chosen[running_sums(features.owners[chosen], np.rint(sizes[chosen])) <= reach.meetings]
    return features.take(chosen)


def _hot_pairs(texts: Texts, salts: Hashes, rarity: Rarity, reach: Reach, most: int) -> Keys:
    """Pairs of the rarest hot features. One of each column comes first, since a column's words go wrong together."""
    phrases = np.flatnonzero(texts.cell_sizes > 1) if texts.width > 1 else texts.word_cells[:0]
    cells = np.concatenate([texts.word_cells, phrases])
    hashes = np.concatenate([texts.word_hashes[texts.sequence], texts.cell_hashes[phrases]])
    sizes = rarity.counts(hashes ^ salts[cells // texts.width])
    hot = np.flatnonzero(sizes > reach.block)
    hot = hot[first_of_each(cells[hot], sizes[hot], most)]
    hot = hot[first_of_each(cells[hot] // texts.width, places(cells[hot]) - 1 / (1 + sizes[hot]), most)]
    owners, hashes, sizes = cells[hot] // texts.width, hashes[hot], sizes[hot]
    ones, others = cross(owners, owners)
    kept = (hashes[ones] < hashes[others]) & (np.minimum(sizes[ones], sizes[others]) <= _HOTTEST)
    ones, others, squares = ones[kept], others[kept], rarity.weights(hashes) ** 2
    return Keys(owners[ones], hashes[ones] + hashes[others], (squares[ones] + squares[others]) * _WORD_VOTE / 3)


def _hot_with_ends(texts: Texts, words: Keys, positions: Counts, sizes: Weights, reach: Reach) -> Keys:
    """In a record of few words, a hot one with another's initial, beginning or end, which a typo may spare."""
    few = np.flatnonzero(np.bincount(words.owners)[words.owners] <= _FEW_WORDS)
    seconds = few[first_of_each(words.owners[few], sizes[few], _PAIRED - 2)]
    hot = seconds[(sizes[seconds] > reach.block) & (sizes[seconds] <= _HOTTEST)]
    ones, others = cross(words.owners[hot], words.owners[seconds])
    is_other = hot[ones] != seconds[others]
    first, spelled = words.take(hot[ones][is_other]), texts.vocabulary.take(positions[seconds[others][is_other]])
    ways = (spelled, 1), (spelled, 3), (pc.utf8_reverse(spelled), 2)
    ends = (hashes_of(pc.utf8_slice_codeunits(way, 0, letters)) for way, letters in ways)
    return _united(
        [Keys(first.owners, first.keys * np.uint64(3 + 2 * n) + end, first.votes / 3) for n, end in enumerate(ends)]
    )


def _but_one_word(words: Keys, sizes: Weights, records: int) -> Keys:
    """All of a record's words in any order, and all but one. This finds records whose every word is hot."""
    wholes = np.zeros(records, np.uint64)
    np.add.at(wholes, words.owners, words.keys)
    counts, votes = np.bincount(words.owners, minlength=records), sums(words.owners, words.votes, records)
    out = words.take(first_of_each(words.owners, sizes, _LEFT_OUT))
    out = out.take(np.flatnonzero(counts[out.owners] > 2))
    filled = np.flatnonzero(counts)
    parts = [
        Keys(filled, wholes[filled], votes[filled]),
        Keys(out.owners, wholes[out.owners] - out.keys, votes[out.owners]),
    ]
    keys = _united(parts)
    return Keys(keys.owners, ~keys.keys, keys.votes / 4)


def _but_one_letter(texts: Texts, words: Keys) -> Keys:
    """A short record without each of its letters in turn. A long one of few words has its two ends instead."""
    letters, votes = run_together(texts.texts), sums(words.owners, words.votes, len(texts)) / 4
    lengths = pc.utf8_length(letters).to_numpy()
    long = np.flatnonzero((lengths > _FEW_LETTERS - 2) & (texts.words.getnnz(1) < 4))
    parts = deletions(letters, np.arange(len(texts)), votes)
    for way in (letters.take(long), pc.utf8_reverse(letters.take(long))):
        parts.append(Keys(long, ~hashes_of(pc.utf8_slice_codeunits(way, 0, _FEW_LETTERS // 2 - 1)), votes[long] / 2))
    return _united(parts)


def _rarest_words(texts: Texts, words: Keys, positions: Counts, sizes: Weights, reach: Reach, role: Role) -> Keys:
    """The rarest words of a record of few, however hot, and without each letter. They may be all that it has.

    Such a word votes for its trigrams too, which are hot in a large table.
    """
    lengths = pc.utf8_length(texts.vocabulary).to_numpy()[positions]
    has_few = np.bincount(words.owners)[words.owners] <= _FEW_WORDS

    def rarest(is_kind: Mask, most: int, share: float) -> list[Keys]:
        some = np.flatnonzero(is_kind & (sizes <= _HOTTEST))
        some = some[first_of_each(words.owners[some], sizes[some], most)]
        votes = words.votes[some] * share * (lengths[some] - 2) * _HOT_TRIGRAMS / max(reach.block, _HOT_TRIGRAMS)
        return deletions(texts.vocabulary.take(positions[some]), words.owners[some], votes)

    if role == "input":  # a word that the reference knows well is no typo
        known, unknown = has_few & (sizes > _BLUR), has_few & (sizes <= _BLUR) & (lengths > 4)
        keys = _united([rarest(known, 2, 0.8)[0], *rarest(unknown, 2, 0.25)])
    else:
        is_word = lengths > 2
        keys = _united(
            [rarest(is_word & (has_few | (sizes > _BLUR)), _PAIRED, 1)[0], rarest(is_word & has_few, 2, 1)[1]]
        )
    return keys._replace(keys=~keys.keys)


def deletions(texts: pa.Array, owners: Counts, votes: Weights, least: int = 3, most: int = _FEW_LETTERS) -> list[Keys]:
    """Short texts whole, and then without each letter. Two that are one edit apart share a key (Bocek et al., 2007)."""
    lengths = pc.utf8_length(texts).to_numpy()
    short = np.flatnonzero((lengths >= least) & (lengths <= most))
    codes, sizes = code_points(texts.take(short))
    numbers = np.repeat(np.arange(len(short)), sizes)
    place = places(numbers)
    # A polynomial hash: without a letter, the letters after it move down by one power.
    terms = codes.view(np.uint64) * np.cumprod(np.full(most, _BASE, np.uint64))[place]
    upto = running_sums(numbers, terms)
    wholes = Keys(owners[short], upto[np.cumsum(sizes) - 1], votes[short])
    without = upto - terms + (wholes.keys[numbers] - upto) * np.uint64(_BASE_INVERSE)
    distinct = np.flatnonzero((place == 0) | (codes != np.roll(codes, 1)))
    return [wholes, wholes.take(numbers)._replace(keys=without).take(distinct)]


def _united(parts: list[Keys]) -> Keys:
    return Keys(*map(np.concatenate, zip(*parts, strict=True)))
