"""A sample as Spark jobs: find the highest sort key that each stratum draws, and filter by it."""

from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import opaque
from spark_profiler.engine.joins import hint_by_size
from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import ProfilerError
from spark_profiler.model.samples import Sampling
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.bottom_k import (
    BLOCKS,
    KeyRange,
    buckets_for,
    draw_keys,
    key_at,
    pack_by_bucket,
    range_around,
    shuffle_by_bucket,
)
from spark_profiler.transforms.distinct_rows import is_proved_distinct

_SORT_KEYS = "stratum long, hash long, sort_key long, weight long, has_duplicates boolean"
_RANGE_BITS = 52


def sample(rows: Rows, sampling: Sampling, run: Run) -> tuple[DataFrame, DataFrame, int]:
    """Return the selected rows, the others, and the number of all."""
    run.step("Reading")
    strata, key = rows.plain_positions(sampling.strata), rows.plain_positions(sampling.key)
    seed = F.lit(sampling.seed).cast("long")
    hashed = _text_hash(rows, key, seed) if key else _row_hash(rows, seed)
    stratum = _text_hash(rows, strata, seed) if strata else F.lit(0)
    hashed_rows = rows.durable(run, hashed.alias("hash"), stratum.alias("stratum"))
    count = hashed_rows.count()
    return *_draw(rows, hashed_rows, count, sampling, seed, run), count


def _draw(
    rows: Rows, hashed_rows: DataFrame, count: int, sampling: Sampling, seed: Column, run: Run
) -> tuple[DataFrame, DataFrame]:
    strata, key = sampling.strata, sampling.key
    if key and sampling.percent is not None:
        return _split(rows, hashed_rows, _is_under(sampling.percent / 100))
    if key:
        units = run.copy(hashed_rows.select("hash").distinct())
        count = units.count()
    else:
        # Without the count, a second sample with this seed would draw none of the rows that were left.
        hashed_rows = hashed_rows.withColumn("hash", F.xxhash64(F.lit(count).cast("long"), "hash"))
        units = hashed_rows.select(["hash", "stratum"] if strata else ["hash"])
    if not count or 0 in (sampling.n, sampling.percent):
        return _split(rows, hashed_rows, F.lit(False))

    run.step("Drawing")
    key_range = _key_range(sampling, count)
    is_read_again = rows.source.stability is Stability.DURABLE  # Otherwise the copy has the hashes already.
    if sampling.percent is not None and not strata and is_read_again and is_proved_distinct(rows, count):
        return _split(rows, hashed_rows, F.col("hash") <= key_range.high)
    sort_keys = run.copy(_sort_keys(units, count, key_range))
    if strata:
        limits = hint_by_size(run.copy(_limits(sort_keys, sampling, count), is_returned=True))
        hashed_rows, sort_keys = hashed_rows.join(limits, "stratum", "left"), sort_keys.join(limits, "stratum")
        last = F.col("last")
    else:
        last = F.lit(key_range.high if sampling.n is None else _kth_lowest(sort_keys, min(sampling.n, count)))
    return _split_with_duplicates(rows, hashed_rows, sort_keys, last, seed, run)


def _row_hash(rows: Rows, seed: Column) -> Column:
    """The optimiser must not reason about the hash.

    It would rewrite a filter on all the columns for each subset of those that a later step renames (SPARK-33152).
    """
    return opaque(F.xxhash64(seed, *_hashable(rows))).otherwise(0)


def _hashable(rows: Rows) -> list[Column]:
    """Rows that differ may hash alike, as (NULL, 1) and (1, NULL) do. They draw as duplicates do, which is as fair."""
    plain = [
        F.expr(rows.as_text(p)) if rows.kind(p) is Kind.TEXT else F.col(own)
        for p, own in enumerate(rows.aliases)
        if rows.is_plain(p)
    ]
    others = [own for position, own in enumerate(rows.aliases) if not rows.is_plain(position)]
    return [*plain, content(*others)] if others else plain


def _text_hash(rows: Rows, positions: list[int], seed: Column) -> Column:
    """The same for 7 and '7', since related tables often differ in their keys' types."""
    texts = [F.expr(rows.as_text(position)) for position in positions]
    return F.xxhash64(seed, *(part for text in texts for part in (text, text.isNull())))


def _is_under(share: float) -> Column:
    return F.col("hash") < key_at(share) if share < 1 else F.lit(True)


def _key_range(sampling: Sampling, count: int) -> KeyRange:
    if sampling.strata:
        return KeyRange()
    if sampling.n is not None:
        return range_around(min(sampling.n, count), count)
    limit = key_at((sampling.percent or 0) / 100)
    return KeyRange(limit, limit)


def _sort_keys(units: DataFrame, count: int, key_range: KeyRange) -> DataFrame:
    buckets = buckets_for(count)
    blocks = units.mapInArrow(partial(pack_by_bucket, buckets), BLOCKS)
    return shuffle_by_bucket(blocks, buckets).mapInArrow(partial(draw_keys, key_range), _SORT_KEYS)


def _kth_lowest(sort_keys: DataFrame, wanted: int) -> int:
    """Only the range is sorted, which has about 16 times the square root of `wanted` sort keys."""
    weights = sort_keys.groupBy("sort_key").agg(F.sum("weight").alias("weight"))
    running = weights.withColumn("upto", _running("weight", by="sort_key"))
    found = running.where(F.col("upto") == wanted).collect()
    if not found:  # Two keys are equal, or the range missed.
        raise ProfilerError("This seed gives no sample of that size, against all odds; take another.")
    return found[0].sort_key


def _running(column: str, by: str) -> Column:
    """In one task, so only for few rows. Without a partition Spark would warn of that."""
    return F.sum(column).over(Window.partitionBy(F.isnull(by)).orderBy(by))


def _limits(sort_keys: DataFrame, sampling: Sampling, count: int) -> DataFrame:
    """Each stratum's `last` drawn key. Ranges of sort keys are counted, and only the one that holds it is sorted."""
    sort_keys = sort_keys.withColumn("range", F.shiftright("sort_key", _RANGE_BITS))
    ranges = sort_keys.groupBy("stratum", "range").agg(F.count("*").alias("size"))
    before = F.sum("size").over(Window.partitionBy("stratum").orderBy("range")) - F.col("size")
    quotas = _quotas(sort_keys.groupBy("stratum").agg(F.count("*").alias("rows")), sampling, count)
    places = ranges.withColumn("before", before).join(quotas, "stratum").selectExpr("*", "quota - before AS place")
    deciding = sort_keys.join(places.where("place BETWEEN 1 AND size"), ["stratum", "range"])
    rank = F.row_number().over(Window.partitionBy("stratum").orderBy("sort_key"))
    return deciding.withColumn("rank", rank).where("rank = place").selectExpr("stratum", "sort_key AS last")


def _quotas(sizes: DataFrame, sampling: Sampling, count: int) -> DataFrame:
    """Systematic rounding: each stratum gets its share rounded up or down, the sum is exact, and no row is favoured."""
    if sampling.per_stratum:
        return sizes.select("stratum", F.least("rows", F.lit(sampling.n)).alias("quota"))
    wanted = round(count * (sampling.percent or 0) / 100) if sampling.n is None else min(sampling.n, count)
    ranged = sizes.withColumn("range", F.shiftright("stratum", _RANGE_BITS))
    totals = ranged.groupBy("range").agg(F.sum("rows").alias("total"))
    starts = totals.select("range", (_running("total", by="range") - F.col("total")).alias("before"))
    upto = F.col("before") + F.sum("rows").over(Window.partitionBy("range").orderBy("stratum"))
    start = f"pmod(xxhash64({sampling.seed}L), {count}L)"
    won = f"((CAST({{}} AS decimal(19, 0)) * {wanted}BD + {start}) DIV {count}L)"
    return (
        ranged.join(F.broadcast(starts), "range")
        .withColumn("upto", upto)
        .selectExpr("stratum", f"{won.format('upto')} - {won.format('upto - rows')} AS quota")
    )


def _split_with_duplicates(
    rows: Rows, hashed_rows: DataFrame, sort_keys: DataFrame, last: Column, seed: Column, run: Run
) -> tuple[DataFrame, DataFrame]:
    is_drawn = F.coalesce(F.col("hash") <= last, F.lit(False))
    drawn_duplicates = sort_keys.where(F.col("has_duplicates") & (F.col("sort_key") <= last))
    if drawn_duplicates.isEmpty():
        return _split(rows, hashed_rows, is_drawn)
    shares = run.copy(drawn_duplicates.groupBy("stratum", "hash").agg(F.sum("weight").alias("drawn")), is_returned=True)
    hashed_rows = hashed_rows.join(hint_by_size(shares), ["stratum", "hash"], "left")
    order = F.xxhash64(seed, "hash", content(*rows.aliases)), content(*rows.aliases), *map(F.col, rows.raw_columns())
    place = F.row_number().over(Window.partitionBy("stratum", "hash").orderBy(*order))
    taken = hashed_rows.where(is_drawn | F.col("drawn").isNotNull()).withColumn("place", place)
    is_selected = F.col("place") <= F.coalesce("drawn", F.lit(1))
    rest = hashed_rows.where(~is_drawn & F.col("drawn").isNull())
    unselected = rest.unionByName(taken.where(~is_selected).drop("place"))
    return _results(rows, taken.where(is_selected), unselected)


def _split(rows: Rows, hashed_rows: DataFrame, is_drawn: Column) -> tuple[DataFrame, DataFrame]:
    return _results(rows, hashed_rows.where(is_drawn), hashed_rows.where(~is_drawn))


def _results(rows: Rows, *frames: DataFrame) -> tuple[DataFrame, DataFrame]:
    selected, unselected = (rows.to_plain_result(frame, stability=Stability.DURABLE) for frame in frames)
    return selected, unselected
