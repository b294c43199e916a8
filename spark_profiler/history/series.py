"""Which series of a history belongs to a table: a hash of its name, or of its location and its filter."""

import hashlib
import os
import re
from collections.abc import Iterator

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.databases import QUERY, dialect_of, is_database, shown, shown_by_first_release
from spark_profiler.engine.files import PathLike, local_path
from spark_profiler.history.store import RUN, TABLE, Store
from spark_profiler.model.errors import RequestError
from spark_profiler.sinks.delta_store import DeltaStore
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.locate import is_table_name
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import source_of


def series_of(
    spark: SparkSession, location: PathLike, table: Input, name: str | None, where: str | None
) -> tuple[Store, Store | None]:
    """Return a table's store. The second is one that 0.1.0 may have shared with another table, and whose mask holds."""
    target, options = table.target, table.read_options
    if name:
        return Store(spark, location, series_named(name)), None
    address = target
    if not isinstance(address, str):  # Only rows that we returned have a location.
        info = source_of(address).info
        address, where = info.location, f"({info.where}) AND ({where})" if info.where and where else info.where or where
    is_query_result = not isinstance(target, str) and is_database(address) and address.endswith(f" {QUERY}")
    if not address or is_query_result:
        raise RequestError("A DataFrame has no name for the history to know it by; pass name=.")
    condition = _normalise_spaces(where or "")
    if not is_database(address):
        return Store(spark, location, _hash(_normalise_location(address), condition)), None

    # The text from which 0.1.0 made the hash left out some of what tells databases apart. So its series goes on for
    # the first of those that updates it, and any other gets one of its own.
    owner = _hash("database", _table_in_database(address, options) if isinstance(target, str) else address, condition)
    first_series = _hash(f"{shown_by_first_release(address)} {options.table or options.query}", condition)
    former = Store(spark, location, first_series, owner)
    owners = former.owners()
    if owners and min(filter(None, owners), default=owner) == owner:
        return former, None
    return Store(spark, location, owner, owner), former if owners else None


def series_named(name: str) -> str:
    return _hash("name", name)


def possible_stores(spark: SparkSession, location: PathLike, table: Input, where: str | None) -> Iterator[Store]:
    """Yield the stores that a reader may mean by a source or a name, with the likeliest first."""
    target, options = table.target, table.read_options
    yield series_of(spark, location, table, None, where)[0]
    if table.source and isinstance(table.source, str):
        yield series_of(spark, location, table, table.source, None)[0]
    if isinstance(target, str) and is_database(target) and not options.query:
        yield from _find_in_database(spark, location, target, _normalise_spaces(where or ""), options)


def is_in_history(source: str, history: str) -> bool:
    """Whether a table of a lake is the history's own folder, schema or table."""
    own = _normalise_location(history)
    return _normalise_location(source) in (own, f"{own}/{TABLE}", f"{own}.{TABLE}")


def _normalise_location(address: str) -> str:
    """Return the canonical form of a path or of a table's name."""
    if is_table_name(address):
        return address.replace("`", "").casefold()
    return os.path.normpath(path) if (path := local_path(address)) else address.rstrip("/")


def _table_in_database(url: str, options: ReadOptions) -> str:
    text = f"{shown(url, options.properties)} {options.table or options.query}"
    if dialect_of(url) == "oracle" and "." not in (options.table or ""):
        return f"{text} {(options.user or '').upper()}"  # There each user has a schema of their own.
    return text


def _find_in_database(
    spark: SparkSession, location: PathLike, url: str, condition: str, options: ReadOptions
) -> Iterator[Store]:
    """Go by the sources that the runs name, for a URL without its table, or with it as a profile shows it."""
    tables = DeltaStore.at(spark, location)
    if not tables.has(TABLE):
        return
    runs = tables.read(TABLE).where((F.col("kind") == RUN) & F.lower("source").startswith("jdbc:"))
    where = F.get_json_object("profile", "$.run.tables[0].source.where").alias("where")
    newest = runs.groupBy("series").agg(F.max(F.struct("sequence", "source", "segment", where)).alias("run"))
    found = {}
    for series, run in newest.collect():
        address = shown(url, options.properties) if run.segment else shown_by_first_release(url)
        is_named = run.source == f"{address} {options.table}" if options.table else run.source.startswith(f"{address} ")
        if (is_named or run.source == url) and _normalise_spaces(run.where or "") == condition:
            found[series] = run.source.removeprefix(f"{address} ")
    if len(found) > 1:
        raise RequestError(
            f"{location} has several tables or queries of {shown(url)} ({', '.join(sorted(set(found.values()))):.200});"
            " say which, with table, query or its name, as in its updates."
        )
    for series in found:
        yield Store(spark, location, series)


def _hash(*identity: str) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def _normalise_spaces(condition: str) -> str:
    """White space counts only within quotes."""
    return re.sub(r"""((['"`])(?:\\.|(?!\2).)*\2)|\s+""", lambda found: found[1] or " ", condition.strip())
