"""Aggregates of one plain column, such as sum(amount), which the direct route works out in its scan of figures.

Each gives the value that Spark would, except that a sum or mean in floats is exact and then rounded once. Spark's would
depend on the order of the rows, so those always come from a profile, on either route.
"""

import math
import re
import sys
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from pyspark.sql import types as T

from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import Largest, SqlAggregate
from spark_profiler.checks.table import CheckedTable
from spark_profiler.model.columns import COUNTABLE, DATETIMES, NUMBERS, Column
from spark_profiler.model.limits import as_ticks
from spark_profiler.model.values import Value, as_printed
from spark_profiler.profiling.analyzers.cell_counts import CellCount, CellCountResult
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.totals import Totals, TotalsResult
from spark_profiler.profiling.profiles import TableProfile

_KINDS = {"count": COUNTABLE, "sum": NUMBERS, "avg": NUMBERS, "min": NUMBERS | DATETIMES, "max": NUMBERS | DATETIMES}
_CALL = re.compile(
    # Without backticks, a word such as NULL or current_date need not mean the column of that name.
    r"\s*(?P<function>count|sum|avg|min|max)\s*\(\s*"
    r"(?:(?P<star>\*)|`(?P<quoted>(?:[^`$]|``)+)`|(?!(?:null|true|false|user|current_\w+)\b)(?P<name>[a-z_]\w*))"
    r"\s*\)\s*",
    re.IGNORECASE | re.ASCII,
)
_LARGEST_FLOAT = Fraction(sys.float_info.max)


class SqlCall(NamedTuple):
    """A `function` of a column, or without one a count of the rows. Spark would give its result this `type`."""

    function: str
    column: Column | None
    type: T.DataType

    @property
    def adds_floats(self) -> bool:
        return self.function in ("sum", "avg") and isinstance(self.type, T.DoubleType)

    def requests(self) -> list[Request]:
        if self.column is None:
            return []
        return [CellCount(self.column.path) if self.function == "count" else Totals(self.column.path)]

    def values(self, table: TableProfile) -> list[Value] | None:
        """Its one value, from a profile of its requests. It is None where NaN or infinity leaves that to Spark."""
        if self.column is None:
            return [table.row_count]
        (result,) = table.columns[0].results
        if isinstance(result, CellCountResult):
            return [(table.row_count or 0) - result.null_count]
        assert isinstance(result, TotalsResult)
        if not result.is_finite or abs(result.total or Fraction()) > _LARGEST_FLOAT:
            return None
        if self.function in ("min", "max"):
            return [as_printed(result.minimum if self.function == "min" else result.maximum, self.column)]
        if result.total is None:
            return [None]
        return [_in_type(result.total / result.count if self.function == "avg" else result.total, self.type)]


class NewestTime(NamedTuple):
    """What freshness asks of a column of dates or times. Only one of the `asked` is of that column's kind."""

    column: Column
    asked: Sequence[Largest]

    @property
    def adds_floats(self) -> bool:
        return False

    def requests(self) -> list[Request]:
        return [Totals(self.column.path)]

    def values(self, table: TableProfile) -> list[Value] | None:
        """It is None if the newest time is in the future, so that Spark must look for the newest of the others."""
        (result,) = table.columns[0].results
        assert isinstance(result, TotalsResult)
        if result.maximum is None:
            return [None] * len(self.asked)
        micros = int(as_ticks(result.maximum).astype(np.int64))
        if not isinstance(result.maximum, date) or any(
            micros > one.up_to for one in self.asked if one.values is not None
        ):
            return None
        return [None if one.values is None else micros for one in self.asked]


PlainAggregate = SqlCall | NewestTime


def plain_aggregate(table: CheckedTable, rule: Rule) -> PlainAggregate | None:
    """The rule's aggregates, if they are such that a profile should work them out."""
    if rule.where:
        return None
    plain: PlainAggregate | None = None
    match table.plan.aggregates[rule.name]:
        case [SqlAggregate(sql)]:
            plain = _sql_call(sql, table.plan.columns, table.plan.result_forms[rule.name].type)
        case [Largest(), *_] as asked:
            ((_, column),) = table.plan.resolve(rule.column_names)
            if column.type.kind in DATETIMES:
                plain = NewestTime(column, [one for one in asked if isinstance(one, Largest)])
    if plain is None or plain.adds_floats:
        return plain
    is_direct = table.reader.table and not (plain.column and plain.column.path[0] in table.reader.spark_columns)
    return plain if is_direct else None


def _sql_call(sql: str, columns: Sequence[Column], result: T.DataType) -> SqlCall | None:
    found = _CALL.fullmatch(sql)
    if not found:
        return None
    function, name = found["function"].lower(), found["name"] or (found["quoted"] or "").replace("``", "`")
    if found["star"]:
        return SqlCall(function, None, result) if function == "count" else None
    # Spark has resolved the name already, so a column that it alone can mean is the one.
    named = [column for column in columns if len(column.path) == 1 and column.name.casefold() == name.casefold()]
    if len(named) != 1 or named[0].type.kind not in _KINDS[function]:
        return None
    return SqlCall(function, named[0], result)


def _in_type(exact: Fraction, result: T.DataType) -> Value:
    """Spark rounds a decimal half away from zero."""
    if isinstance(result, T.DecimalType):
        digits = math.floor(abs(exact) * 10**result.scale + Fraction(1, 2))
        return Decimal(f"{-digits if exact < 0 else digits}E-{result.scale}")
    return int(exact) if isinstance(result, T.IntegralType) else float(exact)
