"""What a path holds."""

import os
import re
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from spark_profiler.engine.files import local_path
from spark_profiler.engine.names import split_name
from spark_profiler.engine.paths import has_glob, resolve_dots
from spark_profiler.engine.storage import AccessDenied, LocalStorage, Storage, exists_here, remote_storage, storage_for
from spark_profiler.engine.table_formats import enclosing_table, look_above, table_at, table_named_by
from spark_profiler.model.errors import Cause, SourceError
from spark_profiler.sources.delta.source import DeltaSource
from spark_profiler.sources.location import STREAM_LOG, Location, suffix_of, uncompressed_name
from spark_profiler.sources.registry import PATH_SOURCES, format_by_name, is_data_file, path_source

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LIKE_PARTITION = re.compile(r".*=.*|[\d_-]+")
_FEW_FOLDERS = 8


def is_table_name(source: str) -> bool:
    """An existing path wins, and `sales.csv` is a missing file rather than the table `csv`."""
    if not split_name(source) or has_glob(source) or is_data_file(source):
        return False
    try:
        return not exists_here(source)
    except AccessDenied:  # The working directory is another user's, as after sudo, so no path in it was meant.
        return True


def table_name_at(path: str) -> str:
    """The name of the table at a path: the folder's, or the file's without its suffix."""
    name = uncompressed_name(path)
    return name.stem if is_data_file(path) else name.name


def locate_here(source: str, wanted: str | None) -> Location | None:
    """The location, if it is on this machine."""
    return locate(LocalStorage(), str(local_path(source)), wanted) if exists_here(source) else None


def locate_for(spark: "SparkSession", source: str, wanted: str | None) -> Location:
    """The location, written so that this Spark reads the files that were found."""
    named = wanted or format_by_name(source)
    if named and path_source(named).is_read_by_pyarrow and (here := locate_here(source, wanted)):
        return here
    storage, path, scheme = resolve_path(spark, source)
    location = locate(storage, path, wanted)
    if not scheme or path_source(location.format).is_read_by_pyarrow:
        return location
    return replace(location, path=scheme + location.path, files=tuple(scheme + file for file in location.files))


def resolve_path(spark: "SparkSession", path: str) -> tuple[Storage, str, str]:
    """The storage that holds a path, the path there, and the scheme that this Spark needs before it.

    A cluster takes a path with no scheme for one of its default storage, so that is looked at first. What is only on
    the driver's disk, as a shared mount is, needs `file://`.
    """
    if not exists_here(path):
        return remote_storage(spark, path), resolve_dots(path), ""
    storage = storage_for(spark, path)
    if isinstance(storage, LocalStorage):
        return storage, str(local_path(path)), ""
    if not path.startswith(("file:", "~")) and (storage.is_delta(path) or storage.files(path)):
        return storage, path, ""
    return LocalStorage(), str(local_path(path)), "file://"


def missing(source: str) -> SourceError:
    error = SourceError(f"{source} does not exist, or holds no data files; check the path.")
    return error.because(Cause.MISSING_SOURCE)


def locate(storage: Storage, path: str, wanted: str | None) -> Location:
    """The format and the files at a path. It refuses whatever Spark would read wrongly or in part."""
    if storage.is_delta(path):
        if wanted not in (None, DeltaSource.format):
            raise SourceError(f"{path} is a Delta table, and read as {wanted} it has stale rows; leave out format.")
        return Location(path, DeltaSource.format)
    if not has_glob(path):
        look_above(storage, path)
    location = Location.listing(storage, path)
    path = location.path
    # An empty file such as DONE is a signal to a scheduler.
    flags = {file for file in location.files if not is_data_file(file) and storage.head(file) == b""}
    location = replace(location, files=tuple(file for file in location.files if file not in flags))
    if not location.files:
        raise missing(path)
    _refuse_parts_of_tables(storage, location)
    if wanted == DeltaSource.format:
        raise SourceError(f"{path} has no _delta_log, so it is not a Delta table; leave out format.")
    location = replace(location, format=wanted or _format_of(storage, location))
    # The log of a stream already keeps Spark to its own files.
    location = replace(location, has_flag_files=bool(flags) and not storage.holds(path, STREAM_LOG))
    # Spark would leave out the files of such a subfolder without a word.
    if location.is_literal and (plain := location.plain_subfolders()):
        raise SourceError(
            f"{path} has the subfolder {plain[0]!r}, which is not a partition (key=value); name one table's"
            " folder, or a pattern such as FOLDER/*/*.parquet if they all belong to one table. --lake takes a folder"
            " of tables."
        )
    layouts = {tuple(location.partition(file)): file for file in location.one_file_per_folder()}
    if len(layouts) > 1:  # and of these it would read only some
        first, second, *_ = layouts.values()
        raise SourceError(f"{first} and {second} are not partitioned alike; move one, or profile them separately.")
    return location


def _refuse_parts_of_tables(storage: Storage, location: Location) -> None:
    """Files that a table has replaced stay on disk, so reading them directly brings dead rows back."""
    folders, links = _folders_between(location, location.one_file_per_folder()), []
    if isinstance(storage, LocalStorage):  # A link may lead into a table whose root is nowhere above the path.
        links = list(filter(os.path.islink, folders))
    elif len(folders) > _FEW_FOLDERS:
        # Each look at remote storage is slow, so of many partitions only those of the first and last file are tried.
        ends = _folders_between(location, [location.files[0], location.files[-1]])
        folders = [one for one in folders if one in ends or not _LIKE_PARTITION.fullmatch(one.rpartition("/")[2])]
    tables = chain(
        [enclosing_table(storage, location.root)],
        (table_at(storage, folder) for folder in folders),
        (enclosing_table(storage, link) for link in links),
    )
    if table := next(filter(None, tables), None) or table_named_by(location.files):
        raise table.refusal(location.path)


def _folders_between(location: Location, files: list[str]) -> list[str]:
    """The folders below the root that lead to these files."""
    branches = set(map(location.subfolders, files))
    folders = {branch[:depth] for branch in branches for depth in range(1, len(branch) + 1)}
    return ["/".join((location.root.rstrip("/"), *folder)) for folder in sorted(folders)]


def format_by_content(storage: Storage, file: str) -> str | None:
    """Hive and Athena give their files no suffix."""
    head = storage.head(file) or b""
    return next((kind.format for kind in PATH_SOURCES if kind.magic and head.startswith(kind.magic)), None)


def _format_of(storage: Storage, location: Location) -> str:
    examples: dict[str, str] = {}
    for file in {suffix_of(file): file for file in location.files}.values():
        found = format_by_name(file) or format_by_content(storage, file)
        if found is None:
            *others, last = (kind.title for kind in PATH_SOURCES if kind.suffixes)
            raise SourceError(f"{file} is not {', '.join(others)} or {last} by its name; convert it, or pass format.")
        examples[found] = file.rpartition("/")[2]
    if len(examples) > 1:
        raise SourceError(
            f"{location.path} mixes formats ({', '.join(examples.values())}); name one file, or a pattern such as"
            " FOLDER/*.parquet."
        )
    return next(iter(examples))
