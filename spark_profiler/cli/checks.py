"""`spark-profiler check` and `suggest`."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated

import typer

from spark_profiler.api import checking
from spark_profiler.api.notifying import notify
from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import (
    HOW,
    OUT,
    Delta,
    Html,
    Json,
    Masked,
    Params,
    Source,
    Text,
    Timeout,
    Where,
    distinct_pairs,
    option,
)
from spark_profiler.cli.shell import say
from spark_profiler.engine.databases import shown
from spark_profiler.engine.jars import DELTA_JARS, NO_JARS
from spark_profiler.engine.run import Run
from spark_profiler.formats.channels import read_channels
from spark_profiler.formats.saved import is_saved
from spark_profiler.model.channels import Channel
from spark_profiler.model.errors import OutputError, RequestError
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.results.notifying import notifying_of_errors
from spark_profiler.results.rules import Rules
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.inputs import Input

NOTIFY = "Notifications"


@command(CheckOperation, without=["rules_file", "keep_rows"], flags={"history_name": "--name", "tags": "--tag"})
def check(
    invocation: Invocation,
    rules: Annotated[str, option(HOW, "The rules, as YAML.", metavar="FILE")],
    param: Params = None,
    good: Annotated[Text, option(OUT, "Write the rows that break no rule.", "--good", "--out", metavar="PLACE")] = None,
    quarantine: Annotated[Text, option(OUT, "Write the others, with their reasons.", metavar="PLACE")] = None,
    junit: Annotated[Text, option(OUT, "Write JUnit XML; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    replace_on_failure: Annotated[
        bool, option(OUT, "With --overwrite, replace --good even if the gate fails.", "--replace-on-failure")
    ] = False,
    channels: Annotated[Text, option(NOTIFY, "YAML with an email or a webhook.", "--notify", metavar="FILE")] = None,
    attach_profile: Annotated[bool, option(NOTIFY, "Send a profile, with data values.", "--attach-profile")] = False,
) -> None:
    """Judge a table by rules, and quarantine the rows that break them. The exit status is 1 if a rule fails."""
    params = distinct_pairs("param", param)
    told = read_channels(channels, params) if channels else []
    if attach_profile and not told:
        raise RequestError("--attach-profile needs --notify.")
    with notifying_of_errors(told, f"The check of {shown(invocation.settings['source'].source)}"):
        keep_rows = bool(good or quarantine or attach_profile)
        operation = invocation.operation(CheckOperation, rules=Rules.load(rules, params), keep_rows=keep_rows)
        tables = operation.tables()
        if isinstance(operation.baseline, str) and not is_saved(operation.baseline):
            tables.append(Input(operation.baseline))
        outputs = invocation.outputs(
            tables,
            rows={"good": good, "quarantine": quarantine},
            files={"junit": junit, "json": json, "html": html},
            store=delta,
            tables=["verdicts"],
        )
        jars = DELTA_JARS if operation.history else NO_JARS
        with invocation.running(tables, outputs, bool(operation.mask), jars) as run:
            verdict = operation.perform(run.progress, parent=run)
            outputs.show(verdict, verdict.summary())  # It comes first, so that nothing which follows can hide it.
            # Each of these three is done even if the one before it fails.
            try:
                if told and not verdict.passed:
                    _tell(run, verdict, told, attach_profile)
            finally:
                try:
                    outputs.write_report(run, verdict)
                finally:
                    outputs.write_verdict_rows(run, verdict, "quarantine", replace_on_failure)
            outputs.write_verdict_rows(run, verdict, "good", replace_on_failure)
    if not verdict.passed:
        raise typer.Exit(1)


def _tell(run: Run, verdict: Verdict, channels: Sequence[Channel], attach_profile: bool) -> None:
    """The message goes even if its attachment cannot be made."""
    profile = None
    try:
        if attach_profile:
            profile = ProfileOperation(verdict.judged).perform(run.progress, parent=run)
    finally:
        for channel in notify(verdict, channels, profile=profile):
            say(f"Sent {channel}")


@command(writes="files")
def suggest(
    invocation: Invocation,
    source: Source,
    out: Annotated[str, option(OUT, "Write the rules as YAML. Default: standard output.", metavar="FILE")] = "-",
    mask: Masked = None,
    where: Where = None,
    timeout: Timeout = None,
) -> None:
    """Draft rules that this table passes, with room for more data like it."""
    if out != "-" and PurePath(out).suffix.lower() not in (".yaml", ".yml"):
        raise OutputError(f"Rules are YAML; end the name of {out} with .yaml.")
    tables = [invocation.input(source)]
    outputs = invocation.outputs(tables, files={"out": out})
    with invocation.running(tables, outputs, bool(mask)) as run:
        rules = checking.suggest(
            source,
            where=where,
            mask=mask,
            timeout=timeout,
            progress=run.progress,
            scratch=invocation.scratch,
            **invocation.read_options,
        )
    outputs.write_text("out", rules.to_yaml())
