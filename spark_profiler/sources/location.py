"""A path with its data files, and the forms in which Spark and Delta write paths."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Self
from urllib.parse import quote, unquote

from spark_profiler.engine.paths import has_glob, is_hidden, parent_of, resolve_dots
from spark_profiler.engine.storage import FileStatus, LocalStorage, Storage

STREAM_LOG = "_spark_metadata"

_SUMMARY_FILES = ("_common_metadata", "_metadata")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_KEPT_BY_JAVA = "/:@!$&'()*+,;=~"
_COMPRESSION = re.compile(r"\.(gz|bz2|zst|lz4|snappy|deflate)$", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    """An absolute path, and its data files. Those of a Delta table are not listed, since its log knows them."""

    path: str
    format: str = ""
    files: tuple[str, ...] = ()
    is_literal: bool = True  # It is not a glob.
    has_flag_files: bool = False  # These are empty, and are not among the `files`.
    may_have_stream_log: bool = True
    may_have_summary: bool = True  # Spark takes a Parquet table's schema from such a file, and not from the data.
    statuses: Mapping[str, FileStatus] | None = field(default=None, compare=False, repr=False)  # If the listing told.

    @classmethod
    def listing(cls, storage: Storage, path: str) -> Self:
        """The one listing of a file, a folder or a glob. The format is still to be found."""
        path = resolve_dots(path)  # The files are listed without them.
        statuses = storage.statuses(path)
        listed = storage.files(path) if statuses is None else statuses
        # Older S3 clients, and EMR's, leave an empty object beside each folder.
        files = [file for file in listed if not file.endswith("_$folder$")]
        path = _absolute(path, files)
        is_literal = not has_glob(path) or any(path in file for file in files[:1])
        location = cls(path, files=tuple(files), is_literal=is_literal, statuses=statuses)
        if statuses is not None:  # That listing has seen what is hidden too, so this takes no request.
            has_log, has_summary = storage.may_hold_any(path, [STREAM_LOG]), storage.may_hold_any(path, _SUMMARY_FILES)
            location = replace(location, may_have_stream_log=has_log, may_have_summary=has_summary)
        elif isinstance(storage, LocalStorage):
            location = replace(location, may_have_summary=any(storage.holds(path, name) for name in _SUMMARY_FILES))
        # A glob may match folders such as _temporary, which hold no finished data.
        hidden = {
            parent_of(one) for one in location.one_file_per_folder() if any(map(is_hidden, location.subfolders(one)))
        }
        return replace(location, files=tuple(file for file in files if parent_of(file) not in hidden))

    @property
    def root(self) -> str:
        """The path, up to the first part that holds a glob."""
        if self.is_literal:
            return self.path
        return "/".join(takewhile(lambda part: not has_glob(part), self.path.split("/")))

    def subfolders(self, file: str) -> tuple[str, ...]:
        """The folders between `root` and one of the files."""
        return _parts(file)[len(_parts(self.root)) : -1]

    def partition(self, file: str) -> dict[str, str | None]:
        pairs = (folder.partition("=") for folder in self.subfolders(file) if "=" in folder)
        return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, _, value in pairs}

    @cached_property
    def has_partitions(self) -> bool:
        """Whether Spark is to take columns from the folders' names."""
        return self.is_literal or not self.plain_subfolders()

    def one_file_per_folder(self) -> list[str]:
        return list({parent_of(file): file for file in self.files}.values())

    def plain_subfolders(self) -> list[str]:
        """The subfolders that are not partitions."""
        return [name for file in self.one_file_per_folder() for name in self.subfolders(file) if "=" not in name]


def uncompressed_name(file: str) -> PurePosixPath:
    return PurePosixPath(_COMPRESSION.sub("", file))


def suffix_of(file: str) -> str:
    """The suffix in lower case, not counting that of a compression."""
    name = _COMPRESSION.sub("", file.rstrip("/").rpartition("/")[2])  # A path for each of many files is slow.
    stem, dot, suffix = name.rpartition(".")
    return (dot + suffix).lower() if stem and suffix else ""


def without_file_scheme(path: str) -> str:
    return path.removeprefix("file://") if path.startswith("file:///") else path.removeprefix("file:")


def normalise_path(path: str) -> str:
    """One text for every form that Spark and Delta have of a path. It serves to compare paths, and not to open them."""
    while (decoded := unquote(path)) != path:
        path = decoded
    return _without_host(path)


def uri_forms(path: str) -> set[str]:
    """Every form that Spark's `_metadata.file_path` may have, whether this path is URL-encoded or not."""
    bare = without_file_scheme(path)
    escaped = re.sub(r"[^\w]", lambda found: quote(found[0], _KEPT_BY_JAVA) if found[0].isascii() else found[0], bare)
    forms = {bare, escaped, quote(bare, _KEPT_BY_JAVA)}
    return {scheme + form for form in forms for scheme in (("file:", "file://") if bare.startswith("/") else ("",))}


def _without_host(path: str) -> str:
    return re.sub(r"^\w+:(//[^/]*)?", "", path)


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(_without_host(path)).parts


def _absolute(path: str, files: list[str]) -> str:
    """A relative path starts at the user's home in Spark's default storage, which only its files tell."""
    if not files or re.match(r"/|\w+:", path):
        return path
    relative = PurePosixPath(path).as_posix()
    home, found, _ = f"{files[0]}/".rpartition(f"/{Location(relative, is_literal=False).root}/")
    return f"{home}/{relative}" if found else path
