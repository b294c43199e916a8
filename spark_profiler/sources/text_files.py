"""The sources whose types we infer from text: CSV and JSON, and the base that Excel shares with CSV."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.model.usage import is_among
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import options_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.sources.csv.types import InferredSchema


class CellSource(FileSource):
    """Files of cells under a header. Each column gets a type from all its cells, and keeps them as they were typed."""

    has_inferred_types = True
    is_read_by_pyarrow = True

    @classmethod
    def from_cells(
        cls, frame: "DataFrame", schema: "InferredSchema", info: SourceInfo, location: Location, stability: Stability
    ) -> Self:
        """The source of the rows that the schema converted."""
        from spark_profiler.sources.raw_text import RawRows

        raw, options = RawRows.of(frame, schema), msgspec.json.encode(schema.options).decode()
        info = replace(info, options="" if options == "{}" else options)
        return cls(raw.visible, info, stability, raw, location=location)

    @staticmethod
    def raw_names(table: Input) -> Sequence[str]:
        """The columns whose raw text the caller may need."""
        return ["*"] if table.passes_rows and table.keeps_raw_text else table.as_text

    def prepare_for(self, table: Input) -> Self:
        """A column whose format is ambiguous is refused if the caller uses it, and otherwise stays text."""
        source = self.as_text(table.as_text)
        if table.passes_rows or not source.raw:
            return source
        source.require_types(partial(is_among, table.used))
        return source._recording_as_text(list(source.raw.questions))

    def as_text(self, names: Sequence[str]) -> Self:
        chosen = [name for name in self.frame.columns if is_among(names, name)] if names and self.raw else []
        return super().as_text(names)._recording_as_text(chosen)

    def _recording_as_text(self, names: Sequence[str]) -> Self:
        """Its options then open the file again with the same types, as a drill-down does."""
        if not names:
            return self
        options = msgspec.json.decode(self.info.options or "{}")
        options["text_columns"] = list(dict.fromkeys([*(options.get("text_columns") or ()), *names]))
        return self.replace(info=replace(self.info, options=msgspec.json.encode(options).decode()))


class CsvSource(CellSource):
    format = "csv"
    title = "CSV"
    suffixes = (".csv", ".tsv", ".tab", ".psv", ".txt")
    read_options = options_in("CSV")

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.csv.table import CsvTable, read_rows, survey_files

        files = CsvTable.at(location, table.read_options)
        table.check_required(files.names, info)
        survey = survey_files(run.spark, files)
        schema = files.schema(survey, keeps_null_rows=table.passes_rows).with_raw_text(cls.raw_names(table))
        info = replace(info, notes=files.notes(survey, schema))
        return cls.from_cells(read_rows(run.spark, files, schema), schema, info, location, Stability.REPEATABLE)


class JsonSource(FileSource):
    format = "json"
    title = "JSON Lines"
    suffixes = (".json", ".jsonl", ".ndjson")
    has_inferred_types = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.json.reading import read_json

        return cls(read_json(run.spark, location), info, Stability.REPEATABLE, location=location)
