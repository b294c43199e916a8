"""A table or a view that a catalog names."""

from collections.abc import Sequence

from msgspec.structs import replace

from spark_profiler.engine.names import quote_name, split_name
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import SourceError
from spark_profiler.model.sources import SourceInfo, Stability, TableName
from spark_profiler.sources.kinds import VersionedSource
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import Source


class CatalogSource(Source):
    """A view, or a table without versions. Its rows are verified or copied wherever they are read twice."""

    format = "table"

    @classmethod
    def check_options(cls, options: ReadOptions, target: object) -> None:
        options.refuse_others((), target, "a table without versions")

    @classmethod
    def read(cls, run: Run, name: str, options: ReadOptions, formats: Sequence[type[VersionedSource]]) -> Source:
        """The table at one version if it is of one of these formats, or else as it is at each scan.

        Unity Catalog refuses history and time travel on a table with a row filter or a column mask. Such a table is
        read as a view is, which is as safe.
        """
        from spark_profiler.engine.failures import SPARK_ERRORS, summary

        parts = split_name(name) or [name]
        frame = run.spark.table(quote_name(*parts))
        frame.schema  # noqa: B018 (Connect resolves names only when asked)
        *catalog, schema, short_name = ["", *parts]
        info = SourceInfo(TableName(short_name, schema), cls.format, name, database=".".join(catalog[1:]))
        try:
            for kind in formats:
                if source := kind.read_table(frame, quote_name(*parts), info, options):
                    source.frame.schema  # noqa: B018
                    return source
        except SPARK_ERRORS as error:
            if options.version is not None or options.timestamp:
                raise SourceError(
                    f"{info} cannot be read at that version or time ({summary(error)}); leave it out for today's rows."
                ) from error
            info = replace(info, notes=(f"Read without a version, since the catalog refuses one: {summary(error)}",))
        cls.check_options(options, name)
        return cls(frame, info, Stability.VOLATILE)
