"""What the verdicts and searches of a report say about one of its tables, for that table's pages."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spark_profiler.model.verdicts import CheckRun
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.reports.html.attention import RankedAlert, constraint_alert
from spark_profiler.reports.html.constraints import Constraint
from spark_profiler.reports.html.lake import Lake, LakeTable
from spark_profiler.reports.html.verdicts import verdict_alerts


@dataclass
class Related:
    """`constraints` are on the table's own columns, and `references` are the links that point to it."""

    checks: list[CheckRun] = field(default_factory=list)
    alerts: list[RankedAlert] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    references: list[Constraint] = field(default_factory=list)


def related_by_table(lake: Lake, checks: Sequence[CheckRun], found: Sequence[Constraint]) -> dict[LakeTable, Related]:
    """`found` are the findings of the searches, the likeliest first."""
    related = {member: Related() for member in lake.members}
    for run in checks:
        for member in lake.at(run.source):
            related[member].checks.append(run)
            related[member].alerts += verdict_alerts(run)
    for constraint in found:
        result = constraint.result
        for member in lake.at(constraint.table.source):
            own = related[member]
            # A search finds many near keys by chance, so only the likeliest is meant to hold.
            is_primary = isinstance(result, KeyResult) and not any(
                isinstance(other.result, KeyResult) for other in own.constraints
            )
            if not result.holds and (is_primary or isinstance(result, InclusionResult)):
                own.alerts.append(constraint_alert(constraint))
            own.constraints.append(constraint)
        if isinstance(result, InclusionResult):
            for member in lake.at(result.superset):
                related[member].references.append(constraint)
    return related
