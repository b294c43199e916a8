"""The operation `check`, and the drafting of rules, which ends with a check."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec.structs import replace

from spark_profiler.checks.masking import with_safe_names
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName, join_names
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names, masked_source
from spark_profiler.model.rules import ChangeRule, Inclusion, Rule, texts_of, with_names
from spark_profiler.model.sources import Stability
from spark_profiler.model.usage import is_among
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.model.version import __version__
from spark_profiler.operations.fields import Baseline, Masked, Rows, Where, about
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.operations.supersets import named_supersets, outside_supersets, with_named_supersets
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.results.profile import Profile, is_saved, load
from spark_profiler.results.rules import Rules, rules_of
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.opening import Input, identity_of, open_input

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression

    from spark_profiler.profiling.profiles import ProfileRun
    from spark_profiler.sources.source import Source


class CheckOperation(Operation[Verdict], frozen=True, tag="check"):
    """Judges a table by rules, and quarantines the rows that break them. In a job it is a gate."""

    outputs = ("", "good", "quarantine", "rows")
    gives = "verdict"

    source: Rows
    rules: Annotated[Sequence[Rule] | None, about("The rules.")] = None
    rules_file: Annotated[str | None, about("A file of rules, as YAML.")] = None
    where: Where = None
    baseline: Annotated[Baseline | None, about("A saved profile or a table, for rules on changes.")] = None
    mask: Masked = ()
    keep_rows: Annotated[bool, about("False gives the verdict alone, which spares copying a source of files.")] = True

    def validate(self) -> None:
        rules_of(self.rules or ())
        mask_names(self.mask)
        if (changes := self._changes()) and self.baseline is None:
            raise RequestError(f"{changes[0].usual_name} needs something to compare with; pass baseline= (--baseline).")

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        yield self.source, "rows"
        yield from named_supersets(self.rules or ())

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        return replace(self, source=result_of(self.source), rules=with_named_supersets(self.rules or (), result_of))

    def outside_tables(self) -> list[Input]:
        return outside_supersets(self.rules or ())

    def masked(self) -> Mask:
        return self.mask

    def outputs_of(self, result: Verdict) -> Mapping[str, Any]:
        if not self.keep_rows:
            return {"": result}
        return {"": result, "good": result.good, "quarantine": result.quarantine, "rows": result.rows}

    def execute(self, run: Run) -> Verdict:
        table, rules = Input.of(self.source), rules_of(self.rules or ())
        as_text = texts_of(rules)
        # Unlike SQL, a Column cannot be made to see the values behind a text.
        if not isinstance(self.where, str | None):
            as_text = [name for name in as_text if name.casefold() not in str(self.where).casefold()]
        whole = open_input(run, table._replace(as_text=as_text, mask=self.mask), True, self.keep_rows)
        snapshots = {identity_of(table.source): whole}
        for superset in self.outside_tables():
            if table.options or identity_of(superset.source) not in snapshots:
                snapshots[identity_of(superset.source)] = open_input(run, superset, True, self.keep_rows)
        bound = _with_supersets(run, with_names(with_safe_names(rules, whole.info.masked)), snapshots)
        changes = self._changes()
        before = _baseline(self.baseline, changes, run) if changes and self.baseline is not None else None
        return _check(whole.where(self.where), bound, self.keep_rows, run, before)

    def _changes(self) -> list[ChangeRule]:
        return [rule for rule in self.rules or () if isinstance(rule, ChangeRule)]


def suggest_rules(run: Run, table: Input, where: "str | Expression | None") -> Rules:
    from spark_profiler.checks.questions import null_question
    from spark_profiler.checks.suggesting import draft_rules

    whole = open_input(run, table, passes_rows=True, keeps_spellings=False)
    whole.require_types(lambda _: True)
    snapshot = whole.where(where).stabilise(run, Stability.REPEATABLE)
    rows, drafts = draft_rules(snapshot, lambda asked: _profile(snapshot, asked, False, run).tables[0], run)
    drafts = [draft for draft in drafts if not null_question(snapshot, draft[0])]
    # Drafts rest on estimates, and on Python's idea of a letter. The check has the last word.
    verdict = _check(snapshot, with_names(rule for rule, _ in drafts), False, run)
    kept = [draft for draft, outcome in zip(drafts, verdict, strict=True) if outcome.passed]
    rules = Rules(rule for rule, _ in kept)
    rules.heading = [f"Drafted from {rows:,} rows of {snapshot.info.table}. Comments say what was seen there."]
    rules.remarks = kept
    return rules


def _check(
    snapshot: "Source",
    rules: Sequence[Rule],
    keep_rows: bool,
    run: Run,
    baseline: TableProfile | None = None,
) -> Verdict:
    from spark_profiler.checks import runner

    found = runner.check(
        snapshot, rules, keep_rows, lambda rows, asked, by: _profile(rows, asked, True, run, by), run, baseline
    )
    size = found.row_count, len(snapshot.frame.columns)
    record = CheckRun(
        str(uuid.uuid4()),
        masked_source(snapshot.info),
        *size,
        found.outcomes,
        run.started_at,
        run.seconds,
        found.scans,
        __version__,
    )
    return Verdict(record, snapshot.frame.sparkSession, found.parted)


def _baseline(baseline: Baseline, rules: Sequence[Rule], run: Run) -> TableProfile:
    """Of a table, only what the rules need is profiled."""
    from spark_profiler.checks.figures import requests_of
    from spark_profiler.checks.questions import require_types

    if isinstance(baseline, Profile) or is_saved(baseline):
        return (baseline if isinstance(baseline, Profile) else load(baseline)).only_table  # type: ignore[arg-type]
    snapshot = open_input(run, Input(baseline), passes_rows=True, keeps_spellings=False)
    require_types(snapshot, rules)
    known = [rule for rule in rules if snapshot.having([join_names([name]) for name in rule.column_names])]
    asked = sorted({one for rule in known for one in requests_of(rule)}, key=_most_telling_first)
    if not asked:
        return TableProfile(snapshot.info, snapshot.frame.count(), ())
    return _profile(snapshot, asked, True, run).tables[0]


def _most_telling_first(request: Request) -> tuple[bool, str]:
    """A column's own result of a kind is the first."""
    return not (getattr(request, "all_values", False) or getattr(request, "quantiles", ())), repr(request)


def _profile(
    snapshot: "Source", requests: Sequence[Request], exact: bool, run: Run, by: Sequence[ColumnName] = ()
) -> "ProfileRun":
    from spark_profiler.profiling.requests import run_on

    return run_on(
        snapshot, with_ids(replace(one, table=snapshot.info.table) for one in requests), exact, run, by=by
    ).record


def _with_supersets(run: Run, rules: Sequence[Rule], snapshots: dict[object, "Source"]) -> list[Rule]:
    """Each superset is read for the strength and again for the rows, so it is pinned."""
    from spark_profiler.checks.supersets import Superset
    from spark_profiler.checks.text_columns import text_columns

    inclusions = {rule.name: rule for rule in rules if isinstance(rule, Inclusion) and rule.superset is not None}
    frames = {}
    for key in dict.fromkeys(identity_of(rule.superset) for rule in inclusions.values()):
        own = (rule for rule in inclusions.values() if identity_of(rule.superset) == key)
        pairs = [pair for rule in own for pair in zip(rule.columns, rule.superset_columns or rule.columns, strict=True)]
        superset, names = snapshots[key], [theirs for _, theirs in pairs]
        superset.require_types(partial(is_among, names))
        stable = superset.stabilise(run, Stability.REPEATABLE, superset.positions(names))
        frames[key] = Superset(stable, text_columns(superset))
    return [
        replace(r, superset=frames[identity_of(inclusions[r.name].superset)]) if r.name in inclusions else r
        for r in rules
    ]
