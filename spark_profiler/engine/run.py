"""A run: one call of the API, one command, or one step of a job, with all that lasts as long as it does."""

import atexit
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from spark_profiler.engine.access import using_session
from spark_profiler.engine.clock import Clock
from spark_profiler.engine.control import Free, Progress, Watchdog, parallelism
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import Stability

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.engine.scratch import Scratch

SCRATCH_VARIABLE = "SPARK_PROFILER_SCRATCH"


class Run(Clock):
    """The session, the deadline, the progress, the mask and the copies of one piece of work.

    It is a context manager. Inside it, Spark's jobs are cancelled when the time is up, Spark's errors become our own
    errors about the `subject`, and if it `is_masked` none of them quotes data. At its end its copies are freed, except
    those behind the rows that it returns.
    """

    def __init__(
        self,
        spark: "SparkSession",
        timeout: float | None = None,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
        is_masked: bool = False,
        subject: str = "the source",
    ) -> None:
        super().__init__()
        check_limits(timeout, scratch)
        self.spark, self.timeout, self.progress, self.is_masked = spark, timeout, progress, is_masked
        self._subject = subject
        self._scratch = scratch or os.environ.get(SCRATCH_VARIABLE) or None
        self._watchdog = Watchdog(spark, timeout, progress)
        self._parent: Run | None = None
        self._opened_scratch: Scratch | None = None
        self._temporary: dict[DataFrame, Free] = {}
        self._returned: list[Free] = []
        self._exits = ExitStack()

    def part(
        self, timeout: float | None = None, progress: Progress | None = None, is_masked: bool = False, subject: str = ""
    ) -> "Run":
        """A run inside this one, such as a step of a job or a table of a lake. It may be entered in another thread."""
        part = Run(self.spark, timeout, progress, self._scratch, is_masked or self.is_masked, subject or self._subject)
        part._parent = self
        return part

    @property
    def has_scratch(self) -> bool:
        """Whether the user has named a place for copies."""
        return self._scratch is not None

    @cached_property
    def cores(self) -> int:
        """The cores that Spark had when this was first asked. Over Connect, asking costs a job."""
        return parallelism(self.spark)

    def __enter__(self) -> Self:
        from spark_profiler.engine.failures import explained

        with ExitStack() as exits:
            owner = self._parent._returned if self._parent else exits.enter_context(RETURNED.call())
            exits.push(lambda error, *_: self._end_copies(owner, has_failed=error is not None))
            exits.enter_context(using_session(self.spark))
            exits.enter_context(withholding(self.is_masked))
            exits.enter_context(self._watchdog.watching())
            exits.enter_context(explained(self._subject))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._exits.__exit__(*error)

    def step(self, name: str) -> None:
        """Report that a step starts. It raises if the time is up."""
        self._watchdog.step(name)

    def check_deadline(self) -> None:
        """Raise if the time is up. Long work on the driver calls this, since only Spark's jobs can be cancelled."""
        self._watchdog.check()

    def stabilise(self, frame: "DataFrame", has: Stability, needs: Stability) -> "DataFrame":
        """The one decision whether to copy an input: the frame itself if it is stable enough, or else a copy.

        Work that reads rows twice needs them `REPEATABLE`, and that copy ends with the run. Rows that are returned
        need to be `DURABLE`, and that copy stays until it is released.
        """
        if has >= needs:
            return frame
        return self.copy(frame, is_returned=needs is Stability.DURABLE)

    def copy(self, frame: "DataFrame", is_returned: bool = False) -> "DataFrame":
        """Materialise an intermediate result that is costly or not deterministic. For an input, use `stabilise`."""
        from spark_profiler.engine.scratch import Scratch, materialise

        if self._scratch and not self._opened_scratch:
            self._opened_scratch = Scratch.at(self.spark, self._scratch)
            # Exit handlers run in reverse, so this one is registered anew to run before those that stop Spark.
            atexit.unregister(RETURNED.release)
            atexit.register(RETURNED.release)
        copy, free = materialise(frame, self._opened_scratch)
        self._temporary[copy] = free
        return self.keep(copy) if is_returned else copy

    def keep(self, copy: "DataFrame") -> "DataFrame":
        """Let a copy outlast the run, because a returned DataFrame reads it."""
        self.keep_until_released(self._temporary.pop(copy))
        return copy

    def keep_until_released(self, free: Free) -> None:
        """The same for a copy that the caller made, and that this function frees."""
        self._returned.append(free)

    def free(self, copy: "DataFrame") -> None:
        """Free a copy before the run ends."""
        self._temporary.pop(copy)()

    def take_returned_copies(self) -> list[Free]:
        """Take over the freeing of the copies that were kept so far, as a job does for the results of a step."""
        taken = list(self._returned)
        self._returned.clear()
        return taken

    def return_copies(self, copies: Iterable[Free]) -> None:
        """Give back some that were taken over. They then stay until they are released."""
        self._returned += copies

    def _end_copies(self, owner: list[Free], has_failed: bool) -> None:
        for copy in list(self._temporary):
            self.free(copy)
        for free in self.take_returned_copies():
            if has_failed:  # Nothing was returned, so nothing reads it.
                free()
            else:
                owner.append(free)


class ReturnedCopies:
    """The copies behind returned DataFrames, which stay until `sp.release()`.

    A release waits for the calls that are running, since any of them may be reading an earlier result.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copies: list[tuple[threading.Thread, Free]] = []  # Each has the thread that it was returned to.
        self._running: set[object] = set()
        self._releases: list[tuple[set[object], list[Free]]] = []  # Each has the calls that it waits for.

    @contextmanager
    def call(self) -> Iterator[list[Free]]:
        """Yields the list for a call's own results. No release reaches them before the call ends."""
        token, results = object(), list[Free]()
        with self._lock:
            self._running.add(token)
        try:
            yield results
        finally:
            with self._lock:
                self._running.remove(token)
                self._copies += [(threading.current_thread(), free) for free in results]
            self._free_released()

    def release(self, only_of: threading.Thread | None = None) -> None:
        with self._lock:
            released = [free for thread, free in self._copies if only_of in (None, thread)]
            self._copies = [(thread, free) for thread, free in self._copies if only_of not in (None, thread)]
            self._releases.append((set(self._running), released))
        self._free_released()

    def _free_released(self) -> None:
        with self._lock:
            due = [free for calls, copies in self._releases if not calls & self._running for free in copies]
            self._releases = [(calls, copies) for calls, copies in self._releases if calls & self._running]
        for free in reversed(due):
            free()


RETURNED = ReturnedCopies()


def check_limits(timeout: float | None, scratch: PathLike | None = None) -> None:
    """Refuse a bad `timeout` or `scratch`. Callers ask before they start Spark."""
    if timeout is not None and not (isinstance(timeout, int | float) and 0 <= timeout < float("inf")):
        raise RequestError(f"timeout={timeout!r} is not a number of seconds; pass 0 or more.")
    if scratch is not None and not (isinstance(scratch, str | os.PathLike) and os.fspath(scratch).strip()):
        raise RequestError(f"scratch={scratch!r:.60} is no place; pass a path or a schema's name.")
