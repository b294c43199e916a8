"""The rows of a check, made stable so that every scan and every output sees the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.planning import CheckPlan, prepare_conditions
from spark_profiler.checks.rules.base import SqlCondition
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.expressions import ansi_mode, in_brackets, is_ansi, succeeds, unique_prefix
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of


@dataclass(frozen=True)
class CheckedTable:
    """A table that is ready for the scans of a plan.

    Attributes:
        frame: The stable rows, with the table's columns as c0 and on.
        values: The same, with each column or field that the rules name as s0 and on, by its position.
        source: The same as a source to profile, in which cells are compared as they are in `values`.
        conditions: The predicate of each rule that has one, on `values`, by the rule's name.
    """

    plan: CheckPlan
    rows: Rows
    frame: DataFrame
    values: DataFrame
    source: Source
    conditions: Mapping[str, Expression]
    is_copy: bool

    def to_dataframe(self) -> DataFrame:
        """All the rows. As the source of another call they keep the table's name and version."""
        result = source_of(self.rows.to_plain_result(self.frame, stability=self.source.stability))
        return self.source.replace(frame=result.frame, raw=result.raw, upstream=result.upstream).to_dataframe()


def prepare_table(run: Run, source: Source, plan: CheckPlan, keeps_rows: bool) -> CheckedTable:
    """Evaluate the users' SQL, and copy the rows if they could change. Unless it `keeps_rows`, only scanned columns."""
    rows, columns, spark = Rows(source), Columns(source.frame.schema), source.frame.sparkSession
    sql_conditions = plan.sql_conditions
    flags = {name: f"q{number}" for number, name in enumerate(sql_conditions)}
    has, needs = source.stability, Stability.DURABLE if keeps_rows else Stability.REPEATABLE

    def stabilise(frame: DataFrame, has: Stability) -> tuple[DataFrame, bool]:
        run.step("Holding the rows")
        needed = frame if keeps_rows else frame.select(*columns.kept(plan.scanned_positions), *flags.values())
        stable = run.stabilise(needed, has, needs)
        return stable, stable is not needed

    if not sql_conditions:
        frame, is_copy = stabilise(rows.frame, has)
    else:
        prepared, prefix = prepare_conditions(source, sql_conditions), unique_prefix()
        # Without ANSI mode the flags come through views of a second session, which end with the block below.
        if not (is_ansi(spark) and all(is_repeatable(one.sql) for one in sql_conditions.values())):
            has = Stability.VOLATILE
        tests = zip(prepared.expressions, sql_conditions.values(), flags.values(), strict=True)
        with ansi_mode(spark) as extend:
            flagged = extend(prepared.frame, [f"{_breaks_sql(sql, one)} AS {prefix}{q}" for sql, one, q in tests])
            flagged = flagged.toDF(*rows.aliases, *rows.raw_columns(), *prepared.added, *flags.values())
            frame, is_copy = stabilise(flagged.drop(*prepared.added) if prepared.added else flagged, has)

    values, compared = _with_values(frame, columns, plan)
    named = values.select(*(compared.get(alias, alias) for alias in rows.aliases)).toDF(*rows.names)
    is_plain_scan = source.is_plain_scan and not is_copy
    to_profile = source.replace(frame=named, raw=None, stability=max(has, needs), is_plain_scan=is_plain_scan)
    conditions = {
        name: F.col(flags[name]) if isinstance(predicate.condition, SqlCondition) else predicate.condition
        for name, predicate in plan.predicates.items()
    }
    return CheckedTable(plan, rows, frame, values, to_profile, conditions, is_copy)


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
    frame = frame.select(
        "*", *(columns.value(position, binary_as_hex=True).alias(f"s{position}") for position in others)
    )
    return frame, {column.alias: f"s{position}" for position, column in with_bad_cells.items()}


def _breaks_sql(sql: str, condition: SqlCondition) -> str:
    """A row on which the condition fails, as it does on a bad cell of CSV, breaks it."""
    is_met = f"coalesce(boolean({in_brackets(sql)}), {condition.allows_null})"
    return f"CASE WHEN {succeeds(sql)} THEN NOT {is_met} ELSE true END"
