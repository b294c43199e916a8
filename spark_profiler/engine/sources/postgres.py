"""PostgreSQL's values that Spark's JDBC source would change without a word."""

import re
from collections.abc import Callable, Mapping

from pyspark.sql import Row

from spark_profiler.engine.names import quote_name
from spark_profiler.model.columns import MOMENTS, Column, Kind
from spark_profiler.model.errors import SourceError

_MOST_DIGITS = 38


def exact_types(columns: Mapping[str, Column], select: Callable[[str], Row], location: str) -> str:
    """Spark's customSchema for the columns that need one. What no type of Spark's holds is refused.

    `columns` go by their quoted names, and `select` gives some aggregates of the table.
    """
    doubtful = {name: c for name, c in columns.items() if c.type.kind in MOMENTS or c.type.precision == _MOST_DIGITS}
    figures = []
    for number, (name, column) in enumerate(doubtful.items()):
        figures += [f"MIN({name})::text AS low{number}", f"MAX({name})::text AS high{number}"]
        if column.type.kind is Kind.DECIMAL:  # declared wider than that, or with no precision at all
            figures.append(f"MAX(LENGTH(LTRIM(SPLIT_PART(ABS({name})::text, '.', 1), '0'))) AS whole{number}")
            figures.append(f"MAX(LENGTH(RTRIM(SPLIT_PART({name}::text, '.', 2), '0'))) AS scale{number}")
    found, types = select(", ".join(figures)).asDict() if figures else {}, []
    for number, column in enumerate(doubtful.values()):
        ends = f"{found[f'low{number}']} {found[f'high{number}']}"
        whole, scale = found.get(f"whole{number}") or 0, found.get(f"scale{number}") or 0
        odd = re.search("(?i)infinity|NaN|BC", ends)
        if odd or whole + scale > _MOST_DIGITS:
            what = f"a value that is {odd[0]}" if odd else f"more digits than {_MOST_DIGITS}"
            raise SourceError(f"{column.name!r} of {location} has {what}, which Spark cannot hold; cast it in a query.")
        if column.type.kind is Kind.DECIMAL:
            scale = min(max(scale, column.type.scale), _MOST_DIGITS - whole)
            types.append(f"{quote_name(column.name)} decimal({_MOST_DIGITS},{scale})")
        elif re.match(r"\d\d:", ends):  # a time of day, of which Spark would keep only milliseconds
            types.append(f"{quote_name(column.name)} string")
    return ", ".join(types)
