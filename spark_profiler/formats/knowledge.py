"""Knowledge bases as YAML.

Every scalar is read as text, so that NO stays Norway and 007 keeps its zeros. The model gives them their types.
"""

import io
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.knowledge import CompositeDomain, Domain, Knowledge

FORMAT = 1

_MOST_BYTES, _MOST_NODES, _MOST_DEPTH = 16 << 20, 2_000_000, 40
_USERS_KEYS = ("misspelt", "invalid", "synonyms", "terms", "if", "then")  # their keys are values or names
_LISTS = ("values", "rules", "one_of", "append", "domains", "all", "any")
_OTHER_SPELLINGS = {"misspelled": "misspelt"}
_Part = TypeVar("_Part", Domain, CompositeDomain)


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


def read_knowledge(content: bytes, name: str) -> Knowledge:
    try:
        if len(content) > _MOST_BYTES:
            raise RequestError(
                f"It has more than {_MOST_BYTES >> 20} MB; move long lists of values to reference tables."
            )
        tree = new_yaml().load(content)
        _check_size(tree)
        _check_comments(content)
        if not isinstance(tree, Mapping):
            raise RequestError("It has no domains; begin it with the line 'domains:'.")
        top = {word_of(key): value for key, value in tree.items()}
        if (version := str(top.pop("format", FORMAT))) != str(FORMAT):
            raise RequestError(f"It has the format {version}, and this release reads {FORMAT}; upgrade spark_profiler.")
        domains, composites = top.pop("domains", None), top.pop("composites", None)
        if top:
            raise RequestError(f"{next(iter(top))!r} is not format, domains or composites; indent it, or remove it.")
        return Knowledge(_parts(Domain, domains), _parts(CompositeDomain, composites))
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f"Line {mark.line + 1} of {name}" if mark else name
        raise SourceError(
            f"{place} is not YAML in UTF-8 or UTF-16: {' '.join(str(problem).split()):.200}; mend it."
        ) from None
    except RecursionError:
        raise SourceError(f"{name} is nested more than {_MOST_DEPTH} deep; flatten its rules.") from None
    except RequestError as error:
        raise SourceError(f"{name} is not a valid knowledge base. {error}") from None


def _check_size(tree: object) -> None:
    """Aliases can make a small file a huge tree."""
    level, seen = [tree], 0
    for _ in range(_MOST_DEPTH):
        groups = [
            node.values() if isinstance(node, Mapping) else node for node in level if isinstance(node, Mapping | list)
        ]
        if (seen := seen + sum(map(len, groups))) > _MOST_NODES:
            raise RequestError(
                f"It has more than {_MOST_NODES:,} parts; move long lists of values to reference tables."
            )
        if not (level := [node for group in groups for node in group]):
            return
    raise RecursionError


def _check_comments(content: bytes) -> None:
    """YAML would take the rest of ###-#### or Apt #4 for a comment."""
    for number, line in enumerate(content.replace(b"\0", b"").split(b"\n"), 1):
        unquoted = (
            re.sub(rb"""(?<![^\s\[{,])("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')""", b"''", line) if b"#" in line else b""
        )
        if re.match(rb"[^#]*[^#\s'\]}\xbf\xfe\xff]\s#(?:#*[-\d,.\\)]|#+\s*$)|[^#]*\(#+\)\s#", unquoted):
            raise RequestError(
                f"In line {number}, # begins a comment; put the value in quotes, or a space after the #."
            )


def _parts(kind: type[_Part], tree: Any) -> tuple[_Part, ...]:
    if not isinstance(tree, Mapping | None):
        raise RequestError("Domains go by name; write each as 'Name:', with its settings indented under it.")
    parts = []
    for name, settings in (tree or {}).items():
        try:
            settings = _tidied({"values": settings} if isinstance(settings, list) else settings or {})
            if not isinstance(settings, dict):
                raise RequestError("It needs settings such as values; indent them under its name")
            if isinstance(settings.get("type"), str):
                settings["type"] = settings["type"].lower()
            parts.append(msgspec.convert(settings | {"name": str(name)}, kind, strict=False))
        except (msgspec.ValidationError, RequestError) as error:
            fault = str(error).replace("`$.", "`").rstrip(".")
            raise RequestError(f"In {name}, from line {_line(tree, name)}: {fault}.") from None
    return tuple(parts)


def _line(tree: Any, key: str) -> int:
    return tree.lc.data.get(key, [tree.lc.line])[0] + 1


def word_of(key: object) -> str:
    word = re.sub("[- ]", "_", str(key).strip().lower())
    return _OTHER_SPELLINGS.get(word, word)


def _tidied(tree: Any, has_own_keys: bool = True) -> Any:
    """Plain values, with our own keys in one spelling, and without what was left empty."""
    if isinstance(tree, list):
        return [_tidied(item) for item in tree if item is not None]
    if isinstance(tree, TaggedScalar):
        raise RequestError(f"{tree.tag} is a tag to YAML; put it in quotes")
    if not isinstance(tree, Mapping):
        return tree if tree is None else str(tree)
    if not has_own_keys:
        return {str(key): _tidied(value) for key, value in tree.items()}
    tidied = {}
    for key, value in tree.items():
        if (word := word_of(key)) in tidied:
            raise RequestError(f"{word} is given twice; keep one")
        texts = value.values() if word == "synonyms" and isinstance(value, Mapping) else [value] * (word in _LISTS)
        if any(type(text) is str and re.search("[,;\n]", text) for text in texts):
            raise RequestError(
                f"{word} is one text with separators; write a list, in [brackets] or with a - on each line"
            )
        if word in ("misspelt", "invalid", "terms") and isinstance(value, list | Mapping):
            tidied[word] = _tidied(_corrections(value), has_own_keys=False)
        elif value is not None:
            is_single = word in _LISTS and not isinstance(value, list)
            tidied[word] = _tidied([value] if is_single else value, word not in _USERS_KEYS)
    return tidied


def _corrections(node: list[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """A list may hold pairs too. A correction of null, without quotes, is none."""
    items = [node] if isinstance(node, Mapping) else [item for item in node if item is not None]
    pairs = (pair for item in items for pair in (item.items() if isinstance(item, Mapping) else [(item, None)]))
    return {
        str(_tidied(value)): None if type(right) is str and right.lower() in ("null", "~") else right
        for value, right in pairs
    }


def write_knowledge(knowledge: Knowledge) -> str:
    tree: dict[str, Any] = {"format": FORMAT}
    for section, parts in (("domains", knowledge.domains), ("composites", knowledge.composites)):
        settings = msgspec.to_builtins(parts)
        if settings:
            tree[section] = {quoted(one.pop("name")): quoted(_shortened(one)) for one in settings}
    return dumped(new_yaml(as_text=False), tree)


def _shortened(domain: dict[str, Any]) -> dict[str, Any]:
    for name in ("misspelt", "invalid"):
        if name in domain and not any(domain[name].values()):
            domain[name] = list(domain[name])
    return domain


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
