"""What tasks do with records: the distinct combinations of a table's match columns.

A record has a `spelling` of its raw values, an `id`, a `salt` and `exact` text for its exact columns, and its
fuzzy columns normalised, as t0, t1 and so on.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.engine.batches import Batches, gather
from spark_profiler.engine.folding import fold
from spark_profiler.engine.hashing import Hashes, hash_bytes
from spark_profiler.fuzzy.blocking import elect, feature_counts, keys_of, record_ids
from spark_profiler.fuzzy.rarity import SLOTS, Rarity, to_levels
from spark_profiler.fuzzy.rows import first_of_each
from spark_profiler.fuzzy.similarity import similarity
from spark_profiler.fuzzy.text import Texts, joined, normalise
from spark_profiler.model.matches import Match
from spark_profiler.model.requests import Ignorable

RANGES = 16
_TEXT_BYTES = 2 << 20  # words, trigrams and their pairs take about a hundred times their text
_MEETINGS = 2_000_000


class Scoring(NamedTuple):
    """`least` has the least similarity of each fuzzy column. `most` pairs of an input are passed on."""

    rarity: Rarity
    least: Sequence[float]
    most: int


def normalised(matches: Sequence[Match], delimiters: str, batches: Batches) -> Batches:
    """From `spelling`, `hash`, `rows` and a column for each match."""
    for batch in batches:
        texts, exact = [], []
        for match, values in zip(matches, batch.columns[3:], strict=True):
            if match.exact:
                folded = fold(values.cast(pa.large_binary()), match.ignore or ())
                lengths = pc.binary_length(folded).cast(pa.string()).cast(pa.large_binary())
                exact += [lengths.fill_null(b"NULL"), folded.fill_null(b"")]
            else:
                texts.append(
                    normalise(values, get_args(Ignorable) if match.ignore is None else match.ignore, delimiters)
                )
        key, salts = pa.repeat(pa.scalar(b"", pa.large_binary()), len(batch)), np.zeros(len(batch), np.int64)
        if exact:
            key = pc.binary_join_element_wise(*exact, pa.scalar(b":", pa.large_binary()))
            salts = hash_bytes(key).view(np.int64)
        ids = record_ids(batch["hash"].to_numpy(), joined(texts))
        columns = [batch["spelling"], batch["rows"], pa.array(ids), pa.array(salts), key.cast(pa.binary())]
        yield _batch(*columns, *(text.cast(pa.string()) for text in texts))


def counted(batches: Batches) -> Batches:
    """From `salt` and the texts: this task's feature counts, by range of slots."""
    counts = sum((feature_counts(*_salted(piece)) for piece in _pieces(batches)), np.zeros(SLOTS, np.int64))
    for number, part in enumerate(counts.reshape(RANGES, -1)):
        used = np.flatnonzero(part)
        yield _batch(pa.array([number], pa.int32()), pa.array([np.stack([used, part[used]]).tobytes()], pa.binary()))


def levelled(batches: Batches) -> Batches:
    """The counts of each range added up, as `Rarity` holds them."""
    totals: dict[int, Counts] = {}
    for batch in batches:
        for number, packed in zip(batch[0].to_pylist(), batch[1], strict=True):
            used, counts = np.frombuffer(packed.as_py(), np.int64).reshape(2, -1)
            totals.setdefault(number, np.zeros(SLOTS // RANGES, np.int64))[used] += counts
    for number, counts in totals.items():
        yield _batch(pa.array([number], pa.int32()), pa.array([to_levels(counts)], pa.binary()))


def keyed(rarity: Rarity, is_reference: bool, batches: Batches) -> Batches:
    """From `salt`, the texts and `id`: a row for each key."""
    for piece in _pieces(batches):
        owners, keys, votes = keys_of(*_salted(piece), rarity, is_reference)
        yield _batch(pa.array(keys.view(np.int64)), piece["id"].take(owners), pa.array(votes))


def elected(most: int, batches: Batches) -> Batches:
    """From `id`, `vote` and the block's `ids`, sorted by id: the pairs that are worth scoring."""
    held, meetings = [], 0
    for batch in batches:
        for start in range(0, len(batch), 1000):
            held.append(piece := batch.slice(start, 1000))
            if (meetings := meetings + len(piece["ids"].flatten())) >= _MEETINGS:
                table = _whole(held)
                ids = table["id"].to_numpy()
                cut = int(np.searchsorted(ids, ids[-1]))  # the last input may go on in the next batch
                yield _elected(table.slice(0, cut), most)
                held, meetings = [table.slice(cut)], 0
    if held:
        yield _elected(_whole(held), most)


def _elected(rows: pa.RecordBatch, most: int) -> pa.RecordBatch:
    owners = pc.list_parent_indices(rows["ids"]).to_numpy()
    pairs = elect(
        rows["id"].to_numpy()[owners], rows["ids"].flatten().to_numpy(), rows["vote"].to_numpy()[owners], most
    )
    return _batch(*map(pa.array, pairs))


def scored(scoring: Scoring, batches: Batches) -> Batches:
    """From both spellings, the reference's `rows` and `id`, and both sides' texts: each input's best pairs."""
    width = len(scoring.least)
    for piece in _pieces(batches):
        piece = piece.take(np.argsort(piece["id"].to_numpy()))  # ties go by id
        texts = [values.cast(pa.large_string()) for values in piece.columns[4:]]
        left, right = texts[:width], texts[width:]
        overall = similarity(joined(left), joined(right), scoring.rarity)
        # Equal words in other columns are not equal records.
        is_equal = np.all([as_mask(pc.equal(one, other)) for one, other in zip(left, right, strict=True)], axis=0)
        overall = np.where(is_equal, overall, overall.clip(max=0.9999))
        kept = np.flatnonzero(overall)
        for least, one, other in zip(scoring.least, left, right, strict=True):
            if least:
                kept = kept[similarity(one.take(kept), other.take(kept), scoring.rarity) >= least]
        inputs = piece[0].dictionary_encode().indices.to_numpy().astype(np.int64)
        kept = kept[first_of_each(inputs[kept], -overall[kept], scoring.most)]
        by_column = (similarity(a.take(kept), b.take(kept), scoring.rarity) for a, b in zip(left, right, strict=True))
        figures = [overall[kept], *([overall[kept]] if width == 1 else by_column)]
        yield _batch(*(values.take(kept) for values in piece.columns[:4]), *map(pa.array, figures))


def _salted(piece: pa.RecordBatch) -> tuple[Texts, Hashes]:
    texts = [values for name, values in zip(piece.schema.names, piece.columns, strict=True) if name.startswith("t")]
    return Texts(joined(texts)), piece["salt"].to_numpy().view(np.uint64)


def _pieces(batches: Batches) -> Iterator[pa.RecordBatch]:
    for gathered in gather(batch for batch in batches if len(batch)):
        whole = _whole(gathered)
        step = max(len(whole) * _TEXT_BYTES // whole.nbytes, 1)
        yield from (whole.slice(start, step) for start in range(0, len(whole), step))


def _whole(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]


def _batch(*columns: pa.Array) -> pa.RecordBatch:
    """Spark reads the columns by position."""
    return pa.RecordBatch.from_arrays(list(columns), list(map(str, range(len(columns)))))
