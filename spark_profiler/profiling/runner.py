"""Column requests: scan, and verify what overflowed."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.control import Control
from spark_profiler.engine.materialise import materialise
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.model.errors import ProfilerError
from spark_profiler.model.profiles import ColumnProfile
from spark_profiler.model.requests import ValueDistribution
from spark_profiler.model.results import ValueResult
from spark_profiler.profiling.findings import floor_of
from spark_profiler.profiling.folded import folded_totals
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.scans import answers_from, first_scan, summed_tallies, whole_list
from spark_profiler.profiling.settling import settle, settle_values
from spark_profiler.profiling.verification import MAX_LISTED, Check, saw_same_values

WholeLists = dict[tuple[str, str], DataFrame]
"""By column name and request id, every value of a list that was cut, with its count."""


class Scanned(NamedTuple):
    rows: int
    columns: list[ColumnProfile]
    whole_lists: WholeLists
    scans: int


def profile_columns(snapshot: Snapshot, by_position: Mapping[int, ColumnPlan], control: Control) -> Scanned:
    """If a plan has `folded` requests, the snapshot must be pinned."""
    selected = Columns(snapshot.frame.schema).select(snapshot.frame, by_position)
    plans = list(by_position.values())
    plain = [replace(plan, requests=tuple(r for r in plan.requests if r not in plan.folded)) for plan in plans]
    scanned = _scan(selected, plain, control)
    if scanned is None:
        # Copying every DataFrame beforehand would slow the many that never change, for the few that do.
        control.step("Copying a source that changed")
        copy = materialise(selected, "A source that changes between scans", "save it as a table first")
        if (scanned := _scan(copy, plain, control)) is None:
            raise ProfilerError(f"Two scans of one copy of {snapshot.source} disagree; please report this.")
        scanned = scanned._replace(scans=scanned.scans + 3)
    return _with_folded(scanned, selected, plans, control) if any(plan.folded for plan in plans) else scanned


def _scan(selected: DataFrame, plans: list[ColumnPlan], control: Control) -> Scanned | None:
    """None if the verifying scan saw other values than the first."""
    control.step("Scanning")
    rows, drafts = first_scan(selected, plans)
    profiles = [draft.profile for draft in drafts]
    checks = {index: draft.check for index, draft in enumerate(drafts) if draft.check}
    if not checks:
        return Scanned(rows, profiles, {}, scans=1)

    control.step("Verifying")
    names = selected.columns
    overflowed = selected.select(*(names[index] for index in checks))
    totals = summed_tallies(overflowed, [plans[index] for index in checks], list(checks.values()))
    answers, totals = answers_from(totals, list(checks.values()))
    if not all(map(saw_same_values, checks.values(), answers)):
        return None
    whole_lists = {}
    for slot, (index, check) in enumerate(checks.items()):
        plan = plans[index]
        profiles[index] = settle(profiles[index], plan, check, answers[slot])
        for request, result in zip(plan.requests, profiles[index].results, strict=True):
            if isinstance(request, ValueDistribution) and isinstance(result, ValueResult) and result.values_cut:
                floor = floor_of(request, check.count)
                whole_lists[plan.column.name, request.id] = whole_list(totals, slot, floor, plan.column.type)
    return Scanned(rows, profiles, whole_lists, scans=2)


def _with_folded(scanned: Scanned, selected: DataFrame, plans: list[ColumnPlan], control: Control) -> Scanned:
    control.step("Comparing texts")
    texts = [index for index, plan in enumerate(plans) if plan.folded]
    asked = [(place, index, request) for place, index in enumerate(texts) for request in plans[index].folded]
    names, profiles, whole_lists = selected.columns, list(scanned.columns), dict(scanned.whole_lists)
    totals = folded_totals(selected.select(*(names[index] for index in texts)), [(p, r.ignore) for p, _, r in asked])
    counts = [profiles[index].count or 0 for _, index, _ in asked]
    floors = [floor_of(request, count) for count, (_, _, request) in zip(counts, asked, strict=True)]
    checks = [Check(n, 0, (floor,), may_be_cut=n > MAX_LISTED * floor) for n, floor in zip(counts, floors, strict=True)]
    answers, totals = answers_from(totals, checks)
    for slot, ((_, index, request), check) in enumerate(zip(asked, checks, strict=True)):
        column, results = plans[index].column, list(profiles[index].results)
        result = settle_values(
            ValueResult(0, request_id=request.id), check.floors[0], check, answers[slot], column.type
        )
        results.insert(plans[index].requests.index(request), result)
        profiles[index] = replace(profiles[index], results=tuple(results))
        if result.values_cut:
            whole_lists[column.name, request.id] = whole_list(totals, slot, check.floors[0], column.type)
    return Scanned(scanned.rows, profiles, whole_lists, scanned.scans + 1)
