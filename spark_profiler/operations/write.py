"""The operation `write`."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import msgspec

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike, check_outlives_driver, check_writable, file_exists, write_file
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import active_session
from spark_profiler.model.errors import OutputError, ProfilerWarning, RequestError
from spark_profiler.model.loads import Load, Mode, Written
from spark_profiler.operations.fields import AnyInput, about
from spark_profiler.operations.operation import Operation
from spark_profiler.results.profile import Profile
from spark_profiler.results.report import Report
from spark_profiler.sinks.file_marks import marking, marks_beside
from spark_profiler.sinks.marks import Inputs, Mark
from spark_profiler.sinks.places import check_is_place, check_outside_sources, format_of_rows, is_file
from spark_profiler.sources.opening import Input, open_input

if TYPE_CHECKING:
    from spark_profiler.sinks.delta_store import DeltaStore

_ABOUT_THE_RUN = ("run_id", "started_at", "seconds", "scans", "timeout", "profiler_version")


class WriteOperation(Operation[Written], frozen=True, tag="write"):
    """Writes rows, a profile, a search's findings or a verdict, whole or not at all."""

    outputs = ()

    source: Annotated[AnyInput, about("What to write.")]
    to: Annotated[str, about("A table, a file, or the folder of a Delta table.")]
    mode: Annotated[Mode, about("create refuses what exists, and merge replaces the rows with the same key.")] = (
        "create"
    )
    key: Annotated[Sequence[str], about("A column that identifies a row in a merge.")] = ()
    partition_by: Annotated[Sequence[str], about("A partition column of a new Delta table.")] = ()
    guard_formulas: Annotated[bool, about("In CSV, put ' before text that a spreadsheet could run.")] = True

    def load(self) -> Load:
        return Load(self.mode, self.key, self.partition_by, self.guard_formulas)

    def mark(self, is_report: bool) -> Mark | None:
        return None

    def validate(self) -> None:
        self.load()

    def tables(self) -> list[Input]:
        return [] if isinstance(self.source, Report) else [Input.of(self.source)]

    def perform(
        self, progress: Progress | None = None, scratch: PathLike | None = None, parent: Run | None = None
    ) -> Written:
        report = self.source if isinstance(self.source, Report) else None
        check_destination(None if report is None else type(report), self.to, self.load())
        if report is None:
            return super().perform(progress, scratch, parent)
        # A report goes to a file without Spark, so it gets no run.
        check_outside_sources(self.to, report.source_locations(), is_folder_of_tables=not is_file(self.to))
        mark = self.mark(is_report=True)
        if mark and mark.inputs is None:
            mark = mark._replace(inputs=_findings_of(report))
        return self._written((_to_file if is_file(self.to) else _to_store)(report, self.to, self.load(), mark))

    def execute(self, run: Run) -> Written:
        from spark_profiler.sinks.destination import Destination
        from spark_profiler.sinks.writing import load_rows

        source = open_input(run, self.tables()[0], passes_rows=True)
        check_outside_sources(self.to, [one.location for one in source.lineage if one.location], may_be_source=True)
        return self._written(load_rows(run, source, Destination.at(run.spark, self.to), self.load(), self.mark(False)))

    def _written(self, is_written: bool) -> Written:
        written = Written(self.to, self.mode, skipped=not is_written)
        if written.skipped:
            warnings.warn(f"{written}.", ProfilerWarning, stacklevel=3)
        return written


class MarkedWrite(WriteOperation, frozen=True):
    """A write that a retry with the same `run_id` skips. In a job file these two come from the job."""

    run_id: str | None = None
    made_from: str | Inputs | None = None

    def mark(self, is_report: bool) -> Mark | None:
        return mark_of(self.run_id, self.name, self.made_from, self.load(), is_report)


def mark_of(run_id: str | None, name: str, inputs: str | Inputs | None, load: Load, is_report: bool) -> Mark | None:
    if not run_id:
        return None
    known = Inputs(inputs, inputs) if isinstance(inputs, str) else inputs
    return Mark(run_id, name, known, may_repeat=is_report or load.mode in ("overwrite", "merge"))


def check_destination(report: type[Report] | None, to: PathLike, load: Load) -> None:
    """What can be told from the name. `report` is None for rows."""
    if report is None:
        load.check_format(format_of_rows(to), to)
        return
    check_is_place(to)
    modes = ("create", "overwrite" if is_file(to) else "append")
    if is_file(to):
        report.method_for(to)
    if load.mode not in modes or load.partition_by:
        raise RequestError(f"A report goes to {to} without partitions, in the mode {' or '.join(modes)}; choose one.")


def is_file_due(to: PathLike, load: Load, mark: Mark | None) -> bool:
    """False if this run has written it already. What could not be written is refused."""
    exists = file_exists(to)
    if exists and mark and mark.is_retry(marks_beside(os.fspath(to), mark), to):
        return False
    if exists and load.mode == "create":
        raise OutputError(f"{to} exists; set mode to overwrite.")
    check_writable(to, overwrite=True)
    return True


def is_store_due(store: "DeltaStore", load: Load, mark: Mark | None) -> bool:
    """The same for the Delta tables of reports."""
    from spark_profiler.sinks.table_marks import marks_in_table

    if not store.has("runs"):
        return True
    if mark and mark.is_retry(marks_in_table(store.spark, store.table("runs"), mark).marks, store.location):
        return False
    if load.mode == "create":
        raise OutputError(f"{store.location} holds earlier runs; set mode to append.")
    return True


def _findings_of(report: Report) -> Inputs:
    """All that it says, but for what differs between two runs on the same rows."""
    run = msgspec.structs.asdict(report.run)  # type: ignore[attr-defined]
    findings = {name: value for name, value in run.items() if name not in _ABOUT_THE_RUN}
    text = msgspec.json.encode(findings, enc_hook=repr).decode()
    # A source's digest changes when the same rows are delivered again.
    return Inputs(re.sub(r',"files_digest":"[^"]*"', "", text), legacy_text="")


def _to_file(report: Report, to: PathLike, load: Load, mark: Mark | None) -> bool:
    if not is_file_due(to, load, mark):
        return False
    if spark := active_session():
        check_outlives_driver(spark, to)
    content = getattr(report, report.method_for(to))().encode()
    with marking(os.fspath(to), mark, content):
        write_file(to, content, overwrite=load.mode == "overwrite")
    return True


def _to_store(report: Report, to: PathLike, load: Load, mark: Mark | None) -> bool:
    """A run counts once it is in `runs`, so that is the write to mark. Each table of a profile is a run."""
    from spark_profiler.engine.failures import explained

    store, parts = report.store_at(to), report.tables if isinstance(report, Profile) else [report]
    marks = [mark and mark._replace(name=f"{mark.name} {n}") if n else mark for n in range(len(parts))]
    with explained(to):
        due = [(part, own) for part, own in zip(parts, marks, strict=True) if is_store_due(store, load, own)]
        for part, own in due:
            part.add_to(replace(store, mark=own))
    return bool(due)
