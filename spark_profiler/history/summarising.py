"""The scan of new rows into states, and their merging with stored ones, as Spark jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.batches import Batches, deserialise, serialise
from spark_profiler.engine.run import Run
from spark_profiler.history.combining import Combined, combine
from spark_profiler.history.formats import Formats, Tried
from spark_profiler.history.store import SEGMENT, TOTAL
from spark_profiler.model.errors import SourceError
from spark_profiler.profiling.batches import DOUBT, ROWS, Slot
from spark_profiler.profiling.groups import TOTAL as ALL_ROWS
from spark_profiler.profiling.groups import Grouping
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile, Route
from spark_profiler.profiling.runner import WholeLists, by_best_route, select, settled_drafts
from spark_profiler.profiling.scans import Selected, scanned_states, verifying_scan
from spark_profiler.profiling.settling import Draft
from spark_profiler.profiling.state import ColumnState, using_stored_states
from spark_profiler.profiling.verification import Check, Part, Trial, rows_seen
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileTable
from spark_profiler.sources.source import Source

_ANSWER = "answer"
_SCHEMA = pa.schema([("kind", pa.string()), ("position", pa.int32()), ("segment", pa.string()), ("state", pa.binary())])

Matched = Mapping[int, Sequence[Sequence[Tried]]]
"""By column and then by pattern request, how the rows of a part matched."""


class Stored(NamedTuple):
    """`states` have a `position`, a `segment` and a `state`. `formats` and `matched` are those of the manifest."""

    states: DataFrame
    formats: Mapping[int, Sequence[Formats]]
    matched: Mapping[str, Matched]


class Summarised(NamedTuple):
    """`rows` has each part's count, and `counts` those of each column.

    `states` are those to store: the totals, and the new segments'. `tried` has the matches of the new segments, where
    their states cannot tell them.
    """

    rows: dict[str, int]
    counts: list[dict[str, int]]
    combined: list[Combined]
    profiles: list[ColumnProfile]
    formats: dict[int, list[Formats]]
    tried: dict[str, dict[int, list[Tried]]]
    states: DataFrame
    scans: int
    route: Route | None = None


def summarise_by_best_route(
    list_files: Callable[[], FileTable],
    selected: Selected,
    ids: Sequence[str],
    stored: Stored | None,
    run: Run,
) -> Summarised:
    summary, route = by_best_route(list_files, selected, lambda rows: summarise(rows.plans, rows, ids, stored, run))
    return summary._replace(route=route)


def summarise(
    plans: Sequence[ColumnPlan],
    selected: Selected | None,
    ids: Sequence[str],
    stored: Stored | None,
    run: Run,
) -> Summarised:
    """`selected` are the new rows, grouped by their segment's place among the `ids`."""
    run.step("Scanning")
    parts = [stored.states.select("position", F.lit(None).cast("binary"), "segment", "state")] if stored else []
    if selected:
        new = scanned_states(selected, with_total=False)
        parts.append(new.select("column", "group", F.lit(None).cast("string"), "parcel"))
    united = reduce(lambda left, right: left.union(right), parts).toDF("position", "key", "segment", "state")
    earlier = {position: [one.chosen for one in own] for position, own in (stored.formats if stored else {}).items()}
    by_column = united.repartition("position").sortWithinPartitions("position", "segment", "key", "state")
    work = partial(_merged, plans, selected and selected.grouping, ids, earlier, stored is not None)
    merged = run.copy(by_column.mapInArrow(work, "kind string, position int, segment string, state binary"))
    answers = {row.position: deserialise(row.state) for row in merged.where(F.col("kind") == _ANSWER).collect()}
    if DOUBT in answers:
        raise DirectReadUnsupported(answers[DOUBT])
    rows, keys = answers.get(ROWS, ({}, {}))
    found: list[tuple[dict[str, int], Combined]] = [
        answers.get(position) or ({}, combine({}, plan, ())[1]) for position, plan in enumerate(plans)
    ]
    counts, combined = [own for own, _ in found], [one for _, one in found]

    tried = _matched_anew(selected, keys, rows, combined, run) if selected else {}
    profiles, formats = [], {}
    for position, (plan, one) in enumerate(zip(plans, combined, strict=True)):
        matched: dict[str, Sequence[Sequence[Tried]]] = {
            **{part: own.get(position, ()) for part, own in (stored.matched if stored else {}).items()},
            **{part: [[each] for each in own[position]] for part, own in tried.items() if own.get(position)},
        }
        profile, formats[position] = one.finished(plan, earlier.get(position, ()), matched)
        profiles.append(profile)
    formats = {position: own for position, own in formats.items() if own}
    states = merged.where(F.col("kind") != _ANSWER)
    return Summarised(rows, counts, combined, profiles, formats, tried, states, bool(selected) + bool(tried))


def _matched_anew(
    selected: Selected,
    keys: Mapping[str, bytes],
    rows: Mapping[str, int],
    combined: Sequence[Combined],
    run: Run,
) -> dict[str, dict[int, list[Tried]]]:
    """A second look at the new rows, for the segments that overflowed."""
    checks = {
        Slot(key, position): Check(0, 0, trials=tuple(Trial(request.candidates, False) for request in one.open))
        for position, one in enumerate(combined)
        for label, key in keys.items()
        if any(label in r.tried and len(r.tried[label].regexes) < len(r.candidates) for r in one.open)
    }
    if not checks:
        return {}
    run.step("Matching patterns")
    answers, labels = verifying_scan(run, selected, checks)[0], {key: label for label, key in keys.items()}
    tried: dict[str, dict[int, list[Tried]]] = {}
    for slot, check in checks.items():
        if selected.files and rows_seen(answers[slot]) != rows[labels[slot.group]]:
            raise DirectReadUnsupported("pyarrow could not read a file again")
        tried.setdefault(labels[slot.group], {})[slot.column] = [
            Tried(
                tuple(candidate.regex for candidate in trial.candidates),
                {bits.decode(): count for bits, count in answers[slot].get((Part.MATCHES, number), {}).items()},
            )
            for number, trial in enumerate(check.trials)
        ]
    return tried


def _merged(
    plans: Sequence[ColumnPlan],
    grouping: Grouping | None,
    ids: Sequence[str],
    earlier: Mapping[int, Sequence[Sequence[Candidate]]],
    has_stored_states: bool,
    batches: Batches,
) -> Batches:
    def column(position: int, rows: Iterator[tuple]) -> Iterator[tuple[str, int, str | None, bytes]]:  # type: ignore[type-arg]
        if position == DOUBT:
            yield _ANSWER, position, None, serialise(min(row[1] for row in rows).decode())
            return
        plan, keys = plans[position], dict[str, bytes]()
        parts: dict[str, ColumnState] = {}
        for (key, label), own in groupby(rows, key=itemgetter(1, 2)):
            state = reduce(
                partial(ColumnState.merge, plan=plan), (ColumnState.from_bytes(row[3].as_py()) for row in own)
            )
            if key is not None:
                assert grouping
                (number,) = grouping.values(key)
                label = ids[number] if number >= 0 else ""
                keys[label] = key
                yield SEGMENT, position, label, state.to_bytes()
            parts[label] = state
        counts = {label: state.count for label, state in parts.items()}
        if position == ROWS:
            total = ColumnState(sum(counts.values()))
            answer: object = counts, keys
        else:
            total, combined = combine(parts, plan, earlier.get(position, ()))
            answer = counts, combined
        yield TOTAL, position, None, total.to_bytes()
        yield _ANSWER, position, None, serialise(answer)

    rows = (row for b in batches for row in zip(*(one.to_pylist() for one in b.columns[:3]), b[3], strict=True))
    for position, own in groupby(rows, key=itemgetter(0)):
        with using_stored_states() if has_stored_states else nullcontext():
            for row in column(position, own):
                yield pa.RecordBatch.from_pylist([dict(zip(_SCHEMA.names, row, strict=True))], _SCHEMA)


def verified(
    snapshot: Source, plans: Mapping[int, ColumnPlan], summary: Summarised, run: Run
) -> tuple[list[ColumnProfile], WholeLists, int]:
    """Exact, as a fresh profile is. Patterns that are so already need no look at the rows."""
    drafts = {}
    for index, (one, profile) in enumerate(zip(summary.combined, summary.profiles, strict=True)):
        drafted, check = one.draft
        patterns = [result for result in profile.results if hasattr(result, "patterns")]
        if check and all(result.is_exact for result in patterns) and not any(trial.strays for trial in check.trials):
            results = (
                ours if ours in patterns else its for ours, its in zip(profile.results, drafted.results, strict=True)
            )
            drafted = replace(drafted, results=tuple(results))
            check = replace(check, trials=()) if check.floors or check.brackets else None
        drafts[Slot(ALL_ROWS, index)] = Draft(drafted, check)
    selected, settle = select(snapshot.frame, plans, (), 0), partial(settled_drafts, drafts=drafts, run=run)
    needs_rows = any(draft.check for draft in drafts.values())
    if not (settled := by_best_route(snapshot.files, selected, settle)[0] if needs_rows else settle(selected)):
        raise SourceError(f"{snapshot.info} changed while it was read, or a file was replaced unseen; run again.")
    return list(settled[0].values()), settled[1], settled[2]
