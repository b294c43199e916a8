"""A reference made ready for lookups, and the Delta table that keeps it between runs.

A saved index is used only if the reference, read and normalised again, gives the very records that it holds.
"""

import logging
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import msgspec
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import reach_of_lookup
from spark_profiler.fuzzy.candidates import buckets_for, postings, rarity_of
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.fuzzy.sides import spellings
from spark_profiler.fuzzy.stand_ins.known import StandIns
from spark_profiler.model.errors import OutputError
from spark_profiler.model.matches import Match
from spark_profiler.sinks.destination import Destination

FORMAT = 1
"""It goes up whenever the same records would give other counts or postings. An older index is then built anew."""

_RECORDS, _POSTINGS = ("spelling", "rows", "id", "exact", "text"), ("bucket", "side", "crate")
_EXPECTED_INPUTS = 2_000_000  # a saved index has buckets for that many, so that many tasks can share it
_OF_RECORDS = "records "
_log = logging.getLogger("spark_profiler")


class About(msgspec.Struct, frozen=True):
    """`letters` is the mean length of the records. `buckets` hold the postings."""

    fingerprint: str
    records: int
    letters: float
    buckets: int


class Index(NamedTuple):
    about: About
    rarity: Rarity
    records: DataFrame
    postings: DataFrame


class Reference(NamedTuple):
    """The rows of a `Side`, and how they are read."""

    rows: DataFrame
    on: Sequence[Match]
    delimiters: Sequence[str]
    stand_ins: Sequence[StandIns]


def index_at(spark: SparkSession, location: PathLike) -> Destination:
    place = Destination.at(spark, location)
    if place.format != "delta":
        raise OutputError(f"An index is a Delta table; name it without the suffix of {place.format}.")
    if place.exists() and not {"part", "format", "about", "crate"} <= set(place.read().columns):
        raise OutputError(f"{place} exists and is not a fuzzy index; choose another location.")
    return place


def build(reference: Reference, inputs: int, run: Run, fingerprint: str = "") -> Index:
    run.step("Indexing the reference")
    records = run.copy(spellings(*reference).withColumn("id", F.xxhash64("spelling")).select(*_RECORDS))
    ((count, letters),) = records.agg(F.count("*"), F.sum(F.length("text"))).collect()
    about = About(fingerprint, count, (letters or 0) / max(count, 1), buckets_for(count + inputs))
    rarity, reach = rarity_of(records, count), reach_of_lookup(count, about.letters, 1)
    return Index(about, rarity, records, postings(records, rarity, reach, "reference", about.buckets))


def saved(place: Destination, reference: Reference, run: Run) -> Index:
    """The index that is there, after building it if it is missing or stale."""
    run.step("Checking the index")
    fingerprint = _fingerprint(spellings(*reference))
    index = _opened(place) if place.exists() else None
    if index and _holds(index, fingerprint):
        _log.info("Reused the index %s.", place)
        return index
    index = build(reference, _EXPECTED_INPUTS, run, fingerprint)
    head = place.spark.createDataFrame(
        [(FORMAT, msgspec.json.encode(index.about).decode(), index.rarity.levels)],
        "format int, about string, levels binary",
    )
    parts = {"about": head, "records": index.records, "postings": index.postings}
    labelled = (frame.withColumn("part", F.lit(part)) for part, frame in parts.items())
    # One commit, so that no reader sees half an index.
    place.write(reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), labelled), "part")
    _log.info("Built the index %s.", place)
    written = _opened(place)
    return written if written and written.about == index.about else index  # another run may have replaced it


def _opened(place: Destination) -> Index | None:
    table = place.read()
    heads = table.where("part = 'about'").collect()
    if len(heads) == 1 and heads[0]["format"] > FORMAT:
        raise OutputError(f"{place} was built by a newer spark_profiler; upgrade, or choose another location.")
    if len(heads) != 1 or heads[0]["format"] < FORMAT:
        return None
    about = msgspec.json.decode(heads[0].about, type=About)
    records, crates = table.where("part = 'records'"), table.where("part = 'postings'")
    return Index(
        about, Rarity(about.records, bytes(heads[0].levels)), records.select(*_RECORDS), crates.select(*_POSTINGS)
    )


def _holds(index: Index, fingerprint: str) -> bool:
    """An index of version 0.1.0 has a fingerprint of the values as typed, so its records are read instead."""
    stored = index.about.fingerprint
    return fingerprint == (stored if stored.startswith(_OF_RECORDS) else _fingerprint(index.records))


def _fingerprint(records: DataFrame) -> str:
    """128 bits of the records, whatever their order. Options and stand-ins count through their effect on those."""
    hashes = (F.xxhash64(F.lit(seed), "spelling", "rows", "exact", "text").cast("decimal(38, 0)") for seed in (1, 2))
    (sums,) = records.agg(F.count("*"), *map(F.sum, hashes)).collect()
    return _OF_RECORDS + " ".join(map(str, sums))
