"""The other tables that requests refer to: the tags of a pattern, and the superset of an inclusion."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace
from pyspark.sql import functions as F

from spark_profiler.engine.run import Run
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.patterns import MAX_TERMS, Pattern
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.sources.inputs import Input, identity_of, target_of
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import DATAFRAME, Source


def reads_another_table(request: Request) -> bool:
    if isinstance(request, ValueInclusion):
        return request.superset is not None
    return isinstance(request, Pattern) and bool(request.tag_table)


def read_tag_table(run: Run, request: Request) -> Request:
    """Return a pattern request with its Tag/Term table read into `tags`. Any other request stays as it is."""
    if not (isinstance(request, Pattern) and request.tag_table) or request.tags:
        return request
    frame = open_source(run, Input(request.tag_table)).frame
    names = [name.casefold() for name in frame.columns]
    if not {"tag", "term"} <= set(names):
        raise RequestError(f"The tag table {request.tag_table} needs the columns Tag and Term.")
    tag, term = (F.col(f"c{names.index(name)}").cast("string").alias(name) for name in ("tag", "term"))
    pairs = frame.toDF(*(f"c{i}" for i in range(len(names)))).select(tag, term).dropna().distinct()
    tags: dict[str, list[str]] = {}
    for row in sorted(pairs.limit(MAX_TERMS + 1).collect()):
        tags.setdefault(row.tag, []).append(row.term)
    return replace(request, tags=tags)


def open_supersets(
    run: Run, requests: Sequence[Request], source: Source, already_open: Mapping[object, Source]
) -> tuple[tuple[Request, ...], dict[str, Source]]:
    """Return the requests as they can be saved, and the superset of each inclusion by its id.

    Each table is opened once. `already_open` has some by their `identity_of`.
    """
    opened = {(identity, "{}"): table for identity, table in already_open.items()}
    used = [name for one in requests if isinstance(one, ValueInclusion) for name in one.superset_columns]
    supersets, saved = {}, []
    for request in requests:
        if isinstance(request, ValueInclusion):
            supersets[request.id] = source
            if isinstance(request.superset, str) and request.superset == DATAFRAME:
                raise RequestError(
                    f"The superset of {request.id} was a DataFrame, which a saved request cannot keep; make a new"
                    " ValueInclusion for it."
                )
            if request.superset is not None:
                target = target_of(request.superset)
                key = identity_of(target), repr(dict(request.superset_options))
                if key not in opened:
                    options = ReadOptions.parse(dict(request.superset_options))
                    opened[key] = open_source(run, Input(target, options, used=used)).with_files_digest()
                supersets[request.id] = _filter_superset(opened[key], request)
                request = _as_saved(request, supersets[request.id].info)
        saved.append(request)
    return tuple(saved), supersets


def _filter_superset(superset: Source, request: ValueInclusion) -> Source:
    # The test of repeatability also keeps a file from somebody else from running code through its filter.
    if request.superset_where == MASK or not is_repeatable(request.superset_where):
        raise RequestError(
            f"The filter on the superset of {request.id} is masked, or cannot be run again; make a new ValueInclusion"
            " with sp.read(source, where=...)."
        )
    return superset.where(request.superset_where or None)


def _as_saved(request: ValueInclusion, superset: SourceInfo) -> ValueInclusion:
    options = msgspec.json.decode(superset.options or "{}")
    return replace(request, superset=str(superset), superset_where=superset.where, superset_options=options)
