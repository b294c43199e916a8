"""One check, from an opened source to the verdict: plan, stabilise, measure, evaluate, and split the rows."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from spark_profiler.checks.background import Background
from spark_profiler.checks.evaluation import evaluate, redact_rule, with_safe_names
from spark_profiler.checks.measuring import Measurer
from spark_profiler.checks.planning import CheckPlan
from spark_profiler.checks.quarantine import SplitRows, split_rows
from spark_profiler.checks.recording import Placement, Recorder
from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import with_names
from spark_profiler.checks.supersets import open_supersets, with_superset
from spark_profiler.checks.table import CheckedTable, needed_stability
from spark_profiler.engine.run import Run
from spark_profiler.model.masks import masked_source
from spark_profiler.model.sources import Stability, TableName
from spark_profiler.model.verdicts import CheckRun
from spark_profiler.model.version import __version__
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.sources.file_copies import with_copied_files
from spark_profiler.sources.in_place import scan_in_place
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.source import Source


def check_source(
    run: Run,
    source: Source,
    rules: Sequence[Rule],
    keeps_rows: bool = False,
    baseline: TableProfile | Input | None = None,
    opened: Mapping[object, Source] | None = None,
    finds_examples: bool = True,
    at: datetime | None = None,
    recorder: Recorder | None = None,
    name: str | None = None,
) -> tuple[CheckRun, SplitRows | None]:
    """The outcome of each rule and, if it `keeps_rows`, the rows. `opened` has any supersets that are open already.

    Unless it `finds_examples`, the outcomes of rules on values have none, which may spare a scan. The age of data
    is counted from the time `at`. A `recorder` has the history to judge by and to add to, and `name` is the table's.
    """
    names = set(source.info.masked)
    masked = [column for column in source.columns if column.name in names]
    rules = with_names(with_safe_names(rules, masked))
    plan = CheckPlan(source, with_names([*rules, recorder.rule]) if recorder else rules, at or run.started_at)
    info = replace(source.info, table=TableName(name)) if name else source.info
    supersets = open_supersets(run, plan.rules, opened or {})
    background = Background(run, source, plan, baseline, opened or {})

    def check(scanned: Source) -> tuple[CheckRun, SplitRows | None, Placement | None]:
        table = CheckedTable(run, scanned, plan, keeps_rows)
        bound = [with_superset(rule, table, supersets) for rule in plan.rules]
        measurer = Measurer(run, table, finds_examples)
        measured = background.add_to(measurer.measure(bound))
        placement = None
        if recorder:
            placement = recorder.place(table.source, measured[recorder.rule.name][0].profile, info.masked)
            measured |= {rule.name: placement.for_rule(measured[rule.name]) for rule in bound if rule.needs_history}
        outcomes = tuple(
            redact_rule(rule, masked).no_data(f"there is no column {plan.missing_columns[rule.name]}")
            if rule.name in plan.missing_columns
            else evaluate(rule, measured[rule.name], masked, measurer.row_count)
            for rule in rules
        )
        rows = split_rows(run, table, bound, measured, masked) if keeps_rows else None
        record = CheckRun(
            run_id=str(uuid.uuid4()),
            source=masked_source(info),
            row_count=measurer.row_count,
            column_count=len(source.frame.columns),
            outcomes=outcomes,
            started_at=run.started_at,
            seconds=run.seconds,
            scans=int(table.is_copy) + measurer.scans + (rows.scans if rows else 0),
            profiler_version=__version__,
            route=measurer.route,
        )
        return record, rows, placement

    if recorder:
        recorder.note_source(source)
    rows = source
    if keeps_rows and source.stability is Stability.REPEATABLE:
        rows = with_copied_files(run, source, [sql for rule in rules for sql in rule.expressions])
    record, split, placement = scan_in_place(rows, needed_stability(keeps_rows), check)
    if recorder and placement:
        run.step("Adding the run to the history")
        record = replace(recorder.record(record, placement), seconds=run.seconds)
    return record, split
