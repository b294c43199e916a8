"""A Delta table's commits, read from its log: no SQL tells which files a commit touched.

Asking Delta anything makes it rebuild the table's state, which takes longer than profiling a small append.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from pyspark.sql import SparkSession

from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.engine.storage import LocalStorage, escape_glob, storage_for
from spark_profiler.sources.direct.delta_log import MOST_COMMITS, FileAction, actions_in, commit_name, newest_logged
from spark_profiler.sources.direct.files import DirectReadUnsupported


class Commit(NamedTuple):
    """Its `mark` tells it from the commit with that number of a table that was made anew."""

    version: int
    mark: str
    operation: str
    added: list[FileAction]
    removed: list[FileAction]
    alters_table: bool


class Log:
    """`root` is the table's folder, not URL-encoded. Without Spark, only one on this machine can be read."""

    def __init__(self, spark: SparkSession | None, root: str) -> None:
        self._spark, self._folder = spark, f"{root}/_delta_log"
        is_local = root.startswith("/") and (not spark or isinstance(storage_for(spark, root), LocalStorage))
        self._local = Path(self._folder) if is_local else None

    def commits(self, versions: Sequence[int]) -> list[Commit] | None:
        """None unless all can be read: they expire, and a catalog may forbid it."""
        with suppress(OSError, KeyError, ValueError, RecursionError, msgspec.MsgspecError, *SPARK_ERRORS):
            if len(versions) <= MOST_COMMITS:
                contents = self._contents(list(map(commit_name, versions)))
                return [_commit(version, contents[commit_name(version)]) for version in versions]
        return None

    def since(self, version: int) -> list[Commit] | None:
        """That commit and all later ones, of a table on this machine. None if any is missing."""
        newest = self._newest()
        return None if newest is None else self.commits(range(version, newest + 1))

    def backwards(self) -> Iterator[Commit]:
        """From the newest, as far as they go without a gap, of a table on this machine."""
        if (newest := self._newest()) is None:
            return
        for version in range(newest, max(-1, newest - MOST_COMMITS), -1):
            if not (found := self.commits([version])):
                return
            yield found[0]

    def _newest(self) -> int | None:
        """None if it cannot be told, which leaves the question to Delta. A checkpoint counts without its commit."""
        try:
            return newest_logged(str(self._local.parent)) if self._local else None
        except DirectReadUnsupported:
            return None

    def _contents(self, names: Sequence[str]) -> dict[str, bytes]:
        if self._local:
            return {name: (self._local / name).read_bytes() for name in names}
        if not self._spark:
            return {}
        files = self._spark.read.format("binaryFile").load([escape_glob(f"{self._folder}/{name}") for name in names])
        return {row.path.rpartition("/")[2]: bytes(row.content) for row in files.select("path", "content").collect()}


def _commit(version: int, content: bytes) -> Commit:
    actions = actions_in(content)
    return Commit(
        version,
        hashlib.sha256(content).hexdigest(),
        next((action.commit_info.operation for action in actions if action.commit_info), "") or "A commit",
        [action.add for action in actions if action.add],
        [action.remove for action in actions if action.remove],
        any(action.meta_data or action.protocol for action in actions),
    )
