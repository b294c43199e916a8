"""CSV columns as conditions see them.

One bad cell, or a pattern rule, leaves a column of numbers as text, and SQL would then find 30 less than 4.
"""

from collections.abc import Callable, Sequence

from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from spark_profiler.conversion.notations import Notation
from spark_profiler.engine.functions import parsed
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.engine.sql import computes_with
from spark_profiler.model.columns import MOMENTS, ColumnName
from spark_profiler.model.profiles import Run
from spark_profiler.model.requests import Pattern, Request
from spark_profiler.model.rules import Condition
from spark_profiler.model.steps import type_named


def typed_columns(
    snapshot: Snapshot,
    conditions: Sequence[Condition],
    profiler: Callable[[Snapshot, Sequence[Request], Sequence[ColumnName]], Run],
) -> dict[int, Expression]:
    """By position, the value in the type that most of the column has, from c0 and on. It is NULL in a bad cell."""
    texts = [name for name, kind in snapshot.frame.dtypes if kind == "string" and snapshot.source.format == "csv"]
    doubtful = [name for name in texts if any(computes_with(rule.sql, name) for rule in conditions)]
    typed = {}
    for column in profiler(snapshot, [Pattern((name,)) for name in doubtful], ()).tables[0].columns if doubtful else ():
        if column.pattern and (conversion := column.pattern.conversion) and conversion.type != "string":
            target, position = type_named(conversion.type), snapshot.frame.columns.index(column.name)
            notation = Notation(",", ". ") if conversion.format == "decimal comma" else Notation(".", ",")
            notation = Notation(layouts=(conversion.format,)) if target.kind in MOMENTS else notation
            cell = parsed(F.col(f"c{position}"), target, notation)
            typed[position] = F.when(cell["loss"].isNull(), cell["text"].cast(target.name))
    return typed
