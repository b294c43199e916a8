"""A history in memory, so that `Usual` can be tried on many runs without Spark."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
from helpers import profile_values
from msgspec.structs import replace

from spark_profiler import expect
from spark_profiler.checks.rules.base import Measurements
from spark_profiler.checks.usual.figures import standard_figures
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.usual import PastRun, past_positions
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

MONDAY = datetime(2026, 1, 5, 6, tzinfo=UTC)


class Runs:
    """Checks one load after another by a rule. Unless they have times of their own, they are a day apart."""

    def __init__(self, rule=None, masked=()):
        self.rule, self.masked, self.past = rule or expect.Usual("row_count"), masked, []

    def peek(self, load, at=None):
        """The outcome for a load that is not added. That is a number of rows, or lists of values by column."""
        return self.rule.evaluate(self._measure(load, at))

    def add(self, load, at=None, passed=True):
        measured = self._measure(load, at)
        outcome = self.rule.evaluate(measured)
        figures = {} if self.rule.where else standard_figures(measured.table, self.masked)
        for one in outcome.watched:
            figures |= one.figures
        unusual = frozenset(one.figure for one in outcome.watched if not one.is_usual)
        bands = {one.figure: one.band for one in outcome.watched if one.band}
        passed = passed and outcome.passed
        self.past.append(PastRun(at=measured.at, figures=figures, passed=passed, unusual=unusual, bands=bands))
        return outcome

    def alarms(self, loads, times=None):
        """Add the loads, and return the positions of those that failed."""
        outcomes = map(self.add, loads) if times is None else map(self.add, loads, times)
        return [position for position, outcome in enumerate(outcomes) if outcome.failed]

    def accept(self):
        self.past[-1] = replace(self.past[-1], accepted=self.past[-1].unusual)

    def _measure(self, load, at):
        requests, columns = self.rule.profile_requests(), ()
        if isinstance(load, dict):
            named = {name: values for name, values in load.items() if self.rule.column in (None, name)}
            columns = tuple(profile_values(pa.array(values), *requests, name=name) for name, values in named.items())
        rows = columns[0].count if columns else int(load)
        profile = ProfileRun("", (), (TableProfile(SourceInfo(TableName("t")), rows, columns),))
        at = at or (self.past[-1].at + timedelta(days=1) if self.past else MONDAY)
        past = [self.past[position] for position in past_positions([run.at for run in self.past], at)]
        return Measurements(rows, profile=profile, at=at, past=past, masked=self.masked)
