"""`sp.read` and `sp.write`: where rows come in and go out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack, cast

from spark_profiler.engine.files import PathLike
from spark_profiler.model.writes import Mode, Written
from spark_profiler.operations.fields import listed
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.write import IdempotentWrite
from spark_profiler.results.report import Shown
from spark_profiler.sinks.retries.keys import Fingerprint
from spark_profiler.sources.inputs import SourceLike
from spark_profiler.sources.options import ReadArguments, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def read(
    source: SourceLike, *, where: str | None = None, scratch: PathLike | None = None, **options: Unpack[ReadArguments]
) -> "DataFrame":
    """A source's rows as they are now: one Delta version, one list of files, or a copy of anything else.

    Passed on to another call as it is, the DataFrame keeps the source's name and version.
    """
    return ReadOperation(source, where, ReadOptions.parse(dict(options))).perform(scratch=scratch)


def write(
    source: "SourceLike | Shown",
    to: PathLike,
    mode: Mode = "create",
    *,
    key: str | Sequence[str] = (),
    partition_by: str | Sequence[str] = (),
    run_id: str | None = None,
    name: str = "",
    inputs: str | Fingerprint | None = None,
    guard_formulas: bool = True,
    scratch: PathLike | None = None,
) -> Written:
    """Write rows, a profile, a search's findings or a verdict, whole or not at all.

    Args:
        mode: "create" refuses what exists. "merge" replaces the rows with the same `key`, and adds the others.
        partition_by: The partition columns of a new Delta table.
        run_id: A write that this run has made already is skipped, with a warning. Nothing else ever is.
        name: Tells apart several writes of one run to one place.
        inputs: What the write is made from; by default, the rows or the findings. With others, it is no retry.
        guard_formulas: In CSV, put an apostrophe before text that a spreadsheet could run, such as =1+1.
    """
    settings = listed(key), listed(partition_by), guard_formulas, run_id, inputs
    # A `Path` stays one, since it is never the name of a table.
    return IdempotentWrite(source, cast(str, to), mode, *settings, name=name).perform(scratch=scratch)
