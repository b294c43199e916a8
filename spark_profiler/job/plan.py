"""A job file, read and checked whole without Spark."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any

from msgspec.structs import asdict, replace

from spark_profiler.checks.rule_files import check_format
from spark_profiler.engine.files import PathLike, folder_of, read_file
from spark_profiler.engine.jars import DELTA, NO_JARS, Jars
from spark_profiler.engine.withholding import withholding
from spark_profiler.formats.typed.reader import Reader, is_null, line_of, unknown_setting
from spark_profiler.formats.yaml import read_yaml, word_of
from spark_profiler.job.alerts import JobAlerts
from spark_profiler.job.file import FORMAT, Job
from spark_profiler.job.flow import Names, PlannedStep, Step
from spark_profiler.job.outputs import PlannedWrite
from spark_profiler.job.params import read_params
from spark_profiler.model.errors import RequestError, UsageError
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.fields import Named
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.registry import AnyOperation
from spark_profiler.operations.supersets import Asked, superset_of, with_supersets
from spark_profiler.operations.transforms import SplitOperation
from spark_profiler.operations.write import IdempotentWrite, WriteOperation
from spark_profiler.results.profile import load
from spark_profiler.results.rules import Rules
from spark_profiler.sinks.places import overlaps
from spark_profiler.sinks.retries.keys import Fingerprint
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.locate import is_table_name
from spark_profiler.sources.opening import required_jars

_MOST_STEPS = 1_000
# Rules gained these fields after the first marks were stored, so they count only where one of them is set.
_LATER_RULE_FIELDS = ", where=None, description='', owner='', tags=()"


class JobPlan:
    """`is_local` says that a path with no scheme is on this machine, and can be looked at now.

    `alerts` learns the job's channels before any fault is raised, since a missing source is one of those.
    """

    def __init__(
        self,
        path: PathLike,
        params: Mapping[str, object],
        run_id: str | None,
        is_local: bool,
        alerts: JobAlerts | None = None,
    ) -> None:
        self.file, self.run_id, self._is_local, self._here = os.fspath(path), run_id, is_local, folder_of(path)
        self.steps: list[PlannedStep] = []
        self.sources: list[str] = []
        self.targets: list[PlannedWrite] = []
        self.jars = NO_JARS
        self._names, self._last_unread = Names(), 0
        self._incomplete: set[PlannedStep] = set()  # Their rules or requests could not be read.

        tree = read_yaml(read_file(path), self.file)
        check_format(tree, self.file, FORMAT)
        top = {word_of(key): key for key in tree} if isinstance(tree, Mapping) else {}
        nodes = tree[top["steps"]] if "steps" in top else None
        if not (isinstance(nodes, list) and any(nodes)):
            raise RequestError(f"{self.file} has no steps; write 'steps:', and under it '- call: read' and the others.")
        self._params = {"here": self._here, "run_id": run_id} if run_id else {"here": self._here}
        self._reader = Reader(self.file, self._params)
        read_params(tree, top.get("params"), params, self._params, self._reader)
        stem, name_key = PurePath(self.file).stem, top.get("name")
        self.name = self._reader.read(tree.get(name_key) or stem, str, line_of(tree, name_key, 1), "name") or stem
        if alerts:
            alerts.learn(self.name, nodes, Reader(self.file, self._params))
        if run_id is not None and not run_id.strip():
            raise RequestError("The run id is empty; give one, or leave it out.")
        if len(nodes) > _MOST_STEPS:
            raise RequestError(f"{self.file} has more than {_MOST_STEPS:,} steps; make several jobs of it.")
        self._reader.finish()  # a fault of a parameter would be reported again at each use

        for key in (top[word] for word in top.keys() - Job.__struct_fields__):
            fault = unknown_setting("a job", key, tree[key], Job.__struct_fields__)
            self._reader.fault(line_of(tree, key, 1), fault)
        for index, node in enumerate(nodes):
            if node is not None:
                self._add(node, line_of(nodes, index, 1))
        for planned in (one for one in self.steps if one.step.enabled and one not in self._incomplete):
            with self._at(planned.line), withholding(self.is_masked):
                self._check(planned)
        self._reader.finish()

    @cached_property
    def is_masked(self) -> bool:
        """Whether any step masks a column, whose values then pass through the others too."""
        return any(planned.step.masked() for planned in self.steps)

    def is_judged_and_passed_on(self, planned: PlannedStep) -> bool:
        """Whether its rows must not change: a gate judges them, and another step takes them as they are."""
        calls = {
            other.step.call()
            for other in self.steps
            for name in other.step.main_inputs()
            if other.step.enabled and any(output.maker is planned for output in other.inputs[name])
        }
        return "check" in calls and bool(calls - {"check", "profile"})

    def write_of(self, planned: PlannedStep, found: Mapping[PlannedStep, Fingerprint] | None = None) -> IdempotentWrite:
        """A write step with its retry mark. `found` has what the steps so far took from outside the job."""
        step = planned.step
        assert isinstance(step, WriteOperation)
        made_from = self._made_from(planned, step, found) if self.run_id and found is not None else None
        settings: dict[str, Any] = asdict(step) | {"name": f"{self.name}/{step.name or step.source}"}
        return IdempotentWrite(**settings, run_id=self.run_id, made_from=made_from)

    def _made_from(
        self, planned: PlannedStep, step: WriteOperation, found: Mapping[PlannedStep, Fingerprint]
    ) -> Fingerprint:
        lines, legacy_lines = [repr([step.source, *step.key])], []
        for one in (one for one in self.steps if one in planned.lineage):
            outside = found.get(one, Fingerprint("", ""))
            settings = "" if isinstance(one.step, ReadOperation) else _settings_text(one)
            lines += [one.step.call(), settings, outside.text]
            legacy_lines.append(settings or outside.legacy_text)
        # A retry may run from another checkout.
        return Fingerprint(*("\n".join(each).replace(self._here, "${here}") for each in (lines, legacy_lines)))

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._reader.fault(line, error)

    def _add(self, node: Any, line: int) -> None:
        step = self._reader.read(node, AnyOperation, line, "the step")
        if step is not None and (fault := _naming_fault(step)):
            self._reader.fault(line, fault)
            step = None
        if step is None:
            settings = node.items() if isinstance(node, Mapping) else ()
            self._names.unread.update(str(value) for key, value in settings if word_of(key) == "name")
            self._last_unread = line
            return
        planned = PlannedStep(step, line, _given_settings(node, step))
        try:
            planned.step = self._with_files(step)
        except UsageError as error:
            self._reader.fault(line, error)
            self._incomplete.add(planned)
        for name, kind in dict.fromkeys(planned.step.inputs()):
            with self._at(line):
                self._names.link(planned, name, kind)
        for text in step.when:
            with self._at(line):
                self._names.add_condition(planned, text)
        with self._at(line):
            self._names.bind(planned)
        self.steps.append(planned)

    def _with_files(self, step: Step) -> Step:
        """With the rules or requests of its file."""
        if isinstance(step, CheckOperation):
            if step.rules is None and not step.rules_file:
                raise RequestError("check needs rules or rules_file; add one.")
            saved = Rules.load(step.rules_file, self._params).of_one_table() if step.rules_file else ()
            return replace(step, rules=self._linked(saved, step.rules or ()), rules_file=None)
        if isinstance(step, ProfileOperation) and (step.requests or step.requests_file):
            requests = load(step.requests_file).requests if step.requests_file else ()
            return replace(step, requests=self._linked(requests, step.requests or ()), requests_file=None)
        return step

    def _linked(self, saved: Sequence[Asked], own: Sequence[Asked]) -> list[Asked]:
        """A superset that is named like a result is that result."""
        for superset in map(superset_of, own):
            if superset and is_table_name(superset):
                self._names[superset]  # In the job itself, a plain name must be a step's.
        return with_supersets(
            list(saved) + list(own), lambda superset: Named(superset) if superset in self._names else superset
        )

    def _check(self, planned: PlannedStep) -> None:
        """In the steps' order, so that each is held against those before it."""
        step = planned.step
        step.validate()
        if isinstance(step, WriteOperation) and planned.inputs.get(str(step.source)):
            target, earlier = PlannedWrite.of(planned, self.write_of(planned)), list(self.targets)
            self.targets.append(target)
            self.jars |= target.sink.jars
            target.check(self.sources, earlier)
        if step.output_names() and not isinstance(step, ReadOperation):
            self.jars |= Jars(optional=(DELTA,))  # A baseline or an index may be Delta.
        for table in step.outside_tables():
            self._check_source(table, step)
        # A later step that could not be read may be the one that takes them.
        if step.redirects() and step.output_names()[-1] not in planned.used and self._last_unread < planned.line:
            errors = f"{step.name}.{step.output_names()[-1]}"
            raise RequestError(f"the redirected rows would be lost; write {errors} before its name is reused.")

    def _check_source(self, table: Input, step: Step) -> None:
        source = str(table.source)
        self.sources.append(source)
        is_made_here = any(overlaps(source, target.step.to) for target in self.targets)
        if not is_made_here:
            self.jars |= required_jars([table], self._is_local and not step.when)


def _naming_fault(step: Step) -> str:
    if not re.fullmatch(r"[\w -]*", step.name):
        return "The name has other characters than letters, digits, _, - and spaces."
    if isinstance(step, SplitOperation) and {"", "errors"} & {*step.conditions, step.default}:
        return "errors names the error output; give each branch another name."
    return ""


def _given_settings(node: Mapping[Any, Any], step: Step) -> frozenset[str]:
    values = asdict(step)
    words = {word_of(key) for key in node if not is_null(node[key]) or isinstance(values.get(word_of(key)), list)}
    return frozenset(word.removesuffix("_file") for word in words)


def _settings_text(planned: PlannedStep) -> str:
    """Stored retry marks hold a hash of this text, so its form must not change.

    It has only what the file gives, in the order of the fields. So a new field or default leaves old marks valid.
    """
    named = (planned.given | {"default"}) - {"name", "when", "enabled", "timeout", "accept"}
    settings = {name: value for name, value in asdict(planned.step).items() if name in named and value is not None}
    return repr(settings | {"timeout": None}).replace(_LATER_RULE_FIELDS, "")
