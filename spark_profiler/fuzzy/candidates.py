"""Blocking as Spark jobs, on records that have `id`, `exact` and `text`. No list of pairs comes to the driver."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.fuzzy import records as tasks
from spark_profiler.fuzzy.frequencies import COUNTERS, TermFrequencies
from spark_profiler.fuzzy.keys import BlockingLimits, Role

_COUNTS, _PACKED = "range int, counts binary", "bucket int, side int, packed binary"
_BUCKET_RECORDS, _BUCKET_HITS = 20_000, 2_000_000  # A task holds a whole bucket in memory.
_HOT_HITS = 2000  # A short probe gets about this many more hits in the blocks of its hot words.
_MAX_PARTITIONS, _TILE_PAIRS = 4096, 500_000


def count_frequencies(records: DataFrame, count: int) -> TermFrequencies:
    counts = records.select("exact", "text").mapInArrow(tasks.count_partition, _COUNTS)
    totals = counts.repartition("range").mapInArrow(tasks.merge_counts, _COUNTS)
    levels, unused = {row.range: row.counts for row in totals.collect()}, bytes(COUNTERS // tasks.RANGES)
    return TermFrequencies.of(count, b"".join(levels.get(number, unused) for number in range(tasks.RANGES)))


def repartition_by_work(frame: DataFrame, count: int, per_task: int, *columns: str) -> DataFrame:
    """Size the partitions by their work. Spark goes by bytes, and would leave heavy work on few bytes to one task."""
    return frame.repartition(min(int(count) // per_task + 1, _MAX_PARTITIONS), *columns)


def buckets_for(records: int) -> int:
    return records // _BUCKET_RECORDS + 1


def build_postings(
    records: DataFrame, frequencies: TermFrequencies, limits: BlockingLimits, role: Role, buckets: int
) -> DataFrame:
    task = partial(tasks.pack_postings, frequencies, limits, role, buckets)
    return records.select("id", "exact", "text").mapInArrow(task, _PACKED)


def candidate_pairs(
    probes: DataFrame, references: DataFrame | None, probe_count: int, reference_count: int, limits: BlockingLimits
) -> DataFrame:
    """Join two sides' postings, or one side's with themselves, into pairs of a probe's `id` and an `other`."""
    postings = probes.union(references) if references else probes
    hit_buckets = probe_count * (limits.max_hits + (_HOT_HITS if references else 0)) // _BUCKET_HITS + 1
    blocks = _by_bucket(postings, buckets_for(probe_count + reference_count))
    hits = blocks.mapInArrow(partial(tasks.pack_hits, limits, references is None, hit_buckets), _PACKED)
    return _by_bucket(hits, hit_buckets).mapInArrow(partial(tasks.select_candidates, limits), "id long, other long")


def all_pairs(left: DataFrame, right: DataFrame, condition: str, count: int) -> DataFrame:
    """Join without blocking. Each task gets a tile of the left side, by its first column, and all of the right."""
    tiles = min(int(count) // _TILE_PAIRS + 1, _MAX_PARTITIONS)
    tiled = left.withColumn("tile", F.pmod(F.xxhash64(left.columns[0]), F.lit(tiles))).repartition(tiles, "tile")
    copied = right.selectExpr("*", f"explode(sequence(0L, {tiles - 1}L)) AS copy").repartition(tiles, "copy")
    return tiled.join(copied, F.expr(f"tile = copy AND {condition}"))


def _by_bucket(packed: DataFrame, buckets: int) -> DataFrame:
    return repartition_by_work(packed, buckets + 2, 3, "bucket").sortWithinPartitions("bucket", "side")
