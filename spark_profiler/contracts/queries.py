"""Any rule that SQL can judge as a query, whose one value, `failures`, is 0 if the rule passes."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.freshness import CLOCK_SKEW
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.checks.rules.rows import ValueRule
from spark_profiler.contracts.columns import SqlColumn, is_within_sql, number_sql
from spark_profiler.contracts.conditions import Conditions, SqlRowRule
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.engine.names import split_name
from spark_profiler.model.limits import Limit, number_in
from spark_profiler.model.values import literal_text
from spark_profiler.sources.locate import is_table_name

AcrossRows = expect.Key | expect.Dependency | expect.Inclusion

_INFINITY = "CAST('inf' AS DOUBLE)"


def table_name(table: object) -> list[str]:
    """The parts of the name of another table that a rule reads."""
    if not (isinstance(table, str) and is_table_name(table) and (parts := split_name(table))):
        raise InexpressibleError("the other table is a path or a DataFrame, and has no name in SQL")
    return parts


def why_not_sql(rule: Rule) -> InexpressibleError:
    if rule.needs_baseline or rule.needs_history:
        return InexpressibleError("it compares with earlier loads")
    if isinstance(rule, expect.Schema):
        return InexpressibleError("it is about the columns and their types, and not about rows")
    return InexpressibleError(f"a rule of the kind {rule.kind} has no form in SQL")


def _count(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)"


def _share(number: float) -> str:
    return number_sql(Decimal(str(number)).normalize())


class Queries:
    """Writes queries on the `table`, which is SQL. `relation` gives the SQL for another table's name."""

    def __init__(self, conditions: Conditions, table: str, relation: Callable[[Sequence[str]], str]) -> None:
        self._conditions, self._dialect = conditions, conditions.dialect
        self._table, self._relation = table, relation

    def failures(self, rule: Rule) -> str:
        """It counts the offending rows if none are allowed, and otherwise the groups that fail."""
        if isinstance(rule, SqlRowRule) and rule.strength == 1:
            return f"SELECT count(*) AS failures FROM {self._table} WHERE NOT ({self._conditions.is_allowed(rule)})"
        if isinstance(rule, AcrossRows):
            return self._across_rows(rule)
        if isinstance(rule, expect.Aggregate):
            judged = self._aggregate_passes(rule)
        else:
            judged = f"SELECT {self._passes(rule)} AS passes FROM {self._rows(rule.where)}{self._group_by(rule)}"
        failures = "count(CASE WHEN passes THEN NULL ELSE 1 END)"
        if rule.by and not isinstance(rule, SqlRowRule):  # Without rows there are no groups, and a figure has no data.
            failures = f"CASE WHEN count(*) = 0 THEN 1 ELSE {failures} END"
        return f"SELECT {failures} AS failures FROM ({judged}) AS judged"

    def _rows(self, where: str | None, table: str | None = None) -> str:
        return (table or self._table) + (f" WHERE {self._dialect.expression(where)}" if where else "")

    def _names(self, columns: Sequence[str | tuple[str, ...]]) -> str:
        return ", ".join(self._conditions.column(name).sql for name in columns)

    def _group_by(self, rule: Rule) -> str:
        return f" GROUP BY {self._names(rule.by)}" if rule.by else ""

    def _passes(self, rule: Rule) -> str:
        """An aggregate that is true if the rule holds in a group."""
        if isinstance(rule, SqlRowRule):
            total = f"count({self._conditions.column(rule.column).sql})" if isinstance(rule, ValueRule) else "count(*)"
            broken = _count(f"NOT ({self._conditions.is_met(rule)})")
            return f"{total} - {broken} >= {_share(rule.strength)} * {total}"
        if isinstance(rule, expect.RowCount):
            return is_within_sql("count(*)", rule.limits)
        if isinstance(rule, expect.Freshness):
            return self._is_fresh(rule)
        if isinstance(rule, LimitedRule) and len(rule.column_names) == 1:
            return self._figure_passes(rule, self._conditions.column(rule.column_names[0]))
        raise why_not_sql(rule)

    def _figure_passes(self, rule: LimitedRule, column: SqlColumn) -> str:
        finite = f"{column.is_typed} AND abs({column.double}) < {_INFINITY}"
        match rule:
            case expect.NullRatio():
                return _is_share_within(f"{column.sql} IS NULL", rule.limits)
            case expect.ValueShare():
                is_listed = column.is_among([literal_text(value) for value in rule.one_of], rule.ignore)
                return _is_share_within(is_listed, rule.limits)
            case expect.Minimum():
                return _is_quantile_within(column, finite, 0, rule.limits)
            case expect.Maximum():
                return _is_quantile_within(column, finite, 1, rule.limits)
            case expect.Quantile():
                return _is_quantile_within(column, finite, rule.probability, rule.limits)
            case expect.Mean():
                figure = f"avg(CASE WHEN {finite} THEN {column.double} END)"
            case expect.StdDev():
                figure = f"stddev_pop(CASE WHEN {finite} THEN {column.double} END)"
            case expect.DistinctCount():
                figure = f"count(DISTINCT {column.sql})"
            case expect.NullCount():
                figure = _count(f"{column.sql} IS NULL")
            case expect.EmptyCount():
                figure = _count(f"{column.length(ignore_trailing_spaces=False)} = 0")
            case expect.BlankCount():
                figure = _count(column.is_blank(or_empty=False))
            case expect.NanCount():
                figure = _count(f"{column.is_typed} AND isnan({column.double})")
            case expect.InfiniteCount():
                figure = _count(f"{column.is_typed} AND abs({column.double}) = {_INFINITY}")
            case _:
                raise why_not_sql(rule)
        return is_within_sql(figure, rule.limits)

    def _is_fresh(self, rule: expect.Freshness) -> str:
        if rule.column is None:
            raise InexpressibleError("SQL cannot tell when a table last changed")
        column, now = self._conditions.column(rule.column), self._dialect.seconds("current_timestamp")
        has_come = f"{column.seconds(rule.time_zone, '00:00:00')} <= {now} + {CLOCK_SKEW.seconds}"
        is_recent = f"{column.seconds(rule.time_zone, '23:59:59')} >= {now} - {int(rule.max_age.total_seconds())}"
        return f"{_count(f'{has_come} AND {is_recent}')} > 0"

    def _aggregate_passes(self, rule: expect.Aggregate) -> str:
        """A query with a row for each group that either table has."""
        ours, theirs = SqlColumn(self._dialect, "ours.figure"), SqlColumn(self._dialect, "theirs.figure")
        tables, tests = f"({self._figures(rule, self._table)}) AS ours", [_is_finite(ours)]
        if rule.limits:
            tests.append(ours.is_within(rule.limits))
        if rule.other is not None:
            figures = self._figures(rule.of_other(), self._relation(table_name(rule.other)))
            same_group = " AND ".join(f"ours.{key} IS NOT DISTINCT FROM theirs.{key}" for key in _aliases(rule.by))
            join = "FULL JOIN" if rule.by else "CROSS JOIN"
            tables += f" {join} ({figures}) AS theirs" + (f" ON {same_group}" if rule.by else "")
            tests += [_is_finite(theirs), _agree(ours, theirs, literal_text(rule.tolerance))]
        return f"SELECT {' AND '.join(tests)} AS passes FROM {tables}"

    def _figures(self, rule: expect.Aggregate, table: str) -> str:
        selected = filter(None, [self._aliased(rule.by), f"{self._dialect.expression(rule.sql)} AS figure"])
        return f"SELECT {', '.join(selected)} FROM {self._rows(rule.where, table)}{self._group_by(rule)}"

    def _across_rows(self, rule: AcrossRows) -> str:
        """Each kind has a query that gives how many rows are `met` of how many are `judged`."""
        if rule.ignore:
            raise InexpressibleError(f"SQL cannot ignore {' or '.join(rule.ignore)} as a check does")
        rows = self._rows(rule.where)
        match rule:
            case expect.Key():
                parts = f"SELECT 1 AS met, count(*) AS judged FROM {rows} GROUP BY {self._names(rule.columns)}"
            case expect.Dependency():
                pairs = f"SELECT {self._aliased(rule.determinant)}, count(*) AS n FROM {rows}"
                pairs += f" GROUP BY {self._names(rule.column_names)}"
                keys = ", ".join(_aliases(rule.determinant))
                parts = f"SELECT max(n) AS met, sum(n) AS judged FROM ({pairs}) AS pairs GROUP BY {keys}"
            case expect.Inclusion():
                parts = self._matches(rule, rows)
        if rule.above is None:
            fails = f"sum(met) < {_share(rule.strength)} * sum(judged)"
        else:
            fails = f"sum(met) <= {_share(rule.above)} * sum(judged)"
        if isinstance(rule, expect.Inclusion):  # It has no data if each row has a NULL.
            fails += " OR sum(judged) = 0"
        return f"SELECT CASE WHEN {fails} THEN 1 ELSE 0 END AS failures FROM ({parts}) AS parts"

    def _matches(self, rule: expect.Inclusion, rows: str) -> str:
        superset = rows if rule.superset is None else self._relation(table_name(rule.superset))
        keys = _aliases(rule.columns)
        has_values = " AND ".join(f"child.{key} IS NOT NULL" for key in keys)
        return (
            f"SELECT count(parent.{keys[0]}) AS met, {_count(has_values)} AS judged"
            f" FROM (SELECT {self._aliased(rule.columns)} FROM {rows}) AS child"
            f" LEFT JOIN (SELECT DISTINCT {self._aliased(rule.superset_names)} FROM {superset}) AS parent"
            f" ON {' AND '.join(map(self._is_match, keys))}"
            " HAVING count(*) > 0"
        )

    def _is_match(self, key: str) -> str:
        """Engines read text as a number beside one, but to a check, 7 matches '7' and not '007'."""
        child, parent = (SqlColumn(self._dialect, f"{side}.{key}") for side in ("child", "parent"))
        has_no_text = f"{child.is_typed} AND {parent.is_typed}"
        return f"{child.sql} = {parent.sql} AND (({has_no_text}) OR {child.text} = {parent.text})"

    def _aliased(self, columns: Sequence[str | tuple[str, ...]]) -> str:
        pairs = zip(columns, _aliases(columns), strict=True)
        return ", ".join(f"{self._names([name])} AS {alias}" for name, alias in pairs)


def _aliases(columns: Sequence[object]) -> list[str]:
    return [f"part_{number}" for number in range(1, len(columns) + 1)]


def _is_finite(value: SqlColumn) -> str:
    """A date is finite too."""
    return f"coalesce(abs({value.double}) < {_INFINITY}, {value.sql} IS NOT NULL)"


def _agree(ours: SqlColumn, theirs: SqlColumn, tolerance: str) -> str:
    """As in a check, floats may also differ by the noise of adding them in another order."""
    amount = number_sql(number_in(tolerance) or Decimal(0))
    factor = " * abs({})" if tolerance.strip().endswith("%") else ""
    exactly = f"abs({ours.sql} - {theirs.sql}) <= {amount}{factor.format(theirs.sql)}"
    if not number_in(tolerance):
        exactly = f"{ours.sql} = {theirs.sql}"  # Times have no difference that is a number.
    has_floats = " OR ".join(f"lower(typeof({one.sql})) IN ('float', 'double')" for one in (ours, theirs))
    allowed = f"{amount}{factor.format(theirs.double)} + 1E-12 * abs({theirs.double})"
    return f"({exactly} OR (({has_floats}) AND abs({ours.double} - {theirs.double}) <= {allowed}))"


def _is_share_within(condition: str, limits: Sequence[Limit]) -> str:
    """The limit is multiplied, since a division would round."""
    tests = (f"{is_within_sql(_count(condition), [limit])} * count(*)" for limit in limits)
    return " AND ".join(["count(*) > 0", *tests])


def _is_quantile_within(column: SqlColumn, finite: str, probability: float, limits: Sequence[Limit]) -> str:
    """The value at a rank is within a limit if enough values are, so nothing is sorted, and dates work too."""
    has_value = finite if limits[0].number is not None else f"{column.is_typed} AND {column.sql} IS NOT NULL"
    total = _count(has_value)
    rank = f"greatest(1, ceil({_share(probability)} * {total}))"
    tests = [f"{total} > 0"]
    for limit in limits:
        within = _count(f"{has_value} AND {column.is_within([limit])}")
        tests.append(f"{total} - {within} < {rank}" if limit.is_lower else f"{within} >= {rank}")
    return " AND ".join(tests)
