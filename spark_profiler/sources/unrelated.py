"""Telling one table whose files gained or lost columns from several tables in one folder."""

import re
from collections.abc import Collection, Mapping, Sequence

from spark_profiler.model.errors import SourceError

_MOST_SAMPLED = 8


def refuse_unrelated(columns_by_file: Mapping[str, Collection[str]]) -> None:
    """Merged, unrelated tables would be one table of mostly NULLs. It takes one file for each set of columns."""
    columns = {file: {name.lower() for name in names} for file, names in columns_by_file.items() if names}
    if len(columns) < 2:
        return
    widest = max(columns, key=lambda file: len(columns[file]))
    every_column = set().union(*columns.values())
    is_scattered = 2 * len(columns[widest]) <= len(every_column)
    for file, own in columns.items():
        shared = len(own & columns[widest])
        is_unlike = 2 * shared < len(own)
        # Partitions were written as one table, whose columns may well have been renamed over time.
        if "=" not in file.rpartition("/")[0].rpartition("/")[2]:
            is_unlike |= is_scattered or (shared < 2 and 3 * shared < len(own | columns[widest]))
        if is_unlike and shared < len(own):
            raise SourceError(
                f"{widest} and {file} have few columns in common; name one table's file or folder, or treat the folder"
                " as a lake of tables, with --lake or profile_lake."
            )


def differently_named(files: Sequence[str]) -> list[str]:
    """A few files whose names differ in more than their numbers and ids, as the names of different tables do."""
    kinds = {re.sub(r"[0-9a-f]{8}[0-9a-f-]*|\d+", "", file.rpartition("/")[2]): file for file in files}
    return spread(sorted(kinds.values()))


def spread(files: Sequence[str]) -> list[str]:
    """A few of them, from the first to the last."""
    last = len(files) - 1
    return list(dict.fromkeys(files[last * step // (_MOST_SAMPLED - 1)] for step in range(_MOST_SAMPLED)))
