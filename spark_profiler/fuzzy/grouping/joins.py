"""From a table's distinct records to their groups, as Spark joins.

Records have an `id`, `rows`, `filled`, `exact` and `text`.
"""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import deserialise
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import reach_of_grouping
from spark_profiler.fuzzy.candidates import all_pairs, buckets_for, candidates, postings, spread
from spark_profiler.fuzzy.grouping import tasks
from spark_profiler.fuzzy.grouping.graph import EDGES, clusters
from spark_profiler.fuzzy.grouping.learning import wary_rule
from spark_profiler.fuzzy.grouping.rule import Rule
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.model.matches import Grouping, Match

_SAMPLED_RECORDS = 5000
_PAIRS, _AGREE = ("one", "other", "one_text", "other_text"), "one_exact = other_exact"
_TASK_PAIRS, _TASK_RECORDS = 200_000, 50_000


def members(
    records: DataFrame, rarity: Rarity, fuzzy: Sequence[Match], grouping: Grouping, run: Run
) -> tuple[DataFrame, Rule]:
    """Each record that joins another: its `id`, its `canonical` record's, its `score`, and s0 and on by column."""
    run.step("Finding candidates")
    count, reach = rarity.records, reach_of_grouping(rarity.records)
    elected = candidates(postings(records, rarity, reach, "self", buckets_for(count)), None, count, 0, reach)
    if grouping.threshold == "auto":
        elected = run.copy(elected)  # read for the sample, and again for the pairs
        run.step("Choosing the threshold")
        rule = _learned(elected, records, rarity, fuzzy)
    else:
        rule = Rule.given(grouping.threshold, fuzzy)

    run.step("Comparing")
    if grouping.exhaustive:
        every = all_pairs(_as("one", records), _as("other", records), f"{_AGREE} AND one < other", count * count // 2)
        pairs = every.select(*_PAIRS)
    else:
        ordered = elected.selectExpr("least(id, other) AS one", "greatest(id, other) AS other")
        pairs = _with_texts(ordered.repartition("other").distinct(), records, count * reach.candidates)
    edges = run.copy(pairs.mapInArrow(partial(tasks.edges, rarity, rule), EDGES))

    run.step("Grouping")
    clustered = _with_edges(clusters(edges, rule.threshold, run), edges).join(records.drop("exact"), "id")
    schema = "id long, canonical long, score double" + "".join(f", s{n} double" for n in range(len(fuzzy)))
    by_cluster = spread(clustered, count, _TASK_RECORDS, "cluster").sortWithinPartitions("cluster")
    return by_cluster.mapInArrow(partial(tasks.settled, rarity, rule), schema), rule


def _learned(elected: DataFrame, records: DataFrame, rarity: Rarity, fuzzy: Sequence[Match]) -> Rule:
    """One task learns from the sample, and only the rule comes to the driver."""
    sampled = elected.where(F.pmod(F.xxhash64("id"), F.lit(max(rarity.records, 1))) < _SAMPLED_RECORDS)
    sample = _with_texts(sampled.toDF("one", "other"), records, 0).repartition(1).sortWithinPartitions("one", "other")
    found = sample.mapInArrow(partial(tasks.learned, rarity, fuzzy), "rule binary").collect()
    return deserialise(found[0].rule) if found else wary_rule(fuzzy)


def _with_texts(pairs: DataFrame, records: DataFrame, count: int) -> DataFrame:
    """Keys only hash the exact columns, so their values are compared here."""
    halves = spread(pairs.join(_as("other", records), "other"), count, _TASK_PAIRS, "one")
    return halves.join(_as("one", records), "one").where(_AGREE).select(*_PAIRS).sortWithinPartitions("one")


def _as(end: str, records: DataFrame) -> DataFrame:
    return records.selectExpr(f"id AS {end}", f"text AS {end}_text", f"exact AS {end}_exact")


def _with_edges(labels: DataFrame, edges: DataFrame) -> DataFrame:
    """Each member has its `edges` to the later members of its cluster."""
    inner = edges.join(labels.toDF("other", "cluster"), "other").withColumnRenamed("one", "id")
    listed = inner.groupBy("id", "cluster").agg(F.collect_list(F.struct("other", "total", "links")).alias("edges"))
    return labels.join(listed, ["id", "cluster"], "left")
