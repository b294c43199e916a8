"""The sources whose types we infer from text: CSV and JSON, and the base that Excel shares with CSV."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Self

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
    from spark_profiler.sources.raw_text import SurveyedCells


class CellSource(FileSource):
    """Files of cells under a header. Each column gets a type from all its cells, and keeps them as they were typed."""

    has_inferred_types = True
    is_read_by_pyarrow = True
    cell_stability: ClassVar[Stability] = Stability.REPEATABLE

    @classmethod
    @abstractmethod
    def survey(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> "SurveyedCells":
        """Check every row, and find the types."""

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.raw_text import RawRows

        cells = cls.survey(run, location, info, table)
        wanted = ["*"] if table.passes_rows and table.keeps_raw_text else table.as_text
        raw = RawRows.read(cells, [index for index, name in enumerate(cells.schema.names) if is_among(wanted, name)])
        options = msgspec.json.encode(cells.options).decode()
        info = replace(info, notes=cells.notes, options="" if options == "{}" else options)
        return cls(raw.visible, info, cls.cell_stability, raw, location=location)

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
    def survey(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> "SurveyedCells":
        from spark_profiler.sources.csv.source import survey_csv
        from spark_profiler.sources.csv.table import CsvTable

        files = CsvTable.at(location, table.read_options)
        table.check_required(files.names, info)
        surveyed = survey_csv(run.spark, files)
        return surveyed.keeping_null_rows() if table.passes_rows else surveyed


class JsonSource(FileSource):
    format = "json"
    title = "JSON Lines"
    suffixes = (".json", ".jsonl", ".ndjson")
    has_inferred_types = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.json.reading import read_json

        return cls(read_json(run.spark, location), info, Stability.REPEATABLE, location=location)
