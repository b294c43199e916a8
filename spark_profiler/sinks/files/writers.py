"""How Spark writes rows in a format of files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from spark_profiler.sources.source import Source


class FileWriter(ABC):
    has_types = True

    def __init__(self, source: Source, partitions: Sequence[str], guard_formulas: bool) -> None:
        self._source, self._partitions = source, partitions

    @property
    def prefers_one_file(self) -> bool:
        """Whether people expect one file, which they get if Spark runs on one machine."""
        return False

    @abstractmethod
    def write(self, folder: str, mode: str, is_one_file: bool) -> int:
        """Have Spark write the files. It returns how many cells got a formula guard that nobody would expect."""

    def finish(self, file: Path, is_one_file: bool) -> None:  # noqa: B027 (most formats need nothing)
        """Add to a file on this machine what Spark cannot be told to write."""


class ParquetWriter(FileWriter):
    def write(self, folder: str, mode: str, is_one_file: bool) -> int:
        self._source.frame.write.parquet(folder, mode, list(self._partitions) or None)
        return 0
