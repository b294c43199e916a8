"""The matches of a lookup: from pairs of records to the pairs of rows that they stand for."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.numbering import content
from spark_profiler.fuzzy.flows import Flow
from spark_profiler.fuzzy.lookup.calibration import Calibration
from spark_profiler.fuzzy.lookup.pairs import with_fields
from spark_profiler.fuzzy.lookup.plan import Plan
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.model.lookup import LookupOptions

_KEPT = ("input", "reference", "input_id", "id", "edits", "links", "similarity", "confidence")
_BEST_FIRST = "similarity DESC, edits, input_id, id"


class Matches(NamedTuple):
    """The matching `pairs` of records, as `finish_pairs` gives them.

    If the tables are small, then neither they nor their matches have more than `most_rows`. Otherwise that is None.
    """

    pairs: Flow
    calibration: Calibration
    plan: Plan
    most_rows: int | None


def finish_pairs(pairs: Flow, scoring: Scoring) -> Flow:
    """Keep what the output needs of matching pairs, and add s0, s1 and so on for the similarities of the columns."""
    by_column = {f"s{number}": pa.float64() for number in range(len(scoring.min_similarities))}
    schema = with_fields(pa.schema(map(pairs.schema.field, _KEPT)), **by_column)
    return pairs.map(partial(_score_columns, scoring), schema)


def _score_columns(scoring: Scoring, batches: Batches) -> Batches:
    for piece in resize_batches(batches):
        yield batch_of(*(piece[name] for name in _KEPT), *scoring.column_similarities(piece))


def join_rows(matches: Matches, inputs: DataFrame, references: DataFrame, options: LookupOptions) -> DataFrame:
    """Give each input row its matches and their reference rows. The rows of both sides have their `signature`.

    Rows with one signature tie, and their other values decide among them. Columns are written as SQL, since each call
    of PySpark's functions costs many round trips to the JVM, which a small lookup feels.
    """
    scores = (name for name in matches.pairs.schema.names if name not in ("input", "reference"))
    pairs = matches.pairs.to_frame(inputs.sparkSession)
    pairs = pairs.selectExpr("string(input) AS input", "string(reference) AS reference", *scores)
    for_join = partial(_in_one_task, matches.most_rows)
    pairs, inputs, references = map(for_join, (pairs, inputs, references))
    references = _number_copies(references.withColumnRenamed("signature", "reference"), "reference", "copy")
    if not options.one_to_one:
        found = pairs.join(references.where(f"copy <= {options.max_matches}"), "reference")
        if options.max_matches > 1:
            found = _number(found, "input", f"{_BEST_FIRST}, copy", "rank").where(f"rank <= {options.max_matches}")
        return inputs.join(for_join(found), F.expr("signature = input"), "left")

    # The n-th link of a record goes to its n-th row.
    links = pairs.selectExpr("*", "explode(sequence(1L, links)) AS link")
    links = _number(links, "input", f"{_BEST_FIRST}, link", "input_copy")
    found = _number(links, "reference", f"{_BEST_FIRST}, link", "copy").join(references, ["reference", "copy"])
    is_own = F.expr("signature = input AND own_copy = input_copy")
    return _number_copies(inputs, "signature", "own_copy").join(for_join(found), is_own, "left")


def _in_one_task(most_rows: int | None, rows: DataFrame) -> DataFrame:
    """Let Spark join small tables without the jobs of a shuffle or a broadcast.

    It does so only if it expects few rows, and it expects of a join the product of its sides. The limit drops nothing.
    """
    return rows if most_rows is None else rows.coalesce(1).limit(most_rows).hint("merge")


def _number_copies(rows: DataFrame, signature: str, name: str) -> DataFrame:
    """Number the rows that have one signature, in the order of their other values."""
    order = f"{name}_order"
    return _number(rows.withColumn(order, content(*rows.columns)), signature, order, name)


def _number(rows: DataFrame, group: str, order: str, name: str) -> DataFrame:
    return rows.selectExpr("*", f"row_number() OVER (PARTITION BY {group} ORDER BY {order}) AS {name}")
