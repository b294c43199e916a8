"""`spark-profiler profile`."""

import re
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from spark_profiler.api import packages, profiling
from spark_profiler.api.history import History
from spark_profiler.api.lakes import profile_lake
from spark_profiler.cli.options import (
    OUT,
    SOURCE_HELP,
    WHAT,
    Columns,
    Count,
    Delta,
    Html,
    Ignore,
    Json,
    Lake,
    Map,
    Masked,
    Number,
    Overwrite,
    Text,
    Texts,
    Timeout,
    Where,
    distinct_pairs,
    given_options,
    option,
    read_options,
    reads_source,
    words,
)
from spark_profiler.cli.outputs import Outputs
from spark_profiler.cli.shell import Settings, Verbose, is_local, reporting
from spark_profiler.formats.table_rows import profile_tables
from spark_profiler.model.errors import ProfilerWarning, RequestError, SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.profiling.analyzers.dependencies import FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey
from spark_profiler.profiling.analyzers.lengths import LengthDistribution
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.patterns import Pattern
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.reports.terminal import lake_summary, summary
from spark_profiler.results.profile import Profile, load
from spark_profiler.sources.locate import needs_delta
from spark_profiler.sources.options import ReadOptions

_PROFILES = {
    "nulls": NullRatio,
    "lengths": LengthDistribution,
    "statistics": Statistics,
    "values": ValueDistribution,
    "patterns": Pattern,
}
_TABLE_OPTIONS = {"key", "dependency", "inclusion"}
TUNE = "Profile options"


@reads_source
def profile(
    context: typer.Context,
    source: Annotated[Text, typer.Argument(help=SOURCE_HELP, show_default=False)] = None,
    xml: Annotated[Text, option(OUT, "Write SSIS's XML; - is standard output.", metavar="FILE")] = None,
    json: Json = None,
    html: Html = None,
    delta: Delta = None,
    overwrite: Overwrite = False,
    mask: Masked = None,
    incremental: Annotated[
        bool, option(OUT, "Keep a history in --delta, and read only what is new.", "--incremental")
    ] = False,
    mergeable: Annotated[bool, option(OUT, "Put the states in --json, for the command merge.", "--mergeable")] = False,
    column: Columns = None,
    only: Annotated[Text, option(WHAT, f"Only these of {','.join(_PROFILES)}.", metavar="LIST")] = None,
    key: Annotated[Texts, option(WHAT, "A candidate key, such as 'a,b' or '*,*'; repeatable.", metavar="A,B")] = None,
    dependency: Annotated[Texts, option(WHAT, "Such as 'zip -> state'; repeatable.", metavar="A->B")] = None,
    inclusion: Annotated[
        Texts, option(WHAT, "Such as 'zip -> lake/zips(code)'; repeatable.", metavar="A->T(B)")
    ] = None,
    requests: Annotated[
        Text, option(WHAT, "Run the requests of a saved XML or JSON, or of a package.", metavar="FILE")
    ] = None,
    requests_table: Annotated[Text, option(WHAT, "Whose requests, if that file has several tables.")] = None,
    task: Annotated[Text, option(WHAT, "Which task's, if that file is a package. Default: all.")] = None,
    lake: Lake = None,
    mapped: Map = None,
    where: Where = None,
    by: Annotated[Texts, option(WHAT, "Also profile each value of this column; repeatable.", metavar="NAME")] = None,
    ignore: Ignore = None,
    exact: Annotated[bool, option(WHAT, "No estimates, at the cost of a shuffle.", "--exact")] = False,
    timeout: Timeout = None,
    strength: Annotated[Number, option(TUNE, "Of keys, dependencies and inclusions; 0 for all. Default: 0.95.")] = None,
    ignore_leading_spaces: Annotated[bool | None, option(TUNE, "In lengths. Default: no.")] = None,
    ignore_trailing_spaces: Annotated[bool | None, option(TUNE, "In lengths. Default: yes.")] = None,
    all_values: Annotated[bool | None, option(TUNE, "List every value.", "--all-values")] = None,
    threshold: Annotated[Number, option(TUNE, "List values above this share of rows. Default: 0.001.")] = None,
    max_patterns: Annotated[Count, option(TUNE, "Per column. Default: 10.")] = None,
    coverage: Annotated[Number, option(TUNE, "Per cent of values that patterns cover. Default: 95.")] = None,
    case_sensitive: Annotated[bool | None, option(TUNE, "Patterns tell cases apart.", "--case-sensitive")] = None,
    delimiters: Annotated[Text, option(TUNE, "Characters between a pattern's words, besides white space.")] = None,
    symbols: Annotated[Text, option(TUNE, "Characters that patterns keep as they are.")] = None,
    tag_table: Annotated[Text, option(TUNE, "A table or path with the columns Tag and Term.")] = None,
    conf: Settings = None,
    verbose: Verbose = False,
) -> None:
    """Profile a table: null ratios, lengths, statistics, values and patterns; or keys, dependencies and inclusions."""
    given = given_options(context) | ({"ignore": words(ignore)} if ignore else {})
    with reporting(verbose):
        if not (only or requests):  # --column alone asks for whatever applies to that column
            warnings.filterwarnings("ignore", ".* was skipped: does not apply", ProfilerWarning)
        saved = _saved_requests(given) if requests else None
        asked = saved.requests if saved else [*_column_requests(given), *_table_requests(given)]
        timeout = saved.run.timeout if saved and timeout is None else timeout
        if incremental and (mergeable or not delta or (saved and not source)):
            raise RequestError(
                "--incremental needs --delta, and goes without --mergeable and the tables of --requests."
            )
        if not source and (by or mergeable or where or not (saved or (lake and not mapped))):
            raise RequestError(
                "Name a SOURCE. Only --lake and --map need none, and they take no --where, --by or --mergeable."
            )
        if not source:
            _profile_tables(context, saved, timeout) if saved else _profile_lake(context, asked)
            return
        if lake or mapped:
            raise RequestError("--lake and --map name the sources; leave out SOURCE.")
        outputs = Outputs(
            {"xml": xml, "json": json, "html": html}, delta, profile_tables(asked, bool(by)), overwrite, source
        )
        needed = needs_delta(source, ReadOptions.parse(read_options(context)), is_local(conf))
        reads_others = tag_table or any(isinstance(request, ValueInclusion) for request in asked)
        with outputs.working(needed or (None if reads_others else needed), conf, verbose and not mask) as progress:
            how: dict[str, Any] = {"where": where, "by": by, "exact": exact, "mask": mask or None, "timeout": timeout}
            work: Any = (
                History(delta).update if incremental and delta else partial(profiling.profile, mergeable=mergeable)
            )
            found = work(source, asked, progress=progress, **how, **read_options(context))
            outputs.write(found, progress)
        outputs.report(found, summary(found.run))


def _profile_lake(context: typer.Context, asked: Sequence[Request]) -> None:
    given = context.params
    if options := read_options(context):
        raise RequestError(f"--{min(options).replace('_', '-')} is for one table; name that as SOURCE.")
    files = {kind: given[kind] for kind in ("xml", "json", "html")}
    outputs = Outputs(files, given["delta"], profile_tables(asked), given["overwrite"], None)
    work: Any = History(given["delta"]).update_lake if given["incremental"] else profile_lake
    with outputs.working(None, given["conf"], given["verbose"] and not given["mask"]) as progress:
        how = {"exact": given["exact"], "mask": given["mask"] or None, "timeout": given["timeout"]}
        found = work(given["lake"], asked, progress=progress, **how)
        outputs.write(found, progress)
    outputs.report(found, lake_summary(found.run))
    if found.failures:
        raise SourceError(f"{', '.join(one.table for one in found.failures):.300} could not be profiled; see above.")


def _profile_tables(context: typer.Context, saved: Profile, timeout: float | None) -> None:
    given, options = context.params, read_options(context)
    tables = distinct_pairs("map", given["mapped"])
    for source, table in packages.map_tables(packages.tables_of(saved.requests), given["lake"], tables).values():
        needs_delta(
            source, ReadOptions.parse(options | {"table": table} if table else options), is_local(given["conf"])
        )
    files = {kind: given[kind] for kind in ("xml", "json", "html")}
    outputs = Outputs(files, given["delta"], profile_tables(saved.requests), given["overwrite"], None)
    logs = given["verbose"] and not given["mask"]
    with outputs.working(None, given["conf"], logs, [given["lake"], *tables.values()]) as progress:
        how = {name: given[name] for name in ("lake", "exact", "mask")}
        found = packages.profile_tables(saved, tables, timeout=timeout, progress=progress, **how, **options)
        outputs.write(found, progress)
    outputs.report(found, summary(found.run))


def _column_requests(given: dict[str, Any]) -> list[Request]:
    """All five, unless some were picked, or only the table's profiles were asked for."""
    is_for_table = bool(_TABLE_OPTIONS.intersection(given))
    names = words(given.get("only", "" if is_for_table and "column" not in given else ",".join(_PROFILES)))
    if unknown := set(names) - _PROFILES.keys():
        raise RequestError(f"--only {min(unknown)} is not a profile; choose from {','.join(_PROFILES)}.")
    if {"requests_table", "task"}.intersection(given):
        raise RequestError("--requests-table and --task need --requests.")
    unused = {option for name in _PROFILES.keys() - set(names) for option in _options_of(_PROFILES[name], given)}
    if unused := unused - {"ignore"} if is_for_table else unused | {"strength"}.intersection(given):
        raise RequestError(f"--{min(unused).replace('_', '-')} is for a profile that was not asked for; drop it.")
    models = [_PROFILES[name](**_options_of(_PROFILES[name], given)) for name in dict.fromkeys(names)]
    return [replace(model, column=name) for name in dict.fromkeys(given.get("column", [WILDCARD])) for model in models]


def _table_requests(given: dict[str, Any]) -> list[Request]:
    options: dict[str, Any] = {name: given[name] for name in ("strength", "ignore") if name in given}
    if options.get("strength") == 0:
        options["threshold"] = "None"

    def names(text: str) -> list[str]:
        return [name.strip() for name in text.split(",")]

    def parts(pattern: str, text: str, example: str) -> tuple[str, ...]:
        if not (found := re.fullmatch(pattern, text.strip())):
            raise RequestError(f"{text!r} is not understood; write it in quotes, as in '{example}'.")
        return tuple(part.strip() for part in found.groups(""))

    asked: list[Request] = [CandidateKey(names(text), **options) for text in given.get("key", ())]
    for text in given.get("dependency", ()):
        left, right = parts(r"(.+)->(.+)", text, "zip -> state")
        asked += (FunctionalDependency(names(left), dependent, **options) for dependent in names(right))
    for text in given.get("inclusion", ()):
        left, table, right = parts(r"(.+)->(.+?)(?:\(([^(]+)\))?", text, "zip -> lake/zips(code)")
        any_key: dict[str, Any] = {"key_threshold": "None"} if "threshold" in options else {}
        asked.append(ValueInclusion(names(left), table, names(right or left), **options, **any_key))
    return asked


def _options_of(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in kind.__struct_fields__ if name in given and name not in ("column", "table")}


def _saved_requests(given: dict[str, Any]) -> Profile:
    typed = {"column", "only", "strength", *_TABLE_OPTIONS}.intersection(given)
    if typed := typed.union(*(_options_of(kind, given) for kind in _PROFILES.values())):
        raise RequestError(f"--requests says what to profile, so leave out --{min(typed).replace('_', '-')}.")
    saved = load(given["requests"], given.get("task"))
    return saved.table(given["requests_table"]) if "requests_table" in given else saved
