"""`spark-profiler profile`."""

import re
import warnings
from contextlib import AbstractContextManager
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from spark_profiler.api import profiling
from spark_profiler.api.history import History
from spark_profiler.api.profiling import profile_lake
from spark_profiler.cli.commands import command
from spark_profiler.cli.generating import options_of
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import (
    HOW,
    SOURCE_HELP,
    Columns,
    Delta,
    Dependencies,
    Html,
    Ignore,
    Json,
    Lake,
    Map,
    Number,
    Text,
    Texts,
    Xml,
    dependencies_in,
    distinct_pairs,
    names_in,
    option,
    words,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.run import Run
from spark_profiler.formats.table_rows import profile_tables
from spark_profiler.model.errors import ProfilerWarning, RequestError, SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.operations.batches import ProfileBatchOperation
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.operations.table_mapping import map_tables, tables_of
from spark_profiler.profiling.analyzers.dependencies import FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey
from spark_profiler.profiling.analyzers.registry import COLUMN_ANALYZERS, DEFAULT_REQUESTS, Request
from spark_profiler.reports.terminal import lake_summary
from spark_profiler.results.profile import Profile, load
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.registry import ANY_JARS

_TABLE_OPTIONS = {"key", "dependency", "inclusion"}
_NAMES = ",".join(COLUMN_ANALYZERS)
TUNE, HISTORY = "Profile options", "History"

# The fields of the column profiles that have help, such as max_patterns.
_TUNING = {
    one.name: one._replace(panel=TUNE)
    for analyzer in COLUMN_ANALYZERS.values()
    for one in options_of(analyzer, ("column", "ignore"), {})
    if one.description
}


@command(ProfileOperation, without=["requests_file"], also=list(_TUNING.values()), writes="files")
def profile(
    invocation: Invocation,
    source: Annotated[Text, typer.Argument(help=SOURCE_HELP, show_default=False)] = None,
    xml: Xml = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    incremental: Annotated[
        bool, option(HISTORY, "Keep a history in --delta, and read only what is new.", "--incremental")
    ] = False,
    name: Annotated[Text, option(HISTORY, "What the history calls the table.")] = None,
    batch_id: Annotated[
        int | None, option(HISTORY, "Merge SOURCE, once for each id, with the earlier batches of --name.", metavar="N")
    ] = None,
    stream: Annotated[Text, option(HISTORY, "Whose batch it is, if several streams feed one --name.")] = None,
    compare_values: Annotated[
        bool | None,
        option(HISTORY, "Tell a replay by its values. Default: on.", "--compare-values/--no-compare-values"),
    ] = None,
    column: Columns = None,
    only: Annotated[Text, option(HOW, f"Only these of {_NAMES}.", metavar="LIST")] = None,
    key: Annotated[Texts, option(HOW, "A candidate key, such as 'a,b' or '*,*'; repeatable.", metavar="A,B")] = None,
    dependency: Dependencies = None,
    inclusion: Annotated[Texts, option(HOW, "Such as 'zip -> lake/zips(code)'; repeatable.", metavar="A->T(B)")] = None,
    requests: Annotated[
        Text, option(HOW, "Run the requests of a saved XML or JSON, or of a package.", metavar="FILE")
    ] = None,
    requests_table: Annotated[Text, option(HOW, "Whose requests, if that file has several tables.")] = None,
    task: Annotated[Text, option(HOW, "Which task's, if that file is a package. Default: all.")] = None,
    lake: Lake = None,
    mapped: Map = None,
    ignore: Ignore = None,
    strength: Annotated[Number, option(TUNE, "Of keys, dependencies and inclusions; 0 for all. Default: 0.95.")] = None,
) -> None:
    """Profile a table: null ratios, lengths, statistics, values and patterns; or keys, dependencies and inclusions."""
    typed = {"column": column, "only": only, "key": key, "dependency": dependency, "inclusion": inclusion}
    typed |= {"requests_table": requests_table, "task": task}
    given: dict[str, Any] = {name: value for name, value in typed.items() if value}
    given |= {name: value for name, value in invocation.settings.items() if name in _TUNING}
    if ignore:
        given["ignore"] = words(ignore)
    if strength is not None:
        given["strength"] = strength
    if not (only or requests):  # --column alone asks for whatever applies to that column.
        warnings.filterwarnings("ignore", ".* was skipped: does not apply", ProfilerWarning)
    saved = _saved_requests(requests, given) if requests else None
    asked = saved.requests if saved else [*_column_requests(given), *_table_requests(given)]
    timeout = invocation.settings.get("timeout", saved.run.timeout if saved else None)
    operation = invocation.operation(
        ProfileOperation, source=invocation.input(source or ""), requests=asked, timeout=timeout
    )

    if incremental and (operation.mergeable or not delta or (saved and not source)):
        raise RequestError("--incremental needs --delta, and goes without --mergeable and the tables of --requests.")
    if name and not (source and (incremental or batch_id is not None)):
        raise RequestError("--name is for the history of one SOURCE; add --incremental or --batch-id.")
    batch = None
    if batch_id is not None:
        batch = _batch_operation(operation, delta, name, batch_id, stream or "", compare_values is not False)
    elif stream or compare_values is not None:
        raise RequestError("--stream and --compare-values are about a batch; add --batch-id.")
    is_for_one_table = operation.by or operation.mergeable or operation.where
    if not source and (is_for_one_table or not (saved or (lake and not mapped))):
        raise RequestError(
            "Name a SOURCE. Only --lake and --map need none, and they take no --where, --by or --mergeable."
        )
    if source and (lake or mapped):
        raise RequestError("--lake and --map name the sources; leave out SOURCE.")
    outputs = invocation.outputs(
        [invocation.input(source)] if source else [],
        files={"xml": xml, "json": json, "html": html},
        store=delta,
        tables=profile_tables(asked, bool(operation.by)),
    )
    history = History(delta) if incremental and delta else None
    if batch:
        _profile_table(invocation, batch, outputs)
    elif source and history:
        _update_table(invocation, operation, outputs, history, name)
    elif source:
        _profile_table(invocation, operation, outputs)
    elif saved:
        _profile_saved_tables(invocation, operation, outputs, lake, distinct_pairs("map", mapped))
    else:
        _profile_lake(invocation, operation, outputs, history, lake or "")


def _batch_operation(
    operation: ProfileOperation, history: Text, name: Text, batch_id: int, stream: str, compare_values: bool
) -> ProfileBatchOperation:
    if not (history and name) or operation.by or operation.exact or operation.mergeable:
        raise RequestError("--batch-id needs --delta and --name, and goes without --by, --exact and --mergeable.")
    batch = ProfileBatchOperation(
        source=operation.source,
        history=history,
        history_name=name,
        batch_id=batch_id,
        stream=stream,
        requests=operation.requests,
        where=operation.where,
        mask=operation.mask or None,
        compare_values=compare_values,
        timeout=operation.timeout,
    )
    batch.validate()
    return batch


def _profile_table(
    invocation: Invocation, operation: ProfileOperation | ProfileBatchOperation, outputs: Outputs
) -> None:
    with _running_on_table(invocation, operation, outputs) as run:
        found = operation.perform(run.progress, parent=run)
        outputs.write_report(run, found)
    outputs.show(found, found.summary())


def _update_table(
    invocation: Invocation, operation: ProfileOperation, outputs: Outputs, history: History, name: Text
) -> None:
    with _running_on_table(invocation, operation, outputs) as run:
        options = _shared_options(invocation, operation, run) | invocation.read_options
        options |= {"name": name, "by": operation.by, "where": invocation.settings.get("where")}
        found = history.update(Input.of(operation.source).source, operation.requests, **options)
        outputs.write_report(run, found)
    outputs.show(found, found.summary())


def _running_on_table(
    invocation: Invocation, operation: ProfileOperation | ProfileBatchOperation, outputs: Outputs
) -> AbstractContextManager[Run]:
    # A superset or a table of tags may be Delta.
    jars = ANY_JARS if "tag_table" in invocation.settings or operation.outside_tables() else NO_JARS
    return invocation.running([Input.of(operation.source)], outputs, bool(operation.mask), jars)


def _profile_lake(
    invocation: Invocation, operation: ProfileOperation, outputs: Outputs, history: History | None, lake: str
) -> None:
    if invocation.read_options:
        flag = min(invocation.read_options).replace("_", "-")
        raise RequestError(f"--{flag} is for one table; name that as SOURCE.")
    with invocation.running([], outputs, bool(operation.mask), jars=ANY_JARS) as run:
        profile_each = history.update_lake if history else profile_lake
        found = profile_each(lake, operation.requests, **_shared_options(invocation, operation, run))
        outputs.write_report(run, found)
    outputs.show(found, lake_summary(found.run))
    if found.failures:
        raise SourceError(f"{', '.join(one.table for one in found.failures):.300} could not be profiled; see above.")


def _profile_saved_tables(
    invocation: Invocation, operation: ProfileOperation, outputs: Outputs, lake: Text, mapped: dict[str, str]
) -> None:
    requests, options = operation.requests or (), invocation.read_options
    tables = [
        Input(source, options | {"table": table} if table else options)
        for source, table in map_tables(tables_of(requests), lake, mapped).values()
    ]
    with invocation.running(tables, outputs, bool(operation.mask), jars=ANY_JARS) as run:
        options = options | _shared_options(invocation, operation, run)
        found = profiling.profile_tables(requests, mapped, lake=lake, **options)
        outputs.write_report(run, found)
    outputs.show(found, found.summary())


def _shared_options(invocation: Invocation, operation: ProfileOperation, run: Run) -> dict[str, Any]:
    """The keywords that every way of profiling takes. A history keeps its last mask if it gets None."""
    options = {"exact": operation.exact, "mask": operation.mask or None, "timeout": operation.timeout}
    return options | {"progress": run.progress, "scratch": invocation.scratch}


def _column_requests(given: dict[str, Any]) -> list[Request]:
    """The usual profiles, unless some were picked, or only the table's profiles were asked for."""
    if {"requests_table", "task"}.intersection(given):
        raise RequestError("--requests-table and --task need --requests.")
    is_for_table = bool(_TABLE_OPTIONS.intersection(given))
    if "only" in given:
        if unknown := set(words(given["only"])) - COLUMN_ANALYZERS.keys():
            raise RequestError(f"--only {min(unknown)} is not a profile; choose from {_NAMES}.")
        analyzers = [COLUMN_ANALYZERS[name] for name in dict.fromkeys(words(given["only"]))]
    else:
        analyzers = [] if is_for_table and "column" not in given else [type(one) for one in DEFAULT_REQUESTS]
    used = {name for analyzer in analyzers for name in _options_of(analyzer, given)}
    if is_for_table:
        used |= {"ignore", "strength"}
    if unused := {*_TUNING, "ignore", "strength"}.intersection(given) - used:
        raise RequestError(f"--{min(unused).replace('_', '-')} is for a profile that was not asked for; drop it.")
    models = [analyzer(**_options_of(analyzer, given)) for analyzer in analyzers]
    return [replace(model, column=name) for name in dict.fromkeys(given.get("column", [WILDCARD])) for model in models]


def _table_requests(given: dict[str, Any]) -> list[Request]:
    options: dict[str, Any] = {name: given[name] for name in ("strength", "ignore") if name in given}
    any_key: dict[str, Any] = {}
    if options.get("strength") == 0:
        options["threshold"] = any_key["key_threshold"] = "None"
    asked: list[Request] = [CandidateKey(names_in(text), **options) for text in given.get("key", ())]
    asked += (FunctionalDependency(*pair, **options) for pair in dependencies_in(given.get("dependency")))
    for text in given.get("inclusion", ()):
        if not (found := re.fullmatch(r"(.+)->(.+?)(?:\(([^(]+)\))?", text.strip())):
            raise RequestError(f"{text!r} is not understood; write it in quotes, as in 'zip -> lake/zips(code)'.")
        ours, table, theirs = (part.strip() for part in found.groups(""))
        asked.append(ValueInclusion(names_in(ours), table, names_in(theirs or ours), **options, **any_key))
    return asked


def _options_of(analyzer: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in analyzer.__struct_fields__ if name in given and name != "column"}


def _saved_requests(file: str, given: dict[str, Any]) -> Profile:
    if typed := given.keys() - {"requests_table", "task"}:
        raise RequestError(f"--requests says what to profile, so leave out --{min(typed).replace('_', '-')}.")
    saved = load(file, given.get("task"))
    return saved.table(given["requests_table"]) if "requests_table" in given else saved
