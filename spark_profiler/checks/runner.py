"""One check, from the source to the verdict: open, plan, stabilise, measure, evaluate, and split the rows."""

import uuid
from collections.abc import Mapping, Sequence

from pyspark.sql import Column as Expression

from spark_profiler.checks.evaluation import evaluate, redact_rule, with_safe_names
from spark_profiler.checks.measuring import measure, profile_baseline
from spark_profiler.checks.planning import plan_check, raw_text_columns
from spark_profiler.checks.quarantine import SplitRows, split_rows
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import with_names
from spark_profiler.checks.supersets import open_supersets, with_superset
from spark_profiler.checks.table import prepare_table
from spark_profiler.engine.run import Run
from spark_profiler.model.masks import masked_source
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.model.version import __version__
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.sources.inputs import Input, identity_of
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.source import Source


def check_input(
    run: Run,
    table: Input,
    rules: Sequence[Rule],
    where: str | Expression | None,
    baseline: TableProfile | Input | None,
    keeps_rows: bool,
) -> tuple[CheckRun, SplitRows | None]:
    """Open a table in the way that its rules need, and check the rows that `where` picks."""
    as_text = raw_text_columns(rules)
    if not isinstance(where, str | None):  # Unlike SQL, a Column cannot be made to see the values behind a text.
        as_text = [name for name in as_text if name.casefold() not in str(where).casefold()]
    whole = open_source(run, table._replace(as_text=as_text, passes_rows=True, keeps_raw_text=keeps_rows))
    # A superset that names the same table is read at the same version. It has no read options, though.
    opened = {} if table.options else {identity_of(table.source): whole}
    return check_source(run, whole.where(where), rules, keeps_rows, baseline, opened)


def check_source(
    run: Run,
    source: Source,
    rules: Sequence[Rule],
    keeps_rows: bool = False,
    baseline: TableProfile | Input | None = None,
    opened: Mapping[object, Source] | None = None,
) -> tuple[CheckRun, SplitRows | None]:
    """The outcome of each rule and, if it `keeps_rows`, the rows. `opened` has any supersets that are open already."""
    names = set(source.info.masked)
    masked = [column for column in source.columns if column.name in names]
    rules = with_names(with_safe_names(rules, masked))
    plan = plan_check(source, rules)
    supersets = open_supersets(run, plan.rules, opened or {})
    if isinstance(baseline, Input):
        baseline = profile_baseline(run, baseline, [rule for rule in rules if rule.needs_baseline])

    table = prepare_table(run, source, plan, keeps_rows)
    bound = [with_superset(rule, table, supersets) for rule in plan.rules]
    measured = measure(run, table, bound, baseline)
    outcomes = tuple(
        redact_rule(rule, masked).no_data(f"there is no column {plan.missing_columns[rule.name]}")
        if rule.name in plan.missing_columns
        else evaluate(rule, measured.groups.get(rule.name, ()), masked)
        for rule in rules
    )
    rows = split_rows(run, table, bound, measured, masked) if keeps_rows else None
    record = CheckRun(
        run_id=str(uuid.uuid4()),
        source=masked_source(source.info),
        row_count=measured.row_count,
        column_count=len(source.frame.columns),
        outcomes=outcomes,
        started_at=run.started_at,
        seconds=run.seconds,
        scans=int(table.is_copy) + measured.scans + (rows.scans if rows else 0),
        profiler_version=__version__,
    )
    return record, rows
