"""Finding and scoring a lookup's pairs as Spark jobs, in one of two ways that give the same pairs.

A reference that fits in a worker's memory goes whole to each task. A larger one is joined with the inputs by its keys.
"""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, as_one, by_label
from spark_profiler.engine.joins import deal_evenly
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow, SparkFlow
from spark_profiler.fuzzy.keys import BlockingLimits
from spark_profiler.fuzzy.lookup.index import Index
from spark_profiler.fuzzy.lookup.large_reference import join_candidates, join_records
from spark_profiler.fuzzy.lookup.pairs import OF_INPUT, OF_REFERENCE
from spark_profiler.fuzzy.lookup.scoring import SCORED, Scoring, score_pairs
from spark_profiler.fuzzy.lookup.search import ReferenceInMemory

TASK_RECORDS, TASK_LETTERS = 120_000, 10_000_000
"""A reference of up to this many records and letters fits in a worker's memory, with its postings."""

_TILE_PAIRS, _MOST_TILES = 500_000, 4096  # Without blocking, a task scores about this many pairs.
_TILE_INPUTS, _RECORDS_PER_INPUT = 2000, 4  # With this many inputs, indexing the reference is a small part of a task.
_REFERENCE_SIDE, _INPUT_SIDE = 0, 1
_RECORD = ("binary(signature) AS signature", "text", "id", "rows", "exact")


def find_scored_pairs(
    run: Run, probes: DataFrame, index: Index, scoring: Scoring, limits: BlockingLimits | None, pair_bytes: int
) -> Flow:
    """Return the best scored pairs of each of the input's records. Without limits, all pairs are compared."""
    header, count = index.header, scoring.of_inputs.records
    if not limits:
        pairs: Flow = SparkFlow.of(_all_pairs(probes, index.records, count * header.records), run)
    elif header.records <= TASK_RECORDS and header.records * header.letters <= TASK_LETTERS:
        tiles = SparkFlow.of(_as_tiles(probes, count, index), run)
        return tiles.map(partial(_search_tiles, scoring, limits), SCORED)
    else:
        ours, theirs = (SparkFlow.of(records.selectExpr(*_RECORD), run) for records in (probes, index.records))
        candidates = join_candidates(ours, index.postings, scoring, limits)
        pairs = join_records(candidates, ours, theirs, scoring, limits.top_k, pair_bytes)
    return pairs.map(partial(score_pairs, scoring), SCORED)


def _as_tiles(probes: DataFrame, count: int, index: Index) -> DataFrame:
    """Put a copy of the reference before each tile of the inputs. It is far smaller than the hits would be."""
    tiles = max(round(count / max(_TILE_INPUTS, index.header.records / _RECORDS_PER_INPUT)), 1)
    each_tile = f"explode(sequence(0L, {tiles - 1}L)) AS tile"
    copies = index.records.selectExpr(each_tile, f"{_REFERENCE_SIDE} AS side", *_RECORD)
    tiled = probes.selectExpr(f"pmod(id, {tiles}) AS tile", f"{_INPUT_SIDE} AS side", *_RECORD)
    both = deal_evenly(copies.union(tiled), min(tiles, _MOST_TILES), "tile")
    return both.sortWithinPartitions("tile", "side")


def _search_tiles(scoring: Scoring, limits: BlockingLimits, batches: Batches) -> Batches:
    """Search rows that are sorted by tile and side. All tiles have the same reference, so it is indexed once."""
    reference = None
    for (_, side), rows in by_label(batches, 2):
        if side == _REFERENCE_SIDE:
            reference = reference or ReferenceInMemory(as_one(rows), scoring, limits)
        elif reference:
            yield from reference.best_pairs(rows)


def _all_pairs(probes: DataFrame, references: DataFrame, count: int) -> DataFrame:
    """Join without blocking. Each task gets a tile of the inputs, and the whole reference."""
    tiles = min(count // _TILE_PAIRS + 1, _MOST_TILES)
    ours = probes.selectExpr(*_RECORD, f"pmod(id, {tiles})").toDF(*OF_INPUT, "input_exact", "tile")
    theirs = references.selectExpr(*_RECORD, f"explode(sequence(0L, {tiles - 1}L))").toDF(
        *OF_REFERENCE, "exact", "copy"
    )
    meet = F.expr("tile = copy AND input_exact = exact")
    return (
        ours.repartition(tiles, "tile").join(theirs.repartition(tiles, "copy"), meet).select(*OF_INPUT, *OF_REFERENCE)
    )
