"""What a job with a run id does so that its retry neither skips a changed load nor doubles one."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from spark_profiler.api.io import read
from spark_profiler.engine.run import Run
from spark_profiler.job.flow import PlannedStep, Step
from spark_profiler.job.outputs import PlannedWrite
from spark_profiler.job.plan import JobPlan
from spark_profiler.model.writes import Written
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.supersets import with_supersets
from spark_profiler.operations.write import IdempotentWrite
from spark_profiler.sinks.places import is_same_place, overlaps
from spark_profiler.sinks.retries.keys import Fingerprint
from spark_profiler.sources.opening import open_source, start_run
from spark_profiler.sources.options import ReadOptions

_SKIPPED = Fingerprint("skipped", legacy_text="")


class Retry:
    """Gathers what each write is made from, besides the job's text. Without a run id it does nothing.

    That is the rows of sources, supersets and reference tables, the knowledge bases, and the branches that were taken.
    """

    def __init__(self, plan: JobPlan, run: Run) -> None:
        self._plan, self._run = plan, run
        self._unchecked = list(plan.targets) if plan.run_id else []
        self._feeding = {planned for target in self._unchecked for planned in target.planned.lineage}
        self._found: dict[PlannedStep, Fingerprint] = {}
        self._written: list[str] = []

    def prepare(self, planned: PlannedStep) -> Step:
        """The step that is about to run, reading what the first attempt read."""
        if not self._plan.run_id:
            return planned.step
        for target in [one for one in self._unchecked if one.planned is planned]:
            self.check(target)
        step = self._reading_before_run(planned)
        if planned in self._feeding and not isinstance(step, ReadOperation):
            # This comes before the step reads them, so that a change in between keeps a retry from being skipped.
            self._found[planned] = Fingerprint("\n".join(_outside_inputs(self._run, step)), legacy_text="")
        return step

    def with_key(self, planned: PlannedStep, inputs: Mapping[str, Any]) -> IdempotentWrite:
        """A write step with its key. A baseline or a history changes no rows, so it counts only for the verdict."""
        write = self._plan.write_of(planned, self._found)
        source = planned.inputs[str(write.source)][0]
        gate, made_from = source.maker.step, write.made_from
        if not (isinstance(gate, CheckOperation) and source.kind == "verdict" and isinstance(made_from, Fingerprint)):
            return write
        if not (gate.baseline or gate.history):
            return write
        # A baseline that the job itself renews differs in each retry, and so do the figures. So may a history.
        is_renewed = gate.history or any(overlaps(str(gate.baseline), one.step.to) for one in self._plan.targets)
        outcomes = [(one.passed, "" if is_renewed else one.found) for one in inputs[str(write.source)]]
        return replace(write, made_from=made_from._replace(text=f"{made_from.text}\n{outcomes}"))

    def note_result(self, planned: PlannedStep, result: Any) -> None:
        from spark_profiler.engine.failures import explained
        from spark_profiler.sinks.retries.rows import fingerprint

        if isinstance(planned.step, ReadOperation) and planned in self._feeding:
            with explained(planned.title):
                self._found[planned] = fingerprint(result)
        elif isinstance(result, Written) and not result.skipped:
            self._written.append(result.location)

    def note_skipped(self, planned: PlannedStep) -> None:
        if _is_decided_late(planned.step):
            self._found[planned] = _SKIPPED

    def newly_known(self) -> list[PlannedWrite]:
        """The writes that are not yet checked, and of whose inputs all is known by now."""
        return [
            target
            for target in self._unchecked
            if all(one in self._found for one in target.planned.lineage if _is_decided_late(one.step))
        ]

    def check(self, target: PlannedWrite) -> None:
        """Refuse a write that an earlier attempt made from other inputs, unless it can simply be made again."""
        self._unchecked.remove(target)
        planned = target.planned
        reads = (one.step for one in planned.lineage if isinstance(one.step, ReadOperation))
        reads_itself = any(_is_latest(step) and is_same_place(str(step.source), target.step.to) for step in reads)
        PlannedWrite.of(planned, self._plan.write_of(planned, self._found), reads_itself).sink.is_due(self._run)

    def _reading_before_run(self, planned: PlannedStep) -> Step:
        """The step, reading each table that this run has written in an earlier attempt as it was before that."""
        step = planned.step
        if isinstance(step, ReadOperation) and _is_latest(step):
            version = self._version_before_run(str(step.source), planned)
            if version is not None:
                return replace(step, options=replace(step.options or ReadOptions(), version=version))
        if isinstance(step, CheckOperation):
            rules = with_supersets(step.rules or (), lambda superset: self._as_before_run(superset, planned))
            return replace(step, rules=rules, baseline=self._as_before_run(step.baseline, planned))
        return step

    def _as_before_run(self, source: object, planned: PlannedStep) -> Any:
        if not isinstance(source, str) or (version := self._version_before_run(source, planned)) is None:
            return source
        return read(source, version=version)

    def _version_before_run(self, source: str, planned: PlannedStep) -> int | None:
        """The version to read of a Delta table that a later step wrote in an earlier attempt, or else None."""
        if any(is_same_place(source, location) for location in self._written):
            return None
        later = self._plan.steps[self._plan.steps.index(planned) + 1 :]
        writing = (one for one in self._plan.targets if one.planned in later and is_same_place(source, one.step.to))
        first = min((version for target in writing for version in target.sink.earlier_versions(self._run)), default=0)
        return first - 1 if first else None


def _is_latest(step: ReadOperation) -> bool:
    return not step.options or (step.options.version is None and not step.options.timestamp)


def _is_decided_late(step: Step) -> bool:
    """Whether its part in a write is known only once its turn has come."""
    is_optional = bool(step.when) or not step.enabled
    return is_optional or bool(step.outside_text() or step.outside_tables())


def _outside_inputs(run: Run, step: Step) -> Iterator[str]:
    """What it reads by itself, and not from an earlier step."""
    from spark_profiler.sinks.retries.rows import fingerprint

    if text := step.outside_text():
        yield text
    for table in step.outside_tables():
        with start_run([table], parent=run) as part:
            yield fingerprint(open_source(part, table._replace(as_text=["*"])).frame).text
