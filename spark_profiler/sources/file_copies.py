"""A durable copy of a Parquet table on one machine. Copying its files is many times quicker than copying its rows."""

import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from spark_profiler.engine.control import driver_folder, input_files
from spark_profiler.engine.run import Run
from spark_profiler.engine.scratch import Scratch
from spark_profiler.engine.session import is_local
from spark_profiler.model.sources import Stability
from spark_profiler.sources.bare_scans import ParquetScan, as_bare_scan
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported, leave_errors_to_spark
from spark_profiler.sources.direct.proofs import asking_spark, select_like
from spark_profiler.sources.file_tables import load_files
from spark_profiler.sources.location import Location, without_file_scheme
from spark_profiler.sources.source import Source
from spark_profiler.sources.typed_files import ParquetSource

AnySource = TypeVar("AnySource", bound=Source)

_FILE_FACTS = re.compile("_metadata|input_file_", re.IGNORECASE)


def with_copied_files(run: Run, source: AnySource, expressions: Iterable[str] = ()) -> AnySource:
    """Return a durable source that reads a copy of the files, or the source itself if its rows have to be copied.

    `expressions` are the user's SQL that will run on it. They may ask for a file's path or time, which a copy changes.
    """
    if any(map(_FILE_FACTS.search, expressions)):
        return source
    if source.stability is Stability.DURABLE or source.filters or run.has_scratch:
        return source
    if not (is_local(run.spark) and (parent := driver_folder(run.spark))):
        return source
    scan = as_bare_scan(source) if type(source) is Source else source
    if not (root := _root_of(scan)):
        return source
    folder = Path(parent, Scratch.new_name())
    run.keep_until_released(partial(shutil.rmtree, folder, ignore_errors=True))
    try:
        table = scan.files()
        _check_partitions(source.frame, table.files)
        _check_most_columns_are_read(source.frame, table.files)
        files = _copy(run, table.files, root, folder)
        frame = _read(source.frame, folder, files)
    except DirectReadUnsupported:
        shutil.rmtree(folder, ignore_errors=True)
        return source
    return source.replace(frame=frame, stability=Stability.DURABLE, copied_files=table._replace(files=files))


def _root_of(source: Source) -> Path | None:
    """The folder on this machine below which the names of folders give the partitions."""
    root = ""
    if isinstance(source, ParquetSource) and source.location.has_partitions and not source.is_converted:
        root = source.location.root
    elif isinstance(source, ParquetScan) and source.stability is Stability.REPEATABLE:  # It is no catalog's table.
        root = source.root
    path = Path(without_file_scheme(root))
    if not path.is_absolute():
        return None
    return path if path.is_dir() else path.parent


def _check_partitions(frame: DataFrame, files: Sequence[DataFile]) -> None:
    """Spark reads a folder's name when it lists it, and the session's time zone may have changed since."""
    timestamps = {name for name, kind in frame.dtypes if kind == "timestamp"}
    if any(name in timestamps for file in files for name in file.partition):
        raise DirectReadUnsupported("a partition is a timestamp")


def _check_most_columns_are_read(frame: DataFrame, files: Sequence[DataFile]) -> None:
    """A DataFrame may select a few columns of a wide table, and their rows are then much smaller than the files."""
    if not files:
        raise DirectReadUnsupported("the table has no files")
    with leave_errors_to_spark("a file's columns"):
        stored = pq.read_schema(files[0].path).names
    if 2 * len(set(stored) & set(frame.columns)) < len(stored):
        raise DirectReadUnsupported("few of the files' columns are read")


def _copy(run: Run, files: Sequence[DataFile], root: Path, folder: Path) -> list[DataFile]:
    copies = []
    with leave_errors_to_spark("the files to copy them"):
        for file in files:
            run.check_deadline()
            copy = folder / Path(file.path).relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.path, copy)
            with suppress(FileNotFoundError):  # Without Hadoop's checksums, Spark would take damaged bytes for values.
                shutil.copyfile(_checksums_of(Path(file.path)), _checksums_of(copy))
            copies.append(file._replace(path=str(copy)))
    return copies


def _checksums_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.crc")


def _read(original: DataFrame, folder: Path, files: Sequence[DataFile]) -> DataFrame:
    # A path without its scheme would mean the default storage. One folder is listed far sooner than each of its files.
    location, has_partitions = Location(f"file://{folder}", "parquet"), any(file.partition for file in files)
    with asking_spark():
        rows = load_files(original.sparkSession, location, [location.path], original.schema, has_partitions)
        rows = select_like(rows, original)
    if rows.schema != original.schema or len(input_files(rows)) != len(files):
        raise DirectReadUnsupported("Spark reads the copy otherwise")
    # The union hides the column `_metadata`, which would tell of the copy. Spark's optimiser then removes it.
    return rows.union(original.sparkSession.createDataFrame([], rows.schema).limit(0))
