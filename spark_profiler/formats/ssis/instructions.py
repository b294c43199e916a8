"""What SSIS's XML has no element for, as processing instructions, which its schema and its tools pass over."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from lxml.etree import _Element as Element
from msgspec import Struct
from msgspec.structs import asdict, replace

from spark_profiler.model.errors import SourceError
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.profiles import ProfileRun

_MASKED, _ROWS, _ROUTE = "spark-profiler-masked", "spark-profiler-rows", "spark-profiler-route"


class _Rows(Struct, omit_defaults=True):
    """Which rows were read: of a `table`, or of the superset of a `request`."""

    table: str = ""
    request: str = ""
    format: str = ""
    version: int | None = None
    table_id: str = ""
    where: str = ""
    time_zone: str = ""
    options: str = ""
    files_digest: str = ""


class _TableRoute(Struct):
    table: str
    route: Route


_READ_AS = set(_Rows.__struct_fields__) - {"table", "request"}


def write_instructions(run: ProfileRun) -> str:
    """Return the lines that go before the root element."""
    lines = []
    for table in run.tables:
        if table.source.masked:
            names = (quote(name, safe="") for name in (str(table.source.table), *table.source.masked))
            lines.append(f"<?{_MASKED} {' '.join(names)}?>\n")
    lines += (_as_instruction(_ROWS, rows) for rows in _rows_of(run))
    lines += (_as_instruction(_ROUTE, _TableRoute(str(one.source.table), one.route)) for one in run.tables if one.route)
    return "".join(lines)


def _as_instruction(target: str, content: Struct) -> str:
    """No user's text may end the instruction, and escapes keep out the characters that XML forbids."""
    text = json.dumps(msgspec.to_builtins(content)).replace("?>", r"?\u003e")
    return f"<?{target} {text}?>\n"


def _rows_of(run: ProfileRun) -> Iterator[_Rows]:
    for table in run.tables:
        for source, request_id in [(table.source, ""), *((one.superset, one.request_id) for one in table.inclusions)]:
            if source.where or source.version is not None or source.options or source.files_digest:
                yield _Rows(str(source.table), request_id, **_fields_of(source))
    for request in run.requests:
        if isinstance(request, ValueInclusion) and (request.superset_where or request.superset_options):
            options = json.dumps(dict(request.superset_options))
            yield _Rows(request=request.id, where=request.superset_where, options=options)


def _fields_of(source: SourceInfo | _Rows) -> dict[str, Any]:
    return {name: value for name, value in asdict(source).items() if name in _READ_AS}


def with_instructions(run: ProfileRun, root: Element, file: str) -> ProfileRun:
    """Return the run that was read from `root`, with what the instructions before it say."""
    masked, rows, routes = {}, {}, {}
    try:
        for instruction in root.itersiblings(preceding=True):
            target, text = getattr(instruction, "target", ""), instruction.text or ""
            if target == _MASKED:
                name, *columns = map(unquote, text.split(" "))
                masked[name] = tuple(columns)
            elif target == _ROWS:
                one = msgspec.json.decode(text, type=_Rows)
                msgspec.json.decode(one.options or "{}", type=dict)
                rows[one.table, one.request] = one
            elif target == _ROUTE:
                taken = msgspec.json.decode(text, type=_TableRoute)
                routes[taken.table] = taken.route
    except (msgspec.MsgspecError, RecursionError) as error:
        raise SourceError(f"The instruction {target} of {file} is not valid ({error}); mend the file.") from None

    def complete(source: SourceInfo, request: str = "") -> SourceInfo:
        found = rows.get((str(source.table), request))
        return replace(source, **_fields_of(found)) if found else source

    tables = []
    for table in run.tables:
        source = replace(complete(table.source), masked=masked.get(str(table.source.table), ()))
        inclusions = (replace(one, superset=complete(one.superset, one.request_id)) for one in table.inclusions)
        route = routes.get(str(table.source.table))
        tables.append(replace(table, source=source, inclusions=tuple(inclusions), route=route))
    requests = []
    for request in run.requests:
        if isinstance(request, ValueInclusion) and (found := rows.get(("", request.id))):
            request = replace(request, superset_where=found.where, superset_options=json.loads(found.options or "{}"))
        requests.append(request)
    return replace(run, tables=tuple(tables), requests=tuple(requests))
