"""`sp.check` and `sp.suggest`."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from spark_profiler.api.comparison import Comparable
from spark_profiler.checks.masking import with_safe_names
from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Control, Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, masked_source
from spark_profiler.model.profiles import TableProfile
from spark_profiler.model.requests import Request, with_ids
from spark_profiler.model.rules import ChangeRule, Inclusion, Rule, spelled_names, texts_of, with_names
from spark_profiler.model.usage import is_among
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.model.version import __version__
from spark_profiler.results.profile import Profile, is_saved, load
from spark_profiler.results.rules import Rules, RulesLike, rules_of
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.opening import Clock, SourceLike, Wanted, identity_of, opened
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression

    from spark_profiler.model.profiles import ProfileRun
    from spark_profiler.sources.source import Source


@takes_scratch
def check(
    source: SourceLike,
    rules: RulesLike,
    *,
    where: "str | Expression | None" = None,
    baseline: "Comparable | None" = None,
    keep_rows: bool = True,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Verdict:
    """Judge a table by some rules, on exact figures, and part its rows into `good` and `quarantine`.

    Args:
        rules: Rules of `sp.expect`, or the path of a YAML file.
        where: A condition that picks the rows.
        baseline: What the rules on changes compare with: a profile, a saved one, or a table.
        keep_rows: False gives the verdict alone, which spares copying a source of files.
        mask: Columns whose values stay out of the verdict and of errors. `good` and `quarantine` keep theirs.
    """
    given, clock = rules_of(rules), Clock()
    changes = [rule for rule in given if isinstance(rule, ChangeRule)]
    if changes and baseline is None:
        raise RequestError(f"{changes[0].usual_name} needs something to compare with; pass baseline= (--baseline).")
    supersets = {
        identity_of(r.superset): r.superset for r in given if isinstance(r, Inclusion) and r.superset is not None
    }
    if not options:
        supersets.pop(identity_of(source), None)  # it is the same snapshot
    as_text = texts_of(given)
    if not isinstance(where, str | None):  # Unlike SQL, a Column cannot be made to see the values behind a text.
        as_text = [name for name in as_text if name.casefold() not in str(where).casefold()]
    wanted = [Wanted(source, options, as_text, mask), *(Wanted(one, {}) for one in supersets.values())]
    with opened(wanted, timeout, progress, passes_rows=True, keeps_spellings=keep_rows) as ((whole, *others), control):
        snapshots = {identity_of(source): whole} | dict(zip(supersets, others, strict=True))
        bound = _with_supersets(with_names(with_safe_names(given, whole.source.masked)), whole, snapshots)
        before = _baseline(baseline, changes, control) if changes and baseline is not None else None
        return _check(whole.where(where), bound, keep_rows, control, clock, before)


@takes_scratch
def suggest(
    source: SourceLike,
    *,
    where: "str | Expression | None" = None,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Rules:
    """A draft to review: rules that this table passes, with room for more data like it.

    Args:
        mask: Columns that get no rule with values or limits, and patterns without literals.
    """
    wanted = [Wanted(source, options, mask=mask)]
    with opened(wanted, timeout, progress, passes_rows=True, keeps_spellings=False) as ((whole,), control):
        from spark_profiler.checks.questions import null_question
        from spark_profiler.checks.suggesting import draft_rules

        whole.require_types(lambda _: True)
        snapshot = whole.where(where).pinned(None)
        rows, drafts = draft_rules(snapshot, lambda asked: _profile(snapshot, asked, False, control).tables[0], control)
        drafts = [draft for draft in drafts if not null_question(snapshot, draft[0])]
        # Drafts rest on estimates, and on Python's idea of a letter. The check has the last word.
        verdict = _check(snapshot, with_names(rule for rule, _ in drafts), False, control, Clock())
    kept = [draft for draft, outcome in zip(drafts, verdict, strict=True) if outcome.passed]
    rules = Rules(rule for rule, _ in kept)
    rules.heading = [f"Drafted from {rows:,} rows of {snapshot.source.table}. Comments say what was seen there."]
    rules.remarks = kept
    return rules


def _check(
    snapshot: "Source",
    rules: Sequence[Rule],
    keep_rows: bool,
    control: Control,
    clock: Clock,
    baseline: TableProfile | None = None,
) -> Verdict:
    from spark_profiler.checks import runner

    found = runner.check(
        snapshot, rules, keep_rows, lambda rows, asked, by: _profile(rows, asked, True, control, by), control, baseline
    )
    size = found.row_count, len(snapshot.frame.columns)
    run = CheckRun(
        str(uuid.uuid4()),
        masked_source(snapshot.source),
        *size,
        found.outcomes,
        clock.started_at,
        clock.seconds,
        found.scans,
        __version__,
    )
    return Verdict(run, snapshot.frame.sparkSession, found.parted)


def _baseline(baseline: Comparable, rules: Sequence[Rule], control: Control) -> TableProfile:
    """Of a table, only what the rules need is profiled."""
    from spark_profiler.checks.figures import requests_of
    from spark_profiler.checks.questions import require_types

    if isinstance(baseline, Profile) or is_saved(baseline):
        return (baseline if isinstance(baseline, Profile) else load(baseline)).only_table  # type: ignore[arg-type]
    with opened([Wanted(baseline, {})], passes_rows=True, keeps_spellings=False) as ((snapshot,), _):
        require_types(snapshot, rules)
        known = [rule for rule in rules if snapshot.having([spelled_names([name]) for name in rule.column_names])]
        asked = sorted({one for rule in known for one in requests_of(rule)}, key=_most_telling_first)
        if not asked:
            return TableProfile(snapshot.source, snapshot.frame.count(), ())
        return _profile(snapshot, asked, True, control).tables[0]


def _most_telling_first(request: Request) -> tuple[bool, str]:
    """A column's own result of a kind is the first."""
    return not (getattr(request, "all_values", False) or getattr(request, "quantiles", ())), repr(request)


def _profile(
    snapshot: "Source", requests: Sequence[Request], exact: bool, control: Control, by: Sequence[ColumnName] = ()
) -> "ProfileRun":
    from spark_profiler.profiling.requests import run_on

    return run_on(
        snapshot, with_ids(replace(one, table=snapshot.source.table) for one in requests), exact, control, by=by
    ).run


def _with_supersets(rules: Sequence[Rule], whole: "Source", snapshots: dict[object, "Source"]) -> list[Rule]:
    """Each superset is read for the strength and again for the rows, so it is pinned."""
    from spark_profiler.checks.text_columns import with_types

    inclusions = {rule.name: rule for rule in rules if isinstance(rule, Inclusion) and rule.superset is not None}
    texts = {name.casefold() for name, kind in whole.frame.dtypes if kind == "string"} if inclusions else set()
    frames = {}
    for key in dict.fromkeys(identity_of(rule.superset) for rule in inclusions.values()):
        own = (rule for rule in inclusions.values() if identity_of(rule.superset) == key)
        pairs = [pair for rule in own for pair in zip(rule.columns, rule.superset_columns or rule.columns, strict=True)]
        superset, names = snapshots[key], [theirs for _, theirs in pairs]
        superset.require_types(partial(is_among, names))
        meeting_text = [theirs for ours, theirs in pairs if spelled_names([ours]).casefold() in texts]
        superset = with_types(superset, set(superset.positions(names)) - set(superset.positions(meeting_text)))
        frames[key] = superset.pinned(superset.positions(names)).handed_out()
    return [
        replace(r, superset=frames[identity_of(inclusions[r.name].superset)]) if r.name in inclusions else r
        for r in rules
    ]
