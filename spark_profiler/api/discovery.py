"""`sp.find_keys`, `sp.find_dependencies` and `sp.find_relationships`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from spark_profiler.api.findings import Dependencies, Keys, Relationships
from spark_profiler.api.opening import SourceLike, check_timeout, described, session_for, target_of
from spark_profiler.engine.control import Control, Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.session import get_session
from spark_profiler.engine.sources.options import ReadArguments, ReadOptions
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignored
from spark_profiler.model.searches import SAMPLE_ROWS, Search

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression

    from spark_profiler.discovery.scans import Scanner
    from spark_profiler.engine.sources.snapshot import Snapshot


def find_keys(
    source: SourceLike,
    max_size: int | None = 3,
    strength: float = 1.0,
    *,
    columns: Sequence[ColumnName] = (),
    ignore: Ignored = (),
    where: "str | Expression | None" = None,
    exact: bool = False,
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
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
        sample_rows: The most rows on which candidates are tried first. It changes no result, at most their order.
        timeout: Seconds after which the search is cancelled, and raises.
        progress: Called with the current step, and its finished and total tasks.
        read_options: As for `profile`.
    """
    search = Search("keys", max_size, strength, columns or (), ignore, exact, sample_rows)
    with _searching(source, where, timeout, progress, dict(read_options)) as (snapshot, scanner):
        from spark_profiler.discovery.search import search_keys

        found, run = search_keys(snapshot, search, scanner)
    return Keys(found, run, scanner.spark)


def find_dependencies(
    source: SourceLike,
    max_size: int | None = 2,
    strength: float = 1.0,
    *,
    columns: Sequence[ColumnName] = (),
    ignore: Ignored = (),
    where: "str | Expression | None" = None,
    exact: bool = False,
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
    **read_options: Unpack[ReadArguments],
) -> Dependencies:
    """Every minimal functional dependency, with the most telling first. Each is verified on all rows.

    Args:
        max_size: The most columns in a determinant. None allows any number. A constant column has none.
        strength: The least share of rows that have their determinant's most common dependent value.

    The other arguments are those of `find_keys`.
    """
    search = Search("dependencies", max_size, strength, columns or (), ignore, exact, sample_rows)
    with _searching(source, where, timeout, progress, dict(read_options)) as (snapshot, scanner):
        from spark_profiler.discovery.search import search_dependencies

        found, run = search_dependencies(snapshot, search, scanner)
    return Dependencies(found, run, scanner.spark)


def find_relationships(
    lake: "Mapping[str, SourceLike] | PathLike",
    strength: float = 0.8,
    *,
    tables: Iterable[str] = (),
    ignore: Ignored = (),
    exact: bool = False,
    sample_rows: int = SAMPLE_ROWS,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Relationships:
    """The likely foreign keys among some tables. The result also has their `primary_keys`, and a diagram.

    Args:
        lake: Sources by name, or a folder or schema of tables.
        strength: The least share of a foreign key's rows, NULLs aside, that must have a match.
        tables: The tables to take, if not all.
        sample_rows: The most rows of each table that help to judge a link. Its figures are always of all rows.

    The other arguments are those of `find_keys`.
    """
    search = Search("relationships", None, strength, (), ignore, exact, sample_rows)
    check_timeout(timeout)
    if not isinstance(lake, str | os.PathLike | Mapping) or not lake:
        raise RequestError("Pass a folder, a schema, or sources by name, as in {'orders': orders, 'items': items}.")
    targets = {str(name): target_of(source) for name, source in lake.items()} if isinstance(lake, Mapping) else {}
    frames = [target for target in targets.values() if not isinstance(target, str)]
    spark = frames[0].sparkSession if frames else get_session()

    from spark_profiler.discovery.relationships.search import search_lake
    from spark_profiler.discovery.scans import Scanner
    from spark_profiler.engine.failures import explained
    from spark_profiler.engine.sources.lake import open_lake

    control = Control(spark, timeout, progress)
    scanner, place = Scanner(spark, control), "the tables" if isinstance(lake, Mapping) else str(target_of(lake))
    with control.watching(), explained(place):
        snapshots = open_lake(spark, targets or place, tables, control)
        found, primary_keys, run = search_lake(snapshots, search, scanner)
    return Relationships(found, primary_keys, run, spark)


@contextmanager
def _searching(
    source: SourceLike,
    where: "str | Expression | None",
    timeout: float | None,
    progress: Progress | None,
    read_options: dict[str, Any],
) -> "Iterator[tuple[Snapshot, Scanner]]":
    options, target = ReadOptions.parse(read_options), target_of(source)
    check_timeout(timeout)
    spark = session_for(target, options)

    from spark_profiler.discovery.scans import Scanner
    from spark_profiler.engine.failures import explained
    from spark_profiler.engine.sources.snapshot import open_source

    control = Control(spark, timeout, progress)
    scanner = Scanner(spark, control)
    with control.watching(), explained(described(target)):
        control.step("Opening")
        yield open_source(spark, target, options).where(where), scanner
