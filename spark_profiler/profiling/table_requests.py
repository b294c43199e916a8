"""Key, dependency and inclusion requests, from their plans to their results."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from spark_profiler.discovery.column_sets import column_set, members
from spark_profiler.discovery.containment import Containment, Projection, measure_containment
from spark_profiler.discovery.levels import every_candidate, search_levels
from spark_profiler.discovery.operands import Operands
from spark_profiler.discovery.partitions import KEY
from spark_profiler.discovery.scans import Scanner
from spark_profiler.discovery.spaces import allowed_errors
from spark_profiler.discovery.tables import Table
from spark_profiler.discovery.verification import measure
from spark_profiler.discovery.violations import Violations, ViolationShuffle
from spark_profiler.engine.columns import Columns
from spark_profiler.model.requests import least_strength
from spark_profiler.model.results import ValueCount
from spark_profiler.model.routes import Route
from spark_profiler.profiling.analyzers.base import Skipped
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.registry import TableRequest
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.profiling.table_planning import InclusionPlan, Pairing, SetPlan, Subject, plan_inclusion, plan_sets
from spark_profiler.sources.source import Source

_FIELDS = {"keys": KeyResult, "dependencies": DependencyResult, "inclusions": InclusionResult, "skipped": Skipped}


class TableRequests:
    """Making it checks the requests. `supersets` has the other table of each inclusion request, by its id."""

    def __init__(self, source: Source, requests: Sequence[TableRequest], supersets: Mapping[str, Source]) -> None:
        distinct = {id(one): one for one in (source, *supersets.values())}
        subjects = {
            key: Subject(position, str(one.info), Operands(Columns(one.frame.schema).all))
            for position, (key, one) in enumerate(distinct.items())
        }
        self._others, self._subjects = list(distinct.values())[1:], list(subjects.values())
        self._operands = self._subjects[0].operands
        self._plans = [
            plan_inclusion(request, self._subjects[0], subjects[id(supersets[request.id])])
            if isinstance(request, ValueInclusion)
            else plan_sets(request, self._subjects[0])
            for request in requests
        ]

    @property
    def positions(self) -> set[int]:
        """The profiled table's columns that the requests read."""
        return {operand.position for operand in self._operands.all}

    def run(self, source: Source, scanner: Scanner, exact: bool, profile: TableProfile) -> TableProfile:
        """Return the profile with the results added."""
        sources = [source, *self._others]
        tables = [scanner.open(one, s.operands.all) for one, s in zip(sources, self._subjects, strict=True)]
        results: list[object] = [plan for plan in self._plans if isinstance(plan, Skipped)]
        plans = [plan for plan in self._plans if not isinstance(plan, Skipped)]
        if not tables[0].rows:
            results += (Skipped(p.request.title, "there are no rows", request_id=p.request.id) for p in plans)
            plans = []
        results += self._run_sets([plan for plan in plans if isinstance(plan, SetPlan)], tables[0], scanner, exact)
        for plan in plans:
            if isinstance(plan, InclusionPlan):
                results += self._run_inclusion(plan, tables, sources[plan.superset.position], scanner)
        fields = {name: tuple(one for one in results if isinstance(one, kind)) for name, kind in _FIELDS.items()}
        route = Route.of_all([profile.route, scanner.route]) if profile.route else scanner.route
        return replace(profile, row_count=tables[0].rows, route=route, **fields)

    def _run_sets(
        self, plans: list[SetPlan], table: Table, scanner: Scanner, exact: bool
    ) -> Iterator[KeyResult | DependencyResult]:
        """Searches pick the candidates. One more scan then lists the violations of them all."""
        chosen: list[tuple[TableRequest, list[int], int, int]] = []
        shuffles = {}
        for plan in plans:
            request, strength = plan.request, least_strength(plan.request.threshold, plan.request.strength)
            if request.threshold == "None" or plan.space.size == 1:
                errors = dict.fromkeys(every_candidate(plan.space, scanner.step), -1)
            else:
                errors = search_levels(table, scanner.exchange, plan.space, strength, exact, scanner.step)
            for (columns, dependent), count in errors.items():
                free = sorted(members(columns & plan.space.free), key=lambda n: self._operands.all[n].position)
                determinant = [*plan.named, *free]
                if count:
                    scanner.step("Listing violations")
                    shuffles[len(chosen)] = ViolationShuffle(
                        table, determinant, dependent, request.max_violations, self._operands.original_of
                    )
                chosen.append((request, determinant, dependent, allowed_errors(table.rows, strength)))
        summaries = dict(zip(shuffles, scanner.exchange([table], list(shuffles.values())), strict=True))
        for number, (asked, determinant, dependent, allowed) in enumerate(chosen):
            counted = summaries.get(number, Violations())
            meets_threshold = counted.errors <= allowed
            if meets_threshold or not asked.has_wildcard:
                result = _set_result(self._operands, determinant, dependent, counted, table.rows)
                yield replace(result, request_id=asked.id, meets_threshold=meets_threshold)

    def _run_inclusion(
        self, plan: InclusionPlan, tables: list[Table], source: Source, scanner: Scanner
    ) -> Iterator[InclusionResult | Skipped]:
        request, superset, operands = plan.request, plan.superset, self._operands
        scanner.step(f"Inclusion in {source.info.table}")
        key_strengths, keyed = _key_strengths(plan, tables[superset.position], scanner)
        is_named = not request.has_wildcard
        candidates = [pairing for pairing in key_strengths if is_named or pairing in keyed]
        if not candidates:
            best = max(strength or 0 for strength in key_strengths.values())
            reason = (
                f"the superset columns repeat values, with a key strength of {best:.7g}; if they may, pass"
                ' key_threshold="None" (--strength 0)'
            )
            yield Skipped(request.title, reason, request_id=request.id)

        def projections(pairing: Pairing) -> tuple[Projection, Projection]:
            subset = Projection.of(0, pairing.subset, operands.original_of)
            return subset, Projection.of(superset.position, pairing.superset, superset.operands.original_of)

        def contained_by_pairing(pairings: Sequence[Pairing], most: int) -> dict[Pairing, Containment]:
            found = measure_containment(tables, scanner.exchange, list(map(projections, pairings)), most)
            return {pairing: found[projections(pairing)] for pairing in pairings}

        # Most candidates of a wildcard fail, so their missing values are not listed at first.
        is_listed = len(candidates) == 1 or request.threshold == "None"
        strength = least_strength(request.threshold, request.strength)
        found = contained_by_pairing(candidates, request.max_violations if is_listed else 0)
        if found and not any(contained.rows for contained in found.values()):
            yield Skipped(request.title, "every row has a NULL there", request_id=request.id)
        strong = {p for p, c in found.items() if p in keyed and c.missing_rows <= allowed_errors(c.rows, strength)}
        found = {p: c for p, c in found.items() if c.rows and (is_named or p in strong)}
        if not is_listed:
            found |= contained_by_pairing([p for p in found if found[p].missing_rows], request.max_violations)
        for pairing, contained in found.items():
            yield InclusionResult(
                tuple(map(operands.column, pairing.subset)),
                source.info,
                tuple(map(superset.operands.column, pairing.superset)),
                contained.strength,
                holds=not contained.missing_rows,
                violations=operands.violations(pairing.subset, contained.entries),
                violating_values=contained.missing_values,
                count=contained.rows,
                missing_count=contained.missing_rows,
                key_strength=key_strengths[pairing],
                meets_threshold=pairing in strong,
                request_id=request.id,
            )


def _key_strengths(
    plan: InclusionPlan, table: Table, scanner: Scanner
) -> tuple[dict[Pairing, float | None], set[Pairing]]:
    """The key strength of each pairing's superset, and the pairings in which that is enough."""
    if not table.rows:  # An empty superset has no strength, and no duplicate.
        return dict.fromkeys(plan.pairings), set(plan.pairings)
    errors = measure(table, scanner.exchange, {column_set(pairing.key): [KEY] for pairing in plan.pairings}).errors
    allowed = allowed_errors(table.rows, least_strength(plan.request.key_threshold, plan.request.key_strength))
    counts = {pairing: errors[column_set(pairing.key), KEY] for pairing in plan.pairings}
    strengths: dict[Pairing, float | None] = {p: (table.rows - n) / table.rows for p, n in counts.items()}
    return strengths, {pairing for pairing, count in counts.items() if count <= allowed}


def _set_result(
    operands: Operands, columns: list[int], dependent: int, counted: Violations, rows: int
) -> KeyResult | DependencyResult:
    named, strength, holds = tuple(map(operands.column, columns)), (rows - counted.errors) / rows, not counted.errors
    if dependent == KEY:
        return KeyResult(named, strength, holds, operands.violations(columns, counted.entries), counted.groups)
    violations = []
    for entry in counted.entries:
        supported, *offending = (ValueCount(operands.value(dependent, cell), n) for cell, n in entry.dependents)
        values = operands.values(columns, entry.values)
        violations.append(DependencyViolation(values, supported.value, supported.count, entry.rows, tuple(offending)))
    return DependencyResult(named, operands.column(dependent), strength, holds, tuple(violations), counted.groups)
