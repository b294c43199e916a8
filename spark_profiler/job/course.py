"""The course that a run takes: which steps its gates and conditions let through, and what they get."""

from collections.abc import Mapping
from typing import Any

from spark_profiler.job import steps
from spark_profiler.job.flow import Condition, Output, Planned


class Course:
    def __init__(self) -> None:
        self._made: dict[Planned, Mapping[str, Any]] = {}
        self._declined: set[Planned] = set()  # by their own conditions, so that their names keep the earlier results
        self._failed: list[Planned] = []
        self._handled: dict[Planned, set[Planned]] = {}

    def why_skipped(self, planned: Planned) -> str:
        """Empty if it is to run."""
        judged = [condition for condition in planned.conditions if condition.gate in self._made]
        unmet = [f"{condition.text} does not hold" for condition in judged if not self._holds(condition)]
        if unmet or not planned.step.enabled:
            self._declined.add(planned)
            return unmet[0] if unmet else "it is not enabled"
        needed = {name: self._output(planned, name) for name in planned.inputs}
        needed.pop(getattr(planned.step, "profile", None) or "", None)  # without its attachment, a message still goes
        absent = [name for name, output in needed.items() if not output]
        absent += (condition.gate.step.name for condition in planned.conditions if condition not in judged)
        self._handled[planned] = set() if absent else self._dealt_with(planned)
        if stopping := [gate for gate in self._failed if gate not in self._handled[planned]]:
            return f"{stopping[0].step.name} failed"
        return f"the step that gives {absent[0]} was skipped" if absent else ""

    def inputs(self, planned: Planned) -> dict[str, Any]:
        outputs = {name: self._output(planned, name) for name in planned.inputs}
        return {name: self._made[output.maker][output.name] for name, output in outputs.items() if output}

    def record(self, planned: Planned, outputs: Mapping[str, Any]) -> None:
        self._made[planned] = outputs
        if isinstance(planned.step, steps.Check) and not outputs[""].passed:
            self._failed.append(planned)

    def _output(self, planned: Planned, name: str) -> Output | None:
        """A step that a gate stopped leaves no earlier result in its place, since that was never meant to be used."""
        output = next((one for one in planned.inputs[name] if one.maker not in self._declined), None)
        return output if output and output.maker in self._made else None

    def _holds(self, condition: Condition) -> bool:
        verdict = self._made[condition.gate][""]
        passed = verdict[condition.rule].passed if condition.rule else verdict.passed
        return condition.state in ("done", "passed" if passed else "failed")

    def _dealt_with(self, planned: Planned) -> set[Planned]:
        """The gates whose failure does not stop it."""
        flowing = [output for name in planned.step.flowing if (output := self._output(planned, name))]
        is_report = isinstance(planned.step, steps.Write | steps.Notify) and flowing[0].is_about_faults
        if is_report or planned.is_attached:
            return set(self._failed)
        # All its rows must come from dealing with the failure, or a union would slip the good ones past the gate.
        by_input = [self._handled[one.maker] | ({one.maker} if one.is_about_faults else set()) for one in flowing]
        gates = set.intersection(*by_input) if by_input else set()
        for _, gate, rule, state in planned.conditions:
            gates |= self._handled[gate]
            if state != "passed" and (not rule or self._made[gate][""][rule].status == "failed"):
                gates.add(gate)
        return gates
