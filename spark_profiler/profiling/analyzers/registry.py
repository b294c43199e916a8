"""Every analyzer."""

from collections.abc import Iterable

from msgspec.structs import replace

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import (
    WILDCARD,
)
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey, KeyResult
from spark_profiler.profiling.analyzers.lengths import LengthDistribution, LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatio, NullRatioResult
from spark_profiler.profiling.analyzers.patterns import Pattern, PatternResult
from spark_profiler.profiling.analyzers.statistics import Statistics, StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult

ColumnRequest = NullRatio | LengthDistribution | Statistics | ValueDistribution | Pattern


TableRequest = CandidateKey | FunctionalDependency | ValueInclusion


Request = ColumnRequest | TableRequest


def named_columns(request: Request) -> list[ColumnName]:
    """The columns of the profiled table that a request names."""
    if isinstance(request, FunctionalDependency):
        names = [*request.determinant, request.dependent]
    else:
        names = [request.column] if isinstance(request, ColumnRequest) else [*request.columns]
    return [name for name in names if name != WILDCARD]


def has_wildcard(request: TableRequest) -> bool:
    if isinstance(request, FunctionalDependency):
        return WILDCARD in (*request.determinant, request.dependent)
    if isinstance(request, ValueInclusion):
        return WILDCARD in (*request.columns, *request.superset_columns)
    return WILDCARD in request.columns


DEFAULT_REQUESTS: tuple[ColumnRequest, ...] = (
    NullRatio(),
    LengthDistribution(),
    Statistics(),
    ValueDistribution(),
    Pattern(),
)


def with_ids(requests: Iterable[Request]) -> tuple[Request, ...]:
    """The requests, each with an id of its own. Missing ids are numbered as SSIS does: KeyReq, KeyReq1."""
    requests = tuple(requests)
    chosen = {request.id for request in requests}
    labelled: dict[str, Request] = {}
    for request in requests:
        label = stem = request.id or request.usual_id
        number = 0
        while label in labelled or (label in chosen and label != request.id):
            number += 1
            label = f"{stem}{number}"
        labelled[label] = replace(request, id=label)
    return tuple(labelled.values())


ColumnResult = NullRatioResult | LengthResult | StatisticsResult | ValueResult | PatternResult | Skipped


TableResult = KeyResult | DependencyResult | InclusionResult


def columns_in_use(requests: Iterable[Request]) -> list[ColumnName]:
    """The columns of the profiled table that the requests read, with the wildcard if one of them may read any."""
    names: list[ColumnName] = []
    for request in requests:
        if isinstance(request, ColumnRequest):
            names.append(request.column)
        elif isinstance(request, FunctionalDependency):
            names += [*request.determinant, request.dependent]
        else:
            names += request.columns
        if isinstance(request, ValueInclusion):  # The superset may be the table itself.
            names += request.superset_columns
    return names
