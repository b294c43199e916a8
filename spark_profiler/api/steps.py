"""The everyday steps of a data flow: `sp.convert`, `derive`, `split`, `exact_lookup`, `fill_nulls` and `union`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Unpack

from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignored
from spark_profiler.model.steps import Cast, Disposition, Join, OnConflict, check_disposition, type_named
from spark_profiler.sources.opening import SourceLike, Wanted, opened_rows
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.sources.rows import Rows

Names = str | Sequence[str] | Mapping[str, str]


class Routed(NamedTuple):
    """The rows that go on, and those that were redirected. Each input row is in one of them."""

    rows: "DataFrame"
    errors: "DataFrame"


class Matched(NamedTuple):
    """`unmatched` is an error output, and is empty unless `no_match` or `on_conflict` is "redirect"."""

    matched: "DataFrame"
    unmatched: "DataFrame"


class Branches(dict[str, "DataFrame"]):
    """Each condition's rows under its name, then the default output's. Those that were redirected are in `errors`."""

    errors: "DataFrame"


@dataclass(frozen=True)
class LookedUp:
    """A default from the `column` of a reference, by default the one of the same name, or `otherwise` a constant."""

    reference: SourceLike
    on: Names
    column: str | None = None
    otherwise: object = None
    ignore: Ignored = ()


@takes_scratch
def convert(
    source: SourceLike,
    casts: Mapping[str, str] | Sequence[Cast] | Cast,
    *,
    locale: str | None = None,
    on_error: Disposition = "fail",
    on_truncation: Disposition = "fail",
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
    check_disposition("on_error", on_error)
    check_disposition("on_truncation", on_truncation)
    if isinstance(casts, Mapping):
        casts = [Cast(column, to) for column, to in casts.items()]
    listed = [casts] if isinstance(casts, Cast) else list(casts)
    if not listed or not all(isinstance(cast, Cast) for cast in listed):
        raise RequestError("casts needs types by column, as in {'quantity': 'int'}, or a list of sp.Cast values.")
    listed = [cast.with_defaults(locale=locale, on_error=on_error, on_truncation=on_truncation) for cast in listed]
    as_text = [cast.column for cast in listed if cast.format or cast.locale or type_named(cast.to).kind is Kind.TEXT]
    with _tables(Wanted(source, options, as_text)) as (rows,):
        from spark_profiler.transforms import conversion

        return Routed(*conversion.convert(rows, listed))


@takes_scratch
def derive(
    source: SourceLike,
    columns: Mapping[str, str],
    *,
    drop: str | Sequence[str] = (),
    on_error: Disposition = "fail",
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Routed:
    """Add or replace columns with SQL expressions of the input's. They follow ANSI rules, whatever the session does.

    Args:
        drop: Columns of the input that the rows which go on no longer need.
        on_error: What becomes of a row on which one fails, as by a division by zero. "ignore" makes the value NULL.
    """
    check_disposition("on_error", on_error)
    _check_expressions(columns)
    with _tables((source, options)) as (rows,):
        from spark_profiler.transforms import expressions

        return Routed(*expressions.derive(rows, columns, list(_mapped(drop)), on_error))


@takes_scratch
def split(
    source: SourceLike,
    conditions: Mapping[str, str],
    *,
    default: str = "default",
    on_null: Disposition = "fail",
    on_error: Disposition = "fail",
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Branches:
    """Send each row to its first true SQL condition, or else to the `default` output.

    Args:
        on_null: What becomes of a row that reaches a condition which gives NULL. "ignore" counts that as false.
        on_error: The same for a condition that fails.
    """
    check_disposition("on_null", on_null)
    check_disposition("on_error", on_error)
    _check_expressions(conditions)
    if default in conditions:
        raise RequestError(f"{default!r} names a condition and the default output; rename one.")
    with _tables((source, options)) as (rows,):
        from spark_profiler.transforms import expressions

        frames, errors = expressions.split(rows, conditions, on_null, on_error)
    branches = Branches(zip([*conditions, default], frames, strict=True))
    branches.errors = errors
    return branches


@takes_scratch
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
    check_disposition("no_match", no_match)
    check_disposition("on_conflict", on_conflict, OnConflict)
    join = Join(_mapped(on), None if select is None else _mapped(select), ignore, prefer)
    with _tables((source, options), (reference, reference_options or {})) as (rows, known):
        from spark_profiler.transforms.lookup import look_up

        return Matched(*look_up(rows, known, join, no_match, on_conflict))


@takes_scratch
def fill_nulls(
    source: SourceLike,
    defaults: Mapping[str, object],
    *,
    blanks: bool = False,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> "DataFrame":
    """Replace the NULLs of each column with a constant, or with what a `LookedUp` finds. Types do not change.

    Args:
        blanks: Also replace text that is empty or only spaces.
    """
    if not isinstance(defaults, Mapping) or not defaults:
        raise RequestError("defaults needs values by column, as in {'country': 'US'}.")
    lookups = {name: default for name, default in defaults.items() if isinstance(default, LookedUp)}
    with _tables((source, options), *((lookup.reference, ReadArguments()) for lookup in lookups.values())) as (
        rows,
        *references,
    ):
        from spark_profiler.transforms.defaults import Found, fill

        found = {
            name: Found(known, Join(_mapped(one.on), {one.column or name: name}, one.ignore), one.otherwise)
            for (name, one), known in zip(lookups.items(), references, strict=True)
        }
        return fill(rows, {**defaults, **found}, blanks)


@takes_scratch
def union(
    *branches: "SourceLike | Mapping[str, SourceLike]", label: str | None = None, scratch: PathLike | None = None
) -> "DataFrame":
    """All rows of all branches, with columns matched by name. A column that a branch lacks is NULL there.

    Args:
        branches: Sources, or sources by name, as `split` gives them.
        label: A column for each row's branch: its name, or its number from 1.
    """
    named: dict[str, SourceLike] = {}
    for number, branch in enumerate(branches, 1):
        added = branch if isinstance(branch, Mapping) else {str(number): branch}
        if twice := named.keys() & added.keys():
            raise RequestError(f"Two branches are named {min(twice)!r}; rename one.")
        named |= added
    if not named:
        raise RequestError("A union needs a branch; pass at least one.")
    with _tables(*((source, ReadArguments()) for source in named.values())) as tables:
        from spark_profiler.transforms import union

        return union.union(dict(zip(named, tables, strict=True)), label)


def _mapped(names: Names) -> dict[str, str]:
    return (
        dict(names)
        if isinstance(names, Mapping)
        else {name: name for name in ([names] if isinstance(names, str) else names)}
    )


def _check_expressions(expressions: Mapping[str, str]) -> None:
    texts = [*expressions, *expressions.values()] if isinstance(expressions, Mapping) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise RequestError("Give SQL text by name, as in {'total': 'price * quantity'}.")


@contextmanager
def _tables(*sources: Wanted | tuple[SourceLike, ReadArguments]) -> Iterator[list["Rows"]]:
    with opened_rows(sources) as (snapshots, _):
        from spark_profiler.sources.rows import Rows

        yield list(map(Rows, snapshots))
