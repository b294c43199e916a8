"""`sp.find_keys`, `sp.find_dependencies` and `sp.find_relationships`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.masks import Mask
from spark_profiler.model.requests import Ignored
from spark_profiler.model.searches import SAMPLE_ROWS
from spark_profiler.operations.discovery import FindDependenciesOperation, FindKeysOperation, FindRelationshipsOperation
from spark_profiler.results.findings import Dependencies, Keys, Relationships
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression


def find_keys(
    source: SourceLike,
    max_size: int | None = 3,
    strength: float = 1.0,
    *,
    columns: Sequence[ColumnName] = (),
    ignore: Ignored = (),
    where: "str | Expression | None" = None,
    exact: bool = False,
    mask: Mask = (),
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **read_options: Unpack[ReadArguments],
) -> Keys:
    """Every minimal key of a table, with the likely primary key first. Each is verified on all rows.

    Args:
        max_size: The most columns in a key. None allows any number.
        strength: The least share of distinct values among the rows. NULL equals NULL.
        columns: The columns to search among, if not all.
        ignore: Differences between texts that do not count: case, accents, width, kana, trailing_spaces.
        where: A condition that picks the rows.
        exact: Below strength 1, never prune by chance. Otherwise a result is missed less than once in a million.
        mask: Columns whose values stay out of errors, of a stored filter and of `rows`.
        sample_rows: The most rows on which candidates are tried first. It changes no result, at most their order.
        timeout: Seconds after which the search is cancelled, and raises.
        progress: Called with the current step, and its finished and total tasks.
        read_options: As for `profile`.
    """
    options: dict[str, Any] = {"ignore": ignore, "exact": exact, "mask": mask, "sample_rows": sample_rows}
    table = Input(source, read_options)
    return FindKeysOperation(table, strength, columns, where, max_size, timeout=timeout, **options).perform(
        progress, scratch
    )


def find_dependencies(
    source: SourceLike,
    max_size: int | None = 2,
    strength: float = 1.0,
    *,
    columns: Sequence[ColumnName] = (),
    ignore: Ignored = (),
    where: "str | Expression | None" = None,
    exact: bool = False,
    mask: Mask = (),
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **read_options: Unpack[ReadArguments],
) -> Dependencies:
    """Every minimal functional dependency, with the most telling first. Each is verified on all rows.

    Args:
        max_size: The most columns in a determinant. None allows any number. A constant column has none.
        strength: The least share of rows that have their determinant's most common dependent value.

    The other arguments are those of `find_keys`.
    """
    options: dict[str, Any] = {"ignore": ignore, "exact": exact, "mask": mask, "sample_rows": sample_rows}
    table = Input(source, read_options)
    return FindDependenciesOperation(table, strength, columns, where, max_size, timeout=timeout, **options).perform(
        progress, scratch
    )


def find_relationships(
    lake: "Mapping[str, SourceLike] | PathLike",
    strength: float = 0.8,
    *,
    tables: Iterable[str] = (),
    ignore: Ignored = (),
    exact: bool = False,
    mask: Mask = (),
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Relationships:
    """The likely foreign keys among some tables. The result also has their `primary_keys`, and a diagram.

    Args:
        lake: Sources by name, or a folder or schema of tables.
        strength: The least share of a foreign key's rows, NULLs aside, that must have a match.
        tables: The tables to take, if not all.
        mask: Columns whose orphans are listed without their values: `table.column`, a column of any table, or "*".
        sample_rows: The most rows of each table that help to judge a link. Its figures are always of all rows.

    The other arguments are those of `find_keys`.
    """
    options: dict[str, Any] = {"ignore": ignore, "exact": exact, "mask": mask, "sample_rows": sample_rows}
    names = [tables] if isinstance(tables, str) else list(tables)
    return FindRelationshipsOperation(lake, strength, names, timeout=timeout, **options).perform(progress, scratch)
