"""The copies behind returned DataFrames, which stay until `sp.release()`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Free = Callable[[], None]
"""Frees one copy."""


class ReturnedCopies:
    """A release waits for the calls that are running, since any of them may be reading an earlier result."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copies: list[Free] = []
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
                self._copies += results
            self._free_released()

    def release(self) -> None:
        with self._lock:
            self._releases.append((set(self._running), self._copies))
            self._copies = []
        self._free_released()

    def _free_released(self) -> None:
        with self._lock:
            due = [free for calls, copies in self._releases if not calls & self._running for free in copies]
            self._releases = [(calls, copies) for calls, copies in self._releases if calls & self._running]
        for free in reversed(due):
            free()


RETURNED = ReturnedCopies()
