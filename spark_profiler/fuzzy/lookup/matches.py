"""The matches of a lookup: from pairs of records to the pairs of rows that they stand for."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.engine.numbering import content, first_in_each
from spark_profiler.fuzzy.flows import Flow
from spark_profiler.fuzzy.lookup.calibration import Calibration
from spark_profiler.fuzzy.lookup.pairs import with_fields
from spark_profiler.fuzzy.lookup.plan import Plan
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.text import resize_batches
from spark_profiler.model.lookup import LookupOptions

_KEPT = ("input", "reference", "input_id", "id", "edits", "links", "similarity", "confidence")


class Matches(NamedTuple):
    """The matching `pairs` of records, as `finish_pairs` gives them. Those of small tables are joined in one task."""

    pairs: Flow
    calibration: Calibration
    plan: Plan
    are_small: bool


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

    Rows with one signature tie, and their other values decide among them.
    """
    as_text = {name: F.col(name).cast("string") for name in ("input", "reference")}
    pairs = matches.pairs.to_frame(inputs.sparkSession).withColumns(as_text)
    best_first = [F.desc("similarity"), F.col("edits"), F.col("input_id"), F.col("id")]
    if matches.are_small:  # What is in one partition needs no shuffle, and the hint spares the jobs of a broadcast.
        pairs, inputs, references = (frame.coalesce(1).hint("merge") for frame in (pairs, inputs, references))
    references = references.withColumnRenamed("signature", "reference")
    their_order, is_own = content(*references.columns), F.col("signature") == F.col("input")
    if not options.one_to_one:
        first_rows = first_in_each(references, "reference", [their_order], options.max_matches, "copy")
        found = pairs.join(first_rows, "reference")
        best = first_in_each(found, "input", [*best_first, "copy"], options.max_matches)
        return inputs.join(best, is_own, "left")

    # The n-th link of a record goes to its n-th row.
    links = pairs.withColumn("link", F.expr("explode(sequence(1L, links))"))
    links = _numbered(links, "input", [*best_first, F.col("link")], "input_copy")
    links = _numbered(links, "reference", [*best_first, F.col("link")], "copy")
    found = links.join(_numbered(references, "reference", [their_order], "copy"), ["reference", "copy"])
    inputs = _numbered(inputs, "signature", [content(*inputs.columns)], "own_copy")
    return inputs.join(found, is_own & (F.col("own_copy") == F.col("input_copy")), "left")


def _numbered(rows: DataFrame, group: str, order: list[Column], name: str) -> DataFrame:
    return rows.withColumn(name, F.row_number().over(Window.partitionBy(group).orderBy(*order)))
