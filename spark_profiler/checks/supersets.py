"""The supersets of inclusions, in a form in which a bad cell of CSV on either side unmatches only itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.checks.text_columns import TextColumn, TypedValues, with_canonical_text
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import DATETIMES, NUMBERS, Column, ColumnName, Kind, resolve_columns
from spark_profiler.sources.source import Source


class Superset(NamedTuple):
    """An opened superset. A copy forgets what a CSV file showed of its `text_columns`, so they are kept beside it."""

    source: Source
    text_columns: Mapping[int, TextColumn]

    def comparable_with(
        self, subset: Sequence[tuple[Column, TextColumn | None]], names: Sequence[ColumnName]
    ) -> DataFrame:
        """Its rows, in which the columns with these names can be compared with those of the subset, in order."""
        columns, frame = Columns(self.source.frame.schema), self.source.frame
        positions = resolve_columns(columns.all, names, str(self.source.info))
        pairs = {positions[name]: ours for name, ours in zip(names, subset, strict=True)}
        original = numbered = frame.toDF(*(f"c{root}" for root in range(len(frame.columns))))
        for position, (our_column, our_text) in pairs.items():
            column = columns.all[position]
            if len(column.path) == 1:
                (root,) = columns.roots([column.name])
                text = self.text_columns.get(position)
                numbered = _adapt(numbered, f"c{root}", column, text, our_column, our_text)
        if numbered is original:
            return self.source.to_dataframe()
        return Source(numbered.toDF(*frame.columns), self.source.info, self.source.stability).to_dataframe()


def _adapt(
    frame: DataFrame, name: str, column: Column, text: TextColumn | None, ours: Column, our_text: TextColumn | None
) -> DataFrame:
    """Give one column of the superset the form of the subset's column."""
    if ours.type.kind is not Kind.TEXT:
        values = text.for_equality() if text else None
        return frame.withColumn(name, values.value) if values else frame
    if not (our_text and (our_values := our_text.for_equality())):
        return frame
    # Bad cells left the subset's column as text, so both sides are compared as the canonical text of its type.
    if column.type.kind in NUMBERS | DATETIMES:
        return with_canonical_text(frame, name, TypedValues(F.col(name), column.type), our_values.type, F.lit(None))
    if column.type.kind is not Kind.TEXT:
        return frame
    # Text that has no notation of its own is read in that of the subset.
    theirs = text if text and text.origin.has_bad_cells else our_text._replace(name=name)
    return theirs.with_canonical_text(frame, name, our_values.type)
