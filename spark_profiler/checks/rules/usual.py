"""The rule that judges figures by their own history."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import force_setattr, replace

from spark_profiler.checks.rules.base import BaseRule, HoldsNoValues, Measurements, list_some
from spark_profiler.checks.usual.figures import (
    BROAD_FIGURES,
    FIGURE_NAMES,
    FigureName,
    figures_of,
    kinds_with,
    requests_for,
)
from spark_profiler.checks.usual.series import LEAST_RUNS
from spark_profiler.checks.usual.watching import Judgement, Load, judge
from spark_profiler.model.columns import NUMBERS, Column, ColumnName, Kind, join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import mentions
from spark_profiler.model.requests import WILDCARD, Proportion
from spark_profiler.model.usage import is_among
from spark_profiler.model.usual import VALUE_FIGURES, Figure, PastRun, Watched
from spark_profiler.model.verdicts import Outcome
from spark_profiler.model.wording import pluralise
from spark_profiler.profiling.analyzers.registry import Request

_OF_NULLS = ("null_ratio", "null_count")


class Usual(HoldsNoValues, BaseRule, frozen=True, tag="usual"):
    """A rule that a figure is within the band that its history gives it, allowing for trend and day of the week.

    Without a `column` it watches the figure in all columns, and without a `figure` it watches the volume, NULLs, NaNs,
    means, deviations and lengths. `chance` is that of a false alarm in a run, for all its figures together.
    """

    figure: FigureName | None = None
    column: ColumnName | None = None
    chance: Proportion = 0.005

    allows_groups = False
    allows_array_elements = True
    needs_rows = False
    needs_history = True

    def __post_init__(self) -> None:
        if self.figure is not None and self.figure not in FIGURE_NAMES:
            raise RequestError(f"Usual: {self.figure!r:.60} is not a figure; choose from {', '.join(FIGURE_NAMES)}.")
        if self.by:
            raise self.refusal("it cannot go by groups; write a rule with a where for each group that matters")
        if self.column == WILDCARD:
            force_setattr(self, "column", None)
        super().__post_init__()
        if self.figure == "row_count" and self.column is not None:
            raise self.refusal("row_count is of the table; leave out the column")
        if not 1e-9 <= self.chance <= 0.5:
            raise self.refusal("chance must be from 1e-9 to 0.5; 0.01 allows one false alarm in 100 runs")

    @property
    def column_names(self) -> tuple[ColumnName, ...]:
        return () if self.column is None else (self.column,)

    @property
    def default_name(self) -> str:
        arguments = [*filter(None, [self.figure]), *self.column_names]
        return f"{self.kind}({join_names(arguments)})" if arguments else self.kind

    def describe(self) -> str:
        return "as usual"

    def profile_requests(self) -> tuple[Request, ...]:
        return requests_for(self._figure_names, WILDCARD if self.column is None else self.column)

    def check_column(self, column: Column) -> None:
        # One cell can turn a column of CSV from numbers to text or back. That is for the gate to report.
        if column.type.kind not in {*NUMBERS, Kind.TEXT} and (problem := self._lack_of_figure(column)):
            raise self.refusal(problem)

    def reads(self, column: Column) -> bool:
        """It needs no redaction, since it never takes the figures of a masked column that are data values."""
        return False

    def needs_type_of(self, name: str) -> bool:
        return self.figure not in _OF_NULLS and is_among(self.column_names, name)

    def counts_nulls_of(self, name: str) -> bool:
        return self.figure in _OF_NULLS and is_among(self.column_names, name)

    def evaluate(self, measured: Measurements) -> Outcome:
        where = self._stored_where(measured.masked)
        table = measured.table if measured.profile.tables else None
        columns = [profile.column for profile in table.columns] if table else []
        if self.figure in VALUE_FIGURES and columns and all(column.name in measured.masked for column in columns):
            return self.no_data(f"a history keeps no {self.figure} of a masked column")
        if self.column is not None and measured.row_count and (problem := self._lack_of_figure(columns[0])):
            return self.no_data(problem)

        volume = Figure("row_count", "", where)
        today = figures_of(table, self._figure_names, measured.masked, where) if table else {}
        today[volume] = measured.row_count
        load = Load(measured.at, today, {column.name for column in columns if column.type.kind is Kind.INTEGER})
        # An empty load has no other figures, so what counts is whether it is usual for a load to be empty.
        figures = self._figures(measured, today, where) if measured.row_count else [volume]
        if not figures:
            return self.no_data(f"no column has a {self.figure}")
        return self._outcome(judge(load, figures, measured.past, self.chance, self._is_broad), len(measured.past))

    @property
    def _figure_names(self) -> Sequence[str]:
        return BROAD_FIGURES if self.figure is None else (self.figure,)

    @property
    def _is_broad(self) -> bool:
        return self.column is None and self.figure != "row_count"

    def _lack_of_figure(self, column: Column) -> str:
        if self.figure and column.type.kind not in kinds_with(self.figure):
            return f"{column.name!r} is {column.type.name}, which has no {self.figure} to watch"
        return ""

    def _stored_where(self, masked: Collection[str]) -> str:
        """A filter on a masked column may quote its values, so the history knows it by the rule's name."""
        if self.where and mentions(self.where, masked):
            return f"'the filter of rule {hashlib.sha256(self.name.encode()).hexdigest()[:12]}'"
        return self.where or ""

    def _figures(self, measured: Measurements, today: Mapping[Figure, float], where: str) -> list[Figure]:
        """Those to judge: today's, and those of the last runs that are gone."""
        if self.figure == "row_count":
            return [Figure("row_count", "", where)]
        named = "" if self.column is None else measured.table.columns[0].name
        if named and self.figure:
            return [Figure(self.figure, named, where)]

        def is_own(figure: Figure) -> bool:
            is_hidden = figure.shows_data and figure.column in measured.masked
            is_asked = figure.name in self._figure_names and figure.where == where and named in ("", figure.column)
            return is_asked and not is_hidden

        def is_told_by_nulls(figure: Figure) -> bool:
            """A column of only NULLs has no mean, and one that is gone needs to be reported only once."""
            null_ratio = today.get(Figure("null_ratio", figure.column, where))
            return figure.name != "null_ratio" and self.figure is None and null_ratio in (None, 1)

        earlier = _latest_figures(measured.past, where) - today.keys()
        gone = sorted(figure for figure in earlier if is_own(figure) and not is_told_by_nulls(figure))
        return [*filter(is_own, today), *gone]

    def _outcome(self, judgement: Judgement, runs: int) -> Outcome:
        watched = judgement.watched
        unusual = [one for one in watched if not one.is_usual]
        if not any(one.band for one in watched):
            outcome = self.outcome(True, _why_not_judged(judgement, runs), shows_data=False)
        elif self.figure == watched[0].figure.name and not self._is_broad:
            outcome = self._outcome_of_one(watched[0])
        else:
            shows_data = any(one.figure.shows_data for one in unusual)
            outcome = self.outcome(not unusual, _summary(watched, False), shows_data=shows_data, metric=len(unusual))
            columns = tuple(dict.fromkeys(one.figure.column for one in unusual if one.figure.column))
            outcome = replace(outcome, found_without_values=_summary(watched, True), columns=outcome.columns or columns)
        return replace(outcome, watched=watched)

    def _outcome_of_one(self, one: Watched) -> Outcome:
        shows_data, band = one.figure.shows_data, f"{one.describe_band()}, as usual"
        return replace(
            self.outcome(one.is_usual, one.describe_value(), shows_data=shows_data, metric=one.value),
            expected=band,
            expected_without_values=self.describe() if shows_data else band,
            found_without_values=f"{'a usual' if one.is_usual else 'an unusual'} {one.figure}",
        )


def _latest_figures(past: Sequence[PastRun], where: str) -> set[Figure]:
    """The figures that the latest run with rows had, or was found to lack."""
    for run in reversed(past):
        if run.figures.get(Figure("row_count", "", where)):
            return {*run.figures, *(run.unusual - run.accepted)}
    return set()


def _why_not_judged(judgement: Judgement, runs: int) -> str:
    learnt = judgement.learnt
    if learnt < LEAST_RUNS:
        unused = f"; {pluralise(runs - learnt, 'other run')} failed or lacked the figure" if runs > learnt else ""
        return f"still learning: it has {learnt} of the {LEAST_RUNS} runs that it needs{unused}"
    if judgement.watched:
        return "still learning: it has not seen this part of the week"
    return "no value to judge, which is usual"


def _summary(watched: Sequence[Watched], hides_data: bool) -> str:
    judged = sum(one.band is not None for one in watched)
    if findings := [_finding(one, hides_data) for one in watched if not one.is_usual]:
        return f"{len(findings):,} of {pluralise(judged, 'figure')} unusual: {list_some(findings)}"
    learning = f", and {len(watched) - judged:,} too new to judge" if judged < len(watched) else ""
    return f"{pluralise(judged, 'figure')} as usual{learning}"


def _finding(one: Watched, hides_data: bool) -> str:
    if one.value is None:
        return f"{one.figure} is missing"
    if hides_data and one.figure.shows_data:
        return str(one.figure)
    return f"{one.figure} is {one.describe_value()} (expected {one.describe_band()})"
