"""Looking at folders: directly on this machine, and through Spark anywhere else."""

import errno
import glob
import os
import re
import shutil
import stat
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import filter as matching_names
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.fs

from spark_profiler.engine.access import bucket_access
from spark_profiler.engine.control import input_files, parallelism
from spark_profiler.engine.files import check_folder_writable, local_path, reason
from spark_profiler.engine.paths import escape_glob, has_glob, is_hidden, parent_of, resolve_dots, root_of
from spark_profiler.engine.s3 import NeedsSpark, key_of
from spark_profiler.engine.session import is_local, setting
from spark_profiler.engine.withholding import without_partitions
from spark_profiler.model.errors import Cause, OutputError, ProfilerError, ProfilerWarning, SourceError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ABSENT_CODES = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
# Databricks refuses to list a Delta table as anything else.
_DATABRICKS_FOUND_DELTA = "DELTA_INVALID_FORMAT"
# Every Delta log has one of these, and has few of them however many commits it holds.
_LOG_STARTS = "{00000000000000000000.json,*.checkpoint.*}"
# Above a volume, Databricks has names of a catalog and no folders.
_ABOVE_VOLUME = re.compile(r"(dbfs:)?/Volumes(/[^/]+){0,2}")

_on_this_disk: "WeakKeyDictionary[SparkSession, dict[str | None, bool]]" = WeakKeyDictionary()


class AccessDenied(SourceError):
    """The storage refuses to say what a folder holds."""

    cause = Cause.ACCESS


class FileStatus(NamedTuple):
    size: int
    modified_millis: int


class LocalStorage:
    def upwards(self, location: str) -> Iterator[str]:
        """The location, then each folder above it."""
        path = Path(os.path.realpath(location))
        return map(str, (path, *path.parents))

    def is_delta(self, folder: str) -> bool:
        found = _status(f"{folder}/_delta_log")
        return found is not None and stat.S_ISDIR(found.st_mode)

    def is_uncommitted(self, folder: str) -> bool:
        """Whether it is a Delta table whose first write never committed, and which the next one will make."""
        return self.is_delta(folder) and not self.holds(folder, "_delta_log/[0-9]*")

    def holds(self, folder: str, marker: str) -> bool:
        """Whether anything matches this relative path, whose last part may be a glob."""
        if not has_glob(marker):
            return _status(f"{folder}/{marker}") is not None
        subfolder, _, pattern = marker.rpartition("/")
        return bool(matching_names(self.names(f"{folder}/{subfolder}"), pattern))

    def may_hold_any(self, folder: str, markers: Sequence[str]) -> bool:
        """Each look is cheap here, so there is none to save."""
        return True

    def look_ahead(self, folder: str, markers: Sequence[str]) -> None:
        """There is no wait to hide here."""

    def statuses(self, location: str) -> dict[str, FileStatus] | None:
        """None, since a listing here tells only names."""
        return None

    def names(self, folder: str) -> list[str]:
        """The names of all that lies directly in a folder, hidden or not."""
        with _unless_absent():
            return os.listdir(folder)  # noqa: PTH208 (a Path for each name is slow)
        return []

    def files(self, location: str) -> list[str]:
        """The data files of a file, folder or glob."""
        found = []
        for match in _matches(location):
            status = _status(match)
            if status and stat.S_ISREG(status.st_mode) and (match == location or not is_hidden(Path(match).name)):
                found.append(match)
            for folder, subfolders, names in os.walk(match, onerror=_refuse_folders, followlinks=True):
                subfolders[:] = [name for name in subfolders if not is_hidden(name)]
                prefix = os.path.join(Path(folder), "")  # noqa: PTH118 (a Path for each name is slow)
                found += [prefix + name for name in names if not is_hidden(name)]
        return sorted(set(found))

    def head(self, file: str) -> bytes | None:
        """The first bytes of a file."""
        try:
            with Path(file).open("rb") as stream:
                return stream.read(4)
        except OSError as error:
            raise unreadable(error) from error

    def remove(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


def unreadable(error: OSError) -> SourceError:
    """Our error for one of the operating system. A folder gets a last slash, by which a mask knows a partition."""
    place = f"{str(error.filename).rstrip('/')}/" if os.path.isdir(error.filename or "") else error.filename  # noqa: PTH112
    if isinstance(error, PermissionError):
        return AccessDenied(f"{place} cannot be read ({reason(error)}); check its permissions.")
    return SourceError(f"{place} cannot be read ({reason(error)}); check the storage, and run again.")


@contextmanager
def _unless_absent() -> Iterator[None]:
    """Ends the block if its path does not exist. No other failure says that."""
    try:
        yield
    except OSError as error:
        if error.errno not in _ABSENT_CODES:
            raise unreadable(error) from error


def _status(path: str) -> os.stat_result | None:
    with _unless_absent():
        return os.stat(path)  # noqa: PTH116 (a Path for each of many folders is slow)
    return None


def _matches(location: str) -> list[str]:
    """The path itself, or what it matches as a glob. `glob` passes over a folder that it cannot list, so we look."""
    if _status(location):
        return [location]
    parts = location.split("/")
    first = next((number for number, part in enumerate(parts) if has_glob(part)), len(parts))
    for depth in range(first, len(parts)):
        for folder in glob.glob("/".join(parts[:depth]) + "/", recursive=True):  # noqa: PTH207
            if not is_hidden(Path(folder).name) or depth == first:
                with _unless_absent():
                    os.scandir(folder).close()
    return glob.glob(location, recursive=True)  # noqa: PTH207


def _refuse_folders(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        raise unreadable(error) from error


class SparkStorage:
    """Uses Spark's `binaryFile` source, which lists files with Spark's credentials, over Connect too."""

    def __init__(self, spark: "SparkSession") -> None:
        self._spark = spark

    def upwards(self, location: str) -> Iterator[str]:
        location = resolve_dots(location).rstrip("/")
        while re.match(r"(\w+:/*)?/?[^/]", location) and not location.endswith(":"):
            if _ABOVE_VOLUME.fullmatch(location):
                return
            yield location
            location = parent_of(location).rstrip("/")

    def is_delta(self, folder: str) -> bool:
        """The log is listed as one folder. With a glob of its files, Spark would look at each again, in a task."""
        log = f"{escape_glob(folder.rstrip('/'))}/_delta_log"
        try:
            starts = self._list(log, folder, names=_LOG_STARTS)
            return starts is not None and bool(starts or self._list(log, folder, names="*.json"))
        except ProfilerError as error:
            if _DATABRICKS_FOUND_DELTA in str(error):
                return True
            raise

    def is_uncommitted(self, folder: str) -> bool:
        return False  # an empty log cannot be seen

    def holds(self, folder: str, marker: str) -> bool:
        return self._list(f"{escape_glob(folder)}/{marker}", folder, names=_LOG_STARTS) is not None

    def may_hold_any(self, folder: str, markers: Sequence[str]) -> bool:
        """One look for all of them. If it fails, a look for each will tell which one cannot be seen."""
        try:
            return self.holds(folder, f"{{{','.join(markers)}}}")
        except ProfilerError:
            return True

    def look_ahead(self, folder: str, markers: Sequence[str]) -> None:
        """Spark is asked one thing at a time."""

    def statuses(self, location: str) -> dict[str, FileStatus] | None:
        """None, since Spark's listing tells only names."""
        return None

    def delta_tables(self, folder: str) -> set[str]:
        """The names of the Delta tables directly in a folder. An empty table has no data file to be found by."""
        try:
            starts = self._list(f"{escape_glob(folder.rstrip('/'))}/*/_delta_log", folder, names=_LOG_STARTS)
        except SourceError as error:
            # The tables with files are found anyway, and each reports its own fault.
            if _DATABRICKS_FOUND_DELTA not in str(error):
                text = f"Delta tables without data files may be left out: {without_partitions(str(error))}"
                warnings.warn(text, ProfilerWarning, stacklevel=2)
            return set()
        return {unquote(file.rpartition("/_delta_log/")[0].rpartition("/")[2]) for file in starts or ()}

    def files(self, location: str) -> list[str]:
        return sorted(map(unquote, self._list(location, location) or ()))

    def head(self, file: str) -> bytes | None:
        """None, since Spark can only read a whole file."""
        return None

    def remove(self, folder: str) -> None:
        """No public call deletes files, but a partitioned write of no rows replaces them with none."""
        nothing = self._spark.range(0).selectExpr("id", "id AS part").write.partitionBy("part")
        nothing.option("partitionOverwriteMode", "static").parquet(folder, "overwrite")

    def _list(self, pattern: str, subject: str, names: str = "*") -> list[str] | None:
        """The files with such names at or below the pattern, or None if nothing is there. Errors name the `subject`."""
        from spark_profiler.engine.failures import SPARK_ERRORS, failure, full_text, is_absent, is_denied, summary

        reader = self._spark.read.format("binaryFile").options(recursiveFileLookup=True, pathGlobFilter=names)
        try:
            return input_files(reader.load(pattern))
        except SPARK_ERRORS as error:
            text = full_text(error)
            if is_absent(text):
                return None
            if is_denied(text):
                raise AccessDenied(f"{subject}/ cannot be listed ({summary(error)}); check its permissions.") from error
            if type(known := failure(error, subject)) is not ProfilerError:
                raise known from error
            message = f"{subject}/ cannot be listed ({summary(error)}); check the storage, and run again."
            raise SourceError(message) from error


class BucketStorage(SparkStorage):
    """S3, through pyarrow with Spark's keys. It takes one request where Spark takes several, and one after another.

    Globs, and whatever fails, are left to Spark, so the answers and the errors are the same.
    """

    def __init__(self, spark: "SparkSession", bucket: pyarrow.fs.FileSystem) -> None:
        super().__init__(spark)
        self._bucket = bucket
        self._seen: set[str] = set()  # The folders and hidden files of the locations that were listed whole.
        self._begun: dict[str, Future[list[pyarrow.fs.FileInfo]]] = {}

    def is_delta(self, folder: str) -> bool:
        with suppress(OSError, pa.ArrowException):
            names = (entry.base_name for entry in self._entries(f"{folder.rstrip('/')}/_delta_log"))
            return any(name.endswith(".json") or ".checkpoint." in name for name in names if not is_hidden(name))
        return super().is_delta(folder)

    def holds(self, folder: str, marker: str) -> bool:
        return self.may_hold_any(folder, [marker]) and super().holds(folder, marker)

    def may_hold_any(self, folder: str, markers: Sequence[str]) -> bool:
        subfolders = _subfolders(folder, markers)
        if key_of(folder) in self._seen:
            return not self._seen.isdisjoint(map(key_of, subfolders))
        self.look_ahead(folder, markers)
        listings = list(map(self._begun.pop, subfolders))
        try:
            return any(listing.result() for listing in listings)
        except (OSError, pa.ArrowException):
            return True

    def look_ahead(self, folder: str, markers: Sequence[str]) -> None:
        """Begin the requests that `may_hold_any` will need, and do not wait for them."""
        pool = ThreadPoolExecutor(len(markers))
        for subfolder in _subfolders(folder, markers) - self._begun.keys():
            self._begun[subfolder] = pool.submit(self._entries, subfolder)
        pool.shutdown(wait=False)

    def statuses(self, location: str) -> dict[str, FileStatus] | None:
        """The data files of a file or a folder, each with its status. It is None where `files` must be asked."""
        if has_glob(location):
            return None
        key, root = key_of(location), root_of(location)
        try:
            entries = self._entries(location, recursive=True) or [self._bucket.get_file_info(key)]
        except (OSError, pa.ArrowException):
            return None
        found, seen = {}, set[str]()
        for entry in sorted(entries, key=lambda entry: entry.path):
            names = entry.path.removeprefix(key).split("/")[1:] or [entry.base_name]
            if "" in names:  # Hadoop makes something else of a doubled slash.
                return None
            seen.update("/".join((key, *names[:depth])) for depth in range(len(names)))
            if is_hidden(entry.base_name):
                seen.add(entry.path)
            if entry.is_file and not (any(map(is_hidden, names)) or entry.path.endswith("._COPYING_")):
                # Spark takes the time from the object's header, which has whole seconds.
                status = FileStatus(entry.size, entry.mtime_ns // 10**9 * 1000)
                found[f"{root}/{entry.path.partition('/')[2]}"] = status
        self._seen |= seen
        return found

    def files(self, location: str) -> list[str]:
        statuses = self.statuses(location)
        return super().files(location) if statuses is None else list(statuses)

    def _entries(self, folder: str, recursive: bool = False) -> list[pyarrow.fs.FileInfo]:
        selector = pyarrow.fs.FileSelector(key_of(folder), allow_not_found=True, recursive=recursive)
        return self._bucket.get_file_info(selector)


def _subfolders(folder: str, markers: Sequence[str]) -> set[str]:
    return {f"{folder.rstrip('/')}/{marker.partition('/')[0]}" for marker in markers}


Storage = LocalStorage | SparkStorage


def exists_here(location: str) -> bool:
    """Whether this machine has that path, or a match for that glob. It raises if that cannot be found out."""
    path = local_path(location)
    return path is not None and "\0" not in location and bool(_matches(str(path)))


def storage_for(spark: "SparkSession", location: str) -> Storage:
    """On a cluster, a path with no scheme is in its default storage, such as HDFS."""
    return LocalStorage() if local_path(location) and _reads_this_disk(spark) else remote_storage(spark, location)


def remote_storage(spark: "SparkSession", location: str) -> SparkStorage:
    try:
        return BucketStorage(spark, bucket_access(spark, location).open(location)[0])
    except NeedsSpark:
        return SparkStorage(spark)


def _reads_this_disk(spark: "SparkSession") -> bool:
    """Whether Spark's driver takes a path with no scheme for one of this machine. A Connect server may be elsewhere."""
    answers, default = _on_this_disk.setdefault(spark, {}), setting(spark, "fs.defaultFS")
    if default not in answers:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "probe").write_text("probe")
            try:
                found = SparkStorage(spark).files(escape_glob(folder))
            except ProfilerError:  # Its default storage is another, and closed to us. Asking Spark is always right.
                return False
            answers[default] = any(file.startswith("file:") for file in found)
    return answers[default]


def check_workers_write(spark: "SparkSession", folder: Path, location: object) -> None:
    """Refuse a folder of the driver that the workers do not share. They would write to their own disks instead."""
    check_folder_writable(folder, str(location))
    if is_local(spark):
        return
    with tempfile.NamedTemporaryFile(prefix=".", dir=next(filter(Path.exists, (folder, *folder.parents)))) as marker:
        tasks = 2 * parallelism(spark)
        blind = spark.range(0, tasks, 1, tasks).mapInArrow(partial(_unless_seen, marker.name), "id long").count()
    if blind:
        raise OutputError(f"Spark's workers do not share {location} with the driver; name shared storage.")


def _unless_seen(file: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (batch for batch in batches if not Path(file).exists())
