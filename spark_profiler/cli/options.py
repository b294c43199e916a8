"""Options that several commands share, and the small syntaxes in their values."""

import os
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
OUT, HOW, READ, JDBC, SPARK = "Outputs", "How", "Source", "Database", "Spark"


def option(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


SOURCE_HELP = "A table, a JDBC URL, or a path to Delta, Parquet, ORC, Avro, JSON Lines, CSV or Excel."
Source = Annotated[str, typer.Argument(help=SOURCE_HELP)]
Xml = Annotated[Text, option(OUT, "Write SSIS's XML; - is standard output.", metavar="FILE")]
Json = Annotated[Text, option(OUT, "Write JSON with every figure; - is standard output.", metavar="FILE")]
Html = Annotated[Text, option(OUT, "Write a report for a browser; - is standard output.", metavar="FILE")]
Masked = Annotated[
    Texts, option(OUT, "Keep this column's values out of all reports, or all; repeatable.", metavar="NAME")
]
Delta = Annotated[Text, option(OUT, "Append to Delta tables in a folder or schema.", metavar="DIR")]
Columns = Annotated[Texts, option(HOW, "Only this column; repeatable.", metavar="NAME")]
Where = Annotated[Text, option(HOW, "A condition that picks the rows.", metavar="SQL")]
Ignore = Annotated[Text, option(HOW, f"In comparing texts, any of {','.join(get_args(Ignorable))}.", metavar="LIST")]
Timeout = Annotated[Number, option(HOW, "Cancel the work after this long.", metavar="SECONDS")]
Dependencies = Annotated[Texts, option(HOW, "A dependency, such as 'zip -> state'; repeatable.", metavar="A->B")]
Params = Annotated[Texts, option(HOW, "A value for ${NAME} in the file; repeatable.", metavar="NAME=VALUE")]
Lake = Annotated[
    Text, option(READ, "A folder or schema, to profile all its tables, or those of --requests.", metavar="PLACE")
]
Map = Annotated[Texts, option(READ, "The source of one of them; repeatable.", "--map", metavar="TABLE=SOURCE")]


def with_password(options: dict[str, Any], variable: str | None) -> Any:
    """A password is never an argument, which other users of the machine could read."""
    if "password" in options:
        raise RequestError("A password stays off the command line; name its environment variable in password_env.")
    if not variable:
        return options
    if not os.environ.get(variable):
        raise RequestError("The environment has no variable of the name in --password-env; set it.")
    return options | {"password": os.environ[variable]}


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


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def dependencies_in(texts: Texts) -> list[tuple[list[str], str]]:
    """Pairs of determinant and dependent, from texts such as `city, street -> zip` or `zip=state`."""
    found = []
    for text in texts or ():
        left, _, right = text.rpartition("->") if "->" in text else text.partition("=")
        if not (left.strip() and right.strip()):
            raise RequestError(f"{text!r} is not understood; write it in quotes, as in 'zip -> state'.")
        found += [(names_in(left), dependent) for dependent in names_in(right)]
    return found


def reference_options(texts: Texts) -> ReadArguments:
    given: dict[str, Any] = {}
    for name, value in ((name.replace("-", "_"), value) for name, value in pairs("reference_option", texts)):
        given[name] = [*given.get(name, ()), value] if name in ("null_values", "text_columns") else value
    variable = given.pop("password_env", None)
    return ReadOptions.typed(with_password(given, variable))
