"""A source as the caller named it, before it is opened."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from spark_profiler.engine.databases import shown
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import Column, ColumnName, ColumnType, Kind, display_names, resolve_columns
from spark_profiler.model.errors import SourceError
from spark_profiler.model.masks import Mask
from spark_profiler.model.sources import is_dataframe
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

SourceLike: TypeAlias = "DataFrame | PathLike"


class Input(NamedTuple):
    """A source as the caller named it, how to read it, and what the caller will do with it.

    Attributes:
        source: A DataFrame, a path, a table's name or a JDBC URL.
        options: How to read it.
        as_text: Columns of text files that get no type, since the caller knows better how to read them.
        mask: The columns whose values no result and no message may hold.
        used: The columns whose values the caller reads. If the format of any other is in question, it stays text.
        required: Columns that must exist. A source that is slow to open looks for them before it reads any row.
        passes_rows: The caller judges the rows or passes them on, and must account for each. So rows of NULLs count,
            and a column whose format is in question stays text until it is used.
        keeps_raw_text: False spares such a caller the cells as they were typed, if it will return no rows.
    """

    source: SourceLike
    options: ReadArguments | ReadOptions | None = None
    as_text: Sequence[str] = ()
    mask: Mask = ()
    used: Sequence[ColumnName] = ("*",)
    required: Sequence[ColumnName] = ()
    passes_rows: bool = False
    keeps_raw_text: bool = True

    @classmethod
    def of(cls, source: "SourceLike | Input") -> "Input":
        return source if isinstance(source, Input) else cls(source)

    @property
    def target(self) -> "DataFrame | str":
        return target_of(self.source)

    @property
    def read_options(self) -> ReadOptions:
        if isinstance(self.options, ReadOptions):
            return self.options
        return ReadOptions.parse(dict(self.options or {}))

    def check_required(self, names: Sequence[str], table: object) -> None:
        """Refuse a table whose plain columns have these names, if it lacks a required one."""
        paths, text = [(name,) for name in names], ColumnType("string", Kind.TEXT)
        columns = [Column(name, path, text) for name, path in zip(display_names(paths), paths, strict=True)]
        resolve_columns(columns, self.required, str(table))


def target_of(source: SourceLike) -> "DataFrame | str":
    if isinstance(source, os.PathLike):
        path = os.fspath(source)
        return path if "/" in path else f"./{path}"  # A Path is never a table's name.
    if not (isinstance(source, str) or is_dataframe(source)):
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
        raise SourceError(f"A {kind} is not a source; pass a Spark DataFrame, a path or a table's name.")
    return source


def identity_of(source: SourceLike) -> object:
    """A key that is equal for a source that is named twice, so that it is opened once."""
    target = target_of(source)
    return target if isinstance(target, str) else id(target)


def described(target: "DataFrame | str") -> str:
    return shown(target) if isinstance(target, str) else "the DataFrame"
