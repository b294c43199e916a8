"""The verifying scan as a Spark job. Spark moves and adds up the counts, and `verification` does the arithmetic."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.engine.batches import Batches, batches_of_rows, deserialise, serialise
from spark_profiler.engine.run import Run
from spark_profiler.engine.sort_keys import decode_bytes
from spark_profiler.model.columns import ColumnType
from spark_profiler.model.values import to_text
from spark_profiler.profiling.batches import StateKey, keyed_pieces
from spark_profiler.profiling.groups import TOTAL, GroupColumns
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.scanning import ColumnReader
from spark_profiler.profiling.verification import (
    COUNTS,
    Answer,
    AnswerCounter,
    Answers,
    Measure,
    Questions,
    cut_lists,
    read_answers,
)
from spark_profiler.sources.direct.files import DirectReadUnsupported

_LABEL = COUNTS.names[:3]
_ANSWERS = pa.schema([("answer", pa.binary())])


class Verified(NamedTuple):
    """The answers, and the summed `counts` behind them, whose `column` is the index of a key in the questions."""

    answers: dict[StateKey, Answers]
    counts: DataFrame


def verifying_scan(run: Run, reader: ColumnReader, questions: Mapping[StateKey, Questions]) -> Verified:
    """Read the columns that have questions, and answer those."""
    indexes = sorted({key.column for key in questions})
    reader = reader.select(indexes, is_grouped=any(key.group != TOTAL for key in questions))
    renumbered = {StateKey(key.group, indexes.index(key.column)): own for key, own in questions.items()}
    counts = reader.rows.map(partial(_count_task, reader.plans, reader.grouping, renumbered), from_arrow_schema(COUNTS))
    summed = counts.groupBy(*_LABEL, "key").agg(F.sum("count").alias("count"))
    answers, summed = collect_answers(run, summed, list(questions.values()))
    return Verified(dict(zip(questions, answers, strict=True)), summed)


def collect_answers(run: Run, counts: DataFrame, questions: Sequence[Questions]) -> tuple[list[Answers], DataFrame]:
    """Return each column's answers, and the summed counts. Those are a copy if a list may be too long to collect."""
    answers: list[dict[tuple[int, int], Answer]] = [{} for _ in questions]
    if not any(own.asks_for_values for own in questions):  # There is no list to cut, which spares two stages.
        for column, measure, number, key, count in counts.select(*COUNTS.names).collect():
            answers[column].setdefault((measure, number), {})[bytes(key)] = count
        return list(answers), counts
    if any(own.may_be_cut for own in questions):
        counts = run.copy(counts)
    by_index = dict(enumerate(questions))
    cut = counts.sortWithinPartitions(*_LABEL).mapInArrow(
        partial(cut_lists, questions=by_index), from_arrow_schema(COUNTS)
    )
    by_label = cut.repartition(*_LABEL).sortWithinPartitions(*_LABEL, "key")
    for row in by_label.mapInArrow(partial(_answer_task, by_index), from_arrow_schema(_ANSWERS)).collect():
        (column, measure, number), answer = deserialise(row.answer)
        answers[column][measure, number] = answer
    return list(answers), counts


def whole_list(run: Run, counts: DataFrame, index: int, floor: int, column: ColumnType) -> DataFrame:
    """Return every listed value of one column as text, with its count."""
    is_listed = (F.col("column") == index) & (F.col("measure") == int(Measure.VALUES)) & (F.col("count") > floor)
    listed = run.copy(counts.where(is_listed).select("key", "count"), is_returned=True)
    return listed.mapInArrow(partial(_keys_as_text, column), "value string, count bigint")


def _count_task(
    plans: Sequence[ColumnPlan],
    grouping: GroupColumns,
    questions: Mapping[StateKey, Questions],
    indexes: Sequence[int],
    batches: Batches,
) -> Batches:
    counters = {
        StateKey(key.group, indexes.index(key.column)): AnswerCounter(number, plans[key.column], questions[key])
        for number, key in enumerate(questions)
        if key.column in indexes
    }
    with suppress(DirectReadUnsupported):  # The checksums will show that rows are missing.
        for key, piece in keyed_pieces(batches, len(indexes), grouping, counters):
            yield from pa.Table.from_batches(list(counters[key].count(piece))).combine_chunks().to_batches()


def _answer_task(questions: Mapping[int, Questions], batches: Batches) -> Batches:
    return batches_of_rows(((serialise(answer),) for answer in read_answers(batches, questions)), _ANSWERS)


def _keys_as_text(column: ColumnType, batches: Batches) -> Batches:
    for batch in batches:
        values = list(map(to_text, decode_bytes(batch["key"].to_pylist(), column)))
        yield pa.RecordBatch.from_pydict({"value": pa.array(values, pa.string()), "count": batch["count"]})
