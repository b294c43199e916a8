"""YAML for other programs, which may read it by the rules of YAML 1.1."""

import re
from collections.abc import Iterable
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from spark_profiler.formats.typed.writer import comment
from spark_profiler.formats.yaml import dump_yaml, new_yaml, quote_ambiguous

_NO_WRAPPING = 1 << 30


def write_document(heading: Iterable[str], tree: dict[str, Any]) -> str:
    yaml = new_yaml(as_text=False)
    yaml.width = _NO_WRAPPING
    return comment(heading) + dump_yaml(yaml, _styled(tree))


def without_empty(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value not in (None, "", [], {})}


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap((_styled(key), _styled(item)) for key, item in value.items())
    if isinstance(value, list):
        items = CommentedSeq(_styled(_in_quotes(item)) for item in value)
        if not any(isinstance(item, dict) for item in value):
            items.fa.set_flow_style()
        return items
    return quote_ambiguous(value)


def _in_quotes(item: Any) -> Any:
    """Within brackets, YAML 1.1 gives a meaning to more signs, such as the question mark."""
    has_signs = isinstance(item, str) and not re.fullmatch(r"[\w .-]+", item)
    return SingleQuotedScalarString(item) if has_signs else item
