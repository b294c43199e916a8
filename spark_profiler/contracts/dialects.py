"""How each engine spells names, texts and regexes. A user's name or value enters exported SQL only through these."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from itertools import count

from spark_profiler.contracts import user_sql
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.regexes import for_re2
from spark_profiler.engine.names import quote_name

# Spark would replace ${name}, scripts are split at semicolons, and readers of ODCS fill in {object} and its like.
_UNSAFE_IN_SPARK = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029;]|\$(?=\{)|\{(?=object|table|property|column)")
_UNSAFE_IN_DBT = re.compile(r"([\x00-\x1f']|\$(?=\{)|\{(?=[{%#]))")


class Dialect(ABC):
    title: str
    text_type: str
    """What `typeof` says of text."""
    instant_type: str
    """A timestamp with a time zone, as `typeof` and casts call it."""
    local_type: str
    """A timestamp without one."""

    def name(self, parts: Sequence[str]) -> str:
        """A column, a struct's field or a table. A part has quotes only if it needs them."""
        return ".".join(part if is_plain_name(part) else self._quote(part) for part in parts)

    @abstractmethod
    def _quote(self, name: str) -> str: ...

    @abstractmethod
    def text(self, text: str) -> str:
        """A constant."""

    @abstractmethod
    def any_length(self, value: str, of_text: str) -> str:
        """The elements of an array or a map, the bytes of a binary value, or else `of_text`. It suits every type."""

    @abstractmethod
    def matches(self, text: str, regex: str) -> str:
        """Whether all of the text matches a regex in Java's syntax."""

    @abstractmethod
    def size(self, value: str, is_map: bool) -> str:
        """The number of elements in an array or a map."""

    @abstractmethod
    def seconds(self, instant: str) -> str:
        """The seconds since 1970."""

    @abstractmethod
    def expression(self, sql: str) -> str:
        """A user's Spark SQL, on one line."""


class Spark(Dialect):
    title, text_type, instant_type, local_type = "Spark", "string", "timestamp", "timestamp_ntz"

    def _quote(self, name: str) -> str:
        if re.search(r"\$\{|\{(object|table|property|column)\}", name):
            raise InexpressibleError(f"a part of the name {name!r} would be taken for a variable")
        return quote_name(name)

    def text(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace("'", "\\'")
        return "'" + _UNSAFE_IN_SPARK.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"

    def any_length(self, value: str, of_text: str) -> str:
        json = f"get_json_object(to_json(named_struct('v', {value})), '$.v')"
        return (
            f"CASE substr(typeof({value}), 1, 3) WHEN 'arr' THEN json_array_length({json})"
            f" WHEN 'map' THEN CASE WHEN {value} IS NOT NULL THEN size(json_object_keys({json})) END"
            f" WHEN 'bin' THEN octet_length(CAST({value} AS STRING)) ELSE {of_text} END"
        )

    def matches(self, text: str, regex: str) -> str:
        whole = rf"\A(?:{regex})\z"
        return f"{text} RLIKE {self.text(whole)}"

    def size(self, value: str, is_map: bool) -> str:
        return f"size({value})"

    def seconds(self, instant: str) -> str:
        return f"unix_seconds({instant})"

    def expression(self, sql: str) -> str:
        return user_sql.for_spark(sql, self.text)


class SparkInDbt(Spark):
    def text(self, text: str) -> str:
        return _text_for_dbt(text)


class DuckDbInDbt(Dialect):
    title, text_type, instant_type, local_type = "DuckDB", "VARCHAR", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP"

    def _quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def text(self, text: str) -> str:
        return _text_for_dbt(text)

    def any_length(self, value: str, of_text: str) -> str:
        return (
            f"CASE WHEN typeof({value}) LIKE '%]' THEN json_array_length(to_json({value}))"
            f" WHEN typeof({value}) LIKE 'MAP%' THEN len(json_keys(to_json({value})))"
            f" WHEN typeof({value}) = 'BLOB' THEN octet_length(try_cast({value} AS BLOB)) ELSE {of_text} END"
        )

    def matches(self, text: str, regex: str) -> str:
        return f"regexp_full_match({text}, {self.text(for_re2(regex))})"

    def size(self, value: str, is_map: bool) -> str:
        return f"cardinality({value})" if is_map else f"len({value})"

    def seconds(self, instant: str) -> str:
        return f"epoch({instant})"

    def expression(self, sql: str) -> str:
        return user_sql.for_duckdb(sql, self.text, is_plain_name)


def _text_for_dbt(text: str) -> str:
    """A constant that both engines read alike, and that Jinja leaves as it is.

    dbt pastes a test's settings into a Jinja string without escaping their backslashes, so there must be none.
    """
    if "\\" in text:
        stand_in = next(mark for mark in map(chr, count(ord("~"))) if mark.isprintable() and mark not in text)
        without_backslashes = _text_for_dbt(text.replace("\\", stand_in))
        return f"replace({without_backslashes}, '{stand_in}', chr(92))"
    pieces = _UNSAFE_IN_DBT.split(text)
    if len(pieces) == 1:
        return f"'{text}'"
    constants = (f"chr({ord(piece)})" if place % 2 else f"'{piece}'" for place, piece in enumerate(pieces) if piece)
    return f"({' || '.join(constants)})"


def is_plain_name(name: str) -> bool:
    """Whether both engines take it for a name without quotes."""
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)) and name.lower() not in _keywords()


@cache
def _keywords() -> frozenset[str]:
    from sqlglot import Dialect as Grammar

    duckdb, spark = Grammar.get_or_raise("duckdb"), Grammar.get_or_raise("spark")
    words = {*duckdb.generator_class.RESERVED_KEYWORDS, *duckdb.tokenizer_class.KEYWORDS}
    words |= {*spark.tokenizer_class.KEYWORDS, "at", "by", "collation", "freeze", "lambda", "unpack", "verbose"}
    return frozenset(word.lower() for word in words)
