"""The everyday steps of a data flow: `sp.convert`, `derive`, `split`, `exact_lookup`, `fill_nulls` and `union`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.requests import Ignored
from spark_profiler.model.steps import Cast, Disposition, OnConflict
from spark_profiler.operations.fields import listed, mapped
from spark_profiler.operations.transforms import (
    ConvertOperation,
    DeriveOperation,
    ExactLookupOperation,
    FillNullsOperation,
    SplitOperation,
    UnionOperation,
)
from spark_profiler.results.rows import Branches, Matched, Routed
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


Names = str | Sequence[str] | Mapping[str, str]


def convert(
    source: SourceLike,
    casts: Mapping[str, str] | Sequence[Cast] | Cast,
    *,
    locale: str | None = None,
    on_error: Disposition = "fail",
    on_truncation: Disposition = "fail",
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Routed:
    """Convert columns to other types. The result is the same with ANSI mode on and off.

    Args:
        casts: Types by column, or `Cast` values for their formats and dispositions.
        locale: Such as de_DE. It gives the decimal mark, the order of day and month, and the months' names.
        on_error: What becomes of a row with a value that cannot be read. "ignore" makes the value NULL.
        on_truncation: The same for one that is too long, too precise or out of range. "ignore" cuts it, or makes
            the last NULL.
    """
    casts = [casts] if isinstance(casts, Cast) else casts
    return ConvertOperation(Input(source, options), casts, locale, on_error, on_truncation, timeout=timeout).perform(
        progress, scratch
    )


def derive(
    source: SourceLike,
    columns: Mapping[str, str],
    *,
    drop: str | Sequence[str] = (),
    on_error: Disposition = "fail",
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Routed:
    """Add or replace columns with SQL expressions of the input's. They follow ANSI rules, whatever the session does.

    Args:
        drop: Columns of the input that the rows which go on no longer need.
        on_error: What becomes of a row on which one fails, as by a division by zero. "ignore" makes the value NULL.
    """
    return DeriveOperation(Input(source, options), columns, listed(drop), on_error, timeout=timeout).perform(
        progress, scratch
    )


def split(
    source: SourceLike,
    conditions: Mapping[str, str],
    *,
    default: str = "default",
    on_null: Disposition = "fail",
    on_error: Disposition = "fail",
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Branches:
    """Send each row to its first true SQL condition, or else to the `default` output.

    Args:
        on_null: What becomes of a row that reaches a condition which gives NULL. "ignore" counts that as false.
        on_error: The same for a condition that fails.
    """
    return SplitOperation(Input(source, options), conditions, default, on_null, on_error, timeout=timeout).perform(
        progress, scratch
    )


def exact_lookup(
    source: SourceLike,
    reference: SourceLike,
    on: Names,
    select: Names | None = None,
    *,
    no_match: Disposition = "fail",
    on_conflict: OnConflict = "fail",
    ignore: Ignored = (),
    prefer: str | None = None,
    reference_options: ReadArguments | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Matched:
    """Give each row the columns of one reference row with equal values. Rows are never multiplied.

    Args:
        on: The columns to compare, or their names in the reference. NULL equals NULL.
        select: The reference's columns to copy, or their names in the output, which may replace the input's.
        no_match: What becomes of a row without a match. "ignore" passes it on with NULLs.
        on_conflict: What becomes of a row whose matches differ in the copied columns, unless `prefer` decides.
            "first" takes the match whose values sort first.
        ignore: Differences between texts that do not count: case, accents, width, kana, trailing_spaces.
        prefer: Of several matching rows, take the one with the highest value in this column.
    """
    tables = Input(source, options), Input(reference, reference_options)
    copied = None if select is None else mapped(select)
    operation = ExactLookupOperation(
        *tables, mapped(on), copied, no_match, ignore, prefer, on_conflict, timeout=timeout
    )
    return operation.perform(progress, scratch)


def fill_nulls(
    source: SourceLike,
    defaults: Mapping[str, object],
    *,
    blanks: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> "DataFrame":
    """Replace the NULLs of each column with a constant, or with what a `LookedUp` finds. Types do not change.

    Args:
        blanks: Also replace text that is empty or only spaces.
    """
    return FillNullsOperation(Input(source, options), defaults, blanks, timeout=timeout).perform(progress, scratch)


def union(
    *branches: "SourceLike | Mapping[str, SourceLike]",
    label: str | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> "DataFrame":
    """All rows of all branches, with columns matched by name. A column that a branch lacks is NULL there.

    Args:
        branches: Sources, or sources by name, as `split` gives them.
        label: A column for each row's branch: its name, or its number from 1.
    """
    return UnionOperation.of(branches, label=label, timeout=timeout).perform(progress, scratch)
