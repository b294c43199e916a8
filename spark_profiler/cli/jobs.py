"""`spark-profiler run`, `migrate` and `schema`."""

from enum import StrEnum
from typing import Annotated

import typer

from spark_profiler.checks import rule_files
from spark_profiler.cli.options import OUT, WHAT, Lake, Map, Overwrite, Params, Text, distinct_pairs, option
from spark_profiler.cli.shell import Settings, Verbose, is_local, progress_bar, reporting, say, show, start_spark
from spark_profiler.engine.files import check_writable, read_file, write_file
from spark_profiler.engine.run import Run
from spark_profiler.formats.typed.writer import json_schema
from spark_profiler.job import migration
from spark_profiler.job.alerts import JobAlerts
from spark_profiler.job.file import Job
from spark_profiler.job.plan import JobPlan
from spark_profiler.job.runner import StepRun, run_plan
from spark_profiler.model.channels import Channel
from spark_profiler.model.errors import RequestError
from spark_profiler.model.loads import Written
from spark_profiler.model.wording import pluralise, printable
from spark_profiler.reports.terminal import summary
from spark_profiler.results.profile import Profile
from spark_profiler.results.verdict import Verdict


class FileKind(StrEnum):
    JOB = "job"
    RULES = "rules"


def run(
    job: Annotated[str, typer.Argument(help="The job file, as YAML.")],
    param: Params = None,
    run_id: Annotated[Text, option(WHAT, "Names this load. A retry with it skips the writes that were made.")] = None,
    validate: Annotated[bool, option(WHAT, "Only check the file, without Spark.", "--validate")] = False,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Run a job file: sources, profiles, gates, cleansing and outputs. The exit status is 1 if a gate fails."""
    with reporting(verbose), JobAlerts(run_id, _say_sent) as alerts:
        plan = JobPlan(job, distinct_pairs("param", param), run_id, is_local(conf), None if validate else alerts)
        if validate:
            typer.echo(f"{printable(job)} is valid: {pluralise(len(plan.steps), 'step')}.")
            return
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            delta = any(plan.needs_delta) or (None if None in plan.needs_delta else False)
            # Spark's log may quote any value, masked or not.
            spark = start_spark(delta, conf, verbose and not plan.is_masked, plan.sources)
            done = run_plan(plan, Run(spark, is_masked=plan.is_masked), alerts, progress, (), _tell)
    raise typer.Exit(0 if done.passed else 1)


def _tell(step: StepRun) -> None:
    match step.result:
        case _ if step.skipped:
            say(f"Skipped {step.title}: {step.skipped}")
        case _ if step.error:
            say(f"Failed {step.title}")
        case Verdict():
            show(step.result.summary())
        case Profile():
            show(summary(step.result.run))
        case Written(skipped=False):  # a skipped write has given a warning
            say(str(step.result))
        case list():
            for channel in step.result:
                _say_sent(channel)


def _say_sent(channel: Channel) -> None:
    say(f"Sent {channel}")


def migrate(
    package: Annotated[str, typer.Argument(help="An SSIS package (.dtsx).")],
    out: Annotated[Text, option(OUT, "Write the job file. Default: standard output.", metavar="FILE")] = None,
    overwrite: Overwrite = False,
    lake: Lake = None,
    mapped: Map = None,
    verbose: Verbose = False,
) -> None:
    """Convert a package's Data Profiling tasks into a job file, and list what else it has."""
    with reporting(verbose):
        if out := None if out == "-" else out:
            check_writable(out, overwrite)
        found = migration.migrate(read_file(package), package, lake, distinct_pairs("map", mapped))
        if out or not found.tasks:
            for note in found.notes:
                typer.echo(printable(note).encode())
        if not found.tasks:
            raise RequestError(f"{package} has no Data Profiling task, so there is no job to write.")
        if out:
            write_file(out, found.job.encode(), overwrite)
            say(f"Wrote {pluralise(found.tasks, 'task')} to {out}")
        else:
            typer.echo(found.job.encode(), nl=False)


def schema(kind: Annotated[FileKind, typer.Argument(help="The kind of file.")] = FileKind.JOB) -> None:
    """Print the JSON Schema of job files or of rules, for an editor."""
    typer.echo(json_schema(Job if kind is FileKind.JOB else rule_files.File), nl=False)
