"""The types of the operations' fields. Some are only text in a job file, and take more from Python."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeAlias, TypeVar

from msgspec import Meta

from spark_profiler.model.fields import Place, Sql

T = TypeVar("T")


def about(text: str) -> Meta:
    """A field's help, for `--help`, the JSON schema of jobs and the reference."""
    return Meta(description=text)


Names = Sequence[str] | Mapping[str, str]
"""Columns, or each column's other name."""

if TYPE_CHECKING:
    from pyspark.sql import Column

    from spark_profiler.engine.files import PathLike
    from spark_profiler.model.columns import ColumnName
    from spark_profiler.results.knowledge import KnowledgeBase
    from spark_profiler.results.profile import Profile
    from spark_profiler.results.report import Shown
    from spark_profiler.results.verdict import Verdict
    from spark_profiler.sources.inputs import Input, SourceLike

    RowsInput: TypeAlias = SourceLike | Input
    ProfileInput: TypeAlias = Profile
    VerdictInput: TypeAlias = Verdict
    AnyInput: TypeAlias = RowsInput | Shown
    Branches: TypeAlias = Sequence[str] | Mapping[str, RowsInput]
    Location: TypeAlias = SourceLike
    Baseline: TypeAlias = SourceLike | Profile
    Filter: TypeAlias = str | Column
    File: TypeAlias = PathLike
    Folder: TypeAlias = PathLike
    KnowledgeFile: TypeAlias = PathLike | KnowledgeBase
    Constant: TypeAlias = object
    ColumnField: TypeAlias = ColumnName
else:
    # A job names the result of an earlier step, such as gate.good. `takes` says which kind that must be.
    RowsInput = Annotated[str, Meta(extra={"takes": "rows"})]
    ProfileInput = Annotated[str, Meta(extra={"takes": "profile"})]
    VerdictInput = Annotated[str, Meta(extra={"takes": "verdict"})]
    AnyInput = Annotated[str, Meta(extra={"takes": "any"})]
    Branches = Annotated[Sequence[str], Meta(min_length=1)]
    Location = Baseline = Folder = Place
    Filter = Sql
    File = KnowledgeFile = Constant = ColumnField = str

Rows = Annotated[RowsInput, about("The rows to work on.")]
Where = Annotated[Filter | None, about("A condition that picks the rows.")]
Masked = Annotated[
    Sequence[ColumnField], about("A column whose values stay out of all reports and errors, or * for all.")
]


class Named(NamedTuple):
    """A superset that is the result of a job's step. Any other is a path or a table, as in a file of rules."""

    name: str


def listed(items: str | Sequence[T] | None) -> Sequence[str | T]:
    """The API takes one name where a list of one is meant."""
    return [items] if isinstance(items, str) else items or ()


def mapped(names: str | Names) -> dict[str, str]:
    """A column without another name keeps its own."""
    return dict(names) if isinstance(names, Mapping) else {name: name for name in listed(names)}
