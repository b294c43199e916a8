"""A sample as Spark jobs: find each stratum's last winning ticket, and filter by it."""

from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.batches import MOST_TASKS
from spark_profiler.engine.joins import measured
from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import ProfilerError
from spark_profiler.model.samples import Sampling
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.transforms.sampling.tickets import Band, band_around, crated, drawn, ticket_at

_CRATES = "bucket int, hashes binary, counts binary, strata binary"
_TICKETS = "stratum long, hash long, ticket long, weight long, has_copies boolean"
_BUCKET_ROWS = 2_000_000  # a task holds one bucket at a time
_RANGE_BITS = 52


def sample(rows: Rows, sampling: Sampling, run: Run) -> tuple[DataFrame, DataFrame]:
    strata, key = rows.plain_positions(sampling.strata), rows.plain_positions(sampling.key)
    seed = F.lit(sampling.seed).cast("long")
    hashed = _spelled_hash(rows, key, seed) if key else _row_hash(rows, seed)
    stratum = _spelled_hash(rows, strata, seed) if strata else F.lit(0)
    run.step("Reading")
    marked = rows.durable(run, hashed.alias("hash"), stratum.alias("stratum"))
    if key and sampling.percent is not None:
        return _filtered(rows, marked, _is_under(sampling.percent / 100))
    if key:
        units = run.copy(marked.select("hash").distinct())
        count = units.count()
    else:
        # Without the count, a second sample with this seed would find no winner among the rows that were left.
        count = marked.count()
        marked = marked.withColumn("hash", F.xxhash64(F.lit(count).cast("long"), "hash"))
        units = marked.select("hash", *["stratum"] * bool(strata))
    if not count or 0 in (sampling.n, sampling.percent):
        return _filtered(rows, marked, F.lit(False))

    run.step("Drawing")
    band = _band(sampling, count)
    tickets = run.copy(_tickets(units, count, band))
    if strata:
        limits = measured(run.copy(_limits(tickets, sampling, count), is_returned=True))
        marked, tickets = marked.join(limits, "stratum", "left"), tickets.join(limits, "stratum")
        last = F.col("last")
    else:
        last = F.lit(band.high if sampling.n is None else _last_winner(tickets, min(sampling.n, count)))
    return _parted(rows, marked, tickets, last, seed, run)


def _row_hash(rows: Rows, seed: Column) -> Column:
    """The condition is always true, and keeps the optimiser from reasoning about the hash.

    It would rewrite a filter on all the columns for each subset of those that a later step renames (SPARK-33152).
    """
    return F.when(F.spark_partition_id() >= 0, F.xxhash64(seed, *_hashable(rows))).otherwise(0)


def _hashable(rows: Rows) -> list[Column]:
    """Rows that differ may hash alike, as (NULL, 1) and (1, NULL) do. They draw as copies do, which is as fair."""
    plain = [
        F.expr(rows.as_text(p)) if rows.kind(p) is Kind.TEXT else F.col(own)
        for p, own in enumerate(rows.own)
        if rows.is_plain(p)
    ]
    others = [own for position, own in enumerate(rows.own) if not rows.is_plain(position)]
    return [*plain, content(*others)] if others else plain


def _spelled_hash(rows: Rows, positions: list[int], seed: Column) -> Column:
    """The same for 7 and '7', since related tables often differ in their keys' types."""
    texts = [F.expr(rows.as_text(position)) for position in positions]
    return F.xxhash64(seed, *(part for text in texts for part in (text, text.isNull())))


def _is_under(share: float) -> Column:
    return F.col("hash") < ticket_at(share) if share < 1 else F.lit(True)


def _band(sampling: Sampling, count: int) -> Band:
    if sampling.strata:
        return Band()
    if sampling.n is not None:
        return band_around(min(sampling.n, count), count)
    return Band(*[ticket_at((sampling.percent or 0) / 100)] * 2)


def _tickets(units: DataFrame, count: int, band: Band) -> DataFrame:
    buckets = count // _BUCKET_ROWS + 1
    crates = units.mapInArrow(partial(crated, buckets), _CRATES)
    shuffled = crates.repartition(min(buckets // 2 or 1, MOST_TASKS), "bucket")
    return shuffled.sortWithinPartitions("bucket").mapInArrow(partial(drawn, band), _TICKETS)


def _last_winner(tickets: DataFrame, wanted: int) -> int:
    """Only the band is sorted, which has about 16 times the square root of `wanted` tickets."""
    weights = tickets.groupBy("ticket").agg(F.sum("weight").alias("weight"))
    running = weights.withColumn("upto", _running("weight", by="ticket"))
    found = running.where(F.col("upto") == wanted).collect()
    if not found:  # two tickets are equal, or the band missed
        raise ProfilerError("This seed gives no sample of that size, against all odds; take another.")
    return found[0].ticket


def _running(column: str, by: str) -> Column:
    """In one task, so only for few rows. Without a partition Spark would warn of that."""
    return F.sum(column).over(Window.partitionBy(F.isnull(by)).orderBy(by))


def _limits(tickets: DataFrame, sampling: Sampling, count: int) -> DataFrame:
    """Each stratum's `last` winner. Ranges of tickets are counted, and only the one that holds it is sorted."""
    tickets = tickets.withColumn("range", F.shiftright("ticket", _RANGE_BITS))
    ranges = tickets.groupBy("stratum", "range").agg(F.count("*").alias("size"))
    before = F.sum("size").over(Window.partitionBy("stratum").orderBy("range")) - F.col("size")
    quotas = _quotas(tickets.groupBy("stratum").agg(F.count("*").alias("rows")), sampling, count)
    places = ranges.withColumn("before", before).join(quotas, "stratum").selectExpr("*", "quota - before AS place")
    deciding = tickets.join(places.where("place BETWEEN 1 AND size"), ["stratum", "range"])
    rank = F.row_number().over(Window.partitionBy("stratum").orderBy("ticket"))
    return deciding.withColumn("rank", rank).where("rank = place").selectExpr("stratum", "ticket AS last")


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


def _parted(
    rows: Rows, marked: DataFrame, tickets: DataFrame, last: Column, seed: Column, run: Run
) -> tuple[DataFrame, DataFrame]:
    wins = F.coalesce(F.col("hash") <= last, F.lit(False))
    winning = tickets.where(F.col("has_copies") & (F.col("ticket") <= last))
    if winning.isEmpty():
        return _filtered(rows, marked, wins)
    shares = run.copy(winning.groupBy("stratum", "hash").agg(F.sum("weight").alias("winners")), is_returned=True)
    marked = marked.join(measured(shares), ["stratum", "hash"], "left")
    order = F.xxhash64(seed, "hash", content(*rows.own)), content(*rows.own), *map(F.col, rows.spellings())
    place = F.row_number().over(Window.partitionBy("stratum", "hash").orderBy(*order))
    taken = marked.where(wins | F.col("winners").isNotNull()).withColumn("place", place)
    is_selected = F.col("place") <= F.coalesce("winners", F.lit(1))
    rest = marked.where(~wins & F.col("winners").isNull())
    unselected = rest.unionByName(taken.where(~is_selected).drop("place"))
    return rows.with_own_columns(taken.where(is_selected), stability=Stability.DURABLE), rows.with_own_columns(
        unselected, stability=Stability.DURABLE
    )


def _filtered(rows: Rows, marked: DataFrame, wins: Column) -> tuple[DataFrame, DataFrame]:
    return rows.with_own_columns(marked.where(wins), stability=Stability.DURABLE), rows.with_own_columns(
        marked.where(~wins), stability=Stability.DURABLE
    )
