"""Which of a file's first records is its header. Nothing that looks like data is left out or taken for names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from spark_profiler.engine.withholding import quotable
from spark_profiler.model.errors import SourceError
from spark_profiler.model.values import STAND_INS
from spark_profiler.parsing.number_forms import meaning_of, words_in
from spark_profiler.parsing.readings import has_one_type
from spark_profiler.sources.csv.decorations import is_decoration

EXAMINED_RECORDS = 200

_EXAMINED_GAPS, _MOST_TITLE_LINES = 10, 5
_NO_VALUE = {"", *STAND_INS} - {"-999", "-9999"}
_COMMENT = re.compile(r"(?i)#(?!\d)|sep=")
_YEAR = re.compile(r"(19|20)\d\d")
_SHORT_CODE = re.compile(r"(?=.*[A-Z])[A-Z\d]{2,5}")
_UNIT = re.compile(r"[(\[].+[)\]]|[$€£¥%°]\w?|(?i:[kmcµ]?[gml]|lbs?|pcs|ms|sec|min|days|years|kwh?|km/h|m/s)")
_GROUP_NAME = re.compile(r"(?i)details|values|figures|measures|totals|general|amounts|results")
_TITLE = re.compile(r"(?i).* (report|export|list|summary)\b.*|(report|export|list|summary) (of|for|from) .*")
# What an export says about itself above the table, as in `Exported,2026-01-31` or `Owner:,Ann`.
_DETAIL_LABEL = re.compile(
    r"(?i).*:|(report|export(ed)?|generated|created|printed|prepared|extracted|downloaded|run|updated|by|author|"
    r"title|source|period|from|to|as of|date|time|filters?|user|account|company|currency|version)"
    r"( (on|at|by|for|date|time|name|title|period|range|number))?"
)
# Words that end the names of columns and seldom end values, besides those that `meaning_of` knows.
_NAME_WORD = re.compile(
    "name|title|label|description|desc|text|note|comment|remark|type|kind|category|class|group|status|number|num|"
    "date|day|month|year|time|period|born|country|state|region|province|county|city|town|place|location|address|iso|"
    "abbr|abbreviation|symbol|currency|language|item|product|part|stock|customer|client|user|person|company|carrier|"
    "department|email|colou?r|size|land|pays|pa[ií]s|nom|nombre|naam|bezeichnung"
)
_MOST_NAME_WORDS = 3
_EXCUSE = re.compile(r"(?i) *(no(?! of )|not|none|out of|see|to be) ")  # Such a cell stands where a value is missing.


class Record(NamedTuple):
    cells: list[str]
    first_line: int
    last_line: int

    @property
    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]

    @property
    def extent(self) -> int:
        """The number of cells up to the last one that is filled."""
        return max(self.filled, default=-1) + 1


def find_header(records: Sequence[Record], file: str) -> int:
    """The position of the header: the first record that spans the table, or an earlier one with unnamed columns."""
    table = [record for record in records if record.filled and not _is_remark(record)]
    table = table or [record for record in records if record.filled]
    width = max(Counter(len(record.cells) for record in table).items(), key=lambda item: item[::-1])[0]
    extent = max(record.extent for record in table if len(record.cells) == width)
    at = next(
        position
        for position, record in enumerate(records)
        if record.extent >= extent
        and (record in table or _is_commented_header(record, table[0], width))
        and not _is_title_with_commas(record, records[position + 1 :], extent)
    )
    for position, record in enumerate(records[:at]):
        if len(record.cells) == width and _is_header_with_gap(record, records[position + 1 : at], records[at:]):
            at = position
            break
    _refuse_rows_above(records[:at], records[at], records[at + 1 :], file)
    return at


def _is_remark(record: Record) -> bool:
    return bool(record.filled) and (bool(_COMMENT.match(record.cells[0])) or is_decoration(",".join(record.cells)))


def _is_commented_header(record: Record, first_row: Record, width: int) -> bool:
    """Some tools write `#id,name`, and some tables have a column called `#`."""
    is_sentence = _is_prose(record) and not _is_prose(first_row)
    return record.cells[0].startswith("#") and len(record.cells) == width and not is_sentence


def _is_title_with_commas(record: Record, below: Sequence[Record], extent: int) -> bool:
    """Whether a sentence that is set apart spans the table by chance, above a record that is plainly a header."""
    if not (_is_prose(record) and below and not below[0].filled):
        return False
    rest = [other for other in below if other.filled and not _is_remark(other)]
    return bool(rest) and rest[0].extent >= extent and any(_labelled_columns(rest[0], rest[1:]))


def _is_header_with_gap(record: Record, between: Sequence[Record], rest: Sequence[Record]) -> bool:
    """Whether a record that leaves the last columns unnamed is the header, and not `rest[0]`, which fills them."""
    spanning, below = rest[0], rest[1:]
    following = [*between, *rest]
    if not (record.filled and following[0].filled) or _is_remark(record) or _values_in(record):
        return False
    if len(record.filled) == 1:  # A title looks the same, but does not stand over a column of numbers.
        return any(_labelled_columns(record, following))
    if _values_in(spanning):
        return not (_is_detail(record) and _is_detail(following[0]))
    if any(_labelled_columns(spanning, below)) or _is_detail(record) or not all(other.filled for other in between):
        return False
    # All is text. A column that nobody named holds the odd remark; one that is always filled has its name below.
    return bool(between) or any(0 < other.extent <= record.extent for other in below)


def _refuse_rows_above(above: Sequence[Record], header: Record, below: Sequence[Record], file: str) -> None:
    """Only titles, comments and an export's details may be left out unasked."""
    blocks = [list(block) for is_filled, block in groupby(above, lambda record: bool(record.filled)) if is_filled]
    for block in blocks:
        lines = [record for record in block if not _is_remark(record)]
        if not lines:
            continue
        if block[-1] is above[-1]:
            # With only text below, a short line may be the header of a one-column file that has commas in it.
            is_plain = any(_typed_columns(below, header)) or all(_is_padded_title(line, header) for line in lines)
            is_preamble = is_plain and all(len(record.filled) == 1 for record in lines)
        else:
            is_preamble = all(len(record.filled) == 1 or _is_detail(record) or _is_prose(record) for record in lines)
        is_first_row = block[-1] is above[-1] and _is_sparse_row(lines[-1], header, below)
        if is_preamble and not (is_first_row or _looks_like_table(lines, header)):
            continue
        raise SourceError(
            f"Line {lines[0].first_line} of {file} fills fewer fields than line {header.first_line}, so either may be"
            " the header, or the file holds two tables; pass header_row (0 if there is no header) or delimiter, or save"
            " each table apart."
        )


def _is_padded_title(record: Record, header: Record) -> bool:
    """Whether it has the table's empty fields after it, as in a spreadsheet, and stands over names of columns."""
    is_name = _has_column_name(record) and " " not in "".join(record.cells)
    return len(record.cells) == len(header.cells) and _has_column_name(header) and not is_name


def _is_sparse_row(record: Record, header: Record, below: Sequence[Record]) -> bool:
    """Whether a supposed title, such as `Ann,,`, may be a row, since nothing proves the header under it."""
    is_title = _may_be_title(record) or _has_column_name(record) or len(record.cells[0].split()) > _MOST_NAME_WORDS
    if is_title or record.filled != [0] or len(record.cells) != len(header.cells) or _has_column_name(header):
        return False
    return sum(_labelled_columns(header, below)) < 2 and _has_case_of(header, below, [0])


def _has_case_of(record: Record, rows: Sequence[Record], positions: Iterable[int]) -> bool:
    """Whether these cells are in lower case just where some row's are."""
    alike = [row.cells for row in rows if row.filled and len(row.cells) == len(record.cells)]
    return all(record.cells[i].islower() in {cells[i].islower() for cells in alike} for i in positions)


def _has_column_name(record: Record) -> bool:
    """Whether some cell is plainly the name of a column, as `country` and `Unit Price` are."""
    names = (words_in(cell) for cell in record.cells if not _EXCUSE.match(cell))
    last_words = (words[-1] for words in names if 0 < len(words) <= _MOST_NAME_WORDS)
    return any(_NAME_WORD.fullmatch(word) or meaning_of(word) for word in last_words)


def _is_detail(record: Record) -> bool:
    return record.filled == [0, 1] and bool(_DETAIL_LABEL.fullmatch(record.cells[0].strip()))


def _is_prose(record: Record) -> bool:
    """Whether the record is a sentence with commas in it."""
    return record.extent > 1 and all(cell.startswith(" ") for cell in record.cells[1 : record.extent])


def _looks_like_table(lines: Sequence[Record], header: Record) -> bool:
    """Whether lines that could each be a title are, taken together, a narrow table."""
    first_cells = [record.cells[record.filled[0]].strip() for record in lines]
    names = {cell.strip().casefold() for cell in header.cells}
    sentences = sum(map(_is_prose, lines))
    return (
        (sentences > 0 and _is_prose(header))
        or (sentences > 1 and sentences == len(lines))
        or (len(lines) > 1 and first_cells[0].casefold() in names and not _is_detail(lines[1]))
        or sum(_is_typed([cell]) or _is_code(cell) for cell in first_cells) > 1
        or sum(not _is_detail(record) and " " not in cell for record, cell in zip(lines, first_cells, strict=True)) > 2
        or sum(not _is_detail(record) for record in lines) > _MOST_TITLE_LINES
    )


def refuse_data_as_header(header: Record, below: Sequence[Record], file: str) -> None:
    rows = [record.cells for record in below if record.filled and record.cells != header.cells]
    columns = [[cells[i].strip() for cells in rows if i < len(cells)] for i in range(len(header.cells))]
    pairs = [(cell.strip(), list(filter(None, column))) for cell, column in zip(header.cells, columns, strict=True)]
    values = _values_in(header) or [cell for cell, column in pairs if _is_year_among_years(cell, column)]
    if not values:
        # The first column often has no name, but elsewhere a gap over numbers may be a row's missing value.
        named = pairs if pairs[0][0] else pairs[1:]
        alike = [cell for cell, column in named if _is_like_its_column(cell, column)]
        if not _has_column_name(header):
            alike += [cell for cell, column in named if _resembles_its_column(cell, column)]
        # A word over a column of numbers shows a header, whatever the other names look like.
        labelled = _labelled_columns(header, below) if alike else []
        is_proven = any(is_label and cell not in alike for (cell, _), is_label in zip(pairs, labelled, strict=False))
        values = [] if is_proven else alike
    if values:
        raise SourceError(
            f"Line {header.first_line} of {file} holds the value {quotable(repr(values[0][:60]))}, which looks like"
            " data; pass header_row with the header's line, or 0 if there is none."
        )


def refuse_second_header(below: Sequence[Record], header: Record, file: str) -> None:
    """A row of words over columns of numbers is a header or a row of units."""
    names = [cell.strip() for cell in header.cells]
    starts = [i for i, record in enumerate(below) if record.filled and (i == 0 or not below[i - 1].filled)]
    for position in starts[:_EXAMINED_GAPS]:
        record = below[position]
        if any(_is_typed([cell]) for cell in record.cells):
            continue
        rest = below[position + 1 :]
        if position == 0:
            is_suspect = _is_second_header_row(record, header, rest)
        else:
            is_repeated = [cell.strip() for cell in record.cells] == names
            is_under_title = position == 1 and _may_be_title(header) and not _is_prose(record)
            is_suspect = not is_repeated and (is_under_title or _starts_another_table(record, below[:position], rest))
        if is_suspect:
            raise SourceError(
                f"Line {record.first_line} of {file} looks like a header or a row of units; pass header_row with the"
                " header's line, skip_rows=1 to leave out the line under it, or skip_rows=0 if this is data."
            )


def _starts_another_table(record: Record, above: Sequence[Record], below: Sequence[Record]) -> bool:
    """Whether a record after a gap names columns of numbers, or ends such a column for good."""
    is_label = _labelled_columns(record, below)
    if any(is_label):
        return not _is_row_with_bad_cell(record, is_label, above)
    rows = [other.cells for other in below if other.filled and len(other.cells) == len(record.cells)][:_EXAMINED_GAPS]
    ended = (position for position, has_ended in enumerate(_labelled_columns(record, above)) if has_ended)
    return bool(rows) and any(not any(_is_typed([cells[position]]) for cells in rows) for position in ended)


def _is_row_with_bad_cell(record: Record, is_label: Sequence[bool], above: Sequence[Record]) -> bool:
    """Whether it has one word in place of numbers, as `nut,none yet` has, and is otherwise like the rows above."""
    labels = {cell.strip() for cell, flag in zip(record.cells, is_label, strict=True) if flag}
    if len(labels) > 1 or _has_column_name(record):
        return False
    others = (position for position in record.filled if not is_label[position])
    return all(map(_EXCUSE.match, labels)) or _has_case_of(record, above, others)


def _is_second_header_row(record: Record, header: Record, rest: Sequence[Record]) -> bool:
    """One word in one column of numbers is as likely a bad cell, so it takes another sign."""
    cells, typed = [cell.strip() for cell in record.cells], _typed_columns(rest, record)
    labels = [cell for cell, is_label in zip(cells, _labelled_columns(record, rest), strict=True) if is_label]
    if labels:
        is_under_group_names = len(record.filled) > len(header.filled) + 1 or all(
            _GROUP_NAME.fullmatch(header.cells[position].strip()) for position in header.filled
        )
        # A bad row may repeat one word, such as `pending`, in all its columns of numbers.
        has_several_names = len(set(labels)) > 1
        return (
            has_several_names
            or is_under_group_names
            or any(meaning_of(cell) or _UNIT.fullmatch(cell) for cell in labels)
        )
    if len(cells) == 1:
        return header.cells[0].startswith("# ") and not _is_typed([cell for row in rest for cell in row.cells[:1]])
    # A row of units has a dash for each column of numbers that has no unit, and nothing for the others.
    has_other_dashes = any("-" in row.cells for row in rest)
    return not has_other_dashes and all(cells[i] == "-" and typed[i] for i in record.filled) and "" in cells


def _may_be_title(record: Record) -> bool:
    return _is_prose(record) or (record.filled == [0] and bool(_TITLE.fullmatch(record.cells[0])))


def _values_in(record: Record) -> list[str]:
    """The numbers, dates and booleans in a record, unless they are years that name the columns after the first."""
    values = [cell.strip() for cell in record.cells if _is_typed([cell])]
    are_years = all(map(_YEAR.fullmatch, values)) and not _is_typed(record.cells[:1])
    return [] if are_years and (len(set(values)) > 1 or _has_column_name(record)) else values


def _is_year_among_years(cell: str, column: Sequence[str]) -> bool:
    return len(column) > 1 and all(map(_YEAR.fullmatch, [cell, *column]))


def _is_like_its_column(cell: str, column: Sequence[str]) -> bool:
    """Whether a supposed name has the form of the codes below it, or keeps turning up among them."""
    if cell in ("NULL", r"\N"):
        return True
    if cell == "NA" or (cell.lower() in _NO_VALUE and not cell.isalpha()):  # A column may be called `missing`.
        return _is_typed(column)
    if not column:
        return _is_code(cell)
    if _YEAR.fullmatch(cell):
        return False
    if cell.isdigit() and len(cell) <= 2 and _is_typed(column):  # Months and hours name columns too.
        return all(len(value) == len(cell) for value in column)
    if form := _form(cell):
        return 2 * sum(_form(value) == form for value in column) >= len(column)
    return column.count(cell) > 1 and len(set(column)) > 1 and len(cell) > 1


def _resembles_its_column(cell: str, column: Sequence[str]) -> bool:
    """The weaker signs of a value: it is a code as long as those below it, ends as they do, or is one of them."""
    if len(cell) < 2 or not column:
        return False
    if _SHORT_CODE.fullmatch(cell):
        return all(_SHORT_CODE.fullmatch(value) and len(value) == len(cell) for value in column)
    *first_words, last_word = cell.split()
    if first_words and 2 * sum(value.endswith(f" {last_word}") for value in column) >= len(column):
        return True
    return cell in column and len(set(column)) > 1


def _form(cell: str) -> str:
    """What codes of one kind have in common. It is empty for plain words."""
    if re.fullmatch(r"\S+@\S+\.\w+", cell):
        return "mail address"
    if re.match(r"\w+://", cell):
        return "web address"
    if re.fullmatch(r"(?i)\{?[0-9a-f-]{16,}\}?", cell):
        return "hexadecimal"
    if re.fullmatch(r"#\w+", cell):
        return "tag"
    if re.match(r"\d+\w? +[^\W\d]", cell):
        return "street address"
    digits = len(re.findall(r"\d", cell))
    if not digits:
        return ""
    # Names such as col1 have a digit too, so with few digits the letters must be the same.
    return re.sub(r"\d+([.,]\d+)*", "9", re.sub(r"[^\W\d]+", "a", cell) if digits > 2 else cell)


def _is_code(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d{3}[\d\W]*", cell))


def _labelled_columns(record: Record, below: Sequence[Record]) -> list[bool]:
    """For each cell, whether it is a word over a column of numbers, dates or booleans."""
    is_word = (cell.strip().lower() not in _NO_VALUE and not _is_typed([cell]) for cell in record.cells)
    return [word and typed for word, typed in zip(is_word, _typed_columns(below, record), strict=True)]


def _typed_columns(records: Sequence[Record], like: Record) -> list[bool]:
    rows = [record.cells for record in records if len(record.cells) == len(like.cells) and not _is_remark(record)]
    return [_is_typed([cells[position] for cells in rows]) for position in range(len(like.cells))]


def _is_typed(cells: Sequence[str]) -> bool:
    """Whether the cells that hold a value are all numbers, dates or booleans."""
    values = [cell for cell in cells if cell.strip().lower() not in _NO_VALUE]
    return bool(values) and has_one_type(values)
