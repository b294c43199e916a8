"""One check: hold the rows, count, profile what the rules need, decide, and part the rows."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from spark_profiler.checks import outcomes
from spark_profiler.checks.changes import of_change
from spark_profiler.checks.counting import Count, count_rows, find_examples
from spark_profiler.checks.figures import SharedRequests
from spark_profiler.checks.groups import count_groups, in_every_group, key_of
from spark_profiler.checks.masking import masked_outcome, shown_rule
from spark_profiler.checks.offenders import with_offenders
from spark_profiler.checks.planning import Plan
from spark_profiler.checks.quarantine import Parted, parted
from spark_profiler.checks.table import JudgedRows
from spark_profiler.engine.casts import text_sql
from spark_profiler.engine.run import Run
from spark_profiler.model import rules as expect
from spark_profiler.model.columns import COUNTABLE, ColumnName
from spark_profiler.model.groups import group_label
from spark_profiler.model.rules import Rule
from spark_profiler.model.verdicts import Example, Outcome
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.sources.source import Source

Profiler = Callable[[Source, Sequence[Request], Sequence[ColumnName]], ProfileRun]
"""Gives exact figures, also by the groups of some columns."""


class Checked(NamedTuple):
    outcomes: tuple[Outcome, ...]
    row_count: int
    scans: int
    parted: Parted | None


def check(
    snapshot: Source,
    rules: Sequence[Rule],
    keeps_rows: bool,
    profiler: Profiler,
    run: Run,
    baseline: TableProfile | None,
) -> Checked:
    """The rules have their names, and their supersets are pinned DataFrames."""
    plan = Plan(snapshot, rules)
    run.step("Holding the rows")
    table = JudgedRows(snapshot, plan, keeps_rows, run)
    judge = _Judge(plan, table, run, baseline)
    judge.measure(profiler)
    found = {rule.name: judge.decide(rule) for rule in rules}
    rows = judge.part(found, run) if keeps_rows else None
    if keeps_rows and table.is_copy:
        run.keep(table.frame)
    return Checked(tuple(found.values()), judge.rows, judge.scans, rows)


class _Judge:
    def __init__(self, plan: Plan, table: JudgedRows, run: Run, baseline: TableProfile | None) -> None:
        self._baseline, self._grouped, self._too_null = baseline, dict[str, Outcome](), dict[str, Expression]()
        self._plan, self._table, self._run = plan, table, run
        self._frame, self._counted = table.with_values(plan.positions), plan.counted | table.broken
        self._counts: dict[str, Count] = {}
        self._examples: dict[str, list[Example]] = {}
        self._profile: ProfileRun | None = None
        self._masked = frozenset(table.snapshot.info.masked)
        self.rows, self.scans = 0, int(table.is_copy)

    def measure(self, profiler: Profiler) -> None:
        plan = self._plan
        if plan.requests.all:
            self._profile = profiler(self._table.snapshot.unmasked(), plan.requests.all, ())
            self.rows, self.scans = self._profile.tables[0].row_count or 0, self.scans + (self._profile.scans or 0)
        of_values = [rule for rule in plan.rules if isinstance(rule, expect.ValueRule)]
        if self._counted or not self._profile:
            self._scan("Counting")
            values = {rule.name: plan.value_of(rule) for rule in of_values}
            self.rows, self._counts = count_rows(self._frame, self._counted, values)
        for by, rules in plan.grouped.items() if self.rows else ():
            self._count_groups(by, [rule for rule in rules if not isinstance(rule, expect.Figure)])
            self._profile_groups(by, [rule for rule in rules if isinstance(rule, expect.Figure)], profiler)
        broken = {
            rule.name: (self._counted[rule.name], F.expr(text_sql(plan.value_of(rule), column.type)))
            for rule in of_values
            if not rule.by
            and self._counts[rule.name].hits
            and (column := plan.columns_of(rule)[0][1]).type.kind in COUNTABLE
        }
        if broken:
            self._scan("Finding examples")
            self._examples = find_examples(self._frame, broken)

    def _count_groups(self, by: Sequence[ColumnName], rules: Sequence[Rule]) -> None:
        if not rules:
            return
        self._scan("Counting by group")
        columns, conditions = (
            list(dict(self._plan.named(by)).items()),  # a column may be named twice
            {r.name: self._counted[r.name] for r in rules if r.name in self._counted},
        )
        values = {rule.name: self._plan.value_of(rule) for rule in rules if isinstance(rule, expect.ValueRule)}
        groups = count_groups(self._frame, columns, conditions, values)
        for rule in rules:
            each = [
                (g.label, g.rows, self._without_values(rule, outcomes.of_counts(rule, g.rows, g.counts.get(rule.name))))
                for g in groups
            ]
            self._grouped[rule.name] = in_every_group(each)
            if isinstance(rule, expect.NullRatio):
                keys = [group.key for group in groups if _has_too_many(rule, group.counts[rule.name])]
                self._too_null[rule.name] = self._counted[rule.name] & key_of(columns).isin(keys)

    def _profile_groups(self, by: Sequence[ColumnName], rules: Sequence[Rule], profiler: Profiler) -> None:
        if not rules:
            return
        requests = SharedRequests(rules)
        run = profiler(self._table.snapshot.unmasked(), requests.all, by)
        self.scans += run.scans or 0
        for rule in rules:
            own = requests.view(rule, run)
            each = ((group, outcomes.of_profile(rule, replace(own, tables=(group,)))) for group in own.tables[0].groups)
            self._grouped[rule.name] = in_every_group(
                [(group_label(g.group), g.row_count or 0, self._without_values(rule, one)) for g, one in each]
            )

    def _without_values(self, rule: Rule, outcome: Outcome) -> Outcome:
        if not self._masked:
            return outcome
        shown = replace(outcome, expected=outcomes.expectation_of(self._shown(rule)))
        return masked_outcome(shown, rule, self._names(rule), self._masked)

    def decide(self, rule: Rule) -> Outcome:
        return self._grouped.get(rule.name) or self._without_values(rule, self._outcome(rule))

    def _shown(self, rule: Rule) -> Rule:
        return shown_rule(rule, self._names(rule), self._masked) if self._masked else rule

    def _names(self, rule: Rule) -> list[str]:
        return [] if rule.name in self._plan.absent else [column.name for _, column in self._plan.columns_of(rule)]

    def _outcome(self, rule: Rule) -> Outcome:
        if rule.name in self._plan.absent:
            return outcomes.no_data(rule, f"there is no column {self._plan.absent[rule.name]}")
        if isinstance(rule, expect.Schema):
            return outcomes.of_schema(rule, self._plan.columns)
        if isinstance(rule, expect.ChangeRule):
            assert self._baseline
            own = self._plan.requests.view(rule, self._profile).tables[0] if self._profile else None
            return of_change(rule, self._baseline, own or TableProfile(self._table.snapshot.info, self.rows, ()))
        if not (self.rows or (isinstance(rule, expect.CountRule | expect.RowCount) and not rule.by)):
            return outcomes.no_data(rule, "there are no rows")
        if rule.name in self._counts or isinstance(rule, expect.RowCount):
            return outcomes.of_counts(rule, self.rows, self._counts.get(rule.name), self._examples.get(rule.name, ()))
        assert self._profile
        return outcomes.of_profile(rule, self._plan.requests.view(rule, self._profile))

    def part(self, found: dict[str, Outcome], run: Run) -> Parted:
        frame, broken = self._frame, list[tuple[Rule, Expression]]()
        for rule in self._plan.rules:
            if isinstance(rule, expect.TableRule) and found[rule.name].violations:
                self._scan("Finding the rows that break a rule")
                flag, superset = f"t{len(broken)}", getattr(rule, "superset", None)
                superset = self._table.snapshot.frame if superset is None else superset
                frame = with_offenders(frame, self._frame, rule, self._plan.columns_of(rule), superset, flag, run)
                broken.append((rule, F.col(flag).isNotNull()))
            elif rule.name in self._too_null:
                broken.append((rule, self._too_null[rule.name]))
            elif self._names_rows(rule):
                broken.append((rule, self._counted[rule.name]))
        return parted(frame, self._table, [(self._shown(rule), breaks) for rule, breaks in broken])

    def _names_rows(self, rule: Rule) -> bool:
        """A null ratio allows some NULLs, so they are at fault only once there are too many."""
        hits = self._counts.get(rule.name, Count(0, 0)).hits
        if hits and isinstance(rule, expect.NullRatio):
            return _has_too_many(rule, Count(hits, self.rows))
        return bool(hits) and isinstance(rule, expect.RowRule)

    def _scan(self, step: str) -> None:
        self._run.step(step)
        self.scans += 1


def _has_too_many(rule: expect.NullRatio, count: Count) -> bool:
    return not all(limit.is_lower or limit.allows(Fraction(*count)) for limit in rule.limits)
