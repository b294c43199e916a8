from collections.abc import Mapping
from typing import NamedTuple

from spark_profiler.sources.reopening import reopen
from spark_profiler.sources.source import Source

reopened = reopen


class Origin(NamedTuple):
    """A table's rows, and those of its inclusions' supersets by the id of their request."""

    snapshot: Source
    supersets: Mapping[str, Source]
