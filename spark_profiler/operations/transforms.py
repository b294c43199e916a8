"""The everyday operations of a data flow: convert, derive, split, exact_lookup, fill_nulls and union."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.engine.run import Run
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import Sql
from spark_profiler.model.requests import Ignored
from spark_profiler.model.steps import Cast, Disposition, Join, OnConflict, check_disposition
from spark_profiler.operations import fields
from spark_profiler.operations.fields import Constant, Names, Rows, RowsInput, about, mapped
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.results.rows import Branches, Matched, Routed
from spark_profiler.sources.opening import open_rows, open_rows_to_return

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

OnError = Annotated[Disposition, about("What becomes of a row with an error.")]
Reference = Annotated[RowsInput, about("The table to look in.")]


class ConvertOperation(Operation[Routed], frozen=True, tag="convert"):
    """Converts columns to other types, with an error output."""

    outputs = ("rows", "errors")

    source: Rows
    casts: Annotated[Mapping[str, str] | Sequence[Cast], about("Types by column, or casts with their own settings.")]
    locale: Annotated[str | None, about("Such as de_DE, for decimal marks, the order of days and months' names.")] = (
        None
    )
    on_error: OnError = "fail"
    on_truncation: Annotated[Disposition, about("What becomes of a row with a value that does not fit.")] = "fail"

    def validate(self) -> None:
        check_disposition("on_error", self.on_error)
        check_disposition("on_truncation", self.on_truncation)
        self._casts()

    def redirects(self) -> bool:
        return any("redirect" in (cast.on_error, cast.on_truncation) for cast in self._casts())

    def execute(self, run: Run) -> Routed:
        from spark_profiler.transforms.conversion import convert

        return Routed(*convert(run, open_rows_to_return(run, self.source), self._casts()))

    def _casts(self) -> list[Cast]:
        casts = [Cast(*pair) for pair in self.casts.items()] if isinstance(self.casts, Mapping) else self.casts
        if not casts or not all(isinstance(cast, Cast) for cast in casts):
            raise RequestError("casts needs types by column, as in {'quantity': 'int'}, or a list of sp.Cast values.")
        defaults = {"locale": self.locale, "on_error": self.on_error, "on_truncation": self.on_truncation}
        return [cast.with_defaults(**defaults) for cast in casts]


class DeriveOperation(Operation[Routed], frozen=True, tag="derive"):
    """Adds or replaces columns with SQL expressions, with an error output."""

    outputs = ("rows", "errors")

    source: Rows
    columns: Annotated[Mapping[str, Sql], about("A column to add or replace, and its SQL.")]
    drop: Annotated[Sequence[str], about("A column to leave out.")] = ()
    on_error: OnError = "fail"

    def validate(self) -> None:
        check_disposition("on_error", self.on_error)
        _check_expressions(self.columns)

    def redirects(self) -> bool:
        return self.on_error == "redirect"

    def execute(self, run: Run) -> Routed:
        from spark_profiler.transforms.expressions import derive

        rows = open_rows_to_return(run, self.source, expressions=self.columns.values())
        return Routed(*derive(run, rows, self.columns, list(mapped(self.drop)), self.on_error))


class SplitOperation(Operation[Branches], frozen=True, tag="split"):
    """Sends each row to the output of its first true condition."""

    source: Rows
    conditions: Annotated[Mapping[str, Sql], about("An output and its condition, in order.")]
    default: Annotated[str, about("The output of the rows that meet no condition.")] = "default"
    on_null: Annotated[Disposition, about("What becomes of a row whose condition is NULL.")] = "fail"
    on_error: OnError = "fail"

    def validate(self) -> None:
        check_disposition("on_null", self.on_null)
        check_disposition("on_error", self.on_error)
        _check_expressions(self.conditions)
        if self.default in self.conditions:
            raise RequestError(f"{self.default!r} names a condition and the default output; rename one.")

    def redirects(self) -> bool:
        return "redirect" in (self.on_null, self.on_error)

    def output_names(self) -> tuple[str, ...]:
        return (*self.conditions, self.default, "errors")

    def outputs_of(self, result: Branches) -> Mapping[str, Any]:
        return {**result, "errors": result.errors}

    def execute(self, run: Run) -> Branches:
        from spark_profiler.transforms.expressions import split

        rows = open_rows_to_return(run, self.source, expressions=self.conditions.values())
        frames, errors = split(run, rows, self.conditions, self.on_null, self.on_error)
        return Branches(dict(zip([*self.conditions, self.default], frames, strict=True)), errors)


class ExactLookupOperation(Operation[Matched], frozen=True, tag="exact_lookup"):
    """Gives each row the columns of one reference row with equal values."""

    outputs = ("matched", "unmatched")

    source: Rows
    reference: Reference
    on: Annotated[Names, about("A column to compare, and its name in the reference.")]
    select: Annotated[Names | None, about("A column of the reference to copy, and its name in the output.")] = None
    no_match: Annotated[Disposition, about("What becomes of a row without a match.")] = "fail"
    ignore: Annotated[Ignored, about("Differences between texts that do not count.")] = ()
    prefer: Annotated[str | None, about("Of several matches, take the highest in this column.")] = None
    on_conflict: Annotated[OnConflict, about("What becomes of a row whose matches differ.")] = "fail"

    def validate(self) -> None:
        check_disposition("no_match", self.no_match)
        check_disposition("on_conflict", self.on_conflict, OnConflict)
        self._join()

    def redirects(self) -> bool:
        return "redirect" in (self.no_match, self.on_conflict)

    def execute(self, run: Run) -> Matched:
        from spark_profiler.transforms.lookup import look_up

        rows, reference = open_rows_to_return(run, self.source), open_rows(run, self.reference)
        return Matched(*look_up(run, rows, reference, self._join(), self.no_match, self.on_conflict))

    def _join(self) -> Join:
        return Join(mapped(self.on), None if self.select is None else mapped(self.select), self.ignore, self.prefer)


class LookedUp(Struct, frozen=True, forbid_unknown_fields=True):
    """A default for `fill_nulls` that is looked up in a reference.

    It comes from the reference's `column`, by default the one of the same name. Without a match it is `otherwise`.
    """

    reference: RowsInput
    on: Names
    column: str | None = None
    otherwise: Constant | None = None
    ignore: Ignored = ()


class FillNullsOperation(Operation["DataFrame"], frozen=True, tag="fill_nulls"):
    """Replaces NULLs with constants, or with values that are looked up."""

    source: Rows
    defaults: Annotated[Mapping[str, Constant | LookedUp], about("A column, and its default.")]
    blanks: Annotated[bool, about("Also fill text that is empty or only spaces.")] = False

    def validate(self) -> None:
        if not isinstance(self.defaults, Mapping) or not self.defaults:
            raise RequestError("defaults needs values by column, as in {'country': 'US'}.")

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        yield self.source, "rows"
        for lookup in self._lookups().values():
            yield lookup.reference, "rows"

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        lookups = {name: replace(one, reference=result_of(one.reference)) for name, one in self._lookups().items()}
        return replace(self, source=result_of(self.source), defaults={**self.defaults, **lookups})

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.transforms.defaults import Found, fill

        rows, defaults = open_rows_to_return(run, self.source), dict(self.defaults)
        for name, lookup in self._lookups().items():
            join = Join(mapped(lookup.on), {lookup.column or name: name}, lookup.ignore)
            defaults[name] = Found(open_rows(run, lookup.reference), join, lookup.otherwise)
        return fill(run, rows, defaults, self.blanks)

    def _lookups(self) -> dict[str, LookedUp]:
        return {name: default for name, default in self.defaults.items() if isinstance(default, LookedUp)}


class UnionOperation(Operation["DataFrame"], frozen=True, tag="union"):
    """Puts the rows of several sources together, with columns matched by name."""

    branches: Annotated[fields.Branches, about("The sources.")]
    label: Annotated[str | None, about("Add a column of this name, which names each row's source.")] = None

    @classmethod
    def of(cls, branches: Sequence[Any], **options: Any) -> Self:
        """From sources, which are then called by their number from 1, and from mappings of sources by name."""
        named: dict[str, Any] = {}
        for number, branch in enumerate(branches, 1):
            added = branch if isinstance(branch, Mapping) else {str(number): branch}
            if twice := named.keys() & added.keys():
                raise RequestError(f"Two branches are named {min(twice)!r}; rename one.")
            named |= added
        return cls(named, **options)

    def validate(self) -> None:
        if not self.branches:
            raise RequestError("A union needs a branch; pass at least one.")

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        return ((branch, "rows") for branch in self._by_name().values())

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        return replace(self, branches={name: result_of(branch) for name, branch in self._by_name().items()})

    def main_inputs(self) -> list[Any]:
        return list(self._by_name().values())

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.transforms.union import union

        return union({name: open_rows(run, branch) for name, branch in self._by_name().items()}, self.label)

    def _by_name(self) -> Mapping[str, RowsInput]:
        return self.branches if isinstance(self.branches, Mapping) else mapped(self.branches)


def _check_expressions(expressions: Mapping[str, str]) -> None:
    texts = [*expressions, *expressions.values()] if isinstance(expressions, Mapping) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise RequestError("Give SQL text by name, as in {'total': 'price * quantity'}.")
