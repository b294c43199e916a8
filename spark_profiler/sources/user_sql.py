"""A user's SQL expressions, made ready to run on a source's rows.

Three things may need an edit: columns that bad cells left as text, regexes that could stop Java, and stars, which
must not take in the columns that we add.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.expressions import unique_prefix
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.sql import tests_for_null
from spark_profiler.engine.sql_regexes import guard_regexes, safe_regex_tests
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sql import SqlEdit, apply_edits, parse_expression
from spark_profiler.sources.bad_cells import blank_edits, typed_value, value_edits
from spark_profiler.sources.inference import Inferences, TextBy


class PreparedSql(NamedTuple):
    """The `expressions` as they are to be run on `frame`, whose last columns were `added` for them."""

    frame: DataFrame
    expressions: list[str]
    added: list[str]


def prepare_sql(
    frame: DataFrame, inferences: Inferences, expressions: Sequence[str], always: bool = False
) -> PreparedSql:
    """Prepare expressions for a frame that has the table's columns, one for each inference, and then hidden ones.

    Args:
        always: Also give a type to the columns that the user listed in text_columns, or compares with text.
    """
    names = frame.columns[: len(inferences)]
    typed = _with_typed_values(frame, inferences, expressions, always)
    frame, expressions, matches = _with_regex_results(typed.frame, typed.expressions)
    if len(frame.columns) > len(names):
        expressions = [_without_stars(expression, names) for expression in expressions]
    return PreparedSql(frame, list(map(guard_regexes, expressions)), [*typed.added, *matches])


def _with_typed_values(
    frame: DataFrame, inferences: Inferences, expressions: Sequence[str], always: bool
) -> PreparedSql:
    """Where an expression computes with a column of text, it gets the value that the file's notation gives."""
    prefix, values = unique_prefix(), {}
    edits: dict[str, list[SqlEdit | None]] = {expression: [] for expression in expressions}
    for position, (name, inference) in enumerate(zip(frame.columns, inferences, strict=False)):
        if not (inference and inference.text_by):
            continue
        for expression, found in edits.items():
            if inference.null_words and tests_for_null(expression, name):
                raise SourceError(inference.null_question(name))
            if inference.text_by is TextBy.OPTION and not always:
                continue
            found += blank_edits(expression, name, inference)
            typed_name = f"{prefix}_{position}"
            uses = value_edits(expression, name, inference, typed_name, always)
            if uses and inference.reading:
                values[typed_name] = typed_value(F.col(f"c{position}"), inference.reading)
                found += uses
    if values:
        numbered = frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))
        frame = numbered.withColumns(values).toDF(*frame.columns, *values)
    return PreparedSql(frame, [apply_edits(one, edits[one]) for one in expressions], list(values))


def _with_regex_results(frame: DataFrame, expressions: Sequence[str]) -> PreparedSql:
    prefix, edited = unique_prefix(), []
    results: dict[str, Column] = {}
    for expression in expressions:
        edits = []
        for place, result in safe_regex_tests(expression):
            name = f"{prefix}_{len(results)}"
            results[name] = result.alias(name)
            # Any text contains the first regex, and none contains the second.
            edits.append(place._replace(sql=f"if({name}, '', '(?!)')"))
        edited.append(apply_edits(expression, edits))
    return PreparedSql(frame.select("*", *results.values()) if results else frame, edited, list(results))


def _without_stars(expression: str, names: Sequence[str]) -> str:
    """A star, as in hash(*), must stand for the table's columns and not for the hidden ones."""
    if "*" not in expression or not (tree := parse_expression(expression)):
        return expression
    from sqlglot import exp

    stars = (star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count | exp.Column))
    columns = ", ".join(map(quote_name, names))
    return apply_edits(expression, (SqlEdit.at(star, columns) for star in stars if not star.parent_select))
