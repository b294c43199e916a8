"""`sp.run`: a job's steps, one after the other."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from msgspec.structs import asdict, replace

from spark_profiler.engine.access import starting_spark_by
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.formats.typed.fractions import OpenSql
from spark_profiler.formats.typed.reader import advice
from spark_profiler.formats.verdicts import notice
from spark_profiler.job.alerts import JobAlerts
from spark_profiler.job.flow import PlannedStep, Step
from spark_profiler.job.freeing import StepCopies
from spark_profiler.job.gates import Gates
from spark_profiler.job.plan import JobPlan
from spark_profiler.job.retry import Retry
from spark_profiler.model.errors import ProfilerError, ProfilerWarning, RequestError
from spark_profiler.model.sources import SourceInfo, Stability, TableName, is_dataframe
from spark_profiler.operations.check import CheckOperation, StepNamedCheck
from spark_profiler.operations.fields import listed
from spark_profiler.operations.notify import NotifyOperation
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.sampling import SampleOperation, draw_seed
from spark_profiler.operations.write import WriteOperation
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.registry import ANY_JARS


class StepRun(NamedTuple):
    """What a step's function returned, or else why it was `skipped`, or the `error` that it ended in."""

    title: str
    result: Any = None
    skipped: str = ""
    error: Exception | None = None


class JobRun:
    """True if every gate `passed`. `run[name]` is the last result that had this name."""

    def __init__(self) -> None:
        self.steps: list[StepRun] = []
        self.results: dict[str, Any] = {}

    @property
    def verdicts(self) -> list[Verdict]:
        return [step.result for step in self.steps if isinstance(step.result, Verdict)]

    @property
    def passed(self) -> bool:
        return all(self.verdicts)

    def require(self) -> Self:
        """Itself if it passed. Otherwise it raises `GateError`."""
        for verdict in self.verdicts:
            verdict.require()
        return self

    def __getitem__(self, name: str) -> Any:
        if name not in self.results:
            raise RequestError(f"No step that ran gives {name!r}; choose from {', '.join(self.results):.300}.")
        return self.results[name]

    def __bool__(self) -> bool:
        return self.passed


def run(
    job: PathLike,
    params: Mapping[str, object] | None = None,
    *,
    run_id: str | None = None,
    keep: Sequence[str] | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> JobRun:
    """Check a whole job file, and then run it. The channels of its notify steps also hear of any error.

    Args:
        params: Values for the job's parameters.
        run_id: Names this load. Run again with the same one, the job skips the writes that it has made.
        keep: The names of the results to return. The others are freed after their last reader. None returns them all.
    """
    check_limits(None, scratch)
    with JobAlerts(run_id) as alerts, starting_spark_by(get_session):
        plan = JobPlan(job, params or {}, run_id, not (is_launched() or active_session()), alerts)
        spark = get_session(plan.jars | ANY_JARS)
        return run_plan(plan, Run(spark, scratch=scratch, is_masked=plan.is_masked), alerts, progress, keep)


def run_plan(
    plan: JobPlan,
    run: Run,
    alerts: JobAlerts,
    progress: Progress | None,
    keep: Sequence[str] | None,
    tell: Callable[[StepRun], None] = lambda _: None,
) -> JobRun:
    """`tell` hears of each step as it ends. An error is raised once the steps that deal with failures have run."""
    known = [name for planned in plan.steps for name, _ in planned.outputs]
    if unknown := [name for name in listed(keep) if name not in known]:
        raise RequestError(f"No step gives {unknown[0]!r}, which keep names; {advice(unknown[0], known)}.")
    with run:
        return _Runner(plan, run, alerts, progress, None if keep is None else listed(keep)).run(tell)


class _Runner:
    def __init__(
        self, plan: JobPlan, run: Run, alerts: JobAlerts, progress: Progress | None, keep: Sequence[str] | None
    ) -> None:
        self._plan, self._run, self._alerts, self._progress, self._keep = plan, run, alerts, progress, keep
        self._done, self._gates, self._retry, self._copies = JobRun(), Gates(), Retry(plan, run), StepCopies()
        self._kept: dict[str, PlannedStep] = {}
        self._errors: list[tuple[PlannedStep, Exception]] = []

    def run(self, tell: Callable[[StepRun], None]) -> JobRun:
        for target in self._plan.targets:
            with self._raising_at(target.planned):
                target.sink.is_due(self._run)
        for planned in self._plan.steps:
            self._done.steps.append(self._take(planned))
            tell(self._done.steps[-1])
            self._free_after(planned)
        self._run.return_copies(self._copies.remaining())
        self._tell_of_unheard_gates()
        if self._errors:
            (planned, first), *others = self._errors
            for other, error in others:
                first.add_note(self._in_file(other, f"{other.title} failed too: {error}"))
            with self._raising_at(planned):
                raise first
        return self._done

    def _take(self, planned: PlannedStep) -> StepRun:
        if why := self._gates.why_skipped(planned):
            self._retry.note_skipped(planned)
            return StepRun(planned.title, skipped=why)
        if not self._errors:
            # A retry on other inputs is refused as soon as that is known, and then no step adds to the first attempt.
            for target in self._retry.newly_known():
                with self._raising_at(target.planned):
                    self._retry.check(target)
        try:
            return StepRun(planned.title, self._run_step(planned))
        except Exception as error:
            self._gates.record_error(planned)
            self._errors.append((planned, error))
            return StepRun(planned.title, error=error)

    def _run_step(self, planned: PlannedStep) -> Any:
        if self._progress:
            self._progress(planned.title, 0, 0)
        inputs = self._gates.inputs(planned)
        if isinstance(planned.step, NotifyOperation):
            return planned.step.with_inputs(inputs.get).send(self._alerts.job)
        step = self._ready(planned, inputs)
        result = step.perform(self._progress_of(planned), parent=self._run)
        self._retry.note_result(planned, result)
        outputs = {name: self._passed_on(planned, name, value) for name, value in step.outputs_of(result).items()}
        self._copies.add(planned, self._run.take_returned_copies())
        self._gates.record(planned, outputs)
        for name, output in planned.outputs:
            if output.name in outputs and (self._keep is None or name in self._keep):
                self._done.results[name], self._kept[name] = outputs[output.name], planned
        return result

    def _ready(self, planned: PlannedStep, inputs: Mapping[str, Any]) -> Step:
        """The step with its inputs, and with what the job decides for it."""
        step = self._retry.prepare(planned)
        if isinstance(step, WriteOperation):
            step = replace(
                self._retry.with_key(planned, inputs), after_failed_gate=self._gates.follows_failed_gate(planned)
            )
        elif isinstance(step, CheckOperation):
            asked_for = {output.name for name, output in planned.outputs if name in (self._keep or ())}
            step = replace(step, keep_rows=step.keep_rows and bool((planned.used | asked_for) - {""}))
            step = step if step.history is None else self._in_history(step)
        elif isinstance(step, SampleOperation) and step.seed is None:
            step = replace(step, seed=self._seed(planned))
        step = step.with_inputs(inputs.get)
        return step if isinstance(step, ReadOperation) else _with_typed_fractions(step)

    def _in_history(self, step: CheckOperation) -> CheckOperation:
        """The step's name stands for the table's, as in the function, and the job's run id for the load."""
        # A date outlasts the run id, since a load that has been corrected needs a new one of those.
        if step.run_id is None and step.at is None:
            step = replace(step, run_id=self._plan.run_id)
        if step.history_name:
            return step
        return StepNamedCheck(**asdict(replace(step, history_name=step.name)), job=self._plan.name)

    def _seed(self, planned: PlannedStep) -> int:
        """A retry must draw the same rows."""
        if run_id := self._plan.run_id:
            return int.from_bytes(
                hashlib.sha256(f"{self._plan.name} {run_id} {planned.step.name}".encode()).digest()[:4]
            )
        seed = draw_seed()
        warnings.warn(f"{planned.title} drew the seed {seed}.", ProfilerWarning, stacklevel=1)
        return seed

    def _progress_of(self, planned: PlannedStep) -> Progress | None:
        progress = self._progress
        if progress is None:
            return None
        return lambda stage, *tasks: progress(f"{planned.title}: {stage}" if stage else planned.title, *tasks)

    def _passed_on(self, planned: PlannedStep, output: str, value: Any) -> Any:
        """Rows go by the job's name for them. Those that a gate judges must be those that the other steps get."""
        from spark_profiler.sources.source import source_of

        if not is_dataframe(value):
            return value
        source = source_of(value)
        if self._plan.is_judged_and_passed_on(planned):
            with self._run.part(subject=str(source.info)) as part:
                source = source.stabilise(part, Stability.DURABLE)
        if not isinstance(planned.step, ReadOperation):
            name = next(name for name, one in planned.outputs if one.name == output)
            source = source.replace(info=SourceInfo(TableName(name), "dataframe"))
        return source.to_dataframe()

    def _free_after(self, planned: PlannedStep) -> None:
        later = self._plan.steps[self._plan.steps.index(planned) + 1 :]
        self._copies.free_all_but([*self._kept.values(), *(maker for step in later for maker in step.makers)])

    def _tell_of_unheard_gates(self) -> None:
        """A gate that no notify step names may have stopped the load before the one that is named could run."""
        watched = {
            planned.inputs[str(planned.step.verdict)][0].maker
            for planned in self._plan.steps
            if isinstance(planned.step, NotifyOperation) and planned.step.enabled
        }
        for gate in self._gates.stopping_gates:
            if gate not in watched:
                self._alerts.send(notice(self._gates.verdict_of(gate).run, self._alerts.job))

    @contextmanager
    def _raising_at(self, planned: PlannedStep) -> Iterator[None]:
        """An error that ends the job says where it comes from."""
        try:
            yield
        except Exception as error:
            self._alerts.step = f"{planned.title}, in line {planned.line} of {self._plan.file}"
            if isinstance(error, ProfilerError):
                error.args = (self._in_file(planned, str(error)),)
            raise

    def _in_file(self, planned: PlannedStep, text: str) -> str:
        return f"{self._plan.file}:{planned.line}: {text}"


def _with_typed_fractions(step: Step) -> Step:
    """With each parameter such as 1.10 as text or as a number in SQL, whichever the source has beside it."""

    def is_text(sql: str) -> bool:
        from spark_profiler.engine.failures import SPARK_ERRORS

        try:
            return step.main_inputs()[0].selectExpr(sql).dtypes[0][1].startswith("string")
        except SPARK_ERRORS:  # The step itself will refuse the whole expression, with a better message.
            return False

    def typed(given: Any) -> Any:
        if isinstance(given, dict):
            return {name: typed(value) for name, value in given.items()}
        return given.resolve(is_text) if isinstance(given, OpenSql) else given

    return replace(step, **typed(asdict(step)))
