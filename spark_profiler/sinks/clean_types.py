"""Giving a column of CSV its type back, once the bad cells that left it as text have been quarantined."""

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.run import Run
from spark_profiler.model.sources import Stability
from spark_profiler.sources.csv.nulls import NULL_WORDS
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source, source_of

_REASON_COLUMN = re.compile(r"(_reasons|ErrorDetails)\d*")


def reason_columns(rows: DataFrame) -> set[str]:
    """The columns that say why rows were rejected, as those of a quarantine or of an error output do."""
    return {name for name, kind in rows.dtypes if _REASON_COLUMN.fullmatch(name) and kind.startswith("array<struct<")}


def with_types_of_a_clean_file(run: Run, source: Source) -> Source:
    """The rows for a table that takes its types from them. A quarantined bad cell leaves no trace in those types."""
    is_whole_file = bool(source.info.location) and not source.info.where
    columns = zip(source.frame.columns, source.inferences, strict=True)
    names = [name for name, inference in columns if not (inference and inference.is_stored_as_text)]
    if is_whole_file or reason_columns(source.frame) or not _clean_values(Rows(source), names):
        return source
    return without_bad_cells(source.stabilise(run, Stability.REPEATABLE), names)


def without_bad_cells(source: Source, names: Sequence[str]) -> Source:
    """Those of these columns that bad cells left as text get their types, if the rows no longer have those cells."""
    rows = Rows(source)
    values = _clean_values(rows, names)
    if not values:
        return source
    losses = (F.count_if(_is_filled(rows, position) & value.isNull()) for position, value in values.items())
    (counts,) = rows.frame.agg(*losses).collect()
    typed = {
        rows.aliases[position]: values[position] for position, count in zip(values, counts, strict=True) if not count
    }
    if not typed:
        return source
    return source_of(rows.to_plain_result(rows.frame.withColumns(typed), stability=source.stability))


def _clean_values(rows: Rows, names: Sequence[str]) -> dict[int, Column]:
    """The typed values of those of these columns that only bad cells keep from a type, by their positions."""
    wanted = {name.casefold() for name in names}
    values = {}
    for position, name in enumerate(rows.names):
        column = rows.mostly_typed(position)
        if column and not column.is_ambiguous and name.casefold() in wanted:
            values[position] = column.comparable(F.col(rows.aliases[position]))
    return values


def _is_filled(rows: Rows, position: int) -> Column:
    """Among numbers or dates, a blank and the bare word NULL are read as NULL."""
    (inference,) = rows.inferences([position])
    null_words = [word for word in NULL_WORDS if inference and word in inference.null_words]
    return ~F.trim(rows.aliases[position]).isin("", *null_words)
