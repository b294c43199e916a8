"""Near matches as Spark jobs. The known values reach the tasks by a shuffle, so their number has no limit."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.cleansing.near_tasks import matched, merged

_PART_CHARACTERS = 3_000_000  # of known values; each makes a key
_SMALL_TILE, _LARGE_TILE, _MOST_TILES = 30_000, 500_000, 4096
_MATCHES = "list int, text string, label string, meaning string, confidence double, rival string"
_CANDIDATES = "list int, text string, label string, found array<struct<meaning: string, odds: double, edits: long>>"


class Sizes(NamedTuple):
    """Of one list: the texts to match, and its known values with their characters."""

    texts: int
    values: int
    characters: int

    @property
    def parts(self) -> int:
        return self.characters // _PART_CHARACTERS + 1

    @property
    def shares(self) -> int:
        """Each builds the index anew, so a share grows with the texts."""
        wanted = max(math.isqrt(self.texts // _SMALL_TILE), self.texts // _LARGE_TILE) + 1
        return max(min(wanted, _MOST_TILES // self.parts), 1)


def near_matches(texts: DataFrame, known: DataFrame, sizes: Mapping[int, Sizes]) -> DataFrame:
    """Each `text` and its unique `label`, with the best `meaning` in its `list`, a `confidence` and any `rival`.

    A task's tile is one share of a list's texts against one part of its known values.
    """

    def by_list(numbers: Iterable[int]) -> Column:
        by_number = F.create_map(*(F.lit(n) for pair in zip(sizes, numbers, strict=False) for n in pair))
        return F.element_at(by_number, F.col("list"))

    parts, shares = by_list(one.parts for one in sizes.values()), by_list(one.shares for one in sizes.values())
    starts = list(accumulate((one.parts * one.shares for one in sizes.values()), initial=0))
    own, every = F.xxhash64("text"), F.col("copy")

    def tiled(frame: DataFrame, side: int, run: Column, tile: Column, meaning: Column) -> DataFrame:
        copied = frame.where(F.col("list").isin(list(sizes))).withColumn(
            "copy", F.explode(F.sequence(F.lit(0), run - 1))
        )
        return copied.select(
            (by_list(starts) + tile).cast("int").alias("tile"), F.lit(side).alias("side"), "list", "text", meaning
        )

    offered = tiled(known, 0, shares, every * parts + F.pmod(own, parts), F.col("meaning"))
    wanted = tiled(texts, 1, parts, F.pmod(own, shares) * parts + every, F.col("label"))
    # Hashing a few tiles leaves some tasks with several. More tasks than tiles makes that rare.
    tasks = min(2 * (starts[-1] - len(sizes)) + 1, _MOST_TILES)
    tiles = (
        offered.union(wanted).repartition(max(tasks, len(sizes) // 8 + 1), "tile").sortWithinPartitions("tile", "side")
    )
    among = {number: one.values for number, one in sizes.items()}
    if all(one.parts == 1 for one in sizes.values()):
        return tiles.mapInArrow(partial(matched, among, True), _MATCHES)
    found = tiles.mapInArrow(partial(matched, among, False), _CANDIDATES).groupBy("list", "text", "label")
    return found.agg(F.flatten(F.collect_list("found"))).mapInArrow(merged, _MATCHES)
