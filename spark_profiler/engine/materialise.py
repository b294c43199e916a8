"""The one home of materialising: fixing a DataFrame's rows so that every later read sees the same."""

from collections.abc import Callable
from typing import Self

from pyspark.sql import DataFrame

from spark_profiler.engine.control import freeing
from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.model.errors import SetupError

_returned: list[Callable[[], None]] = []


def materialise(frame: DataFrame, purpose: str, otherwise: str) -> DataFrame:
    """The rows stay on the executors until the returned DataFrame is dropped.

    Caching would not do: an evicted block is computed again, perhaps from other rows.
    """
    try:
        return frame.localCheckpoint(eager=True)
    except (*SPARK_ERRORS, NotImplementedError) as error:
        if isinstance(error, NotImplementedError) or "NOT_SUPPORTED" in str(error):
            raise SetupError(f"{purpose} needs localCheckpoint, which this Spark refuses; {otherwise}.") from error
        raise


class Copies:
    """One call's materialised steps. They go when it ends, and its result stays until `release`."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._steps: dict[DataFrame, Callable[[], None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for copy in list(self._steps):
            self.free(copy)

    def step(self, frame: DataFrame) -> DataFrame:
        copy = materialise(frame, self._purpose, "run it on a cluster that allows that")
        self._steps[copy] = freeing(copy)
        return copy

    def free(self, copy: DataFrame) -> None:
        self._steps.pop(copy)()

    def result(self, frame: DataFrame) -> DataFrame:
        return self.keep(self.step(frame))

    def keep(self, copy: DataFrame) -> DataFrame:
        """Make a step a result."""
        _returned.append(self._steps.pop(copy))
        return copy


def release() -> None:
    while _returned:
        _returned.pop()()
