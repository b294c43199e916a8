"""The tables that requests and results are about."""

from enum import IntEnum

from msgspec import Struct


class Stability(IntEnum):
    """How far the rows of a DataFrame can be trusted to stay the same. Each level includes those before it."""

    VOLATILE = 0
    """Two reads may give different rows, as those of a view, or of a filter on the time, do."""
    REPEATABLE = 1
    """Every read gives the same rows until someone writes to the source, as with a fixed list of files."""
    DURABLE = 2
    """The rows outlast later writes to the source, as a version of a Delta table or a copy does."""


class TableName(Struct, frozen=True, omit_defaults=True):
    """A table as SSIS names it."""

    name: str
    schema: str = ""
    source_id: str = ""

    def is_called(self, name: str) -> bool:
        """Case and punctuation aside, since `Order Details` is `order_details` in a lake."""

        def letters(text: str) -> str:
            return "".join(filter(str.isalnum, text.casefold()))

        return letters(name) in (letters(self.name), letters(str(self)))

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class SourceInfo(Struct, frozen=True, omit_defaults=True):
    """What was read. `notes` say how a file was understood, and what was left out of it.

    `options` are those given for CSV, as JSON. `time_zone` is that of a filter on timestamps. `masked` are the columns
    whose values no result may hold. `files_digest` changes when one of the files does; a drill-down compares it.
    """

    table: TableName
    format: str = ""
    location: str = ""
    server: str = ""
    database: str = ""
    version: int | None = None
    table_id: str = ""
    where: str = ""
    notes: tuple[str, ...] = ()
    options: str = ""
    time_zone: str = ""
    masked: tuple[str, ...] = ()
    files_digest: str = ""

    @property
    def address(self) -> str | None:
        """What opens it again. Our XML has that where SSIS's has the name of a server."""
        is_ours = "/" in self.server or self.server == ".".join(filter(None, (self.database, str(self.table))))
        return self.location or (self.server if is_ours else None)

    def __str__(self) -> str:
        return self.location or str(self.table)


def is_dataframe(value: object) -> bool:
    """Spark 3.5 has no class that those of Connect share with the others, and pyspark may not be installed."""
    return hasattr(value, "sparkSession")
