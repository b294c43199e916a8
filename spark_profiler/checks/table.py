"""The rows of a check, made stable so that every scan and every output sees the same ones."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.checks.columns import Cells
from spark_profiler.checks.planning import CheckPlan
from spark_profiler.checks.rules.base import SqlCondition
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.expressions import ansi_mode, in_brackets, is_ansi, succeeds, type_of, unique_prefix
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.columns import COUNTABLE
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import Stability
from spark_profiler.sources.direct.filters.binding import cannot_fail
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of
from spark_profiler.sources.user_sql import prepare_sql


class CheckedTable:
    """A table that is ready for the scans of a plan.

    Its rows are copied if they could change. Unless it `keeps_rows`, a copy has only the columns that are scanned.

    Attributes:
        frame: The stable rows, with the table's columns as c0 and on.
        values: The same, with each column or field that the rules name as s0 and on, by its position.
        source: The same as a source to profile, in which cells are compared as they are in `values`. Beside a copy,
            it is still the table itself if the direct route can read that.
        reader: How the direct route would read the columns that the rules name.
    """

    def __init__(self, run: Run, source: Source, plan: CheckPlan, keeps_rows: bool) -> None:
        self.plan, self.rows, columns = plan, Rows(source), Columns(source.frame.schema)
        sql = {name: one.condition for name, one in plan.predicates.items() if isinstance(one.condition, SqlCondition)}
        self._flags = flags = {name: f"q{number}" for number, name in enumerate(sql)}

        needs = needed_stability(keeps_rows)
        with _with_sql_flags(self.rows, sql, flags) as (flagged, has):
            run.step("Stabilising the rows")
            needed = flagged
            if not keeps_rows:
                roots = columns.roots(columns.all[position].name for position in plan.scanned_positions)
                # The constant lets the rows be counted when no rule reads a column.
                needed = flagged.select(F.lit(0).alias("row"), *(f"c{root}" for root in roots), *flags.values())
            frame = run.stabilise(needed, has, needs)
        self.is_copy = frame is not needed
        if not keeps_rows:
            frame = frame.select(*columns.kept(plan.scanned_positions), *flags.values()) if self.is_copy else flagged
        self.frame = frame

        self.values, compared = _with_values(frame, columns, plan)
        named = self.values.select(*(compared.get(alias, alias) for alias in self.rows.aliases)).toDF(*self.rows.names)
        is_bare_scan = source.is_bare_scan and not self.is_copy
        self._stable = source.replace(frame=named, raw=None, stability=max(has, needs), is_bare_scan=is_bare_scan)
        in_place = self._stable
        if source.listed and not compared:
            in_place = source.replace(raw=None)
        elif source.listed and self.is_copy:
            in_place = in_place.replace(why_not_direct="the rows are a copy, and a column has bad cells")
        self.reader = RoutedReader.open(in_place, [plan.columns[p] for p in dict.fromkeys(plan.positions.values())])
        through_spark = self._stable.replace(is_bare_scan=False, why_not_direct=self.reader.reason)
        self.source = in_place if self.reader.table else through_spark

    def condition(self, name: str) -> Expression:
        """The predicate of the rule with this name, on `values`."""
        condition = self.plan.predicates[name].condition
        if isinstance(condition, SqlCondition):
            return F.col(self._flags[name])
        return condition.in_spark() if isinstance(condition, Cells) else condition

    def direct_cells(self, name: str) -> Cells | None:
        """The same predicate, if the rule has one that the direct route can count."""
        cells = self.plan.predicates[name].condition if name in self.plan.predicates else None
        if not (isinstance(cells, Cells) and self.reader.table):
            return None
        return None if cells.column.column.path[0] in self.reader.spark_columns else cells

    def to_dataframe(self) -> DataFrame:
        """All the rows. As the source of another call they keep the table's name and version."""
        result = source_of(self.rows.to_plain_result(self.frame, stability=self._stable.stability))
        return self._stable.replace(frame=result.frame, raw=result.raw, upstream=result.upstream).to_dataframe()


def needed_stability(keeps_rows: bool) -> Stability:
    return Stability.DURABLE if keeps_rows else Stability.REPEATABLE


@contextmanager
def _with_sql_flags(
    rows: Rows, conditions: Mapping[str, SqlCondition], flags: Mapping[str, str]
) -> Iterator[tuple[DataFrame, Stability]]:
    """Yield the rows with a flag for each of the users' conditions, true where it is broken, and their stability."""
    if not conditions:
        yield rows.frame, rows.source.stability
        return
    source, spark, prefix = rows.source, rows.frame.sparkSession, unique_prefix()
    expressions = [condition.sql for condition in conditions.values()]
    prepared = prepare_sql((source.raw or source).frame, source.inferences, expressions, always=True)
    tests, may_fail = [], False
    for (name, condition), sql in zip(conditions.items(), prepared.expressions, strict=True):
        kind = type_of(prepared.frame, sql, condition.sql)
        if not isinstance(kind, T.BooleanType):
            raise RequestError(f"The condition {name} gives {kind.simpleString()}; write one that is true or false.")
        # A row on which the condition fails, as it does on a bad cell of CSV, breaks it. To watch for that takes three
        # times as long as a comparison. Either guard keeps Spark from skipping rows by bounds that overlook NaN.
        is_safe = cannot_fail(prepared.frame, sql)
        guard, may_fail = "spark_partition_id() >= 0" if is_safe else succeeds(sql), may_fail or not is_safe
        is_met = f"coalesce(boolean({in_brackets(sql)}), {condition.allows_null})"
        tests.append(f"CASE WHEN {guard} THEN NOT {is_met} ELSE true END AS {prefix}{flags[name]}")
    # Without ANSI mode, errors show only through views of a second session, which end with the block.
    is_deterministic = (is_ansi(spark) or not may_fail) and all(map(is_repeatable, expressions))
    with ansi_mode(spark) if may_fail else nullcontext(_with_expressions) as extend:
        frame = extend(prepared.frame, tests).toDF(*rows.aliases, *rows.raw_columns(), *prepared.added, *flags.values())
        frame = frame.drop(*prepared.added) if prepared.added else frame
        yield frame, source.stability if is_deterministic else Stability.VOLATILE


def _with_expressions(frame: DataFrame, expressions: list[str]) -> DataFrame:
    return frame.selectExpr("*", *expressions)


def _with_values(frame: DataFrame, columns: Columns, plan: CheckPlan) -> tuple[DataFrame, dict[str, str]]:
    """The frame with s0 and on, and which of those stands in for each column that has bad cells."""
    compared = {plan.positions[name] for rule in plan.rules if rule.compares_rows for name in rule.column_names}
    with_bad_cells = {position: column for position, column in plan.text_columns.items() if column.mostly_typed}
    for position, column in with_bad_cells.items():
        if position in compared and column.inference.reading:
            frame = column.with_canonical_text(frame, f"s{position}")
        else:
            frame = frame.withColumn(f"s{position}", column.text)
    others = set(plan.positions.values()) - with_bad_cells.keys()
    # A plain column goes as SQL, since each Column costs several calls to the JVM, which counts on wide tables.
    roots = enumerate(position for position, column in enumerate(columns.all) if len(column.path) == 1)
    plain = {p: f"c{root} AS s{p}" for root, p in roots if p in others and columns.all[p].type.kind in COUNTABLE}
    frame = frame.selectExpr("*", *plain.values())
    if nested := [columns.value(p, binary_as_hex=True).alias(f"s{p}") for p in others - plain.keys()]:
        frame = frame.select("*", *nested)
    return frame, {column.alias: f"s{position}" for position, column in with_bad_cells.items()}
