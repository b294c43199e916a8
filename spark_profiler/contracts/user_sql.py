"""A user's Spark SQL expression, as it is written into an export."""

import re
from collections.abc import Callable
from typing import Any

from spark_profiler.contracts.duckdb_numbers import calculate_as_spark
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.regexes import for_re2, whole_text_regex
from spark_profiler.model.sql import parse_expression

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)"
_PART = re.compile(
    rf"""(?P<gap>(?:\s|--[^\n]*|/\*.*?\*/)+)
    |(?P<raw>(?<!\w)[rR](?:'[^']*'|"[^"]*"))
    |(?P<text>'(?:[^'\\]|{_ESCAPE})*'|"(?:[^"\\]|{_ESCAPE})*")
    |`[^`]*`""",
    re.DOTALL | re.VERBOSE,
)
_CONTROLS = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": r"\%", "_": r"\_"}
# These are sqlglot's names for the parts of SQL that mean the same in DuckDB once it has translated them.
_PORTABLE_WORDS = """
    paren column identifier literal boolean null star var datatype datatypeparam interval cast trycast
    and or not is in between eq neq gt gte lt lte nullsafeeq nullsafeneq like ilike regexplike
    case if coalesce nullif greatest least
    add sub mul div mod neg abs ceil floor round sign isnan
    concat dpipe contains startswith endswith length lower upper trim left right substring
    currentdate currenttimestamp date tsordstodate tsordsadd datediff year month day hour minute
    count countif sum avg min max stddev stddevpop stddevsamp distinct filter where
"""
_PORTABLE = frozenset(_PORTABLE_WORDS.split())


def for_spark(sql: str, constant: Callable[[str], str]) -> str:
    """The user's own words, without comments or line breaks. `constant` writes each text anew."""
    if parse_expression(sql) is None:
        raise InexpressibleError("its SQL is not one expression whose meaning is certain")

    def rewrite(found: re.Match[str]) -> str:
        if found["gap"]:
            return " "
        if found["raw"]:
            return constant(found["raw"][2:-1])
        if not found["text"]:
            return found[0]
        if sql[found.end() : found.end() + 1] == found[0][-1]:
            raise InexpressibleError("versions of Spark differ on a doubled quote in a text, so put a backslash first")
        return constant(_unescape(found["text"][1:-1]))

    return _PART.sub(rewrite, sql).strip()


def without_quoted(sql: str) -> str:
    """The SQL with nothing between its quotes."""
    return _PART.sub(lambda found: " " if found["gap"] else "''", sql)


def _unescape(body: str) -> str:
    """The text that Spark reads between plain quotes. sqlglot keeps some escapes that Spark resolves."""

    def character(escape: re.Match[str]) -> str:
        code = escape[0][1:]
        if len(code) == 1:
            return _CONTROLS.get(code, code)
        return chr(int(code[1:], 16) if code[0] in "uU" else int(code, 8))

    text = re.sub(_ESCAPE, character, body, flags=re.DOTALL)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def for_duckdb(sql: str, constant: Callable[[str], str], is_plain_name: Callable[[str], bool]) -> str:
    from sqlglot import ErrorLevel, exp
    from sqlglot.errors import SqlglotError

    parsed = parse_expression(for_spark(sql, lambda text: "'" + re.sub(r"[\\']", r"\\\g<0>", text) + "'"))
    if parsed is None:
        raise InexpressibleError("its SQL is not one expression whose meaning is certain")
    tree = parsed.copy()
    check_portable(tree, _is_portable, "spark")
    for node in reversed(list(tree.walk())):  # The parts of a node come before it.
        if isinstance(node, exp.Identifier):
            node.set("quoted", not is_plain_name(node.name))
        elif isinstance(node, exp.RegexpLike):
            regex = exp.var(constant(for_re2(whole_text_regex(node.expression.name))))
            node.replace(exp.Anonymous(this="regexp_full_match", expressions=[node.this, regex]))
        elif isinstance(node, exp.CountIf):  # DuckDB's own is NULL where Spark's is 0.
            node.replace(exp.Count(this=exp.Case().when(node.this, "1")))
        elif isinstance(node, exp.IsNan):  # In Spark it is false for NULL.
            node.replace(exp.Coalesce(this=node.copy(), expressions=[exp.false()]))
        elif isinstance(node, exp.Trim) and not node.expression:  # DuckDB would trim other spaces too.
            node.set("expression", exp.Literal.string(" "))
        elif isinstance(node, exp.Div):  # DuckDB would divide by zero, and get infinity.
            node.set("safe", True)
        elif node.is_string and not _is_regex(node) and constant(node.name) != f"'{node.name}'":
            node.replace(exp.var(constant(node.name)))
    calculate_as_spark(tree)
    try:
        return tree.this.sql("duckdb", unsupported_level=ErrorLevel.RAISE)
    except SqlglotError:
        raise InexpressibleError("its SQL has no translation") from None


def _is_regex(node: Any) -> bool:
    return node.parent.key == "regexplike" and node.arg_key == "expression"


def check_portable(tree: Any, is_portable: Callable[[Any], bool], dialect: str) -> None:
    """Refuse SQL in this dialect that might mean something else in another engine."""
    for node in tree.walk():
        if not is_portable(node):
            raise InexpressibleError(f"{node.sql(dialect):.60} has no translation that surely means the same")


def _is_portable(node: Any) -> bool:
    match node.key:
        case "cast" | "trycast":  # Spark cuts a fraction off to make an integer, and others round it.
            return not node.to.is_type("tinyint", "smallint", "int", "bigint", "boolean")
        case "like" | "ilike":  # Only some engines take a backslash in the pattern for an escape.
            return node.expression.is_string and "\\" not in node.expression.name
        case "datediff":  # With a unit, Spark counts whole units, and DuckDB the boundaries that are crossed.
            return not node.args.get("unit")
        case "regexplike":
            return node.expression.is_string
        case "substring":
            return all(_is_positive(node.args[part]) for part in ("start", "length") if node.args.get(part))
        case "left" | "right":
            return _is_positive(node.expression)
        case "distinct":
            return len(node.expressions) == 1
    return node.key in _PORTABLE


def _is_positive(node: Any) -> bool:
    return node.key == "literal" and node.name.isdigit() and int(node.name) > 0


def check_of_one_row(sql: str) -> None:
    """Refuse a condition that depends on more than its row and the clock."""
    from sqlglot import exp

    tree = parse_expression(sql)
    if tree is not None and tree.find(exp.Select, exp.Window, exp.Rand, exp.Randn, exp.Uuid):
        raise InexpressibleError("its SQL has a subquery, a window or a random value")
