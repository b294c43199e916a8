"""A grouping's rows and columns: rows become records, and their groups become the columns of SSIS."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.numbering import content, numbered
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.candidates import rarity_of
from spark_profiler.fuzzy.grouping.joins import members
from spark_profiler.fuzzy.grouping.output import KEY_IN, KEY_OUT, SCORE, described
from spark_profiler.fuzzy.grouping.tasks import vague
from spark_profiler.fuzzy.sides import Side, delimiters_by_column, spellings
from spark_profiler.fuzzy.stand_ins.known import StandIns
from spark_profiler.fuzzy.stand_ins.survey import find_stand_ins
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Grouping, GroupingRule, Match
from spark_profiler.model.sources import Stability
from spark_profiler.sources.source import Source

_COPIES, _GAPS, _ROWS = 1 << 16, 1 << 7, 1 << 40


def group(source: Source, on: Sequence[Match], grouping: Grouping, run: Run) -> DataFrame:
    side, fuzzy = Side(source, [match.column for match in on]), [match for match in on if not match.exact]
    key = None if grouping.key is None else side.aliases[side.plain_positions([grouping.key])[0]]
    added = [KEY_IN, KEY_OUT, SCORE, *(f"{side.names[p]}_clean" for p in side.matched), *side.similarity_names(on)]
    side.check_free(added, "rename or drop the table's own, and match on each column once")

    run.step("Reading")
    rows = side.pinned(range(len(side.aliases)), run)
    if key:
        _check_key(rows, key, grouping)
    rows = run.copy(numbered(rows, content(key) if key else content(*side.aliases), "row"))
    rows = side.spelled(rows, side, on, grouping.stand_ins)
    stand_ins, shared = find_stand_ins(rows, on, grouping)
    spelled, records = _records(rows, side, on, grouping.delimiters, stand_ins, run)
    rarity = rarity_of(records, records.count())
    if grouping.threshold == "auto" and len(fuzzy) > 1:
        sparse = records.where(f"rows > 1 AND 2 * size(filter(split(text, '\\t'), v -> v = '')) >= {len(fuzzy)}")
        apart = run.copy(sparse.select("id", "text").mapInArrow(partial(vague, rarity), "id long"))
        records = records if apart.isEmpty() else run.copy(records.join(apart, "id", "anti"))
    joined, rule = members(records, rarity, fuzzy, grouping, run)

    # A record's id is its best row, which stands for it as canonical. A row without a record stays alone.
    judged = spelled.join(records.select("id", "exact", "text"), ["exact", "text"]).join(joined, "id", "left")
    scores = ["score", *(f"s{number}" for number in range(len(fuzzy)))]
    placed = rows.join(judged.select("spelling", "id", "canonical", *scores), "spelling", "left")
    clean = [F.col(side.aliases[position]).alias(f"clean{number}") for number, position in enumerate(side.matched)]
    leaders = rows.select(F.col("row").alias("leader"), F.col(key or "row").alias("key_out"), *clean)
    score, *by_column = (F.coalesce(name, F.lit(1.0)) for name in scores)
    output = placed.withColumn("leader", F.coalesce("canonical", "id", "row")).join(leaders, "leader")
    keys = F.col(key or "row").alias("key_in"), F.col("key_out")
    chosen = output.select(*side.aliases, *keys, score, *leaders.columns[2:], *by_column, *side.raw_columns())
    result = run.copy(chosen, is_returned=True).toDF(*side.names, *added, *side.raw_columns())

    names = [side.names[position] for match, position in zip(on, side.matched, strict=True) if not match.exact]
    identifiers = (n for n, least, match in zip(names, rule.least, fuzzy, strict=True) if least > match.min_similarity)
    weights = dict(zip(names, rule.weights, strict=True))
    used = GroupingRule(rule.threshold, weights, tuple(identifiers), rule.needs_evidence, side.by_name(shared))
    return side.to_result(described(result, added, used, grouping), stability=Stability.DURABLE)


def _check_key(rows: DataFrame, key: str, grouping: Grouping) -> None:
    for value, count in rows.groupBy(key).count().where(f"count > 1 OR {key} IS NULL").limit(1).collect():
        fault = "is NULL" if value is None else "has one value"
        raise RequestError(
            f"The key {grouping.key!r} {fault} in {count:,} of the rows; name a unique column, or leave it out."
        )


def _records(
    rows: DataFrame, side: Side, on: Sequence[Match], delimiters: str, stand_ins: Sequence[StandIns], run: Run
) -> tuple[DataFrame, DataFrame]:
    """The distinct spellings, and the records that they normalise to, unless they normalise to nothing.

    A record's best row has its commonest spelling, and then the fewest missing values.
    """
    gaps = F.size(F.filter(F.array(*map(side.is_filled, range(len(side.aliases)))), lambda is_filled: ~is_filled))
    # The criteria share one number, whose minimum Spark finds without sorting.
    best = F.min(F.least(gaps, F.lit(_GAPS - 1)).cast("long") * _ROWS + F.col("row"))
    spelled = run.copy(spellings(rows, on, delimiters_by_column(delimiters, side, side), stand_ins, best=best))
    rank = F.expr(f"min(({_COPIES} - least(rows, {_COPIES})) * {_GAPS * _ROWS} + best)")
    worded = spelled.where("translate(text, '\\t', '') != ''")
    records = worded.groupBy("exact", "text").agg(F.sum("rows").alias("rows"), rank.alias("best"))
    figures = f"best % {_ROWS} AS id", f"1 - best div {_ROWS} % {_GAPS} / {len(side.aliases)}D AS filled"
    return spelled, run.copy(records.selectExpr(*figures, "rows", "exact", "text"))
