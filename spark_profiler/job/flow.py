"""How a job's steps hang together: which earlier results and verdicts each one takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spark_profiler.checks.rules.base import with_names
from spark_profiler.formats.typed.reader import advice
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.batches import ProfileBatchOperation
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.operations.transforms import SplitOperation
from spark_profiler.operations.write import WriteOperation

Step = Operation[Any]


@dataclass(eq=False)
class PlannedStep:
    """A step, linked to the others.

    `given` are the settings that the file has for it. `inputs` has the outputs that each name may stand for, the latest
    first. `lineage` has the steps that its result comes from. `used` are those of its outputs that a later step takes.
    """

    step: Step
    line: int
    given: frozenset[str] = frozenset()
    inputs: dict[str, list["Output"]] = field(default_factory=dict)
    conditions: list["GateCondition"] = field(default_factory=list)
    lineage: set["PlannedStep"] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    is_attached: bool = False

    @property
    def title(self) -> str:
        step = self.step
        return f"{step.call()} {step.name or (step.to if isinstance(step, WriteOperation) else '')}".rstrip()

    @property
    def makers(self) -> set["PlannedStep"]:
        """The steps whose results it may take."""
        return {output.maker for outputs in self.inputs.values() for output in outputs}

    @property
    def outputs(self) -> Iterator[tuple[str, "Output"]]:
        """Under each of their names."""
        step = self.step
        for number, name in enumerate(step.output_names()):
            if number == 0 and not isinstance(step, SplitOperation):
                yield step.name, Output(self, name)
            if name:
                yield f"{step.name}.{name}", Output(self, name)


class Output(NamedTuple):
    maker: PlannedStep
    name: str

    @property
    def kind(self) -> str:
        return "rows" if self.name else self.maker.step.gives

    @property
    def is_about_faults(self) -> bool:
        return isinstance(self.maker.step, CheckOperation) and self.name in ("", "quarantine")


class GateCondition(NamedTuple):
    """That a gate, or one of its rules, has `passed`, `failed`, or either: `done`."""

    text: str
    gate: PlannedStep
    rule: str
    state: str


class Names:
    """What each name stands for, at one place in a job."""

    def __init__(self) -> None:
        self._outputs: dict[str, list[Output]] = {}
        self.unread: set[str] = set()  # of steps with faults, so that one fault is not reported again at each use

    def __contains__(self, name: object) -> bool:
        return name in self._outputs

    def __getitem__(self, name: str) -> list[Output]:
        if name not in self._outputs and name.partition(".")[0] not in self.unread:
            hint = advice(name, self._outputs) if self._outputs and "/" not in name else "read it in a step of its own"
            raise RequestError(f"no earlier step gives {name!r}; {hint}.")
        return self._outputs.get(name, [])

    def link(self, planned: PlannedStep, name: str, wanted: ResultKind) -> None:
        step, outputs = planned.step, self[name]
        if outputs and wanted not in (outputs[0].kind, "any"):
            raise RequestError(f"{name} is {_a(outputs[0].kind)}, and this takes {_a(wanted)}; name another result.")
        planned.inputs[name] = outputs
        for output in outputs:
            planned.lineage |= {output.maker, *output.maker.lineage}
            # An attachment is made even after a failed gate, which a batch that joins a history must not be.
            only_reads = not isinstance(output.maker.step, ProfileBatchOperation)
            output.maker.is_attached |= wanted == "profile" and step.enabled and only_reads
        if outputs and step.enabled:  # an earlier one is taken only now and then, which would not keep its errors
            outputs[0].maker.used.add(outputs[0].name)

    def add_condition(self, planned: PlannedStep, text: str) -> None:
        if not (found := re.fullmatch(r"([^.]+)(?:\.(.+))?\.(passed|failed|done)", text.strip(), re.IGNORECASE)):
            raise RequestError(f"when {text!r} is not understood; write GATE.passed, GATE.failed or GATE.RULE.failed.")
        name, rule, state = found.groups("")
        for gate, _ in self[name]:
            if not isinstance(gate.step, CheckOperation):
                raise RequestError(f"when {text}: {name} is no check; name one.")
            rules = [one.name for one in with_names(gate.step.chosen_rules)]
            if rule and rules and rule not in rules:
                raise RequestError(f"{name} has no rule {rule!r}; {advice(rule, rules)}.")
            planned.conditions.append(GateCondition(text, gate, rule, state.lower()))

    def bind(self, planned: PlannedStep) -> None:
        """Where a step's own condition skips it, its name keeps the earlier result, as after an `if`."""
        step = planned.step
        if not step.output_names():
            return
        if not step.name:
            raise RequestError(f"{step.call()} needs a name, by which later steps take its result; add one.")
        earlier = {name: old for name, old in self._outputs.items() if name.partition(".")[0] == step.name}
        kinds = {Output(one, "").kind for one in (planned, *(old[0].maker for old in earlier.values()))}
        if earlier and (len(kinds) > 1 or "verdict" in kinds):
            raise RequestError(f"{step.name} names an earlier result that this cannot replace; choose another name.")
        if step.enabled and not step.when:
            self._outputs = {name: old for name, old in self._outputs.items() if name not in earlier}
        for name, output in planned.outputs:
            self._outputs[name] = [output, *self._outputs.get(name, ())]


def _a(kind: str) -> str:
    return {"rows": "rows", "findings": "findings", "explanation": "an explanation"}.get(kind, f"a {kind}")
