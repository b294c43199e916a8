"""CSV files as one table: the survey that finds its types, and its typed rows."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import count_true
from spark_profiler.engine.batches import Batches
from spark_profiler.engine.files import filesystem
from spark_profiler.model.errors import SourceError
from spark_profiler.parsing.readings import MARKS
from spark_profiler.sources.csv.layout import Layout, find_layout
from spark_profiler.sources.csv.parts import PartReader, TidyPartReader, may_split
from spark_profiler.sources.csv.reader import EMPTY_ROWS, NULL_ROWS, CsvReader, read_errors, read_head
from spark_profiler.sources.csv.survey import ColumnSurvey, Survey
from spark_profiler.sources.csv.types import InferredSchema, check_text_columns, choose_types
from spark_profiler.sources.direct.splits import Split
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.text_parts import CannotSplit, Part, is_compressed, parts_of

_OUTPUT_ROWS = 65_536
_TELLING_BYTES = 2 << 20


class CsvFile(NamedTuple):
    path: str
    size: int
    modified: int
    partition: dict[str, str | None]


@dataclass(frozen=True)
class CsvTable:
    """Some files, whose parts have numbers.

    Attributes:
        layout: That of the first file, whose columns all the others must have, in any order.
        unsplittable: The numbers of the files that are one part each, however large.
        tidy: The numbers of the parts that a survey found to need no checks.
    """

    location: Location
    files: list[CsvFile]
    layout: Layout
    options: ReadOptions
    unsplittable: frozenset[int] = frozenset()
    tidy: frozenset[int] = frozenset()

    @classmethod
    def at(cls, location: Location, options: ReadOptions) -> Self:
        for start, path in enumerate(location.files):
            if layout := find_layout(read_head(path), path, options):
                table = cls(location, [_describe(file, location) for file in location.files[start:]], layout, options)
                check_text_columns(table.names, options, location.path)  # A wrong name is refused before any work.
                return table
        raise SourceError(f"{location.path} is empty, with not even a header; check the export.")

    @property
    def names(self) -> list[str]:
        in_file = [name or f"_c{position}" for position, name in enumerate(self.layout.names)]
        return in_file + [key for key in self.files[0].partition if key not in in_file]

    @cached_property
    def parts(self) -> list[Part]:
        parts, is_splittable = [], may_split(self.layout)
        for number, file in enumerate(self.files):
            if is_splittable and number not in self.unsplittable and not is_compressed(file.path):
                parts += parts_of(file.path, file.size)
            else:
                parts.append(Part(file.path, 0, file.size, file.size))
        return parts

    def survey_all(
        self, survey_parts: Callable[[list[Part], Callable[[list[int]], Survey]], Survey]
    ) -> tuple[Self, Survey]:
        """The table with the parts in which it can be read, and its survey. `survey_parts` shares out the work."""
        survey = survey_parts(self.parts, self.survey)
        if survey.unsplittable:
            table = dataclasses.replace(self, unsplittable=self.unsplittable | survey.unsplittable)
            return table.survey_all(survey_parts)
        return dataclasses.replace(self, tidy=survey.tidy), survey

    def survey(self, numbers: Iterable[int]) -> Survey:
        """Check every row of these parts, and gather what their columns convert to."""
        survey = Survey([ColumnSurvey()] * len(self.names), Counter(), frozenset(), frozenset())
        for file, own in self._by_file(numbers):
            if self.parts[own[0]].is_whole:
                survey = self._survey_whole_file(file, survey)
                continue
            try:
                survey = self._survey_parts_of_file(file, own, survey)
            except (CannotSplit, SourceError):
                survey = survey._replace(unsplittable=survey.unsplittable | {file})
        return survey

    def _survey_whole_file(self, file: int, survey: Survey) -> Survey:
        if not (layout := self._layout_of(file)):
            return survey
        reader, columns = CsvReader(self.files[file].path, layout, self.options), survey.columns
        for cells in self._in_table_order(reader, file):
            columns = self._with_cells(columns, cells, reader, [column.is_plainly_text for column in columns])
        self._check_unchanged(file)
        if not reader.has_regular_quotes:
            reader.check_strictly()
        return survey._replace(columns=columns, left_out=survey.left_out + reader.left_out)

    def _survey_parts_of_file(self, file: int, numbers: list[int], survey: Survey) -> Survey:
        layout = self._layout_of(file)
        if not (layout and may_split(layout)):
            raise CannotSplit
        # The start of the file decides which columns are plainly text, so that all its tasks decide alike.
        first = self.parts[self._parts_by_path[self.files[file].path][0]]
        reader = PartReader(first._replace(stop=min(first.stop, _TELLING_BYTES)), layout, self.options)
        tried, start = [False] * len(self.names), [ColumnSurvey()] * len(self.names)
        for cells in self._in_table_order(reader, file):
            start = self._with_cells(start, cells, reader, tried)
        is_text = [column.is_plainly_text for column in start]
        columns, left_out, tidy = survey.columns, survey.left_out, set(survey.tidy)
        for number in numbers:
            reader = PartReader(self.parts[number], layout, self.options)
            for cells in self._in_table_order(reader, file):
                columns = self._with_cells(columns, cells, reader, is_text if reader.part.start else tried)
            left_out = left_out + reader.left_out
            if reader.is_tidy:
                tidy.add(number)
        self._check_unchanged(file)
        return Survey(columns, left_out, frozenset(tidy), survey.unsplittable)

    def _with_cells(
        self, columns: list[ColumnSurvey], cells: list[pa.Array], reader: CsvReader, is_text: list[bool]
    ) -> list[ColumnSurvey]:
        each = zip(columns, cells, is_text, strict=True)
        return [column.with_cells(own, self.options, reader.may_hold_null_words, text) for column, own, text in each]

    def schema(self, survey: Survey, keeps_null_rows: bool = False) -> InferredSchema:
        """How to read the files, given the survey of them all.

        Args:
            keeps_null_rows: Unless an option says otherwise, rows of bare separators between other rows are kept.
        """
        layout, options = self.layout, self.options
        schema = choose_types(self.names, survey.columns, layout.dialect, options, self.location.path)
        in_file = list(zip(layout.names, survey.columns, strict=False))
        # A separator at the end of each line makes a column with no name and nothing in it.
        unused = {i for i, (name, seen) in enumerate(in_file) if not (name or seen.evidence.total or seen.null_words)}
        null_rows, blank_lines_are_null = survey.left_out[NULL_ROWS], False
        if len(in_file) == 1 and options.empty_rows in (None, "nulls"):
            # A writer that has "" for empty text can write NULL only as a blank line.
            blank_lines_are_null = survey.columns[0].has_empty_text and (null_rows > 0 or not layout.has_quoted_header)
            if null_rows and not blank_lines_are_null and not options.empty_rows:
                raise SourceError(
                    f"{self.location.path} has one column, so its empty lines may be NULLs; pass empty_rows=keep if"
                    " they are, or empty_rows=skip."
                )
        # A writer that quotes everything writes NULL as "", unless the file shows another way to write it.
        has_other_nulls = any(seen.has_bare_nulls for name, seen in in_file if name) or bool(schema.null_words)
        null_rows = 0 if blank_lines_are_null else null_rows
        if keeps_null_rows and null_rows and not options.empty_rows:
            options = replace(options, empty_rows="nulls")
        return schema._replace(
            columns=tuple(column for column in schema.columns if column.position not in unused),
            options=options,
            null_rows=null_rows,
            empty_text_is_null=not (has_other_nulls or blank_lines_are_null),
            blank_lines_are_null=blank_lines_are_null,
        )

    def batches(self, numbers: Iterable[int], schema: InferredSchema) -> Batches:
        """The rows of these parts, as the schema converts them."""
        options = replace(schema.options, empty_rows="keep") if schema.blank_lines_are_null else schema.options
        for file, own in self._by_file(numbers):
            if not (layout := self._layout_of(file)):
                continue
            empty_is_null = schema.empty_text_is_null and layout.has_quoted_header
            try:
                for number in own:
                    reader = self._reader(number, layout, options, {column.position for column in schema.columns})
                    for cells in self._in_table_order(reader, file):
                        has_words = reader.may_hold_null_words or bool(schema.null_words)
                        yield from schema.convert(cells, empty_is_null, has_words).to_batches(_OUTPUT_ROWS)
            except (CannotSplit, ValueError):
                raise _changed(self.files[file].path) from None
            self._check_unchanged(file)

    def read_split(self, schema: InferredSchema, split: Split, names: Sequence[str]) -> Batches:
        """These columns of the parts whose middle lies in the split."""
        numbers = self._parts_by_path[split.file.path]
        own = (number for number in numbers if self.parts[number].is_between(split.start, split.stop))
        return self.batches(own, schema.select(names))

    def has_rows(self, file: CsvFile, schema: InferredSchema) -> bool:
        """It reads no further than the first batch of rows."""
        return any(batch.num_rows for batch in self.batches(self._parts_by_path.get(file.path, ()), schema))

    def notes(self, survey: Survey, schema: InferredSchema) -> tuple[str, ...]:
        """Sentences on how the files were understood, and on what was left out."""
        dialect, used = self.layout.dialect, {column.reading.format for column in schema.columns}
        how = [dialect.encoding, f"delimiter {dialect.delimiter!r}"]
        if dialect.escape:
            how.append("backslash escapes")
        if "," in used:
            how.append("decimal comma")
        how += [f"dates as {layout}" for layout in sorted(used - {"", *MARKS})]
        how += [f"unquoted {word} as NULL" for word in schema.null_words]
        if self.layout.is_aligned:
            how.append("the spaces that align its cells removed")
        left_out = Counter(survey.left_out)
        empty_rows, null_rows = left_out.pop(EMPTY_ROWS, 0), left_out.pop(NULL_ROWS, 0)
        if not schema.blank_lines_are_null:
            left_out[EMPTY_ROWS] = empty_rows if schema.options.empty_rows == "nulls" else empty_rows + null_rows
        return f"Read with {', '.join(how)}.", *schema.remarks(left_out)

    @cached_property
    def _parts_by_path(self) -> dict[str, list[int]]:
        return {self.files[file].path: own for file, own in self._by_file(range(len(self.parts)))}

    @cached_property
    def _file_by_path(self) -> dict[str, int]:
        return {file.path: number for number, file in enumerate(self.files)}

    def _by_file(self, numbers: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
        """The number of each file, with those of its parts that are among these."""
        for path, own in groupby(numbers, lambda number: self.parts[number].path):
            yield self._file_by_path[path], list(own)

    def _layout_of(self, file: int) -> Layout | None:
        path = self.files[file].path
        return find_layout(read_head(path), path, self.options, self.layout.dialect) if file else self.layout

    def _reader(self, number: int, layout: Layout, options: ReadOptions, used: Collection[int]) -> CsvReader:
        """A reader of one part, of which only the table's columns at the `used` positions are needed."""
        part = self.parts[number]
        if part.is_whole:
            return CsvReader(part.path, layout, options)
        if number not in self.tidy:
            return PartReader(part, layout, options)
        keys = {key for position, key in enumerate(column_keys(self.layout.names)) if position in used}
        positions = [position for position, key in enumerate(column_keys(layout.names)) if key in keys]
        return TidyPartReader(part, layout, options, positions)

    def _check_unchanged(self, file: int) -> None:
        if _describe(self.files[file].path, self.location) != self.files[file]:
            raise _changed(self.files[file].path)

    def _in_table_order(self, reader: CsvReader, number: int) -> Iterator[list[pa.Array]]:
        """The file's columns, matched by name to those of the first file, and then its partition's values."""
        file = self.files[number]
        wanted, found = column_keys(self.layout.names), column_keys(reader.layout.names)
        if any(name for name, _ in set(wanted) ^ set(found)):
            raise self._other_columns(file)
        positions = {key: position for position, key in enumerate(found)}
        spare = [positions[key] for key in positions.keys() - set(wanted)]
        values = [pa.scalar(file.partition[key], pa.string()) for key in self.names[len(wanted) :]]
        for columns in reader:
            if any(count_true(pc.not_equal(pc.utf8_trim_whitespace(columns[i]), "").fill_null(False)) for i in spare):
                raise self._other_columns(file)
            size = len(columns[0])
            in_file = [columns[positions[key]] if key in positions else pa.nulls(size, pa.string()) for key in wanted]
            yield in_file + [pa.repeat(value, size) for value in values]

    def _other_columns(self, file: CsvFile) -> SourceError:
        return SourceError(f"{file.path} has other columns than {self.files[0].path}; profile them separately.")


def column_keys(names: Iterable[str]) -> list[tuple[str, int]]:
    """Each name, with the number of times that it has been used so far, since names may repeat or be missing."""
    uses, keys = Counter[str](), []
    for name in map(str.casefold, names):
        uses[name] += 1
        keys.append((name, uses[name]))
    return keys


def _describe(file: str, location: Location) -> CsvFile:
    with read_errors(file):
        storage, path = filesystem(file)
        info = storage.get_file_info(path)
    if not info.is_file:
        raise _changed(file)
    return CsvFile(file, info.size or 0, info.mtime_ns or 0, location.partition(file))


def _changed(file: str) -> SourceError:
    return SourceError(f"{file} changed while it was being read; run again once it is complete.")
