"""What the names of columns and tables suggest. Only conventions are known here, never particular names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_WORD = re.compile(r"[A-Z]{2,}(?![^\W\dA-Z_])|[^\W\d_][^\W\dA-Z_]*")
_KEY_WORDS = ("id", "key", "code", "cd", "no", "nr", "nbr", "num", "number", "sk", "fk", "pk", "ref", "uuid", "guid")
_GLUED = re.compile(r"(.{3,}?)(id|key|code|num|number)$")
_POINTING = frozenset({"by", "to", "of", "via", "parent"})  # Such a word points to another row, as in created_by.
_TABLE_WORDS = frozenset(
    {"dim", "fact", "fct", "tbl", "tb", "t", "d", "f", "stg", "raw", "src", "ref", "lkp", "lookup"}
)
_GENERIC = frozenset({"", "name", "type", "date", "value", "status", "row", "index"})
_TAG_LETTERS, _LEAST_LETTERS = 3, 3


class Name(NamedTuple):
    """`stem` is what a column is about, without words such as "id". Numbered columns have no `meaning`."""

    stem: str = ""
    is_identifier: bool = False
    has_meaning: bool = False


def column_names(names: Sequence[str]) -> list[Name]:
    split = list(map(words_of, names))
    if len(split) > 1 and all(words == split[0] for words in split):
        return [Name()] * len(names)
    tags = {words[0] if len(words) > 1 else None for words in split}
    if len(split) > 1 and len(tags) == 1 and len(tag := tags.pop() or "") <= _TAG_LETTERS and tag:
        split = [words[1:] for words in split]  # Every column begins with the table's tag.
    return list(map(_name, split))


def table_stem(name: str) -> str:
    words = words_of(name.rpartition(".")[2])
    return _singular("".join([word for word in words if word not in _TABLE_WORDS] or words))


def affinity(column: Name, key: Name, table: str) -> float:
    """From 0 to about 1, how strongly a column's name points at a key of the table with this stem."""
    by_table = _likeness(column, table)
    by_key = 0.0 if key.stem in _GENERIC else 0.9 * _likeness(column, key.stem)
    return max(by_table, by_key) + 0.1 * min(by_table, by_key)


def names_table(column: Name, table: str) -> bool:
    """Whether it is named as this table's own identifier would be."""
    return column.is_identifier and (not column.stem or column.stem == table or _abbreviates(column.stem, table))


def _likeness(column: Name, target: str) -> float:
    stem = column.stem
    if stem and stem == target:
        return 1.0
    if min(len(stem), len(target)) < _LEAST_LETTERS:
        return 0.0
    if stem.endswith(target):  # The rest names a role, as in billing_address.
        return 0.85 if column.is_identifier else 0.5
    if column.is_identifier and stem not in _GENERIC and (target.endswith(stem) or _abbreviates(stem, target)):
        return 0.7
    return 0.5 if column.is_identifier and (target in stem or target.endswith(stem)) else 0.0


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long)
    return len(short) >= _LEAST_LETTERS and short[0] == long[:1] and all(letter in letters for letter in short)


def words_of(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _name(words: list[str]) -> Name:
    if words and words[-1] not in _KEY_WORDS and (glued := _GLUED.match(words[-1])):
        words = [*words[:-1], *glued.groups()]
    is_identifier = bool(words) and (words[-1] in _KEY_WORDS or words[0] in ("id", "fk", "pk"))
    about = [word for word in words if word not in _KEY_WORDS] if is_identifier else words
    return Name(_singular("".join(about)), is_identifier or bool(_POINTING & {*words[-1:], *words[:1]}), bool(words))


def _singular(word: str) -> str:
    """Not always a word, but the same for a singular and its plural."""
    word = re.sub(r"(?<=..[^su])s$|(?<=..[su]s)es$", "", word)
    return re.sub(r"(?<=..)(ie|y)$", "i", word).removesuffix("e") if word not in _GENERIC else word
