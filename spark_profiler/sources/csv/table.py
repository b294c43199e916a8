"""CSV files as one table: the survey that finds its types, and its typed rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import count_true
from spark_profiler.engine.files import filesystem
from spark_profiler.model.errors import SourceError
from spark_profiler.parsing.readings import MARKS, Reading, convert
from spark_profiler.sources.csv.dialect import find_dialect
from spark_profiler.sources.csv.layout import Layout, find_layout
from spark_profiler.sources.csv.nulls import untagged, without_values, without_words
from spark_profiler.sources.csv.rows import EMPTY_ROWS, NULL_ROWS, Rows, read_head, reading
from spark_profiler.sources.csv.survey import ColumnSurvey, Survey
from spark_profiler.sources.csv.types import TEXT, CsvSchema, choose_types, formats, text_columns
from spark_profiler.sources.locate import Location
from spark_profiler.sources.options import ReadOptions

_OUTPUT_ROWS = 65_536


class CsvFile(NamedTuple):
    path: str
    size: int
    modified: int
    partition: dict[str, str | None]


@dataclass(frozen=True)
class CsvTable:
    """`layout` is that of the first file, whose columns all the others must have, in any order."""

    location: Location
    files: list[CsvFile]
    layout: Layout
    options: ReadOptions

    @classmethod
    def at(cls, location: Location, options: ReadOptions) -> Self:
        for start, path in enumerate(location.files):
            head = read_head(path)
            if head and (layout := find_layout(head, path, find_dialect(head, path, options), options)):
                table = cls(location, [_describe(file, location) for file in location.files[start:]], layout, options)
                text_columns(table.names, options, location.path)  # A wrong name is refused before any work.
                return table
        raise SourceError(f"{location.path} is empty, with not even a header; check the export.")

    @property
    def names(self) -> list[str]:
        own = [name or f"_c{position}" for position, name in enumerate(self.layout.names)]
        return own + [key for key in self.files[0].partition if key not in own]

    def keeping_null_rows(self) -> Self:
        if self.options.empty_rows:
            return self
        return replace(self, options=msgspec.structs.replace(self.options, empty_rows="nulls"))

    def survey(self, numbers: Iterable[int]) -> Survey:
        """Check every row of these files, and gather what their columns convert to."""
        surveys, left_out, tried = [ColumnSurvey()] * len(self.names), Counter[str](), formats(self.options)
        for rows, batches in self._read(numbers, self.options):
            quote, doubts = rows.layout.dialect.quote, 0
            doubtful = f"[\r\n{re.escape(quote)}]"
            for columns in batches:
                for position, column in enumerate(columns):
                    values, counts = pc.value_counts(pc.drop_null(column)).flatten()
                    doubts += count_true(pc.match_substring_regex(values, doubtful))
                    surveys[position] = surveys[position].with_cells(
                        values, counts, column.null_count > 0, tried, rows.may_hold_null_words
                    )
            if quote and (doubts or rows.has_odd_quotes):
                rows.check_strictly()
            left_out += rows.left_out
        return Survey(surveys, left_out)

    def schema(self, survey: Survey) -> CsvSchema:
        """How to read the files, given the survey of them all."""
        layout, options = self.layout, self.options
        schema = choose_types(self.names, survey.columns, layout.dialect.delimiter, options, self.location.path)
        own = list(zip(layout.names, survey.columns, strict=False))
        # A separator at the end of each line makes a column with no name and nothing in it.
        unused = {i for i, (name, seen) in enumerate(own) if not (name or seen.evidence.total or seen.null_words)}
        null_rows, blank_lines_are_null = survey.left_out[NULL_ROWS], False
        if len(own) == 1 and options.empty_rows in (None, "nulls"):
            # A writer that has "" for empty text can write NULL only as a blank line.
            blank_lines_are_null = survey.columns[0].has_empty_text and (null_rows > 0 or not layout.has_quoted_header)
            if null_rows and not blank_lines_are_null and not options.empty_rows:
                raise SourceError(
                    f"{self.location.path} has one column, so its empty lines may be NULLs; pass empty_rows=keep if"
                    " they are, or empty_rows=skip."
                )
        # A writer that quotes everything writes NULL as "", unless the file shows another way to write it.
        has_other_nulls = any(seen.has_bare_nulls for name, seen in own if name) or bool(schema.null_words)
        return schema._replace(
            columns=tuple(column for column in schema.columns if column.position not in unused),
            null_rows=0 if blank_lines_are_null else null_rows,
            empty_text_is_null=not (has_other_nulls or blank_lines_are_null),
            blank_lines_are_null=blank_lines_are_null,
        )

    def batches(
        self, numbers: Iterable[int], schema: CsvSchema, readings: Sequence[Reading], with_text: Sequence[int] = ()
    ) -> Iterator[pa.RecordBatch]:
        """The schema's columns under these readings, followed by the cells of those `with_text` as they were typed."""
        options = self.options
        if schema.blank_lines_are_null:
            options = msgspec.structs.replace(options, empty_rows="keep")
        for rows, batches in self._read(numbers, options):
            null_values = list(options.null_values or ())
            if schema.empty_text_is_null and rows.layout.has_quoted_header:
                null_values.append("")
            for columns in batches:
                cells = [columns[column.position] for column in schema.columns]
                as_typed = [untagged(cells[index]) for index in with_text]
                if rows.may_hold_null_words:
                    cells = [untagged(without_words(column, schema.null_words)) for column in cells]
                texts = (without_values(column, null_values) for column in cells)
                try:
                    typed = [t if how == TEXT else convert(t, how) for t, how in zip(texts, readings, strict=True)]
                except ValueError:
                    raise _changed(rows.file) from None
                yield from pa.table({f"c{i}": c for i, c in enumerate(typed + as_typed)}).to_batches(_OUTPUT_ROWS)

    def notes(self, survey: Survey, schema: CsvSchema) -> tuple[str, ...]:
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
        notes = [f"Read with {', '.join(how)}."]
        for remark in dict.fromkeys(column.remark for column in schema.columns if column.remark):
            notes.append(f"{remark}: {', '.join(column.name for column in schema.columns if column.remark == remark)}.")
        if counted := [f"{what} ({count:,})" for what, count in self._left_out(survey, schema).items() if count]:
            notes.append(f"Left out: {', '.join(counted)}.")
        return tuple(notes)

    def _left_out(self, survey: Survey, schema: CsvSchema) -> Counter[str]:
        left_out = Counter(survey.left_out)
        null_rows = left_out.pop(NULL_ROWS, 0)
        if schema.blank_lines_are_null:
            del left_out[EMPTY_ROWS]
        elif self.options.empty_rows != "nulls":
            left_out[EMPTY_ROWS] += null_rows
        return left_out

    def _read(self, numbers: Iterable[int], options: ReadOptions) -> Iterator[tuple[Rows, Iterator[list[pa.Array]]]]:
        for number in numbers:
            file = self.files[number]
            if layout := self._layout_of(file) if number else self.layout:
                rows = Rows(file.path, layout, options)
                yield rows, self._in_table_order(rows, file)

    def _layout_of(self, file: CsvFile) -> Layout | None:
        if not (head := read_head(file.path)):
            return None
        dialect = find_dialect(head, file.path, self.options, like=self.layout.dialect)
        return find_layout(head, file.path, dialect, self.options)

    def _in_table_order(self, rows: Rows, file: CsvFile) -> Iterator[list[pa.Array]]:
        """The file's columns, matched by name to those of the first file, and then its partition's values."""
        wanted, found = _column_keys(self.layout), _column_keys(rows.layout)
        if any(name for name, _ in set(wanted) ^ set(found)):
            raise self._other_columns(file)
        positions = {key: position for position, key in enumerate(found)}
        spare = [positions[key] for key in positions.keys() - set(wanted)]
        values = [pa.scalar(file.partition[key], pa.string()) for key in self.names[len(wanted) :]]
        for columns in rows:
            if any(count_true(pc.not_equal(pc.utf8_trim_whitespace(columns[i]), "").fill_null(False)) for i in spare):
                raise self._other_columns(file)
            size = len(columns[0])
            own = [columns[positions[key]] if key in positions else pa.nulls(size, pa.string()) for key in wanted]
            yield own + [pa.repeat(value, size) for value in values]
        if _describe(file.path, self.location) != file:
            raise _changed(file.path)

    def _other_columns(self, file: CsvFile) -> SourceError:
        return SourceError(f"{file.path} has other columns than {self.files[0].path}; profile them separately.")


def _column_keys(layout: Layout) -> list[tuple[str, int]]:
    """Each name, with the number of times that it has been used so far, since names may repeat or be missing."""
    uses, keys = Counter[str](), []
    for name in map(str.casefold, layout.names):
        uses[name] += 1
        keys.append((name, uses[name]))
    return keys


def _describe(file: str, location: Location) -> CsvFile:
    with reading(file):
        storage, path = filesystem(file)
        info = storage.get_file_info(path)
    if not info.is_file:
        raise _changed(file)
    return CsvFile(file, info.size or 0, info.mtime_ns or 0, location.partition(file))


def _changed(file: str) -> SourceError:
    return SourceError(f"{file} changed while it was being read; run again once it is complete.")
