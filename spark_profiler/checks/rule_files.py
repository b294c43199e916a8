"""Rules as YAML."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spark_profiler.checks.rules import Rule
from spark_profiler.checks.rules.base import with_names
from spark_profiler.formats.typed.reader import Reader, line_of
from spark_profiler.formats.typed.writer import comment, entry, settings_of
from spark_profiler.model.errors import RequestError

FORMAT = 1


class File(Struct, forbid_unknown_fields=True):
    """Rules for spark-profiler check."""

    rules: Annotated[Sequence[Rule], Meta(min_length=1)]
    format: int = FORMAT

    def __post_init__(self) -> None:
        check_rules(self.rules)


def check_rules(rules: Sequence[Rule]) -> None:
    """Refuse a list that has no rules, or that has two of one name."""
    if not rules:
        raise RequestError("There are no rules; give at least one.")
    with_names(rules)


def check_format(tree: object, name: str, newest: int) -> None:
    if isinstance(tree, Mapping) and (found := str(tree.get("format") or newest)) != str(newest):
        place = f"{name}:{line_of(tree, 'format', 1)}"
        raise RequestError(f"{place}: the format is {found}, and this release reads {newest}; upgrade spark_profiler.")


def read_rules(tree: object, name: str, params: Mapping[str, str]) -> Sequence[Rule]:
    reader = Reader(name, params)
    check_format(tree, name, FORMAT)
    file = reader.read({"rules": tree} if isinstance(tree, list) else tree, File)
    reader.finish()
    return file.rules


def write_rules(rules: Iterable[tuple[Rule, str]], heading: Iterable[str] = ()) -> str:
    """The YAML of some rules, each with a remark for its comment."""
    entries = (entry(settings_of(rule), remark) for rule, remark in rules)
    return f"{comment(heading)}format: {FORMAT}\nrules:\n{''.join(entries)}"
