"""Users' SQL expressions, evaluated so that an error stops one row and not the job.

Only in ANSI mode does Spark see errors at all: otherwise it gives NULL, or a number that has wrapped around.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.withholding import quotable
from spark_profiler.model.errors import RequestError, SetupError

_ANSI = "spark.sql.ansi.enabled"


def is_ansi(spark: SparkSession) -> bool:
    return str(spark.conf.get(_ANSI)).lower() == "true"


def unique_prefix() -> str:
    """Users' expressions need the table's own names, so ours must be unlike any."""
    return f"_{uuid.uuid4().hex}"


def any_of(flags: Sequence[Column]) -> Column:
    """As a balanced tree, since Spark walks expressions by recursion."""
    half = len(flags) // 2
    return any_of(flags[:half]) | any_of(flags[half:]) if half else flags[0]


def type_of(frame: DataFrame, expression: str, as_given: str | None = None) -> T.DataType:
    """It must be one expression, which is what makes it safe to put in brackets. Errors quote it `as_given`."""
    quoted = quotable(as_given or expression)
    try:
        fields = frame.select(F.expr(expression)).schema.fields
        frame.selectExpr("*", f"array({in_brackets(expression)})").schema  # noqa: B018 (refuses what changes the rows)
    except SPARK_ERRORS as error:
        raise RequestError(f"The expression {quoted} is not valid: {summary(error)}") from error
    if len(fields) != 1:
        raise RequestError(f"The expression {quoted} is not one value; name a column.")
    return fields[0].dataType


def in_brackets(expression: str) -> str:
    return f"(\n{expression}\n)"  # a comment ends with its line


def succeeds(expression: str) -> str:
    """SQL that is false where the expression raises an error.

    Spark has no TRY, but try_to_binary catches the errors of its argument too. The condition that the optimiser
    cannot see through keeps it from moving repeated parts of the expression outside.
    """
    evaluated = f"string(array({in_brackets(expression)}))"  # anything less that is asked of it, the optimiser may know
    guarded = f"CASE WHEN spark_partition_id() >= 0 THEN {evaluated} ELSE '' END"
    return f"try_to_binary({guarded}, 'utf-8') IS NOT NULL"


@contextmanager
def ansi_mode(spark: SparkSession) -> Iterator[Callable[[DataFrame, list[str]], DataFrame]]:
    """Yields a function that adds SQL expressions to a DataFrame's columns. Its results last until the block ends.

    The caller's settings are not ours to change, so without ANSI mode a second session analyses the SQL.
    """
    if is_ansi(spark):
        yield lambda frame, selected: frame.selectExpr("*", *selected)
        return
    with _strict_queries(spark) as query:
        yield lambda frame, selected: query(frame, ["*", *selected], ())


@contextmanager
def ansi_aggregates(frame: DataFrame, by: Sequence[str], aggregates: Sequence[str]) -> Iterator[DataFrame]:
    """Yields the columns `by` and the SQL aggregates of their groups, in which a sum that overflows is an error."""
    if is_ansi(frame.sparkSession):
        yield aggregated(frame, by, aggregates)
        return
    with _strict_queries(frame.sparkSession) as query:
        yield query(frame, [*by, *aggregates], by)


def aggregated(frame: DataFrame, by: Sequence[str], aggregates: Sequence[str]) -> DataFrame:
    return frame.groupBy(*by).agg(*map(F.expr, aggregates)) if by else frame.selectExpr(*aggregates)


@contextmanager
def _strict_queries(spark: SparkSession) -> Iterator[Callable[[DataFrame, Sequence[str], Sequence[str]], DataFrame]]:
    """Yields a function that selects from a DataFrame in ANSI mode, and groups by any columns that it is given."""
    strict = _second_session(spark)
    with ExitStack() as views:

        def shared(frame: DataFrame) -> str:
            name = f"spark_profiler_{uuid.uuid4().hex}"
            frame.createGlobalTempView(name)
            views.callback(spark.catalog.dropGlobalTempView, name)
            return quote_name(spark.conf.get("spark.sql.globalTempDatabase") or "", name)

        def query(frame: DataFrame, selected: Sequence[str], by: Sequence[str]) -> DataFrame:
            grouping = f" GROUP BY {', '.join(by)}" if by else ""
            return spark.table(shared(strict.sql(f"SELECT {', '.join(selected)} FROM {shared(frame)}{grouping}")))

        yield query


def _second_session(spark: SparkSession) -> SparkSession:
    start = getattr(type(spark), "cloneSession", None) or getattr(type(spark), "newSession", None)
    if not start:
        raise SetupError(f"Errors in expressions need ANSI mode on this Spark; set {_ANSI} to true.")
    strict: SparkSession = start(spark)
    for name, value in spark.sql("SET").where("key LIKE 'spark.sql.%'").collect():
        if strict.conf.isModifiable(name):
            strict.conf.set(name, value)
    strict.conf.set(_ANSI, "true")
    strict.catalog.setCurrentCatalog(spark.catalog.currentCatalog())
    strict.catalog.setCurrentDatabase(spark.catalog.currentDatabase())
    return strict


def opaque(value: Column) -> Column:
    """The same value, in a form that Spark's optimiser takes for non-deterministic, and so leaves where it is."""
    return F.when(F.spark_partition_id() >= 0, value)
