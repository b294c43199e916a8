"""A check that has a history: its mask, its place among the earlier runs, and what it adds to them."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple

from msgspec.structs import replace

from spark_profiler.checks.rules.base import HoldsNoValues, Measurements
from spark_profiler.checks.usual.figures import standard_figures, standard_requests
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.history.attempts import Attempt, PackedFigures, RuleResult
from spark_profiler.history.check_runs import CheckRuns, adds_nothing, has_same_figures, key_of
from spark_profiler.history.check_store import CheckStore, StoredCheck
from spark_profiler.history.masking import hidden_columns, mask_for_check, require_masked_columns, with_mask
from spark_profiler.history.store import Store, batch_of
from spark_profiler.model.columns import DATETIMES, ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import mentions
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.run_times import end_of
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.usual import MOST_PAST_RUNS, Figure, PastRun
from spark_profiler.model.verdicts import CheckRun, Outcome
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.sinks.retries.rows import digest_of_rows
from spark_profiler.sources.bare_scans import DeltaScan
from spark_profiler.sources.source import Source


class StandardFigures(HoldsNoValues, frozen=True, tag="standard_figures"):
    """Measures what every run keeps, so that a `Usual` that is added later has a past. It judges nothing."""

    needs_rows = False

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        return ()

    def profile_requests(self) -> tuple[Request, ...]:
        return with_ids(standard_requests())

    def needs_type_of(self, name: str) -> bool:
        return False

    def describe(self) -> str:
        return "anything"

    def evaluate(self, measured: Measurements) -> Outcome:
        return self.outcome(True, "", shows_data=False)


class RunOptions(NamedTuple):
    """What the caller says of a run. `job` is given if the history knows the table only by the name of a job's step."""

    at: date | None = None
    run_id: str | None = None
    accept: bool = False
    job: str = ""


class Placement(NamedTuple):
    """A measured check's place in its history. `earlier` is the run that it is another attempt at."""

    at: datetime
    past: Sequence[PastRun]
    earlier: Attempt | None
    profile: ProfileRun
    data: str

    def for_rule(self, groups: Sequence[Measurements]) -> list[Measurements]:
        """The measurements of a rule that judges by the history."""
        return [replace(group, at=self.at, past=self.past) for group in groups]


class Recorder:
    """Takes one check through its history: `place` once it is measured, and `record` once it is judged."""

    rule = StandardFigures(name="the figures for the history")

    def __init__(self, store: CheckStore, options: RunOptions, now: datetime, former: Store | None = None) -> None:
        """`former` is a series that release 0.1.0 may have kept of the table, and whose mask holds."""
        self._store, self._options, self._now = store, options, now
        self._key, self._files = key_of(options.run_id, options.at), ""
        self.kept_mask, self._masks_all = mask_for_check(store), False
        if former and not store.attempts and store.last_update < 0 and (head := former.head()):
            self.kept_mask = head.mask
        self._updates = [] if store.attempts else list(self._updates_as_past())
        self._runs = CheckRuns(one.attempt for one in self._updates) if self._updates else store.runs
        newest = self._runs.newest
        if newest and newest.job and options.job and newest.job != options.job:
            raise RequestError(
                f"In {store.location}, a step of the job {newest.job!r} has a history under this step's name;"
                " say which table this one checks, with history_name."
            )

    def masking(self, source: Source, given: Sequence[ColumnName], keeps_mask: bool) -> Source:
        """The source, which has the `given` mask, under that of the history too."""
        kept = self.kept_mask if keeps_mask else ()
        self._masks_all = WILDCARD in (*given, *kept)
        if self._masks_all:
            return source.masking([WILDCARD])
        if not given:
            require_masked_columns(source, kept)
        return source.masking(source.having(kept))

    def note_source(self, source: Source) -> None:
        """Identify the files or the version before they are read, so that a change meanwhile makes no false retry."""
        self._files = _identity_of_files(source)

    def place(self, rows: Source, profile: ProfileRun, masked: Sequence[str]) -> Placement:
        """`rows` are the stable rows that were measured, and `profile` answers the requests of `rule`."""
        data = _digest(self._files, profile.tables[0].row_count) if self._files else ""
        if not (data or self._key):
            data = _digest(digest_of_rows(rows, masked))
        earlier = self._runs.find(self._key, data, self._now)
        at = earlier.at if earlier else self._now
        if self._options.at:
            at = end_of(self._options.at)
        return Placement(at, self._runs.before(at, earlier), earlier, profile, data)

    def record(self, verdict: CheckRun, placement: Placement) -> CheckRun:
        """Add the run to the history, unless it is there. Return the verdict, in which what was accepted has passed."""
        earlier, profile = placement.earlier, self._profile_to_keep(verdict, placement)
        attempt = self._attempt(verdict, placement, profile.tables[0])
        accepted = attempt.accepted
        if earlier and has_same_figures(earlier, attempt):
            accepted |= earlier.accepted
        has_new_mask = set(attempt.mask) != set(self._runs.newest.mask if self._runs.newest else ())
        if has_new_mask or not (earlier and adds_nothing(earlier, attempt)):
            self._store.add([*self._updates, StoredCheck(attempt, verdict.headline, profile)])
        if self._runs.in_order() and WILDCARD not in self.kept_mask and not set(attempt.mask) <= set(self.kept_mask):
            self._store.updates.warn_of_earlier_values(verdict.source.table)
        if self._options.accept:  # Also the figures that a mask keeps out of the history.
            accepted |= {one.figure for outcome in verdict.outcomes for one in outcome.watched}
        return replace(verdict, outcomes=tuple(with_accepted(outcome, accepted) for outcome in verdict.outcomes))

    def _profile_to_keep(self, verdict: CheckRun, placement: Placement) -> ProfileRun:
        """The scans saw the table without its mask."""
        table = replace(placement.profile.tables[0], source=replace(verdict.source, masked=()))
        requests = tuple(replace(request, table=table.source.table) for request in self.rule.profile_requests())
        profile = replace(
            placement.profile, run_id=verdict.run_id, started_at=placement.at, requests=requests, tables=(table,)
        )
        return with_mask(profile, verdict.source.masked)

    def _attempt(self, verdict: CheckRun, placement: Placement, table: TableProfile) -> Attempt:
        measured, masked = placement.profile.tables[0], verdict.source.masked
        figures, bands, results = standard_figures(measured, masked), {}, []
        for outcome in verdict.outcomes:
            for watched in outcome.watched:
                figures |= watched.figures
                if watched.band:
                    bands[watched.figure] = watched.band
            unusual = tuple(watched.figure for watched in outcome.watched if not watched.is_usual)
            results.append(RuleResult(outcome.name, outcome.status, unusual))
        offset = placement.at.utcoffset()
        attempt = Attempt(
            id=verdict.run_id,
            run_id=placement.earlier.run_id if placement.earlier else verdict.run_id,
            time=placement.at,
            utc_offset=int(offset.total_seconds()) if offset else 0,
            made_at=self._now,
            key=self._key,
            data=placement.data,
            can_recur=not self._files and not _has_dates(measured),
            packed_figures=PackedFigures.of(figures),
            packed_bands=PackedFigures.of(bands),
            results=tuple(results),
            profile_id=verdict.run_id,
            mask=(WILDCARD,) if self._masks_all else table.source.masked,
            last_update=self._store.last_update,
            job=self._options.job,
        )
        if self._options.accept:
            attempt = replace(attempt, accepted=attempt.unusual)
        return attempt.without_values_of(masked) if masked else attempt

    def _updates_as_past(self) -> Iterator[StoredCheck]:
        """The first check takes over the figures of the updates before it, so that no later one has to read those."""
        updates = self._store.updates.runs(MOST_PAST_RUNS) if self._store.last_update >= 0 else []
        hidden = hidden_columns(updates, updates[-1]) if updates else set()
        for update in updates:
            (table,) = with_mask(update, hidden).tables
            # The total of a stream is no past for the check of one batch.
            if update.started_at and table.row_count is not None and not batch_of(update):
                files = _identity_of(table.source)
                attempt = Attempt(
                    id=update.run_id,
                    run_id=update.run_id,
                    time=update.started_at,
                    made_at=update.started_at,
                    data=_digest(files, table.row_count) if files else "",
                    packed_figures=PackedFigures.of(standard_figures(table, table.source.masked)),
                    packed_bands=PackedFigures.of({}),
                )
                yield StoredCheck(attempt, "The figures of an update")


def with_accepted(outcome: Outcome, accepted: frozenset[Figure]) -> Outcome:
    """An outcome has passed if all that was unusual in it is accepted."""
    unusual = {watched.figure for watched in outcome.watched if not watched.is_usual}
    if not (unusual and unusual <= accepted):
        return outcome
    watched = tuple(replace(one, is_usual=True) for one in outcome.watched)
    return replace(outcome, passed=True, found=f"accepted as the new level: {outcome.found}", watched=watched)


def _identity_of_files(source: Source) -> str:
    """A text that stays the same as long as the source's rows do. It is empty if only the rows themselves can tell."""
    if type(source) is Source or not source.is_bare_scan or not all(map(is_repeatable, source.filters)):
        return ""
    if isinstance(source, DeltaScan):
        info = replace(source.table.info, where=source.info.where, masked=source.info.masked)
    else:
        info = source.with_files_digest().info
    identity = _identity_of(info)
    # A DataFrame may be a choice of its table's columns.
    return f"{identity} {source.frame.columns}" if identity and not source.info.location else identity


def _identity_of(info: SourceInfo) -> str:
    # The history must not keep a hash of a filter that may quote a masked value.
    if (info.version is None and not info.files_digest) or mentions(info.where, info.masked):
        return ""
    state = info.files_digest if info.version is None else info.version
    return repr((info.table_id or info.location, state, info.where, info.options))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _has_dates(table: TableProfile) -> bool:
    return any(one.column.type.kind in DATETIMES and one.minimum is not None for one in table.columns)
