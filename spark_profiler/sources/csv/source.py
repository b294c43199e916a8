"""CSV files as a DataFrame. Each file is one task's work, since a quoted value may hold line breaks."""

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_profiler.engine.withholding import is_withheld, withholding
from spark_profiler.sources.csv.survey import Survey
from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.csv.types import TEXT, CsvSchema

_TASK_BYTES, _LEAST_TASKS, _MOST_TASKS = 128 << 20, 16, 2000
_SURVEY = "survey binary"


@dataclass(frozen=True)
class SurveyedCsv:
    """CSV files whose every row has been checked. Nothing here starts a Spark job."""

    spark: SparkSession
    table: CsvTable
    survey: Survey
    schema: CsvSchema

    @property
    def notes(self) -> tuple[str, ...]:
        return self.table.notes(self.survey, self.schema)

    def keeping_null_rows(self) -> "SurveyedCsv":
        """With the rows of bare separators between other rows, unless the caller said what to do with them."""
        return replace(self, table=self.table.keeping_null_rows()) if self.schema.null_rows else self

    def frame(self, as_text: Collection[int] = (), with_text: Collection[int] = ()) -> DataFrame:
        """The columns in their types, but for those `as_text`. Both arguments are indexes of `schema.columns`.

        The cells of those `with_text` follow as they were typed, NULL words too, in columns named `_text{index}`.
        """
        table, schema, extra = self.table, self.schema, list(with_text)
        readings = [TEXT if index in as_text else column.reading for index, column in enumerate(schema.columns)]
        types = ", ".join(f"c{i} {reading.type}" for i, reading in enumerate([*readings, *[TEXT] * len(extra)]))
        frame = _over_files(self.spark, table, lambda numbers: table.batches(numbers, schema, readings, extra), types)
        return frame.toDF(*(column.name for column in schema.columns), *(f"_text{index}" for index in extra))


def survey_csv(spark: SparkSession, table: CsvTable) -> SurveyedCsv:
    """Check every row and find the types, in one Spark job."""
    surveys = _over_files(spark, table, lambda numbers: _pickled(table.survey(numbers)), _SURVEY)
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
    return _pickled(reduce(Survey.merge, (pickle.loads(survey.as_py()) for batch in batches for survey in batch[0])))


def _pickled(survey: Survey) -> Iterator[pa.RecordBatch]:
    yield pa.RecordBatch.from_pydict({"survey": [pickle.dumps(survey)]})
