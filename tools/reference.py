"""Write docs/reference.md from the docstrings, the fields' descriptions and the commands' help.

It reads only what is the same in every supported version of typer and msgspec. So it leaves out type annotations,
and does not use their own rendering of help and schemas.
"""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
import msgspec.inspect as types
import typer

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.operations.operation import Operation
from spark_profiler.operations.registry import AnyOperation
from spark_profiler.sources.options import ReadOptions

PAGE = Path(__file__).resolve().parents[1] / "docs/reference.md"

# An option that this many commands have is described once, before them.
SHARED_BY = 5
LINE_LENGTH = 120

# These functions return a draft of something that users also make themselves, so its class is not only a result.
DRAFTING = ("discover_knowledge", "suggest")

# The methods and properties that users may rely on. Others without an underscore serve the package itself.
REPORT_MEMBERS = "write to_html to_json to_delta to_dataframe"
MEMBERS = {
    "ColumnProfile": "name nulls length_distribution statistics value_distribution pattern skipped null_count"
    " null_ratio distinct_count minimum maximum mean std_dev min_length max_length",
    "Combined": "write to_html",
    "Comparison": f"shifts {REPORT_MEMBERS}",
    "Dependencies": f"notable rows {REPORT_MEMBERS}",
    "Explanation": "same_group score threshold met_in_blocking columns decisions reasons write to_html to_json",
    "History": "update update_lake profiles compare purge",
    "JobRun": "passed require verdicts",
    "Keys": f"rows {REPORT_MEMBERS}",
    "KnowledgeBase": "load save to_yaml accept domains composites",
    "Profile": "row_count source columns candidate_keys dependencies inclusions groups tables table failures skipped"
    f" requests route update personal_columns rows xpath to_xml {REPORT_MEMBERS}",
    "Relationships": f"tables to_mermaid rows {REPORT_MEMBERS}",
    "Review": "threshold write to_html to_dataframe",
    "Rules": "load write to_yaml export",
    "Verdict": "passed require outcomes failures warnings row_count source good quarantine rows judged to_junit"
    f" {REPORT_MEMBERS}",
}

INTRODUCTION = """# Reference

This page is generated from the code by `python3 dev.py reference`. To change it, edit the docstring or the help text.

[Functions](#functions) · [Classes](#classes) · [Errors](#errors) · [Rules](#rules) · [Read options](#read-options) ·
[Job steps](#job-steps) · [Commands](#commands)"""


class Option(NamedTuple):
    """An option of a command."""

    flags: str
    help: str


def reference() -> str:
    sections = functions(), classes(), errors(), rules(), read_options(), job_steps(), commands()
    blocks = [INTRODUCTION, *(block for section in sections for block in section)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def functions() -> Iterator[str]:
    yield "## Functions"
    yield (
        "A `source` is a DataFrame, a path, a table's name or a JDBC URL, and further keywords are its"
        " [read options](#read-options).\nThe guide to clusters explains [`timeout`, `progress`]"
        "(platforms.md#timeouts-and-failures) and [`scratch`](platforms.md#copies-and-scratch)."
    )
    for name, function in public_names().items():
        if inspect.isfunction(function):
            yield f"### sp.{name}"
            yield code_block(f"sp.{name}", parameters(function))
            yield docstring(function)


def classes() -> Iterator[str]:
    yield "## Classes"
    public = {name: value for name, value in public_names().items() if inspect.isclass(value)}
    results = returned_classes()
    for name, cls in public.items():
        if not issubclass(cls, Exception) and cls not in results:
            yield f"### sp.{name}"
            yield code_block(f"sp.{name}", parameters(cls))
            yield docstring(cls)
            yield members(cls)
    for cls, givers in results.items():
        yield f"### sp.{cls.__name__}" if cls in public.values() else f"### {cls.__name__}"
        yield docstring(cls)
        is_named_tuple = issubclass(cls, tuple) and "_fields" in vars(cls)
        parts = f" It is a named tuple of {code_list(cls._fields)}." if is_named_tuple else ""
        yield f"You get one from {code_list(givers)}.{parts}"
        yield members(cls)
    yield "### Other names"
    yield (
        f"`sp.Request` is the type of any request: {code_list(sorted(cls.__name__ for cls in get_args(sp.Request)))}."
        "\n`sp.expect` has the [rules](#rules), and `sp.__version__` is the version."
    )


def errors() -> Iterator[str]:
    yield "## Errors"
    rows = (
        (f"`sp.{name}`", f"`{cls.__bases__[0].__name__}`", docstring(cls))
        for name, cls in public_names().items()
        if inspect.isclass(cls) and issubclass(cls, Exception)
    )
    yield table(["Error", "Is a kind of", "Meaning"], rows)


def rules() -> Iterator[str]:
    yield "## Rules"
    all_rules = get_args(sp.expect.Rule)
    shared = set.intersection(*(set(rule.__struct_fields__) for rule in all_rules))
    limits = ["min", "max", "above", "below"]
    yield (
        f"Every rule also takes {code_list(sorted(shared))}. The word *limits* stands for {code_list(limits)}.\n"
        "[Gate a load](checks.md#rules) explains these."
    )
    rows = []
    for rule in sorted(all_rules, key=tag):
        has_limits = set(limits) <= set(rule.__struct_fields__)
        left_out = shared.union(limits) if has_limits else shared
        own = [text for text in parameters(rule) if text != "*" and text.partition("=")[0] not in left_out]
        call = f"`{rule.__name__}({', '.join(own)})`"
        rows.append((f"`{tag(rule)}`", f"{call}, limits" if has_limits else call, docstring(rule)))
    yield table(["In YAML", "In `sp.expect`", "Meaning"], rows)


def read_options() -> Iterator[str]:
    yield "## Read options"
    yield (
        "These are keywords in Python, `options` of a job's `read` step, and options such as `--header-row` of a"
        " command.\nAn option that does not apply to the source is refused. A command takes `--password-env` in place"
        " of the password."
    )
    rows = ((f"`{field.name}`", accepted_values(field.type), description(field.type)) for field in fields(ReadOptions))
    yield table(["Option", "Takes", "Meaning"], rows)


def job_steps() -> Iterator[str]:
    yield "## Job steps"
    yield "Every step has a `call`, and may have these settings. A list of one item can be written as that item."
    operations = sorted(get_args(AnyOperation), key=tag)
    shared = Operation.__struct_fields__
    yield settings_table(field for field in fields(operations[0]) if field.name in shared)
    for operation in operations:
        yield f"### call: {tag(operation)}"
        outputs = [f"NAME.{output}" for output in operation.outputs if output]
        yield docstring(operation) + (f" Its outputs are {code_list(outputs)}." if outputs else "")
        yield settings_table(field for field in fields(operation) if field.name not in shared)


def commands() -> Iterator[str]:
    yield "## Commands"
    leaves = dict(leaf_commands("spark-profiler", typer.main.get_command(app)))
    options = {name: options_of(command) for name, command in leaves.items()}
    uses = Counter(option for own in options.values() for option in own)
    read_flags = {f"`--{name.replace('_', '-')}`" for name in (*ReadOptions.__struct_fields__, "password_env")}
    shared = [option for option, count in uses.items() if count >= SHARED_BY]
    reading = [option for option in shared if option.flags in read_flags]

    yield "`python -m spark_profiler` is the same command. These options mean the same wherever they are listed."
    yield options_table(sorted(set(shared) - set(reading)))
    for name, command in sorted(leaves.items()):
        arguments = (argument_name(one) for one in command.params if one.param_type_name == "argument")
        yield f"### {name}"
        yield f"`{' '.join([name, *arguments])}`: {inspect.cleandoc(command.help)}"
        yield options_table(option for option in options[name] if option not in shared)
        others = [option.flags for option in options[name] if option in shared and option not in reading]
        if set(reading) & set(options[name]):
            others.append("the [read options](#read-options)")
        if others:
            yield f"It also takes {in_words(others)}."


def public_names() -> dict[str, Any]:
    return {name: getattr(sp, name) for name in sorted(sp.__all__, key=str.casefold)}


def returned_classes() -> dict[type, list[str]]:
    """The package's classes that public functions return, each with the names of those functions."""
    givers = defaultdict(list)
    for name, function in public_names().items():
        if inspect.isfunction(function):
            annotation = inspect.signature(function).return_annotation
            cls = get_origin(annotation) or annotation
            if inspect.isclass(cls) and cls.__module__.startswith("spark_profiler.") and name not in DRAFTING:
                givers[cls].append(f"sp.{name}")
    return givers


def parameters(callable_: Any) -> list[str]:
    """Each parameter with its default, and a `*` before those that must be named."""
    if inspect.isclass(callable_) and issubclass(callable_, msgspec.Struct):
        defaults = {field.name: default_of(field) for field in msgspec.structs.fields(callable_)}
    else:
        defaults = {}
    texts: list[str] = []
    for name, parameter in inspect.signature(callable_).parameters.items():
        default = defaults.get(name, parameter.default)
        if parameter.kind is parameter.KEYWORD_ONLY and not any(text.startswith("*") for text in texts):
            texts.append("*")
        if parameter.kind is parameter.VAR_POSITIONAL:
            texts.append(f"*{name}")
        elif parameter.kind is parameter.VAR_KEYWORD:
            texts.append(f"**{name}")
        elif name not in ("self", "cls"):
            texts.append(name if default is parameter.empty else f"{name}={default!r}")
    return texts


def default_of(field: msgspec.structs.FieldInfo | types.Field) -> Any:
    if field.default_factory is not msgspec.NODEFAULT:
        return field.default_factory()
    return inspect.Parameter.empty if field.default is msgspec.NODEFAULT else field.default


def docstring(documented: Any) -> str:
    """Its own docstring as Markdown, in which the lines under `Args:` become a list."""
    text = inspect.cleandoc(documented.__doc__ or "").replace("Args:\n", "")
    text = re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


def members(cls: type) -> str:
    """A list of its public methods and properties, with their docstrings."""
    items, undocumented = [], []
    for name in MEMBERS.get(cls.__name__, "").split():
        member = getattr(cls, name)
        usage = f"{name}({', '.join(parameters(member))})" if inspect.isroutine(member) else name
        if member.__doc__:
            lines = filter(None, docstring(member).splitlines())
            items.append(f"- `{usage}`: " + "\n  ".join(lines))
        else:
            undocumented.append(usage)
    if undocumented:
        items.append(f"- It also has {code_list(undocumented)}.")
    return "\n".join(items)


def tag(struct: type[msgspec.Struct]) -> str:
    return str(struct.__struct_config__.tag)


def fields(struct: type[msgspec.Struct]) -> Sequence[types.Field]:
    described = types.type_info(struct)
    assert isinstance(described, types.StructType)
    return described.fields


def description(field: types.Type) -> str:
    if isinstance(field, types.Metadata):
        return (field.extra_json_schema or {}).get("description") or description(field.type)
    if isinstance(field, types.UnionType):
        return "".join(map(description, field.types))
    return ""


def accepted_values(field: types.Type) -> str:
    """What a field takes, in the words of YAML."""
    match field:
        case types.Metadata(extra={"takes": _}):
            return "an earlier result"
        case types.Metadata():
            return accepted_values(field.type)
        case types.UnionType():
            kinds = (accepted_values(one) for one in field.types if not isinstance(one, types.NoneType))
            return " or ".join(sorted(set(kinds)))
        case types.LiteralType():
            return in_words(sorted(f"`{value}`" for value in field.values), "or")
        case types.CollectionType():
            return "a list"
        case types.DictType() | types.StructType():
            return "a mapping"
        case types.BoolType():
            return "`true` or `false`"
        case types.IntType() | types.FloatType():
            return "a number"
        case types.StrType():
            return "text"
        case types.AnyType():
            return "a value"
    raise TypeError(f"The reference has no words for {field!r}.")


def settings_table(settings: Iterable[types.Field]) -> str:
    rows = []
    for field in settings:
        default = default_of(field)
        if default is inspect.Parameter.empty:
            shown = "required"
        elif default in (None, "", (), [], {}):
            shown = ""
        else:
            shown = f"`{default if isinstance(default, str) else msgspec.json.encode(default).decode()}`"
        rows.append((f"`{field.encode_name}`", accepted_values(field.type), shown, description(field.type)))
    return table(["Setting", "Takes", "Default", "Meaning"], rows)


def leaf_commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """Each command that does work, under its full name. Its class is click's in an older typer, and typer's own now."""
    if isinstance(command, typer.core.TyperGroup):
        for word, subcommand in command.commands.items():
            yield from leaf_commands(f"{name} {word}", subcommand)
    else:
        yield name, command


def options_of(command: Any) -> list[Option]:
    return [
        Option(" / ".join(f"`{flag}`" for flag in (*one.opts, *one.secondary_opts)), one.help)
        for one in command.params
        if one.param_type_name == "option" and not one.hidden
    ]


def argument_name(argument: Any) -> str:
    name = argument.name.upper() + ("..." if argument.nargs == -1 else "")
    return name if argument.required else f"[{name}]"


def options_table(options: Iterable[Option]) -> str:
    return table(["Option", "Meaning"], ((option.flags, option.help) for option in options))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, or nothing if there are no rows."""
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows]
    if not lines:
        return ""
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines)])


def code_block(name: str, arguments: Sequence[str]) -> str:
    """A call's signature, with its lines broken between arguments."""
    lines = [f"{name}("]
    for argument in arguments:
        if len(lines[-1]) + len(argument) >= LINE_LENGTH:
            lines.append("    ")
        lines[-1] += f"{argument}, "
    call = "\n".join(line.rstrip() for line in lines).removesuffix(",")
    return f"```text\n{call})\n```"


def code_list(names: Iterable[str]) -> str:
    return in_words([f"`{name}`" for name in names])


def in_words(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else items[0]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
