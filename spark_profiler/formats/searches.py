"""A saved search, read back from the rows of its tables."""

from collections import defaultdict
from typing import Any

from msgspec import Struct, convert

from spark_profiler.formats.json import SEARCH_FORMAT, decoding
from spark_profiler.model.results import KeyViolation
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Relationship, SearchRun

_Rows = tuple[dict[str, Any], ...]


class _Document(Struct):
    run: SearchRun
    keys: _Rows = ()
    dependencies: _Rows = ()
    relationships: _Rows = ()
    violations: _Rows = ()


class SavedSearch(Struct):
    """Each key comes with the name of its table. Orphans' values are text."""

    run: SearchRun
    keys: list[tuple[str, Key]]
    dependencies: dict[Dependency, FollowsFrom | None]
    relationships: list[Relationship]


def read_search(content: bytes, file: str) -> SavedSearch:
    with decoding(content, file, SEARCH_FORMAT, _Document) as saved:
        orphans = defaultdict(list)
        for row in saved.violations:
            orphans[row["position"]].append(convert(row, KeyViolation))
        links = (row | {"table": row["table_name"], "orphans": orphans[row["position"]]} for row in saved.relationships)
        return SavedSearch(
            saved.run,
            [(row["table_name"], convert(row, Key)) for row in saved.keys],
            {convert(row, Dependency): row["follows_from"] for row in saved.dependencies},
            [convert(row, Relationship) for row in links],
        )
