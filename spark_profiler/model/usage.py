"""Which columns a call reads the values of. Only those need a type."""

from collections.abc import Sequence

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import WILDCARD


def is_among(names: Sequence[ColumnName], column: str) -> bool:
    """Whether these names, or a wildcard among them, stand for this top-level column."""
    dotted = (name if isinstance(name, str) else ".".join(name) for name in names)
    return any(name.casefold() in (WILDCARD, column.casefold()) for name in dotted)
