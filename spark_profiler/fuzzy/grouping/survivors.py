"""One row for each group, with a surviving value in each column."""

from collections.abc import Collection, Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.fuzzy.grouping.output import KEY_IN, KEY_OUT, SCORE, added_to, with_stand_ins_of
from spark_profiler.fuzzy.sides import Side
from spark_profiler.fuzzy.stand_ins.known import StandIns, known_stand_ins
from spark_profiler.fuzzy.stand_ins.survey import is_stand_in
from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Survival
from spark_profiler.model.stand_ins import AMBIGUOUS_STAND_IN, CERTAIN_STAND_IN
from spark_profiler.sources.source import Source

ROWS = "_rows"

_EMPTY, _STAND_IN, _REAL = range(3)


def checked(rows: Source, survival: Survival) -> Side:
    """The table's columns, if the rules can be applied to them."""
    table, rules = Side(rows, ()), survival.rules
    table.check_free([ROWS], "rename or drop the table's own")
    table.positions(list(rules))
    compared = [name for name, rule in rules.items() if rule not in ("canonical", "latest")]
    table.plain_positions([*compared, *filter(None, [survival.latest_by])])
    for name in (name for name, rule in rules.items() if rule == "sum"):
        if table.kind(table.positions([name])[0]) not in NUMBERS:
            raise RequestError(f"{name!r} does not hold numbers, so it has no sum; choose another rule.")
    return table


def survivors(groups: Source, survival: Survival) -> DataFrame:
    added, table = added_to(groups.frame), checked(groups, survival)
    choice = _Choice(table, *with_stand_ins_of(groups.frame, survival), added)
    kept = [position for position, name in enumerate(table.names) if name not in added]
    key_out = table.aliases[table.names.index(KEY_OUT)]
    counts = [
        F.count("*").over(Window.partitionBy(key_out, table.aliases[position])).alias(f"n{position}")
        for position, rule in choice.rules.items()
        if rule == "most_frequent"
    ]
    presence = [choice.presence(position).alias(f"p{position}") for position in kept]
    rows = table.frame.repartition(key_out).select("*", *counts, *presence)
    values = [choice.surviving(position).alias(f"v{position}") for position in kept]
    spellings = {
        spelling: choice.surviving_spelling(position, spelling).alias(spelling)
        for position in kept
        for spelling in table.raw_columns([position])
    }
    merged = rows.groupBy(key_out).agg(F.count("*").alias("rows"), *values, *spellings.values())
    ordered = merged.select(*(f"v{position}" for position in kept), key_out, "rows", *spellings)
    names = (table.names[position] for position in kept)
    return table.to_result(
        ordered.toDF(*names, KEY_OUT, ROWS, *spellings), table.inferences(kept), stability=groups.stability
    )


class _Choice:
    """The expressions that choose among a group's values."""

    def __init__(
        self, table: Side, survival: Survival, shared: Mapping[str, Sequence[str]], added: Collection[str]
    ) -> None:
        self._table, self._survival, self._shared, self._added = table, survival, shared, added
        self.rules = dict(zip(table.positions(list(survival.rules)), survival.rules.values(), strict=True))

    def presence(self, position: int) -> Column:
        """A real value beats a stand-in, and a stand-in beats NULL or blank text, since it may have been meant."""
        table = self._table
        is_missing = F.lit(False)
        if table.kind(position) in (Kind.TEXT, *DATETIMES, *NUMBERS):
            is_missing = is_stand_in(F.expr(table.as_text(position)), self._stand_ins(position))
        if table.kind(position) in (Kind.TEXT, *DATETIMES) and f"{table.names[position]}_clean" not in self._added:
            # In a column such as valid_to, this day says that the row still holds.
            is_missing &= ~F.expr(table.as_text(position)).startswith("9999-12-31")
            is_missing &= ~is_stand_in(F.expr(table.as_text(position)), StandIns(AMBIGUOUS_STAND_IN))
            is_missing |= is_stand_in(F.expr(table.as_text(position)), self._stand_ins(position)._replace(form=None))
        if self._survival.stand_ins and table.raw_column(position):
            is_missing |= is_stand_in(table.raw_text(position), StandIns().including(self._survival.stand_ins))
        return F.when(~table.is_filled(position), _EMPTY).when(is_missing, _STAND_IN).otherwise(_REAL)

    def surviving(self, position: int) -> Column:
        value, presence = F.col(self._table.aliases[position]), F.col(f"p{position}")
        if self.rules.get(position) == "sum":
            return F.coalesce(F.sum(F.when(presence == _REAL, value)), F.max(value))
        return self._of_best_row(position, value)

    def surviving_spelling(self, position: int, spelling: str) -> Column:
        """How the CSV file had the surviving value. A sum is new, and has no spelling."""
        if self.rules.get(position) == "sum":
            return F.lit(None).cast("string")
        return self._of_best_row(position, F.col(spelling))

    def _of_best_row(self, position: int, wanted: Column) -> Column:
        """What is `wanted`, from the row whose value of this column survives."""
        table, rule = self._table, self.rules.get(position)
        value, presence = F.col(table.aliases[position]), F.col(f"p{position}")
        key_in, key_out, score = (F.col(table.aliases[table.names.index(name)]) for name in (KEY_IN, KEY_OUT, SCORE))
        if rule == "min":
            return F.min_by(
                wanted, F.struct(-presence, table.sort_key(position).isNull(), table.sort_key(position), key_in)
            )
        merits = [key_in == key_out, score, key_in]
        if rule == "max":
            merits.insert(0, table.sort_key(position))
        elif rule == "most_frequent":
            merits.insert(0, F.col(f"n{position}"))
        elif rule == "longest":
            merits.insert(0, F.length(F.trim(value.cast("string"))))
        elif rule == "latest" and self._survival.latest_by:
            (order,) = table.plain_positions([self._survival.latest_by])
            merits.insert(0, self._recency(order))
        return F.max_by(wanted, F.struct(presence, *merits))

    def _recency(self, position: int) -> Column:
        """As text, `unknown` sorts after every date. The last day of 9999 does count: it marks the current row."""
        value = F.col(self._table.aliases[position])
        if self._table.kind(position) is not Kind.TEXT:
            return value
        is_word = is_stand_in(value, self._stand_ins(position)) & ~value.rlike(r"\d")
        is_time = ((self.presence(position) == _REAL) & ~is_word) | value.startswith("9999")
        return F.when(is_time, self._table.sort_key(position))

    def _stand_ins(self, position: int) -> StandIns:
        """An amount of 99999 or -999 is real, so a number goes by its form only in a column that was matched."""
        name, known = self._table.names[position], known_stand_ins(self._survival, 1)
        if self.rules.get(position) == "sum":
            return known._replace(form=None)
        if known.form and f"{name}_clean" not in self._added:
            known = known._replace(
                form=CERTAIN_STAND_IN if self._table.kind(position) in (Kind.TEXT, *DATETIMES) else None
            )
        return known.including(self._shared.get(name, ()))
