"""A sink is a place, a kind of content, a mode and an idempotency key. Every output is written through one.

Making a sink refuses what its name alone rules out, and needs no Spark. `planner.py` holds sinks against each other and
against the sources.
"""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from spark_profiler.engine.files import PathLike, check_outlives_driver, check_writable, file_exists, write_file
from spark_profiler.engine.jars import NO_JARS, Jars
from spark_profiler.engine.places import check_is_place
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import active_session
from spark_profiler.model.errors import Cause, OutputError, RequestError
from spark_profiler.model.writes import WriteOptions, Written
from spark_profiler.sinks.places import check_outside_sources
from spark_profiler.sinks.retries.files import keys_beside, recording_key
from spark_profiler.sinks.retries.keys import IdempotencyKey

T = TypeVar("T")


@dataclass(frozen=True)
class Sink(ABC, Generic[T]):
    """A place to write to.

    Attributes:
        retry_key: Without one, no write is ever skipped.
        overwrite_option: How the user asks to replace what exists, if that is not by the mode.
        may_replace_source: The place may be a source, which has been read by the time that it is replaced.
    """

    place: PathLike
    options: WriteOptions = field(default_factory=WriteOptions)
    retry_key: IdempotencyKey | None = None
    overwrite_option: str = ""
    may_replace_source: bool = False

    holds_tables: ClassVar[bool] = False
    """Whether it is a folder to which tables are only added, so that sources and other outputs may lie in it."""

    def __str__(self) -> str:
        return os.fspath(self.place)

    @property
    def jars(self) -> Jars:
        """What a new Spark must load for this write."""
        return NO_JARS

    @abstractmethod
    def is_due(self, run: Run) -> bool:
        """False if an earlier attempt of the run has made this write. What could not be written is refused."""

    @abstractmethod
    def write(self, run: Run, value: T) -> Written:
        """Write the value whole or not at all, if the write is due."""

    def earlier_versions(self, run: Run) -> Sequence[int]:
        """The versions of a Delta table of rows that earlier attempts of this write made, and no RESTORE undid."""
        return ()

    def check_without_spark(self, sources: Sequence[str]) -> None:
        """Refuse what can be refused before Spark starts."""
        check_outside_sources(self.place, sources, self.may_replace_source, self.holds_tables)

    def check_on_spark(self, run: Run, sources: Sequence[str]) -> None:
        """Refuse what only Spark can judge."""
        self.is_due(run)

    def _exists_error(self, modes: str) -> OutputError:
        advice = f"pass {self.overwrite_option} to replace it" if self.overwrite_option else f"set mode to {modes}"
        return OutputError(f"{self} exists; {advice}.").because(Cause.EXISTING_OUTPUT)

    def _check_report_options(self, other_mode: str) -> None:
        check_is_place(self.place)
        if self.options.mode not in ("create", other_mode) or self.options.partition_by:
            raise RequestError(
                f"A report goes to {self} without partitions, in the mode create or {other_mode}; choose one."
            )

    def _result(self, is_written: bool) -> Written:
        return Written(str(self), self.options.mode, skipped=not is_written)


@dataclass(frozen=True)
class FileSink(Sink[T]):
    """A file of text, such as a report or rules, which `render` makes of the value. It needs no run."""

    render: Callable[[T], str] = str

    def __post_init__(self) -> None:
        self._check_report_options("overwrite")

    def check_without_spark(self, sources: Sequence[str]) -> None:
        super().check_without_spark(sources)
        if self.is_due(None):
            check_writable(self.place, overwrite=True)

    def is_due(self, run: Run | None) -> bool:
        spark = run.spark if run else None
        if not spark and sys.modules.get("pyspark"):  # It may not be installed, and is slow to import.
            spark = active_session()
        if spark:
            check_outlives_driver(spark, self.place)
        if not file_exists(self.place):
            return True
        if self.retry_key and self.retry_key.is_retry(keys_beside(str(self), self.retry_key), self):
            return False
        if self.options.mode == "create":
            check_writable(self.place, overwrite=True)  # If it is a folder, to overwrite would not help.
            raise self._exists_error("overwrite")
        return True

    def write(self, run: Run | None, value: T) -> Written:
        if not self.is_due(run):
            return self._result(is_written=False)
        content = self.render(value).encode()
        with recording_key(str(self), self.retry_key, content):
            write_file(self.place, content, overwrite=self.options.mode == "overwrite")
        return self._result(is_written=True)
