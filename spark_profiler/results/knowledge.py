"""`sp.KnowledgeBase`, the object that users hold."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self, Unpack

from spark_profiler.engine.files import PathLike, local_path, read_file, write_file
from spark_profiler.formats.knowledge import read_knowledge
from spark_profiler.formats.knowledge_edits import KnowledgeOrigin
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import CASES, SPARK_TYPES, CompositeDomain, Domain, Knowledge, ReferenceTable
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.notations import check_written, notation_of
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import start_run
from spark_profiler.sources.options import ReadArguments, ReadOptions


class KnowledgeBase:
    """A set of domains and composite domains. It never changes: `accept` gives a new one."""

    def __init__(self, domains: Iterable[Domain | CompositeDomain]) -> None:
        given = [domains] if isinstance(domains, Domain) else list(domains)
        if not all(isinstance(one, Domain | CompositeDomain) for one in given):
            raise RequestError("A knowledge base holds sp.Domain and sp.CompositeDomain values; pass a list of them.")
        singles = tuple(one for one in given if isinstance(one, Domain))
        self.knowledge = Knowledge(singles, tuple(one for one in given if isinstance(one, CompositeDomain)))
        for domain in singles:
            kind = type_named(SPARK_TYPES[domain.type]).kind
            notation_of(kind, domain.input_format, domain.locale)
            if domain.output_format and domain.output_format not in CASES:
                check_written(kind, domain.output_format)
        self._origin = KnowledgeOrigin()

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a YAML file. A reference table's relative path is looked for beside the file first."""
        content = read_file(path)
        return cls._from_knowledge(read_knowledge(content, os.fspath(path)), KnowledgeOrigin(content, _folder_of(path)))

    @classmethod
    def _from_knowledge(cls, knowledge: Knowledge, origin: KnowledgeOrigin) -> Self:
        made = cls([*knowledge.domains, *knowledge.composites])
        made._origin = origin
        return made

    @property
    def domains(self) -> tuple[Domain, ...]:
        return self.knowledge.domains

    @property
    def composites(self) -> tuple[CompositeDomain, ...]:
        return self.knowledge.composites

    def __getitem__(self, name: str) -> Domain | CompositeDomain:
        return self.knowledge[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnowledgeBase) and self.knowledge == other.knowledge

    def __repr__(self) -> str:
        names = [one.name for one in self.domains] + [one.name for one in self.composites]
        return f"KnowledgeBase({', '.join(names)})"

    def source_of(self, reference: ReferenceTable) -> SourceLike:
        """Return the place or the DataFrame that a reference table is read from."""
        return self._origin.locate(reference)

    def references(self, names: Iterable[str]) -> dict[str, Input]:
        """Return the reference tables of these domains and of their parts."""
        domains: list[Domain] = []
        for domain in map(self.__getitem__, names):
            domains += self.knowledge.parts(domain) if isinstance(domain, CompositeDomain) else [domain]
        return {
            domain.name: Input(
                self.source_of(table), ReadOptions.typed(table.options), [table.column] if domain.reads_text else []
            )
            for domain in domains
            if (table := domain.reference)
        }

    def accept(
        self, review: SourceLike, *, scratch: PathLike | None = None, **options: Unpack[ReadArguments]
    ) -> "KnowledgeBase":
        """Return a knowledge base that also has the decisions in a reviewed table of `suggestions`."""
        table = Input(review, options, ["*"])
        references = self.references(domain.name for domain in self.domains if domain.output_format)
        with start_run([table, *references.values()], scratch=scratch) as run:
            from spark_profiler.cleansing.domains.suggestions import accept_review

            return self._from_knowledge(accept_review(run, table, self.knowledge, references), self._origin)

    def to_yaml(self) -> str:
        """Return the knowledge base as YAML. One that was loaded keeps its comments."""
        return self._origin.to_yaml(self.knowledge, self._origin.folder)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the knowledge base to a YAML file."""
        write_file(path, self._origin.to_yaml(self.knowledge, _folder_of(path)).encode(), overwrite)


def _folder_of(path: PathLike) -> Path | None:
    local = local_path(path)
    return local.parent if local else None
