"""`sp.find_keys`, `sp.find_dependencies` and `sp.find_relationships`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import get_session
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names, masked_source, masked_violations, masks_by_table
from spark_profiler.model.requests import Ignored
from spark_profiler.model.searches import SAMPLE_ROWS, Relationship, Search, SearchRun
from spark_profiler.model.sources import TableName
from spark_profiler.results.findings import Dependencies, Keys, Relationships
from spark_profiler.sources.opening import Input, SourceLike, opened, target_of
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression

    from spark_profiler.discovery.scans import Scanner
    from spark_profiler.sources.source import Source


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
    search = Search("keys", max_size, strength, columns or (), ignore, exact, sample_rows)
    wanted = Input(source, read_options, mask=mask, used=search.columns or ["*"])
    with _searching(wanted, where, timeout, progress, scratch) as (snapshot, scanner):
        from spark_profiler.discovery.search import search_keys

        found, record = search_keys(snapshot, search, scanner)
    return Keys(found, _masked(record), {record.tables[0].name: snapshot})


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
    search = Search("dependencies", max_size, strength, columns or (), ignore, exact, sample_rows)
    wanted = Input(source, read_options, mask=mask, used=search.columns or ["*"])
    with _searching(wanted, where, timeout, progress, scratch) as (snapshot, scanner):
        from spark_profiler.discovery.search import search_dependencies

        found, record = search_dependencies(snapshot, search, scanner)
    return Dependencies(found, _masked(record), {record.tables[0].name: snapshot})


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
    search = Search("relationships", None, strength, (), ignore, exact, sample_rows)
    masked = mask_names(mask)
    check_limits(timeout)
    if not isinstance(lake, str | os.PathLike | Mapping) or not lake:
        raise RequestError("Pass a folder, a schema, or sources by name, as in {'orders': orders, 'items': items}.")
    targets = {str(name): target_of(source) for name, source in lake.items()} if isinstance(lake, Mapping) else {}
    frames = [target for target in targets.values() if not isinstance(target, str)]
    spark = frames[0].sparkSession if frames else get_session()

    from spark_profiler.discovery.relationships.search import search_lake
    from spark_profiler.discovery.scans import Scanner
    from spark_profiler.drilldown.changes import with_files_digest
    from spark_profiler.engine.columns import Columns
    from spark_profiler.sources.lake import open_lake
    from spark_profiler.sources.source import is_masked

    place = "the tables" if isinstance(lake, Mapping) else str(target_of(lake))
    with Run(spark, timeout, progress, scratch, bool(masked) or any(map(is_masked, frames)), place) as run:
        scanner = Scanner(spark, run)
        snapshots = open_lake(run, targets or place, tables)
        masks = masks_by_table({name: Columns(one.frame.schema).all for name, one in snapshots.items()}, masked)
        snapshots = {
            name: with_files_digest(_in_lake(name, one)).masking(masks[name]) for name, one in snapshots.items()
        }
        found, primary_keys, record = search_lake(snapshots, search, scanner)
    return Relationships((_masked_orphans(link, snapshots) for link in found), primary_keys, _masked(record), snapshots)


@contextmanager
def _searching(
    wanted: Input,
    where: "str | Expression | None",
    timeout: float | None,
    progress: Progress | None,
    scratch: PathLike | None,
) -> "Iterator[tuple[Source, Scanner]]":
    with opened([wanted], timeout, progress, scratch) as ((whole,), run):
        from spark_profiler.discovery.scans import Scanner
        from spark_profiler.drilldown.changes import with_files_digest

        yield with_files_digest(whole).where(where), Scanner(whole.frame.sparkSession, run)


def _in_lake(name: str, snapshot: "Source") -> "Source":
    """A DataFrame has no name but that."""
    is_nameless = snapshot.info.format == "dataframe"
    return snapshot.replace(info=replace(snapshot.info, table=TableName(name))) if is_nameless else snapshot


def _masked(record: SearchRun) -> SearchRun:
    return replace(record, tables=tuple(replace(table, source=masked_source(table.source)) for table in record.tables))


def _masked_orphans(link: Relationship, snapshots: "Mapping[str, Source]") -> Relationship:
    masked = snapshots[link.table].info.masked
    return replace(link, orphans=masked_violations(link.orphans, link.columns, masked))
