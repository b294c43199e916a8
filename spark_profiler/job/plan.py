"""A job file, read and checked whole without Spark."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec.structs import replace

from spark_profiler.api.loading import is_file
from spark_profiler.engine.databases import is_database, without_secrets
from spark_profiler.engine.files import PathLike, folder_of, read_file
from spark_profiler.engine.withholding import withholding
from spark_profiler.formats.rules import check_format
from spark_profiler.formats.typed.reader import Reader, line_of, unknown_setting
from spark_profiler.formats.yaml import read_yaml, word_of
from spark_profiler.job import steps
from spark_profiler.job.alerts import Alerts
from spark_profiler.job.calls import Attempt, Named, inputs_of, outside_supersets, rehearse
from spark_profiler.job.flow import Names, Planned
from spark_profiler.job.outputs import Target
from spark_profiler.job.params import read_params
from spark_profiler.job.steps import FORMAT, Step
from spark_profiler.model.errors import RequestError, UsageError
from spark_profiler.results.profile import load
from spark_profiler.results.rules import Rules
from spark_profiler.sinks.marks import Inputs
from spark_profiler.sinks.places import overlaps
from spark_profiler.sources.locate import is_table_name, needs_delta
from spark_profiler.sources.options import ReadOptions

_MOST_STEPS = 1_000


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
        alerts: Alerts | None = None,
    ) -> None:
        self.file, self.run_id, self._is_local, self._here = os.fspath(path), run_id, is_local, folder_of(path)
        self.steps: list[Planned] = []
        self.sources: list[str] = []
        self.targets: list[Target] = []
        self.needs_delta: list[bool | None] = []
        self._names, self._last_unread = Names(), 0
        self._incomplete: set[Planned] = set()  # Their rules or requests could not be read.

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

        for key in (top[word] for word in top.keys() - steps.Job.__struct_fields__):
            fault = unknown_setting("a job", key, tree[key], steps.Job.__struct_fields__)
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
        return any(getattr(planned.step, "mask", None) for planned in self.steps)

    def is_judged_and_passed_on(self, planned: Planned) -> bool:
        """Whether its rows may change, and must not: a gate judges them, and another step takes them as they are."""
        if not isinstance(planned.step, steps.View):
            return False
        calls = {
            other.step.call
            for other in self.steps
            for name in other.step.flowing
            if other.step.enabled and any(output.maker is planned for output in other.inputs[name])
        }
        return "check" in calls and bool(calls - {"check", "profile"})

    def attempt(self, planned: Planned, found: Mapping[Planned, Inputs] | None = None) -> Attempt:
        """`found` has what the steps so far took from outside the job, such as the fingerprint of a source."""
        step = planned.step
        keeps_rows = not isinstance(step, steps.Check) or bool(planned.used - {""})
        if not (self.run_id and found is not None and isinstance(step, steps.Write)):
            return Attempt(self.name, self.run_id, None, keeps_rows)
        lines, legacy_lines = [repr([step.source, *step.key])], []
        for one in (one for one in self.steps if one in planned.lineage):
            outside = found.get(one, Inputs("", ""))
            arguments = "" if isinstance(one.step, steps.Read) else repr(one.step.arguments | {"timeout": None})
            lines += [one.step.call, arguments, outside.text]
            legacy_lines.append(arguments or outside.legacy_text)
        # A retry may run from another checkout.
        texts = ("\n".join(each).replace(self._here, "${here}") for each in (lines, legacy_lines))
        return Attempt(self.name, self.run_id, Inputs(*texts), keeps_rows)

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._reader.fault(line, error)

    def _add(self, node: Any, line: int) -> None:
        if (step := self._reader.read(node, Step, line, "the step")) is None:
            settings = node.items() if isinstance(node, Mapping) else ()
            self._names.unread.update(str(value) for key, value in settings if word_of(key) == "name")
            self._last_unread = line
            return
        planned = Planned(step, line)
        try:
            planned.step = self._with_files(step)
        except UsageError as error:
            self._reader.fault(line, error)
            self._incomplete.add(planned)
        for name in inputs_of(planned.step):
            with self._at(line):
                self._names.link(planned, name)
        for text in step.when:
            with self._at(line):
                self._names.add_condition(planned, text)
        with self._at(line):
            self._names.bind(planned)
        self.steps.append(planned)

    def _with_files(self, step: Step) -> Step:
        """With the rules or requests of its file. A superset that is named like a result is that result."""
        if not isinstance(step, steps.Check | steps.Profile):
            return step
        kind = "rules" if isinstance(step, steps.Check) else "requests"
        asked, file = getattr(step, kind), getattr(step, f"{kind}_file")
        for superset in (getattr(one, "superset", None) for one in asked or ()):
            if superset and is_table_name(superset):
                self._names[superset]  # in the job itself, a plain name must be a step's
        if file:
            saved = Rules.load(file, self._params) if kind == "rules" else load(file).requests
            asked = [*saved, *(asked or ())]
        if asked is None and kind == "rules":
            raise RequestError("check needs rules or rules_file; add one.")
        linked = asked and [
            replace(one, superset=Named(one.superset)) if getattr(one, "superset", None) in self._names else one
            for one in asked
        ]
        return replace(step, **{kind: linked, f"{kind}_file": None})

    def _check(self, planned: Planned) -> None:
        """In the steps' order, so that each is held against those before it."""
        match step := planned.step:
            case steps.Read():
                if is_database(step.source):
                    without_secrets(step.source)
                self._check_source(step.source, ReadOptions.parse(msgspec.to_builtins(step.options or {})), step)
            case steps.Write() if planned.inputs.get(step.source):
                target, earlier = Target.of(planned, step, self.attempt(planned)), list(self.targets)
                self.targets.append(target)
                self.needs_delta.append(not is_file(step.to))
                target.check(self.sources, earlier)
            case steps.Notify() if not (step.email or step.webhook):
                raise RequestError("notify needs an email or a webhook; add one.")
            case steps.Write() | steps.Notify():
                pass
            case _:
                rehearse(step, self.attempt(planned))
                self.needs_delta.append(None)  # a reference table or an index may be Delta
                for superset in outside_supersets(step):
                    self._check_source(superset, ReadOptions(), step)
                self._check_kept(planned)

    def _check_source(self, source: str, options: ReadOptions, step: Step) -> None:
        self.sources.append(source)
        is_made_here = any(overlaps(source, target.step.to) for target in self.targets)
        if not is_made_here:
            self.needs_delta.append(needs_delta(source, options, self._is_local and not step.when))

    def _check_kept(self, planned: Planned) -> None:
        step, errors = planned.step, planned.step.output_names[-1]
        casts = step.casts if isinstance(step, steps.Convert) else ()
        settings = ("on_error", "on_truncation", "on_null", "no_match", "on_conflict")
        redirects = any(getattr(one, name, None) == "redirect" for one in (step, *casts) for name in settings)
        if redirects and errors not in planned.used and self._last_unread < planned.line:  # which may use them
            raise RequestError(
                f"the redirected rows would be lost; write {step.name}.{errors} before its name is reused."
            )
