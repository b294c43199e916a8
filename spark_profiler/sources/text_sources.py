"""CSV and JSON Lines files."""

from typing import Self

import msgspec
from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import options_in
from spark_profiler.sources.source import positions_named


class JsonSource(FileSource):
    format = "json"
    title = "JSON Lines"
    suffixes = (".json", ".jsonl", ".ndjson")
    has_inferred_types = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.file_tables import read_json

        return cls(read_json(run.spark, location), info, Stability.REPEATABLE, location=location)


class CsvSource(FileSource):
    format = "csv"
    title = "CSV"
    suffixes = (".csv", ".tsv", ".tab", ".psv", ".txt")
    read_options = options_in("CSV")
    has_inferred_types = True
    is_read_by_pyarrow = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.csv.source import survey_csv
        from spark_profiler.sources.csv.table import CsvTable
        from spark_profiler.sources.raw_text import RawRows

        files = CsvTable.at(location, table.read_options)
        table.check_required(files.names, info)
        surveyed = survey_csv(run.spark, files)
        if table.passes_rows:
            surveyed = surveyed.keeping_null_rows()
        names = [column.name for column in surveyed.schema.columns]
        as_text = ["*"] if table.passes_rows and table.keeps_raw_text else table.as_text
        raw = RawRows.read(surveyed, positions_named(names, as_text))
        given = msgspec.json.encode(surveyed.table.options).decode()
        info = replace(info, notes=surveyed.notes, options="" if given == "{}" else given)
        return cls(raw.visible, info, Stability.REPEATABLE, raw, location=location)
