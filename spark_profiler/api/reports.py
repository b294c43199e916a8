"""What profiles, searches and verdicts share: they are saved as a file, or as rows of Delta tables."""

from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, ClassVar

from spark_profiler.engine.files import PathLike, check_outlives_driver, write_file
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import OutputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from spark_profiler.engine.delta_store import DeltaStore


class Report:
    suffixes: ClassVar[dict[str, str]]
    """The method that spells each kind of file."""

    _spark: "SparkSession | None"

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a file in the format of its suffix. It appears whole or not at all."""
        spell: Callable[[], str] = getattr(self, self.method_for(path))
        if self._spark:
            check_outlives_driver(self._spark, path)
        write_file(path, spell().encode(), overwrite)

    def to_delta(self, location: PathLike) -> None:
        """Append to the Delta tables in a folder or a `catalog.schema`. Repeating the call adds nothing."""
        store = self.store_at(location)
        from spark_profiler.engine.failures import explained

        with explained(location):
            self.add_to(store)

    def store_at(self, location: PathLike) -> "DeltaStore":
        spark = self._spark or get_session(delta=True)
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store

        with explained(location):
            return open_store(spark, location, self.delta_tables())

    @classmethod
    def method_for(cls, path: PathLike) -> str:
        if not (method := cls.suffixes.get(PurePath(path).suffix.lower())):
            raise OutputError(f"The format of {path} is unknown; end the name with {' or '.join(cls.suffixes)}.")
        return method

    def delta_tables(self) -> Iterable[str]:
        raise NotImplementedError

    def add_to(self, store: "DeltaStore") -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spark": None}  # a session cannot be pickled
