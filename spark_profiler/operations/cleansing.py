"""The operations `cleanse` and `repair`, and the discovery of knowledge."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypeAlias

from msgspec import Struct

from spark_profiler.engine.run import Run
from spark_profiler.formats.knowledge import write_knowledge
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import CleansingOptions, CompositeDomain, RepairOptions
from spark_profiler.model.requests import Proportion
from spark_profiler.model.searches import Dependency
from spark_profiler.model.sources import Stability
from spark_profiler.operations.fields import KnowledgeFile, Rows, about
from spark_profiler.operations.operation import Operation
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.profiling.analyzers.dependencies import FunctionalDependency
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.patterns import Pattern
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.results.rows import Repaired
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_rows, open_rows_to_return, open_source

DependencyLike = Dependency | FunctionalDependency | tuple[str | Sequence[str], str]


class KnownDependency(Struct, frozen=True, forbid_unknown_fields=True):
    """A functional dependency that is known to hold."""

    determinant: Sequence[str]
    dependent: str

    def __repr__(self) -> str:
        # Stored retry marks hold a hash of this text, so it must not change.
        return f"Dependency(determinant={self.determinant!r}, dependent={self.dependent!r})"


if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    Dependencies: TypeAlias = Sequence[KnownDependency | DependencyLike]
    DomainsByColumns: TypeAlias = Mapping[str, str] | Mapping[str | tuple[str, ...], str]
else:
    Dependencies = Sequence[KnownDependency]
    DomainsByColumns = Mapping[str, str]


class CleanseOperation(Operation["DataFrame"], frozen=True, tag="cleanse"):
    """Checks and corrects columns by a knowledge base."""

    source: Rows
    kb: Annotated[KnowledgeFile, about("The knowledge base.")]
    domains: Annotated[DomainsByColumns, about("A column and its domain. A composite one takes several, with commas.")]
    min_correction: Annotated[Proportion, about("The least confidence of a correction.")] = 0.8
    min_suggestion: Annotated[Proportion | None, about("The least confidence of a suggestion, by default 0.7.")] = None
    standardize: Annotated[bool, about("Apply the domains' output formats.")] = True
    aliases: Annotated[Mapping[str, str] | None, about("A column, and what the names of its outputs call it.")] = None
    strict: Annotated[bool, about("One New value makes a record New.")] = False

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return _load(self.kb)

    def validate(self) -> None:
        self._options()
        if not isinstance(self.domains, Mapping) or not self.domains:
            raise RequestError("domains needs each column's domain, as in {'month': 'Months'}.")
        self.outside_tables()

    def outside_tables(self) -> list[Input]:
        return list(self.knowledge.references(self.domains.values()).values())

    def outside_text(self) -> str:
        return write_knowledge(self.knowledge.knowledge)

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.cleansing.domains.columns import map_columns
        from spark_profiler.cleansing.domains.runner import cleanse

        kb, as_text, notated = self.knowledge, list[str](), list[str]()
        for columns, name in self.domains.items():
            domain = kb[name]
            if isinstance(domain, CompositeDomain) or domain.type == "string":
                as_text += [columns, *self._split(columns, name)] if isinstance(columns, str) else columns
            elif domain.reads_text and isinstance(columns, str):
                notated.append(columns)
        rows = open_rows_to_return(run, self.source, as_text).for_notation(notated)
        references = {name: open_rows(run, table) for name, table in kb.references(self.domains.values()).items()}
        domains: dict[str | tuple[str, ...], str] = {}
        for columns, name in self.domains.items():
            # A column whose own name has a comma is not a list.
            parts = self._split(columns, name) if isinstance(columns, str) and columns not in rows.names else ()
            domains[parts or columns] = name
        targets, scopes = map_columns(rows, kb.knowledge, domains, self.aliases or {})
        return cleanse(run, rows, targets, scopes, references, self._options())

    def _split(self, columns: str, domain: str) -> tuple[str, ...]:
        """The columns of a composite domain, if they are written as `first, last`."""
        if "," in columns and isinstance(self.knowledge[domain], CompositeDomain):
            return tuple(part.strip() for part in columns.split(","))
        return ()

    def _options(self) -> CleansingOptions:
        least = min(0.7, self.min_correction) if self.min_suggestion is None else self.min_suggestion
        return CleansingOptions(self.min_correction, least, self.standardize, self.strict)


class RepairOperation(Operation[Repaired], frozen=True, tag="repair"):
    """Repairs the cells that the rest of the table shows to be wrong, in a copy."""

    outputs = ("table", "changes")

    source: Rows
    key: Annotated[Sequence[str], about("A column that names a row in the log, and is never changed.")] = ()
    dependencies: Annotated[Dependencies, about("A dependency that is known to hold.")] = ()
    kb: Annotated[KnowledgeFile | None, about("A knowledge base for the domains.")] = None
    domains: Annotated[Mapping[str, str] | None, about("A text column, and its domain.")] = None
    discover: Annotated[bool | None, about("Look for evidence. By default, only if none is given.")] = None
    columns: Annotated[Sequence[str], about("Change only this column.")] = ()
    max_size: Annotated[int, about("The most columns in a determinant.")] = 1
    fill: Annotated[bool, about("Also fill dependents that are NULL or blank.")] = False
    min_confidence: Annotated[Proportion, about("The least confidence of a change.")] = 0.9

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return _load(self.kb) if self.kb else KnowledgeBase([])

    def validate(self) -> None:
        if bool(self.kb) != bool(self.domains):
            raise RequestError("kb and domains, which maps columns to it, go together; pass both.")
        self._options()
        for name in (self.domains or {}).values():
            self.knowledge.knowledge.single(name)

    def outside_tables(self) -> list[Input]:
        return list(self._references().values())

    def outside_text(self) -> str | None:
        return write_knowledge(self.knowledge.knowledge) if self.kb else None

    def execute(self, run: Run) -> Repaired:
        from spark_profiler.cleansing.domains.matcher import DomainMatcher
        from spark_profiler.cleansing.repair.runner import Repair

        domains = self.domains or {}
        rows = open_rows_to_return(run, self.source, list(domains))
        references = {name: open_rows(run, table) for name, table in self._references().items()}
        matchers = {}
        for position, name in zip(rows.plain_positions(list(domains)), domains.values(), strict=True):
            if rows.kind(position) is not Kind.TEXT:
                raise RequestError(f"{rows.names[position]!r} is not text, so a domain cannot repair it; use cleanse.")
            domain = self.knowledge.knowledge.single(name)
            matchers[position] = DomainMatcher(run, domain, references.get(domain.name))
        return Repaired(*Repair(run, rows, self._options()).run(matchers))

    def _references(self) -> dict[str, Input]:
        return self.knowledge.references((self.domains or {}).values())

    def _options(self) -> RepairOptions:
        given = list(map(_dependency, self.dependencies))
        discover = not (given or self.domains) if self.discover is None else self.discover
        return RepairOptions(self.key, self.columns, given, discover, self.max_size, self.fill, self.min_confidence)


def draft_knowledge(run: Run, table: Input, columns: Sequence[str]) -> KnowledgeBase:
    """Profile these columns, or else all text columns, and draft a domain for each."""
    from spark_profiler.cleansing.domains.drafting import draft_domains
    from spark_profiler.sources.rows import Rows

    rows = Rows(open_source(run, table))
    positions = rows.plain_positions(columns) or [p for p in range(len(rows.aliases)) if rows.kind(p) is Kind.TEXT]
    if not positions:
        raise RequestError(f"{rows.source.info} has no text column; name the columns to draft domains for.")
    frame = rows.frame.select(*(rows.aliases[position] for position in dict.fromkeys(positions)))
    frame = run.stabilise(frame, rows.source.stability, Stability.REPEATABLE)
    run.step("Finding patterns")
    profile = ProfileOperation(frame, [NullRatio(), Pattern()]).perform(parent=run)
    run.step("Finding values")
    return KnowledgeBase(draft_domains(run, rows, frame, {p: profile[rows.aliases[p]] for p in positions}))


def _load(kb: KnowledgeFile) -> KnowledgeBase:
    return kb if isinstance(kb, KnowledgeBase) else KnowledgeBase.load(kb)


def _dependency(given: KnownDependency | DependencyLike) -> Dependency:
    match given:
        case Dependency():
            return given
        case FunctionalDependency() | KnownDependency():
            return _dependency((list(map(str, given.determinant)), str(given.dependent)))
        case (determinant, str(dependent)):
            return Dependency((determinant,) if isinstance(determinant, str) else tuple(determinant), dependent, 1.0)
    raise RequestError(f"{given!r} is not a dependency; write a pair such as ('zip', 'state').")
