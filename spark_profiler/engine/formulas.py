"""Text that a spreadsheet would run as a formula. In CSV it gets an apostrophe in front, which keeps it text.

The patterns mean the same to Python and to Java, and match the empty text before the cell's first character.
"""

import re

_BLANK = r"[\x00-\x20\x7f\x85\xa0\u1680\u180e\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff]"
_EQUALS = r"=\uff1d\ufe66"
_SIGNS = r"\-+@\uff0d\uff0b\uff20\ufe62\ufe63\ufe6b"
_BRACKET = r"[(\uff08]"
_END = r"(?![\s\S])"
_LETTER = r"[A-Za-z_\xc0-\u167f\u3040-\ud7ff\uff21-\uff3a\uff41-\uff5a]"
_CALL = rf"{_LETTER}[0-9.]*+{_BRACKET}"
# Prose has blanks before brackets too. So there a name counts only in capitals, or if its function reaches outside.
_OUTSIDE = "hyperlink|webservice|filterxml|import(?:data|feed|html|range|xml)|image|dde|rtd|exec|register"
_SPACED_CALL = rf"(?<![A-Za-z0-9])(?:[A-Z]{{2}}[A-Z0-9.]{{0,30}}+|(?i:{_OUTSIDE})){_BLANK}++{_BRACKET}"

RUNNABLE = (
    rf"\A(?={_BLANK}*+(?:[{_EQUALS}]|[{_SIGNS}][\s\S]*?(?:[|!\uff5c\uff01]|{_CALL})"
    rf"|[{_SIGNS}](?:[\s\S]*?[{_SIGNS}{_EQUALS}*/&^(,;<>])??{_BLANK}*+{_SPACED_CALL}))"
)
"""For data: any `=`, and a sign with a call, a link to a program (`|`) or one to another sheet (`!`) after it."""

FORMULA_LIKE = rf"\A(?![-+]?[0-9.,]++{_END})(?=[\t\r]|{_BLANK}*+[{_EQUALS}{_SIGNS}])"
"""For files that are meant to be opened in a spreadsheet: all that begins like a formula, except plain numbers."""

GUARD = rf"\A'(?=[\t\r]|{_BLANK}*+[{_EQUALS}{_SIGNS}])"
"""The apostrophe before a guarded cell."""

FOR_SPREADSHEET = "spark_profiler.for_spreadsheet"
"""The key in a column's metadata which says that its table is meant to be opened in a spreadsheet."""


def with_guard(text: str, pattern: str) -> str:
    return re.sub(pattern, "'", text)


def without_guard(cell: str) -> str:
    """The text that a guarded cell stands for."""
    return re.sub(GUARD, "", cell)
