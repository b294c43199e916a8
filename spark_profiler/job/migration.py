"""An SSIS package as a job file. What is not converted is named in it."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from msgspec.structs import replace

from spark_profiler.engine.databases import has_secret, is_database
from spark_profiler.formats.ssis.packages import Package, Task, read_package
from spark_profiler.formats.typed.variables import literal
from spark_profiler.formats.typed.writer import Template, comment, entry, mapping
from spark_profiler.job.file import FORMAT
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.supersets import with_supersets
from spark_profiler.operations.table_mapping import Mapped, map_tables, tables_of

_LAKE = "lake/"  # stands for the lake while none is named


class Migration(NamedTuple):
    """`notes` are the lines that say what was not converted."""

    job: str
    tasks: int
    notes: list[str]


def migrate(content: bytes, file: str, lake: str | None, tables: Mapping[str, str]) -> Migration:
    with warnings.catch_warnings(record=True) as unknown:
        warnings.simplefilter("always")
        package = read_package(content, file)
    if (lake and is_database(lake) and has_secret(lake)) or any(map(is_database, tables.values())):
        raise RequestError("A JDBC URL goes in --lake, and without its secrets, which stay out of job files.")
    names = tables_of(request for task in package.tasks for request in task.run.requests)
    sources = map_tables(names, lake or _LAKE, tables, must_exist=False)
    writer = _StepWriter(package, sources, lake or _LAKE)
    steps = [step for task in package.tasks for step in writer.steps_of(task)]
    notes = [*_notes(package), *(f"- {warning.message}" for warning in unknown), *writer.notes]
    params = {"lake": lake} if writer.uses_lake else {}
    head = mapping({"format": FORMAT, "name": package.name, "params": params | {"out": "."}})
    heading = comment([f"The Data Profiling tasks of the package {package.name}.", *(["", *notes] if notes else [])])
    return Migration(f"{heading}{head}steps:\n{''.join(steps)}", len(package.tasks), notes)


def _notes(package: Package) -> Iterator[str]:
    if package.components:
        yield "Not converted, since their data flows are not. Each has a call of ours, and these were its settings:"
    for component in package.components:
        yield f"- {component.path}: call {component.call}"
        for label, settings in [("component", component.settings), *component.columns]:
            yield f"    {label}: {', '.join(f'{name}={value!r}' for name, value in settings.items())}"
    if package.left_out:
        yield "Not converted:"
        yield from (f"- {text}" for text in package.left_out)
    yield from (f"- {task.path} is disabled, and so are its steps" for task in package.tasks if not task.enabled)


class _StepWriter:
    def __init__(self, package: Package, sources: Mapping[str, Mapped], lake: str) -> None:
        self._sources, self._lake = sources, lake.rstrip("/")
        self._in_use = {name for t in package.tasks if t.enabled for name in tables_of(t.run.requests)}
        self._read: dict[str, str] = {}
        self._names: set[str] = set()
        self._files: set[str] = set()
        self.notes: list[str] = []
        self.uses_lake = False

    def steps_of(self, task: Task) -> Iterator[str]:
        yield "\n" + comment([task.path], "  ")
        for text in (name for name in tables_of(task.run.requests) if name not in self._read):
            self._read[text] = _free(_name(text), self._names)
            yield _step("read", text in self._in_use, name=self._read[text], **self._source(self._sources[text]))
        tables, file = task.run.tables, PureWindowsPath(task.destination).stem or _name(task.name)
        if PureWindowsPath(task.destination).parent.name:
            self.notes.append(f"- {task.path} wrote to {task.destination}, and now writes to the folder in out")
        if len(tables) > 1:
            self.notes.append(f"- {task.path} wrote one file for its {len(tables)} tables, and now writes one for each")
        for table in (table.source.table for table in tables):
            suffix = f"_{_name(table.name)}" if len(tables) > 1 else ""
            name = _free(f"{_name(task.name)}{suffix}_profile", self._names)
            own = (replace(request, table=None) for request in task.run.requests if request.table == table)
            requests = with_supersets(own, self._read.__getitem__)
            asked = {"source": self._read[str(table)], "timeout": task.run.timeout, "exact": True, "requests": requests}
            yield _step("profile", task.enabled, name=name, **asked)
            to = Template(f"${{out}}/{literal(_free(file + suffix, self._files))}.xml")
            yield _step("write", task.enabled, source=name, to=to, mode="overwrite" if task.overwrites else None)

    def _source(self, mapped: Mapped) -> dict[str, Any]:
        source, rest = str(mapped.source), str(mapped.source).removeprefix(self._lake)
        is_in_lake = rest != source and rest[:1] in ("", "/", ".")
        self.uses_lake |= is_in_lake
        options = {"options": {"table": mapped.table}} if mapped.table else {}
        return {"source": Template(f"${{lake}}{literal(rest)}") if is_in_lake else source, **options}


def _step(call: str, enabled: bool, **settings: Any) -> str:
    given = {name: value for name, value in settings.items() if value is not None}
    return entry({"call": call, **({} if enabled else {"enabled": False}), **given})


def _name(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_") or "task"


def _free(name: str, taken: set[str]) -> str:
    """Also on a disk that does not tell cases apart."""
    free, number = name, 1
    while free.casefold() in taken:
        free = f"{name}_{(number := number + 1)}"
    taken.add(free.casefold())
    return free
