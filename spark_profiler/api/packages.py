"""Saved requests, such as a package's, on the lake's tables that stand for theirs."""

import os
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Unpack

from msgspec.structs import replace

from spark_profiler.api.loading import read
from spark_profiler.api.profiling import profile
from spark_profiler.engine.clock import Clock
from spark_profiler.engine.control import Progress
from spark_profiler.engine.databases import is_database
from spark_profiler.engine.files import PathLike, local_path
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.storage import LocalStorage, is_hidden
from spark_profiler.engine.withholding import withholding
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names, masks_by_table
from spark_profiler.model.sources import TableName
from spark_profiler.profiling.analyzers.registry import Request, with_ids
from spark_profiler.results.profile import Profile
from spark_profiler.sources.locate import Location, is_table_name
from spark_profiler.sources.opening import SourceLike
from spark_profiler.sources.options import ReadArguments


class Mapped(NamedTuple):
    """The source of a table, and in a database its name."""

    source: Any
    table: str | None = None


def tables_of(requests: Iterable[Request]) -> dict[str, TableName]:
    """By name, the tables that are profiled and their supersets."""
    found: dict[str, TableName] = {}
    for request in requests:
        if not request.table:
            raise RequestError("These requests name no table; run them with sp.profile(source, requests).")
        found[str(request.table)] = request.table
        if isinstance(superset := getattr(request, "superset", None), str) and "/" not in superset:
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
        exact = [key for key in given if key.casefold() == text.casefold()] or given
        mapped = Mapped(tables[exact[0]]) if exact else _in_lake(name, os.fspath(lake), must_exist) if lake else None
        if mapped and not (exact and exact[0].casefold() == text.casefold()):
            twins = [other for other in names if other != text and names[other].name.casefold() == name.name.casefold()]
            mapped = None if twins and not mapped.table else mapped  # they differ only in their schemas
        found[text] = mapped or Mapped(None)
        missing += [text] * (not mapped)
    if missing:
        raise RequestError(
            f"No one source is known for {', '.join(missing):.1000}; name their folder or schema with --lake, or each"
            " with --map TABLE=SOURCE."
        )
    return found


def profile_tables(
    requests: Profile | Iterable[Request],
    tables: Mapping[str, SourceLike] | None = None,
    *,
    lake: PathLike | None = None,
    exact: bool = False,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Profile:
    """Run saved requests, each on the source that stands for its table. The results keep the tables' old names.

    Args:
        requests: What `sp.load` gave, or its requests.
        tables: Sources by the names that the requests have for them, with or without a schema.
        lake: A folder, a schema or a JDBC URL that has the other tables under their own names.
        mask: As for `find_relationships`.
        timeout: Seconds for each table.
    """
    asked, clock = with_ids(requests.requests if isinstance(requests, Profile) else requests), Clock()
    names = tables_of(asked)
    with withholding(masked := mask_names(mask)):
        frames = {
            text: read(source, scratch=scratch, **{**options, **({"table": table} if table else {})})  # type: ignore[arg-type]
            for text, (source, table) in map_tables(names, lake, tables or {}).items()
        }

    from spark_profiler.engine.columns import Columns

    masks = masks_by_table({text: Columns(frame.schema).all for text, frame in frames.items()}, masked)
    done: list[Request] = []
    parts = []
    for text in dict.fromkeys(str(request.table) for request in asked):
        own = [request for request in asked if str(request.table) == text]
        linked = [replace(r, superset=frames[r.superset]) if getattr(r, "superset", None) in frames else r for r in own]  # type: ignore[union-attr]
        parts.append(
            profile(
                frames[text], linked, exact=exact, mask=masks[text], timeout=timeout, progress=progress, scratch=scratch
            )
        )
        done += (replace(request, table=names[text]) for request in parts[-1].requests)
    renamed = dict.fromkeys(request.table for request in done)
    found = (replace(p.run.tables[0], source=replace(p.source, table=n)) for p, n in zip(parts, renamed, strict=True))
    effort = {"started_at": clock.started_at, "seconds": clock.seconds, "scans": sum(p.run.scans or 0 for p in parts)}
    run = replace(parts[0].run, run_id=str(uuid.uuid4()), requests=tuple(done), tables=tuple(found), **effort)
    whole_lists = {key: rows for part in parts for key, rows in part._whole_lists.items()}
    origins = {t.source.table: p._origins[p.source.table] for t, p in zip(run.tables, parts, strict=True)}
    return Profile(run, parts[0]._spark, whole_lists, origins)


def _in_lake(name: TableName, lake: str, must_exist: bool) -> Mapped | None:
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
    found = [entry for entry in entries if name.is_called(Location(entry, "parquet").name)]
    if len(found) == 1:
        return Mapped(f"{lake.rstrip('/')}/{found[0]}")
    return None if found or must_exist else usual
