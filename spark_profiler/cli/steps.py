"""The commands of the everyday steps that have a syntax of their own, and `sample`."""

from typing import Annotated, Any

import typer

from spark_profiler.cli.commands import command, output_options
from spark_profiler.cli.invocation import Invocation, show_rows
from spark_profiler.cli.options import HOW, OUT, Text, Texts, distinct_pairs, option, pairs, renamed
from spark_profiler.model.errors import RequestError
from spark_profiler.model.samples import Sampling
from spark_profiler.model.steps import Cast
from spark_profiler.model.wording import pluralise, printable
from spark_profiler.operations.sampling import SampleOperation, SamplePercentOperation, SampleRowsOperation, draw_seed
from spark_profiler.operations.transforms import (
    ConvertOperation,
    FillNullsOperation,
    LookedUp,
    SplitOperation,
    UnionOperation,
)

Dispositions = Annotated[
    Texts, option(HOW, "fail, ignore or redirect, for all columns or one; repeatable.", metavar="[NAME=]fail")
]


@command(ConvertOperation, without=["casts"], outputs=output_options(ConvertOperation))
def convert(
    invocation: Invocation,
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
    alias: Annotated[
        Texts, option(OUT, "Keep a column, and add its conversion; repeatable.", metavar="NAME=OUTPUT")
    ] = None,
) -> None:
    """Convert columns to other types, with an error output."""
    settings: dict[str, dict[str, Any]] = {name: {"to": kind, "format": []} for name, kind in pairs("to", to)}

    def settings_of(name: str) -> dict[str, Any]:
        if name not in settings:
            raise RequestError(f"An option names {name!r}, which no --to does; add that.")
        return settings[name]

    shared = {"locale": locale, "zone": zone, "on_error": on_error, "on_truncation": on_truncation}
    for setting, texts in shared.items():
        # What is said of all columns comes first, so that what is said of one wins.
        for name, _, value in sorted((text.rpartition("=") for text in texts or ()), key=lambda one: bool(one[0])):
            for one in [settings_of(name)] if name else settings.values():
                one[setting] = value
    for name, layout in pairs("pattern", pattern):
        settings_of(name)["format"].append(layout)
    for name, output in pairs("alias", alias):
        settings_of(name)["output"] = output
    for name in rounded or ():
        settings_of(name)["round"] = True
    casts = [Cast(name, **one) for name, one in settings.items()]
    invocation.perform_step(invocation.operation(ConvertOperation, casts=casts))


@command(FillNullsOperation, without=["defaults"], outputs=output_options(FillNullsOperation))
def fill_nulls(
    invocation: Invocation,
    value: Annotated[Texts, option(HOW, "A column's constant default; repeatable.", metavar="NAME=VALUE")] = None,
    look_up: Annotated[
        Texts, option(HOW, "A column to fill from --reference first; repeatable.", metavar="NAME[=THEIRS]")
    ] = None,
    reference: Annotated[Text, option(HOW, "The table or path to look in.", metavar="PLACE")] = None,
    on: Annotated[
        Texts, option(HOW, "A column to compare, and its name in the reference; repeatable.", metavar="NAME[=THEIRS]")
    ] = None,
) -> None:
    """Replace NULLs with constants, or with values that are looked up."""
    if not bool(look_up) == bool(reference) == bool(on):
        raise RequestError("--look-up, --reference and --on go together; give all three.")
    defaults: dict[str, object] = {**distinct_pairs("value", value)}
    for name, theirs in map(renamed, look_up or ()):
        defaults[name] = LookedUp(reference or "", dict(map(renamed, on or ())), theirs, defaults.get(name))
    invocation.perform_step(invocation.operation(FillNullsOperation, defaults=defaults))


@command(
    SplitOperation,
    without=["conditions", "default"],
    outputs={"out": "Write the rows that meet no condition.", "errors": "Write the rows that are redirected."},
)
def split(
    invocation: Invocation,
    when: Annotated[list[str], option(HOW, "An output and its condition, in order; repeatable.", metavar="PLACE=SQL")],
) -> None:
    """Send each row to the output of its first true condition."""
    operation = invocation.operation(SplitOperation, conditions=distinct_pairs("when", when), default="")
    invocation.refuse_losing_rows(operation)
    places = {f"when {place}": place for place in operation.conditions} | {**invocation.places}
    outputs = invocation.outputs(operation.tables(), rows=places)
    with invocation.performing(operation, outputs) as (branches, run):
        if not ("out" in outputs or branches[""].isEmpty()):
            raise RequestError("Some rows meet no condition, and would be lost; give them a place with --out.")
        frames = dict(zip(places, [*branches.values(), branches.errors], strict=True))
        for name, rows in frames.items():
            outputs.write_rows(run, name, rows)
        *counts, redirected = (outputs.count_rows(run, name, rows) for name, rows in frames.items())
        names = (name or "the default output" for name in branches)
        parts = (f"{pluralise(count, 'row')} in {name}" for name, count in zip(names, counts, strict=True))
        typer.echo(printable(f"{', '.join(parts)}, and {redirected:,} redirected."))


@command(UnionOperation, without=["branches"], outputs=output_options(UnionOperation), reads=False)
def union(invocation: Invocation, sources: Annotated[list[str], typer.Argument(help="Tables or paths.")]) -> None:
    """Put the rows of several sources together, with columns matched by name."""
    invocation.perform_step(UnionOperation.of([{source: source} for source in sources], **invocation.settings))


@command(
    SampleRowsOperation, SamplePercentOperation, flags={"n": "--rows"}, outputs=output_options(SampleRowsOperation)
)
def sample(invocation: Invocation) -> None:
    """Draw a random sample of the rows."""
    given = invocation.settings
    seed = given["seed"] if "seed" in given else draw_seed()
    # It refuses both or neither of --rows and --percent.
    Sampling(given.get("n"), given.get("percent"), seed, given.get("strata", ()), (), given.get("per_stratum", False))
    kind: type[SampleOperation] = SampleRowsOperation if "n" in given else SamplePercentOperation
    operation = invocation.operation(kind, seed=seed)
    outputs = invocation.outputs(operation.tables())
    with invocation.performing(operation, outputs) as (drawn, run):
        outputs.write_rows(run, "out", drawn.selected)
        outputs.write_rows(run, "unselected", drawn.unselected)
        count = outputs.count_rows(run, "out", drawn.selected)
        summary = f"{pluralise(count, 'row')} selected and {drawn.source_rows - count:,} not"
        show_rows(drawn.selected, "out" in outputs, f"{summary}, with the seed {seed}.")
