"""What the driver can tell of a path: its files, and which columns they hold as Spark shows them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyarrow.fs import FileSelector

from spark_profiler.engine.control import input_files
from spark_profiler.engine.files import filesystem
from spark_profiler.engine.paths import parent_of
from spark_profiler.engine.s3 import NeedsSpark
from spark_profiler.engine.session import setting
from spark_profiler.engine.task_access import check_tasks_may_open
from spark_profiler.sources.direct.files import (
    MOST_FILES,
    DataFile,
    DirectReadUnsupported,
    FileTable,
    leave_errors_to_spark,
)
from spark_profiler.sources.direct.schema import stored_columns
from spark_profiler.sources.location import Location, without_file_scheme

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_LOOKUPS, _SMALL_TABLE_BYTES = 16, 128 << 20


def pyarrow_may_read(spark: "SparkSession", location: str) -> bool:
    """Whether it reads the very files there that Spark does, and with Spark's identity."""
    try:
        check_tasks_may_open(spark, location)
    except NeedsSpark:
        return False
    return True


def check_storage(spark: "SparkSession", location: str) -> None:
    try:
        check_tasks_may_open(spark, location)
    except NeedsSpark as reason:
        raise DirectReadUnsupported(str(reason)) from None
    if (setting(spark, "spark.sql.parquet.int96TimestampConversion") or "").lower() == "true":
        raise DirectReadUnsupported("Spark is set to shift INT96 timestamps")


def is_worth_a_look(files: Sequence[DataFile]) -> bool:
    """Whether to look into a file before a scan. For a small remote table, the wait outweighs a rare second scan."""
    return bool(files) and (files[0].path.startswith("/") or sum(file.size for file in files) > _SMALL_TABLE_BYTES)


def listed_files(frame: "DataFrame", location: Location) -> FileTable:
    """Spark's own list of files counts, since it also heeds the logs of streams and of commit protocols."""
    if len(location.files) > MOST_FILES:
        raise DirectReadUnsupported(f"the table has over {MOST_FILES:,} files")
    if not (uris := sorted(input_files(frame))):
        raise DirectReadUnsupported("Spark lists no files")
    check_storage(frame.sparkSession, uris[0])
    paths = [unquote(without_file_scheme(uri)) for uri in uris]
    # The folders of any other file might not tell its partition.
    if not set(map(without_file_scheme, location.files)).issuperset(paths):
        raise DirectReadUnsupported("Spark lists files that are not under the path")
    partitions = {folder: _partition(location, f"{folder}/_") for folder in set(map(parent_of, paths))}
    sizes = {path: one.size for path, one in location.statuses.items()} if location.statuses else file_sizes(paths)
    if not sizes.keys() >= set(paths):
        raise DirectReadUnsupported("pyarrow cannot read the files from the driver")
    files = [DataFile(path, sizes[path], partitions[parent_of(path)]) for path in paths]
    names = {name for partition in partitions.values() for name in partition}
    if not names <= set(frame.columns) or any(partition.keys() != names for partition in partitions.values()):
        raise DirectReadUnsupported("the folders do not name the partition columns as Spark does")
    return FileTable([file for file in files if file.size], stored_columns(frame.schema.json(), names, "none"))


def _partition(location: Location, file: str) -> dict[str, str | None]:
    if not location.has_partitions:
        return {}
    if any(re.search("%(?![0-7][0-9A-Fa-f])", folder) for folder in location.subfolders(file)):
        raise DirectReadUnsupported("a partition's folder has an escape that Spark does not read as UTF-8")
    return location.partition(file)


def file_sizes(paths: Sequence[str]) -> dict[str, int]:
    """The sizes that files have now. It leaves out those that are gone."""

    def sizes_in(folder: str) -> dict[str, int]:
        """On remote storage every look costs a request, so a folder is listed unless one file of it is wanted."""
        if len(by_folder[folder]) == 1:
            storage, path = filesystem(by_folder[folder][0])
            entries = storage.get_file_info([path])
        else:
            storage, path = filesystem(folder or "/")
            entries = storage.get_file_info(FileSelector(path, allow_not_found=True))
        return {f"{folder}/{entry.base_name}": entry.size for entry in entries if entry.is_file}

    by_folder = defaultdict(list)
    for path in paths:
        by_folder[parent_of(path)].append(path)
    with leave_errors_to_spark("the files from the driver"), ThreadPoolExecutor(_LOOKUPS) as pool:
        return {path: size for found in pool.map(sizes_in, by_folder) for path, size in found.items()}
