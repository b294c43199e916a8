"""A step as its call of the public API."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from spark_profiler.api import checking, cleansing, loading, matching, notifying, profiling, sampling
from spark_profiler.api import steps as everyday
from spark_profiler.formats.typed.fractions import OpenSql
from spark_profiler.job import steps
from spark_profiler.job.steps import Step
from spark_profiler.model.knowledge import CompositeDomain
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.sinks.marks import Inputs

FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(loading.read, loading.write, profiling.profile, checking.check, notifying.notify),
        *(
            everyday.convert,
            everyday.derive,
            everyday.split,
            everyday.exact_lookup,
            everyday.fill_nulls,
            everyday.union,
        ),
        *(matching.fuzzy_lookup, matching.fuzzy_group, matching.deduplicate, cleansing.cleanse, cleansing.repair),
        *(sampling.sample_rows, sampling.sample_percent),
    )
}

Get = Callable[[str], Any]
"""Gives the result of this name."""


class Attempt(NamedTuple):
    """What a call needs to know of its job. `inputs` says what a write is made from, once that is known."""

    job: str
    run_id: str | None
    inputs: Inputs | None = None
    keeps_rows: bool = True


def inputs_of(step: Step) -> list[str]:
    """The names of the results that it takes."""
    names: list[str] = []
    _with_results(step, names.append)
    return list(dict.fromkeys(names))


def outside_supersets(step: Step) -> list[Any]:
    """The supersets of its rules or requests that are no step's result."""
    asked = (*(getattr(step, "rules", None) or ()), *(getattr(step, "requests", None) or ()))
    supersets = (getattr(one, "superset", None) for one in asked)
    return list(dict.fromkeys(one for one in supersets if one is not None and not isinstance(one, Named)))


def arguments_of(step: Step, get: Get, attempt: Attempt) -> dict[str, Any]:
    given = _with_results(step, get)
    match step:
        case steps.Read():
            given |= msgspec.to_builtins(given.pop("options", {}))
        case steps.Check():
            given["keep_rows"] = attempt.keeps_rows
        case steps.Write():
            given |= {"run_id": attempt.run_id, "name": mark_name(step, attempt), "inputs": attempt.inputs}
        case steps.Cleanse():
            kb = given["kb"] = KnowledgeBase.load(step.kb)
            given["domains"] = {_columns(key, kb[name]): name for key, name in step.domains.items()}
        case steps.Repair():
            given["dependencies"] = [(one.determinant, one.dependent) for one in step.dependencies or ()]
        case steps.Sample() if step.seed is None:
            digest = hashlib.sha256(f"{attempt.job} {attempt.run_id} {step.name}".encode()).digest()
            given["seed"] = int.from_bytes(digest[:4]) if attempt.run_id else sampling.drawn_seed()
    return given


def with_settled_sql(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With each parameter such as 1.10 as text or as a number, whichever the source has beside it."""

    def is_text(sql: str) -> bool:
        from spark_profiler.engine.failures import SPARK_ERRORS

        try:
            return arguments["source"].selectExpr(sql).dtypes[0][1].startswith("string")
        except SPARK_ERRORS:  # the step itself will refuse the whole expression, with a better message
            return False

    def settled(given: Any) -> Any:
        if isinstance(given, dict):
            return {name: settled(value) for name, value in given.items()}
        return given.settled(is_text) if isinstance(given, OpenSql) else given

    return {name: settled(given) for name, given in arguments.items()}


def mark_name(step: steps.Write, attempt: Attempt) -> str:
    return f"{attempt.job}/{step.name or step.source}"


def rehearse(step: Step, attempt: Attempt) -> None:
    """Raise what the call would. Every function checks its arguments before it looks at its source."""

    class Opening(Exception):
        pass

    class Unopened:
        @property
        def sparkSession(self) -> None:
            raise Opening

    with suppress(Opening):
        called(step, arguments_of(step, lambda _: Unopened(), attempt))


def called(step: Step, arguments: Mapping[str, Any]) -> Any:
    if isinstance(step, steps.Union):
        return everyday.union(arguments["branches"], label=step.label)
    return FUNCTIONS[step.call](**arguments)


def outputs_of(step: Step, result: Any, keeps_rows: bool) -> dict[str, Any]:
    """By what follows the step's name in theirs."""
    if isinstance(result, everyday.Branches):
        return {**result, "errors": result.errors}
    names = step.output_names if keeps_rows else ("",)
    return {name: getattr(result, name) if name else result for name in names}


def _with_results(step: Step, get: Get) -> dict[str, Any]:
    given = step.arguments
    for name in given.keys() & {"source", "reference", "groups", "verdict", "profile"}:
        given[name] = given[name] if isinstance(step, steps.Read) else get(given[name])
    match step:
        case steps.Union():
            given["branches"] = {name: get(name) for name in step.branches}
        case steps.FillNulls():
            given["defaults"] = {
                column: one
                if isinstance(one, str)
                else everyday.LookedUp(**asdict(one) | {"reference": get(one.reference)})
                for column, one in step.defaults.items()
            }
        case steps.Check() | steps.Profile():
            for name in given.keys() & {"rules", "requests"}:
                given[name] = [_with_superset(one, get) for one in given[name]]
    return given


def _with_superset(asked: Any, get: Get) -> Any:
    superset = getattr(asked, "superset", None)
    found = get(superset.name) if isinstance(superset, Named) else None
    return asked if found is None else replace(asked, superset=found)


class Named(NamedTuple):
    """A superset that is a step's result. Any other is a path or a table, as in a file of rules."""

    name: str


def _columns(key: str, domain: object) -> str | tuple[str, ...]:
    is_several = isinstance(domain, CompositeDomain) and "," in key
    return tuple(part.strip() for part in key.split(",")) if is_several else key
