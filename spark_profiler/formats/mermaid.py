"""A lake's keys as a Mermaid entity-relationship diagram. Names are always quoted or rewritten, never syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence

from spark_profiler.model.searches import Key, Relationship, SearchedTable, SearchRun

_SPECIAL = re.compile(r"[^\w ,.()-]|(?<=direction) ", re.IGNORECASE)  # Mermaid obeys "direction TB" anywhere.
_KEYWORDS = ("PK", "FK", "UK")


def to_mermaid(run: SearchRun, primary_keys: Mapping[str, Key], relationships: Sequence[Relationship]) -> str:
    lines = ["erDiagram"]
    for table in run.tables:
        primary = primary_keys[table.name].columns if table.name in primary_keys else ()
        foreign = [column for found in relationships if found.table == table.name for column in found.columns]
        lines += [f"    {_quote(table.name)} {{", *_attributes(table, primary, foreign), "    }"]
    for found in relationships:
        parent = "|o" if found.is_optional or found.orphan_count else "||"
        line = (".." if found.orphan_count else "--") + ("o|" if found.is_one_to_one else "o{")
        label = ", ".join(found.columns)
        if found.orphan_count:
            label += f" ({found.orphan_count} orphans)"
        lines.append(f"    {_quote(found.referenced_table)} {parent}{line} {_quote(found.table)} : {_quote(label)}")
    return "\n".join(lines) + "\n"


def _attributes(table: SearchedTable, primary: Sequence[str], foreign: Sequence[str]) -> Iterator[str]:
    for column in dict.fromkeys([*primary, *foreign]):
        word = re.sub(r"\W", "_", column, flags=re.ASCII)
        if not word or word[0].isdigit() or word.upper() in _KEYWORDS:
            word = f"_{word}"
        roles = ", ".join(role for role, columns in (("PK", primary), ("FK", foreign)) if column in columns)
        comment = f" {_quote(column)}" if word != column else ""
        yield f"        {table.types[column].partition('(')[0].partition(' ')[0]} {word} {roles}{comment}"


def _quote(text: str) -> str:
    return '"' + _SPECIAL.sub(lambda found: f"#{ord(found[0])};", text or " ") + '"'
