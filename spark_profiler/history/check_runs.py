"""From the stored attempts at checks to their runs, in which each load counts once. It needs no Spark.

An attempt is only ever added, so one that is killed leaves nothing, and two can run at once. Which attempts belong
together is decided by each reader, in the same way.
"""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from msgspec.structs import replace

from spark_profiler.history.attempts import Attempt, PackedFigures
from spark_profiler.model.errors import RequestError
from spark_profiler.model.usual import PastRun, past_positions

RETRY_WINDOW = timedelta(hours=12)
"""For so long, a check of the same data is a retry. A table that stands still thus still gets a run every day."""

_ROUNDING = 1e-9  # A sum of floats depends on the order of its terms.


def key_of(run_id: str | None, at: date | None) -> str:
    """What the caller identifies a run by. It is empty if only the data can tell."""
    if run_id is not None:
        return f"id {run_id}"
    if isinstance(at, datetime):
        at = at.astimezone(UTC)
    return f"at {at.isoformat()}" if at else ""


class CheckRuns:
    """The runs of one table. Each is given as one attempt that stands for all of them.

    Attributes:
        newest: The attempt of the last check, which has the mask to keep.
    """

    def __init__(self, attempts: Iterable[Attempt] = ()) -> None:
        self.newest: Attempt | None = None
        self._runs: dict[str, Attempt] = {}
        # These give a run's id. Two first attempts that ran at once each made up an id of their own.
        self._by_id: dict[str, str] = {}
        self._by_key: dict[str, str] = {}
        self._by_data: dict[str, str] = {}
        for attempt in sorted(attempts, key=lambda one: (one.made_at, one.id)):
            self._add(attempt)

    def in_order(self) -> list[Attempt]:
        """The runs by their places in the history, the oldest first."""
        return sorted(self._runs.values(), key=lambda run: (run.time, run.made_at))

    def find(self, key: str, data: str, now: datetime) -> Attempt | None:
        """The run that a check with this key and this data would be another attempt at."""
        if key:
            return self._runs.get(self._by_key.get(key, ""))
        run = self._runs.get(self._by_data.get(data, ""))
        if not (run and run.data == data and abs(now - run.made_at) <= RETRY_WINDOW):
            return None
        # Rows without a date, such as those of an empty batch, may come again as a new load after another one.
        is_newest = self.newest is not None and self._by_id[self.newest.run_id] == run.run_id
        return run if is_newest or not run.can_recur else None

    def before(self, at: datetime, retried: Attempt | None = None) -> list[PastRun]:
        """The past by which a run at this time is judged. Its own earlier attempts are no part of that."""
        own_id = retried.run_id if retried else None
        earlier = [run for run in self.in_order() if run.time < at and run.run_id != own_id]
        return [_as_past(earlier[position]) for position in past_positions([run.time for run in earlier], at)]

    def to_accept(self, at: date | None, subject: str) -> Attempt:
        """The last run that had unusual figures, or the last such run `at` a date or time."""
        runs = self.in_order()
        unusual = [run for run in runs if run.unusual and (at is None or _is_at(run, at))]
        if not unusual:
            when = f" at {at.isoformat()}" if at else ""
            raise RequestError(f"No check of {subject}{when} had an unusual figure, so there is nothing to accept.")
        chosen = unusual[-1]
        later = runs[runs.index(chosen) + 1 :]
        if at is None and not chosen.accepted and any(chosen.unusual <= run.bands.keys() for run in later):
            raise RequestError(
                f"The figures of {subject} have been usual again since its last unusual run; to accept that run all"
                f" the same, pass at='{chosen.at.isoformat()}' (--at)."
            )
        return chosen

    def _add(self, attempt: Attempt) -> None:
        earlier = self._runs.get(self._by_id.get(attempt.run_id, ""))
        earlier = earlier or self.find(attempt.key, attempt.data, attempt.made_at)
        run = merge_attempts(earlier, attempt) if earlier else attempt
        self._runs[run.run_id], self._by_id[attempt.run_id] = run, run.run_id
        if attempt.profile_id:  # The others took over an update's figures, or accepted a run, and checked nothing.
            self.newest = attempt
        if attempt.key:
            self._by_key[attempt.key] = run.run_id
        if attempt.data:
            self._by_data[attempt.data] = run.run_id


def merge_attempts(earlier: Attempt, later: Attempt) -> Attempt:
    """The run after another attempt. Other data, as in a corrected load, replaces all that was found before.

    The same data may have been checked by other rules, such as those of another tag. What those found then stays.
    """
    if not has_same_figures(earlier, later):
        # An acceptance holds only for the figures that it was given for, which a corrected load may have overtaken.
        return replace(later, run_id=earlier.run_id) if later.profile_id else earlier
    results = {result.name: result for result in (*earlier.results, *later.results)}
    return replace(
        later,
        run_id=earlier.run_id,
        made_at=earlier.made_at,
        data=later.data or earlier.data,
        can_recur=later.can_recur if later.data else earlier.can_recur,
        packed_figures=PackedFigures.of(earlier.figures | later.figures),
        packed_bands=PackedFigures.of({**earlier.bands, **later.bands}),
        results=tuple(results.values()),
        accepted=earlier.accepted | later.accepted,
        profile_id=later.profile_id or earlier.profile_id,
    )


def has_same_figures(one: Attempt, other: Attempt) -> bool:
    """Whether they checked the same rows, or at least agree in the figures that both have."""
    if one.data and one.data == other.data:
        return True
    ours, theirs = one.figures, other.figures
    return all(math.isclose(ours[figure], theirs[figure], rel_tol=_ROUNDING) for figure in ours.keys() & theirs.keys())


def adds_nothing(earlier: Attempt, later: Attempt) -> bool:
    """Whether an attempt only repeats its run, and so need not be stored."""
    return (
        has_same_figures(earlier, later)
        and later.figures.keys() <= earlier.figures.keys()
        and set(later.results) <= set(earlier.results)
        and later.accepted <= earlier.accepted
        and later.time == earlier.time
        and bool(earlier.profile_id)
    )


def _as_past(run: Attempt) -> PastRun:
    return PastRun(
        at=run.at, figures=run.figures, passed=run.passed, unusual=run.unusual, accepted=run.accepted, bands=run.bands
    )


def _is_at(run: Attempt, at: date) -> bool:
    return run.time == at if isinstance(at, datetime) else run.at.date() == at
