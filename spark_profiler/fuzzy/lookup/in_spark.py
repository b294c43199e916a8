"""Finding and scoring a lookup's pairs as Spark jobs, in one of two ways that give the same pairs.

A reference that fits in a worker's memory goes whole to each task. A larger one is joined with the inputs by its keys.
"""

from functools import partial

from pyspark.sql import DataFrame

from spark_profiler.engine.batches import Batches, as_one, by_label
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.candidates import all_pairs, build_postings, candidate_pairs, repartition_by_work
from spark_profiler.fuzzy.flows import Flow, SparkFlow
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.lookup.index import Index
from spark_profiler.fuzzy.lookup.pairs import OF_INPUT, OF_REFERENCE
from spark_profiler.fuzzy.lookup.scoring import SCORED, Scoring, score_pairs
from spark_profiler.fuzzy.lookup.search import ReferenceInMemory

TASK_RECORDS, TASK_LETTERS = 120_000, 10_000_000
"""A reference of up to this many records and letters fits in a worker's memory, with its postings."""

_TASK_PAIRS = 100_000
_TILE_INPUTS, _RECORDS_PER_INPUT = 2000, 4  # With this many inputs, indexing the reference is a small part of a task.
_PARTITIONS_PER_TILE = 4  # Tiles go to partitions by their hashes, and few of them should share one.
_REFERENCE_SIDE, _INPUT_SIDE = 0, 1
_RECORD = ("binary(signature) AS signature", "text", "id", "rows", "exact")


def find_scored_pairs(
    run: Run, probes: DataFrame, index: Index, scoring: Scoring, limits: BlockingLimits | None
) -> Flow:
    """Return the best scored pairs of each of the input's records. Without limits, all pairs are compared."""
    header, count = index.header, scoring.of_inputs.records
    if limits and header.records <= TASK_RECORDS and header.records * header.letters <= TASK_LETTERS:
        tiles = SparkFlow.of(_as_tiles(probes, count, index), run)
        return tiles.map(partial(_search_tiles, scoring, limits), SCORED)
    pairs = _join_pairs(probes, index, scoring, limits).select(*OF_INPUT, *OF_REFERENCE)
    return SparkFlow.of(pairs, run).map(partial(score_pairs, scoring), SCORED)


def _as_tiles(probes: DataFrame, count: int, index: Index) -> DataFrame:
    """Put a copy of the reference before each tile of the inputs. It is far smaller than the hits would be."""
    tiles = max(round(count / max(_TILE_INPUTS, index.header.records / _RECORDS_PER_INPUT)), 1)
    each_tile = f"explode(sequence(0L, {tiles - 1}L)) AS tile"
    copies = index.records.selectExpr(each_tile, f"{_REFERENCE_SIDE} AS side", *_RECORD)
    tiled = probes.selectExpr(f"pmod(id, {tiles}) AS tile", f"{_INPUT_SIDE} AS side", *_RECORD)
    both = repartition_by_work(copies.union(tiled), _PARTITIONS_PER_TILE * (tiles - 1), 1, "tile")
    return both.sortWithinPartitions("tile", "side")


def _search_tiles(scoring: Scoring, limits: BlockingLimits, batches: Batches) -> Batches:
    """Search rows that are sorted by tile and side. All tiles have the same reference, so it is indexed once."""
    reference = None
    for (_, side), rows in by_label(batches, 2):
        if side == _REFERENCE_SIDE:
            reference = reference or ReferenceInMemory(as_one(rows), scoring, limits)
        elif reference:
            yield from reference.best_pairs(rows)


def _join_pairs(probes: DataFrame, index: Index, scoring: Scoring, limits: BlockingLimits | None) -> DataFrame:
    ours = probes.selectExpr(*_RECORD).toDF(*OF_INPUT, "input_exact")
    theirs = index.records.selectExpr(*_RECORD).toDF(*OF_REFERENCE, "exact")
    header, count = index.header, scoring.of_inputs.records
    exact_agree = "input_exact = exact"  # Blocking keys only hash the exact columns.
    if not limits:
        return all_pairs(ours, theirs, exact_agree, count * header.records)
    postings = build_postings(probes, index.frequencies, limits, "probe", header.buckets, scoring.kinds)
    candidates = candidate_pairs(postings, index.postings, count, header.records, limits).toDF("input_id", "id")
    # An input's candidates stay together, so that its words are read once.
    together = repartition_by_work(candidates.join(theirs, "id"), count * limits.top_k, _TASK_PAIRS, "input_id")
    return together.join(ours, "input_id").where(exact_agree).sortWithinPartitions("input_id")
