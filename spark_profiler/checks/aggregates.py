"""A user's SQL aggregates: which are valid, and how their values reach the driver exactly."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.columns import column_type
from spark_profiler.engine.expressions import in_brackets
from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.withholding import quotable
from spark_profiler.model.columns import DATETIMES
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import mentions
from spark_profiler.model.sql import parse_expression
from spark_profiler.model.values import Value, from_ticks
from spark_profiler.sources.source import Source
from spark_profiler.sources.user_sql import prepare_sql


class ResultForm(NamedTuple):
    """The `type` of an aggregate, and the SQL, around `{}`, in which it is collected.

    A time comes as its ticks since 1970. As a time it would be shifted to the driver's time zone, or be too early or
    too late for Python.
    """

    type: T.DataType
    template: str = "{}"

    def decode(self, collected: Value) -> Value:
        kind = column_type(self.type).kind
        return from_ticks(collected, kind) if collected is not None and kind in DATETIMES else collected


_FORMS = (
    ResultForm(T.DateType(), "unix_date({})"),
    ResultForm(T.TimestampType(), "unix_micros({})"),
    ResultForm(T.TimestampNTZType(), "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {})"),
    ResultForm(T.FloatType(), "double(string({}))"),  # It counts as the decimal that it prints as.
)


def result_forms(source: Source, aggregates: Mapping[str, str]) -> dict[str, ResultForm]:
    """The form of each rule's aggregate, by the rule's name. SQL that is not one number or time is refused."""
    if not aggregates:
        return {}
    prepared = prepare_sql(source.frame, source.inferences, list(aggregates.values()), always=True)
    by_name = dict(zip(aggregates, prepared.expressions, strict=True))
    try:
        types = _result_types(prepared.frame, prepared.expressions)
    except SPARK_ERRORS:  # To ask for each one takes longer, but tells which is at fault.
        types = [_result_type(prepared.frame, name, sql) for name, sql in by_name.items()]
    forms = {}
    for (name, sql), kind in zip(by_name.items(), types, strict=True):
        if not _has_aggregate(prepared.frame, sql):
            raise _not_an_aggregate(name)
        form = next((form for form in _FORMS if form.type == kind), None)
        if not (form or isinstance(kind, T.NumericType)):
            raise RequestError(
                f"{name}: the aggregate gives {kind.simpleString()}; write one that gives a number, a date or a time."
            )
        forms[name] = form or ResultForm(kind)
    return forms


def takes_filter(sql: str, text_columns: Sequence[str]) -> bool:
    """Whether a FILTER clause after it can pick its rows. It must be one call, whose arguments cannot fail.

    Spark may compute the arguments also in the rows that the clause leaves out. To read text as a number can fail.
    """
    from sqlglot import exp

    in_parentheses = parse_expression(sql)
    if in_parentheses is None or not isinstance(call := in_parentheses.this, exp.AggFunc):
        return False
    plain = exp.Column | exp.Identifier | exp.Star | exp.Distinct | exp.Literal
    if not all(node is call or isinstance(node, plain) for node in call.walk()):
        return False
    return isinstance(call, exp.Count) or not mentions(sql, text_columns)


def _result_types(frame: DataFrame, expressions: list[str]) -> list[T.DataType]:
    """Each must be one expression by itself, which is what makes it safe to put in brackets, and there one value."""
    alone = map(F.expr, expressions)
    in_arrays = (F.expr(f"array({in_brackets(sql)})") for sql in expressions)
    fields = frame.select(F.count("*"), *alone, *in_arrays).schema.fields
    return [field.dataType for field in fields[1 : len(expressions) + 1]]


def _result_type(frame: DataFrame, name: str, sql: str) -> T.DataType:
    try:
        return _result_types(frame, [sql])[0]
    except SPARK_ERRORS as error:
        if "MISSING_GROUP_BY" in str(error):
            raise _not_an_aggregate(name) from error
        raise RequestError(f"{name}: the aggregate is not valid: {quotable(summary(error))}") from error


def _has_aggregate(frame: DataFrame, sql: str) -> bool:
    """A constant is valid among aggregates too, but unlike them it may stand in a filter."""
    from sqlglot import exp

    tree = parse_expression(sql)
    if tree is not None and tree.find(exp.AggFunc) and not tree.find(exp.Window, exp.Select):
        return True
    try:
        frame.where(f"{in_brackets(sql)} IS NULL").schema  # noqa: B018 (Connect resolves names only when asked)
    except AnalysisException:
        return True
    return False


def _not_an_aggregate(name: str) -> RequestError:
    return RequestError(
        f"{name}: this is not an aggregate; put each column inside one, as in sum(amount), or use a condition."
    )
