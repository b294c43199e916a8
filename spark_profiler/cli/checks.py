"""`spark-profiler check` and `suggest`."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated

import typer

from spark_profiler.api import checking, profiling
from spark_profiler.api.notifying import notify
from spark_profiler.checks.rules import Inclusion
from spark_profiler.cli.options import (
    OUT,
    WHAT,
    Delta,
    Html,
    Json,
    Masked,
    Overwrite,
    Params,
    Source,
    Text,
    Timeout,
    Where,
    distinct_pairs,
    option,
    read_options,
    reads_source,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.row_outputs import RowOutputs
from spark_profiler.cli.shell import Settings, Verbose, reporting, say
from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import shown
from spark_profiler.engine.files import check_writable
from spark_profiler.engine.session import get_session
from spark_profiler.formats.channels import read_channels
from spark_profiler.model.channels import Channel
from spark_profiler.model.errors import OutputError, RequestError
from spark_profiler.model.wording import pluralise
from spark_profiler.results.notifying import telling_of_errors
from spark_profiler.results.profile import is_saved
from spark_profiler.results.rules import Rules
from spark_profiler.results.verdict import Verdict
from spark_profiler.sinks.places import check_apart
from spark_profiler.sources.options import ReadOptions

NOTIFY = "Notifications"


@reads_source
def check(
    context: typer.Context,
    source: Source,
    rules: Annotated[str, option(WHAT, "The rules, as YAML.", metavar="FILE")],
    param: Params = None,
    baseline: Annotated[
        Text, option(WHAT, "A saved profile or a table, for rules on changes.", metavar="PLACE")
    ] = None,
    where: Where = None,
    timeout: Timeout = None,
    good: Annotated[Text, option(OUT, "Write the rows that break no rule.", "--good", "--out", metavar="PLACE")] = None,
    quarantine: Annotated[Text, option(OUT, "Write the others, with their reasons.", metavar="PLACE")] = None,
    junit: Annotated[Text, option(OUT, "Write JUnit XML; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    overwrite: Overwrite = False,
    replace_on_failure: Annotated[
        bool, option(OUT, "With --overwrite, replace --good even if the gate fails.", "--replace-on-failure")
    ] = False,
    mask: Masked = None,
    channels: Annotated[Text, option(NOTIFY, "YAML with an email or a webhook.", "--notify", metavar="FILE")] = None,
    attach_profile: Annotated[bool, option(NOTIFY, "Send a profile, with data values.", "--attach-profile")] = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Judge a table by rules, and quarantine the rows that break them. The exit status is 1 if a rule fails."""
    with reporting(verbose):
        params = distinct_pairs("param", param)
        told = read_channels(channels, params) if channels else []
        if attach_profile and not told:
            raise RequestError("--attach-profile needs --notify.")
        with telling_of_errors(told, f"The check of {shown(source)}"):
            asked = Rules.load(rules, params)
            supersets = [rule.superset for rule in asked if isinstance(rule, Inclusion) and rule.superset]
            sources = dict.fromkeys(supersets, ReadOptions()) | {source: ReadOptions.parse(read_options(context))}
            sources |= {baseline: ReadOptions()} if baseline and baseline != source and not is_saved(baseline) else {}
            reports = Outputs({"junit": junit, "json": json, "html": html}, delta, ["verdicts"], overwrite, source)
            outputs = RowOutputs([good, quarantine], overwrite, sources, [delta])
            check_apart([*filter(None, (good, quarantine)), *reports.files])
            with outputs.working(conf, verbose and not mask) as progress:
                reports.check_on(get_session())
                verdict = checking.check(
                    source,
                    asked,
                    where=where,
                    baseline=baseline,
                    keep_rows=bool(good or quarantine or attach_profile),
                    mask=mask,
                    timeout=timeout,
                    progress=progress,
                    **read_options(context),
                )
                reports.show(verdict, verdict.summary())  # It comes first, so that nothing which follows can hide it.
                # Each of these three is done even if the one before it fails.
                try:
                    if told and not verdict.passed:
                        _tell(verdict, told, attach_profile, progress)
                finally:
                    try:
                        reports.write(verdict, progress)
                        reports.say_written()
                    finally:
                        _write_quarantine(verdict, quarantine, outputs, replace_on_failure, progress)
                if good and not (verdict.passed or replace_on_failure) and outputs.would_replace(good):
                    say(f"Left {good} as it was, since the gate failed; --replace-on-failure replaces it.")
                elif good:
                    outputs.write(good, verdict.good, progress)
    raise typer.Exit(0 if verdict.passed else 1)


def _tell(verdict: Verdict, channels: Sequence[Channel], attach_profile: bool, progress: Progress) -> None:
    """The message goes even if its attachment cannot be made."""
    profile = None
    try:
        if attach_profile:
            profile = profiling.profile(verdict.judged, progress=progress)
    finally:
        for channel in notify(verdict, channels, profile=profile):
            say(f"Sent {channel}")


def _write_quarantine(
    verdict: Verdict, place: Text, outputs: RowOutputs, replace_on_failure: bool, progress: Progress
) -> None:
    """The rows that failed a gate are what one needs next. A gate that fails without any does not empty the place."""
    if not place:
        return
    if not (verdict.passed or replace_on_failure) and outputs.would_replace(place) and verdict.quarantine.isEmpty():
        say(f"Left {place} as it was, since the gate failed with no row to quarantine.")
    else:
        outputs.write(place, verdict.quarantine, progress)


@reads_source
def suggest(
    context: typer.Context,
    source: Source,
    out: Annotated[Text, option(OUT, "Write the rules as YAML. Default: standard output.", metavar="FILE")] = None,
    overwrite: Overwrite = False,
    mask: Masked = None,
    where: Where = None,
    timeout: Timeout = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Draft rules that this table passes, with room for more data like it."""
    with reporting(verbose):
        if out := None if out == "-" else out:
            if PurePath(out).suffix.lower() not in (".yaml", ".yml"):
                raise OutputError(f"Rules are YAML; end the name of {out} with .yaml.")
            check_writable(out, overwrite)
        options = read_options(context)
        with RowOutputs([], overwrite, {source: ReadOptions.parse(options)}).working(conf, verbose and not mask) as bar:
            rules = checking.suggest(source, where=where, mask=mask, timeout=timeout, progress=bar, **options)
        if out:
            rules.write(out, overwrite)
            say(f"Wrote {pluralise(len(rules), 'rule')} to {out}")
        else:
            typer.echo(rules.to_yaml().encode(), nl=False)
