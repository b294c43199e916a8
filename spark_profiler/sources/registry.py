"""Every kind of source, and how to find the one that a name or a stored result means."""

from spark_profiler.engine.jars import Jars
from spark_profiler.model.errors import RequestError
from spark_profiler.model.sources import SourceInfo
from spark_profiler.sources.avro import AvroSource
from spark_profiler.sources.delta.source import DeltaSource
from spark_profiler.sources.excel import ExcelSource
from spark_profiler.sources.iceberg import IcebergSource
from spark_profiler.sources.jdbc.source import JdbcSource
from spark_profiler.sources.kinds import CatalogSource, PathSource, VersionedSource
from spark_profiler.sources.location import suffix_of
from spark_profiler.sources.source import Source
from spark_profiler.sources.text_files import CsvSource, JsonSource
from spark_profiler.sources.typed_files import OrcSource, ParquetSource

SOURCES: tuple[type[Source], ...] = (
    IcebergSource,  # It is asked before Delta, which answers with errors for the tables of other catalogs.
    DeltaSource,
    ParquetSource,
    OrcSource,
    JsonSource,
    CsvSource,
    ExcelSource,
    AvroSource,
    JdbcSource,
    CatalogSource,
)

PATH_SOURCES = tuple(kind for kind in SOURCES if issubclass(kind, PathSource))
VERSIONED_SOURCES = tuple(kind for kind in SOURCES if issubclass(kind, VersionedSource))

ANY_JARS = Jars(optional=tuple(library for kind in SOURCES for library in kind.libraries))
"""For a Spark that starts before it is known what it will read."""

_FORMAT_BY_SUFFIX = {suffix: kind.format for kind in PATH_SOURCES for suffix in kind.suffixes}


def format_by_name(file: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(suffix_of(file))


def is_data_file(file: str) -> bool:
    return format_by_name(file) is not None


def path_source(format: str) -> type[PathSource]:
    for kind in PATH_SOURCES:
        if kind.format == format:
            return kind
    raise RequestError(f"A path cannot be read as {format}; leave out format.")


def source_class(info: SourceInfo) -> type[Source]:
    """The class that read a stored result's table. The XML keeps no format, so there the rest of the record tells."""
    format = info.format or (DeltaSource.format if info.version is not None else format_by_name(info.address or ""))
    return next((kind for kind in SOURCES if kind.format == format), Source)
