"""The top level of a job file. Its steps are the operations themselves."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct, field

from spark_profiler.operations.registry import AnyOperation

FORMAT = 1


class Job(Struct, frozen=True, forbid_unknown_fields=True):
    """A job for spark-profiler run. `params` has each parameter's default, or nothing if it must be given."""

    steps: Annotated[Sequence[AnyOperation], Meta(min_length=1)]
    name: str = ""
    params: Mapping[str, str | None] = field(default_factory=dict)
    format: int = FORMAT
