"""Finding the sources that stand for the tables of saved requests, such as those of an SSIS package."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from spark_profiler.engine.databases import is_database
from spark_profiler.engine.files import PathLike, local_path
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.storage import LocalStorage, is_hidden
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import TableName
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.sources.inputs import SourceLike
from spark_profiler.sources.locate import is_table_name, table_name_at


class Mapped(NamedTuple):
    """The source of a table, and in a database its name."""

    source: Any
    table: str | None = None


def tables_of(requests: Iterable[Request]) -> dict[str, TableName]:
    """Return by name the tables that are profiled and their supersets."""
    found: dict[str, TableName] = {}
    for request in requests:
        if not request.table:
            raise RequestError("These requests name no table; run them with sp.profile(source, requests).")
        found[str(request.table)] = request.table
        superset = request.superset if isinstance(request, ValueInclusion) else None
        if isinstance(superset, str) and "/" not in superset:
            schema, _, name = superset.partition(".") if "." in superset else ("", "", superset)
            found.setdefault(superset, TableName(name, schema))
    return found


def map_tables(
    names: Mapping[str, TableName], lake: PathLike | None, tables: Mapping[str, SourceLike], must_exist: bool = True
) -> dict[str, Mapped]:
    """A table that `tables` does not name has its own name in the `lake`, case and punctuation aside."""
    if unknown := [given for given in tables if not any(name.is_called(given) for name in names.values())]:
        raise RequestError(f"No request is for the table {unknown[0]!r}; choose from {', '.join(names):.1000}.")
    found, missing = {}, []
    for text, name in names.items():
        given = [key for key in tables if name.is_called(key)]
        exact = [key for key in given if key.casefold() == text.casefold()]
        mapped = None
        if given:
            mapped = Mapped(tables[(exact or given)[0]])
        elif lake:
            mapped = _find_in_lake(name, os.fspath(lake), must_exist)
        # Tables that differ only in their schemas cannot be told apart by a name without one.
        has_twin = any(other != text and names[other].name.casefold() == name.name.casefold() for other in names)
        if mapped and (exact or mapped.table or not has_twin):
            found[text] = mapped
        else:
            missing.append(text)
    if missing:
        raise RequestError(
            f"No one source is known for {', '.join(missing):.1000}; name their folder or schema with --lake, or each"
            " with --map TABLE=SOURCE."
        )
    return found


def _find_in_lake(name: TableName, lake: str, must_exist: bool) -> Mapped | None:
    if is_database(lake):
        return Mapped(lake, str(name))
    if is_table_name(lake):
        return Mapped(f"{lake}.{name.name if name.name.isidentifier() else quote_name(name.name)}")
    folder, usual = local_path(lake), Mapped(f"{lake.rstrip('/')}/{name.name}")
    if not (folder and folder.is_dir()):
        return usual
    entries = [
        one for one in LocalStorage().names(str(folder)) if not is_hidden(one) and not one.lower().endswith(".xml")
    ]
    found = [entry for entry in entries if name.is_called(table_name_at(entry))]
    if len(found) == 1:
        return Mapped(f"{lake.rstrip('/')}/{found[0]}")
    return None if found or must_exist else usual
