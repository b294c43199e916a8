"""The lines that database clients and people put around a table: rules of dashes, counts of rows, and totals."""

import re
from collections.abc import Sequence

_RULE = re.compile(r"[ \t,;|+:]*[-=][-= \t,;|+:]*")
_TOTAL = re.compile(r"(?i)\W*((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|razem|итого|合计|合計)\W*$")
_FOOTER = re.compile(
    r"""
    \(\d[\d,.]*\ (rows?|row\(s\)|zeilen?|zeile\(n\)|lignes?|ligne\(s\)|filas?|righe|linhas?)(\ \w+(\(s\))?)?\)
    | (\d+|no)\ (rows?|row\(s\)|records?|record\(s\))\ (selected|affected|returned|in\ set)(\.|\ \([\d.,]+\ \w+\))?
    | completion\ time:\ \d.* | time:\ [\d.,]+\ ms.* | time\ taken:\ \d.* | elapsed:\ \d.*
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_rule(line: str) -> bool:
    """Whether the line is drawn with dashes, as `----+---` is."""
    return bool(_RULE.fullmatch(line.rstrip("\r\n")))


def is_footer(line: str) -> bool:
    """Whether the line is a client's own remark, such as `(3 rows affected)`."""
    return bool(_FOOTER.fullmatch(line.strip(' \t\r\n,;"')))


def is_total_row(filled_cells: Sequence[str]) -> bool:
    return len(filled_cells) > 1 and bool(_TOTAL.match(filled_cells[0]))


def is_fence(line: str) -> bool:
    """Whether the line opens or closes a block of code in Markdown."""
    return bool(re.fullmatch(r"```\w*\s*", line))


def is_decoration(line: str) -> bool:
    return is_footer(line) or is_fence(line) or (is_rule(line) and ("--" in line or "==" in line))


def underlines(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether these cells are as long as a rule under these names would be. A lone dash may stand for no value."""
    if len(cells) != len(names):
        return len("".join(cells)) >= len("".join(names))
    lengths = [(len(cell.strip()), len(name)) for cell, name in zip(cells, names, strict=True) if name]
    return all(dashes >= min(letters, 3) for dashes, letters in lengths)
