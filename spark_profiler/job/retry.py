"""What a job with a run id does so that its retry neither skips a changed load nor doubles one."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from spark_profiler.api.loading import read
from spark_profiler.formats.knowledge import write_knowledge
from spark_profiler.job import steps
from spark_profiler.job.calls import Attempt, outside_supersets
from spark_profiler.job.flow import Planned
from spark_profiler.job.outputs import Target
from spark_profiler.job.plan import JobPlan
from spark_profiler.job.steps import Step
from spark_profiler.model.errors import OutputError
from spark_profiler.model.loads import Written
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.sinks.marks import Inputs
from spark_profiler.sinks.places import is_same_place, overlaps
from spark_profiler.sources.opening import Wanted, opened
from spark_profiler.sources.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SKIPPED = Inputs("skipped", legacy_text="")


class Retry:
    """Gathers what each write is made from besides the job's text: the rows of sources, supersets and reference
    tables, the knowledge bases, and the branches that were taken. Without a run id it does nothing.
    """

    def __init__(self, plan: JobPlan, spark: "SparkSession") -> None:
        self._plan, self._spark = plan, spark
        self._unchecked = list(plan.targets) if plan.run_id else []
        self._feeding = {planned for target in self._unchecked for planned in target.planned.lineage}
        self._found: dict[Planned, Inputs] = {}
        self._written: list[str] = []

    def prepared(self, planned: Planned) -> Step:
        """The step that is about to run, reading what the first attempt read."""
        if not self._plan.run_id:
            return planned.step
        for target in [one for one in self._unchecked if one.planned is planned]:
            self.check(target)
        step = self._rewound(planned)
        if planned in self._feeding and not isinstance(step, steps.Read):
            # Before the step reads them: if they change in between, a retry is then not skipped.
            self._found[planned] = Inputs("\n".join(_outside_inputs(step)), legacy_text="")
        return step

    def attempt(self, planned: Planned, inputs: Mapping[str, Any]) -> Attempt:
        """A baseline changes no rows, so it counts only for the write of the verdict itself."""
        attempt, step = self._plan.attempt(planned, self._found), planned.step
        if not (attempt.inputs and isinstance(step, steps.Write)):
            return attempt
        source = planned.inputs[step.source][0]
        if source.kind != "verdict" or not (baseline := getattr(source.maker.step, "baseline", None)):
            return attempt
        # A baseline that the job itself renews differs in each retry, and so do the figures.
        is_renewed = any(overlaps(baseline, target.step.to) for target in self._plan.targets)
        outcomes = [(one.passed, "" if is_renewed else one.found) for one in inputs[step.source]]
        return attempt._replace(inputs=attempt.inputs._replace(text=f"{attempt.inputs.text}\n{outcomes}"))

    def note_result(self, planned: Planned, result: Any) -> None:
        from spark_profiler.engine.failures import explained
        from spark_profiler.sinks.fingerprints import fingerprint

        if isinstance(planned.step, steps.Read) and planned in self._feeding:
            with explained(planned.title):
                self._found[planned] = fingerprint(result)
        elif isinstance(result, Written) and not result.skipped:
            self._written.append(result.location)

    def note_skipped(self, planned: Planned) -> None:
        if _is_open(planned.step):
            self._found[planned] = _SKIPPED

    def newly_known(self) -> list[Target]:
        """The writes that are not yet checked, and of whose inputs all is known by now."""
        return [
            target
            for target in self._unchecked
            if all(one in self._found for one in target.planned.lineage if _is_open(one.step))
        ]

    def check(self, target: Target) -> None:
        """Refuse a write that an earlier attempt made from other inputs, unless it can simply be made again."""
        self._unchecked.remove(target)
        planned, to = target.planned, target.step.to
        is_due = Target.of(planned, target.step, self._plan.attempt(planned, self._found)).check_on(self._spark)
        reads = (one.step for one in planned.lineage if isinstance(one.step, steps.Read))
        # A table that is rewritten from its own rows is added to, in effect, and that cannot be taken back.
        is_cumulative = any(_is_latest(step) and is_same_place(step.source, to) for step in reads)
        if is_due and is_cumulative and target.earlier_versions(self._spark):
            raise OutputError(
                f"The run {self._plan.run_id!r} rewrote {to} from its own rows and other inputs, so this is no retry;"
                " use a new run id."
            )

    def _rewound(self, planned: Planned) -> Step:
        step = planned.step
        if isinstance(step, steps.Read) and _is_latest(step):
            version = self._version_before_run(step.source, planned)
            if version is not None:
                return replace(step, options=replace(step.options or ReadOptions(), version=version))
        if isinstance(step, steps.Check):
            rules = [
                replace(rule, superset=self._as_before_run(rule.superset, planned))
                if hasattr(rule, "superset")
                else rule
                for rule in step.rules or ()
            ]
            return replace(step, rules=rules, baseline=self._as_before_run(step.baseline, planned))
        return step

    def _as_before_run(self, source: object, planned: Planned) -> Any:
        if not isinstance(source, str) or (version := self._version_before_run(source, planned)) is None:
            return source
        return read(source, version=version)

    def _version_before_run(self, source: str, planned: Planned) -> int | None:
        """Of a Delta table that a later step wrote in an earlier attempt, and so holds this very load already."""
        if any(is_same_place(source, location) for location in self._written):
            return None
        later = self._plan.steps[self._plan.steps.index(planned) + 1 :]
        writing = (one for one in self._plan.targets if one.planned in later and is_same_place(source, one.step.to))
        first = min((version for target in writing for version in target.earlier_versions(self._spark)), default=0)
        return first - 1 if first else None


def _is_latest(step: steps.Read) -> bool:
    return not step.options or (step.options.version is None and not step.options.timestamp)


def _is_open(step: Step) -> bool:
    """Whether its part in a write is known only once its turn has come."""
    is_optional = bool(step.when) or not step.enabled
    return is_optional or isinstance(step, steps.Read) or bool(getattr(step, "kb", None) or outside_supersets(step))


def _outside_inputs(step: Step) -> Iterator[str]:
    """What it reads by itself, and not from an earlier step."""
    from spark_profiler.sinks.fingerprints import fingerprint

    tables = [Wanted(superset, {}) for superset in outside_supersets(step)]
    if path := getattr(step, "kb", None):
        kb = KnowledgeBase.load(path)
        yield write_knowledge(kb.knowledge)
        used = (getattr(step, "domains", None) or {}).values() or [domain.name for domain in kb.domains]
        tables += kb.references(used).values()
    for table in tables:
        with opened([table._replace(as_text=["*"])]) as ((snapshot,), _):
            yield fingerprint(snapshot.frame).text
