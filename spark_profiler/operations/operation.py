"""What all operations have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import msgspec.inspect as types
from msgspec.structs import asdict, replace

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.model.abstract import AbstractStruct
from spark_profiler.model.masks import Mask
from spark_profiler.operations.fields import about
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import start_run

T = TypeVar("T")

ResultKind = Literal["rows", "profile", "verdict", "findings", "explanation", "any"]


class Operation(
    AbstractStruct, Generic[T], frozen=True, kw_only=True, dict=True, tag_field="call", forbid_unknown_fields=True
):
    """An operation with its inputs and options. Its tag is the name of its public function, and its `call` in a job.

    A subclass declares its fields, each with its help, and writes `validate` and `execute`. Once it is listed in
    `registry.py`, it is a step of jobs and a command.
    """

    outputs: ClassVar[tuple[str, ...]] = ("",)
    """The names of the result's parts, in its order. The first is also known by the step's name alone."""

    gives: ClassVar[ResultKind] = "rows"
    """The kind of an output without a name. Those with one are rows."""

    copies_its_inputs: ClassVar[bool] = False
    """Whether its outputs read only copies of its own, so that a job may free the inputs as soon as it has run."""

    name: Annotated[str, about("What later steps call the result.")] = ""
    when: Annotated[Sequence[str], about("Conditions that must all hold, such as gate.failed.")] = ()
    enabled: Annotated[bool, about("False skips the step.")] = True
    timeout: Annotated[float | None, about("Cancel the work after this many seconds.")] = None

    @abstractmethod
    def validate(self) -> None:
        """Raise a `RequestError` for what is wrong whatever the inputs hold. It runs before Spark starts."""

    @abstractmethod
    def execute(self, run: Run) -> T:
        """Open the inputs, and do the work."""

    def perform(
        self, progress: Progress | None = None, scratch: PathLike | None = None, parent: Run | None = None
    ) -> T:
        """Validate it, and execute it in a run of its own. The API, the commands and jobs all come through here."""
        self.validate()
        check_limits(self.timeout, scratch)
        with start_run(self.tables(), self.timeout, progress, scratch, parent, self.masked()) as run:
            return self.execute(run)

    @classmethod
    def call(cls) -> str:
        return str(cls.__struct_config__.tag)

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        """Each input, and its kind. In a job, an input is a name until its step has run."""
        values = asdict(self)
        for name, kind in input_fields(type(self)).items():
            if values[name] is not None:
                yield values[name], kind

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        """With the results of a job's earlier steps in place of their names."""
        values = asdict(self)
        given = (name for name in input_fields(type(self)) if values[name] is not None)
        return replace(self, **{name: result_of(values[name]) for name in given})

    def main_inputs(self) -> list[Any]:
        """Those that the result is made of, unlike a reference. A failed gate stops what flows through them."""
        return [one for one, _ in self.inputs()][:1]

    def outside_tables(self) -> list[Input]:
        """The tables that it opens although no step of a job gave them, such as those of a knowledge base."""
        return []

    def outside_text(self) -> str | None:
        """The content of any other file that decides its result. A retry is refused if that has changed."""
        return None

    def tables(self) -> list[Input]:
        """All that it reads."""
        return [*(Input.of(one) for one, kind in self.inputs() if kind == "rows"), *self.outside_tables()]

    def masked(self) -> Mask:
        """The columns whose values it keeps out of its result and of errors."""
        return ()

    def redirects(self) -> bool:
        """Whether rows may go to its last output, which must then be written, or they would be lost."""
        return False

    def output_names(self) -> tuple[str, ...]:
        return self.outputs

    def outputs_of(self, result: Any) -> Mapping[str, Any]:
        """The parts of what `execute` returned, by name."""
        names = self.output_names()
        return dict(zip(names, result, strict=True)) if len(names) > 1 else dict.fromkeys(names, result)


@cache
def input_fields(operation: type[Operation[Any]]) -> dict[str, ResultKind]:
    """The fields that take the result of another step, and the kind of result that each takes."""
    described = types.type_info(operation)
    assert isinstance(described, types.StructType)
    kinds = {field.name: _kind_taken(field.type) for field in described.fields}
    return {name: kind for name, kind in kinds.items() if kind}


def _kind_taken(field: types.Type) -> ResultKind | None:
    if isinstance(field, types.Metadata):
        return (field.extra or {}).get("takes") or _kind_taken(field.type)
    if isinstance(field, types.UnionType):
        return next(filter(None, map(_kind_taken, field.types)), None)
    return None
