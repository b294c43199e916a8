"""CSV files as a DataFrame. Each file is one task's work, since a quoted value may hold line breaks."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_profiler.engine.withholding import is_withheld, withholding
from spark_profiler.sources.csv.dialect import CsvDialect
from spark_profiler.sources.csv.survey import Survey
from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.csv.types import InferredSchema
from spark_profiler.sources.options import ReadOptions

_TASK_BYTES, _LEAST_TASKS, _MOST_TASKS = 128 << 20, 16, 2000
_SURVEY = "survey binary"


@dataclass(frozen=True)
class SurveyedCsv:
    """CSV files whose every row has been checked. Nothing here starts a Spark job."""

    spark: SparkSession
    table: CsvTable
    survey: Survey
    schema: InferredSchema

    @property
    def notes(self) -> tuple[str, ...]:
        return self.table.notes(self.survey, self.schema)

    @property
    def options(self) -> ReadOptions:
        return self.table.options

    @property
    def dialect(self) -> CsvDialect:
        return self.table.layout.dialect

    def keeping_null_rows(self) -> "SurveyedCsv":
        """With the rows of bare separators between other rows, unless the caller said what to do with them."""
        return replace(self, table=self.table.keeping_null_rows()) if self.schema.null_rows else self

    def frame(self, with_raw: Sequence[int]) -> DataFrame:
        batches = partial(self.table.batches, schema=self.schema, with_raw=with_raw)
        return _over_files(self.spark, self.table, batches, self.schema.spark_types(with_raw))


def survey_csv(spark: SparkSession, table: CsvTable) -> SurveyedCsv:
    """Check every row and find the types, in one Spark job."""
    surveys = _over_files(spark, table, lambda numbers: _serialise(table.survey(numbers)), _SURVEY)
    (row,) = (surveys.repartition(1).mapInArrow(_merge_surveys, _SURVEY) if len(table.files) > 1 else surveys).collect()
    survey = pickle.loads(row.survey)
    return SurveyedCsv(spark, table, survey, table.schema(survey))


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
