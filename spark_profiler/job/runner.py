"""`sp.run`: a job's steps, one after the other."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from spark_profiler.api.notifying import send
from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import driver_settings
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.session import active_session, get_session, is_launched
from spark_profiler.engine.withholding import withholding
from spark_profiler.formats.verdicts import notice
from spark_profiler.job import steps
from spark_profiler.job.alerts import Alerts
from spark_profiler.job.calls import FUNCTIONS, Attempt, arguments_of, called, outputs_of, with_settled_sql
from spark_profiler.job.course import Course
from spark_profiler.job.flow import Planned
from spark_profiler.job.plan import JobPlan
from spark_profiler.job.retry import Retry
from spark_profiler.model.channels import Channel
from spark_profiler.model.errors import ProfilerError, ProfilerWarning, RequestError
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.results.verdict import Verdict

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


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


@takes_scratch
def run(
    job: PathLike,
    params: Mapping[str, object] | None = None,
    *,
    run_id: str | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> JobRun:
    """Check a whole job file, and then run it. The channels of its notify steps also hear of any error.

    Args:
        params: Values for the job's parameters.
        run_id: Names this load. Run again with the same one, the job skips the writes that it has made.
    """
    with Alerts(run_id) as alerts:
        plan = JobPlan(job, params or {}, run_id, not (is_launched() or active_session()), alerts)
        spark = get_session(any(plan.needs_delta) or None, driver_settings(plan.sources))
        return run_plan(plan, spark, alerts, progress)


def run_plan(
    plan: JobPlan,
    spark: "SparkSession",
    alerts: Alerts,
    progress: Progress | None,
    tell: Callable[[StepRun], None] | None = None,
) -> JobRun:
    """`tell` hears of each step as it ends. An error is raised once the steps that deal with failures have run."""
    with withholding(plan.is_masked):
        return _Runner(plan, spark, alerts, progress).run(tell or (lambda _: None))


class _Runner:
    def __init__(self, plan: JobPlan, spark: "SparkSession", alerts: Alerts, progress: Progress | None) -> None:
        self._plan, self._spark, self._alerts, self._progress = plan, spark, alerts, progress
        self._done, self._course, self._retry = JobRun(), Course(), Retry(plan, spark)
        self._errors: list[tuple[Planned, Exception]] = []

    def run(self, tell: Callable[[StepRun], None]) -> JobRun:
        for target in self._plan.targets:
            with self._raising_at(target.planned):
                target.check_on(self._spark)
        for planned in self._plan.steps:
            self._done.steps.append(self._take(planned))
            tell(self._done.steps[-1])
        self._tell_of_unheard_gates()
        if self._errors:
            (planned, first), *others = self._errors
            for other, error in others:
                first.add_note(self._in_file(other, f"{other.title} failed too: {error}"))
            with self._raising_at(planned):
                raise first
        return self._done

    def _take(self, planned: Planned) -> StepRun:
        if why := self._course.why_skipped(planned):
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
            self._course.record_error(planned)
            self._errors.append((planned, error))
            return StepRun(planned.title, error=error)

    def _run_step(self, planned: Planned) -> Any:
        if self._progress:
            self._progress(planned.title, 0, 0)
        inputs = self._course.inputs(planned)
        if isinstance(planned.step, steps.Notify):
            return self._notify(planned.step, inputs)
        step = self._retry.prepared(planned)
        attempt = self._retry.attempt(planned, inputs)
        result = self._call(planned.title, step, attempt, inputs)
        self._retry.note_result(planned, result)
        outputs = _named(planned, outputs_of(step, result, attempt.keeps_rows), inputs)
        if self._plan.is_judged_and_passed_on(planned):
            outputs = {name: _lasting(rows) for name, rows in outputs.items()}
        self._course.record(planned, outputs)
        self._done.results |= {name: outputs[one.name] for name, one in planned.outputs if one.name in outputs}
        return result

    def _call(self, title: str, step: steps.Step, attempt: Attempt, inputs: Mapping[str, Any]) -> Any:
        arguments, progress = arguments_of(step, inputs.get, attempt), self._progress
        if not isinstance(step, steps.Read):
            arguments = with_settled_sql(arguments)
        if progress and "progress" in signature(FUNCTIONS[step.call]).parameters:
            arguments["progress"] = lambda stage, *tasks: progress(f"{title}: {stage}", *tasks)
        if isinstance(step, steps.Sample) and step.seed is None and not attempt.run_id:
            warnings.warn(f"{title} drew the seed {arguments['seed']}.", ProfilerWarning, stacklevel=1)
        return called(step, arguments)

    def _notify(self, step: steps.Notify, inputs: Mapping[str, Any]) -> list[Channel]:
        verdict = inputs[step.verdict]
        if verdict.passed and not step.always:
            return []
        return send(notice(verdict.run, self._alerts.job), step.channels, inputs.get(step.profile or ""))

    def _tell_of_unheard_gates(self) -> None:
        """A gate that no notify step names may have stopped the load before the one that is named could run."""
        watched = {
            planned.inputs[planned.step.verdict][0].maker
            for planned in self._plan.steps
            if isinstance(planned.step, steps.Notify) and planned.step.enabled
        }
        for gate in self._course.stopping_gates:
            if gate not in watched:
                self._alerts.send(notice(self._course.verdict_of(gate).run, self._alerts.job))

    @contextmanager
    def _raising_at(self, planned: Planned) -> Iterator[None]:
        """An error that ends the job says where it comes from."""
        try:
            yield
        except Exception as error:
            self._alerts.step = f"{planned.title}, in line {planned.line} of {self._plan.file}"
            if isinstance(error, ProfilerError):
                error.args = (self._in_file(planned, str(error)),)
            raise

    def _in_file(self, planned: Planned, text: str) -> str:
        return f"{self._plan.file}:{planned.line}: {text}"


def _lasting(rows: "DataFrame") -> "DataFrame":
    from spark_profiler.engine.failures import explained
    from spark_profiler.sources.source import source_of

    if (snapshot := source_of(rows)).is_lasting:
        return rows
    with explained(snapshot.source):
        return snapshot.copied(None, is_returned=True).handed_out()


def _named(planned: Planned, outputs: dict[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Rows go by the job's name for them. Those that are known to stay as they are need no copy in the next step."""
    from spark_profiler.sources.source import source_of

    if isinstance(planned.step, steps.Read):
        return outputs
    is_held = not isinstance(planned.step, steps.View) or all(source_of(rows).is_lasting for rows in inputs.values())
    names = {output.name: name for name, output in reversed(list(planned.outputs))}

    def named(key: str, rows: "DataFrame") -> "DataFrame":
        source = SourceInfo(TableName(names[key]), "dataframe")
        return source_of(rows)._replace(source=source, is_held=is_held).handed_out()

    return {key: named(key, value) if hasattr(value, "sparkSession") else value for key, value in outputs.items()}
