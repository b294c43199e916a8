"""The inverted index of a reference, and the Delta table that keeps it between runs.

A saved index is used only if the reference, read and normalised again, gives the very records that it holds.
"""

import logging
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import byte_spans, from_spans
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import POSTING, lookup_limits
from spark_profiler.fuzzy.counting import count_frequencies
from spark_profiler.fuzzy.flows import Flow, SparkFlow, count_buckets
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.kinds.columns import blocking_signature
from spark_profiler.fuzzy.postings import as_batch, as_items, postings_of, schema_of
from spark_profiler.model.errors import OutputError
from spark_profiler.model.value_kinds import Kinds
from spark_profiler.sinks.delta.destination import DeltaDestination
from spark_profiler.sinks.places import format_of_rows

FORMAT = 1
"""Raise this whenever the same records would give other counts or postings. An older index is then built anew."""

_RECORDS = ("signature", "rows", "id", "exact", "text")
# Saved indexes have had these columns since the first release, so their names must stay.
_STORED_RECORDS = ("spelling", "rows", "id", "exact", "text")
_STORED_POSTINGS = pa.schema({"bucket": pa.int32(), "side": pa.int32(), "crate": pa.binary()})
_CRATE_POSTINGS = 500  # A Parquet reader takes thousands of rows at once, so they must be small.
_OF_RECORDS = "records "
_log = logging.getLogger("spark_profiler")


class IndexHeader(msgspec.Struct, frozen=True):
    """An index's sizes, which are saved as JSON. `letters` is the mean length of its records.

    The format allows for postings in several `buckets`, but they are read as one.
    """

    fingerprint: str
    records: int
    letters: float
    buckets: int = 1


class Index(NamedTuple):
    header: IndexHeader
    frequencies: TermFrequencies
    records: DataFrame
    postings: Flow


def index_at(run: Run, place: PathLike) -> DeltaDestination:
    if (kind := format_of_rows(place)) != "delta":
        raise OutputError(f"An index is a Delta table; name it without the suffix of {kind}.")
    target = DeltaDestination.at(run, place)
    if target.exists() and not {"part", "format", "about", "crate"} <= set(target.read().columns):
        raise OutputError(f"{target} exists and is not a fuzzy index; choose another location.")
    return target


def frequencies_of(records: DataFrame, count: int) -> TermFrequencies:
    return count_frequencies(SparkFlow.of(records.select("exact", "text")), count_buckets(count))


def build_index(run: Run, reference: DataFrame, kinds: Kinds, fingerprint: str = "") -> Index:
    """Index the distinct records of a reference."""
    run.step("Indexing the reference")
    records = run.copy(reference.select(*_RECORDS))
    ((count, letters),) = records.agg(F.count("*"), F.sum(F.length("text"))).collect()
    header = IndexHeader(fingerprint, count, (letters or 0) / max(count, 1))
    frequencies, limits = frequencies_of(records, count), lookup_limits(count, header.letters, 1)
    postings = postings_of(
        SparkFlow.of(records.select("id", "exact", "text"), run), frequencies, limits, "reference", kinds
    )
    return Index(header, frequencies, records, postings)


def open_or_build_index(run: Run, target: DeltaDestination, reference: DataFrame, kinds: Kinds) -> Index:
    """Return the saved index, after building it if it is missing or stale."""
    run.step("Checking the index")
    fingerprint = _fingerprint(reference) + blocking_signature(kinds)
    index = _read_index(run, target) if target.exists() else None
    if index and _is_current(index, fingerprint):
        _log.info("Reused the index %s.", target)
        return index
    index = build_index(run, reference, kinds, fingerprint)
    head = target.spark.createDataFrame(
        [(FORMAT, msgspec.json.encode(index.header).decode(), index.frequencies.levels)],
        "format int, about string, levels binary",
    )
    records, postings = index.records.toDF(*_STORED_RECORDS), index.postings.map(_pack_crates, _STORED_POSTINGS)
    parts = {"about": head, "records": records, "postings": postings.to_frame(run.spark)}
    labelled = (frame.withColumn("part", F.lit(part)) for part, frame in parts.items())
    # It is one commit, so that no reader sees half an index.
    target.replace(reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), labelled), ["part"])
    _log.info("Built the index %s.", target)
    written = _read_index(run, target)
    return written if written and written.header == index.header else index  # Another run may have replaced it.


def _read_index(run: Run, target: DeltaDestination) -> Index | None:
    table = target.read()
    heads = table.where("part = 'about'").collect()
    if len(heads) != 1 or heads[0]["format"] < FORMAT:
        return None
    if heads[0]["format"] > FORMAT:
        raise OutputError(f"{target} was built by a newer spark_profiler; upgrade, or choose another location.")
    header = msgspec.json.decode(heads[0].about, type=IndexHeader)
    records = table.where("part = 'records'").select(*_STORED_RECORDS).toDF(*_RECORDS)
    postings = SparkFlow.of(table.where("part = 'postings'").select("crate"), run).map(
        _unpack_crates, schema_of(POSTING)
    )
    return Index(header, TermFrequencies(header.records, bytes(heads[0].levels)), records, postings)


def _pack_crates(postings: Batches) -> Batches:
    """Store the bytes of many postings in each row."""
    for items in map(as_items, postings):
        offsets = np.append(np.arange(0, len(items), _CRATE_POSTINGS), len(items)) * POSTING.itemsize
        zeros = np.zeros(len(offsets) - 1, np.int32)
        yield batch_of(zeros, zeros, from_spans(offsets, items.view(np.uint8)))


def _unpack_crates(crates: Batches) -> Batches:
    return (as_batch(byte_spans(batch["crate"].cast(pa.large_binary()))[1].view(POSTING)) for batch in crates)


def _is_current(index: Index, fingerprint: str) -> bool:
    """An index of version 0.1.0 has a fingerprint of the values as typed, so its records are read instead."""
    stored = index.header.fingerprint
    return fingerprint == (stored if stored.startswith(_OF_RECORDS) else _fingerprint(index.records))


def _fingerprint(records: DataFrame) -> str:
    """Hash the records to 128 bits, in any order. Options and stand-ins count through their effect on the records."""
    hashes = (F.xxhash64(F.lit(seed), "signature", "rows", "exact", "text").cast("decimal(38, 0)") for seed in (1, 2))
    (sums,) = records.agg(F.count("*"), *map(F.sum, hashes)).collect()
    return _OF_RECORDS + " ".join(map(str, sums))
