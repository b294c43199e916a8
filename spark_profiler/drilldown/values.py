"""A profile's values as Spark constants, to compare a column with."""

import re
from datetime import datetime

import numpy as np
import pyarrow as pa
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import comparable_type, lossless_cast_sql
from spark_profiler.engine.expressions import any_of
from spark_profiler.engine.folding import fold
from spark_profiler.engine.functions import folded
from spark_profiler.model.columns import Column, Kind
from spark_profiler.model.errors import SourceError
from spark_profiler.model.requests import Ignored
from spark_profiler.model.values import Value, from_text, to_text

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


class Constants:
    """A literal stands in the query's plan, which Spark logs. So `secret` values come from a table of one row."""

    def __init__(self, secret: bool) -> None:
        self._secret, self._held = secret, list[bytes]()
        self.are_ambiguous = False

    def beside(self, frame: DataFrame) -> DataFrame:
        """The rows, ready for the conditions that were made so far."""
        if not self._held:
            return frame
        schema = ", ".join(f"k{number} binary" for number in range(len(self._held)))
        return frame.crossJoin(F.broadcast(frame.sparkSession.createDataFrame([self._held], schema)))

    def equals(self, name: str, column: Column, value: Value, ignore: Ignored = ()) -> Expression:
        """Never NULL. `name` is the plain name of the column's value."""
        if value is None:
            return F.col(name).isNull()
        if comparable_type(column.type).kind is not Kind.TEXT:
            return compared(name, column).eqNullSafe(self.of(value, column))
        # A profile spells out the bytes that are not UTF-8, and a text may also be spelled so itself.
        typed = to_text(value).encode(errors="surrogatepass")
        spellings = list({typed: 0, _ESCAPED_BYTE.sub(lambda found: bytes.fromhex(found[1].decode()), typed): 0})
        self.are_ambiguous |= len(spellings) > 1
        if not ignore:
            return any_of([compared(name, column).eqNullSafe(self._bytes(one).cast("string")) for one in spellings])
        forms = fold(pa.array(spellings, pa.large_binary()), ignore).to_pylist()
        return any_of([folded(compared(name, column), ignore).eqNullSafe(self._bytes(form)) for form in forms])

    def of(self, value: Value, column: Column) -> Expression:
        """By way of text, since a saved profile may know the column under another type."""
        kind = column.type.kind
        try:
            value = from_text(to_text(value), kind)
        except (ValueError, KeyError, ArithmeticError):
            raise SourceError(
                f"{column.name!r} is {column.type.name} here, unlike in the profile; check the source."
            ) from None
        if kind in (Kind.DATE, Kind.TIMESTAMP):  # as a number, which no time zone or calendar moves
            naive = value.replace(tzinfo=None) if isinstance(value, datetime) else value
            ticks = self._text(str(np.datetime64(naive, "D" if kind is Kind.DATE else "us").astype(np.int64)))
            return (
                F.date_from_unix_date(ticks.cast("int"))
                if kind is Kind.DATE
                else F.timestamp_micros(ticks.cast("long"))
            )
        return self._text(to_text(value)).cast({Kind.FLOAT: "double", Kind.INTEGER: "long"}.get(kind, column.type.name))

    def _text(self, text: str) -> Expression:
        return self._bytes(text.encode()).cast("string")

    def _bytes(self, data: bytes) -> Expression:
        if not self._secret:
            return F.lit(bytearray(data))
        self._held.append(data)
        return F.col(f"k{len(self._held) - 1}")


def compared(name: str, column: Column) -> Expression:
    """Text loses its collation. Adding turns -0.0 into 0.0, which a file's statistics would tell apart."""
    if column.type.kind is Kind.FLOAT:
        return F.col(name).cast("double") + 0.0
    return F.expr(lossless_cast_sql(name, column.type, comparable_type(column.type)))
