"""The rows that a profile was made of: still at hand, or opened again from what a saved one says."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec
from pyspark.sql import DataFrame

from spark_profiler.engine.databases import is_database
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import Source, open_source

SOURCE_HINT = "pass it as source= (--source)"


class Origin(NamedTuple):
    """A table's rows, and those of its inclusions' supersets by the id of their request."""

    snapshot: Source
    supersets: Mapping[str, Source]


def reopened(run: Run, source: SourceInfo, given: DataFrame | str | None = None) -> Source:
    """At the version and under the filter that were profiled. `given` says where the table is now."""
    target = source.address if given is None else given
    if target is None or (given is None and is_database(str(target))):
        raise RequestError(f"The profile does not say where the rows of {source.table} are; {SOURCE_HINT}.")
    is_alike = isinstance(target, str) and PurePosixPath(target).suffix == PurePosixPath(source.address or "").suffix
    options = msgspec.json.decode(source.options or "{}") if is_alike else {}
    if given is None and source.format in ("parquet", "orc", "json", "csv"):
        options["format"] = source.format
    snapshot = open_source(run, target, ReadOptions.parse(options), used=())
    if source.version is not None and isinstance(target, str):
        if snapshot.info.table_id == source.table_id:
            snapshot = open_source(run, target, ReadOptions(version=source.version))
        elif given is None:
            raise SourceError(f"{source} has been made anew since it was profiled; profile it again.")
    if not source.where:
        return snapshot
    # That also keeps a file from somebody else from running code through its filter.
    if source.where != MASK and "Column<" not in source.where and is_repeatable(source.where):
        if source.time_zone not in ("", time_zone(run.spark)):
            raise RequestError(
                f"The filter on {source} ran in {source.time_zone}; set spark.sql.session.timeZone to that."
            )
        return snapshot.where(source.where)
    if given is None:
        raise RequestError(f"The filter on {source} cannot be run again; pick the same rows, and {SOURCE_HINT}.")
    return snapshot
