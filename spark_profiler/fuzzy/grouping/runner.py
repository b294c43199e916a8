"""A grouping as Spark jobs: rows become records, records become groups, and groups become the columns of SSIS.

Only the matched columns take part. Their result is joined back to the table's rows when those are read.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.functions import run_in_one_task
from spark_profiler.engine.numbering import content, number_rows
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import grouping_limits
from spark_profiler.fuzzy.candidates import all_pairs, count_frequencies, pairs_within, repartition_by_work
from spark_profiler.fuzzy.grouping import tasks
from spark_profiler.fuzzy.grouping.graph import EDGES, find_clusters
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.grouping.scorer import Scorer
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import known_stand_ins, search_for_stand_ins
from spark_profiler.model.grouping import GroupingOptions, GroupingRule
from spark_profiler.model.matches import Match

# A row's rank packs the rows with its signature, its missing values and its number into one long, whose minimum
# Spark finds without sorting. These are the ranges of the three parts.
_COPIES, _GAPS, _ROWS = 1 << 16, 1 << 7, 1 << 40
_PAIRS, _EXACT_AGREE = ("one", "other", "one_text", "other_text"), "one_exact = other_exact"
_SAMPLED_RECORDS, _TASK_PAIRS, _TASK_RECORDS = 5000, 200_000, 50_000
_ADDED_ROW_BYTES = 200


class NearMiss(NamedTuple):
    """Two similar rows that ended in different groups, by the texts of their keys and of their groups' keys."""

    one: str
    other: str
    one_group: str
    other_group: str
    score: float


class Grouped(NamedTuple):
    """The groups of some `rows`, and the `rule` and the `scorer` that made them.

    `columns` is durable, and has about `size` bytes. It has each `row_id` with its `key_in`, `key_out` and `score`,
    then clean0, clean1 and so on for the matched columns, and s0, s1 and so on for the fuzzy ones.
    """

    columns: DataFrame
    size: int
    rows: int
    rule: GroupingRule
    scorer: Scorer
    near_misses: Sequence[NearMiss] = ()


def group_rows(
    run: Run, table: MatchedTable, options: GroupingOptions, whole_rows: DataFrame, near_misses: int = 0
) -> Grouped:
    """Group durable rows that have a unique `row_id`, which is their key if they have one."""
    key = options.key is not None
    gaps = F.size(F.filter(F.array(*map(table.is_filled, range(len(table.aliases)))), lambda is_filled: ~is_filled))
    numbered, row_count = number_rows(whole_rows, content("row_id") if key else content(*table.aliases), "row")
    rows = run.copy(numbered.select("row_id", "row", gaps.alias("gaps"), *table.columns_at([])))
    rows = table.with_texts(rows, table)
    known = known_stand_ins(options, may_be_codes=False)
    shared, kinds = search_for_stand_ins(rows, table.on, known), table.infer_kinds(rows)
    best = F.min(F.least("gaps", F.lit(_GAPS - 1)).cast("long") * _ROWS + F.col("row"))
    signatures = run.copy(table.records(rows, table, map(known.including, shared), kinds, best=best))
    records = run.copy(_merge_equal_records(signatures, len(table.aliases)))
    count, size = records.selectExpr("count(*)", "sum(rows * (octet_length(text) + octet_length(exact)))").collect()[0]

    fuzzy = table.fuzzy
    rule = MatchRule.cautious(fuzzy) if options.threshold == "auto" else MatchRule.given(options.threshold, fuzzy)
    scorer = Scorer(count_frequencies(records, count), kinds, rule)
    if options.threshold == "auto" and len(fuzzy) > 1:
        records = _without_vague_records(run, records, scorer, len(fuzzy))
    edges, scorer = _score_pairs(run, records, scorer, fuzzy, options)
    run.step("Grouping")
    members = _find_members(run, records, edges, scorer)
    assigned = signatures.join(records.select("id", "exact", "text"), ["exact", "text"]).join(members, "id", "left")
    columns = run.copy(_added_columns(table, rows, assigned, "row_id" if key else "row"), is_returned=True)
    used = scorer.reported_rule(fuzzy, table.fuzzy_names, table.by_name(shared))
    return Grouped(columns, row_count * _ADDED_ROW_BYTES + (size or 0), row_count, used, scorer)


def texts_of(table: MatchedTable, options: GroupingOptions, rule: GroupingRule, rows: DataFrame) -> DataFrame:
    """Return the `row_id`, `exact` and `text` of some rows, as a grouping under this rule normalises them."""
    known = known_stand_ins(options, may_be_codes=False)
    stand_ins = [known.including(rule.stand_ins.get(table.names[position], ())) for position in table.matched]
    rows = table.with_texts(rows, table)
    records = table.records(rows, table, stand_ins, rule.column_kinds)
    return rows.select("row_id", "signature").join(records, "signature").select("row_id", "exact", "text")


def _merge_equal_records(signatures: DataFrame, width: int) -> DataFrame:
    """Return one record for all signatures that normalise alike, and none for those that normalise to nothing.

    A record's `id` is the number of its best row, which has its commonest signature and then the fewest missing values.
    `filled` is the share of the table's columns in which that row has a value.
    """
    rank = F.expr(f"min(({_COPIES} - least(rows, {_COPIES})) * {_GAPS * _ROWS} + best)")
    with_words = signatures.where("translate(text, '\\t', '') != ''")
    records = with_words.groupBy("exact", "text").agg(F.sum("rows").alias("rows"), rank.alias("best"))
    filled = f"1 - best div {_ROWS} % {_GAPS} / {width}D AS filled"
    return records.selectExpr(f"best % {_ROWS} AS id", filled, "rows", "exact", "text")


def _without_vague_records(run: Run, records: DataFrame, scorer: Scorer, width: int) -> DataFrame:
    """Drop the half-empty records that say too little to join even equal rows. Each of their rows then stays alone."""
    sparse = records.where(f"rows > 1 AND 2 * size(filter(split(text, '\\t'), v -> v = '')) >= {width}")
    vague = run.copy(sparse.select("id", "text").mapInArrow(partial(tasks.find_vague, scorer), "id long"))
    if vague.isEmpty():
        return records
    rest = run.copy(records.join(vague, "id", "anti"))
    run.free(records)
    return rest


def _score_pairs(
    run: Run, records: DataFrame, scorer: Scorer, fuzzy: Sequence[Match], options: GroupingOptions
) -> tuple[DataFrame, Scorer]:
    """Return the scored candidate pairs as the edges of a graph, and the scorer that scored them."""
    run.step("Finding candidates")
    frequencies = scorer.frequencies
    count, limits = frequencies.records, grouping_limits(frequencies.records)
    candidates = pairs_within(records, frequencies, limits, scorer.kinds)
    if options.threshold == "auto":
        candidates = run.copy(candidates)  # They are read for the sample, and again for the pairs.
        run.step("Choosing the threshold")
        sampled = candidates.where(F.pmod(F.xxhash64("id"), F.lit(max(count, 1))) < _SAMPLED_RECORDS)
        sample = _with_texts(sampled.toDF("one", "other"), records, 0)
        scorer = scorer._replace(rule=run_in_one_task(sample, partial(scorer.learn, fuzzy)) or scorer.rule)

    run.step("Comparing")
    if options.exhaustive:
        ones, others = _as_end("one", records), _as_end("other", records)
        pairs = all_pairs(ones, others, f"{_EXACT_AGREE} AND one < other", count * count // 2).select(*_PAIRS)
    else:
        ordered = candidates.selectExpr("least(id, other) AS one", "greatest(id, other) AS other")
        pairs = _with_texts(ordered.repartition("other").distinct(), records, count * limits.top_k)
    edges = run.copy(pairs.mapInArrow(partial(tasks.score_edges, scorer), EDGES))
    if options.threshold == "auto":
        run.free(candidates)
    return edges, scorer


def _with_texts(pairs: DataFrame, records: DataFrame, count: int) -> DataFrame:
    """Add the texts of both ends. Blocking keys only hash the exact columns, so their values are compared here."""
    halves = repartition_by_work(pairs.join(_as_end("other", records), "other"), count, _TASK_PAIRS, "one")
    return halves.join(_as_end("one", records), "one").where(_EXACT_AGREE).select(*_PAIRS).sortWithinPartitions("one")


def _as_end(end: str, records: DataFrame) -> DataFrame:
    return records.selectExpr(f"id AS {end}", f"text AS {end}_text", f"exact AS {end}_exact")


def _find_members(run: Run, records: DataFrame, edges: DataFrame, scorer: Scorer) -> DataFrame:
    """Return each record that joins another: its `id`, the `canonical` id, its `score`, and s0, s1 and so on."""
    frequencies, rule = scorer.frequencies, scorer.rule
    labels = find_clusters(run, edges, rule.threshold)
    listed = edges.selectExpr("one AS id", "other", "total", "links")
    clustered = records.drop("exact").unionByName(listed, allowMissingColumns=True).join(labels, "id")
    by_cluster = repartition_by_work(clustered, frequencies.records, _TASK_RECORDS, "cluster")
    schema = "id long, canonical long, score double" + "".join(f", s{n} double" for n in range(len(rule.weights)))
    task = partial(tasks.assign_members, scorer)
    return by_cluster.sortWithinPartitions("cluster").mapInArrow(task, schema)


def _added_columns(table: MatchedTable, rows: DataFrame, assigned: DataFrame, key: str) -> DataFrame:
    """Return each `row_id` with the columns to add. A row without a record is its own canonical row."""
    scores = ["score", *(f"s{number}" for number in range(len(table.fuzzy)))]
    members = rows.join(assigned.select("signature", "id", "canonical", *scores), "signature", "left")
    clean = [F.col(table.aliases[position]).alias(f"clean{n}") for n, position in enumerate(table.matched)]
    canonical = rows.select(F.col("row").alias("canonical_row"), F.col(key).alias("key_out"), *clean)
    joined = members.withColumn("canonical_row", F.coalesce("canonical", "id", "row")).join(canonical, "canonical_row")
    score, *by_column = (F.coalesce(name, F.lit(1.0)).alias(name) for name in scores)
    return joined.select("row_id", F.col(key).alias("key_in"), "key_out", score, *canonical.columns[2:], *by_column)
