"""What every call does first: find the Spark that its sources live in, start a run there, and open them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import driver_settings, shown
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import SourceError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.sources.rows import Rows
    from spark_profiler.sources.source import Source

SourceLike: TypeAlias = "DataFrame | PathLike"


class Input(NamedTuple):
    """A source as the caller named it, and how to read it.

    In CSV, the columns `as_text` stay as they were typed, and only those that are `used` need a type.
    """

    source: SourceLike
    options: ReadArguments | None = None
    as_text: Sequence[str] = ()
    mask: Mask = ()
    used: Sequence[ColumnName] = ("*",)

    @classmethod
    def of(cls, source: "SourceLike | Input") -> "Input":
        return source if isinstance(source, Input) else cls(source)

    @property
    def target(self) -> "DataFrame | str":
        return target_of(self.source)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.parse(dict(self.options or {}))


def target_of(source: SourceLike) -> "DataFrame | str":
    if isinstance(source, os.PathLike):
        path = os.fspath(source)
        return path if "/" in path else f"./{path}"  # A Path is never a table's name.
    if not (isinstance(source, str) or is_dataframe(source)):
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
        raise SourceError(f"A {kind} is not a source; pass a Spark DataFrame, a path or a table's name.")
    return source


def is_dataframe(value: object) -> bool:
    """Spark 3.5 has no class that those of Connect share with the others, and pyspark may not be installed."""
    return hasattr(value, "sparkSession")


def identity_of(source: SourceLike) -> object:
    """Equal for a source that is named twice, so that it is opened once."""
    target = target_of(source)
    return target if isinstance(target, str) else id(target)


def described(target: "DataFrame | str") -> str:
    return shown(target) if isinstance(target, str) else "the DataFrame"


def session_for(inputs: Sequence[Input]) -> "SparkSession":
    """That of a DataFrame among the inputs, or the active one, or else a new one that can read them."""
    targets, options = [one.target for one in inputs], [one.read_options for one in inputs]
    for target in targets:
        if not isinstance(target, str):
            return target.sparkSession
    if session := active_session():
        return session
    is_local = not is_launched()
    needs = [needs_delta(str(target), own, is_local) for target, own in zip(targets, options, strict=True)]
    # Unless a source needs Delta, it is taken only if it can be had, since `to_delta` may follow.
    return get_session(delta=any(needs) or None, settings=driver_settings(targets))


def start_run(
    inputs: Sequence[Input],
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    parent: Run | None = None,
    mask: Mask = (),
) -> Run:
    """A run on these inputs, which is a part of `parent` if there is one. Any mask makes it masked."""
    check_limits(timeout, scratch)
    has_mask = bool(mask_names(mask)) or any(mask_names(one.mask) for one in inputs)
    spark = parent.spark if parent else session_for(inputs)

    from spark_profiler.sources.source import is_masked

    has_mask = has_mask or any(is_masked(one.target) for one in inputs)
    subject = " or ".join(dict.fromkeys(described(one.target) for one in inputs))
    if parent:
        return parent.part(timeout, progress, has_mask, subject)
    return Run(spark, timeout, progress, scratch, has_mask, subject)


def open_input(run: Run, table: Input, passes_rows: bool = False, keeps_spellings: bool = True) -> "Source":
    """The keywords are those of `open_source`."""
    from spark_profiler.engine.failures import explained
    from spark_profiler.sources.source import open_source

    with explained(described(table.target)):
        source = open_source(
            run, table.target, table.read_options, None, table.as_text, passes_rows, keeps_spellings, table.used
        )
        return source.masking(mask_names(table.mask))


def open_rows(run: Run, table: "SourceLike | Input", as_text: Sequence[str] = ()) -> "Rows":
    """For work that returns the rows again. Those of CSV then keep their cells as they were typed."""
    from spark_profiler.sources.rows import Rows

    table = Input.of(table)
    return Rows(open_input(run, table._replace(as_text=[*table.as_text, *as_text]), passes_rows=True))


@contextmanager
def opened(
    inputs: Sequence[Input],
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Iterator[tuple[list["Source"], Run]]:
    """A new run, with its inputs opened."""
    with start_run(inputs, timeout, progress, scratch) as run:
        yield [open_input(run, table) for table in inputs], run
