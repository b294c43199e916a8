"""Hiding the wait for remote storage with few, large requests, which threads make before the bytes are needed."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from spark_profiler.engine.files import filesystem
from spark_profiler.engine.paths import scheme_of
from spark_profiler.engine.spark_files import RangeStream

_THREADS, _FILES_AHEAD, _BLOCKS_AHEAD = 8, 8, 128
_WHOLE_FILE_BYTES, _TAIL_BYTES = 1 << 20, 128 << 10
_BLOCK_BYTES, _GAP_BYTES, _AHEAD_BYTES = 4 << 20, 64 << 10, 64 << 20
# If most of a file will be read, it is fetched whole up to this many times `_WHOLE_FILE_BYTES`. Working through a
# larger one takes much longer than the wait for its first block.
_MOSTLY_READ_FACTOR = 8


class ByteRange(NamedTuple):
    start: int
    stop: int


class OpenFile:
    """A file to read at any position. On this machine's disk there is no wait to hide."""

    is_remote = False

    def __init__(self, stream: pa.NativeFile) -> None:
        self.stream = stream

    def expect(self, groups: Iterable[Sequence[ByteRange]]) -> None:
        """Say what will be read next: one group after another, and the ranges of a group side by side."""


@dataclass(eq=False)
class _Block:
    """The bytes of one request. `unread` counts those that are still expected to be asked for."""

    start: int
    stop: int
    group: int
    unread: int
    content: Future[bytes] | None = None


class _RemoteFile(OpenFile):
    """It keeps the end of the file, where Parquet and ORC have their footers, or all of a small file."""

    is_remote = True

    def __init__(self, location: str, pool: ThreadPoolExecutor, whole_up_to: int) -> None:
        storage, path = filesystem(location)
        self._source, self._pool = storage.open_input_file(path), pool
        self._size = size = self._source.size()
        self._tail_start = 0 if size <= whole_up_to else size - _TAIL_BYTES
        self.is_mostly_read = False
        self._tail = self._source.read_at(size - self._tail_start, self._tail_start)
        self._waiting, self._fetched = deque[_Block](), list[_Block]()
        super().__init__(pa.PythonFile(RangeStream(self.read_at, size), "r"))

    def expect(self, groups: Iterable[Sequence[ByteRange]]) -> None:
        self._drop(self._fetched)
        blocks = [block for number, ranges in enumerate(groups) for block in _blocks_of(ranges, number)]
        self.is_mostly_read |= 2 * sum(block.unread for block in blocks) > self._size
        self._waiting = deque(block for block in blocks if block.start < self._tail_start)
        self._fetch_more()

    def read_at(self, start: int, stop: int) -> bytes:
        parts = []
        while start < stop:
            parts.append(self._read_some(start, stop))
            if not parts[-1]:
                raise OSError("the file has become shorter")
            start += len(parts[-1])
        return b"".join(parts)

    def close(self) -> None:
        self.expect([])
        self.stream.close()

    def _read_some(self, start: int, stop: int) -> bytes:
        """Return the first of these bytes, as many as one place holds."""
        if block := self._block_at(start):
            assert block.content
            part = block.content.result()[start - block.start : stop - block.start]
            block.unread -= len(part)
            # A reader may look at a group's first bytes twice, so what was read stays until its room is needed.
            needs_room = bool(self._waiting) and self._waiting[0].group <= block.group + 1
            if done := [one for one in self._fetched if one.group < block.group or (needs_room and one.unread <= 0)]:
                self._drop(done)
                self._fetch_more()
            return part
        if start >= self._tail_start:
            return self._tail[start - self._tail_start : stop - self._tail_start]
        return self._source.read_at(stop - start, start)

    def _block_at(self, position: int) -> _Block | None:
        """The expected block that holds this byte. One that is needed before its turn is fetched at once."""
        for block in chain(self._fetched, self._waiting):
            if block.start <= position < block.stop:
                if not block.content:
                    self._waiting.remove(block)
                    self._fetch(block)
                return block
        return None

    def _fetch_more(self) -> None:
        while self._waiting and len(self._fetched) < _BLOCKS_AHEAD:
            if sum(block.stop - block.start for block in self._fetched) >= _AHEAD_BYTES:
                return
            self._fetch(self._waiting.popleft())

    def _fetch(self, block: _Block) -> None:
        block.content = self._pool.submit(self._source.read_at, block.stop - block.start, block.start)
        self._fetched.append(block)

    def _drop(self, blocks: Sequence[_Block]) -> None:
        for block in list(blocks):
            self._fetched.remove(block)
            if block.content:
                block.content.cancel()


def _blocks_of(ranges: Sequence[ByteRange], group: int) -> list[_Block]:
    """Short ranges are joined with their neighbours, and long ones are cut. The blocks come in the order of need."""
    placed: list[tuple[float, _Block]] = []
    step = min(_BLOCK_BYTES, max(_AHEAD_BYTES // (len(ranges) + 1), _GAP_BYTES))  # One block of each range must fit.
    for start, stop in sorted(ranges):
        last = placed[-1][1] if placed and placed[-1][0] == 0 else None
        if last and 0 <= start - last.stop <= _GAP_BYTES and stop - last.start <= _BLOCK_BYTES:
            last.stop, last.unread = stop, last.unread + stop - start
            continue
        for first in range(start, stop, step):
            end = min(first + step, stop)
            placed.append(((first - start) / (stop - start), _Block(first, end, group, unread=end - first)))
    return [block for _, block in sorted(placed, key=lambda pair: pair[0])]


class _Upcoming:
    """Opens remote files some way ahead of their turn. Each is taken to be read much as the last one was."""

    def __init__(self, sizes: Mapping[str, int], pool: ThreadPoolExecutor) -> None:
        self._sizes, self._pool = sizes, pool
        self._unopened = deque(filter(_is_remote, sizes))
        self._opened: dict[str, Future[_RemoteFile]] = {}
        self._were_mostly_read = True

    @contextmanager
    def open(self, location: str) -> Iterator[_RemoteFile]:
        self._open_more()
        if location in self._opened:
            while (oldest := next(iter(self._opened))) != location:  # The reader has passed over these.
                self._opened.pop(oldest).cancel()
            file = self._opened.pop(location).result()
        else:
            file = _RemoteFile(location, self._pool, _WHOLE_FILE_BYTES)
        with closing(file):
            yield file
        self._were_mostly_read = file.is_mostly_read

    def _open_more(self) -> None:
        largest = _WHOLE_FILE_BYTES * _MOSTLY_READ_FACTOR
        whole_up_to = largest if self._were_mostly_read else _WHOLE_FILE_BYTES
        while self._unopened and len(self._opened) < _FILES_AHEAD:
            if sum(min(self._sizes[one], whole_up_to) for one in self._opened) > largest:
                return  # More would hold up the file that is needed first.
            location = self._unopened.popleft()
            self._opened[location] = self._pool.submit(_RemoteFile, location, self._pool, whole_up_to)


_upcoming = ContextVar[_Upcoming | None]("upcoming", default=None)


@contextmanager
def reading_ahead(sizes: Mapping[str, int]) -> Iterator[_Upcoming]:
    """Within the block, `open_file` expects the files that have these sizes, in this order."""
    pool, before = ThreadPoolExecutor(_THREADS), _upcoming.get()
    _upcoming.set(upcoming := _Upcoming(sizes, pool))
    try:
        yield upcoming
    finally:
        _upcoming.set(before)
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_file(location: str) -> Iterator[OpenFile]:
    with ExitStack() as exits:
        if _is_remote(location):
            upcoming = _upcoming.get() or exits.enter_context(reading_ahead({}))
            yield exits.enter_context(upcoming.open(location))
        else:
            storage, path = filesystem(location)
            yield OpenFile(exits.enter_context(storage.open_input_file(path)))


def _is_remote(location: str) -> bool:
    return scheme_of(location) != "file"
