"""A job file, read and checked whole without Spark."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec.structs import replace

from spark_profiler.api.loading import is_file
from spark_profiler.api.profile import load
from spark_profiler.api.rules import Rules
from spark_profiler.engine.files import PathLike, folder_of, read_file
from spark_profiler.engine.sources.databases import is_database, without_secrets
from spark_profiler.engine.sources.locate import is_table_name, needs_delta
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.formats.rules import check_format
from spark_profiler.formats.typed.reader import Reader, advice, line_of
from spark_profiler.formats.yaml import read_yaml, word_of
from spark_profiler.job import steps
from spark_profiler.job.calls import Attempt, Named, inputs_of, rehearse
from spark_profiler.job.flow import Names, Planned
from spark_profiler.job.outputs import Target, overlaps
from spark_profiler.job.params import read_params
from spark_profiler.job.steps import FORMAT, Step
from spark_profiler.model.errors import RequestError, UsageError


class JobPlan:
    """`is_local` says that a path with no scheme is on this machine, and can be looked at now."""

    def __init__(self, path: PathLike, params: Mapping[str, object], run_id: str | None, is_local: bool) -> None:
        if run_id is not None and not run_id.strip():
            raise RequestError("The run id is empty; give one, or leave it out.")
        self.file, self.run_id, self._is_local, self._here = os.fspath(path), run_id, is_local, folder_of(path)
        self.steps: list[Planned] = []
        self.sources: list[str] = []
        self.targets: list[Target] = []
        self.needs_delta: list[bool | None] = []
        self._names, self._last_unread = Names(), 0

        tree = read_yaml(read_file(path), self.file)
        check_format(tree, self.file, FORMAT)
        top = {word_of(key): key for key in tree} if isinstance(tree, Mapping) else {}
        nodes = tree[top["steps"]] if "steps" in top else None
        if not (isinstance(nodes, list) and any(nodes)):
            raise RequestError(f"{self.file} has no steps; write 'steps:', and under it '- call: read' and the others.")
        self._params = read_params(tree, top.get("params"), params, {"here": self._here}, run_id, self.file)
        self._reader = Reader(self.file, self._params)
        for word in top.keys() - steps.Job.__struct_fields__:
            known = advice(word, steps.Job.__struct_fields__)
            self._reader.fault(line_of(tree, top[word], 1), f"a job has no setting {top[word]!r:.60}; {known}")
        name = tree.get(top.get("name")) or PurePath(self.file).stem
        self.name = self._reader.read(name, str, line_of(tree, top.get("name"), 1), "name")
        for index, node in enumerate(nodes):
            if node is not None:
                self._add(node, line_of(nodes, index, 1))
        for planned in (one for one in self.steps if one.step.enabled):
            with self._at(planned.line):
                self._check(planned)
        self._reader.finish()

    def attempt(self, planned: Planned, fingerprints: Mapping[Planned, str] | None = None) -> Attempt:
        """`fingerprints` are those of the rows that the read steps so far gave."""
        keeps_rows = not isinstance(planned.step, steps.Check) or bool(planned.used - {""})
        if not (self.run_id and fingerprints is not None and isinstance(planned.step, steps.Write)):
            return Attempt(self.name, self.run_id, None, keeps_rows)
        inputs = (
            fingerprints.get(one, "")
            if isinstance(one.step, steps.Read)
            else repr(one.step.arguments | {"timeout": None})
            for one in self.steps
            if one in planned.lineage
        )
        # A retry may run from another checkout.
        return Attempt(self.name, self.run_id, "\n".join(inputs).replace(self._here, "${here}"), keeps_rows)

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
        with self._at(line):
            planned.step = self._with_files(step)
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
                for asked in (*(getattr(step, "rules", None) or ()), *(getattr(step, "requests", None) or ())):
                    if isinstance(superset := getattr(asked, "superset", None), str):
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
        settings = ("on_error", "on_truncation", "on_null", "no_match")
        redirects = any(getattr(one, name, None) == "redirect" for one in (step, *casts) for name in settings)
        if redirects and errors not in planned.used and self._last_unread < planned.line:  # which may use them
            raise RequestError(
                f"the redirected rows would be lost; write {step.name}.{errors} before its name is reused."
            )
