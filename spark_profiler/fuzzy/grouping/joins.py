"""From a table's distinct records to their groups, as Spark joins.

Records have an `id`, `rows`, `filled`, `exact` and `text`.
"""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import opened
from spark_profiler.engine.control import Control
from spark_profiler.engine.materialise import Copies
from spark_profiler.fuzzy.blocking import reach_of_grouping
from spark_profiler.fuzzy.candidates import buckets_for, candidates, postings, spread
from spark_profiler.fuzzy.grouping import tasks
from spark_profiler.fuzzy.grouping.graph import EDGES, clusters
from spark_profiler.fuzzy.grouping.rule import Rule, usual_rule
from spark_profiler.fuzzy.rarity import Rarity
from spark_profiler.model.matches import Grouping, Match

_SAMPLED_RECORDS = 5000
_TASK_PAIRS, _TASK_RECORDS = 200_000, 50_000


def members(
    records: DataFrame, rarity: Rarity, fuzzy: Sequence[Match], grouping: Grouping, copies: Copies, control: Control
) -> tuple[DataFrame, Rule]:
    """Each record that joins another: its `id`, its `canonical` record's, its `score`, and s0 and on by column."""
    control.step("Finding candidates")
    count, reach = rarity.records, reach_of_grouping(rarity.records)
    given, least = [match.weight for match in fuzzy], [match.min_similarity for match in fuzzy]
    rule = usual_rule(given, least)
    if grouping.threshold == "auto" or not grouping.exhaustive:
        buckets = buckets_for(count)
        elected = copies.step(
            candidates(postings(records, rarity, reach, "self", buckets), None, count, buckets, reach)
        )
    if grouping.threshold == "auto":
        control.step("Choosing the threshold")
        sampled = elected.where(F.pmod(F.xxhash64("id"), F.lit(max(count, 1))) < _SAMPLED_RECORDS)
        sample = _with_texts(sampled.toDF("one", "other"), records).repartition(1).sortWithinPartitions("one", "other")
        for row in sample.mapInArrow(partial(tasks.learned, rarity, given, least), "rule binary").collect():
            rule = opened(row.rule)
    else:
        rule = rule._replace(threshold=grouping.threshold, needs_evidence=False)

    control.step("Comparing")
    if grouping.exhaustive:
        ones, others = (records.selectExpr(f"id AS {end}", f"text AS {end}_text", "exact") for end in ("one", "other"))
        pairs = spread(ones.join(others, "exact").where("one < other"), count * count // 2, _TASK_PAIRS, "one")
    else:
        distinct = elected.selectExpr("least(id, other) AS one", "greatest(id, other) AS other").distinct()
        pairs = spread(_with_texts(distinct, records), count * reach.candidates, _TASK_PAIRS, "one")
    edges = copies.step(pairs.sortWithinPartitions("one").mapInArrow(partial(tasks.edges, rarity, rule), EDGES))

    control.step("Grouping")
    clustered = _with_edges(clusters(edges, rule.threshold, copies, control), edges).join(records.drop("exact"), "id")
    schema = "id long, canonical long, score double" + "".join(f", s{n} double" for n in range(len(fuzzy)))
    ordered = spread(clustered, count, _TASK_RECORDS, "cluster").sortWithinPartitions("cluster")
    return ordered.mapInArrow(partial(tasks.settled, rarity, rule), schema), rule


def _with_texts(pairs: DataFrame, records: DataFrame) -> DataFrame:
    """Keys only hash the exact columns, so their values are compared here."""
    for end in ("other", "one"):
        pairs = pairs.join(records.selectExpr(f"id AS {end}", f"text AS {end}_text", f"exact AS {end}_exact"), end)
    return pairs.where("one_exact = other_exact").select("one", "other", "one_text", "other_text")


def _with_edges(labels: DataFrame, edges: DataFrame) -> DataFrame:
    """Each member has its `edges` to the later members of its cluster."""
    inner = edges.join(labels.toDF("other", "cluster"), "other").withColumnRenamed("one", "id")
    listed = inner.groupBy("id", "cluster").agg(F.collect_list(F.struct("other", "total", "links")).alias("edges"))
    return labels.join(listed, ["id", "cluster"], "left")
