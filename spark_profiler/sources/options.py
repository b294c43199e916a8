"""How to read a source, where the source itself does not say."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypedDict, get_args

import msgspec
from msgspec import Meta, Struct

from spark_profiler.engine.databases import shown
from spark_profiler.model.errors import RequestError
from spark_profiler.model.fields import DatabaseSql, Secret, Setting
from spark_profiler.parsing.dates import layout_regex

Format = Literal["delta", "parquet", "orc", "json", "csv"]
_JDBC = {"table", "query", "user", "password", "partition_column", "partitions", "driver", "properties"}
_Count = Annotated[int, Meta(ge=0)]
_Character = Annotated[str, Meta(min_length=1, max_length=1)]


def check_format(name: object) -> None:
    if isinstance(name, str) and name not in get_args(Format):
        raise RequestError(
            f"The format {name!r} is not one of {', '.join(get_args(Format))}; read the data with Spark and pass the"
            " DataFrame or a table's name, or convert it."
        )


class ReadArguments(TypedDict, total=False):
    """The keywords of `ReadOptions`, for type checkers."""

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
    empty_rows: Literal["skip", "nulls", "keep"] | None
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


class ReadOptions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """None leaves the choice to the reader. `docs/csv.md` and `docs/databases.md` describe each option."""

    format: Format | None = None
    version: _Count | None = None
    timestamp: str | None = None
    encoding: str | None = None
    delimiter: _Character | None = None
    quote: Annotated[str, Meta(max_length=1)] | None = None
    escape: Annotated[str, Meta(max_length=1)] | None = None
    header_row: _Count | None = None
    skip_rows: _Count | None = None
    footer_rows: _Count | None = None
    empty_rows: Literal["skip", "nulls", "keep"] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    null_values: tuple[str, ...] | None = None
    text_columns: tuple[str, ...] | None = None
    table: str | None = None
    query: DatabaseSql | None = None
    user: Setting | None = None
    password: Secret | None = None
    partition_column: str | None = None
    partitions: Annotated[int, Meta(ge=1, le=1024)] | None = None
    driver: str | None = None
    properties: dict[str, Setting] | None = None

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
        if isinstance(moment := arguments.get("timestamp"), datetime):
            arguments["timestamp"] = moment.isoformat(" ")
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

    def check_apply_to(self, found: str, source: object) -> None:
        """An option that was ignored would pass the profile off as something that it is not."""
        given = set(msgspec.to_builtins(self)) - {"format"}
        travel = {"version", "timestamp"}
        allowed = {"delta": travel, "csv": given - travel - _JDBC, "jdbc": _JDBC}.get(found, set())
        if unused := sorted(given - allowed):
            raise RequestError(f"{shown(source)} is read as {found}, so leave out {' and '.join(unused)}.")
        if found == "jdbc" and bool(self.table) == bool(self.query):
            raise RequestError(f"{shown(source)} is a database; say what to read with either table or query.")
