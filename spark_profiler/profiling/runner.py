"""Column requests: scan, and verify what overflowed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.columns import Columns
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import ProfilerError
from spark_profiler.model.groups import most_groups, too_many_groups
from spark_profiler.model.sources import Stability
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.values import ValueDistribution, ValueResult
from spark_profiler.profiling.batches import Slot
from spark_profiler.profiling.findings import floor_of
from spark_profiler.profiling.folded import folded_totals
from spark_profiler.profiling.groups import TOTAL, Grouping, in_order
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile, Route
from spark_profiler.profiling.scans import Selected, answers_from, first_scan, verifying_scan, whole_list
from spark_profiler.profiling.settling import Draft, settle, settle_values
from spark_profiler.profiling.verification import MAX_BRACKETED, MAX_LISTED, Check, Part, saw_same_values
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileTable
from spark_profiler.sources.direct.tasks import FileScan
from spark_profiler.sources.source import Source

T = TypeVar("T")

WholeLists = dict[tuple[str, str], DataFrame]
"""By column name and request id, every value of a list that was cut, with its count."""


class Scanned(NamedTuple):
    """Each of the `groups` has its values, its rows and its columns."""

    rows: int
    columns: list[ColumnProfile]
    whole_lists: WholeLists
    scans: int
    groups: Sequence[tuple[tuple[Value, ...], int, list[ColumnProfile]]] = ()
    route: Route | None = None


ColumnProfiler = Callable[[Source, Mapping[int, ColumnPlan], Sequence[int], Run], Scanned]


def select(frame: DataFrame, by_position: Mapping[int, ColumnPlan], by: Sequence[int], most: int) -> Selected:
    """`by` are the positions of the columns that make at `most` so many groups."""
    table, positions = Columns(frame.schema), [*by_position, *by]
    chosen = table.select(frame, positions)
    chosen = chosen.toDF(*(f"c{number}" for number in range(len(positions)))) if by else chosen
    return Selected(chosen, list(by_position.values()), Grouping([table.all[p] for p in by], most * bool(by)))


def profile_columns(snapshot: Source, by_position: Mapping[int, ColumnPlan], by: Sequence[int], run: Run) -> Scanned:
    """If a plan has `folded` requests, the snapshot must be pinned."""
    whole = select(snapshot.frame, by_position, by, most_groups(len(by_position)))
    plans = list(whole.plans)
    plain = whole._replace(
        plans=[replace(p, requests=tuple(r for r in p.requests if r not in p.folded)) for p in plans]
    )
    if by and snapshot.stability >= Stability.REPEATABLE:
        _refuse_many_groups(plain, run)
    scanned, route = by_best_route(snapshot.files, plain, partial(_scan, run=run))
    if scanned is None:
        # Copying every DataFrame beforehand would slow the many that never change, for the few that do.
        run.step("Copying a source that changed")
        copy = run.stabilise(whole.frame, Stability.VOLATILE, Stability.REPEATABLE)
        if (scanned := _scan(plain._replace(frame=copy), run)) is None:
            raise ProfilerError(f"Two scans of one copy of {snapshot.info} disagree; please report this.")
        scanned, route = scanned._replace(scans=scanned.scans + 3), Route("dataframe", "the source changed")
    scanned = scanned._replace(route=route)
    return _with_folded(scanned, whole.frame, plans, run) if any(plan.folded for plan in plans) else scanned


def by_best_route(
    list_files: Callable[[], FileTable], selected: Selected, scan: Callable[[Selected], T]
) -> tuple[T, Route]:
    """The files hold the rows of `selected`. Listing them or scanning them may raise a `DirectReadUnsupported`.

    `scan` gives None if two of its passes saw different values.
    """
    try:
        files = FileScan.of(selected.frame.sparkSession, list_files(), selected.columns)
        if (found := scan(selected._replace(files=files))) is not None:
            return found, Route("direct")
        reason = "two direct scans disagreed"
    except DirectReadUnsupported as doubt:
        reason = str(doubt)
    return scan(selected), Route("dataframe", reason)


def _refuse_many_groups(selected: Selected, run: Run) -> None:
    """A task stops at once if it sees too many. But of a partitioned table each sees few, until all is scanned."""
    run.step("Counting groups")
    frame, most = selected.only([], is_grouped=True).frame, selected.grouping.most
    ((count,),) = frame.agg(F.approx_count_distinct(F.xxhash64(*frame.columns), 0.02)).collect()
    if count > 1.2 * most + 10:
        raise too_many_groups(most)


def _scan(selected: Selected, run: Run) -> Scanned | None:
    run.step("Scanning")
    rows, drafts = first_scan(selected)
    if not (settled := settled_drafts(selected, drafts, run)):
        return None
    profiles, whole_lists, scans = settled

    def columns(group: bytes) -> list[ColumnProfile]:
        return [profiles[Slot(group, index)] for index in range(len(selected.plans))]

    keys = sorted(rows.keys() - {TOTAL}, key=in_order)
    groups = [(selected.grouping.values(key), rows[key], columns(key)) for key in keys]
    return Scanned(rows[TOTAL], columns(TOTAL), whole_lists, 1 + scans, groups)


def settled_drafts(
    selected: Selected, drafts: Mapping[Slot, Draft], run: Run
) -> tuple[dict[Slot, ColumnProfile], WholeLists, int] | None:
    """The profiles, the total's cut lists, and the scans made. None if verifying saw other values than the drafts."""
    profiles = {slot: draft.profile for slot, draft in drafts.items()}
    if not (checks := {slot: draft.check for slot, draft in drafts.items() if draft.check}):
        return profiles, {}, 0
    run.step("Verifying")
    scans = 1
    while wide := {
        slot: check for slot, check in checks.items() if any(b.size > MAX_BRACKETED for b in check.brackets)
    }:
        if not (narrower := _narrowed(run, selected, wide)):
            return None
        checks, scans = checks | narrower, scans + 1
        run.check_deadline()
    answers, totals = verifying_scan(run, selected, checks)
    if not all(map(saw_same_values, checks.values(), answers.values())):
        return None
    whole_lists = {}
    for number, (slot, check) in enumerate(checks.items()):
        plan = selected.plans[slot.column]
        profiles[slot] = settle(profiles[slot], plan, check, answers[slot])
        for request, result in zip(plan.requests, profiles[slot].results, strict=True):
            if (
                isinstance(request, ValueDistribution)
                and isinstance(result, ValueResult)
                and result.values_cut
                and slot.group == TOTAL
            ):
                floor = floor_of(request, check.count)
                whole_lists[plan.column.name, request.id] = whole_list(run, totals, number, floor, plan.column.type)
    return profiles, whole_lists, scans


def _narrowed(run: Run, selected: Selected, checks: Mapping[Slot, Check]) -> dict[Slot, Check] | None:
    """Of billions of rows, too many lie within the sketch's bounds of a quantile. This scan finds closer ones."""
    coarse = {
        slot: Check(check.count, check.checksum, brackets=tuple(bracket.coarse() for bracket in check.brackets))
        for slot, check in checks.items()
    }
    answers, narrower = verifying_scan(run, selected, coarse)[0], {}
    for slot, check in coarse.items():
        if not saw_same_values(check, answers[slot]):
            return None
        brackets = (bracket.narrowed(answers[slot][Part.BRACKET, n]) for n, bracket in enumerate(check.brackets))
        narrower[slot] = replace(checks[slot], brackets=tuple(brackets))
    return narrower


def _with_folded(scanned: Scanned, selected: DataFrame, plans: list[ColumnPlan], run: Run) -> Scanned:
    run.step("Comparing texts")
    texts = [index for index, plan in enumerate(plans) if plan.folded]
    asked = [(place, index, request) for place, index in enumerate(texts) for request in plans[index].folded]
    names, profiles, whole_lists = selected.columns, list(scanned.columns), dict(scanned.whole_lists)
    totals = folded_totals(selected.select(*(names[index] for index in texts)), [(p, r.ignore) for p, _, r in asked])
    counts = [profiles[index].count or 0 for _, index, _ in asked]
    floors = [floor_of(request, count) for count, (_, _, request) in zip(counts, asked, strict=True)]
    checks = [Check(n, 0, (floor,), may_be_cut=n > MAX_LISTED * floor) for n, floor in zip(counts, floors, strict=True)]
    answers, totals = answers_from(run, totals, checks)
    for slot, ((_, index, request), check) in enumerate(zip(asked, checks, strict=True)):
        column, results = plans[index].column, list(profiles[index].results)
        result = settle_values(
            ValueResult(0, request_id=request.id), check.floors[0], check, answers[slot], column.type
        )
        results.insert(plans[index].requests.index(request), result)
        profiles[index] = replace(profiles[index], results=tuple(results))
        if result.values_cut:
            whole_lists[column.name, request.id] = whole_list(run, totals, slot, check.floors[0], column.type)
        skipped = Skipped(request.title, "texts are compared loosely in the total only", request_id=request.id)
        for *_, own in scanned.groups:
            own[index] = replace(own[index], results=(*own[index].results, skipped))
    return scanned._replace(columns=profiles, whole_lists=whole_lists, scans=scanned.scans + 1)
