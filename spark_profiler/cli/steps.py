"""The commands of the everyday steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spark_profiler.api import steps as api
from spark_profiler.cli.options import (
    OUT,
    Ignore,
    ReferenceOption,
    Source,
    Text,
    Texts,
    distinct_pairs,
    option,
    pairs,
    read_options,
    reads_source,
    reference_options,
    renamed,
    words,
)
from spark_profiler.cli.row_outputs import Out, Replace, RowOutputs, show_rows
from spark_profiler.cli.shell import Settings, Verbose, reporting
from spark_profiler.model.errors import RequestError
from spark_profiler.model.steps import Cast, Disposition, OnConflict
from spark_profiler.model.wording import pluralise, printable
from spark_profiler.operations.transforms import LookedUp
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

HOW = "How"
_CHOICES = "fail, ignore or redirect"

Errors = Annotated[Text, option(OUT, "Write the rows that are redirected.", metavar="PLACE")]
OnError = Annotated[Disposition, option(HOW, "What becomes of a row with an error. Default: fail.")]
Dispositions = Annotated[Texts, option(HOW, f"{_CHOICES}, for all columns or one; repeatable.", metavar="[NAME=]fail")]
Keys = Annotated[
    Texts, option(HOW, "A column to compare, and its name in the reference; repeatable.", metavar="NAME[=THEIRS]")
]


@reads_source
def convert(
    context: typer.Context,
    source: Source,
    to: Annotated[list[str], option(HOW, "A column's new type; repeatable.", metavar="NAME=decimal(9,2)")],
    pattern: Annotated[Texts, option(HOW, "A column's format; repeatable.", metavar="NAME=dd/MM/yyyy")] = None,
    locale: Annotated[
        Texts, option(HOW, "The locale, of all columns or one; repeatable.", metavar="[NAME=]de_DE")
    ] = None,
    zone: Annotated[
        Texts, option(HOW, "The time zone, of all columns or one; repeatable.", metavar="[NAME=]UTC")
    ] = None,
    rounded: Annotated[
        Texts, option(HOW, "A column whose digits may be rounded; repeatable.", "--round", metavar="NAME")
    ] = None,
    on_error: Dispositions = None,
    on_truncation: Dispositions = None,
    out: Out = None,
    errors: Errors = None,
    overwrite: Replace = False,
    alias: Annotated[
        Texts, option(OUT, "Keep a column, and add its conversion; repeatable.", metavar="NAME=OUTPUT")
    ] = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Convert columns to other types, with an error output."""
    with reporting(verbose):
        settings: dict[str, dict[str, Any]] = {name: {"to": kind, "format": []} for name, kind in pairs("to", to)}

        def of(name: str) -> dict[str, Any]:
            if name not in settings:
                raise RequestError(f"An option names {name!r}, which no --to does; add that.")
            return settings[name]

        for setting, texts in (
            ("locale", locale),
            ("zone", zone),
            ("on_error", on_error),
            ("on_truncation", on_truncation),
        ):
            for name, _, value in sorted((text.rpartition("=") for text in texts or ()), key=lambda one: bool(one[0])):
                for one in [of(name)] if name else settings.values():
                    one[setting] = value
        for name, layout in pairs("pattern", pattern):
            of(name)["format"].append(layout)
        for name, output in pairs("alias", alias):
            of(name)["output"] = output
        for name in rounded or ():
            of(name)["round"] = True
        casts = [Cast(name, **one) for name, one in settings.items()]
        dispositions = [one for cast in casts for one in (cast.on_error, cast.on_truncation)]
        _route(context, dispositions, lambda: api.convert(source, casts, **read_options(context)))


@reads_source
def derive(
    context: typer.Context,
    source: Source,
    column: Annotated[list[str], option(HOW, "A column to add or replace; repeatable.", metavar="NAME=SQL")],
    drop: Annotated[Texts, option(OUT, "Leave out this column; repeatable.", metavar="NAME")] = None,
    on_error: OnError = "fail",
    out: Out = None,
    errors: Errors = None,
    overwrite: Replace = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Add or replace columns with SQL expressions, with an error output."""
    with reporting(verbose):
        columns = distinct_pairs("column", column)
        _route(
            context,
            [on_error],
            lambda: api.derive(source, columns, drop=drop or (), on_error=on_error, **read_options(context)),
        )


@reads_source
def exact_lookup(
    context: typer.Context,
    source: Source,
    reference: Annotated[str, typer.Argument(help="The table or path to look in.")],
    on: Keys = None,
    no_match: Annotated[Disposition, option(HOW, "What becomes of a row without a match. Default: fail.")] = "fail",
    on_conflict: Annotated[
        OnConflict, option(HOW, "What becomes of a row whose matches differ. Default: fail.")
    ] = "fail",
    ignore: Ignore = None,
    prefer: Annotated[Text, option(HOW, "Of several matches, take the highest in this column.", metavar="NAME")] = None,
    out: Out = None,
    errors: Annotated[Text, option(OUT, "Write the rows that are redirected.", "--unmatched", metavar="PLACE")] = None,
    overwrite: Replace = False,
    select: Annotated[Texts, option(OUT, "Copy this column of the reference; repeatable.", metavar="NAME[=AS]")] = None,
    reference_option: ReferenceOption = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Give each row the columns of one reference row with equal values."""
    with reporting(verbose):
        keys, copied, theirs = (
            dict(map(renamed, on or ())),
            dict(map(renamed, select)) if select else None,
            reference_options(reference_option),
        )
        arguments = {
            "no_match": no_match,
            "on_conflict": on_conflict,
            "ignore": words(ignore),
            "prefer": prefer,
            "reference_options": theirs,
            **read_options(context),
        }
        others = {reference: ReadOptions.parse(dict(theirs))}
        _route(
            context,
            [no_match, on_conflict],
            lambda: api.exact_lookup(source, reference, keys, copied, **arguments),
            others,
        )


@reads_source
def fill_nulls(
    context: typer.Context,
    source: Source,
    value: Annotated[Texts, option(HOW, "A column's constant default; repeatable.", metavar="NAME=VALUE")] = None,
    look_up: Annotated[
        Texts, option(HOW, "A column to fill from --reference first; repeatable.", metavar="NAME[=THEIRS]")
    ] = None,
    reference: Annotated[Text, option(HOW, "The table or path to look in.", metavar="PLACE")] = None,
    on: Keys = None,
    blanks: Annotated[bool, option(HOW, "Also fill text that is empty or only spaces.", "--blanks")] = False,
    out: Out = None,
    overwrite: Replace = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Replace NULLs with constants, or with values that are looked up."""
    with reporting(verbose):
        if not bool(look_up) == bool(reference) == bool(on):
            raise RequestError("--look-up, --reference and --on go together; give all three.")
        defaults: dict[str, object] = {**distinct_pairs("value", value)}
        for name, theirs in map(renamed, look_up or ()):
            defaults[name] = LookedUp(reference or "", dict(map(renamed, on or ())), theirs, defaults.get(name))
        others = {reference: ReadOptions()} if reference else {}
        _route(context, [], lambda: [api.fill_nulls(source, defaults, blanks=blanks, **read_options(context))], others)


@reads_source
def split(
    context: typer.Context,
    source: Source,
    when: Annotated[list[str], option(HOW, "An output and its condition, in order; repeatable.", metavar="PLACE=SQL")],
    on_null: Annotated[
        Disposition, option(HOW, "What becomes of a row whose condition is NULL. Default: fail.")
    ] = "fail",
    on_error: OnError = "fail",
    out: Annotated[Text, option(OUT, "Write the rows that meet no condition.", metavar="PLACE")] = None,
    errors: Errors = None,
    overwrite: Replace = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Send each row to the output of its first true condition."""
    with reporting(verbose):
        conditions = distinct_pairs("when", when)
        _check_kept([on_null, on_error], True, errors)
        outputs = RowOutputs([*conditions, out, errors], overwrite, {source: ReadOptions.parse(read_options(context))})
        with outputs.working(conf, verbose) as progress:
            branches = api.split(
                source, conditions, default="", on_null=on_null, on_error=on_error, **read_options(context)
            )
            if not (out or branches[""].isEmpty()):
                raise RequestError("Some rows meet no condition, and would be lost; give them a place with --out.")
            for place, rows in zip([*conditions, out, errors], [*branches.values(), branches.errors], strict=True):
                outputs.write(place, rows, progress)
            counts = [
                f"{pluralise(rows.count(), 'row')} in {name or 'the default output'}" for name, rows in branches.items()
            ]
        typer.echo(printable(f"{', '.join(counts)}, and {branches.errors.count():,} redirected."))


def union(
    sources: Annotated[list[str], typer.Argument(help="Tables or paths.")],
    out: Out = None,
    overwrite: Replace = False,
    label: Annotated[Text, option(OUT, "Add a column that names each row's source.", metavar="NAME")] = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Put the rows of several sources together, with columns matched by name."""
    with reporting(verbose):
        outputs = RowOutputs([out], overwrite, dict.fromkeys(sources, ReadOptions()))
        with outputs.working(conf, verbose) as progress:
            rows = api.union(*({source: source} for source in sources), label=label)
            outputs.write(out, rows, progress)
            summary = f"{pluralise(rows.count(), 'row')}."
        show_rows(rows, out, summary)


def _route(
    context: typer.Context,
    dispositions: Sequence[str | None],
    step: Callable[[], Sequence["DataFrame"]],
    others: Mapping[str, ReadOptions] | None = None,
) -> None:
    """Runs a step that gives its rows, and perhaps an error output."""
    given = context.params
    out, errors = given["out"], given.get("errors")
    _check_kept(dispositions, bool(out), errors)
    sources = {**(others or {}), given["source"]: ReadOptions.parse(read_options(context))}
    outputs = RowOutputs([out, errors], given["overwrite"], sources)
    with outputs.working(list(given["conf"] or ()), given["verbose"]) as progress:
        rows, *redirected = step()
        for frame in redirected:
            outputs.write(errors, frame, progress)
        outputs.write(out, rows, progress)
        summary = pluralise(rows.count(), "row") + "".join(
            f", and {frame.count():,} redirected" for frame in redirected
        )
    show_rows(rows, out, f"{summary}.")


def _check_kept(dispositions: Sequence[str | None], is_written: bool, errors: Text) -> None:
    if "redirect" in dispositions and is_written and not errors:
        raise RequestError(
            "Redirected rows would be lost; give them a place with --errors, or --unmatched in a lookup."
        )
