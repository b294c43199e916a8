"""Clustering a graph of any size. Rounds in Spark contract it until the rest fits one task, which finishes it.

A round here is a round of `linkage`, so the clusters do not depend on where they were found.
"""

from functools import partial

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.flows import Flow, SparkFlow, cogroup, to_one_bucket
from spark_profiler.fuzzy.grouping.linkage import MAX_CLUSTER_SIZE, RANK_STEP, TIE_FACTOR, TIE_MODULUS, least_mean
from spark_profiler.fuzzy.grouping.tasks import EDGES, LABELS, link_edges

TASK_EDGES = 2_000_000

_TIE = f"((one % {TIE_MODULUS} * {TIE_FACTOR}) ^ other) % {TIE_MODULUS} * {TIE_FACTOR} % {TIE_MODULUS}"


def find_clusters(edges: Flow, threshold: float) -> Flow:
    """Return the `id` and the `cluster` of each record that is linked to another. A cluster has the id of a member.

    That member may come more than once. `edges` must be kept.
    """
    bare = edges.map(_without_outcomes, EDGES)
    if isinstance(edges, SparkFlow) and (run := edges.run) and edges.count() > TASK_EDGES:
        moved: Flow = SparkFlow.of(_merge_in_rounds(run, run.copy(bare.to_frame(run.spark)), threshold), run)
    else:
        moved = cogroup(partial(link_edges, threshold), LABELS, 1, bare.by(to_one_bucket, is_streamed=True))
    return moved.map(_with_targets)


def _without_outcomes(batches: Batches) -> Batches:
    return (batch.select(EDGES.names) for batch in batches)


def _with_targets(batches: Batches) -> Batches:
    for batch in batches:
        targets = batch["cluster"].unique()
        yield from (batch, batch_of(targets, targets))


def _merge_in_rounds(run: Run, scored: DataFrame, threshold: float) -> DataFrame:
    """Return the `id` of each record that merges into another, and the `cluster` that it ends up in."""
    edges, rounds = scored, []
    while is_large := edges.count() > TASK_EDGES:
        moves = run.copy(_merge_round(edges, threshold))
        if moves.isEmpty():
            break
        run.check_deadline()
        rounds.append(moves.select("id", "cluster").where("id != cluster"))
        before, edges = edges, run.copy(_contract(edges, moves))
        if before is not scored:
            run.free(before)
    rest = edges.limit(0) if is_large else edges
    moved = run.copy(rest.repartition(1).mapInArrow(partial(link_edges, threshold), "id long, cluster long"))
    for moves in reversed(rounds):
        onward = _left_join(moves, moved.toDF("cluster", "last")).selectExpr("id", "coalesce(last, cluster) AS cluster")
        before, moved = moved, run.copy(onward.union(moved))
        run.free(before)
    return moved


def _left_join(rows: DataFrame, table: DataFrame) -> DataFrame:
    """Join on the table's first column, which is unique, by means of a window.

    Spark estimates a join's size as the product of its sides, and a checkpoint keeps the estimate. With real joins its
    digits would multiply in each round, until planning hung.
    """
    key, *values = table.columns
    both = rows.withColumn("is_row", F.lit(True)).unionByName(table, allowMissingColumns=True)
    found = (F.max(value).over(Window.partitionBy(key)).alias(value) for value in values)
    return both.select(*rows.columns, *found, "is_row").where("is_row").drop("is_row")


def _merge_round(edges: DataFrame, threshold: float) -> DataFrame:
    """Return the `id` of each cluster that merges in this round, the `cluster` that it joins, and that one's `size`."""
    may_merge = (
        f"links > 0 AND total div pairs >= {least_mean(threshold)} AND one_size + other_size <= {MAX_CLUSTER_SIZE}"
    )
    ends = edges.where(may_merge).selectExpr(
        "stack(2, one, one_size, other, other_size) AS (id, size)",
        f"struct(total div pairs div {RANK_STEP} AS mean, {_TIE} AS tie, one, other) AS rank",
    )
    best = ends.groupBy("id", "size").agg(F.max("rank").alias("rank"))
    parents = best.selectExpr("id", "size", "rank.one + rank.other - id AS parent")
    steps = parents.select("id", "parent")
    paths = _left_join(_left_join(parents, steps.toDF("parent", "second")), steps.toDF("second", "third"))
    merging = paths.where("third = parent").withColumn("cluster", F.least("parent", "second"))
    together = Window.partitionBy("cluster")
    upto = F.sum("size").over(together.orderBy(F.expr("id != second"), "id"))
    admitted = merging.withColumn("upto", upto).where(f"upto <= {MAX_CLUSTER_SIZE}")
    return admitted.select("id", "cluster", F.max("upto").over(together).alias("size"))


def _contract(edges: DataFrame, moves: DataFrame) -> DataFrame:
    for end in ("one", "other"):
        edges = _left_join(edges, moves.toDF(end, "cluster", "size")).selectExpr(
            *(name for name in edges.columns if not name.startswith(end)),
            f"coalesce(cluster, {end}) AS {end}",
            f"coalesce(size, {end}_size) AS {end}_size",
        )
    apart = edges.where("one != other")
    live = apart.where("links > 0").selectExpr("explode(array(one, other))").distinct()
    kept = apart.join(live.toDF("one"), "one", "semi").join(live.toDF("other"), "other", "semi")
    ordered = kept.selectExpr(
        *("least(one, other) AS one", "greatest(one, other) AS other", "total", "pairs", "links"),
        *("if(one < other, one_size, other_size) AS one_size", "if(one < other, other_size, one_size) AS other_size"),
    )
    sums, sizes = (F.sum(n).alias(n) for n in ordered.columns[2:5]), (F.max(n).alias(n) for n in ordered.columns[5:])
    return ordered.groupBy("one", "other").agg(*sums, *sizes)
