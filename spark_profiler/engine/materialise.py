"""The one home of materialising: fixing a DataFrame's rows so that every later read sees the same.

Caching would not do: an evicted block is computed again, perhaps from other rows.
"""

import atexit
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import signature

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from spark_profiler.engine.control import freeing
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.returned import RETURNED, Free
from spark_profiler.engine.scratch import Scratch
from spark_profiler.engine.session import is_local
from spark_profiler.model.errors import ProfilerWarning, SetupError


class Materialiser:
    """Copies rows to the executors' memory and disks, or to the `scratch` folder or schema if there is one."""

    def __init__(self, spark: SparkSession, scratch: PathLike | None) -> None:
        self._scratch = Scratch.at(spark, scratch) if scratch else None

    def copy(self, frame: DataFrame) -> tuple[DataFrame, Free]:
        """The copy, and the function that frees it."""
        if not self._scratch:
            copy = _checkpoint(frame)
            return copy, freeing(copy)
        # Exit handlers run in reverse, so this one is registered anew to run before those that stop Spark.
        atexit.unregister(RETURNED.release)
        atexit.register(RETURNED.release)
        name = Scratch.new_name()
        try:
            return self._scratch.copy(frame, name), partial(_remove, self._scratch, name)
        except BaseException:
            _remove(self._scratch, name)
            raise


def _remove(scratch: Scratch, name: str) -> None:
    try:
        scratch.remove(name)
    except Exception:  # Spark may have stopped, and the caller's own error or result matters more
        text = f"The copy {name} is left in {scratch.location}; spark-profiler clean removes it."
        warnings.warn(text, ProfilerWarning, stacklevel=1)


def _checkpoint(frame: DataFrame) -> DataFrame:
    spark = frame.sparkSession
    try:
        # On a cluster a second executor keeps each block too, where Spark allows that, so that one may be lost.
        if not is_local(spark) and "storageLevel" in signature(frame.localCheckpoint).parameters:
            return frame.localCheckpoint(True, StorageLevel.MEMORY_AND_DISK_2)
        return frame.localCheckpoint(True)
    except Exception as error:
        row = spark.range(1)  # Each platform refuses in its own words, so it is tried on one row.
        if _works(row.count) and not _works(lambda: row.localCheckpoint()):
            raise SetupError(
                "This work needs a copy of some rows, and this Spark refuses localCheckpoint; name a folder or a"
                " schema for it with scratch= (--scratch, or SPARK_PROFILER_SCRATCH)."
            ) from error
        raise


def _works(action: Callable[[], object]) -> bool:
    with suppress(Exception):
        action()
        return True
    return False
