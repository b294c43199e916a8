"""What can be told from a user's SQL expression. What cannot be parsed gets the careful answer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from spark_profiler.model.durations import to_micros
from spark_profiler.model.masks import mentions
from spark_profiler.model.sql import SqlEdit, apply_edits, name_parts, parse_expression

if TYPE_CHECKING:
    from sqlglot import exp


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Any function that is not listed may be a UDF, or may read the clock or the session.
_DETERMINISTIC_FUNCTIONS = _words("""
    abs add_months aggregate array array_contains array_join array_max array_min array_size arrays_overlap ascii
    bround btrim cardinality cast ceil ceiling char_length character_length coalesce concat concat_ws contains crc32
    date_add date_diff date_format date_part date_sub date_trunc dateadd datediff datepart day dayofmonth dayofweek
    dayofyear element_at endswith equal_null exists exp extract filter floor forall from_unixtime from_utc_timestamp
    get_json_object greatest hash hex hour if ifnull initcap instr isnan isnotnull isnull last_day lcase least left
    len length levenshtein ln locate log log10 log2 lower lpad ltrim make_date map_contains_key map_keys map_values
    md5 minute mod month months_between named_struct nanvl nullif nvl nvl2 octet_length pmod position pow power
    quarter regexp_count regexp_extract regexp_like regexp_replace regexp_substr repeat replace reverse right round
    rpad rtrim second sha1 sha2 sign signum size soundex split split_part sqrt startswith struct substr substring
    substring_index timestamp_micros timestamp_millis timestamp_seconds to_date to_number to_timestamp
    to_timestamp_ntz to_utc_timestamp transform translate trim trunc try_add try_cast try_divide try_element_at
    try_multiply try_subtract try_to_number try_to_timestamp typeof ucase unix_date unix_micros unix_millis unix_seconds
    upper weekday weekofyear xxhash64 year
""")
_TYPES = _words("bigint binary boolean char date decimal double float int numeric smallint string timestamp varchar")
_KEYWORDS_BEFORE_BRACKETS = _words("all and any between case div else from ilike in like not or regexp rlike then when")
# Spark calls these without brackets.
_SESSION_VALUES = _words("current_date current_time current_timestamp current_user localtimestamp session_user")
_CLOCK_NAMES = _words("current_date current_timestamp")
_CLOCK = re.compile(r"(?:(?P<date>current_date)|current_timestamp|now(?=\s*\())\b(?:\s*\(\s*\))?", re.IGNORECASE)
# Spark reads the clock when it casts one of these texts to a date or a timestamp.
_RELATIVE_DATES = _words("now today tomorrow yesterday")

# The next four hold the lower-case names of sqlglot's node classes, or Spark's name where sqlglot has no class.
_COMPUTING = _words("""
    add sub mul div intdiv mod neg gt gte lt lte between
    abs bround ceil exp floor greatest isnan least ln log pmod pow round sign sqrt
    avg max median min ordered sum
    try_add try_divide try_multiply try_subtract safeadd safedivide safemultiply safesubtract
    add_months addmonths dateadd datediff datetrunc day dayofmonth dayofweek dayofyear extract hour lastday minute
    month monthsbetween quarter second timestamptrunc timetostr tsordsadd weekday weekofyear year
""")
_EQUALITIES = _words("eq neq nullsafeeq nullsafeneq in")
_COMPARISONS = _EQUALITIES | _words("gt gte lt lte between like ilike regexplike is")
_NULL_TESTS = _words("is isnull isnotnull nullsafeeq nullsafeneq equal_null coalesce nvl2")
_LOGIC = _words("and or not paren")


def is_repeatable(expression: str) -> bool:
    """True only if it surely gives a row the same value every time: it reads no clock, random number, table or UDF."""
    if not expression.strip():
        return True
    from sqlglot import exp

    tree = parse_expression(expression)
    if tree is None or tree.find(exp.Select, exp.Table, exp.Values):
        return False
    for text in tree.find_all(exp.Literal, exp.RawString):
        if text.name.lower().strip().partition(" ")[0] in _RELATIVE_DATES:
            return False
    names, functions = _names_and_functions(expression)
    return not names & _SESSION_VALUES and functions <= _DETERMINISTIC_FUNCTIONS | _TYPES | _KEYWORDS_BEFORE_BRACKETS


def _names_and_functions(expression: str) -> tuple[set[str], set[str]]:
    """The names in it, and those of them that are called. They come from tokens, since the tree renames functions."""
    from sqlglot import TokenType, tokenize

    names, functions = set(), set()
    tokens = tokenize(f"(\n{expression}\n)", read="spark")
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_name = token.token_type is TokenType.IDENTIFIER or token.text.isidentifier()
        if not is_name or token.token_type in (TokenType.STRING, TokenType.RAW_STRING):
            continue
        name = token.text.lower()
        names.add(name)
        if after.token_type is TokenType.L_PAREN:
            # A function in a schema is a user's own, whatever its name.
            functions.add(f".{name}" if before.token_type is TokenType.DOT else name)
    return names, functions


def with_fixed_clock(expression: str, now: datetime, columns: Iterable[str]) -> str:
    """The expression with this time wherever it asks for the current one, so that every scan gets the same answer."""
    from sqlglot import tokenize

    if parse_expression(expression) is None or _CLOCK_NAMES & {name.casefold() for name in columns}:
        return expression
    instant, edits = f"timestamp_micros({to_micros(now)})", []
    for token in tokenize(expression, read="spark"):
        # A token starts at its quote, so neither a text nor a quoted name matches.
        found = _CLOCK.match(expression, token.start)
        if found and not expression[: token.start].rstrip().endswith("."):
            edits.append(SqlEdit(*found.span(), f"date({instant})" if found["date"] else instant))
    return apply_edits(expression, edits)


def names_only(expression: str, names: Iterable[str]) -> bool:
    """True only if every name in it is one of these columns. Any other may be a variable of the session."""
    if not expression.strip():
        return True
    from sqlglot import exp

    tree = parse_expression(expression)
    known = {name.casefold() for name in names}
    return tree is not None and all(name_parts(column)[0] in known for column in tree.find_all(exp.Column))


def tests_for_null(expression: str, name: str) -> bool:
    """Whether it asks if the column is NULL, or puts another value in place of its NULLs."""
    tree = parse_expression(expression)
    if tree is None:
        return mentions(expression, [name]) and any(word in expression.lower() for word in ("null", "coalesce", "nvl"))
    for test in tree.walk():
        # IS TRUE is no such test, and neither is the last argument of coalesce tested.
        if _kind(test) not in _NULL_TESTS or (test.key == "is" and test.expression.key != "null"):
            continue
        operands = list(test.iter_expressions())
        tested = operands[:-1] if test.key == "coalesce" else operands
        if any(any(references(operand, [name])) for operand in tested):
            return True
    return False


def counts_values_of(expression: str, name: str) -> bool:
    """Whether it counts the column's values, and so leaves out its NULLs."""
    from sqlglot import exp

    tree = parse_expression(expression)
    return tree is not None and any(any(references(count, [name])) for count in tree.find_all(exp.Count))


def is_computed_with(column: "exp.Column") -> bool:
    """Whether the expression around this reference takes the column for a number or a date."""
    # SQL that asks for the column's type deals with text itself.
    others = references(column.root(), [column.name])
    return _is_computed_with(column) and not any(_kind(other.parent) == "typeof" for other in others)


def _is_computed_with(value: Any) -> bool:
    user = value.parent
    if user is None:
        return False
    if _kind(user) in _COMPUTING:
        return True
    if _is_cast(user):
        return _is_number_or_date(user)
    if user.key in _EQUALITIES or user.key in ("coalesce", "nullif"):
        others = [operand for operand in user.iter_expressions() if operand is not value]
        if any(map(_is_number_or_date, others)):
            return True
    return _passes_on(user, value) and _is_computed_with(user)


def _passes_on(user: Any, value: Any) -> bool:
    """Whether the value may become the result of the expression that uses it."""
    if user.key in ("if", "case"):
        return value.arg_key in ("true", "false", "ifs", "default")
    if user.key in ("tsordstodate", "timestrtotime"):  # sqlglot wraps these around the arguments of date functions.
        return not user.args.get("format")
    return user.key in ("paren", "coalesce", "nullif")


def _is_number_or_date(node: Any) -> bool:
    node = node.unnest()
    if _is_cast(node):  # DATE '2026-01-31' is a cast too.
        return not node.to.is_type("text", "varchar", "char", "binary", "varbinary")
    return node.is_number or _kind(node) in _COMPUTING or node.key in ("currentdate", "currenttimestamp")


def only_compares(condition: str, texts: Sequence[str], others: Sequence[str]) -> bool:
    """Whether these columns are merely compared with constants, in which no value of theirs can fail.

    A column of `texts` must meet text, since anything else makes Spark cast the column.
    """
    from sqlglot import exp

    tree = parse_expression(condition)
    if tree is None or tree.find(exp.Star, exp.Select):
        return False
    text_names = {name.casefold() for name in texts}
    known = text_names | {name.casefold() for name in others}
    for column in tree.find_all(exp.Column):
        if mentions(column.sql("spark"), [*texts, *others]):
            name = ".".join(name_parts(column))
            if name not in known or not _is_compared_with_constants(column, is_text=name in text_names):
                return False
    return True


def _is_compared_with_constants(column: Any, is_text: bool) -> bool:
    comparison = column.parent
    if comparison.key not in _COMPARISONS:
        return False
    if comparison.key in ("like", "ilike", "regexplike") and column is not comparison.this:
        return False  # A value that is used as a pattern may be a malformed one.
    operands = [operand for operand in comparison.iter_expressions() if operand is not column]
    if not all(_is_constant(operand, is_text) for operand in operands):
        return False
    above = comparison.parent
    while above is not None and above.key in _LOGIC:
        above = above.parent
    return above is None


def _is_constant(node: Any, is_text: bool) -> bool:
    if node.is_string or node.key in ("rawstring", "null"):
        return True
    if is_text:
        return False
    return node.is_number or node.key == "boolean" or (_is_cast(node) and node.this.key == "literal")


def references(tree: Any, names: Iterable[str]) -> Iterator["exp.Column"]:
    from sqlglot import exp

    wanted = {name.casefold() for name in names}
    return (column for column in tree.find_all(exp.Column) if name_parts(column)[-1] in wanted)


def _is_cast(node: Any) -> bool:
    """sqlglot reads Spark's CAST as a cast that may give NULL, and marks only TRY_CAST as safe."""
    return node.key in ("cast", "trycast") and not node.args.get("safe")


def _kind(node: Any) -> str:
    return node.name.lower() if node.key == "anonymous" else node.key
