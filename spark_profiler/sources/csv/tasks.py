"""CSV files as a DataFrame. Each file is one task's work, since a quoted value may hold line breaks."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_profiler.engine.withholding import is_withheld, withholding
from spark_profiler.sources.csv.survey import Survey
from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.csv.types import InferredSchema

_TASK_BYTES, _LEAST_TASKS, _MOST_TASKS = 128 << 20, 16, 2000
_SURVEY = "survey binary"


def survey_files(spark: SparkSession, table: CsvTable) -> Survey:
    """Check every row and gather what the columns convert to, in one Spark job."""
    surveys = _over_files(spark, table, lambda numbers: _serialise(table.survey(numbers)), _SURVEY)
    (row,) = (surveys.repartition(1).mapInArrow(_merge_surveys, _SURVEY) if len(table.files) > 1 else surveys).collect()
    return pickle.loads(row.survey)


def read_rows(spark: SparkSession, table: CsvTable, schema: InferredSchema) -> DataFrame:
    return _over_files(spark, table, partial(table.batches, schema=schema), schema.spark_types)


def _over_files(
    spark: SparkSession, table: CsvTable, work: Callable[[Iterator[int]], Iterator[pa.RecordBatch]], types: str
) -> DataFrame:
    """Each task does the work on the files with some numbers."""
    size = sum(file.size for file in table.files)
    tasks = min(len(table.files), max(_LEAST_TASKS, size // _TASK_BYTES), _MOST_TASKS)
    is_masked = is_withheld()

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # Spark logs a task's error before the driver sees it, so the task must withhold masked values itself.
        with withholding(is_masked):
            yield from work(number for batch in batches for number in batch[0].to_pylist())

    return spark.range(0, len(table.files), 1, tasks).mapInArrow(task, types)


def _merge_surveys(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return _serialise(reduce(Survey.merge, (pickle.loads(survey.as_py()) for batch in batches for survey in batch[0])))


def _serialise(survey: Survey) -> Iterator[pa.RecordBatch]:
    yield pa.RecordBatch.from_pydict({"survey": [pickle.dumps(survey)]})
