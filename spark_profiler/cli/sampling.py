"""`spark-profiler sample`."""

from typing import Annotated

import typer

from spark_profiler.api.sampling import sample_percent, sample_rows
from spark_profiler.cli.options import (
    OUT,
    Count,
    Number,
    Source,
    Text,
    Texts,
    Timeout,
    option,
    read_options,
    reads_source,
)
from spark_profiler.cli.row_outputs import Out, Replace, RowOutputs, show_rows
from spark_profiler.cli.shell import Settings, Verbose, reporting
from spark_profiler.model.samples import Sampling
from spark_profiler.model.wording import pluralise
from spark_profiler.operations.sampling import draw_seed
from spark_profiler.sources.options import ReadOptions

WHAT = "What to draw"


@reads_source
def sample(
    context: typer.Context,
    source: Source,
    rows: Annotated[Count, option(WHAT, "Exactly this many rows.", metavar="N")] = None,
    percent: Annotated[Number, option(WHAT, "Or each row with this chance in 100.")] = None,
    seed: Annotated[Count, option(WHAT, "The same seed gives the same rows.")] = None,
    strata: Annotated[
        Texts, option(WHAT, "A column whose values each get their share; repeatable.", metavar="NAME")
    ] = None,
    per_stratum: Annotated[bool, option(WHAT, "Take --rows of each stratum.", "--per-stratum")] = False,
    key: Annotated[
        Texts, option(WHAT, "Draw this column's values, with all their rows; repeatable.", metavar="NAME")
    ] = None,
    out: Out = None,
    unselected: Annotated[Text, option(OUT, "Write the other rows.", metavar="PLACE")] = None,
    overwrite: Replace = False,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Draw a random sample of the rows."""
    with reporting(verbose):
        plan = Sampling(rows, percent, draw_seed() if seed is None else seed, strata or (), key or (), per_stratum)
        outputs = RowOutputs([out, unselected], overwrite, {source: ReadOptions.parse(read_options(context))})
        with outputs.working(conf, verbose) as progress:
            arguments = {
                "strata": plan.strata,
                "key": plan.key,
                "timeout": timeout,
                "progress": progress,
                **read_options(context),
            }
            if rows is None:
                drawn = sample_percent(source, percent or 0, plan.seed, **arguments)
            else:
                drawn = sample_rows(source, rows, plan.seed, per_stratum=per_stratum, **arguments)
            outputs.write(out, drawn.selected, progress)
            outputs.write(unselected, drawn.unselected, progress)
            summary = f"{pluralise(drawn.selected.count(), 'row')} selected and {drawn.unselected.count():,} not"
        show_rows(drawn.selected, out, f"{summary}, with the seed {plan.seed}.")
