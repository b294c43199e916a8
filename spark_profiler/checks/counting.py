"""The scan in which Spark counts the rows of rules' predicates, and works out their aggregates."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.checks.aggregates import takes_filter
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Largest, Measurements, SqlAggregate
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.casts import comparable_type, lossless_cast_sql, text_sql
from spark_profiler.engine.expressions import aggregated, ansi_aggregates, any_of, in_brackets, unique_prefix
from spark_profiler.engine.failures import SPARK_ERRORS, summary
from spark_profiler.model.columns import NUMBERS, Column, ColumnName, Kind
from spark_profiler.model.errors import SourceError
from spark_profiler.model.groups import MOST_GROUPS, too_many_groups
from spark_profiler.sources.rows import comparable_text_sql
from spark_profiler.sources.user_sql import prepare_sql

GroupsByRule = dict[str, list[Measurements]]
"""For each rule's name, the measurements of its groups. For a rule without `by`, the table is one group."""

_ARITHMETIC_ERROR = re.compile(r"\[(DIVIDE_BY_ZERO|\w*OVERFLOW)")


class Counted(NamedTuple):
    """`row_count` is that of all the rows that the scan read."""

    row_count: int
    groups: GroupsByRule


def needs_own_scan(table: CheckedTable, rule: Rule) -> bool:
    """Whether its `where` cannot be applied within a scan of all rows."""
    if not rule.where:
        return False
    texts = [column.name for column in table.plan.columns if column.type.kind is Kind.TEXT]
    aggregates = table.plan.aggregates[rule.name]
    return not all(takes_filter(one.sql, texts) for one in aggregates if isinstance(one, SqlAggregate))


def count_rules(table: CheckedTable, rules: Sequence[Rule], by: Sequence[ColumnName], where: str | None) -> Counted:
    """Measure some rules in one scan. If it has a `where`, all of them have that one."""
    filters = dict.fromkeys(rule.where for rule in rules if rule.where)
    rows = table.values
    # Groups of which no rule picks a row must not count towards their limit.
    if where or (by and all(rule.where for rule in rules)):
        rows = rows.where(any_of(list(map(table.picks, filters))))
    scan = _Scan(table, rows, by)
    all_rows = scan.count()
    outputs = {rule.name: scan.add_rule(rule, None if where else rule.where) for rule in rules}
    found = scan.collect()
    groups = {name: [_measurements(table, name, own, row) for row in found] for name, own in outputs.items()}
    if by:  # A rule's `where` may leave nothing of a group.
        groups = {name: [group for group in own if group.row_count] for name, own in groups.items()}
    return Counted(sum(row[all_rows] for row in found), groups)


class _Outputs(NamedTuple):
    """The columns of the scan's result that have the `Measurements` of one rule."""

    row_count: str
    hits: str | None
    total: str | None
    aggregates: list[str]


def _measurements(table: CheckedTable, name: str, outputs: _Outputs, row: Mapping[str, Any]) -> Measurements:
    aggregates = [row[output] for output in outputs.aggregates]
    if form := table.plan.result_forms.get(name):
        aggregates = list(map(form.decode, aggregates))
    return Measurements(
        row[outputs.row_count],
        hits=row[outputs.hits] if outputs.hits else 0,
        total=row[outputs.total] if outputs.total else 0,
        aggregates=aggregates,
        label=bytes(row.get("label", b"")).decode(errors="backslashreplace"),
        key=row.get("key", ""),
    )


class _Scan:
    """Gathers aggregates, and then collects them all. Each method that adds one returns the name of its output.

    Users' aggregates need the table's own names, which may be any. So whatever we test in a row is first selected as
    an input with a name that is unlike those, and all aggregates are SQL on the result.
    """

    def __init__(self, table: CheckedTable, frame: DataFrame, by: Sequence[ColumnName]) -> None:
        self._table, self._frame, self._by = table, frame, dict(table.plan.resolve(by))
        self._prefix = unique_prefix()
        self._inputs: dict[object, tuple[str, Expression]] = {}
        self._outputs: dict[str, str] = {}
        self._users_outputs: dict[str, tuple[str, str]] = {}

    def add_rule(self, rule: Rule, where: str | None) -> _Outputs:
        plan = self._table.plan
        picked = self._input(("where", where), self._table.picks(where)) if where else None
        rows, hits, total = self.count(picked), None, None
        if predicate := plan.predicates.get(rule.name):
            hits, total = self.count(self._input(("hits", rule.name), self._table.condition(rule.name))), rows
            if column := predicate.values_of:
                has_value = self._input(("has value", column.alias), column.value.isNotNull())
                total = self.count(f"{picked} AND {has_value}" if picked else has_value)
        aggregates = [
            self._add_sql(rule, one, picked) if isinstance(one, SqlAggregate) else self._add_largest(one, picked)
            for one in plan.aggregates[rule.name]
        ]
        return _Outputs(rows, hits, total, aggregates)

    def count(self, condition: str | None = None) -> str:
        # count_if would gather all the conditions into one method, too long for the JVM to compile.
        return self._output(f"count(CASE WHEN {condition} THEN 1 END)" if condition else "count(*)")

    def _add_largest(self, largest: Largest, picked: str | None) -> str:
        if largest.values is None:
            return self._output("max(bigint(NULL))")
        values = self._input(("largest", len(self._inputs)), largest.values)
        return self._output(f"max(CASE WHEN {picked or 'true'} AND {values} <= {largest.up_to} THEN {values} END)")

    def _add_sql(self, rule: Rule, aggregate: SqlAggregate, picked: str | None) -> str:
        """The SQL is kept apart from the template that takes it in, since it has yet to be prepared."""
        clause = f"\nFILTER (WHERE {picked})" if picked else ""
        template = self._table.plan.result_forms[rule.name].template.format(in_brackets("{}" + clause))
        name = f"sql{len(self._users_outputs)}"
        self._users_outputs[name] = aggregate.sql, template
        return name

    def _input(self, identity: object, value: Expression) -> str:
        """Return the name of a value of each row. Values with one identity are selected once."""
        return self._inputs.setdefault(identity, (f"{self._prefix}_{len(self._inputs)}", value))[0]

    def _output(self, sql: str) -> str:
        return self._outputs.setdefault(sql, f"own{len(self._outputs)}")

    def collect(self) -> list[dict[str, Any]]:
        """The outputs of each group, and with `by` its `key` and its `label`."""
        by = [self._input(("by", p), F.expr(_group_value_sql(f"s{p}", column))) for p, column in self._by.items()]
        frame, users_outputs = self._select_inputs()
        outputs = {name: sql for sql, name in self._outputs.items()} | users_outputs
        aggregates = [f"{sql} AS {self._prefix}{name}" for name, sql in outputs.items()]
        # Only in ANSI mode does a user's sum fail where it would wrap around.
        scan = (
            ansi_aggregates(frame, by, aggregates) if users_outputs else nullcontext(aggregated(frame, by, aggregates))
        )
        with scan as result:
            result = result.toDF(*(f"g{position}" for position in self._by), *outputs)
            try:
                rows = self._collect_groups(result) if by else result.collect()
            except SPARK_ERRORS as error:
                if users_outputs and (found := _ARITHMETIC_ERROR.search(summary(error))):
                    # Spark would advise to turn off ANSI mode, which does not help here.
                    raise SourceError(
                        f"An aggregate, or what it reads, failed with {found[1]}; use try_divide, or a wider type."
                    ) from error
                raise
        return [row.asDict() for row in rows]

    def _select_inputs(self) -> tuple[DataFrame, dict[str, str]]:
        """The rows with the inputs, and the SQL of the users' aggregates on them."""
        frame, rows = self._frame, self._table.rows
        names, values = [name for name, _ in self._inputs.values()], [value for _, value in self._inputs.values()]
        if not self._users_outputs:
            return frame.select(*values).toDF(*names) if values else frame, {}
        frame = frame.select(*rows.aliases, *values).toDF(*rows.names, *names)
        prepared = prepare_sql(frame, rows.inferences(), [sql for sql, _ in self._users_outputs.values()], always=True)
        pairs = zip(self._users_outputs.items(), prepared.expressions, strict=True)
        return prepared.frame, {name: template.format(sql) for (name, (_, template)), sql in pairs}

    def _collect_groups(self, result: DataFrame) -> list[Row]:
        texts = (F.expr(f"coalesce({text_sql(f'g{p}', column.type)}, 'NULL')") for p, column in self._by.items())
        label = F.concat_ws(", ", *texts).cast("binary").alias("label")
        selected = result.select(group_key(self._by, "g").alias("key"), label, *result.columns[len(self._by) :])
        rows = selected.limit(MOST_GROUPS + 1).collect()
        if len(rows) > MOST_GROUPS:
            raise too_many_groups(MOST_GROUPS)
        return rows


def group_key(by: Mapping[int, Column], prefix: str = "s") -> Expression:
    """A text that tells the groups apart, from columns that are named by the `prefix` and their positions."""
    cells = []
    for position, column in by.items():
        name = f"{prefix}{position}"
        if column.type.kind is Kind.TIMESTAMP:  # As text, two hours at the end of summer time would be one.
            cell = f"unix_micros({name})"
        elif column.type.kind in NUMBERS:  # Another table may have the same numbers in another type.
            cell = comparable_text_sql(name, column.type)
        else:
            cell = _group_value_sql(name, column)
        cells.append(F.expr(f"hex(binary(string({cell})))"))
    return F.to_json(F.array(*cells))


def _group_value_sql(name: str, column: Column) -> str:
    if column.type.kind is Kind.FLOAT:
        return f"{name} + 0.0F"  # Adding turns -0.0 into 0.0.
    return lossless_cast_sql(name, column.type, comparable_type(column.type))
