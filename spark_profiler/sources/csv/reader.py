"""One CSV file's rows as Arrow text. A row that does not fit is an error, and each one left out is counted."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from msgspec.structs import replace

from spark_profiler.engine.arrays import count_true, holds
from spark_profiler.engine.files import filesystem, reason
from spark_profiler.model.errors import SourceError
from spark_profiler.sources.csv.decorations import is_decoration, is_fence, is_footer, is_total_row
from spark_profiler.sources.csv.dialect import HEAD_BYTES, MAX_ROW_BYTES, CsvDialect, wrong_encoding
from spark_profiler.sources.csv.layout import Layout
from spark_profiler.sources.csv.nulls import may_hold_null_words, tag_quoted_words
from spark_profiler.sources.csv.quotes import has_regular_quotes
from spark_profiler.sources.options import ReadOptions

EMPTY_ROWS, REPEATED_HEADERS, DECORATIONS = "empty rows", "repeated headers", "lines of decoration"
NULL_ROWS = "rows of NULLs"  # These have bare separators, or are blank in a file of one column, and rows follow them.

_BLOCK_CHARACTERS = 1 << 21  # pyarrow reads dozens of blocks ahead


@contextmanager
def read_errors(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise SourceError(
            f"{file} cannot be read ({reason(error)}); if only Spark can open it, pass a DataFrame."
        ) from error


@contextmanager
def _open(file: str) -> Iterator[pa.NativeFile]:
    with read_errors(file):
        storage, path = filesystem(file)
        with storage.open_input_stream(path) as stream:
            yield stream


def read_head(file: str) -> bytes:
    with _open(file) as stream:
        return stream.read(HEAD_BYTES)


class _Stream(io.RawIOBase):
    """Text as the UTF-8 file that pyarrow wants, which it takes a block at a time."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return next(self._blocks, "").encode()


class CsvReader:
    """The cells as they were typed. Only a bare empty field is NULL, and a quoted NULL word is tagged."""

    def __init__(self, file: str, layout: Layout, options: ReadOptions) -> None:
        if layout.ends_in_null_rows and options.empty_rows != "skip":
            options = replace(options, empty_rows="keep")
        self.file, self.layout, self.options = file, layout, options
        self.left_out = Counter(
            {
                "lines above the header": layout.lines_above_header,
                "lines under the header": options.skip_rows or 0,
                "footer rows": options.footer_rows or 0,
                DECORATIONS: 1 if layout.rule else 0,
            }
        )
        self.has_regular_quotes = True  # Otherwise pyarrow may have dropped some, as from "Big" Joe.
        self.may_hold_null_words = False
        self._skips_blank_lines = len(layout.names) > 1 and options.empty_rows != "keep"
        self._is_followed_by_rows = False

    def __iter__(self) -> Iterator[list[pa.Array]]:
        batches = map(self._without_repeated_headers, self._parse())
        return batches if self.options.empty_rows == "keep" else self._without_empty_rows(batches)

    def _parse(self) -> Iterator[list[pa.Array]]:
        # pyarrow takes its blocks on a thread of its own, which gets a counter of its own.
        left_out = Counter[str]()
        with self._data_lines() as text:
            try:
                for batch in pyarrow.csv.open_csv(_Stream(self._blocks(text, left_out)), *self._arrow_options()):
                    yield list(map(self._unpad, batch.columns))
            except pa.ArrowInvalid as error:
                if "Empty CSV file" not in str(error):
                    self.check_strictly()
                    # Arrow goes on to quote the row, and a task cannot know whether that is masked.
                    fault = ": ".join(str(error).split(": ")[:2])
                    raise SourceError(f"{self.file} is not valid CSV ({fault:.200}); correct it.") from None
        self.left_out.update(left_out)

    def _arrow_options(self) -> tuple[pyarrow.csv.ReadOptions, pyarrow.csv.ParseOptions, pyarrow.csv.ConvertOptions]:
        dialect, names = self.layout.dialect, [f"c{i}" for i in range(len(self.layout.names))]
        return (
            pyarrow.csv.ReadOptions(column_names=names, block_size=16 * MAX_ROW_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=self._skips_blank_lines,
                invalid_row_handler=self._on_misfit,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    def _unpad(self, column: pa.Array) -> pa.Array:
        """Take out the spaces with which a database's client aligned the cells."""
        if not self.layout.is_aligned:
            return column
        column = pc.utf8_trim(column, " ")
        return pc.if_else(pc.equal(column, ""), None, column)

    @contextmanager
    def _data_lines(self) -> Iterator[TextIO]:
        encoding = self.layout.dialect.encoding
        with _open(self.file) as stream:
            try:
                text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
                deque(islice(text, self.layout.lines_before_data), maxlen=0)
                yield text
            except UnicodeError:
                raise wrong_encoding(self.file, encoding) from None

    def _on_misfit(self, row: Any) -> str:
        if row.text.replace(self.layout.dialect.delimiter, "").strip():
            return "error"
        self.left_out[EMPTY_ROWS] += 1
        return "skip"

    def _blocks(self, text: TextIO, left_out: Counter[str]) -> Iterator[str]:
        """The lines between header and footer."""
        dialect = self.layout.dialect
        blocks = iter(lambda: _with_standard_fields(self._next_block(text), self.layout), "")
        # One block is held back, so that the last has all the footer.
        pending, following = next(blocks, ""), next(blocks, "")
        for block in chain(blocks, [None]):
            if block is None:
                pending = self._without_footer(pending + following, left_out)
            if dialect.quote and dialect.quote in pending and not has_regular_quotes(pending.encode(), dialect):
                self.has_regular_quotes = False
            yield self._inspect(pending, left_out)
            pending, following = following, block or ""

    def _inspect(self, block: str, left_out: Counter[str]) -> str:
        """The block, after noting what pyarrow would not tell of it."""
        data = block.encode()
        if self._skips_blank_lines and _may_have_blank_lines(data):
            left_out[EMPTY_ROWS] += _count_blank_lines(block, self.layout.dialect)
        if not may_hold_null_words(data):
            return block
        self.may_hold_null_words = True
        return tag_quoted_words(block, self.layout.dialect)

    def _next_block(self, text: TextIO) -> str:
        """Whole lines and, if the quotes pair up within reach, whole rows: pyarrow refuses a row over three blocks."""
        count_quotes = self.layout.dialect.count_quotes
        lines = [text.read(_BLOCK_CHARACTERS), text.readline(MAX_ROW_BYTES)]
        quotes, size = count_quotes("".join(lines)), 0
        while quotes % 2 and size < MAX_ROW_BYTES and (line := text.readline(MAX_ROW_BYTES)):
            lines.append(line)
            quotes, size = quotes + count_quotes(line), size + len(line)
        return "".join(lines)

    def _without_footer(self, text: str, left_out: Counter[str]) -> str:
        """The end of the file, less its footer and, unless they are kept, its blank lines."""
        delimiter = self.layout.dialect.delimiter
        text = text.removesuffix("\x1a")  # DOS's `copy` ends a file with this character.
        for _ in range(self.options.footer_rows or 0):
            if not text:
                break
            text = text[: _last_line_at(text, delimiter)]
        while True:
            start = _last_line_at(text, delimiter)
            last, *blank = io.StringIO(text[start:], newline="").readlines() or [""]
            is_drawn = is_decoration(last) if self.layout.rule else self.layout.lines_above_header and is_fence(last)
            if not is_drawn or self.options.footer_rows is not None:
                break
            text = text[:start]
            left_out.update({DECORATIONS: 1, EMPTY_ROWS: len(blank)})
        if self.options.footer_rows is None:
            self._refuse_footer(last)
        if self.options.empty_rows == "keep":
            return text
        left_out[EMPTY_ROWS] += len(blank)
        return text[:start] + last

    def _refuse_footer(self, last_line: str) -> None:
        fields = last_line.split(self.layout.dialect.delimiter)
        cells = [cell for cell in fields if cell.strip(' "\r\n')]
        is_total = is_total_row(cells)
        # A count of rows that does not fit the table is refused as any such line is, by its number.
        is_count = len(fields) == len(self.layout.names) and is_footer(last_line)
        if (is_total or is_count) and self.layout.dialect.count_quotes(last_line) % 2 == 0:
            raise SourceError(
                f"The last row of {self.file} looks like a {'total' if is_total else 'count of rows'}; pass"
                " footer_rows=1 to leave it out, or footer_rows=0 if it is data."
            )

    def _without_repeated_headers(self, columns: list[pa.Array]) -> list[pa.Array]:
        """Files that were joined into one repeat the header, with its byte order mark and its rule."""
        if len(columns) == 1:
            return columns

        def is_equal_to(texts: tuple[str, ...]) -> pa.Array:
            return _all(columns, lambda column, i: pc.equal(pc.utf8_trim(column.fill_null(""), ' "\ufeff'), texts[i]))

        columns = self._without(columns, is_equal_to(self.layout.names), REPEATED_HEADERS)
        if len(self.layout.rule) == len(columns):
            columns = self._without(columns, is_equal_to(self.layout.rule), DECORATIONS)
        return columns

    def _without(self, columns: list[pa.Array], unwanted: pa.Array, what: str) -> list[pa.Array]:
        if not count_true(unwanted):
            return columns
        self.left_out[what] += count_true(unwanted)
        return [column.filter(pc.invert(unwanted)) for column in columns]

    def _without_empty_rows(self, batches: Iterator[list[pa.Array]]) -> Iterator[list[pa.Array]]:
        """Empty rows at the end always go, so those at the end of a batch wait to see whether a filled row follows."""
        waiting: list[list[pa.Array]] = []
        for columns in batches:
            is_empty = columns[0].is_null() if len(columns) == 1 else _all(columns, self._is_blank)
            filled = np.flatnonzero(~is_empty.to_numpy(zero_copy_only=False))
            end = int(filled[-1]) + 1 if len(filled) else 0
            if end and self._is_followed_by_rows:
                end = len(is_empty)
            if end:
                self.left_out[NULL_ROWS] += sum(len(pending[0]) for pending in waiting) + end - len(filled)
                if self.options.empty_rows == "nulls":
                    yield from waiting
                    yield [column[:end] for column in columns]
                else:
                    yield columns if len(filled) == len(is_empty) else [column.take(filled) for column in columns]
                waiting = []
            if end < len(is_empty):
                waiting.append([column[end:] for column in columns])
        self.left_out[EMPTY_ROWS] += sum(len(pending[0]) for pending in waiting)

    def _is_blank(self, column: pa.Array, _: int) -> pa.Array:
        """Where the writer quotes only what it must, "" is a value that it wrote on purpose."""
        is_blank = pc.equal(pc.utf8_trim_whitespace(column), "")
        if not self.layout.has_quoted_header:
            is_blank = pc.and_(is_blank, pc.not_equal(column, ""))
        return is_blank.fill_null(True)

    def check_strictly(self) -> None:
        """Name the first line that is out of shape.

        pyarrow gives no line numbers, and lets an unclosed quote swallow the rows after it. This is slow, so
        it runs only after a failure, or when the quotes are irregular.
        """
        layout, width = self.layout, len(self.layout.names)
        with self._data_lines() as text:
            lines = chain.from_iterable(io.StringIO(block, newline="") for block in self._blocks(text, Counter()))
            reader = replace(layout.dialect, escape="").records(lines, strict=True)
            line = layout.lines_before_data + 1
            try:
                for cells in reader:
                    if len(cells) != width and "".join(cells).strip():
                        raise SourceError(
                            f"Line {line} of {self.file} has {len(cells)} fields, not {width}; correct it, or pass"
                            " delimiter, quote, header_row or footer_rows."
                        )
                    line = layout.lines_before_data + reader.line_num + 1
            except csv.Error as error:
                raise SourceError(
                    f"Line {line} of {self.file} has a quote out of place ({error}); correct it, or pass escape='\\'"
                    " if backslashes escape quotes, or quote='' if quotes are plain text."
                ) from None


def _all(columns: list[pa.Array], test: Callable[[pa.Array, int], pa.Array]) -> pa.Array:
    """The rows on which every column passes. Usually the first column decides."""
    passed = test(columns[0], 0)
    for position, column in enumerate(columns[1:], 1):
        if count_true(passed):
            passed = pc.and_(passed, test(column, position))
    return passed


def _last_line_at(text: str, delimiter: str) -> int:
    filled = text.rstrip(" \t\r\n" + delimiter)
    return max(filled.rfind("\n"), filled.rfind("\r")) + 1


def _quoted_field(dialect: CsvDialect) -> str:
    """The regex of a quoted field whose inner quotes are doubled."""
    quote, delimiter = re.escape(dialect.quote), re.escape(dialect.delimiter)
    return f"{quote}(?<![^{delimiter}\r\n].)(?:[^{quote}]++|{quote}{quote})*+{quote}" if quote else "(?!)"


def _may_have_blank_lines(block: bytes) -> bool:
    gaps = (b"\n\n", b"\n\r", b"\r\r") if b"\r" in block else (b"\n\n",)
    return block.startswith((b"\r", b"\n")) or any(holds(block, gap) for gap in gaps)


def _count_blank_lines(block: str, dialect: CsvDialect) -> int:
    return re.sub(_quoted_field(dialect), "x", block).encode().splitlines().count(b"")


def _with_standard_fields(block: str, layout: Layout) -> str:
    """The fields as RFC 4180 has them, without the space that a padded file has after each delimiter."""
    block = _with_standard_quotes(block, layout)
    if not layout.is_padded:
        return block
    return re.sub(f"({_quoted_field(layout.dialect)})|(?<={re.escape(layout.dialect.delimiter)}) ", r"\1", block)


def _with_standard_quotes(block: str, layout: Layout) -> str:
    """Quoted fields as RFC 4180 has them: with no space in front, and with inner quotes doubled.

    pyarrow's own escaping would also take the backslashes out of an unquoted C:\\new.
    """
    dialect = layout.dialect
    if not dialect.quote or not (layout.is_padded or (dialect.escape and dialect.escape in block)):
        return block
    quote, escape, delimiter = map(re.escape, (dialect.quote, dialect.escape, dialect.delimiter))
    inside = f"[^{quote}{escape}]++|{quote}{quote}" + (f"|{escape}." if escape else "")
    field = f"(?<![^{delimiter}\\r\\n]){' ?' if layout.is_padded else ''}({quote}(?:{inside})*+{quote})"
    escaped = re.compile(f"{escape}([{quote}{escape}])")

    def standard(found: re.Match[str]) -> str:
        if not found[1]:  # an escaped quote in an unquoted field
            return dialect.quote
        if not dialect.escape or dialect.escape not in found[1]:
            return found[1]
        return escaped.sub(lambda pair: pair[1] * (2 if pair[1] == dialect.quote else 1), found[1])

    return re.sub(f"{field}|{escape}{quote}" if escape else field, standard, block, flags=re.DOTALL)
