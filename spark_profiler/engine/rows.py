"""A table whose rows come out again, with columns added or changed."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, converted, written
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.materialise import Copies
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.model.columns import COUNTABLE, NUMBERS, ColumnName, ColumnType, Kind, resolve_columns
from spark_profiler.model.errors import RequestError

_DOUBLE = ColumnType("double", Kind.FLOAT)
_IN_UTC = "string(TIMESTAMP_NTZ '1970-01-01' + make_dt_interval(0, 0, 0, unix_micros({}) * 0.000001))"


class Rows:
    """The table's own columns go by number, as c0, c1 and so on, so that no name of ours can collide with them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.names = snapshot, snapshot.frame.columns
        self.columns = [column for column in Columns(snapshot.frame.schema).all if len(column.path) == 1]
        self.own = [f"c{position}" for position in range(len(self.names))]
        self.frame = snapshot.frame.toDF(*self.own)

    def held(self, copies: Copies, *added: Column) -> DataFrame:
        """The rows for a result to rest on."""
        frame = self.frame.select("*", *added)
        return frame if self.snapshot.is_lasting else copies.result(frame)

    def positions(self, names: Sequence[ColumnName]) -> list[int]:
        found = resolve_columns(self.columns, names, str(self.snapshot.source))
        return [found[name] for name in names]

    def plain_positions(self, names: Sequence[ColumnName]) -> list[int]:
        positions = self.positions(names)
        if odd := [self.columns[position] for position in positions if not self.is_plain(position)]:
            raise RequestError(f"{odd[0].name!r} is {odd[0].type.name}, whose values cannot be compared; name another.")
        return positions

    def type(self, position: int) -> ColumnType:
        return self.columns[position].type

    def kind(self, position: int) -> Kind:
        return self.type(position).kind

    def is_plain(self, position: int) -> bool:
        return self.kind(position) in COUNTABLE or self.type(position).name == "void"

    def is_filled(self, position: int) -> Column:
        value = F.col(self.own[position])
        return F.coalesce(F.trim(value) != "", F.lit(False)) if self.kind(position) is Kind.TEXT else value.isNotNull()

    def shown(self, position: int) -> Column:
        """As Spark writes it."""
        return F.expr(written(self.own[position], self.type(position)))

    def as_text(self, position: int, theirs: Kind | None = None) -> str:
        """SQL that spells a value as a column of the kind `theirs` spells an equal one."""
        column = self.type(position)
        theirs = theirs or column.kind
        if column.kind is theirs is Kind.TIMESTAMP:  # or the session's time zone would count
            return _IN_UTC.format(self.own[position])
        if column.kind is Kind.DECIMAL and theirs is Kind.FLOAT:  # as Spark compares the two
            return converted(f"double({self.own[position]})", _DOUBLE, TEXT)
        text = converted(self.own[position], column, TEXT)
        if column.kind is Kind.DATE and theirs in (Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ):
            return f"concat({text}, ' 00:00:00')"
        if column.kind is Kind.DECIMAL and theirs in NUMBERS:  # 1.50 is 1.5, whatever the scale
            return f"regexp_replace({text}, '([.][0-9]*[1-9])0+$', '$1')"
        return text

    def from_text(self, position: int, text: Column) -> Column:
        """The way back from `as_text`."""
        in_utc = F.concat(text, F.lit("Z")) if self.kind(position) is Kind.TIMESTAMP else text
        return in_utc.cast(self.frame.schema[position].dataType)

    def names_for_copies(self, names: Sequence[str]) -> list[str]:
        """What a reference's columns are called beside these."""
        taken = {name.casefold() for name in self.names}
        return [f"reference_{name}" if name.casefold() in taken else name for name in names]

    def check_free(self, added: Sequence[str], advice: str) -> None:
        counts = Counter([*{name.casefold() for name in self.names}, *(name.casefold() for name in added)])
        if twice := next((name for name in added if counts[name.casefold()] > 1), None):
            raise RequestError(f"The output would have two columns {twice!r}; {advice}.")
