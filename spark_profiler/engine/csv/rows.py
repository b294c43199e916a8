"""One CSV file's rows as Arrow text. A row that does not fit is an error, and each one left out is counted."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from msgspec.structs import replace

from spark_profiler.engine.arrays import count_true
from spark_profiler.engine.csv.layout import HEAD_BYTES, MAX_ROW_BYTES, Layout, wrong_encoding
from spark_profiler.engine.files import filesystem, reason
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.model.errors import SourceError

EMPTY_ROWS, REPEATED_HEADERS = "empty rows", "repeated headers"

_TOTAL = re.compile(r"(?i)\W*((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|razem|итого|合计|合計)\W*$")
_BLOCK_CHARACTERS = 1 << 21  # pyarrow reads dozens of blocks ahead


@contextmanager
def opened(file: str) -> Iterator[pa.NativeFile]:
    try:
        storage, path = filesystem(file)
        with storage.open_input_stream(path) as stream:
            yield stream
    except (OSError, pa.ArrowInvalid) as error:
        raise SourceError(
            f"{file} cannot be read ({reason(error)}); if only Spark can open it, pass a DataFrame."
        ) from error


def read_head(file: str) -> bytes:
    with opened(file) as stream:
        return stream.read(HEAD_BYTES)


class _Stream(io.RawIOBase):
    """Text as the UTF-8 file that pyarrow wants, which it takes a block at a time."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return next(self._blocks, "").encode()


class Rows:
    def __init__(self, file: str, layout: Layout, options: ReadOptions) -> None:
        self.file, self.layout, self.options = file, layout, options
        self.left_out: Counter[str] = Counter()
        self.has_odd_quotes = False  # unpaired, or as in "Big" Joe; pyarrow would drop them

    def __iter__(self) -> Iterator[list[pa.Array]]:
        dialect, names = self.layout.dialect, [f"c{i}" for i in range(len(self.layout.names))]
        with self._data_lines() as text:
            try:
                batches = pyarrow.csv.open_csv(
                    _Stream(self._blocks(text, self.left_out)),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=16 * MAX_ROW_BYTES, use_threads=False),
                    pyarrow.csv.ParseOptions(
                        delimiter=dialect.delimiter,
                        quote_char=dialect.quote or False,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=self._on_misfit,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                        quoted_strings_can_be_null=False,
                    ),
                )
                for batch in batches:
                    yield self._tidy(batch.columns)
            except pa.ArrowInvalid as error:
                if "Empty CSV file" not in str(error):
                    self.check_strictly()
                    # Arrow goes on to quote the row, and a task cannot know whether that is masked.
                    fault = ": ".join(str(error).split(": ")[:2])
                    raise SourceError(f"{self.file} is not valid CSV ({fault:.200}); mend it.") from None

    @contextmanager
    def _data_lines(self) -> Iterator[TextIO]:
        encoding = self.layout.dialect.encoding
        with opened(self.file) as stream:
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
        """The lines between header and footer. One block is held back, so that the last has all the footer."""
        dialect = self.layout.dialect
        plain = f"[^{re.escape(dialect.delimiter + dialect.quote)}\r\n]"
        inner_quote = re.compile(f"{re.escape(dialect.quote)}(?<={plain}.){plain}")
        blocks = iter(lambda: _with_standard_quotes(self._next_block(text), self.layout), "")
        held, following = next(blocks, ""), next(blocks, "")
        for block in chain(blocks, [None]):
            if block is None:
                held = self._without_footer(held + following, left_out)
            self.has_odd_quotes |= bool(held.count(dialect.quote) % 2 or inner_quote.search(held))
            yield held
            held, following = following, block or ""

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
        """The end of the file, less `footer_rows` and, unless they are kept, its blank lines."""
        for _ in range(self.options.footer_rows or 0):
            text = text[: _last_line_at(text, self.layout.dialect.delimiter)]
        start = _last_line_at(text, self.layout.dialect.delimiter)
        last, *blank = io.StringIO(text[start:], newline="").readlines() or [""]
        cells = [cell for cell in last.split(self.layout.dialect.delimiter) if cell.strip(' "\r\n')]
        if self.options.footer_rows is None and len(cells) > 1 and _TOTAL.match(cells[0]):
            raise SourceError(
                f"The last row of {self.file} looks like a total; pass footer_rows=1 to leave it out, or"
                " footer_rows=0 if it is data."
            )
        if self.options.empty_rows == "keep":
            return text
        left_out[EMPTY_ROWS] += len(blank)
        return text[:start] + last

    def _tidy(self, columns: list[pa.Array]) -> list[pa.Array]:
        layout = self.layout
        if len(columns) == 1:
            is_empty = columns[0].is_null()
            if self.options.empty_rows is None and count_true(is_empty):
                raise SourceError(
                    f"{self.file} has one column, so its empty lines may be NULLs; pass empty_rows=keep if they"
                    " are, or empty_rows=skip."
                )
        else:
            is_empty = _all(columns, lambda column, _: pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
        if self.options.empty_rows != "keep":
            columns = self._without(columns, is_empty, EMPTY_ROWS)
        if layout.is_padded:
            columns[1:] = [_unpad(column) for column in columns[1:]]
        if len(columns) > 1:
            is_header = _all(columns, lambda column, i: pc.equal(column.fill_null(""), layout.names[i]))
            columns = self._without(columns, is_header, REPEATED_HEADERS)
        if nulls := [*(self.options.null_values or ()), *[""] * layout.quotes_everything]:
            columns = [pc.if_else(pc.is_in(column, pa.array(nulls)), None, column) for column in columns]
        return columns

    def _without(self, columns: list[pa.Array], unwanted: pa.Array, what: str) -> list[pa.Array]:
        if not count_true(unwanted):
            return columns
        self.left_out[what] += count_true(unwanted)
        return [column.filter(pc.invert(unwanted)) for column in columns]

    def check_strictly(self) -> None:
        """Name the first line that is out of shape.

        pyarrow gives no line numbers, and lets an unclosed quote swallow the rows after it. This is slow, so
        it runs only after a failure, or when there are quotes or line breaks inside values.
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
                            f"Line {line} of {self.file} has {len(cells)} fields, not {width}; mend it, or pass"
                            " delimiter, quote, header_row or footer_rows."
                        )
                    line = layout.lines_before_data + reader.line_num + 1
            except csv.Error as error:
                raise SourceError(
                    f"Line {line} of {self.file} has a quote out of place ({error}); mend it, or pass escape='\\'"
                    " if backslashes escape quotes, or quote='' if quotes are plain text."
                ) from None


def _all(columns: list[pa.Array], test: Any) -> pa.Array:
    """The rows on which every column passes. Usually the first column settles it."""
    passed = test(columns[0], 0)
    for position, column in enumerate(columns[1:], 1):
        if count_true(passed):
            passed = pc.and_(passed, test(column, position))
    return passed


def _last_line_at(text: str, delimiter: str) -> int:
    filled = text.rstrip(" \t\r\n" + delimiter)
    return max(filled.rfind("\n"), filled.rfind("\r")) + 1


def _unpad(column: pa.Array) -> pa.Array:
    column = pc.replace_substring_regex(column, "^ ", "", max_replacements=1)
    return pc.if_else(pc.equal(column, ""), None, column)


def _with_standard_quotes(block: str, layout: Layout) -> str:
    """Quoted fields as RFC 4180 has them: with no space in front, and with inner quotes doubled.

    pyarrow's own escaping would also take the backslashes out of an unquoted C:\\new.
    """
    dialect = layout.dialect
    if not dialect.quote or not (layout.is_padded or (dialect.escape and dialect.escape in block)):
        return block
    quote, escape, delimiter = map(re.escape, (dialect.quote, dialect.escape, dialect.delimiter))
    inside = f"[^{quote}{escape}]++|{quote}{quote}" + f"|{escape}." * bool(escape)
    field = f"(?<![^{delimiter}\\r\\n]){' ?' * layout.is_padded}({quote}(?:{inside})*+{quote})"
    escaped = re.compile(f"{escape}([{quote}{escape}])")

    def standard(found: re.Match[str]) -> str:
        if not found[1]:  # an escaped quote in an unquoted field
            return dialect.quote
        if not dialect.escape or dialect.escape not in found[1]:
            return found[1]
        return escaped.sub(lambda pair: pair[1] * (2 if pair[1] == dialect.quote else 1), found[1])

    return re.sub(field + f"|{escape}{quote}" * bool(escape), standard, block, flags=re.DOTALL)
