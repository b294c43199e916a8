"""A user's Spark SQL expression as a syntax tree, and the columns that it names."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sqlglot import exp


_OPENING = "(\n"  # An expression is parsed in brackets, and a comment in it ends with its line.


class SqlEdit(NamedTuple):
    """New SQL for the characters from `start` up to `end` of an expression."""

    start: int
    end: int
    sql: str = ""

    @classmethod
    def at(cls, node: "exp.Expr", sql: str = "") -> "SqlEdit | None":
        """The edit that replaces a name or a constant, if the parser noted where that stands."""
        places = [part.meta for part in node.walk() if "start" in part.meta]
        if not places:
            return None
        start, last = min(place["start"] for place in places), max(place["end"] for place in places)
        return cls(start - len(_OPENING), last + 1 - len(_OPENING), sql)


def apply_edits(expression: str, edits: Iterable[SqlEdit | None]) -> str:
    """Editing the user's own text keeps every part that the parser might print otherwise."""
    for start, end, sql in sorted(filter(None, edits), reverse=True):
        expression = expression[:start] + sql + expression[end:]
    return expression


def text_constant(text: str) -> str:
    """SQL for any text. In hexadecimal it needs no escaping, whatever the session's settings."""
    return f"string(X'{text.encode().hex()}')"


@lru_cache(maxsize=1024)
def parse_expression(sql: str) -> "exp.Condition | None":
    """The tree of one expression, or None if its meaning is not certain. Callers treat None as unsafe."""
    # Importing sqlglot takes a tenth of a second, and most runs have no SQL.
    import sqlglot
    from sqlglot import exp

    # Spark replaces ${name} with a setting before it parses, even inside quotes.
    if "${" in sql:
        return None
    try:
        tree = sqlglot.parse_one(f"{_OPENING}{sql}\n)", read="spark")
    except Exception:  # On unusual SQL the parser also fails with errors that are not its own.
        return None
    if not isinstance(tree, exp.Paren) or tree.find(exp.Alias, exp.Placeholder, exp.Parameter):
        return None
    # IDENTIFIER('a' || 'b') names a column that the tree does not show.
    if any(call.name.lower() == "identifier" for call in tree.find_all(exp.Anonymous)):
        return None
    return tree


def name_parts(column: "exp.Column") -> list[str]:
    """The parts of a dotted name in lower case, since Spark ignores case by default."""
    return [part.name.casefold() for part in column.parts]


def names_in(sql: str) -> set[str] | None:
    """Every column, field and qualifier that it names, in lower case. None means that it may read any column."""
    if not sql.strip():
        return set()
    from sqlglot import exp

    tree = parse_expression(sql)
    if tree is None or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        return None
    return {identifier.name.casefold() for identifier in tree.find_all(exp.Identifier)}
