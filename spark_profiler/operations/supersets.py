"""The inputs that stand inside an operation's rules or requests.

They are the supersets of inclusions, and the other tables of aggregates, which here count as supersets too.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from spark_profiler.checks.rules import Aggregate, Inclusion, Rule
from spark_profiler.operations.fields import Named
from spark_profiler.operations.operation import ResultKind
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.sources.inputs import Input, identity_of

Asked = TypeVar("Asked", Rule, Request)


def superset_of(asked: Rule | Request) -> Any:
    if isinstance(asked, Aggregate):
        return asked.other
    return asked.superset if isinstance(asked, Inclusion | ValueInclusion) else None


def with_supersets(asked: Iterable[Asked], change: Callable[[Any], Any]) -> list[Asked]:
    return [one if superset_of(one) is None else _with_superset(one, change(superset_of(one))) for one in asked]


def _with_superset(asked: Asked, table: Any) -> Asked:
    return replace(asked, other=table) if isinstance(asked, Aggregate) else replace(asked, superset=table)


def with_named_supersets(asked: Iterable[Asked], result_of: Callable[[Any], Any]) -> list[Asked]:
    return with_supersets(asked, lambda superset: result_of(superset.name) if isinstance(superset, Named) else superset)


def named_supersets(asked: Iterable[Rule | Request]) -> Iterator[tuple[str, ResultKind]]:
    """Those that are results of a job's steps."""
    return ((superset.name, "rows") for superset in map(superset_of, asked) if isinstance(superset, Named))


def outside_supersets(asked: Iterable[Rule | Request]) -> list[Input]:
    """The others, each once."""
    supersets = (one for one in map(superset_of, asked) if one is not None and not isinstance(one, Named))
    return list({identity_of(superset): Input(superset) for superset in supersets}.values())
