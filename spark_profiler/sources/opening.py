"""What every call does first: check its arguments, and find the Spark that its sources live in."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from spark_profiler.engine.control import Control, Progress
from spark_profiler.engine.databases import driver_settings, shown
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.sources.source import Source

SourceLike: TypeAlias = "DataFrame | PathLike"


class Wanted(NamedTuple):
    """A source and how to read it. In CSV, the columns `as_text` stay as typed, and only those `used` need a type."""

    source: SourceLike
    options: ReadArguments
    as_text: Sequence[str] = ()
    mask: Mask = ()
    used: Sequence[ColumnName] = ("*",)


class Clock:
    def __init__(self) -> None:
        self.started_at, self._started = datetime.now(UTC), time.monotonic()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 3)


def session() -> "SparkSession":
    """The active SparkSession, or else the local one with Delta that any call would start."""
    return get_session()


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 <= timeout < float("inf")):
        raise RequestError(f"timeout={timeout!r} is not a number of seconds; pass 0 or more.")


def target_of(source: SourceLike) -> "DataFrame | str":
    if isinstance(source, os.PathLike):
        path = os.fspath(source)
        return path if "/" in path else f"./{path}"  # a Path is never a table's name
    if not (isinstance(source, str) or hasattr(source, "sparkSession")):
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
        raise SourceError(f"A {kind} is not a source; pass a Spark DataFrame, a path or a table's name.")
    return source


def identity_of(source: SourceLike) -> object:
    """Equal for a source that is named twice, so that it is opened once."""
    target = target_of(source)
    return target if isinstance(target, str) else id(target)


def described(target: "DataFrame | str") -> str:
    return shown(target) if isinstance(target, str) else "the DataFrame"


def session_for(target: "DataFrame | str", options: ReadOptions, others: Iterable[object] = ()) -> "SparkSession":
    """`others` are further sources of the call."""
    if not isinstance(target, str):
        return target.sparkSession
    if session := active_session():
        return session
    # Unless the source needs Delta, take it only if it can be had: `to_delta` may follow.
    return get_session(
        delta=needs_delta(target, options, is_local=not is_launched()) or None,
        settings=driver_settings([target, *others]),
    )


@contextmanager
def opened(
    sources: Sequence[Wanted | tuple[SourceLike, ReadArguments]],
    timeout: float | None = None,
    progress: Progress | None = None,
    *,
    passes_rows: bool = False,
    keeps_spellings: bool = True,
) -> Iterator[tuple[list["Source"], Control]]:
    """The sources' snapshots. The keywords are those of `open_source`."""
    check_timeout(timeout)
    wanted = [Wanted(*source) for source in sources]
    masks = [mask_names(one.mask) for one in wanted]
    targets = [(target_of(one.source), ReadOptions.parse(dict(one.options))) for one in wanted]
    first = next((target for target in targets if not isinstance(target[0], str)), targets[0])
    spark = session_for(*first, others=[target for target, _ in targets])

    from spark_profiler.engine.failures import explained
    from spark_profiler.sources.source import is_masked, open_source

    control, tables = Control(spark, timeout, progress), []
    places = " or ".join(dict.fromkeys(described(target) for target, _ in targets))
    with (
        withholding(any(masks) or any(is_masked(target) for target, _ in targets)),
        control.watching(),
        explained(places),
    ):
        for (target, options), one, mask in zip(targets, wanted, masks, strict=True):
            with explained(described(target)):
                snapshot = open_source(
                    spark, target, options, None, one.as_text, passes_rows, keeps_spellings, one.used
                )
                tables.append(snapshot.masking(mask))
        yield tables, control


def opened_rows(
    sources: Sequence[Wanted | tuple[SourceLike, ReadArguments]],
    timeout: float | None = None,
    progress: Progress | None = None,
) -> AbstractContextManager[tuple[list["Source"], Control]]:
    """For a call that hands the rows out again. Those of CSV then keep their cells as they were typed."""
    return opened(sources, timeout, progress, passes_rows=True)
