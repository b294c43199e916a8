"""The past of many figures, as arrays with a row for each figure and a column for each run of a timeline."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import repeat

import numpy as np

from spark_profiler.checks.usual.timeline import Flags, Floats, Indexes, Timeline
from spark_profiler.model.usual import Figure, PastRun

LEAST_RUNS = 7
"""A figure is judged once it has so many runs to learn from. Fewer would not have seen every day of the week."""
_SLIGHT_MOVE = 0.25


class Series:
    """The last column is the run that is being judged, which has the figures `today`. A missing value is NaN.

    Attributes:
        are_unusual: Where a figure was outside its band, and was not accepted.
        are_used: The values to learn from.
        starts: Where a new level was accepted.
    """

    def __init__(
        self, figures: Sequence[Figure], today: Mapping[Figure, float], past: Sequence[PastRun], at: datetime
    ) -> None:
        self.figures = figures
        volume = Figure("row_count", "", figures[0].where)
        volumes = [run.figures.get(volume, np.nan) if run.passed or run.accepted else np.nan for run in past]
        self.timeline = Timeline.of([*(run.at for run in past), at], np.array([*volumes, today.get(volume, 0)], float))
        self.runs = [past[position] for position in self.timeline.positions[:-1]]
        self._today = today
        self._rows = {figure: row for row, figure in enumerate(figures)}
        self.values = self._read(figures)
        self._known = dict(zip(figures, self.values, strict=True))
        self.are_unusual, self.starts = np.zeros((2, *self.values.shape), bool)
        self.are_used = ~np.isnan(self.values)
        self.are_used[:, -1] = False
        are_in_doubt = np.zeros_like(self.are_used)
        for column, run in enumerate(self.runs):
            self.are_unusual[self._rows_of(run.unusual - run.accepted), column] = True
            if not run.passed:
                # Only its band can tell that a figure had no part in the failure.
                are_in_doubt[:, column] = [not (figure in run.bands or figure in run.accepted) for figure in figures]
        self.are_used &= ~self.are_unusual
        are_in_doubt &= self.are_used
        self.are_used &= ~are_in_doubt
        self.are_used |= are_in_doubt & self._are_bystanders(are_in_doubt)[:, None]
        self._mark_starts(past)

    def related(self, name: str, rows: Indexes) -> Floats:
        """The values of another figure of the same columns."""
        if name == "row_count":
            return np.repeat(self._read([Figure(name, "", self.figures[0].where)]), len(rows), axis=0)
        wanted = [Figure(name, *self.figures[row][1:]) for row in rows.tolist()]
        # Several figures of a column ask for the same ones, and reading them takes most of the time on a wide table.
        unread = list(set(wanted) - self._known.keys())
        self._known.update(zip(unread, self._read(unread), strict=True))
        return np.array([self._known[figure] for figure in wanted]).reshape(len(rows), self.values.shape[1])

    @property
    def learnt(self) -> Indexes:
        """For each figure, the number of runs that it can learn from. A new level takes one."""
        new_levels = (self.starts & (self.are_used.cumsum(axis=1) > 1)).sum(axis=1)
        return self.are_used.sum(axis=1) - new_levels

    @property
    def on_level(self) -> Flags:
        """The used values since each figure's latest new level."""
        return self.are_used & (self.starts.cumsum(axis=1) == self.starts.sum(axis=1, keepdims=True))

    @property
    def streaks(self) -> Flags:
        """The unusual values since each figure's last used one."""
        is_since = self.are_used.cumsum(axis=1) == self.are_used.sum(axis=1, keepdims=True)
        return self.are_unusual & is_since & ~np.isnan(self.values)

    def _read(self, figures: Sequence[Figure]) -> Floats:
        by_run = [*(run.figures for run in self.runs), self._today]
        values = [np.fromiter(map(own.get, figures, repeat(np.nan)), float, len(figures)) for own in by_run]
        return np.stack(values, axis=1)

    def _rows_of(self, figures: frozenset[Figure]) -> list[int]:
        return [self._rows[figure] for figure in figures if figure in self._rows]

    def _are_bystanders(self, are_in_doubt: Flags) -> Flags:
        """Which figures have had no part in a standing failure of another rule, and so may learn from its runs.

        They are those that it has left about where they were before, and those that have hardly any runs before it.
        """
        is_early = are_in_doubt.cumsum(axis=1) < LEAST_RUNS
        is_before = self.are_used & is_early
        least = np.where(is_before, self.values, np.inf).min(axis=1)
        most = np.where(is_before, self.values, -np.inf).max(axis=1)
        since = median(self.values, are_in_doubt & is_early)
        is_unmoved = np.abs(since - np.clip(since, least, most)) <= _SLIGHT_MOVE * np.abs(since)
        # Two runs may have been a weekend.
        return (are_in_doubt.sum(axis=1) >= LEAST_RUNS) & (is_unmoved | (is_before.sum(axis=1) <= 2))

    def _mark_starts(self, past: Sequence[PastRun]) -> None:
        """A level starts with the first used value from the accepted run on, since the timeline may lack that run."""
        for position, run in enumerate(past):
            column = int(np.searchsorted(self.timeline.positions, position))
            for row in self._rows_of(run.accepted):
                later = np.flatnonzero(self.are_used[row, column:])
                if self.figures[row] not in run.figures:
                    # It was accepted that the figure is gone. If it comes back, it is learnt anew.
                    self.are_used[row, :column] = self.are_unusual[row, :column] = False
                elif self._is_change_of_slot(row, column):
                    self.are_used[row, :column] &= self.timeline.slots[:column] != self.timeline.slots[column]
                elif len(later):
                    self.starts[row, column + later[0]] = True

    def _is_change_of_slot(self, row: int, column: int) -> bool:
        """Whether only Saturdays have changed, say: the one before was unusual too, but not the days in between."""
        earlier = np.flatnonzero(self.timeline.slots[:column] == self.timeline.slots[column])
        if not len(earlier) or not (self.are_unusual[row, earlier[-1]] or self.starts[row, earlier[-1]]):
            return False
        between = self.are_used[row, earlier[-1] + 1 : column]
        # A figure that was accepted there has changed for all days, unless it has had to be accepted back since.
        is_undone = self.starts[row, earlier[-1] + 1 : column].any() or not self.starts[row, earlier[-1]]
        return bool(is_undone and 2 * between.sum() > len(between) > 0)


def latest(values: Floats, chosen: Flags) -> Floats:
    """The last chosen value of each row."""
    return values[np.arange(len(values)), values.shape[1] - 1 - chosen[:, ::-1].argmax(axis=1)]


def median(values: Floats, chosen: Flags) -> Floats:
    """The median of each row's chosen values that are not NaN, or NaN if it has none."""
    ordered = np.sort(np.where(chosen, values, np.nan), axis=1)
    counts, rows = (~np.isnan(ordered)).sum(axis=1), np.arange(len(values))
    return ordered[rows, (counts - 1) // 2] / 2 + ordered[rows, counts // 2] / 2
