"""`spark-profiler run`, `migrate` and `schema`."""

from enum import StrEnum
from typing import Annotated

import typer

from spark_profiler.checks import rule_files
from spark_profiler.cli.commands import command
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import HOW, OUT, Lake, Map, Params, Text, distinct_pairs, option
from spark_profiler.cli.shell import is_local, progress_bar, say, show, start_spark
from spark_profiler.engine.files import read_file
from spark_profiler.engine.run import Run
from spark_profiler.formats.typed.writer import json_schema
from spark_profiler.job import migration
from spark_profiler.job.alerts import JobAlerts
from spark_profiler.job.file import Job
from spark_profiler.job.plan import JobPlan
from spark_profiler.job.runner import StepRun, run_plan
from spark_profiler.model.channels import Channel
from spark_profiler.model.errors import RequestError
from spark_profiler.model.wording import pluralise, printable
from spark_profiler.model.writes import Written
from spark_profiler.results.explanation import Explanation
from spark_profiler.results.profile import Profile
from spark_profiler.results.verdict import Verdict


class FileKind(StrEnum):
    JOB = "job"
    RULES = "rules"


@command(reads=False, writes="nothing")
def run(
    invocation: Invocation,
    job: Annotated[str, typer.Argument(help="The job file, as YAML.")],
    param: Params = None,
    run_id: Annotated[Text, option(HOW, "Names this load. A retry with it skips the writes that were made.")] = None,
    validate: Annotated[bool, option(HOW, "Only check the file, without Spark.", "--validate")] = False,
) -> None:
    """Run a job file: sources, profiles, gates, cleansing and outputs. The exit status is 1 if a gate fails."""
    with JobAlerts(run_id, _say_sent) as alerts:
        params = distinct_pairs("param", param)
        plan = JobPlan(job, params, run_id, is_local(invocation.conf), None if validate else alerts)
        if validate:
            typer.echo(f"{printable(job)} is valid: {pluralise(len(plan.steps), 'step')}.")
            return
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            # Spark's log may quote any value, masked or not.
            spark = start_spark(plan.jars, invocation.conf, invocation.verbose and not plan.is_masked)
            run = Run(spark, scratch=invocation.scratch, is_masked=plan.is_masked)
            done = run_plan(plan, run, alerts, progress, keep=(), tell=_tell)
    if not done.passed:
        raise typer.Exit(1)


def _tell(step: StepRun) -> None:
    match step.result:
        case _ if step.skipped:
            say(f"Skipped {step.title}: {step.skipped}")
        case _ if step.error:
            say(f"Failed {step.title}")
        case Verdict() | Profile() | Explanation():
            show(step.result.summary())
        case Written(skipped=False):  # a skipped write has given a warning
            say(str(step.result))
        case list():
            for channel in step.result:
                _say_sent(channel)


def _say_sent(channel: Channel) -> None:
    say(f"Sent {channel}")


@command(reads=False, writes="files", spark=())
def migrate(
    invocation: Invocation,
    package: Annotated[str, typer.Argument(help="An SSIS package (.dtsx).")],
    out: Annotated[str, option(OUT, "Write the job file. Default: standard output.", metavar="FILE")] = "-",
    lake: Lake = None,
    mapped: Map = None,
) -> None:
    """Convert a package's Data Profiling tasks into a job file, and list what else it has."""
    outputs = invocation.outputs([], files={"out": out})
    found = migration.migrate(read_file(package), package, lake, distinct_pairs("map", mapped))
    if out != "-" or not found.tasks:
        for note in found.notes:
            typer.echo(printable(note).encode())
    if not found.tasks:
        raise RequestError(f"{package} has no Data Profiling task, so there is no job to write.")
    outputs.write_text("out", found.job)


def schema(kind: Annotated[FileKind, typer.Argument(help="The kind of file.")] = FileKind.JOB) -> None:
    """Print the JSON Schema of job files or of rules, for an editor."""
    typer.echo(json_schema(Job if kind is FileKind.JOB else rule_files.File), nl=False)
