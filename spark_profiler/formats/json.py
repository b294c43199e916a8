"""A run as versioned JSON, which holds every figure."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.formats.table_rows import Tables
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.errors import OutputError, SourceError
from spark_profiler.model.results import ValueCount
from spark_profiler.model.searches import SearchRun
from spark_profiler.model.values import Value, from_text, to_text
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile

FORMAT, SEARCH_FORMAT, FORMAT_VERSION = "spark-profiler/profile", "spark-profiler/search", 1

T = TypeVar("T")
K = TypeVar("K", KeyResult, InclusionResult)
Convert = Callable[[Value, Kind], Value]


class _Label(Struct):
    format: str
    format_version: int


class _Document(_Label):
    run: ProfileRun


def to_json(run: ProfileRun) -> str:
    return json_text(_Document(FORMAT, FORMAT_VERSION, _map_run(run, _write)))


def search_json(run: SearchRun, tables: Tables) -> str:
    """A search's results are the rows of its Delta tables."""
    return json_text({"format": SEARCH_FORMAT, "format_version": FORMAT_VERSION, "run": run, **tables})


def json_text(document: object) -> str:
    try:
        return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"
    except UnicodeEncodeError:
        raise OutputError("A text has half of a UTF-16 character, which JSON cannot hold; save it as XML.") from None


def from_json(content: bytes, file: str) -> ProfileRun:
    with decoding(content, file, FORMAT, _Document) as saved:
        return _map_run(saved.run, _read)


def format_of(content: bytes) -> str:
    """Empty if it is none of ours."""
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=_Label).format
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return ""


@contextmanager
def decoding(content: bytes, file: str, wanted: str, shape: type[T]) -> Iterator[T]:
    """What goes wrong in making sense of it is the file's fault too."""
    try:
        text = content.decode("utf-8-sig")
        label = msgspec.json.decode(text, type=_Label)
        if label.format != wanted:
            raise ValueError(f"its format is {label.format!r}")
        if label.format_version > FORMAT_VERSION:
            raise SourceError(f"{file} has format version {label.format_version}; upgrade spark_profiler to read it.")
        yield msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise SourceError(f"{file} is nested too deeply to be a saved result; check the file.") from None
    except (msgspec.MsgspecError, ValueError, KeyError, ArithmeticError) as error:
        what = wanted.partition("/")[2]
        raise SourceError(f"{file} is not a saved {what} in UTF-8 JSON ({error}); check the file.") from None


def _write(value: Value, kind: Kind) -> Value:
    """JSON's own types where they hold the value exactly, and text elsewhere."""
    is_native = value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    return value if is_native else to_text(value)


def _read(value: Value, kind: Kind) -> Value:
    if isinstance(value, str):
        return from_text(value, kind)
    if isinstance(value, list | dict) or (kind is Kind.TEXT and value is not None):
        raise ValueError(f"a value is not of the kind {kind.value}")
    return value


def _map_run(run: ProfileRun, convert: Convert) -> ProfileRun:
    def table(found: TableProfile) -> TableProfile:
        return replace(
            found,
            columns=tuple(_map_column(column, convert) for column in found.columns),
            group=_map_row(found.group, found.by, convert) if found.group else (),
            groups=tuple(map(table, found.groups)),
            keys=tuple(_map_key(key, convert) for key in found.keys),
            dependencies=tuple(_map_dependency(dependency, convert) for dependency in found.dependencies),
            inclusions=tuple(_map_key(inclusion, convert) for inclusion in found.inclusions),
        )

    return replace(run, tables=tuple(map(table, run.tables)))


def _map_column(profile: ColumnProfile, convert: Convert) -> ColumnProfile:
    def convert_filled(value: Value) -> Value:
        if value is None:
            raise ValueError(f"a value of {profile.name!r} is null")
        return convert(value, profile.column.type.kind)

    results = (result.map_values(convert_filled) for result in profile.results)
    with_means = (
        replace(r, mean=convert(r.mean, Kind.DECIMAL)) if isinstance(r, StatisticsResult) else r for r in results
    )
    return replace(profile, results=tuple(with_means))


def _map_row(values: Sequence[Value], columns: Sequence[Column], convert: Convert) -> tuple[Value, ...]:
    return tuple(convert(value, column.type.kind) for value, column in zip(values, columns, strict=True))


def _map_key(key: K, convert: Convert) -> K:
    violations = (replace(found, values=_map_row(found.values, key.columns, convert)) for found in key.violations)
    return replace(key, violations=tuple(violations))


def _map_dependency(dependency: DependencyResult, convert: Convert) -> DependencyResult:
    kind = dependency.dependent.type.kind
    violations = (
        replace(
            found,
            determinant=_map_row(found.determinant, dependency.determinant, convert),
            dependent=convert(found.dependent, kind),
            offending=tuple(ValueCount(convert(item.value, kind), item.count) for item in found.offending),
        )
        for found in dependency.violations
    )
    return replace(dependency, violations=tuple(violations))
