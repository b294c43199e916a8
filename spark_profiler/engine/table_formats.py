"""Table formats that keep replaced files beside the live ones. Read as plain files, they bring dead rows back."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from spark_profiler.engine.storage import AccessDenied, Storage
from spark_profiler.model.errors import SourceError

DELTA = "Delta"

# A format, and globs that all match in the folder of one of its tables. Other tools also write *.metadata.json, so
# Iceberg takes one of its own two ways of naming those, or else its manifests beside them.
_MARKERS = (
    ("Iceberg", ("metadata/v[0-9]*.metadata.json*",)),
    ("Iceberg", ("metadata/[0-9][0-9][0-9][0-9][0-9]-????????-????-*.metadata.json*",)),
    ("Iceberg", ("metadata/[0-9]*.metadata.json*", "metadata/*.avro")),
    ("Hudi", (".hoodie",)),
    ("Paimon", ("schema/schema-[0-9]*", "snapshot/snapshot-[0-9]*")),
    ("Lance", ("_versions/*.manifest",)),
)
_FIRST_MARKERS = ["_delta_log", *dict.fromkeys(markers[0] for _, markers in _MARKERS)]
# These formats keep their state in a database, so only the paths of their data files give them away.
_FILE_PATHS = {
    "Hive ACID": re.compile(r"/(?:(?:delete_)?delta_\d{7,}_\d{7,}\w*|base_\d{7,}\w*)/(?:bucket_\d+|\d{6}_\d+)[^/]*$"),
    "DuckLake": re.compile(r"/ducklake-[0-9a-f]{8}-[^/]*\.parquet$"),
}


class ManagedTable(NamedTuple):
    """A folder in which a log or a catalog decides which files count."""

    folder: str
    format: str

    def refusal(self, path: str) -> SourceError:
        """The error for reading its files through `path`."""
        if self.format == DELTA:
            advice = "name that table, and pick a partition with where"
        else:
            advice = f"name the table as its catalog does, or pass a DataFrame from {self.format}'s own Spark reader"
        return SourceError(
            f"{path} takes files from the {self.format} table {self.folder}/, some of which may be stale; {advice}."
        )


def table_at(storage: Storage, folder: str) -> ManagedTable | None:
    """The table whose root is this folder."""
    if not storage.may_hold_any(folder, _FIRST_MARKERS):
        return None
    if storage.is_delta(folder):
        return ManagedTable(folder, DELTA)
    for name, markers in _MARKERS:
        if all(storage.holds(folder, marker) for marker in markers):
            return ManagedTable(folder, name)
    return None


def look_above(storage: Storage, path: str) -> None:
    """Have the storage begin all that `enclosing_table` will ask about the folders above a path."""
    for folder in islice(storage.upwards(path), 1, None):
        storage.look_ahead(folder, _FIRST_MARKERS)


def enclosing_table(storage: Storage, path: str, include_itself: bool = True) -> ManagedTable | None:
    """The nearest table that holds the path. Access is often granted from some folder down, so those above may deny."""
    look_above(storage, path)
    for height, folder in enumerate(storage.upwards(path)):
        try:
            if (height or include_itself) and (table := table_at(storage, folder)):
                return table
        except AccessDenied:
            if not height or _denies_only_log(storage, folder):
                raise
    return None


def _denies_only_log(storage: Storage, folder: str) -> bool:
    """A folder that is open to us but for its `_delta_log` has one."""
    try:
        storage.holds(folder, "_any_other_name")
    except AccessDenied:
        return False
    try:
        storage.is_delta(folder)
    except AccessDenied:
        return True
    return False


def table_named_by(files: Iterable[str]) -> ManagedTable | None:
    """The table that the paths of these files show, without a look at the storage."""
    for file in files:
        for name, pattern in _FILE_PATHS.items():
            if found := pattern.search(file):
                return ManagedTable(file[: found.start()], name)
    return None
