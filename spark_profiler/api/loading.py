"""`sp.read` and `sp.write`: the two ends of a load."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import msgspec

from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.files import PathLike, check_outlives_driver, check_writable, file_exists, write_file
from spark_profiler.engine.session import active_session
from spark_profiler.model.errors import OutputError, ProfilerWarning, RequestError
from spark_profiler.model.loads import Load, Mode, Written
from spark_profiler.results.profile import Profile
from spark_profiler.results.report import Report
from spark_profiler.sinks.file_marks import marking, marks_beside
from spark_profiler.sinks.marks import Inputs, Mark
from spark_profiler.sinks.places import check_is_place, check_outside_sources, format_of_rows
from spark_profiler.sinks.places import is_file as is_file
from spark_profiler.sources.opening import SourceLike, opened_rows
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.sinks.delta_store import DeltaStore

_ABOUT_THE_RUN = ("run_id", "started_at", "seconds", "scans", "timeout", "profiler_version")


@takes_scratch
def read(
    source: SourceLike, *, where: str | None = None, scratch: PathLike | None = None, **options: Unpack[ReadArguments]
) -> "DataFrame":
    """A source's rows as they are now: one Delta version, one list of files, or a copy of anything else.

    Passed on to another call as it is, the DataFrame keeps the source's name and version.
    """
    with opened_rows([(source, options)]) as ((snapshot,), _):
        return snapshot.where(where).pinned(None, is_returned=True).handed_out()


@takes_scratch
def write(
    source: "SourceLike | Report",
    to: PathLike,
    mode: Mode = "create",
    *,
    key: str | Sequence[str] = (),
    partition_by: str | Sequence[str] = (),
    run_id: str | None = None,
    name: str = "",
    inputs: str | Inputs | None = None,
    guard_formulas: bool = True,
    scratch: PathLike | None = None,
) -> Written:
    """Write rows, a profile, a search's findings or a verdict, whole or not at all.

    Args:
        mode: "create" refuses what exists. "merge" replaces the rows with the same `key`, and adds the others.
        partition_by: The partition columns of a new Delta table.
        run_id: A write that this run has made already is skipped, with a warning. Nothing else ever is.
        name: Tells apart several writes of one run to one place.
        inputs: What the write is made from; by default, the rows or the findings. With others, it is no retry.
        guard_formulas: In CSV, put an apostrophe before text that a spreadsheet could run, such as =1+1.
    """
    load = Load(mode, key, partition_by, guard_formulas)
    mark = mark_of(run_id, name, inputs, load, isinstance(source, Report))
    check_destination(type(source) if isinstance(source, Report) else None, to, load)
    if isinstance(source, Report):
        check_outside_sources(to, source.source_locations(), is_folder_of_tables=not is_file(to))
        if mark and mark.inputs is None:
            mark = mark._replace(inputs=_findings_of(source))
        is_written = (_to_file if is_file(to) else _to_store)(source, to, load, mark)
    else:
        with opened_rows([(source, ReadArguments())]) as ((snapshot,), _):
            from spark_profiler.sinks.destination import Destination
            from spark_profiler.sinks.writing import load_rows

            check_outside_sources(to, [one.location for one in snapshot.lineage if one.location], may_be_source=True)
            is_written = load_rows(snapshot, Destination.at(snapshot.frame.sparkSession, to), load, mark)
    written = Written(os.fspath(to), mode, skipped=not is_written)
    if written.skipped:
        warnings.warn(f"{written}.", ProfilerWarning, stacklevel=3)
    return written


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
