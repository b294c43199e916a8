"""The rows that a profile was made of, while they are still at hand."""

from collections.abc import Mapping
from typing import NamedTuple

from spark_profiler.sources.source import Source


class Origin(NamedTuple):
    """A table's rows, and those of its inclusions' supersets by the id of their request.

    If nothing else vouches for the rows, `checksums` has that of each profiled column's values, by its name.
    """

    snapshot: Source
    supersets: Mapping[str, Source]
    checksums: Mapping[str, int] = {}
