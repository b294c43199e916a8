"""Opening a table again, as a saved result says that it was read."""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import msgspec

from spark_profiler.engine.databases import is_database
from spark_profiler.engine.run import Run
from spark_profiler.engine.session import time_zone
from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.model.values import MASK
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.kinds import FileSource
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.registry import source_class
from spark_profiler.sources.source import Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SOURCE_HINT = "pass it as source= (--source)"


def reopen(run: Run, info: SourceInfo, given: "DataFrame | str | None" = None) -> Source:
    """The table at the version and under the filter that were profiled. `given` says where it is now."""
    target = info.address if given is None else given
    if target is None or (given is None and is_database(target)):
        raise RequestError(f"The profile does not say where the rows of {info.table} are; {_SOURCE_HINT}.")
    is_alike = isinstance(target, str) and PurePosixPath(target).suffix == PurePosixPath(info.address or "").suffix
    options = msgspec.json.decode(info.options or "{}") if is_alike else {}
    if given is None and info.format and issubclass(source_class(info), FileSource):
        options["format"] = info.format
    source = open_source(run, Input(target, ReadOptions.parse(options), used=()))
    if info.version is not None and isinstance(target, str):
        earlier = source.at_version_of(info)
        if earlier is None and given is None:
            raise SourceError(
                f"{info} has been made anew since it was profiled, or has lost that version; profile it again."
            )
        source = earlier or source
    if not info.where:
        return source
    # That also keeps a file from somebody else from running code through its filter.
    if info.where != MASK and "Column<" not in info.where and is_repeatable(info.where):
        if info.time_zone not in ("", time_zone(run.spark)):
            raise RequestError(f"The filter on {info} ran in {info.time_zone}; set spark.sql.session.timeZone to that.")
        return source.where(info.where)
    if given is None:
        raise RequestError(f"The filter on {info} cannot be run again; pick the same rows, and {_SOURCE_HINT}.")
    return source
