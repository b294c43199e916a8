"""The steps of a job file. Each is a call of the public function of its name, with that function's arguments.

An argument that is None was not given, and has the function's own default.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import fields

from spark_profiler.model.channels import Channel, Email, Webhook
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import Place, Sql
from spark_profiler.model.loads import Mode
from spark_profiler.model.matches import Match, Survivor
from spark_profiler.model.requests import Ignored, Request, Share
from spark_profiler.model.rules import Rule
from spark_profiler.model.steps import Cast, Disposition, OnConflict
from spark_profiler.sources.options import ReadOptions

FORMAT = 1

Result = Annotated[str, Meta(description="The name of an earlier step, or of one of its outputs, such as gate.good.")]
Names = Sequence[str] | Mapping[str, str]
Percent = Annotated[float, Meta(ge=0, le=100)]


class BaseStep(Struct, frozen=True, kw_only=True, tag_field="call", forbid_unknown_fields=True):
    """`name` is what later steps call the result. All the conditions in `when` must hold, such as gate.failed."""

    outputs: ClassVar[tuple[str, ...]] = ("",)
    """What follows the name in each output's. The first is also known by the name alone."""

    name: str = ""
    when: Sequence[str] = ()
    enabled: bool = True

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w -]*", self.name):
            raise RequestError("The name has other characters than letters, digits, _, - and spaces.")

    @property
    def call(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def arguments(self) -> dict[str, Any]:
        given = (
            (one.name, getattr(self, one.name)) for one in fields(self) if one.name not in BaseStep.__struct_fields__
        )
        return {name: value for name, value in given if value is not None}

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.outputs

    @property
    def flowing(self) -> list[str]:
        """The inputs that its result is made of, unlike a reference."""
        own = (getattr(self, name) for name in ("source", "groups", "verdict") if hasattr(self, name))
        return [] if isinstance(self, Read) else [*own, *getattr(self, "branches", ())]


class Read(BaseStep, frozen=True, tag="read"):
    """A table, a path or a JDBC URL, as it is when this step runs."""

    source: Place
    where: Sql | None = None
    options: ReadOptions | None = None


class Profile(BaseStep, frozen=True, tag="profile"):
    """A profile of any step's rows. `requests_file` is a saved profile or an SSIS package."""

    source: Result
    requests: Sequence[Request] | None = None
    requests_file: str | None = None
    where: Sql | None = None
    by: Sequence[str] | None = None
    exact: bool | None = None
    mask: Sequence[str] | None = None
    mergeable: bool | None = None
    timeout: float | None = None


class Check(BaseStep, frozen=True, tag="check"):
    """A gate. If it fails, the job ends with status 1, and runs only the steps that deal with that."""

    outputs = ("", "good", "quarantine", "rows")

    source: Result
    rules: Sequence[Rule] | None = None
    rules_file: str | None = None
    where: Sql | None = None
    baseline: Place | None = None
    mask: Sequence[str] | None = None
    timeout: float | None = None


class Notify(BaseStep, frozen=True, tag="notify"):
    """Tells of a failed gate, and of any error in the job. An attached `profile` holds data values."""

    outputs = ()

    verdict: Result
    email: Email | None = None
    webhook: Webhook | None = None
    profile: Result | None = None
    always: bool | None = None

    @property
    def channels(self) -> list[Channel]:
        return [channel for channel in (self.email, self.webhook) if channel]


class Write(BaseStep, frozen=True, tag="write"):
    """Writes rows, a profile or a verdict, whole or not at all."""

    outputs = ()

    source: Result
    to: str
    mode: Mode = "create"
    key: Sequence[str] = ()
    partition_by: Sequence[str] = ()
    guard_formulas: bool | None = None


class Convert(BaseStep, frozen=True, tag="convert"):
    """Converts columns to other types."""

    outputs = ("rows", "errors")

    source: Result
    casts: Mapping[str, str] | Sequence[Cast]
    locale: str | None = None
    on_error: Disposition | None = None
    on_truncation: Disposition | None = None


class Derive(BaseStep, frozen=True, tag="derive"):
    """Adds or replaces columns with SQL expressions."""

    outputs = ("rows", "errors")

    source: Result
    columns: Mapping[str, Sql]
    drop: Sequence[str] | None = None
    on_error: Disposition | None = None


class Split(BaseStep, frozen=True, tag="split"):
    """Sends each row to the output of its first true condition."""

    source: Result
    conditions: Mapping[str, Sql]
    default: str = "default"
    on_null: Disposition | None = None
    on_error: Disposition | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if {"", "errors"} & {*self.conditions, self.default}:
            raise RequestError("errors names the error output; give each branch another name.")

    @property
    def output_names(self) -> tuple[str, ...]:
        return (*self.conditions, self.default, "errors")


class ExactLookup(BaseStep, frozen=True, tag="exact_lookup"):
    """Gives each row the columns of one reference row with equal values."""

    outputs = ("matched", "unmatched")

    source: Result
    reference: Result
    on: Names
    select: Names | None = None
    no_match: Disposition | None = None
    ignore: Ignored | None = None
    prefer: str | None = None
    on_conflict: OnConflict | None = None


class LookedUp(Struct, frozen=True, forbid_unknown_fields=True):
    """A default from a reference's column."""

    reference: Result
    on: Names
    column: str | None = None
    otherwise: str | None = None
    ignore: Ignored = ()


class FillNulls(BaseStep, frozen=True, tag="fill_nulls"):
    """Replaces NULLs with constants, or with values that are looked up."""

    source: Result
    defaults: Mapping[str, str | LookedUp]
    blanks: bool | None = None


class Union(BaseStep, frozen=True, tag="union"):
    """All rows of all `branches`, with columns matched by name."""

    branches: Annotated[Sequence[Result], Meta(min_length=1)]
    label: str | None = None


class FuzzyLookup(BaseStep, frozen=True, tag="fuzzy_lookup"):
    """Gives each row its most similar rows of a reference."""

    source: Result
    reference: Result
    on: Sequence[str | Match]
    select: Names | None = None
    threshold: Share | Literal["auto"] | None = None
    max_matches: int | None = None
    index: str | None = None
    stand_ins: Sequence[str] | None = None
    detect_stand_ins: bool | None = None
    delimiters: str | None = None
    exhaustive: bool | None = None
    timeout: float | None = None


class FuzzyGroup(BaseStep, frozen=True, tag="fuzzy_group"):
    """Finds the rows that are duplicates of one another."""

    source: Result
    on: Sequence[str | Match]
    threshold: Share | Literal["auto"] | None = None
    key: str | None = None
    stand_ins: Sequence[str] | None = None
    detect_stand_ins: bool | None = None
    delimiters: str | None = None
    exhaustive: bool | None = None
    timeout: float | None = None


class Deduplicate(BaseStep, frozen=True, tag="deduplicate"):
    """One row for each group of a fuzzy_group."""

    groups: Result
    rules: Mapping[str, Survivor] | None = None
    latest_by: str | None = None
    stand_ins: Sequence[str] | None = None
    detect_stand_ins: bool | None = None


class Cleanse(BaseStep, frozen=True, tag="cleanse"):
    """Cleanses columns by the knowledge base in the file `kb`. A composite domain's columns are parted by commas."""

    source: Result
    kb: str
    domains: Mapping[str, str]
    min_correction: Share | None = None
    min_suggestion: Share | None = None
    standardize: bool | None = None
    aliases: Mapping[str, str] | None = None
    strict: bool | None = None
    timeout: float | None = None


class Dependency(Struct, frozen=True, forbid_unknown_fields=True):
    """It is known to hold."""

    determinant: Sequence[str]
    dependent: str


class Repair(BaseStep, frozen=True, tag="repair"):
    """Mends the cells that the rest of the table shows to be wrong."""

    outputs = ("table", "changes")

    source: Result
    key: Sequence[str] | None = None
    dependencies: Sequence[Dependency] | None = None
    kb: str | None = None
    domains: Mapping[str, str] | None = None
    discover: bool | None = None
    columns: Sequence[str] | None = None
    max_size: int | None = None
    fill: bool | None = None
    min_confidence: Share | None = None
    timeout: float | None = None


class Sample(BaseStep, frozen=True, kw_only=True):
    """Without a `seed`, a run id gives one, so that a retry draws the same rows."""

    outputs = ("selected", "unselected")

    source: Result
    seed: int | None = None
    strata: Sequence[str] | None = None
    key: Sequence[str] | None = None
    timeout: float | None = None


class SampleRows(Sample, frozen=True, tag="sample_rows"):
    """Exactly `n` rows."""

    n: int
    per_stratum: bool | None = None


class SamplePercent(Sample, frozen=True, tag="sample_percent"):
    """Each row with a chance of `percent` in 100."""

    percent: Percent


View = Read | Union | Deduplicate
"""The steps that may copy nothing, so that their rows change when the files behind them do."""

Gating = Read | Profile | Check | Notify | Write
Everyday = Convert | Derive | Split | ExactLookup | FillNulls | Union
Step = Gating | Everyday | FuzzyLookup | FuzzyGroup | Deduplicate | Cleanse | Repair | SampleRows | SamplePercent


class Job(Struct, frozen=True, forbid_unknown_fields=True):
    """A job for spark-profiler run. `params` has each parameter's default, or nothing if it must be given."""

    steps: Annotated[Sequence[Step], Meta(min_length=1)]
    name: str = ""
    params: Mapping[str, str | None] = field(default_factory=dict)
    format: int = FORMAT
