"""The sources whose types we infer from text: CSV and JSON, and the base that Excel shares with CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.model.durations import from_micros
from spark_profiler.model.masks import mentions
from spark_profiler.model.sources import SourceInfo, Stability
from spark_profiler.model.usage import is_among
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, FileTable
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import options_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.sources.csv.table import CsvTable
    from spark_profiler.sources.csv.types import InferredSchema
    from spark_profiler.sources.json.reading import PlainLines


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


@dataclass(frozen=True, eq=False, kw_only=True)
class CsvSource(CellSource):
    """`surveyed` has the files, with the schema that was chosen for them."""

    surveyed: "tuple[CsvTable, InferredSchema] | None" = None

    format = "csv"
    title = "CSV"
    suffixes = (".csv", ".tsv", ".tab", ".psv", ".txt")
    read_options = options_in("CSV")

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.csv.table import CsvTable
        from spark_profiler.sources.text_parts import map_parts, survey_parts

        files = CsvTable.at(location, table.read_options)
        table.check_required(files.names, info)
        files, survey = files.survey_all(partial(survey_parts, run.spark))
        schema = files.schema(survey, keeps_null_rows=table.passes_rows).with_raw_text(cls.raw_names(table))
        info = replace(info, notes=files.notes(survey, schema))
        frame = map_parts(run.spark, files.parts, partial(files.batches, schema=schema), schema.spark_types)
        return cls.from_cells(frame, schema, info, location, Stability.REPEATABLE).replace(surveyed=(files, schema))

    def _data_files(self) -> FileTable:
        from spark_profiler.sources.direct.schema import FileColumn
        from spark_profiler.sources.direct.tables import check_storage
        from spark_profiler.sources.direct.text import TextDecoder

        assert self.surveyed
        table, schema = self.surveyed
        check_storage(self.frame.sparkSession, table.files[0].path)
        if len(set(map(str.casefold, schema.names))) < len(schema.names):
            raise DirectReadUnsupported("two columns have one name")
        types = ({"int": "integer", "bigint": "long"}.get(one.reading.type, one.reading.type) for one in schema.columns)
        return FileTable(
            [DataFile(file.path, file.size) for file in table.files],
            {(name,): FileColumn(name, kind) for name, kind in zip(schema.names, types, strict=True)},
            decoder=partial(TextDecoder, partial(table.read_split, schema), is_withheld()),
        )

    def last_change(self, until: datetime) -> datetime | None:
        """An empty export still has its header."""
        assert self.surveyed
        table, schema = self.surveyed
        for file in sorted(table.files, key=lambda file: -file.modified):
            if (written := from_micros(file.modified // 1000)) <= until and table.has_rows(file, schema):
                return written
        return None

    def files(self) -> FileTable:
        """Without the columns that `frame` no longer has as the files do."""
        assert self.surveyed
        table, columns = super().files(), self.surveyed[1].columns
        # Filters and checks treat the good cells of these columns as values. A check also drops the raw text.
        partly_typed = [column.name for column in columns if column.is_partly_typed]
        if any(mentions(condition, partly_typed) for condition in table.where):
            raise DirectReadUnsupported("the filter names a column of text that holds numbers or dates")
        texts = {name for name, kind in self.frame.dtypes if kind == "string"}
        changed = {column.name for column in columns if column.name in texts and column.reading.type != "string"}
        changed.update(() if self.raw else partly_typed)
        return table._replace(columns={path: one for path, one in table.columns.items() if path[0] not in changed})


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonSource(FileSource):
    """If pyarrow reads its lines as Spark does, they are `plain`. Otherwise `why_not_plain` says why."""

    plain: "PlainLines | None"
    why_not_plain: str

    format = "json"
    title = "JSON Lines"
    suffixes = (".json", ".jsonl", ".ndjson")
    has_inferred_types = True

    @classmethod
    def read(cls, run: Run, location: Location, info: SourceInfo, table: Input) -> Self:
        from spark_profiler.sources.json.reading import find_plain_lines, read_json

        try:
            plain, reason = find_plain_lines(run.spark, location), ""
        except DirectReadUnsupported as unsupported:
            plain, reason = None, str(unsupported)
        frame = read_json(run.spark, location, plain)
        return cls(frame, info, Stability.REPEATABLE, location=location, plain=plain, why_not_plain=reason)

    def _data_files(self) -> FileTable:
        from spark_profiler.sources.direct.tables import listed_files
        from spark_profiler.sources.direct.text import TextDecoder
        from spark_profiler.sources.json.lines import read_split

        if not self.plain:
            raise DirectReadUnsupported(self.why_not_plain)
        decoder = partial(TextDecoder, partial(read_split, self.plain.schema), is_withheld())
        return listed_files(self.frame, self.location)._replace(files=self.plain.files, decoder=decoder)
