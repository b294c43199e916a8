"""The requests that rules need of a profile, and each rule's share of its results."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from spark_profiler.formats.xpath import Query
from spark_profiler.model import rules as expect
from spark_profiler.model.requests import PERCENTILES
from spark_profiler.model.verdicts import EXAMPLES
from spark_profiler.profiling.analyzers.base import BaseResult
from spark_profiler.profiling.analyzers.dependencies import FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ProfileRun, TableProfile


def requests_of(rule: expect.Rule) -> tuple[Request, ...]:
    match rule:
        case expect.DistinctCount():
            return (ValueDistribution(rule.column, threshold=1),)
        case expect.NullRatioChange():
            return (NullRatio(rule.column),)
        case expect.MeanChange():
            return (Statistics(rule.column, quantiles=()),)
        case expect.Psi() | expect.Ks():
            return (
                NullRatio(rule.column),
                Statistics(rule.column, PERCENTILES),
                ValueDistribution(rule.column),
            )
        case expect.NewValues() | expect.VanishedValues():
            return NullRatio(rule.column), ValueDistribution(rule.column, all_values=True)
        case expect.Quantile():
            return (Statistics(rule.column, quantiles=(rule.probability,)),)
        case expect.Minimum() | expect.Maximum() | expect.Mean() | expect.StdDev():
            return (Statistics(rule.column, quantiles=()),)
        case expect.Figure():
            return (NullRatio(rule.column),)
        case expect.Key():
            return (CandidateKey(rule.columns, 0, "None", EXAMPLES, rule.ignore),)
        case expect.Dependency():
            return (FunctionalDependency(rule.determinant, rule.dependent, 0, "None", EXAMPLES, rule.ignore),)
        case expect.Inclusion():
            sides = rule.columns, rule.superset, rule.superset_columns
            return (ValueInclusion(*sides, 0, "None", 0, "None", EXAMPLES, rule.ignore),)
        case expect.XPath():  # the XML has no quantiles, and exact ones cost a scan
            asked = Query(rule.expression).requests_for(rule)
            return tuple(replace(one, quantiles=()) if isinstance(one, Statistics) else one for one in asked)
    return ()


class SharedRequests:
    """Rules that need the same request share it."""

    def __init__(self, rules: Iterable[expect.Rule]) -> None:
        self._by_form: dict[object, Request] = {}
        self._own: dict[str, dict[str, Request]] = {}
        for rule in rules:
            self._own[rule.name] = {self._shared(request).id: request for request in requests_of(rule)}

    @property
    def all(self) -> tuple[Request, ...]:
        return tuple(self._by_form.values())

    def view(self, rule: expect.Rule, run: ProfileRun) -> ProfileRun:
        """The run as if only this rule's requests had been made."""
        own, saved = self._own[rule.name], {request.id: request for request in run.requests}
        ids = {shared: request.id for shared, request in own.items()}
        requests = tuple(replace(saved[shared], id=own_id) for shared, own_id in ids.items())
        return replace(run, requests=requests, tables=(_narrowed(run.tables[0], ids),))

    def _shared(self, request: Request) -> Request:
        form = repr(replace(request, id="")), id(getattr(request, "superset", None))  # a DataFrame prints its schema
        return self._by_form.setdefault(form, replace(request, id=f"rule{len(self._by_form)}"))


def _narrowed(table: TableProfile, ids: Mapping[str, str]) -> TableProfile:
    def own(results: Iterable[BaseResult]) -> tuple[BaseResult, ...]:
        return tuple(replace(one, request_id=ids[one.request_id]) for one in results if one.request_id in ids)

    columns = tuple(replace(column, results=results) for column in table.columns if (results := own(column.results)))
    parts = {name: own(getattr(table, name)) for name in ("keys", "dependencies", "inclusions", "skipped")}
    return replace(table, columns=columns, groups=tuple(_narrowed(group, ids) for group in table.groups), **parts)
