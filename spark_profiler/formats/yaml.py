"""YAML, read safely and with every scalar as text, so that NO stays Norway and 007 keeps its zeros."""

import io
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from spark_profiler.model.errors import SourceError

_MOST_BYTES, _MOST_NODES, _MOST_DEPTH = 16 << 20, 2_000_000, 40
_TOO_LARGE = "move long lists of values to reference tables"


class _AsText(VersionedResolver):
    @property
    def versioned_resolver(self) -> dict[str, list[tuple[str, re.Pattern[str]]]]:
        return {
            "": [("tag:yaml.org,2002:null", re.compile("^$"))],
            "<": [("tag:yaml.org,2002:merge", re.compile("^<<$"))],
        }


def new_yaml(as_text: bool = True) -> YAML:
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AsText if as_text else VersionedResolver, True, 120
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def read_yaml(content: bytes, name: str) -> Any:
    """Mappings and lists, which know their lines."""
    if len(content) > _MOST_BYTES:
        raise SourceError(f"{name} has more than {_MOST_BYTES >> 20} MB; {_TOO_LARGE}.")
    try:
        tree = new_yaml().load(content)
        _check_size(tree, name)
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f"Line {mark.line + 1} of {name}" if mark else name
        problem = " ".join(str(problem).partition(" with value ")[0].split())
        is_quoting = re.search(r"got '[{\[:?]'|escape|cannot start any token|alias", problem)
        advice = "put values with characters such as {, [, *, % or \\ in 'single quotes'" if is_quoting else "mend it"
        advice = "indent with spaces" if "'\\t'" in problem else advice
        raise SourceError(f"{place} is not YAML in UTF-8 or UTF-16: {problem:.200}; {advice}.") from None
    except RecursionError:
        raise SourceError(f"{name} is nested more than {_MOST_DEPTH} deep; flatten it.") from None
    _check_comments(content, name)
    return tree


def _check_size(tree: object, name: str) -> None:
    """Aliases can make a small file a huge tree."""
    level, seen = [tree], 0
    for _ in range(_MOST_DEPTH):
        groups = [
            node.values() if isinstance(node, Mapping) else node for node in level if isinstance(node, Mapping | list)
        ]
        if (seen := seen + sum(map(len, groups))) > _MOST_NODES:
            raise SourceError(f"{name} has more than {_MOST_NODES:,} parts; {_TOO_LARGE}.")
        if not (level := [node for group in groups for node in group]):
            return
    raise RecursionError


def _check_comments(content: bytes, name: str) -> None:
    """YAML would take the rest of ###-#### or Apt #4 for a comment."""
    for number, line in enumerate(content.replace(b"\0", b"").split(b"\n"), 1):
        unquoted = (
            re.sub(rb"""(?<![^\s\[{,])("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')""", b"''", line) if b"#" in line else b""
        )
        if re.match(rb"[^#]*[^#\s'\]}\xbf\xfe\xff]\s#(?:#*[-\d,.\\)]|#+\s*$)|[^#]*\(#+\)\s#", unquoted):
            raise SourceError(
                f"In line {number} of {name}, # begins a comment; put the value in quotes, or a space after the #."
            )


def word_of(key: object) -> str:
    """One of our own keys, in any letter case and with -, _ or a space."""
    return re.sub("[- ]", "_", str(key).strip().lower())


def quoted(tree: Any) -> Any:
    """Where another program would take the text for a number, a date or a boolean."""
    if isinstance(tree, dict):
        return {quoted(key): quoted(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return list(map(quoted, tree))
    looks_typed = r"[-+.\d][-+.:\w ]*|y|n|yes|no|on|off|true|false|null|~|="
    is_doubtful = isinstance(tree, str) and (re.fullmatch(looks_typed, tree, re.IGNORECASE) or not tree.isprintable())
    return DoubleQuotedScalarString(tree) if is_doubtful else tree


def dumped(yaml: YAML, tree: Any) -> str:
    text = io.StringIO()
    yaml.dump(tree, text)
    return text.getvalue()
