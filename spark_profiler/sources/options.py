"""How to read a source, where the source itself does not say."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypedDict, get_args

import msgspec
from msgspec import Meta, Struct

from spark_profiler.engine.databases import shown
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import DatabaseSql, Secret, Setting
from spark_profiler.parsing.dates import layout_regex

Format = Literal["delta", "parquet", "orc", "json", "csv", "avro", "excel"]
EmptyRows = Literal["skip", "nulls", "keep"]
Panel = Literal["Source", "CSV", "Database", "Excel"]

_FORMAT_HELP = f"{', '.join(get_args(Format)[:-1])} or {get_args(Format)[-1]}, if the name does not say."
_Count = Annotated[int, Meta(ge=0)]
_Character = Annotated[str, Meta(min_length=1, max_length=1)]
_Sign = Annotated[str, Meta(max_length=1)]
_Connections = Annotated[int, Meta(ge=1, le=1024)]


def _about(panel: Panel, description: str) -> Meta:
    """The commands and the schema of job files take their help from this."""
    return Meta(description=description, extra={"panel": panel})


def check_format(name: object) -> None:
    if isinstance(name, str) and name not in get_args(Format):
        raise RequestError(
            f"The format {name!r} is not one of {', '.join(get_args(Format))}; read the data with Spark and pass the"
            " DataFrame or a table's name, or convert it."
        )


class ReadArguments(TypedDict, total=False):
    """The fields of `ReadOptions` as keywords, which type checkers cannot derive. A test keeps the two alike."""

    format: Format | None
    version: int | None
    timestamp: str | datetime | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    escape: str | None
    header_row: int | None
    skip_rows: int | None
    footer_rows: int | None
    empty_rows: EmptyRows | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    null_values: list[str] | tuple[str, ...] | None
    text_columns: list[str] | tuple[str, ...] | None
    table: str | None
    query: str | None
    user: str | None
    password: str | None
    partition_column: str | None
    partitions: int | None
    driver: str | None
    properties: dict[str, str] | None
    sheet: str | None


class ReadOptions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How to read a source. None leaves the choice to the reader."""

    format: Annotated[Format | None, _about("Source", _FORMAT_HELP)] = None
    version: Annotated[_Count | None, _about("Source", "The Delta version or the Iceberg snapshot to read.")] = None
    timestamp: Annotated[str | None, _about("Source", "Read Delta or Iceberg as it was at this time.")] = None
    encoding: Annotated[str | None, _about("CSV", "Such as cp1252.")] = None
    delimiter: Annotated[_Character | None, _about("CSV", "The separator of fields.")] = None
    quote: Annotated[_Sign | None, _about("CSV", "The quote character; '' for none.")] = None
    escape: Annotated[_Sign | None, _about("CSV", "The character that escapes a quote; '' if quotes are doubled.")] = (
        None
    )
    header_row: Annotated[_Count | None, _about("CSV", "The header's line; 0 if there is none.")] = None
    skip_rows: Annotated[_Count | None, _about("CSV", "Lines to leave out under the header.")] = None
    footer_rows: Annotated[_Count | None, _about("CSV", "Lines to leave out at the end.")] = None
    empty_rows: Annotated[
        EmptyRows | None, _about("CSV", "skip; nulls, to keep rows of bare separators; or keep, for all.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, _about("CSV", "The decimal mark: . or ,")] = None
    date_format: Annotated[str | None, _about("CSV", "Such as dd/MM/yyyy.")] = None
    null_values: Annotated[tuple[str, ...] | None, _about("CSV", "Text that means NULL.")] = None
    text_columns: Annotated[tuple[str, ...] | None, _about("CSV", "A column to keep as text, or *.")] = None
    table: Annotated[str | None, _about("Database", "The table to read, such as dbo.Orders.")] = None
    query: Annotated[DatabaseSql | None, _about("Database", "Or a query, in the database's own SQL.")] = None
    user: Annotated[Setting | None, _about("Database", "The login.")] = None
    password: Annotated[Secret | None, _about("Database", "The login's password.")] = None
    partition_column: Annotated[
        str | None, _about("Database", "Read in ranges of this column. Default: the primary key.")
    ] = None
    partitions: Annotated[_Connections | None, _about("Database", "The most connections. Default: 8.")] = None
    driver: Annotated[str | None, _about("Database", "The driver's class, if it is not a usual one.")] = None
    properties: Annotated[dict[str, Setting] | None, _about("Database", "More settings of the connection.")] = None
    sheet: Annotated[str | None, _about("Excel", "The sheet to read, if several hold data.")] = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # without the secrets

    @classmethod
    def typed(cls, texts: dict[str, Any]) -> ReadArguments:
        """Options that were typed as text, each in its own type."""
        check_format(texts.get("format"))
        try:
            return msgspec.to_builtins(msgspec.convert(texts, cls, strict=False))
        except msgspec.ValidationError as error:
            raise RequestError(f"Bad option of a reference: {str(error).replace('$.', '')}.") from None

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        if isinstance(timestamp := arguments.get("timestamp"), datetime):
            arguments["timestamp"] = timestamp.isoformat(" ")
        if arguments.get("delimiter") in (r"\t", "tab"):
            arguments["delimiter"] = "\t"
        check_format(arguments.get("format"))
        try:
            options = msgspec.convert(arguments, cls)
            "".encode(options.encoding or "utf-8")  # Unlike a lookup, this also refuses codecs such as base64.
        except (msgspec.ValidationError, LookupError) as error:
            raise RequestError(f"Bad option: {str(error).replace('$.', '')}.") from None
        if options.version is not None and options.timestamp:
            raise RequestError("Pass a version or a timestamp, not both.")
        if not "".join(filter(None, [options.delimiter, options.quote, options.escape])).isascii():
            raise RequestError("The delimiter, quote and escape must be ASCII characters.")
        if {options.delimiter, options.quote, options.escape} & {"\r", "\n", "\0"}:
            raise RequestError("The delimiter, quote and escape cannot be a line break or NUL.")
        if options.date_format is not None:
            layout_regex(options.date_format)
        return options

    def refuse_others(self, allowed: Collection[str], source: object, read_as: str) -> None:
        """Refuse options that do not apply. Ignoring one would pass the profile off as something that it is not."""
        if unused := sorted(set(msgspec.to_builtins(self)) - {"format", *allowed}):
            raise RequestError(f"{shown(source)} is read as {read_as}, so leave out {' and '.join(unused)}.")


def options_in(panel: Panel) -> frozenset[str]:
    """The names of the options that the commands show under this heading."""
    fields = msgspec.structs.fields(ReadOptions)
    return frozenset(field.name for field in fields if get_args(field.type)[1].extra["panel"] == panel)
