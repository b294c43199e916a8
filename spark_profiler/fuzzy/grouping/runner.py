"""A grouping as Spark jobs: rows become records, records become groups, and groups become the columns of SSIS.

Only the matched columns take part. Their result is joined back to the table's rows when those are read.
"""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.functions import run_in_one_task
from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.numbering import content, number_rows
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import grouping_limits
from spark_profiler.fuzzy.candidates import all_pairs, count_frequencies, pairs_within, repartition_by_work
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.grouping import tasks
from spark_profiler.fuzzy.grouping.graph import EDGES, find_clusters
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.outputs import KEY_IN, KEY_OUT, SCORE, GroupingNote, with_note
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import known_stand_ins, search_for_stand_ins
from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingOptions, GroupingRule
from spark_profiler.model.matches import Match
from spark_profiler.model.sources import Stability

# A row's rank packs the rows with its signature, its missing values and its number into one long, whose minimum
# Spark finds without sorting. These are the ranges of the three parts.
_COPIES, _GAPS, _ROWS = 1 << 16, 1 << 7, 1 << 40
_PAIRS, _EXACT_AGREE = ("one", "other", "one_text", "other_text"), "one_exact = other_exact"
_SAMPLED_RECORDS, _TASK_PAIRS, _TASK_RECORDS = 5000, 200_000, 50_000
_ADDED_ROW_BYTES = 200


def group(run: Run, table: MatchedTable, options: GroupingOptions) -> DataFrame:
    key = None if options.key is None else table.aliases[table.plain_positions([options.key])[0]]
    added = [KEY_IN, KEY_OUT, SCORE, *(f"{table.names[p]}_clean" for p in table.matched), *table.similarity_names]
    table.check_free(added, "rename or drop the table's own, and match on each column once")

    run.step("Reading")
    whole_rows = _with_row_ids(run, table, key, options)
    gaps = F.size(F.filter(F.array(*map(table.is_filled, range(len(table.aliases)))), lambda is_filled: ~is_filled))
    numbered, row_count = number_rows(whole_rows, content(key) if key else content(*table.aliases), "row")
    rows = run.copy(numbered.select("row_id", "row", gaps.alias("gaps"), *table.columns_at([])))
    rows = table.with_texts(rows, table)
    known = known_stand_ins(options, may_be_codes=False)
    shared = search_for_stand_ins(rows, table.on, known)
    best = F.min(F.least("gaps", F.lit(_GAPS - 1)).cast("long") * _ROWS + F.col("row"))
    signatures = run.copy(table.records(rows, table, map(known.including, shared), best=best))
    records = run.copy(_merge_equal_records(signatures, len(table.aliases)))
    count, size = records.selectExpr("count(*)", "sum(rows * (octet_length(text) + octet_length(exact)))").collect()[0]

    frequencies, fuzzy = count_frequencies(records, count), table.fuzzy
    if options.threshold == "auto" and len(fuzzy) > 1:
        records = _without_vague_records(run, records, frequencies, len(fuzzy))
    edges, rule = _score_pairs(run, records, frequencies, fuzzy, options)
    run.step("Grouping")
    members = _find_members(run, records, edges, frequencies, rule)
    assigned = signatures.join(records.select("id", "exact", "text"), ["exact", "text"]).join(members, "id", "left")
    columns = run.copy(_added_columns(table, rows, assigned, "row_id" if key else "row"), is_returned=True)

    joined = whole_rows.join(hint_join(columns, row_count * _ADDED_ROW_BYTES + (size or 0)), "row_id")
    result = joined.select(*table.aliases, *columns.columns[1:], *table.raw_columns())
    names = table.fuzzy_names
    identifiers = (n for n, least, match in zip(names, rule.least, fuzzy, strict=True) if least > match.min_similarity)
    weights = dict(zip(names, rule.weights, strict=True))
    used = GroupingRule(rule.threshold, weights, tuple(identifiers), rule.needs_evidence, table.by_name(shared))
    note = GroupingNote(used, added, options.stand_ins, options.detect_stand_ins)
    result = with_note(result.toDF(*table.names, *added, *table.raw_columns()), SCORE, note)
    return table.to_result(result, stability=Stability.DURABLE)


def _with_row_ids(run: Run, table: MatchedTable, key: str | None, options: GroupingOptions) -> DataFrame:
    """Return durable rows with a unique `row_id`. Without a key, only a copy can tell equal rows apart."""
    if not key:
        return run.copy(table.frame.withColumn("row_id", F.monotonically_increasing_id()), is_returned=True)
    rows = table.durable(run)
    for value, count in rows.groupBy(key).count().where(f"count > 1 OR {key} IS NULL").limit(1).collect():
        problem = "is NULL" if value is None else "has one value"
        raise RequestError(
            f"The key {options.key!r} {problem} in {count:,} of the rows; name a unique column, or leave it out."
        )
    return rows.withColumn("row_id", F.col(key))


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


def _without_vague_records(run: Run, records: DataFrame, frequencies: TermFrequencies, width: int) -> DataFrame:
    """Drop the half-empty records that say too little to join even equal rows. Each of their rows then stays alone."""
    sparse = records.where(f"rows > 1 AND 2 * size(filter(split(text, '\\t'), v -> v = '')) >= {width}")
    vague = run.copy(sparse.select("id", "text").mapInArrow(partial(tasks.find_vague, frequencies), "id long"))
    if vague.isEmpty():
        return records
    rest = run.copy(records.join(vague, "id", "anti"))
    run.free(records)
    return rest


def _score_pairs(
    run: Run, records: DataFrame, frequencies: TermFrequencies, fuzzy: Sequence[Match], options: GroupingOptions
) -> tuple[DataFrame, MatchRule]:
    """Return the scored candidate pairs as the edges of a graph, and the rule that scored them."""
    run.step("Finding candidates")
    count, limits = frequencies.records, grouping_limits(frequencies.records)
    candidates = pairs_within(records, frequencies, limits)
    if options.threshold == "auto":
        candidates = run.copy(candidates)  # They are read for the sample, and again for the pairs.
        run.step("Choosing the threshold")
        sampled = candidates.where(F.pmod(F.xxhash64("id"), F.lit(max(count, 1))) < _SAMPLED_RECORDS)
        sample = _with_texts(sampled.toDF("one", "other"), records, 0)
        learn = partial(tasks.learn_from_sample, frequencies, fuzzy)
        rule = run_in_one_task(sample, learn) or MatchRule.cautious(fuzzy)
    else:
        rule = MatchRule.given(options.threshold, fuzzy)

    run.step("Comparing")
    if options.exhaustive:
        ones, others = _as_end("one", records), _as_end("other", records)
        pairs = all_pairs(ones, others, f"{_EXACT_AGREE} AND one < other", count * count // 2).select(*_PAIRS)
    else:
        ordered = candidates.selectExpr("least(id, other) AS one", "greatest(id, other) AS other")
        pairs = _with_texts(ordered.repartition("other").distinct(), records, count * limits.top_k)
    edges = run.copy(pairs.mapInArrow(partial(tasks.score_edges, frequencies, rule), EDGES))
    if options.threshold == "auto":
        run.free(candidates)
    return edges, rule


def _with_texts(pairs: DataFrame, records: DataFrame, count: int) -> DataFrame:
    """Add the texts of both ends. Blocking keys only hash the exact columns, so their values are compared here."""
    halves = repartition_by_work(pairs.join(_as_end("other", records), "other"), count, _TASK_PAIRS, "one")
    return halves.join(_as_end("one", records), "one").where(_EXACT_AGREE).select(*_PAIRS).sortWithinPartitions("one")


def _as_end(end: str, records: DataFrame) -> DataFrame:
    return records.selectExpr(f"id AS {end}", f"text AS {end}_text", f"exact AS {end}_exact")


def _find_members(
    run: Run, records: DataFrame, edges: DataFrame, frequencies: TermFrequencies, rule: MatchRule
) -> DataFrame:
    """Return each record that joins another: its `id`, the `canonical` id, its `score`, and s0, s1 and so on."""
    labels = find_clusters(run, edges, rule.threshold)
    inner = edges.join(labels.toDF("other", "cluster"), "other").withColumnRenamed("one", "id")
    lists = inner.groupBy("id", "cluster").agg(F.collect_list(F.struct("other", "total", "links")).alias("edges"))
    clustered = labels.join(lists, ["id", "cluster"], "left").join(records.drop("exact"), "id")
    by_cluster = repartition_by_work(clustered, frequencies.records, _TASK_RECORDS, "cluster")
    schema = "id long, canonical long, score double" + "".join(f", s{n} double" for n in range(len(rule.weights)))
    task = partial(tasks.assign_members, frequencies, rule)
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
