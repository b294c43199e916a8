"""From a filter's text to a condition on the files' columns.

Spark itself evaluates the constants, so escapes, time zones and intervals mean what they mean in the session. A column
is compared with a constant only where every version and mode of Spark casts the two to the same effect.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spark_profiler.engine.names import quote_name
from spark_profiler.engine.session import setting
from spark_profiler.engine.sort_keys import float_keys
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.filters.conditions import (
    ColumnComparison,
    Combination,
    ConstantComparison,
    Key,
    Membership,
    NullTest,
    RowFilter,
    TextMatch,
)
from spark_profiler.sources.direct.filters.parsing import (
    NAME,
    TEXT,
    Junction,
    ParsedPredicate,
    parse_filter,
    too_complex,
)
from spark_profiler.sources.direct.schema import ColumnPath, FileColumn, stored_columns
from spark_profiler.sources.direct.values import sent_type

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_CHANGES_MEANING = (
    "spark.sql.ansi.enforceReservedKeywords",
    "spark.sql.legacy.typeCoercion.datetimeToString.enabled",
    "spark.sql.parser.escapedStringLiterals",
    "spark.sql.parser.quotedRegexColumnNames",
)
# Like Spark in each of its queries, a run reads the clock once.
_CLOCK = re.compile(r"(?<![\w.`])(?:(?:current_date|current_timestamp)\b(?:\(\))?|now\(\))", re.IGNORECASE)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WHOLE_DIGITS = {"byte": 3, "tinyint": 3, "short": 5, "smallint": 5, "integer": 10, "int": 10, "long": 20, "bigint": 20}
_MOST_DIGITS, _MOST_CONSTANTS = 38, 5000

# By a column's type: the other types of constants that Spark casts to it, and SQL for the text of the cast value.
_CASTS = {
    "boolean": ((), "{}"),
    "string": ((), "hex(string({}))"),
    "float": (("double",), "try_cast({} AS double)"),
    "double": (("float", "string"), "try_cast({} AS double)"),
    "date": (("string",), "unix_date(try_cast({} AS date))"),
    "timestamp": (("string", "date"), "unix_micros(try_cast({} AS timestamp_ltz))"),
    "timestamp_ntz": (("string", "date"), "try_cast({} AS timestamp_ntz)"),
}
# Types and functions stand before a text or a bracket, or after AS. Units of time stand after a text or a number.
_UNIT = r"(?:\s+(?!as\b)\w+)?"
_NOT_NAMES = re.compile(
    rf"(?:\w+\s*)?(?:{TEXT}){_UNIT}|\bas\s+\w+|\w+\s*\(|\b\d[\w.]*{_UNIT}", re.IGNORECASE | re.DOTALL
)
_DOTTED_NAME = rf"(?:{NAME})(?:\s*\.\s*(?:{NAME}))*"
_NAME_OR_LITERAL = re.compile(rf"{_DOTTED_NAME}|-?\d[\w.]*|(?:\w+\s*)?(?:{TEXT})", re.DOTALL)
_LIKE_FUNCTIONS = {("", "%"): "starts_with", ("%", ""): "ends_with", ("%", "%"): "match_substring"}


class _Constant(NamedTuple):
    """Its type, its text, and the text of its value in the type of the column that it meets. NULL has no text."""

    type: str
    text: str | None
    cast: str | None


def compile_filter(frame: "DataFrame", filters: Sequence[str], columns: Mapping[ColumnPath, FileColumn]) -> RowFilter:
    """Return the condition of all the filters. Raises `DirectReadUnsupported` unless it is surely Spark's.

    `frame` has the table's columns, and `columns` are those that can be read directly.
    """
    if not all(is_repeatable(_CLOCK.sub("NULL", sql)) for sql in filters):
        raise DirectReadUnsupported("the filter may give a row another answer each time")
    parsed = Junction(True, tuple(map(parse_filter, filters)))
    for name in _CHANGES_MEANING:
        if (setting(frame.sparkSession, name) or "").lower() == "true":
            raise DirectReadUnsupported(f"{name} changes what a filter means")
    operands = {operand for predicate in parsed.predicates() for operand in predicate.operands}
    names = _Names(frame, columns)
    found = {operand: column for operand in sorted(operands) if (column := names.column_of(operand))}
    wanted: dict[tuple[str, str], None] = {}
    for predicate in parsed.predicates():
        first, *others = _column_first(predicate, found).operands
        wanted |= {(sql, found[first].type): None for sql in others if sql not in found}
    return _Binder(found, _evaluate(frame.sparkSession, list(wanted))).bind(parsed)


def cannot_fail(frame: "DataFrame", sql: str) -> bool:
    """Whether a valid condition surely raises no error on any row, and means the same with ANSI mode on or off."""
    try:
        # A computed constant may fail in one mode, and be NULL in the other.
        operands = (operand for predicate in parse_filter(sql).predicates() for operand in predicate.operands)
        if not all(map(_NAME_OR_LITERAL.fullmatch, operands)):
            return False
        compile_filter(frame, [sql], stored_columns(frame.schema.json(), (), "none"))
    except DirectReadUnsupported:
        return False
    return True


class _Names:
    """Resolves the names in a filter as Spark has done."""

    def __init__(self, frame: "DataFrame", columns: Mapping[ColumnPath, FileColumn]) -> None:
        self._frame, self._columns = frame, columns
        self._top_names = {name.lower() for name in frame.columns}
        ignores_case = (setting(frame.sparkSession, "spark.sql.caseSensitive") or "").lower() != "true"
        self._folded = {tuple(map(str.lower, path)): path for path in columns} if ignores_case else {}

    def column_of(self, operand: str) -> FileColumn | None:
        """Return the column that an operand is, or None if it is a constant."""
        if _CLOCK.search(operand) and self._top_names & {"current_date", "current_timestamp"}:
            raise too_complex()
        if operand.lower() in ("true", "false", "null") or _CLOCK.fullmatch(operand):
            return None
        if not re.fullmatch(_DOTTED_NAME, operand):
            # Any other word may be a column, or a variable that has changed since Spark analysed the filter.
            words = _NOT_NAMES.sub(" ", _CLOCK.sub("NULL", operand)).lower()
            if not set(re.findall(r"[\w`]+", words)) <= {"true", "false", "null", "interval"}:
                raise too_complex()
            return None
        parts = tuple(part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(NAME, operand))
        path = parts if parts in self._columns else self._folded.get(tuple(map(str.lower, parts)))
        if path is None or self._columns[path].depth or self._is_qualified(operand, path):
            raise DirectReadUnsupported("the filter names something that only Spark can read")
        return self._columns[path]

    def _is_qualified(self, operand: str, path: ColumnPath) -> bool:
        """In orders.id, Spark takes orders for the table, if that is its name, before it looks for a struct."""
        from pyspark.sql import functions as F

        if not self._top_names & set(map(str.lower, path[1:])):
            return False
        field = F.col(quote_name(path[0]))
        for name in path[1:]:
            field = field.getField(name)
        return not self._frame.select(F.expr(operand)).sameSemantics(self._frame.select(field))


def _column_first(predicate: ParsedPredicate, columns: Mapping[str, FileColumn]) -> ParsedPredicate:
    if predicate.operands[0] in columns:
        return predicate
    if predicate.operator in ("in", "like", "null") or predicate.operands[1] not in columns:
        raise too_complex()
    operator = _MIRRORED.get(predicate.operator, predicate.operator)
    return predicate._replace(operator=operator, operands=predicate.operands[::-1])


def _evaluate(spark: "SparkSession", wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], _Constant]:
    """Evaluate constants, each given by its SQL and the type of its column. A query on VALUES takes no Spark job."""
    from spark_profiler.engine.failures import SPARK_ERRORS

    if not wanted:
        return {}
    if len(wanted) > _MOST_CONSTANTS:
        raise DirectReadUnsupported(f"the filter has over {_MOST_CONSTANTS:,} constants")
    cells = []
    for sql, column_type in wanted:
        cast = _CASTS.get(column_type, ((), "{}"))[1].format(f"({sql})")
        cells.append(f"array(typeof(({sql})), hex(string(({sql}))), string({cast}))")
    try:
        ((rows,),) = spark.sql(f"SELECT array({', '.join(cells)}) FROM VALUES (0) AS one(` `)").collect()
    except SPARK_ERRORS:
        raise too_complex() from None
    return {
        key: _Constant(kind, text and bytes.fromhex(text).decode(errors="replace"), cast)
        for key, (kind, text, cast) in zip(wanted, rows, strict=True)
    }


class _Binder(NamedTuple):
    """`columns` go by their SQL, and `constants` by their SQL and the type of their column."""

    columns: Mapping[str, FileColumn]
    constants: Mapping[tuple[str, str], _Constant]

    def bind(self, parsed: ParsedPredicate | Junction) -> RowFilter:
        if isinstance(parsed, Junction):
            return Combination(parsed.needs_all, tuple(map(self.bind, parsed.parts)))
        operator, (first, *others), is_negated = _column_first(parsed, self.columns)
        column = self.columns[first]
        if operator == "null":
            return NullTest(column, is_negated)
        if any(sql in self.columns for sql in others):
            if operator in ("in", "like", "<=>"):
                raise too_complex()
            return _compare_columns(column, operator, self.columns[others[0]])
        constants = [self.constants[sql, column.type] for sql in others]
        _check_casts(column, constants, is_list=operator == "in")
        values = [_value(column, constant) for constant in constants if constant.text is not None]
        if operator == "<=>":
            if not values:
                return NullTest(column, is_negated)
            equality = _membership(column, values, is_negated)
            return Combination(False, (equality, NullTest(column, False))) if is_negated else equality
        if not values or (is_negated and len(values) < len(constants)):  # Nothing is known to differ from NULL.
            return _never(column)
        if operator == "like":
            return _like(column, values[0], is_negated)
        if operator in ("in", "=", "!="):
            return _membership(column, values, is_negated or operator == "!=")
        return _compare(column, operator, values[0])


def _check_casts(column: FileColumn, constants: Sequence[_Constant], is_list: bool) -> None:
    """Refuse constants for which Spark would round, or would cast the column to another type."""
    typed = [constant for constant in constants if constant.type != "void"]
    if _digits(column.type):
        # Spark casts a text to a whole number's type, or in ANSI mode to bigint. In a list, it may compare texts.
        texts = [str(one.text) for one in typed if one.type == "string" and column.type in _WHOLE_DIGITS]
        numbers = [digits for one in typed if (digits := _digits(one.type))]
        sizes = [*numbers, _digits(column.type) or (0, 0)]
        fits = (
            len(texts) + len(numbers) == len(typed)
            and all(_is_canonical_integer(text, column) for text in texts)
            and max(whole for whole, _ in sizes) + max(scale for _, scale in sizes) <= _MOST_DIGITS
        )
    else:
        fits = all(_is_cast_alike(column, constant, is_list) for constant in typed)
    if not fits or len({constant.type == "string" for constant in typed}) > 1:
        raise _other_type(column)


def _is_canonical_integer(text: str, column: FileColumn) -> bool:
    """Whether the column's type holds it, and prints it in just this way."""
    bits = {"byte": 8, "short": 16, "integer": 32, "long": 64}[column.type]
    return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text)) and abs(int(text)) < 2 ** (bits - 1)


def _is_cast_alike(column: FileColumn, constant: _Constant, is_list: bool) -> bool:
    if column.type not in _CASTS or (constant.cast is None and constant.text is not None):
        return False
    if constant.type == column.type:
        return True
    if constant.type == "string" and is_list:  # Unless ANSI mode is on, the column is cast to text.
        return column.type == "date" and bool(re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", constant.text or ""))
    if column.type == "float" and constant.type in _WHOLE_DIGITS:  # Unless ANSI mode is on, it is rounded to a float.
        return abs(int(constant.text or 0)) <= 2**24
    is_float_and_number = column.type in ("float", "double") and bool(_digits(constant.type))
    return is_float_and_number or constant.type in _CASTS[column.type][0]


def _digits(type_name: str) -> tuple[int, int] | None:
    """Return the digits before and after the point that Spark reckons for an exact number. Other types have none."""
    if found := re.fullmatch(r"decimal\((\d+),(\d+)\)", type_name):
        return int(found[1]) - int(found[2]), int(found[2])
    return (_WHOLE_DIGITS[type_name], 0) if type_name in _WHOLE_DIGITS else None


def _value(column: FileColumn, constant: _Constant) -> Key:
    """Return the key of a constant that is not NULL. An exact number may yet lie between the column's values."""
    text = constant.cast or ""
    match column.type:
        case "boolean":
            return text == "true"
        case "string":
            return bytes.fromhex(text)
        case "float" | "double":
            return int(float_keys(np.array([float(text)]))[0])
        case "date" | "timestamp":
            return int(text)
        case "timestamp_ntz":
            if not re.match(r"(?!0000)\d{4}-", text):
                raise _other_type(column)
            return (datetime.fromisoformat(text) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    return Decimal(text)


def _compare(column: FileColumn, operator: str, value: Key) -> RowFilter:
    """An exact number is moved to the nearest value of the column's type that gives the same rows."""
    if not isinstance(value, Decimal):
        return ConstantComparison(column, operator, value)
    if column.type in _WHOLE_DIGITS and not -(2**63) <= value <= 2**63 - 1:
        raise _other_type(column)  # Spark's answer is then true or false even for NULL.
    units = (math.ceil if operator in ("<", ">=") else math.floor)(_to_units(column, value))
    if (key := _from_units(column, units)) is not None:
        return ConstantComparison(column, operator, key)
    return NullTest(column, is_negated=True) if (units > 0) == operator.startswith("<") else _never(column)


def _membership(column: FileColumn, values: Iterable[Key], is_negated: bool) -> RowFilter:
    keys: list[Key] = []
    for value in values:
        if not isinstance(value, Decimal):
            keys.append(value)
        elif (units := _to_units(column, value)).denominator == 1 and (
            key := _from_units(column, int(units))
        ) is not None:
            keys.append(key)
    if len(keys) == 1:
        return ConstantComparison(column, "!=" if is_negated else "=", keys[0])
    return Membership(column, tuple(sorted(keys)), is_negated)


def _to_units(column: FileColumn, value: Decimal) -> Fraction:
    """Return the number in units of the column's last digit."""
    _, scale = _digits(column.type) or (0, 0)
    return Fraction(value) * 10**scale


def _from_units(column: FileColumn, units: int) -> Key | None:
    """Return the key of so many units of the column's last digit, or None if the column's Arrow type cannot hold it."""
    if column.type in _WHOLE_DIGITS:
        return units if -(2**63) <= units < 2**63 else None
    decimal = sent_type(column.type)
    return Decimal(f"{units}e-{decimal.scale}") if abs(units) < 10**decimal.precision else None


def _never(column: FileColumn) -> RowFilter:
    return Membership(column, (), is_negated=False)


def _like(column: FileColumn, pattern: Key, is_negated: bool) -> RowFilter:
    """For other patterns Spark decodes the text, in which invalid bytes then count as some number of characters."""
    found = (
        re.fullmatch(r"(%?)([^%_\\\ufffd]*)(%?)", pattern.decode(errors="replace"))
        if isinstance(pattern, bytes)
        else None
    )
    if not found:
        raise DirectReadUnsupported(
            "the filter has a LIKE that tests more than how a text begins, ends or what it holds"
        )
    if function := _LIKE_FUNCTIONS.get((found[1], found[3])):
        return TextMatch(column, function, found[2].encode(), is_negated)
    return _membership(column, [pattern], is_negated)


def _compare_columns(left: FileColumn, operator: str, right: FileColumn) -> RowFilter:
    both = {left.type, right.type}
    is_one_type = len(both) == 1 and (left.type in _CASTS or _digits(left.type))
    if not (is_one_type or both <= _WHOLE_DIGITS.keys() or both == {"float", "double"}):
        raise _other_type(left)
    return ColumnComparison(left, operator, right)


def _other_type(column: FileColumn) -> DirectReadUnsupported:
    return DirectReadUnsupported(
        f"the filter compares a column of type {column.type} in a way that needs Spark's casts"
    )
