"""A lookup as Spark joins. No table, and no list of pairs, comes to the driver."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.control import Control
from spark_profiler.engine.materialise import materialise
from spark_profiler.fuzzy import records
from spark_profiler.fuzzy.blocking import BLOCK_ROWS
from spark_profiler.fuzzy.rarity import SLOTS, Rarity
from spark_profiler.model.matches import Lookup, Match

_CANDIDATES, _RIVALS = 50, 10
# Confidence is a softmax over the rivals, and over "none of them", which scores as a middling pair does.
_SHARPNESS, _NO_MATCH = 22, 0.5
_KEYS, _COUNTS = "key bigint, id bigint, vote double", "range int, counts binary"


def kept(frame: DataFrame) -> DataFrame:
    return materialise(frame, "A fuzzy lookup", "run it on a cluster that allows that")


def best_pairs(
    inputs: DataFrame, reference: DataFrame, on: Sequence[Match], lookup: Lookup, control: Control
) -> DataFrame:
    """`input` and `reference` spellings that reach the thresholds, with `similarity`, `confidence` and s0, s1...

    Both tables have a `spelling`, and their match columns as text, named m0, m1 and so on.
    """
    fuzzy = [match for match in on if not match.exact]
    texts = [f"t{number}" for number in range(len(fuzzy))]
    control.step("Normalising")
    left, right = (_records(frame, on, texts, lookup.delimiters) for frame in (inputs, reference))
    control.step("Weighing words")
    rarity = _rarity(right, texts)

    control.step("Matching")
    ours = left.select(*(F.col(name).alias(f"input_{name}") for name in ("id", "spelling", "exact", *texts)))
    if lookup.exhaustive:
        pairs = ours.join(right, F.col("input_exact") == F.col("exact"), "inner").repartition("input_id")
    else:
        candidates = _candidates(left, right, texts, rarity, max(_CANDIDATES, 2 * lookup.max_matches))
        pairs = candidates.join(right, "id").join(ours, "input_id").where("input_exact = exact")
    scoring = records.Scoring(rarity, [match.min_similarity for match in fuzzy], max(_RIVALS, lookup.max_matches))
    figures = "".join(f", s{number} double" for number in range(len(fuzzy)))
    scored = pairs.select(
        "input_spelling", "spelling", "rows", "id", *(f"input_{t}" for t in texts), *texts
    ).mapInArrow(
        partial(records.scored, scoring),
        f"input string, reference string, rows bigint, id bigint, similarity double{figures}",
    )

    by_input = Window.partitionBy("input")
    ranked = scored.withColumn("rank", F.row_number().over(by_input.orderBy(F.desc("similarity"), "id")))
    odds = F.exp(_SHARPNESS * (F.col("similarity") - _NO_MATCH))
    is_rival = F.col("rank") <= _RIVALS
    confidence = odds / (1 + F.sum(F.when(is_rival, odds * F.col("rows"))).over(by_input))
    judged = ranked.where(F.col("rank") <= scoring.most).withColumn("confidence", F.round(confidence, 6))
    return judged.where((F.col("rank") <= lookup.max_matches) & (F.col("similarity") >= lookup.threshold))


def _records(frame: DataFrame, on: Sequence[Match], texts: Sequence[str], delimiters: str) -> DataFrame:
    values = [f"m{number}" for number in range(len(on))]
    distinct = frame.groupBy("spelling", *values).agg(F.count("*").alias("rows"))
    schema = "spelling string, rows bigint, id bigint, salt bigint, exact binary" + "".join(
        f", {t} string" for t in texts
    )
    hashed = distinct.select("spelling", F.xxhash64("spelling").alias("hash"), "rows", *values)
    return kept(hashed.mapInArrow(partial(records.normalised, on, delimiters), schema))


def _rarity(reference: DataFrame, texts: Sequence[str]) -> Rarity:
    counts = reference.select("salt", *texts).mapInArrow(records.counted, _COUNTS)
    levels = {
        row.range: row.counts for row in counts.repartition("range").mapInArrow(records.levelled, _COUNTS).collect()
    }
    unused = bytes(SLOTS // records.RANGES)
    return Rarity(reference.count(), b"".join(levels.get(number, unused) for number in range(records.RANGES)))


def _candidates(left: DataFrame, right: DataFrame, texts: Sequence[str], rarity: Rarity, most: int) -> DataFrame:
    wanted, offered = (
        side.select("salt", *texts, "id").mapInArrow(partial(records.keyed, rarity, side is right), _KEYS)
        for side in (left, right)
    )
    # Splitting leaves few blocks too large. Those are cut, and their records still have their other keys.
    place = F.row_number().over(Window.partitionBy("key").orderBy("id"))
    needed = offered.select("key", "id").withColumn("place", place).where(F.col("place") <= BLOCK_ROWS)
    blocks = needed.groupBy("key").agg(F.collect_list("id").alias("ids"))
    met = wanted.join(blocks, "key").select("id", "vote", "ids").repartition("id").sortWithinPartitions("id")
    return met.mapInArrow(partial(records.elected, most), "input_id bigint, id bigint")
