"""A CSV file's encoding, dialect and header, from its head."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.conversion.readings import has_one_type
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.engine.withholding import quotable
from spark_profiler.model.errors import SourceError

if TYPE_CHECKING:
    from _csv import Reader

HEAD_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20

_DOUBLE_BYTE = ("cp932", "cp949", "gb18030", "big5hkscs")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257, 874)),
    *_DOUBLE_BYTE,
)
_CLEAR_LEAD = 1.25  # an encoding this much likelier than another reading of the bytes is taken as certain
_PREAMBLE_LINES = 20
_SNIFFED_LINES, _SNIFFED_CHARACTERS, _EXAMINED_RECORDS = 100, 50_000, 200


class Dialect(Struct, frozen=True):
    encoding: str
    delimiter: str
    quote: str
    escape: str

    def count_quotes(self, text: str) -> int:
        """Those that open or close a field, or are doubled."""
        if self.escape:
            text = text.replace(self.escape * 2, "").replace(self.escape + self.quote, "")
        return text.count(self.quote) if self.quote else 0

    def records(self, lines: Iterable[str], strict: bool = False, padded: bool = False) -> "Reader":
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
            skipinitialspace=padded,
            strict=strict,
        )


class Layout(Struct, frozen=True):
    """`names` has an empty name for a column that the header leaves out."""

    dialect: Dialect
    names: tuple[str, ...]
    lines_above: int  # the header
    lines_before_data: int
    is_padded: bool  # a space follows each delimiter
    quotes_everything: bool  # so that "" is the only way it has to write NULL


class _Record(NamedTuple):
    cells: list[str]
    first_line: int
    last_line: int

    @property
    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]

    @property
    def extent(self) -> int:
        return max(self.filled, default=-1) + 1


def find_dialect(head: bytes, file: str, options: ReadOptions, like: Dialect | None = None) -> Dialect:
    """The files of one table share a dialect, so a later one, which is `like` the first, needs no sniffing."""
    import clevercsv

    encoding = options.encoding or _find_encoding(head, file)
    if like:
        return replace(like, encoding=encoding)
    text = decode_head(head, encoding, file)
    lines = list(islice(io.StringIO(text, newline=""), max((options.header_row or 1) - 1, 0), None))
    sample = "".join(lines[:_SNIFFED_LINES])
    sample = sample[: sample.find("\n", _SNIFFED_CHARACTERS) + 1 or None][: 4 * _SNIFFED_CHARACTERS]
    declared = re.match(r'"?sep=(.)"?\s', text, re.IGNORECASE)  # Excel's hint
    delimiter = options.delimiter or (declared and declared[1])
    sniffed = clevercsv.Sniffer().sniff(sample.replace("\0", ""), [delimiter] if delimiter else list(",;\t|"))
    if not (sniffed or delimiter):
        raise SourceError(f"The separator of {file} is unclear; pass delimiter.")
    escape = "\\" if sniffed and sniffed.escapechar == "\\" and '\\"' in sample else ""
    return Dialect(
        encoding,
        delimiter or sniffed.delimiter or ",",
        '"' if options.quote is None else options.quote,
        escape if options.escape is None else options.escape,
    )


def _find_encoding(head: bytes, file: str) -> str:
    import chardet

    guesses = chardet.detect_all(
        head, ignore_threshold=True, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )
    close = [g["encoding"] for g in guesses if g["confidence"] * _CLEAR_LEAD >= guesses[0]["confidence"]]
    if not close[0]:
        raise SourceError(f"{file} does not look like text; if it is, pass encoding, such as utf-8.")
    if len({head.decode(encoding, "replace") for encoding in close if encoding}) > 1:
        raise SourceError(f"{file} could be in {' or '.join(filter(None, close[:3]))}; pass encoding.")
    if close[0] in _DOUBLE_BYTE and guesses[0]["confidence"] < 0.2:  # any two high bytes make a character there
        raise SourceError(f"{file} could be in {close[0]} or in a Western code page; pass encoding.")
    return "utf-8" if close[0] == "ascii" else close[0]


def decode_head(head: bytes, encoding: str, file: str) -> str:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(head).removeprefix("\ufeff")
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None


def wrong_encoding(file: str, encoding: str) -> SourceError:
    return SourceError(f"{file} is not all in {encoding}; pass encoding, such as cp1252 for Western Windows files.")


def find_layout(head: bytes, file: str, dialect: Dialect, options: ReadOptions) -> Layout | None:
    """None for a file with nothing in it."""
    lines = list(io.StringIO(decode_head(head, dialect.encoding, file), newline=""))
    if len(head) == HEAD_BYTES:
        lines.pop()  # perhaps cut short
    skip = options.skip_rows or 0
    above = skip if options.header_row == 0 else (options.header_row or 1) - 1
    records = list(islice(_records(lines, dialect, above), _EXAMINED_RECORDS))
    if not any(record.filled for record in records):
        if options.header_row and any(map(str.strip, lines)):
            raise SourceError(f"{file} has no header on line {options.header_row}; correct header_row.")
        return None
    if options.header_row == 0:
        width = len(next(record for record in records if record.filled).cells)
        return Layout(dialect, tuple(f"_c{i}" for i in range(width)), 0, skip, False, False)

    at = 0 if options.header_row else _find_header(records, file)
    header, body = records[at], [record for record in records[at + 1 :] if record.filled]
    if not header.filled:
        raise SourceError(f"Line {header.first_line} of {file} is empty; correct header_row.")
    if options.header_row is None:
        _refuse_doubtful_header(header, records[at + 1 :], file, check_next=options.skip_rows is None)
    later_cells = header.cells[1 : header.extent]
    is_padded = bool(later_cells) and all(re.match(r" \S", cell) for cell in later_cells) and header.cells[0][:1] != " "
    raw = "".join(lines[header.first_line - 1 : header.last_line])
    names = [name.strip() for name in next(dialect.records(io.StringIO(raw, newline=""), padded=is_padded))]
    if body and all(len(record.cells) == len(names) + 1 > record.extent for record in body):
        names.append("")  # a separator ends each row, but not the header
    quotes_everything = bool(dialect.quote) and raw.count(dialect.quote) >= 2 * len(header.filled)
    return Layout(dialect, tuple(names), header.first_line - 1, header.last_line + skip, is_padded, quotes_everything)


def _records(lines: list[str], dialect: Dialect, skipped: int) -> Iterator[_Record]:
    reader, first = dialect.records(lines[skipped:]), skipped + 1
    for cells in reader:
        yield _Record(cells, first, skipped + reader.line_num)
        first = skipped + reader.line_num + 1


def _find_header(records: list[_Record], file: str) -> int:
    """The first record that spans the table, if all above it are plainly titles."""
    filled = [record for record in records if record.filled]
    width = max(Counter(len(record.cells) for record in filled).items(), key=lambda item: item[::-1])[0]
    extent = max(record.extent for record in filled if len(record.cells) == width)
    at = next(position for position, record in enumerate(records) if record.extent >= extent)
    # With only text below, a title looks just like the header of a one-column file that has commas in it.
    has_figures = at > 0 and any(_typed_columns([record for record in records[at + 1 :] if record.filled], width))
    for record in reversed(records[:at]):
        if not record.filled:
            break  # a gap sets whatever is above it apart
        is_title = record.filled == [0] and has_figures
        if not (is_title or record.cells[0].lower().startswith(("#", "sep="))):
            raise SourceError(
                f"Line {record.first_line} of {file} has fewer fields than line {records[at].first_line}, so either"
                " may be the header; pass header_row, or delimiter."
            )
    return at


def _refuse_doubtful_header(header: _Record, below: list[_Record], file: str, check_next: bool) -> None:
    values = [cell.strip() for cell in header.cells if _is_typed([cell])]
    are_years = all(re.fullmatch(r"(19|20)\d\d", value) for value in values) and not _is_typed(header.cells[:1])
    if values and not (are_years and len(set(values)) > 1):
        raise SourceError(
            f"Line {header.first_line} of {file} holds the value {quotable(repr(values[0]))}, which looks like"
            " data; pass header_row with the header's line, or 0 if there is none."
        )
    for position, record in enumerate(below[:_PREAMBLE_LINES] if check_next else ()):
        is_set_apart = position > 0 and not below[position - 1].filled
        if not record.filled or not (position == 0 or is_set_apart) or any(_is_typed([cell]) for cell in record.cells):
            continue
        typed = list(_typed_columns(below[position + 1 :], len(record.cells)))
        labels = [cell for cell, is_typed in zip(record.cells, typed, strict=True) if is_typed and _is_label(cell)]
        if labels and (is_set_apart or sum(typed) > 1):
            raise SourceError(
                f"Line {record.first_line} of {file} looks like a header or a row of units; pass header_row with the"
                " header's line, skip_rows=1 to leave out the line under it, or skip_rows=0 if this is data."
            )


def _typed_columns(records: list[_Record], width: int) -> Iterator[bool]:
    rows = [record.cells for record in records if len(record.cells) == width]
    return (_is_typed([cells[position] for cells in rows]) for position in range(width))


def _is_typed(cells: list[str]) -> bool:
    """Whether the filled cells are all numbers, dates or booleans."""
    return has_one_type([cell for cell in cells if cell.strip()])


def _is_label(cell: str) -> bool:
    return bool(cell.strip()) and cell.strip().lower() not in ("na", "n/a", "null", "none", "?", "-", r"\n")
