"""Survivorship: one row for each group, with the best of the group's values in each column."""

import logging
from collections.abc import Collection

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.fuzzy.outputs import GROUP_ID, KEY_IN, KEY_OUT, SCORE, GroupingNote, added_columns, read_note
from spark_profiler.fuzzy.stand_ins import StandIns, is_stand_in
from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.stand_ins import AMBIGUOUS_STAND_IN, CERTAIN_STAND_IN, LIKELY_STAND_IN
from spark_profiler.model.survivorship import Survivor, SurvivorshipOptions
from spark_profiler.sources.rows import Rows

ROWS, FROM = "_rows", "_from_"

_EMPTY, _STAND_IN, _REAL = range(3)


def check_rules(table: Rows, options: SurvivorshipOptions) -> None:
    """Refuse rules that cannot be applied to the table's columns."""
    lineage = [FROM + name for name in table.names] if options.lineage else []
    table.check_free([ROWS, *lineage], "rename or drop the table's own")
    _leaders(table, options)
    compared = [name for name, rule in options.rules.items() if rule not in ("canonical", "latest")]
    table.plain_positions([*compared, *filter(None, [options.latest_by, options.trusted_by])])
    for name, rule in options.rules.items():
        if rule == "sum" and table.kind(table.positions([name])[0]) not in NUMBERS:
            raise RequestError(f"{name!r} does not hold numbers, so it has no sum; choose another rule.")


def _rules(table: Rows, options: SurvivorshipOptions) -> dict[int, Survivor]:
    return dict(zip(table.positions(list(options.rules)), options.rules.values(), strict=True))


def _leaders(table: Rows, options: SurvivorshipOptions) -> dict[int, int]:
    """Map the position of each column in `together` to that of the column which chooses the row for its list."""
    rules = _rules(table, options)
    leaders: dict[int, int] = {}
    for names in options.together:
        positions = table.positions(names)
        ruled = [position for position in positions if position in rules]
        used = sorted({rules[position] for position in ruled})
        if len(used) > 1 or "sum" in used:
            raise RequestError(
                f"{', '.join(names)} come from one row, which {' and '.join(used)} cannot choose;"
                " give one of them a rule other than sum."
            )
        leaders |= dict.fromkeys(positions, (ruled or positions)[0])
    return leaders


def merge_groups(table: Rows, options: SurvivorshipOptions) -> DataFrame:
    added = added_columns(table.source.frame)
    check_rules(table, options)
    if wrong := [table.names[position] for position in _leaders(table, options) if table.names[position] in added]:
        raise RequestError(f"together names {wrong[0]!r}, which the grouping added; name the table's own columns.")
    survivorship = _Survivorship(table, options, added)
    survivorship.warn_of_absent_sources()
    kept = [position for position, name in enumerate(table.names) if name not in added]
    key_out = table.aliases[table.names.index(KEY_OUT)]
    counts = [
        F.count("*").over(Window.partitionBy(key_out, table.aliases[position])).alias(f"n{position}")
        for position, rule in survivorship.rules.items()
        if rule == "most_frequent"
    ]
    presence = [survivorship.presence(position).alias(f"p{position}") for position in kept]
    rows = table.frame.repartition(key_out).select("*", *counts, *presence)
    values = [survivorship.value(position).alias(f"v{position}") for position in kept]
    raw = {name: survivorship.raw_text(p, name).alias(name) for p in kept for name in table.raw_columns([p])}
    traced = kept if options.lineage else []
    origins = [survivorship.origin(position).alias(f"o{position}") for position in traced]
    ids = {GROUP_ID: F.min(table.aliases[table.names.index(GROUP_ID)]).alias(GROUP_ID)} if GROUP_ID in added else {}
    merged = rows.groupBy(key_out).agg(F.count("*").alias("rows"), *values, *ids.values(), *origins, *raw.values())
    ordered = merged.select(*(f"v{p}" for p in kept), key_out, "rows", *ids, *(f"o{p}" for p in traced), *raw)
    names = [*(table.names[p] for p in kept), KEY_OUT, ROWS, *ids, *(FROM + table.names[p] for p in traced)]
    result = ordered.toDF(*names, *raw)
    return table.to_result(result, table.inferences(kept), stability=table.source.stability)


class _Survivorship:
    """The aggregates that choose among a group's values. What the grouping took for missing is missing here too."""

    def __init__(self, table: Rows, options: SurvivorshipOptions, added: Collection[str]) -> None:
        self._table, self._latest_by, self._added = table, options.latest_by, added
        self.rules, self._leaders = _rules(table, options), _leaders(table, options)
        self._trusted, self._trusted_by = options.trusted, options.trusted_by
        note = read_note(table.source.frame, SCORE, GroupingNote)
        self._listed = StandIns().including([*options.stand_ins, *(note.stand_ins if note else ())])
        self._detects = options.detect_stand_ins and (note is None or note.detected)
        self._shared = note.rule.stand_ins if note else {}

    def presence(self, position: int) -> Column:
        """Rank a cell. A real value beats a stand-in, which beats NULL or blank text, since it may have been meant."""
        table, is_missing = self._table, F.lit(False)
        if table.kind(position) in (Kind.TEXT, *DATETIMES, *NUMBERS):
            text = F.expr(table.as_text(position))
            is_missing = is_stand_in(text, self._listed)
            if self._detects and self.rules.get(position) != "sum":
                is_missing |= self._is_detected(position, text)
        if self._listed.listed and table.raw_column(position):
            is_missing |= is_stand_in(table.raw_text(position), self._listed)
        return F.when(~table.is_filled(position), _EMPTY).when(is_missing, _STAND_IN).otherwise(_REAL)

    def _is_detected(self, position: int, text: Column) -> Column:
        """A matched column describes someone, so `None` is no value there. Any other may hold codes or amounts."""
        name = self._table.names[position]
        if f"{name}_clean" in self._added:
            return is_stand_in(text, StandIns(LIKELY_STAND_IN).including(self._shared.get(name, ())))
        if self._table.kind(position) in NUMBERS:
            return F.lit(False)
        # In a column such as valid_to, the last day of 9999 says that the row still holds.
        may_be_meant = is_stand_in(text, StandIns(AMBIGUOUS_STAND_IN)) | text.startswith("9999-12-31")
        return is_stand_in(text, StandIns(CERTAIN_STAND_IN)) & ~may_be_meant

    def value(self, position: int) -> Column:
        value = F.col(self._table.aliases[position])
        if self.rules.get(position) == "sum":
            return F.coalesce(F.sum(F.when(F.col(f"p{position}") == _REAL, value)), F.max(value))
        return self._from_best_row(position, value)

    def raw_text(self, position: int, raw_column: str) -> Column:
        """Choose the text that a CSV file had for the surviving value. A sum is new, and has none."""
        if self.rules.get(position) == "sum":
            return F.lit(None).cast("string")
        return self._from_best_row(position, F.col(raw_column))

    def origin(self, position: int) -> Column:
        """Choose the key of the row that the surviving value came from. A sum or a NULL came from none."""
        has_origin = F.col(self._table.aliases[position]).isNotNull() & F.lit(self.rules.get(position) != "sum")
        return self._from_best_row(position, F.when(has_origin, self._column(KEY_IN)))

    def _from_best_row(self, position: int, taken: Column) -> Column:
        """Take a cell from the row whose value survives in the column at this position."""
        leader = self._leaders.get(position, position)
        table, rule, presence = self._table, self.rules.get(leader), F.col(f"p{leader}")
        key_in, key_out, score = map(self._column, (KEY_IN, KEY_OUT, SCORE))
        companions = [F.col(f"p{other}") for other, its_leader in self._leaders.items() if its_leader == leader]
        # If no row has the leader's value, one that has anything else of the list beats one that has nothing.
        presences = [presence, F.greatest(*companions)] if companions else [presence]
        preferences = [self._trust()] if self._trusted else []
        if companions:
            preferences.append(sum(companions, F.lit(0)))
        if rule == "min":
            order = table.sort_key(leader)
            criteria = [*(-one for one in presences), order.isNull(), order, *(-one for one in preferences), key_in]
            return F.min_by(taken, F.struct(*criteria))
        criteria = [*preferences, key_in == key_out, score, key_in]
        if rule == "canonical":
            criteria[:0] = [key_in == key_out, score]
        elif rule == "max":
            criteria.insert(0, table.sort_key(leader))
        elif rule == "most_frequent":
            criteria.insert(0, F.col(f"n{leader}"))
        elif rule == "longest":
            criteria.insert(0, F.length(F.trim(F.col(table.aliases[leader]).cast("string"))))
        elif rule == "latest" and self._latest_by:
            criteria.insert(0, self._recency(*table.plain_positions([self._latest_by])))
        return F.max_by(taken, F.struct(*presences, *criteria))

    def _column(self, name: str) -> Column:
        return F.col(self._table.aliases[self._table.names.index(name)])

    def _is_from(self, source: str) -> Column:
        """Whether a row is from this source, in any letter case, as it is typed in its file or as its value reads."""
        assert self._trusted_by
        (position,) = self._table.positions([self._trusted_by])
        texts = F.expr(self._table.as_text(position)), self._table.raw_text(position)
        return F.lower(F.lit(source.strip())).isin(*(F.lower(F.trim(text)) for text in texts))

    def _trust(self) -> Column:
        """Rank a row by its source. All sources that are not listed come last."""
        ranks = (F.when(self._is_from(source), -rank) for rank, source in enumerate(self._trusted))
        return F.coalesce(*ranks, F.lit(-len(self._trusted)))

    def warn_of_absent_sources(self) -> None:
        """A mistyped source would silently lose its trust. It is no error, since a load may lack a source."""
        if not self._trusted:
            return
        (counts,) = self._table.frame.agg(*(F.count_if(self._is_from(source)) for source in self._trusted)).collect()
        if absent := [source for source, count in zip(self._trusted, counts, strict=True) if not count]:
            listed = " or ".join(map(repr, absent))
            logging.getLogger("spark_profiler").warning("No row has %s in %r.", listed, self._trusted_by)

    def _recency(self, position: int) -> Column:
        """As text, `none` would sort after every date. The last day of 9999 does count, as it marks the current row."""
        value = F.col(self._table.aliases[position])
        if self._table.kind(position) is not Kind.TEXT:
            return value
        is_time = self.presence(position) == _REAL
        if self._detects:
            is_time &= value.rlike(r"\d") | ~is_stand_in(value, StandIns(LIKELY_STAND_IN))
        return F.when(is_time | value.startswith("9999"), self._table.sort_key(position))
