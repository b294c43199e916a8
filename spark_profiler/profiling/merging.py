"""The second step of a profile: `merge` runs the scans, and merges their states and any stored ones in Spark.

The states stay in Spark. Only each column's provisional results reach the driver. Everything under `keep`
serves histories and mergeable profiles, and a plain profile skips it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.engine.batches import Batches, batches_of_rows, deserialise, serialise
from spark_profiler.engine.run import Run
from spark_profiler.model.groups import too_many_groups
from spark_profiler.model.routes import Route
from spark_profiler.profiling.batches import ROWS, StateKey
from spark_profiler.profiling.bounds import BoundedColumn, PatternState, bound_column, earlier_candidates
from spark_profiler.profiling.groups import TOTAL
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import MatchCounts
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.profiling.provisional import Provisional, provisional_result
from spark_profiler.profiling.scanning import (
    NO_SEGMENT,
    REFUSAL,
    STATES,
    ColumnReader,
    PatternsBySegment,
    States,
    merge_segments,
)
from spark_profiler.profiling.state import ColumnState, merge_states, using_stored_states
from spark_profiler.profiling.verification import Measure, PatternQuestion, Questions, rows_seen
from spark_profiler.profiling.verifying_scan import verifying_scan
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.direct.refusals import Refusal, ScanRefused

TOTAL_STATE, SEGMENT_STATE, _RESULT = "total", "segment", "result"
"""The kinds of rows that the merge gives. A history stores the first two under these names."""

_MERGED = STATES.append(pa.field("kind", pa.string()))

SegmentMatches = dict[str, dict[int, list[MatchCounts]]]
"""By segment, column and pattern request, how the rows matched the candidates."""


class KeptStates(NamedTuple):
    """What a later merge needs, and the `profiles` that follow from it without any rows.

    `frame` has a `kind`, a `position`, a `segment` and a `state`: the total of each column, and its state in each
    segment that was scanned. `matches` are those of the scanned segments whose states cannot tell them.
    """

    frame: DataFrame
    patterns: dict[int, list[PatternState]]
    matches: SegmentMatches
    profiles: list[ColumnProfile]


class MergedStates(NamedTuple):
    """What the driver learns from the merge.

    `rows` has the rows of each group, and `counts` the values of each column, both by segment. Any `checksums` go by
    column name. `reader` is that of the scan, if there was one, on the route that worked.
    """

    plans: Mapping[int, ColumnPlan]
    rows: dict[bytes, dict[str, int]]
    counts: dict[StateKey, dict[str, int]]
    provisional: dict[StateKey, Provisional]
    checksums: dict[str, int]
    reader: ColumnReader | None
    scans: int
    kept: KeptStates | None = None

    @property
    def route(self) -> Route | None:
        return self.reader.route if self.reader else None


class _MergedColumn(NamedTuple):
    """What a task sends for one key. That of ROWS has only its counts, and `bounded` comes only with kept states.

    `matches` has, by segment, those of the plan's `likely_regexes`.
    """

    counts: dict[str, int]
    provisional: Provisional | None = None
    bounded: BoundedColumn | None = None
    checksum: int | None = None
    matches: Mapping[str, MatchCounts] = {}


def merge(run: Run, *parts: States, keep: bool = False, with_checksums: bool = False) -> MergedStates:
    """Merge the states of some rows that do not overlap. At most one of the parts is a scan.

    With `keep`, the merged states can be stored, and can be finished without the source. That is not for groups.
    """
    try:
        return _merge(run, parts, keep, with_checksums)
    except DirectReadUnsupported as unsupported:  # Each attempt leaves more to Spark, and the last one everything.
        return merge(run, *(part.avoiding(unsupported) for part in parts), keep=keep, with_checksums=with_checksums)


def _merge(run: Run, parts: Sequence[States], keep: bool, with_checksums: bool) -> MergedStates:
    run.step("Scanning")
    plans, scanned = list(parts[0].plans.values()), next((part for part in parts if part.reader), None)
    reader = scanned.reader if scanned else None
    stored = {segment: patterns for part in parts for segment, patterns in (part.patterns or {}).items()}
    earlier = [earlier_candidates(own.get(index, ()) for own in stored.values()) for index in range(len(plans))]
    new_segments = {segment for part in parts for segment in (part.segments or {}).values()}
    task = _MergeTask(plans, keep, new_segments, earlier, bool(stored), with_checksums)

    frame = _map_by_column(parts, task)
    # Only the copy is filtered. Under a filter Spark infers constraints for the whole plan, which takes it many
    # minutes at 2,000 columns.
    results = frame
    if keep:
        frame = run.copy(frame)
        results = frame.where(F.col("kind") == _RESULT)
    columns = _collect(results, task, 0 if keep or not reader else reader.grouping.most)

    merged = MergedStates(
        plans=parts[0].plans,
        rows={key.group: column.counts for key, column in columns.items() if key.column == ROWS},
        counts={key: column.counts for key, column in columns.items() if key.column != ROWS},
        provisional={key: column.provisional for key, column in columns.items() if column.provisional},
        checksums={
            plans[key.column].column.name: column.checksum
            for key, column in columns.items()
            if column.checksum is not None
        },
        reader=reader,
        scans=1 if reader else 0,
    )
    if not keep:
        return merged
    bounded = [column.bounded for column in columns.values() if column.bounded]
    matches = _matches_at_hand([column for column in columns.values() if column.bounded])
    rescanned = _match_patterns(run, scanned, merged.rows[TOTAL], bounded, matches) if scanned else {}
    for segment, by_column in rescanned.items():
        matches.setdefault(segment, {}).update(by_column)
    profiles, patterns = _complete_patterns(plans, bounded, stored, matches)
    kept = KeptStates(frame.where(F.col("kind") != _RESULT).drop("group"), patterns, matches, profiles)
    return merged._replace(kept=kept, scans=merged.scans + (1 if rescanned else 0))


def _map_by_column(parts: Sequence[States], task: "_MergeTask") -> DataFrame:
    """Bring the states of each column and group to one task."""
    schema = from_arrow_schema(_MERGED)
    if len(parts) == 1 and (in_place := parts[0].map_without_shuffle(task.run, schema)) is not None:
        return in_place
    # Sorting the states too makes even the estimates the same on every run.
    united = reduce(lambda left, right: left.union(right), (part.frame for part in parts))
    return united.repartition("position", "group").sortWithinPartitions(*STATES.names).mapInArrow(task.run, schema)


class _MergeTask(NamedTuple):
    """`earlier` has the candidates of the stored states, by column and by pattern request."""

    plans: Sequence[ColumnPlan]
    keep: bool
    new_segments: Collection[str]
    earlier: Sequence[Sequence[Sequence[Candidate]]]
    has_stored_states: bool
    with_checksums: bool

    def run(self, batches: Batches) -> Batches:
        with using_stored_states() if self.has_stored_states else nullcontext():
            yield from batches_of_rows(self._rows(batches), _MERGED)

    def _rows(self, batches: Batches) -> Iterator[tuple[int, bytes, str | None, bytes, str]]:
        for key, own in groupby(merge_segments(batches, self.plans), key=itemgetter(0)):
            segments = {segment: state for _, segment, state in own}
            total = merge_states(segments.values(), self.plans[max(key.column, 0)])
            matches = {name: state.matches for name, state in segments.items() if state.matches}
            if self.keep:
                total, segments = total.for_storage(), {name: state.for_storage() for name, state in segments.items()}
                for segment in sorted(segments.keys() & self.new_segments):
                    yield key.column, key.group, segment, segments[segment].to_bytes(), SEGMENT_STATE
                yield key.column, key.group, None, total.to_bytes(), TOTAL_STATE
            result = self.result(key, total, segments)._replace(matches=matches)
            yield key.column, key.group, None, serialise(result), _RESULT

    def result(self, key: StateKey, total: ColumnState, segments: Mapping[str, ColumnState]) -> _MergedColumn:
        counts = {segment: state.count for segment, state in segments.items()}
        if key.column in (ROWS, REFUSAL):
            return _MergedColumn(counts)
        plan = self.plans[key.column]
        provisional = provisional_result(total, plan, is_final=not self.keep)
        bounded = bound_column(provisional, total, segments, plan, self.earlier[key.column]) if self.keep else None
        checksum = total.checksum() if self.with_checksums and key.group == TOTAL else None
        return _MergedColumn(counts, provisional, bounded, checksum)


def _collect(results: DataFrame, task: _MergeTask, most_groups: int) -> dict[StateKey, _MergedColumn]:
    """Return the result of ROWS and of every column in every group, also of those that had no values."""
    indexes = [ROWS, *range(len(task.plans))]
    if most_groups:  # Each task may have seen few groups, and all together too many.
        results = results.repartition(1).sortWithinPartitions("position").limit((most_groups + 1) * len(indexes) + 1)
    found = {StateKey(bytes(row.group), row.position): deserialise(row.state) for row in results.collect()}
    if refusals := sorted(key.group for key in found if key.column == REFUSAL):
        raise ScanRefused(list(map(Refusal.from_bytes, refusals)))
    groups = {TOTAL, *(key.group for key in found)}
    if len(groups) > most_groups + 1:
        raise too_many_groups(most_groups)
    keys = (StateKey(group, index) for group in sorted(groups) for index in indexes)
    return {key: found.get(key) or task.result(key, ColumnState(), {}) for key in keys}


def _matches_at_hand(columns: Sequence[_MergedColumn]) -> SegmentMatches:
    """Return the matches that a segment's state cannot tell, where the scan has tried all the candidates."""
    matches: SegmentMatches = {}
    for index, column in enumerate(columns):
        open_patterns = column.bounded.open_patterns if column.bounded else []
        asked = [[candidate.regex for candidate in patterns.candidates] for patterns in open_patterns]
        for segment, counted in column.matches.items():
            is_unknown = any(patterns.is_unknown_in(segment) for patterns in open_patterns)
            if is_unknown and all(set(regexes) <= set(counted.regexes) for regexes in asked):
                own = [MatchCounts.of(regexes, counted.on(regexes)[0]) for regexes in asked]
                matches.setdefault(segment, {})[index] = own
    return matches


def _match_patterns(
    run: Run, scanned: States, rows: Mapping[str, int], columns: Sequence[BoundedColumn], known: SegmentMatches
) -> SegmentMatches:
    """Scan the new rows again, for the segments that overflowed and whose matches are not `known`."""
    reader, segments = scanned.reader, scanned.segments or {TOTAL: NO_SEGMENT}
    questions = {}
    for index, column in enumerate(columns):
        asked = tuple(PatternQuestion(patterns.candidates, False) for patterns in column.open_patterns)
        for group, segment in segments.items():
            is_unknown = any(patterns.is_unknown_in(segment) for patterns in column.open_patterns)
            if is_unknown and index not in known.get(segment, ()):
                questions[StateKey(group, index)] = Questions(0, 0, patterns=asked)
    if not (reader and questions):
        return {}
    run.step("Matching patterns")
    matches: SegmentMatches = {}
    for key, answers in verifying_scan(run, reader, questions).answers.items():
        segment = segments[key.group]
        if reader.rows.table and rows_seen(answers) != rows[segment]:
            raise DirectReadUnsupported("pyarrow could not read a file again")
        matches.setdefault(segment, {})[key.column] = [
            MatchCounts(
                tuple(candidate.regex for candidate in question.candidates),
                {bits.decode(): count for bits, count in answers.get((Measure.MATCHES, number), {}).items()},
            )
            for number, question in enumerate(questions[key].patterns)
        ]
    return matches


def _complete_patterns(
    plans: Sequence[ColumnPlan], columns: Sequence[BoundedColumn], stored: PatternsBySegment, matches: SegmentMatches
) -> tuple[list[ColumnProfile], dict[int, list[PatternState]]]:
    """Return each column's results, and the pattern states of those that overflowed."""
    profiles, patterns = [], {}
    for index, (plan, column) in enumerate(zip(plans, columns, strict=True)):
        known = {segment: own.get(index, ()) for segment, own in stored.items()}
        for segment, counted in matches.items():
            known[segment] = [PatternState(matches=(counts,)) for counts in counted.get(index, ())]
        profile, states = column.with_patterns(plan, known)
        profiles.append(profile)
        if states:
            patterns[index] = states
    return profiles, patterns
