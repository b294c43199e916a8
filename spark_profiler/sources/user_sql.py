"""Users' SQL on CSV columns that are text, although most of their cells are numbers or dates.

One bad cell leaves a column as text, in which SQL would find 30 less than 4, and would not know 31.01.2026 for a date.
So wherever an expression computes with such a column, it gets the value that the file's notation gives. On the bad
cell, and only there, it fails. An RLIKE that could stop Java is answered by an added column in the same way.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.sql import is_computed_with, references, tests_for_null
from spark_profiler.engine.sql_regexes import risky_regex_tests
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sql import parse_expression
from spark_profiler.parsing.readings import MARKS
from spark_profiler.sources.bad_cells import comparable_value, typed_value
from spark_profiler.sources.raw_text import Inference, Inferences, TextBy

__all__ = ["PreparedSql", "comparable_value", "prepare_sql", "typed_value"]

_OPENING = len("(\n")  # The parser gets the expression in brackets.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_TEXT_TYPES = ("text", "varchar", "char", "binary", "varbinary", "boolean")


class PreparedSql(NamedTuple):
    """The `expressions` as they are to be run on `frame`, whose last columns are the `added` typed values."""

    frame: DataFrame
    expressions: list[str]
    added: list[str]


class _Edit(NamedTuple):
    start: int
    end: int
    sql: str


def prepare_sql(frame: DataFrame, origins: Inferences, expressions: Sequence[str], always: bool = False) -> PreparedSql:
    """Prepare expressions for a frame that has the table's columns, one for each origin, and then hidden ones.

    Args:
        always: Also retype the columns that the user listed in text_columns, or compares with text.
    """
    names, prefix = frame.columns[: len(origins)], unique_prefix()
    edits, values = [list[_Edit]() for _ in expressions], {}
    for position, (name, origin) in enumerate(zip(names, origins, strict=True)):
        if origin and origin.null_words and any(tests_for_null(one, name) for one in expressions):
            raise SourceError(origin.null_question(name))
        if not (origin and origin.text_by) or (origin.text_by is TextBy.OPTION and not always):
            continue
        if origin.has_bad_cells:
            edits = [[*earlier, *_blank_edits(one, name)] for earlier, one in zip(edits, expressions, strict=True)]
        found = [_value_edits(one, name, origin, f"{prefix}_{position}", always) for one in expressions]
        if any(found) and (question := origin.question or origin.code_question):
            raise SourceError(question)
        if any(found) and origin.reading and origin.reading.type != "boolean":
            values[f"{prefix}_{position}"] = typed_value(F.col(f"c{position}"), origin.reading)
            edits = [[*earlier, *more] for earlier, more in zip(edits, found, strict=True)]
    if values:
        numbered = frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))
        frame = numbered.withColumns(values).toDF(*frame.columns, *values)
    matches: dict[str, Column] = {}
    for own, expression in zip(edits, expressions, strict=True):
        for test in risky_regex_tests(expression):
            matches[flag := f"{prefix}_match{len(matches)}"] = test.matches
            # Any text contains the first regex, and none contains the second.
            own.append(_Edit(test.start, test.end, f"if({flag}, '', '(?!)')"))
    if matches:
        frame = frame.select("*", *(match.alias(flag) for flag, match in matches.items()))
    if len(frame.columns) > len(names):
        for own, expression in zip(edits, expressions, strict=True):
            own += _star_edits(expression, names)
    return PreparedSql(frame, list(map(_edited, expressions, edits)), [*values, *matches])


def _blank_edits(expression: str, name: str) -> list[_Edit]:
    """A blank among numbers or dates is NULL, as it would be without the bad cell."""
    if "null" not in expression.lower() or not (tree := parse_expression(expression)):
        return []
    sql = f"if(trim({quote_name(name)}) = '', NULL, {quote_name(name)})"
    tested = (column for column in references(tree, [name]) if column.parent and column.parent.key == "is")
    places = (column.this.meta for column in tested if not column.table)
    return [_Edit(place["start"], place["end"], sql) for place in places if "start" in place]


def _value_edits(expression: str, name: str, origin: Inference, typed: str, always: bool) -> list[_Edit]:
    if name.casefold() not in expression.casefold().replace("``", "`") or not (tree := parse_expression(expression)):
        return []
    fault = f"Column {name!r} has a cell that is not a number or a date like the others; mend it, or use try_cast."
    failure = f"raise_error(string(X'{fault.encode().hex()}'))"  # In hexadecimal, a name needs no escaping.
    checked = f"if({typed} IS NULL AND trim({quote_name(name)}) != '', {failure}, {typed})"
    may_be_code = origin.has_bad_cells and origin.reading and origin.reading.format in MARKS and not always
    edits = []
    for column in references(tree, [name]):
        user, place = column.parent, column.this.meta
        if column.table or user is None or "start" not in place:
            continue
        # In zip >= '02110', text is meant. A plain number is no such sign, since a job's parameters come in quotes.
        texts = [operand.name for operand in user.iter_expressions() if operand.is_string]
        if (origin.code_question and texts) or (may_be_code and not all(map(_PLAIN_NUMBER.fullmatch, texts))):
            continue
        if is_computed_with(column):
            edits.append(_Edit(place["start"], place["end"], checked))
        elif origin.has_bad_cells and user.key == "trycast" and not user.args["to"].is_type(*_TEXT_TYPES):
            edits.append(_Edit(place["start"], place["end"], typed))
    return edits


def _star_edits(expression: str, names: Sequence[str]) -> list[_Edit]:
    """A star, as in hash(*), must stand for the table's columns and not for the hidden ones."""
    if "*" not in expression or not (tree := parse_expression(expression)):
        return []
    from sqlglot import exp

    return [
        _Edit(star.meta["start"], star.meta["end"], ", ".join(map(quote_name, names)))
        for star in tree.find_all(exp.Star)
        if "start" in star.meta and not (isinstance(star.parent, exp.Count | exp.Column) or star.parent_select)
    ]


def _edited(expression: str, edits: Sequence[_Edit]) -> str:
    for start, end, sql in sorted(edits, reverse=True):
        expression = expression[: start - _OPENING] + sql + expression[end + 1 - _OPENING :]
    return expression
