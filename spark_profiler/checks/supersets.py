"""The supersets of inclusions, in a form in which a bad cell of CSV on either side unmatches only itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.columns import CheckedColumn, CsvTextColumn, TypedValues, text_columns
from spark_profiler.checks.rules import Inclusion, Rule
from spark_profiler.checks.table import CheckedTable
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import DATETIMES, NUMBERS, Column, ColumnName, Kind
from spark_profiler.model.sources import Stability
from spark_profiler.model.usage import is_among
from spark_profiler.sources.inputs import Input, identity_of
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.source import Source, source_of


class Superset(NamedTuple):
    """An opened superset. A copy forgets what a CSV file showed of its `text_columns`, so they are kept beside it."""

    frame: DataFrame
    text_columns: Mapping[int, CsvTextColumn]


def open_supersets(run: Run, rules: Sequence[Rule], opened: Mapping[object, Source]) -> dict[object, Superset]:
    """Each superset once, by its identity, unless it is `opened` already. Its strength and its rows both read it."""
    targets, names = {}, defaultdict[object, list[ColumnName]](list)
    for rule in rules:
        if isinstance(rule, Inclusion) and rule.superset is not None:
            targets[identity_of(rule.superset)] = rule.superset
            names[identity_of(rule.superset)] += rule.superset_names
    supersets = {}
    for key, target in targets.items():
        table = Input(target, passes_rows=True, keeps_raw_text=False)
        source = opened.get(key) or open_source(run, table, is_scanned=True)
        source.require_types(partial(is_among, names[key]))
        stable = source.stabilise(run, Stability.REPEATABLE, source.positions(names[key]))
        supersets[key] = Superset(stable.to_dataframe(), text_columns(source))
    return supersets


def with_superset(rule: Rule, table: CheckedTable, supersets: Mapping[object, Superset]) -> Rule:
    """The rule with the rows of its superset, if it has one, in the form of the columns that are looked up there."""
    if not isinstance(rule, Inclusion):
        return rule
    if rule.superset is not None:
        superset = supersets[identity_of(rule.superset)]
    elif any(column.mostly_typed for column in table.plan.text_columns.values()):
        own = table.frame.select(*table.rows.aliases).toDF(*table.rows.names)
        stable = Source(own, table.source.info, table.source.stability)
        superset = Superset(stable.to_dataframe(), table.plan.text_columns)
    else:
        return rule
    source, columns = source_of(superset.frame), Columns(superset.frame.schema)
    original = frame = source.frame.toDF(*(f"c{root}" for root in range(len(source.frame.columns))))
    positions = (source.positions([name])[0] for name in rule.superset_names)
    for position, ours in dict(zip(positions, table.plan.checked_columns(rule), strict=True)).items():
        column = columns.all[position]
        if len(column.path) == 1:
            (root,) = columns.roots([column.name])
            frame = _adapt(frame, f"c{root}", column, superset.text_columns.get(position), ours)
    if frame is original:
        return replace(rule, superset=superset.frame)
    adapted = Source(frame.toDF(*source.frame.columns), source.info, source.stability)
    return replace(rule, superset=adapted.to_dataframe())


def _adapt(frame: DataFrame, alias: str, column: Column, csv: CsvTextColumn | None, ours: CheckedColumn) -> DataFrame:
    """Give one column of the superset the form of the subset's column."""
    if ours.type.kind is not Kind.TEXT:
        values = csv.for_equality() if csv else None
        return frame.withColumn(alias, values.value) if values else frame
    if not (ours.csv and ours.csv.mostly_typed):
        return frame
    # Bad cells left the subset's column as text, so both sides are compared as the canonical text of its type.
    form = ours.csv.mostly_typed.type
    if column.type.kind in NUMBERS | DATETIMES:
        return TypedValues(F.col(alias), column.type).with_canonical_text(frame, alias, form, F.lit(None))
    if column.type.kind is not Kind.TEXT:
        return frame
    # Text that has no notation of its own is read in that of the subset.
    theirs = csv if csv and csv.mostly_typed else ours.csv._replace(alias=alias)
    return theirs.with_canonical_text(frame, alias, form)
