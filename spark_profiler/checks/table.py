"""The rows of a check, made stable so that every scan and every output sees the same ones."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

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
from spark_profiler.engine.sql import is_repeatable, with_fixed_clock
from spark_profiler.engine.withholding import quotable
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
        self._flags = {name: f"q{number}" for number, name in enumerate(sql)}
        self._filter_flags = {where: f"w{number}" for number, where in enumerate(plan.filters)}
        self._filter_of = {rule.name: rule.where for rule in plan.rules}
        flags = [*self._filter_flags.values(), *self._flags.values()]

        needs = needed_stability(keeps_rows)
        with _with_sql_flags(self.rows, self._filter_flags, sql, self._flags) as (flagged, has):
            run.step("Stabilising the rows")
            needed = flagged
            if not keeps_rows:
                roots = columns.roots(columns.all[position].name for position in plan.scanned_positions)
                # The constant lets the rows be counted when no rule reads a column.
                needed = flagged.select(F.lit(0).alias("row"), *(f"c{root}" for root in roots), *flags)
            frame = run.stabilise(needed, has, needs)
        self.is_copy = frame is not needed
        if not keeps_rows:
            frame = frame.select(*columns.kept(plan.scanned_positions), *flags) if self.is_copy else flagged
        self.frame = frame

        self.values, compared = _with_values(frame, columns, plan)
        self._compared = [compared.get(alias, alias) for alias in self.rows.aliases]
        named = self._with_own_names(self.values)
        is_bare_scan = source.is_bare_scan and not self.is_copy
        self._stable = source.replace(frame=named, raw=None, stability=max(has, needs), is_bare_scan=is_bare_scan)
        in_place = self._stable
        if source.listed and not compared:
            in_place = source.replace(raw=None)
        elif source.listed and self.is_copy:
            in_place = in_place.replace(why_not_direct="the rows are a copy, and a column has bad cells")
        self.reader = RoutedReader.open(in_place, [plan.columns[p] for p in plan.named_positions])
        through_spark = self._stable.replace(is_bare_scan=False, why_not_direct=self.reader.reason)
        self.source = in_place if self.reader.table else through_spark

    def condition(self, name: str) -> Expression:
        """The predicate of the rule with this name, on `values`. It is false in the rows that its `where` omits."""
        condition, where = self.plan.predicates[name].condition, self._filter_of[name]
        if isinstance(condition, SqlCondition):
            condition = F.col(self._flags[name])
        elif isinstance(condition, Cells):
            condition = condition.in_spark()
        return self.picks(where) & condition if where else condition

    def picks(self, where: str) -> Expression:
        """Whether a row of `values` meets a rule's `where`. It is never NULL."""
        return F.col(self._filter_flags[where])

    def source_where(self, where: str | None) -> Source:
        """The rows that meet a rule's `where`, as a source to profile."""
        if not where:
            return self.source
        if self.reader.table and not self.plan.text_columns and is_repeatable(where):
            return self.source.where(where)
        picked = self._with_own_names(self.values.where(self.picks(where)))
        reason = self.reader.reason or "only Spark can test the where of a rule"
        return self._stable.replace(frame=picked, is_bare_scan=False, why_not_direct=reason)

    def _with_own_names(self, values: DataFrame) -> DataFrame:
        return values.select(*self._compared).toDF(*self.rows.names)

    def direct_cells(self, name: str) -> Cells | None:
        """The same predicate, if the rule has one that the direct route can count."""
        cells = self.plan.predicates[name].condition if name in self.plan.predicates else None
        if not (isinstance(cells, Cells) and self.reader.table) or self._filter_of[name]:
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
    rows: Rows, filters: Mapping[str, str], conditions: Mapping[str, SqlCondition], flags: Mapping[str, str]
) -> Iterator[tuple[DataFrame, Stability]]:
    """Yield the rows with their flags, and their stability.

    The flag of each of the `filters` is true where it is met, and that of each condition where it is broken.
    """
    if not (filters or conditions):
        yield rows.frame, rows.source.stability
        return
    source, spark, prefix = rows.source, rows.frame.sparkSession, unique_prefix()
    fixed = list(filters)
    if source.stability >= Stability.REPEATABLE:  # A filter on the last few days must not cost a copy of all rows.
        now = datetime.now(UTC)
        fixed = [with_fixed_clock(where, now, rows.names) for where in filters]
    expressions = [*fixed, *(condition.sql for condition in conditions.values())]
    prepared = prepare_sql((source.raw or source).frame, source.inferences, expressions, always=True)
    picks = []
    for (where, flag), sql in zip(filters.items(), prepared.expressions, strict=False):
        _check_is_boolean(prepared.frame, sql, where, f"The filter {quotable(where)}")
        # A filter means what it would as the check's own, so an error in it stops the check.
        is_met = f"coalesce({in_brackets(source.guard_filter(where, sql))}, false)"
        picks.append(f"CASE WHEN spark_partition_id() >= 0 THEN {is_met} ELSE false END AS {prefix}{flag}")
    tests, may_fail = [], False
    for (name, condition), sql in zip(conditions.items(), prepared.expressions[len(filters) :], strict=True):
        _check_is_boolean(prepared.frame, sql, condition.sql, f"The condition {name}")
        # A row on which the condition fails, as it does on a bad cell of CSV, breaks it. To watch for that takes three
        # times as long as a comparison. Either guard keeps Spark from skipping rows by bounds that overlook NaN.
        is_safe = cannot_fail(prepared.frame, sql)
        guard, may_fail = "spark_partition_id() >= 0" if is_safe else succeeds(sql), may_fail or not is_safe
        is_met = f"coalesce(boolean({in_brackets(sql)}), {condition.allows_null})"
        tests.append(f"CASE WHEN {guard} THEN NOT {is_met} ELSE true END AS {prefix}{flags[name]}")
    # Without ANSI mode, errors show only through views of a second session, which end with the block.
    is_deterministic = (is_ansi(spark) or not may_fail) and all(map(is_repeatable, expressions))
    with ansi_mode(spark) if may_fail else nullcontext(_with_expressions) as extend:
        frame = extend(prepared.frame, tests)
        frame = _with_expressions(frame, picks) if picks else frame
        frame = frame.toDF(*rows.aliases, *rows.raw_columns(), *prepared.added, *flags.values(), *filters.values())
        frame = frame.drop(*prepared.added) if prepared.added else frame
        yield frame, source.stability if is_deterministic else Stability.VOLATILE


def _check_is_boolean(frame: DataFrame, sql: str, as_given: str, subject: str) -> None:
    kind = type_of(frame, sql, as_given)
    if not isinstance(kind, T.BooleanType):
        raise RequestError(f"{subject} gives {kind.simpleString()}; write one that is true or false.")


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
