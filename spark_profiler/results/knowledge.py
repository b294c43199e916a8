"""`sp.KnowledgeBase`, the object that users hold."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self, Unpack

from ruamel.yaml.error import YAMLError

from spark_profiler.cleansing.reviews import reviewed
from spark_profiler.engine.files import PathLike, local_path, read_file, write_file
from spark_profiler.engine.storage import exists_here
from spark_profiler.formats.knowledge import read_knowledge, write_knowledge
from spark_profiler.formats.knowledge_edits import rewrite_knowledge
from spark_profiler.model.errors import OutputError, RequestError, SourceError
from spark_profiler.model.knowledge import CASES, SPARK_TYPES, CompositeDomain, Domain, Knowledge, ReferenceTable
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.notations import check_written, notation_of
from spark_profiler.sources.opening import Input, SourceLike, opened
from spark_profiler.sources.options import ReadArguments, ReadOptions


class KnowledgeBase:
    """Domains and composite domains. It never changes: `accept` gives a new one."""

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
        self._file: bytes | None = None
        self._folder: Path | None = None

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From YAML. A reference table's relative path is looked for beside the file first."""
        content, local = read_file(path), local_path(path)
        knowledge = read_knowledge(content, os.fspath(path))
        loaded = cls([*knowledge.domains, *knowledge.composites])
        loaded._file, loaded._folder = content, local.parent if local else None
        return loaded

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
        """Where its rows are."""
        source = reference.source
        if self._folder and isinstance(source, str) and "://" not in source:
            beside = self._folder / source
            if exists_here(str(beside)):
                return beside
        return source

    def references(self, names: Iterable[str]) -> dict[str, Input]:
        """The reference tables of these domains and of their parts."""
        domains: list[Domain] = []
        for domain in map(self.__getitem__, names):
            domains += self.knowledge.parts(domain) if isinstance(domain, CompositeDomain) else [domain]
        return {
            domain.name: Input(
                self.source_of(table), ReadOptions.typed(table.options), [table.column] * domain.reads_text
            )
            for domain in domains
            if (table := domain.reference)
        }

    def accept(
        self, review: SourceLike, *, scratch: PathLike | None = None, **options: Unpack[ReadArguments]
    ) -> "KnowledgeBase":
        """With the decisions in a reviewed table of `suggestions`."""
        references = self.references(domain.name for domain in self.domains if domain.output_format)
        with opened([Input(review, options, ["*"]), *references.values()], scratch=scratch) as (tables, run):
            from spark_profiler.cleansing.domains.suggestions import decisions
            from spark_profiler.sources.rows import Rows

            rows, *others = map(Rows, tables)
            knowledge = reviewed(
                self.knowledge, decisions(run, rows, self.knowledge, dict(zip(references, others, strict=True)))
            )
        taught = KnowledgeBase([*knowledge.domains, *knowledge.composites])
        taught._file, taught._folder = self._file, self._folder
        return taught

    def to_yaml(self) -> str:
        """One that was loaded keeps its comments."""
        return self._yaml(self._folder)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        local = local_path(path)
        write_file(path, self._yaml(local.parent if local else None).encode(), overwrite)

    def _yaml(self, folder: Path | None) -> str:
        knowledge = Knowledge(tuple(self._seen_from(folder, domain) for domain in self.domains), self.composites)
        if self._file is not None:
            with suppress(SourceError, YAMLError, LookupError, TypeError):
                text = rewrite_knowledge(self._file, knowledge)
                if _meaning(read_knowledge(text.encode(), "")) == _meaning(knowledge):
                    return text
            if b"#" in self._file:
                raise OutputError(
                    "The file cannot be changed in place, as where domains share a list by an alias. Write that list"
                    " out, or save KnowledgeBase([*kb.domains, *kb.composites]), which has no comments."
                )
        return write_knowledge(knowledge)

    def _seen_from(self, folder: Path | None, domain: Domain) -> Domain:
        """With its reference table's path as a file in that folder must give it."""
        if not domain.reference:
            return domain
        source = self.source_of(domain.reference)
        if not isinstance(source, str | os.PathLike):
            raise OutputError(f"The reference of {domain.name} is a DataFrame; save it as a table, and name that.")
        text = os.fspath(source)
        if folder and folder == self._folder and isinstance(domain.reference.source, str):
            return domain
        if folder and exists_here(text) and not Path(domain.reference.source).is_absolute():
            text = os.path.relpath(text, folder)
        return domain.changed(reference=domain.reference.changed(source=text))


def _meaning(knowledge: Knowledge) -> list[object]:
    """Without the order of values."""
    return [[domain.changed(values=sorted(domain.values)) for domain in knowledge.domains], knowledge.composites]
