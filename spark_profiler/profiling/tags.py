"""The Tag/Term table of a pattern request."""

from msgspec.structs import replace
from pyspark.sql import functions as F

from spark_profiler.engine.run import Run
from spark_profiler.model.errors import RequestError
from spark_profiler.profiling.analyzers.patterns import MAX_TERMS, Pattern
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import open_source


def with_tags(run: Run, request: Request) -> Request:
    """A pattern request with its Tag/Term table read into `tags`."""
    if not (isinstance(request, Pattern) and request.tag_table) or request.tags:
        return request
    frame = open_source(run, request.tag_table, ReadOptions()).frame
    names = [name.casefold() for name in frame.columns]
    if not {"tag", "term"} <= set(names):
        raise RequestError(f"The tag table {request.tag_table} needs the columns Tag and Term.")
    tag, term = (F.col(f"c{names.index(name)}").cast("string").alias(name) for name in ("tag", "term"))
    pairs = frame.toDF(*(f"c{i}" for i in range(len(names)))).select(tag, term).dropna().distinct()
    tags: dict[str, list[str]] = {}
    for row in sorted(pairs.limit(MAX_TERMS + 1).collect()):
        tags.setdefault(row.tag, []).append(row.term)
    return replace(request, tags=tags)
