"""How a CSV file is written: its encoding, delimiter and quoting, found from its first bytes."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from chardetng_py.detector import EncodingDetector
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.model.errors import SourceError
from spark_profiler.sources.csv.decorations import is_decoration
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

HEAD_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL_BYTE = re.compile(rb"[\x02-\x08\x0e-\x19]")
_DETECTED_BYTES = 1 << 17
# The detector uses the web's names, and on the web these stand for Windows' larger code pages.
_WINDOWS_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 100, 50_000


class CsvDialect(Struct, frozen=True):
    encoding: str
    delimiter: str
    quote: str
    escape: str
    has_bom: bool = False

    def count_quotes(self, text: str) -> int:
        """Count the quotes that open or close a field, or are doubled."""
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


def find_dialect(head: bytes, file: str, options: ReadOptions, like: CsvDialect | None = None) -> CsvDialect:
    """The files of one table share a dialect, so a later one, which is `like` the first, needs no sniffing."""
    import clevercsv

    encoding, has_bom = options.encoding or _find_encoding(head, file), head.startswith(_BYTE_ORDER_MARKS)
    if like:
        return replace(like, encoding=encoding, has_bom=has_bom)
    text = decode_head(head, encoding, file)
    sample = _sample(text, options)
    declared = re.match(r'"?sep=([ -~\t])"?\s', text, re.IGNORECASE)  # Excel's hint
    delimiter = options.delimiter or (declared[1] if declared else None)
    sniffed = clevercsv.Sniffer().sniff(sample, [delimiter] if delimiter else list(",;\t|")) if sample.strip() else None
    if sample.strip() and not (sniffed or delimiter):
        raise SourceError(f"The separator of {file} is unclear; pass delimiter.")
    delimiter = delimiter or (sniffed and sniffed.delimiter) or ","
    dialect = CsvDialect(encoding, delimiter, '"' if options.quote is None else options.quote, "", has_bom)
    if dialect.delimiter in (dialect.quote, options.escape):
        raise SourceError(f"The separator of {file} is also its quote or escape; pass delimiter, quote or escape.")
    if options.escape is not None:
        return replace(dialect, escape="" if options.escape == dialect.quote else options.escape)
    # A backslash before a quote may be plain text, as in "C:\temp\", so it escapes only if it has to.
    if sniffed and sniffed.escapechar == "\\" and '\\"' in sample and not _has_plain_backslashes(sample, dialect):
        return replace(dialect, escape="\\")
    return dialect


def _sample(text: str, options: ReadOptions) -> str:
    """The first lines from the header on, without those that a database's client draws."""
    first = max((options.header_row or 1) - 1, 0)
    lines = islice(io.StringIO(text, newline=""), first, first + _SNIFFED_LINES)
    sample = "".join(line for line in lines if not is_decoration(line)).replace("\0", "")
    return sample[: sample.find("\n", _SNIFFED_CHARACTERS) + 1 or None][: 4 * _SNIFFED_CHARACTERS]


def _has_plain_backslashes(sample: str, dialect: CsvDialect) -> bool:
    """Whether the sample is a well-formed table when backslashes are text."""
    try:
        widths = {len(cells) for cells in dialect.records(io.StringIO(sample, newline=""), strict=True)}
    except csv.Error:
        return False
    return len(widths - {0, 1}) <= 1


def _find_encoding(head: bytes, file: str) -> str:
    """Unicode shows in the first bytes. A code page is a guess, which is taken only if it is firm."""
    start = head[:_DETECTED_BYTES]
    if not head.startswith(_BYTE_ORDER_MARKS) and 20 * len(_CONTROL_BYTE.findall(start)) > len(start):
        raise SourceError(f"{file} does not look like text; if it is, pass encoding, such as utf-8.")
    unicode_form = json.detect_encoding(head)
    first_sign = None if head.isascii() else re.search(rb"[\x80-\xff]", head)
    if unicode_form != "utf-8" or not first_sign:
        return unicode_form
    sample, detector = head[: first_sign.end() + _DETECTED_BYTES], EncodingDetector()
    detector.feed(sample, last=len(sample) == len(head) < HEAD_BYTES)
    # A few accents fit several code pages, so the guess must also hold for a file that is known to be Western.
    guesses = (detector.guess(tld=region, allow_utf8=True) for region in (None, b"uk"))
    likeliest, western = (codecs.lookup(_WINDOWS_CODECS.get(guess, guess)).name for guess in guesses)
    if head.decode(likeliest, "replace") != head.decode(western, "replace"):
        raise SourceError(f"{file} could be in {likeliest} or {western}; pass encoding.")
    return likeliest


def decode_head(head: bytes, encoding: str, file: str) -> str:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(head).removeprefix("\ufeff")
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None


def wrong_encoding(file: str, encoding: str) -> SourceError:
    return SourceError(f"{file} is not all in {encoding}; pass encoding, such as cp1252 for Western Windows files.")
