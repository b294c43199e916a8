"""One profile for all the rules that need one, and each rule's own view of its results."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from spark_profiler.checks.rules import Rule
from spark_profiler.profiling.analyzers.base import BaseResult
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

R = TypeVar("R", bound=BaseResult)


class SharedRequests:
    """The requests of some rules, in which those that are alike stand once."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        distinct: dict[object, Request] = {}
        self._own_ids: dict[str, dict[str, str]] = {}
        for rule in rules:
            own_ids = self._own_ids[rule.name] = {}
            for request in rule.profile_requests():
                shared = distinct.setdefault(_identity(request), replace(request, id=f"rule{len(distinct)}"))
                own_ids[shared.id] = request.id
        self.all = tuple(distinct.values())

    def view(self, rule: Rule, profile: ProfileRun) -> ProfileRun:
        """The profile as if only this rule's requests had been made."""
        ids, saved = self._own_ids[rule.name], {request.id: request for request in profile.requests}
        requests = tuple(replace(saved[shared_id], id=own_id) for shared_id, own_id in ids.items())
        return replace(profile, requests=requests, tables=(_select_results(profile.tables[0], ids),))


def _identity(request: Request) -> object:
    """The text of a DataFrame is only its schema, so a superset also counts by its identity."""
    return repr(replace(request, id="")), id(request.superset) if isinstance(request, ValueInclusion) else None


def _select_results(table: TableProfile, ids: Mapping[str, str]) -> TableProfile:
    def own(results: Iterable[R]) -> tuple[R, ...]:
        return tuple(replace(one, request_id=ids[one.request_id]) for one in results if one.request_id in ids)

    return replace(
        table,
        columns=tuple(replace(column, results=results) for column in table.columns if (results := own(column.results))),
        keys=own(table.keys),
        dependencies=own(table.dependencies),
        inclusions=own(table.inclusions),
        skipped=own(table.skipped),
        groups=tuple(_select_results(group, ids) for group in table.groups),
    )
