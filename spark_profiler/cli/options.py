"""Options that several commands share."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_args

import typer

from spark_profiler.formats.yaml import shown_key
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import Ignorable
from spark_profiler.sources.options import ReadArguments, ReadOptions

Text = str | None
Texts = list[str] | None
Number = float | None
Count = int | None
OUT, WHAT, READ, CSV, JDBC = "Outputs", "What to find", "Source", "CSV", "Database"


def option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


SOURCE_HELP = "A table, a JDBC URL, or a path to Delta, Parquet, ORC, JSON Lines or CSV."
Source = Annotated[str, typer.Argument(help=SOURCE_HELP)]
Json = Annotated[Text, option(OUT, "Write JSON with every figure; - is standard output.", metavar="FILE")]
Html = Annotated[Text, option(OUT, "Write a report for a browser; - is standard output.", metavar="FILE")]
Masked = Annotated[
    Texts, option(OUT, "Keep this column's values out of all reports, or all; repeatable.", metavar="NAME")
]
Delta = Annotated[Text, option(OUT, "Append to Delta tables in a folder or schema.", metavar="DIR")]
Overwrite = Annotated[bool, option(OUT, "Replace existing files.", "--overwrite")]
Columns = Annotated[Texts, option(WHAT, "Only this column; repeatable.", metavar="NAME")]
Where = Annotated[Text, option(WHAT, "A condition that picks the rows.", metavar="SQL")]
Ignore = Annotated[Text, option(WHAT, f"In comparing texts, any of {','.join(get_args(Ignorable))}.", metavar="LIST")]
Timeout = Annotated[Number, option(WHAT, "Cancel the work after this long.", metavar="SECONDS")]
Params = Annotated[Texts, option(WHAT, "A value for ${NAME} in the file; repeatable.", metavar="NAME=VALUE")]
Lake = Annotated[
    Text, option(READ, "A folder or schema, to profile all its tables, or those of --requests.", metavar="PLACE")
]
Map = Annotated[Texts, option(READ, "The source of one of them; repeatable.", "--map", metavar="TABLE=SOURCE")]
ReferenceOption = Annotated[
    Texts, option(READ, "A Source or CSV option for the reference; repeatable.", metavar="NAME=VALUE")
]

_READ_OPTIONS = {
    "format": Annotated[Text, option(READ, "delta, parquet, orc, json or csv, if the name does not say.")],
    "version": Annotated[Count, option(READ, "The Delta version to read.")],
    "timestamp": Annotated[Text, option(READ, "Read Delta as it was at this time.")],
    "encoding": Annotated[Text, option(CSV, "Such as cp1252.")],
    "delimiter": Annotated[Text, option(CSV, "The separator of fields.")],
    "quote": Annotated[Text, option(CSV, "The quote character; '' for none.")],
    "escape": Annotated[Text, option(CSV, "The character that escapes a quote; '' if quotes are doubled.")],
    "header_row": Annotated[Count, option(CSV, "The header's line; 0 if there is none.")],
    "skip_rows": Annotated[Count, option(CSV, "Lines to leave out under the header.")],
    "footer_rows": Annotated[Count, option(CSV, "Lines to leave out at the end.")],
    "empty_rows": Annotated[Text, option(CSV, "skip; nulls, to keep rows of bare separators; or keep, for all.")],
    "decimal": Annotated[Text, option(CSV, "The decimal mark: . or ,")],
    "date_format": Annotated[Text, option(CSV, "Such as dd/MM/yyyy.")],
    "null_values": Annotated[Texts, option(CSV, "Text that means NULL; repeatable.")],
    "text_columns": Annotated[Texts, option(CSV, "A column to keep as text, or *; repeatable.")],
    "table": Annotated[Text, option(JDBC, "The table to read, such as dbo.Orders.")],
    "query": Annotated[Text, option(JDBC, "Or a query, in the database's own SQL.")],
    "user": Annotated[Text, option(JDBC, "The login.")],
    "password_env": Annotated[Text, option(JDBC, "The environment variable with its password.", metavar="NAME")],
    "partition_column": Annotated[Text, option(JDBC, "Read in ranges of this column. Default: the primary key.")],
    "partitions": Annotated[Count, option(JDBC, "The most connections. Default: 8.")],
    "driver": Annotated[Text, option(JDBC, "The driver's class, if it is not a usual one.")],
}


def reads_source(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `ReadOptions`. It takes them from its context, with `read_options`."""

    return with_options(command, _READ_OPTIONS)


def with_options(command: Callable[..., None], options: dict[str, Any]) -> Callable[..., None]:
    """A command with more options, which are not passed to it."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in options})

    added = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    )
    run.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | options
    return run


def given_options(context: typer.Context) -> dict[str, Any]:
    """Options are named as the API's are, so they can be handed over by name."""
    return {name: value for name, value in context.params.items() if value not in (None, (), [])}


def read_options(context: typer.Context) -> dict[str, Any]:
    return _with_password({name: value for name, value in given_options(context).items() if name in _READ_OPTIONS})


def _with_password(options: dict[str, Any]) -> dict[str, Any]:
    """A password is never an argument, which other users of the machine could read."""
    if "password" in options:
        raise RequestError("A password stays off the command line; name its environment variable in password_env.")
    if (name := options.pop("password_env", None)) and not os.environ.get(name):
        raise RequestError("The environment has no variable of the name in --password-env; set it.")
    return options | ({"password": os.environ[name]} if name else {})


def words(text: str | None) -> Any:
    """A typed list of our own words, in any letter case and with - or _."""
    return [word.strip().lower().replace("-", "_") for word in (text or "").split(",") if word.strip()]


def renamed(text: str) -> tuple[str, str]:
    name, _, other = text.partition("=")
    return name, other or name


def pairs(setting: str, texts: Texts) -> list[tuple[str, str]]:
    if bad := next((text for text in texts or () if "=" not in text), None):
        raise RequestError(f"--{setting.replace('_', '-')} {shown_key(bad)} has no name or no value; write NAME=VALUE.")
    return [(name, value) for name, _, value in (text.partition("=") for text in texts or ())]


def distinct_pairs(setting: str, texts: Texts) -> dict[str, str]:
    named = pairs(setting, texts)
    if len(dict(named)) < len(named):
        raise RequestError(f"--{setting} gives one name twice; give each once.")
    return dict(named)


def reference_options(texts: Texts) -> ReadArguments:
    given: dict[str, Any] = {}
    for name, value in ((name.replace("-", "_"), value) for name, value in pairs("reference_option", texts)):
        given[name] = [*given.get(name, ()), value] if name in ("null_values", "text_columns") else value
    return ReadOptions.typed(_with_password(given))
