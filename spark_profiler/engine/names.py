"""Table names and paths in SQL, where they must stay names."""

import re
from collections.abc import Sequence

_PART = r"`(?:[^`]|``)+`|[^\s.`/\\;]+"


def split_name(name: str) -> list[str] | None:
    """The parts of `catalog.schema.table`, or None if it is not such a name."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        return None
    return [part[1:-1].replace("``", "`") if part.startswith("`") else part for part in re.findall(_PART, name)]


def quote_name(*parts: str) -> str:
    return ".".join(f"`{part.replace('`', '``')}`" for part in parts)


def free_names(added: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Rejected rows may be judged again, and the columns that then say why are numbered."""
    known, suffix = {name.casefold() for name in taken}, ""
    while any(f"{name}{suffix}".casefold() in known for name in added):
        suffix = str(int(suffix or 1) + 1)
    return [name + suffix for name in added]
