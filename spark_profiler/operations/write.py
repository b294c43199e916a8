"""The operation `write`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.model.writes import Mode, WriteOptions, Written
from spark_profiler.operations.fields import AnyInput, about
from spark_profiler.operations.operation import Operation
from spark_profiler.results.report import Shown
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.retries.keys import Fingerprint, IdempotencyKey
from spark_profiler.sinks.rows import RowSink
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source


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

    @property
    def write_options(self) -> WriteOptions:
        return WriteOptions(self.mode, self.key, self.partition_by, self.guard_formulas)

    def validate(self) -> None:
        _ = self.write_options

    def tables(self) -> list[Input]:
        return [] if isinstance(self.source, Shown) else [Input.of(self.source)._replace(passes_rows=True)]

    def row_sink(self) -> RowSink:
        return RowSink(self.to, self.write_options, self.retry_key(is_report=False), may_replace_source=True)

    def retry_key(self, is_report: bool) -> IdempotencyKey | None:
        return None

    def perform(
        self, progress: Progress | None = None, scratch: PathLike | None = None, parent: Run | None = None
    ) -> Written:
        if isinstance(self.source, Shown):
            written = self._write_report(self.source, parent)  # A file needs no Spark, so it gets no run of its own.
        else:
            self.row_sink()  # This refuses a bad name before Spark starts.
            written = super().perform(progress, scratch, parent)
        if written.skipped:
            warnings.warn(f"{written}.", ProfilerWarning, stacklevel=3)
        return written

    def execute(self, run: Run) -> Written:
        from spark_profiler.fuzzy.master.losses import refuse_losing_ids

        source, sink = open_source(run, self.tables()[0]), self.row_sink()
        plan_writes([sink], [one.location for one in source.lineage if one.location])
        refuse_losing_ids(run, source.frame, sink)
        return sink.write(run, source)

    def _write_report(self, report: Shown, run: Run | None) -> Written:
        key = self.retry_key(is_report=True)
        if key and key.inputs is None:
            key = key._replace(inputs=report.fingerprint())
        sink: Any = report.sink_at(self.to, self.write_options, key)
        plan_writes([sink], report.source_locations())
        return sink.write(run, report)


class IdempotentWrite(WriteOperation, frozen=True):
    """A write that a retry with the same `run_id` skips. In a job, these fields come from the job and not the step."""

    run_id: str | None = None
    made_from: str | Fingerprint | None = None
    after_failed_gate: bool = False

    def row_sink(self) -> RowSink:
        return replace(super().row_sink(), after_failed_gate=self.after_failed_gate)

    def retry_key(self, is_report: bool) -> IdempotencyKey | None:
        if not self.run_id:
            return None
        inputs = Fingerprint(self.made_from, self.made_from) if isinstance(self.made_from, str) else self.made_from
        return IdempotencyKey(
            self.run_id, self.name, inputs, may_repeat=is_report or self.mode in ("overwrite", "merge")
        )
