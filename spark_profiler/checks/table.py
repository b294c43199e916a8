"""The rows that a check judges, held so that every scan and every output sees the same."""

from collections.abc import Collection, Iterable, Sequence

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.planning import Plan
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.expressions import ansi_mode, in_brackets, is_ansi, succeeds, unique_prefix
from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.rules import Condition
from spark_profiler.model.sources import Stability
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of


class JudgedRows:
    """The table's columns are c0 and on. `broken` says which rows break each condition."""

    def __init__(self, snapshot: Source, plan: Plan, keeps_rows: bool, run: Run) -> None:
        """Unless it `keeps_rows` to hand out, a copy has only the columns that scans will read."""
        rows, conditions, prepared = Rows(snapshot), plan.conditions, plan.prepared
        needed, self.rows = None if keeps_rows else plan.needed, rows
        self.columns = Columns(snapshot.frame.schema)
        flags = [f"q{number}" for number in range(len(conditions))]
        self.broken: dict[str, Expression] = {rule.name: F.col(q) for rule, q in zip(conditions, flags, strict=True)}

        spark, prefix = snapshot.frame.sparkSession, unique_prefix()
        is_steady = not conditions or (is_ansi(spark) and all(is_repeatable(rule.sql) for rule in conditions))
        self.is_copy = not (
            is_steady
            and (
                snapshot.stability is Stability.DURABLE
                if needed is None
                else snapshot.stability >= Stability.REPEATABLE
            )
        )
        if not conditions:
            self.frame = self._held(rows.frame, flags, needed, run)
        else:
            with ansi_mode(spark) as extended:
                tests = zip(prepared.expressions, conditions, flags, strict=True)
                frame = extended(prepared.frame, [f"{_breaks(sql, rule)} AS {prefix}{q}" for sql, rule, q in tests])
                frame = frame.toDF(*rows.aliases, *rows.raw_columns(), *prepared.added, *flags)
                self.frame = self._held(frame.drop(*prepared.added) if prepared.added else frame, flags, needed, run)
        self._judged = self.frame
        self._with_bad_cells = {p: column for p, column in plan.text_columns.items() if column.origin.has_bad_cells}
        for position, column in self._with_bad_cells.items():
            name = f"{column.name}_compared"
            if position in plan.compared:
                self._judged = column.with_canonical_text(self._judged, name)
            else:
                self._judged = self._judged.withColumn(name, column.text)
        seen = {column.name: f"{column.name}_compared" for column in self._with_bad_cells.values()}
        named = self._judged.select(*(seen.get(name, name) for name in rows.aliases)).toDF(*rows.names)
        list_files = None if self.is_copy else snapshot.list_files
        self.snapshot = Source(named, snapshot.info, stability=Stability.DURABLE, list_files=list_files)

    def to_dataframe(self) -> DataFrame:
        """All the rows. As the source of another call they keep the table's name and version."""
        result = source_of(self.rows.to_plain_result(self.frame, stability=Stability.DURABLE))
        return result.replace(
            info=self.snapshot.info, stability=Stability.DURABLE, list_files=self.snapshot.list_files
        ).to_dataframe()

    def with_values(self, positions: Iterable[int]) -> DataFrame:
        """With the columns and fields at these positions as s0 and on, by position."""
        values = []
        for position in set(positions):
            column = self._with_bad_cells.get(position)
            value = F.col(f"{column.name}_compared") if column else self.columns.value(position, binary_as_hex=True)
            values.append(value.alias(f"s{position}"))
        return self._judged.select("*", *values)

    def _held(self, frame: DataFrame, flags: Sequence[str], needed: Collection[int] | None, run: Run) -> DataFrame:
        if not self.is_copy:
            return frame
        return run.copy(frame if needed is None else frame.select(*self.columns.kept(needed), *flags))


def _breaks(sql: str, rule: Condition) -> str:
    """A row on which the condition fails, as it does on a bad cell of CSV, breaks it."""
    return f"CASE WHEN {succeeds(sql)} THEN NOT coalesce(boolean({in_brackets(sql)}), {rule.allow_null}) ELSE true END"
