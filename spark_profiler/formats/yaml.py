"""YAML, read safely and with every scalar as text, so that NO stays Norway and 007 keeps its zeros."""

import io
import re
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from spark_profiler.model.errors import SourceError

_MOST_BYTES, _MOST_NODES, _MOST_DEPTH = 16 << 20, 2_000_000, 40
_TOO_LARGE = "move long lists of values to reference tables"
_QUOTE_IT = "put values with characters such as {, [, *, &, !, % or \\ in 'single quotes'"
_STANDARD_TAG = "tag:yaml.org,2002:"
_IN_QUOTES = re.compile(rb"""(?<![^\s\[{,])("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')""")


class _AsText(VersionedResolver):
    @property
    def versioned_resolver(self) -> dict[str, list[tuple[str, re.Pattern[str]]]]:
        return {
            "": [(f"{_STANDARD_TAG}null", re.compile("^$"))],
            "<": [(f"{_STANDARD_TAG}merge", re.compile("^<<$"))],
        }


def new_yaml(as_text: bool = True) -> YAML:
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AsText if as_text else VersionedResolver, True, 120
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def read_yaml(content: bytes, name: str) -> Any:
    """Mappings and lists, which know their lines. No error repeats a value, which might be a mistyped secret."""
    tree = parse_yaml(content, name)
    check_comments(content, name)
    return tree


def parse_yaml(content: bytes, name: str) -> Any:
    """The same for a file that other programs read too, where a comment is whatever YAML takes for one."""
    if len(content) > _MOST_BYTES:
        raise SourceError(f"{name} has more than {_MOST_BYTES >> 20} MB; {_TOO_LARGE}.")
    try:
        yaml = new_yaml()
        yaml.max_depth = _MOST_DEPTH + 1  # From ruamel.yaml 0.19 on, this ends a deep file sooner.
        yaml.composer.warn_double_anchors = False  # YAML allows that, and the warning would quote the file.
        if (root := yaml.compose(content)) is None:
            return None
        _Inspection(name).measure(root)
        tree = yaml.constructor.construct_document(root)
    except YAMLError as error:
        raise _not_yaml(error, content, name) from None
    except RecursionError:
        raise _too_deep(name) from None
    except (ValueError, OverflowError, AssertionError, NotImplementedError):  # ruamel's, for \UFFFFFFFF or %YAML 1.9
        raise SourceError(f"{name} is not YAML; mend its escapes and directives, or move its comments.") from None
    return tree


def _not_yaml(error: YAMLError, content: bytes, name: str) -> SourceError:
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", None) or error)
    if problem.startswith("maximum depth"):
        return _too_deep(name)
    place = f"Line {mark.line + 1} of {name}" if mark else name
    problem = re.sub(r"(?s)(undefined alias|tag handle) .*", r"\1", problem)
    problem = re.sub(r'(?s)(duplicate key) "(.*?)" with value .*', lambda m: f"{m[1]} {shown_key(m[2])}", problem)
    if "'\\t'" in problem:
        advice = "indent with spaces"
    elif re.search(rb"(?m)(:|^ *-?)\xc2\xa0", content):  # as in text that was copied from a web page
        advice = "replace the no-break spaces of its indents and after its colons with plain ones"
    elif re.search(r"got '[{\[:?]'|escape|cannot start any token|alias|tag", problem):
        advice = _QUOTE_IT
    else:
        advice = "mend it"
    return SourceError(f"{place} is not YAML in UTF-8 or UTF-16: {' '.join(problem.split()):.200}; {advice}.")


def _too_deep(name: str) -> SourceError:
    return SourceError(f"{name} is nested more than {_MOST_DEPTH} deep; flatten it.")


class _Size(NamedTuple):
    parts: int
    characters: int
    depth: int


class _Inspection:
    """Measures a document as if its aliases were written out, before anything is built from it.

    Aliases can make a small file a huge tree. Each node is visited once, however many aliases it has.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._sizes: dict[int, _Size] = {}

    def measure(self, node: Node, depth: int = 0) -> _Size:
        if depth > _MOST_DEPTH:  # as is a list that contains itself
            raise RecursionError
        if str(node.tag).removeprefix(_STANDARD_TAG) in ("binary", "set", "omap", "pairs"):
            raise self._misread(node, "a tag")
        if id(node) not in self._sizes:
            is_scalar = isinstance(node, ScalarNode)
            self._sizes[id(node)] = self._of_scalar(node) if is_scalar else self._of_collection(node, depth)
        return self._sizes[id(node)]

    def _of_scalar(self, node: Node) -> _Size:
        kind = str(node.tag).removeprefix(_STANDARD_TAG)
        if kind in ("str", "int", "float", "bool", "timestamp"):
            node.tag = f"{_STANDARD_TAG}str"  # so that !!float 1.10 keeps its zero too
        if kind == "null" and node.anchor:  # &Co would be an anchor on nothing, and so no value
            raise self._misread(node, "an anchor")
        if not node.value.isascii():  # JSON spells an emoji as two escapes
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return _Size(1, len(node.value), 0)

    def _of_collection(self, node: Node, depth: int) -> _Size:
        children = node.value
        if isinstance(node, MappingNode):
            for key, _ in node.value:
                if not (isinstance(key, ScalarNode) and str(key.tag).startswith(_STANDARD_TAG)):
                    raise self._misread(key, "a nested or tagged key")
            children = [child for pair in node.value for child in pair]
        sizes = [self.measure(child, depth + 1) for child in children]
        parts, characters = 1 + sum(size.parts for size in sizes), sum(size.characters for size in sizes)
        if parts > _MOST_NODES:
            raise SourceError(f"{self._name} has more than {_MOST_NODES:,} parts; {_TOO_LARGE}.")
        if characters > _MOST_BYTES:
            raise SourceError(f"With its aliases {self._name} has more than {_MOST_BYTES >> 20} MB; {_TOO_LARGE}.")
        if (height := 1 + max((size.depth for size in sizes), default=0)) > _MOST_DEPTH:
            raise RecursionError
        return _Size(parts, characters, height)

    def _misread(self, node: Node, what: str) -> SourceError:
        return SourceError(f"Line {node.start_mark.line + 1} of {self._name} has what is {what} to YAML; {_QUOTE_IT}.")


def check_comments(content: bytes, name: str) -> None:
    """YAML would take the rest of ###-#### or Apt #4 for a comment."""
    for number, line in enumerate(content.replace(b"\0", b"").split(b"\n"), 1):
        unquoted = _IN_QUOTES.sub(b"''", line) if b"#" in line else b""
        if re.match(rb"[^#]*[^#\s'\]}\xbf\xfe\xff]\s#(?:#*[-\d,.\\)]|#+\s*$)|[^#]*\(#+\)\s#", unquoted):
            raise SourceError(
                f"In line {number} of {name}, # begins a comment; put the value in quotes, or a space after the #."
            )


def word_of(key: object) -> str:
    """One of our own keys, in any letter case and with -, _ or a space."""
    return re.sub("[- ]", "_", str(key).strip().lower())


def shown_key(key: object) -> str:
    """Word a key for a message. YAML takes all of password:SECRET for a key, so only the first word is shown."""
    text = str(key).strip()
    word = re.split(r"[^\w-]", text[:60], maxsplit=1)[0]
    return repr(word if word == text else f"{word}...")


def quote_ambiguous(tree: Any) -> Any:
    """Put quotes on each text that another program would take for a number, a date or a boolean."""
    if isinstance(tree, dict):
        return {quote_ambiguous(key): quote_ambiguous(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return list(map(quote_ambiguous, tree))
    looks_typed = r"[-+.\d][-+.:\w ]*|y|n|yes|no|on|off|true|false|null|~|="
    is_ambiguous = isinstance(tree, str) and (re.fullmatch(looks_typed, tree, re.IGNORECASE) or not tree.isprintable())
    return DoubleQuotedScalarString(tree) if is_ambiguous else tree


def dump_yaml(yaml: YAML, tree: Any) -> str:
    text = io.StringIO()
    yaml.dump(tree, text)
    return text.getvalue()
