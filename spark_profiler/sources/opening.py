"""What every call does first: find the Spark that its sources live in, start a run there, and open them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import is_database
from spark_profiler.engine.files import PathLike, local_path
from spark_profiler.engine.jars import DELTA, NO_JARS, Jars
from spark_profiler.engine.names import split_name
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.model.errors import SourceError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.sources.inputs import Input, SourceLike, described
from spark_profiler.sources.jdbc.source import JdbcSource
from spark_profiler.sources.kinds import CatalogSource
from spark_profiler.sources.locate import is_table_name, locate_for, locate_here, missing, table_name_at
from spark_profiler.sources.registry import ANY_JARS, PATH_SOURCES, VERSIONED_SOURCES, format_by_name, path_source
from spark_profiler.sources.source import Source, is_masked, is_returned, source_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from spark_profiler.sources.rows import Rows


def required_jars(inputs: Iterable[Input], is_local: bool) -> Jars:
    """The jars that a new Spark needs to read these inputs.

    It also refuses what can be refused without the wait for Spark. `is_local` says that a path with no scheme is on
    this machine.
    """
    jars = NO_JARS
    for table in inputs:
        if isinstance(target := table.target, str):
            jars |= _jars_for(target, table, is_local)
    return jars


def _jars_for(target: str, table: Input, is_local: bool) -> Jars:
    options = table.read_options
    if is_database(target):
        JdbcSource.check_options(options, target)
        return JdbcSource.required_jars(target)
    if location := locate_here(target, options.format):
        path_source(location.format).check_options(options, target)
        return path_source(location.format).required_jars(target)
    if is_local and local_path(target) and not is_table_name(target):
        raise missing(target)
    # Only Spark can tell what is there. Even a folder with a file's suffix may be a Delta table.
    named = options.format or format_by_name(target)
    return path_source(named).required_jars(target) | Jars(optional=(DELTA,)) if named else ANY_JARS


def session_for(inputs: Sequence[Input] = (), jars: Jars = NO_JARS) -> "SparkSession":
    """Return the session of a DataFrame among the inputs, or the active one, or else a new one with these jars too."""
    inputs = [table._replace(options=table.read_options) for table in inputs]  # Bad options are refused first.
    for table in inputs:
        if not isinstance(target := table.target, str):
            return target.sparkSession
    # The session outlasts this call, and the next one may read or write another format.
    return active_session() or get_session(required_jars(inputs, not is_launched()) | jars | ANY_JARS)


def start_run(
    inputs: Sequence[Input],
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    parent: Run | None = None,
    mask: Mask = (),
) -> Run:
    """A run on these inputs, which is a part of `parent` if there is one. Any mask makes it masked."""
    check_limits(timeout, scratch)
    has_mask = bool(mask_names(mask)) or any(mask_names(one.mask) or is_masked(one.target) for one in inputs)
    subject = " or ".join(dict.fromkeys(described(one.target) for one in inputs))
    if parent:
        return parent.part(timeout, progress, has_mask, subject)
    return Run(session_for(inputs), timeout, progress, scratch, has_mask, subject)


def open_source(run: Run, table: Input, is_scanned: bool = False) -> Source:
    """Open a DataFrame, a database, a table of a catalog or a path.

    The proof that a name or a DataFrame is a bare scan takes time. Rows that are passed on get it only if the caller
    says that the source `is_scanned` as well.
    """
    from spark_profiler.sources.bare_scans import as_bare_scan

    source, target = _open_as_given(run, table), table.target
    is_unknown = isinstance(source, CatalogSource) if isinstance(target, str) else not is_returned(target)
    if not is_unknown or (table.passes_rows and not is_scanned):
        return source
    scan = as_bare_scan(source)
    # Rows that are returned from a DataFrame must be a copy, which outlasts even the table.
    return scan.replace(stability=min(scan.stability, Stability.REPEATABLE)) if table.passes_rows else scan


def _open_as_given(run: Run, table: Input) -> Source:
    from spark_profiler.engine.failures import explained

    with explained(described(table.target)):
        source = _open(run, table._replace(options=table.read_options))
        return source.prepare_for(table).masking(mask_names(table.mask))


def _open(run: Run, table: Input) -> Source:
    target, options = table.target, table.read_options
    if not isinstance(target, str):
        options.refuse_others((), "The source", "a DataFrame")
        if target.isStreaming:
            raise SourceError("A streaming DataFrame has no end; profile each batch in foreachBatch.")
        return source_of(target)
    if is_database(target):
        return JdbcSource.read(run, target, table)
    target = _path_in_name(target) or target
    if is_table_name(target):
        return CatalogSource.read(run, target, options, VERSIONED_SOURCES)
    location = locate_for(run.spark, target, options.format)
    kind = path_source(location.format)
    kind.check_options(options, target)
    info = SourceInfo(TableName(table_name_at(location.root)), kind.format, location.path)
    return kind.read(run, location, info, table)


def _path_in_name(name: str) -> str | None:
    """The path in Spark's name parquet.`/a/path`, which must meet the same checks as any other."""
    parts = split_name(name) or []
    names_format = len(parts) == 2 and any(parts[0].lower() == kind.format for kind in PATH_SOURCES)
    return parts[1] if names_format and "/" in parts[1] and is_table_name(name) else None


def open_rows(run: Run, table: "SourceLike | Input", as_text: Sequence[str] = ()) -> "Rows":
    """For work that returns the rows again. Those of CSV then keep their cells as they were typed."""
    from spark_profiler.sources.rows import Rows

    table = Input.of(table)
    return Rows(open_source(run, table._replace(as_text=[*table.as_text, *as_text], passes_rows=True)))


def open_rows_to_return(
    run: Run, table: "SourceLike | Input", as_text: Sequence[str] = (), expressions: Iterable[str] = ()
) -> "Rows":
    """For a table that a result is going to read. If a copy of its files makes it durable, no rows need be copied."""
    from spark_profiler.sources.file_copies import with_copied_files
    from spark_profiler.sources.rows import Rows

    return Rows(with_copied_files(run, open_rows(run, table, as_text).source, expressions))


@contextmanager
def opened(inputs: Sequence[Input], scratch: PathLike | None = None) -> Iterator[tuple[list[Source], Run]]:
    """Start a run and open its inputs, for a short look that has no use for the direct route."""
    with start_run(inputs, scratch=scratch) as run:
        yield [_open_as_given(run, table) for table in inputs], run
