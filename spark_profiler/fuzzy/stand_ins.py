"""Stand-ins, or disguised missing values (Pearson, 2006), which matching takes for NULL.

Most are known by their form, as `N/A` and `000-000-0000` are. Others, such as the shop's own phone number in the rows
of its customers, show only in the counts: the value is in far more rows than the other values of its column, and those
rows have little else in common. Rows that are equal in all the matched columns count once.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from rapidfuzz import fuzz

from spark_profiler.engine.arrays import as_mask, as_text
from spark_profiler.engine.numbering import first_in_each
from spark_profiler.model.matches import Match, StandInOptions
from spark_profiler.model.stand_ins import CERTAIN_STAND_IN, LIKELY_STAND_IN, LONGEST_STAND_IN

_BLANKS = " \t\r\n\u00a0"
LEAST_ROWS, MOST_SUSPECTS, SAMPLED_ROWS = 5, 30, 20

CODED = r"[0-9@]"
"""Finds the values that may identify someone: numbers, dates, addresses and e-mail addresses."""

_LEAST_OTHER_VALUES, _MANY_VALUES, _LEAST_OTHER_SHARE, _SHORT = 5, 20, 0.1, 5
_TIMES_USUAL, _NEARLY_UNIQUE, _GAP_IF_UNIQUE, _GAP = 4, 3, 2, 3
_MOSTLY_CODED, _TELLING_CHANCE = 0.8, 0.1
_ALIKE_RATIO, _MOST_ALIKE = 80, 0.4

Row = Sequence[str | None]
Samples = Mapping[tuple[int, str], Sequence[Row]]
Suspects = Sequence[tuple[int, str, int]]
"""Values that may be stand-ins, each between the position of its column and the number of its rows."""


class StandIns(NamedTuple):
    """The values that match the regular expression `form`, and those that are `listed`, in any letter case."""

    form: str | None = None
    listed: tuple[str, ...] = ()

    def including(self, values: Iterable[str]) -> "StandIns":
        listed = {*self.listed, *(value.strip(_BLANKS) for value in values)}
        return self._replace(listed=tuple(sorted(listed)))

    def without(self, values: Sequence[str]) -> list[str]:
        """Return those of the values that are not stand-ins."""
        return list(self.as_nulls(pa.array(values, pa.string())).drop_null().to_pylist())

    def as_nulls(self, values: pa.Array) -> pa.Array:
        """Replace each stand-in with NULL."""
        trimmed, null = pc.utf8_trim(as_text(values.cast(pa.large_binary())), _BLANKS), pa.scalar(None, values.type)
        if self.form:
            is_short = pc.less_equal(pc.utf8_length(trimmed), LONGEST_STAND_IN)
            values = pc.if_else(pc.and_(is_short, pc.match_substring_regex(trimmed, self.form)), null, values)
        if self.listed:
            listed = pc.utf8_lower(pa.array(self.listed, trimmed.type))
            values = pc.if_else(pc.is_in(pc.utf8_lower(trimmed), listed), null, values)
        return values


def is_stand_in(text: Column, stand_ins: StandIns) -> Column:
    """Test in Spark whether `StandIns.as_nulls` would take the text for a stand-in."""
    trimmed, found = F.btrim(text, F.lit(_BLANKS)), F.lit(False)
    if stand_ins.form:
        found = (F.length(trimmed) <= LONGEST_STAND_IN) & trimmed.rlike(stand_ins.form)
    if stand_ins.listed:
        found |= F.lower(trimmed).isin([value.lower() for value in stand_ins.listed])
    return F.coalesce(found, F.lit(False))


def known_stand_ins(options: StandInOptions, may_be_codes: bool) -> StandIns:
    """Return the stand-ins that are known before any row is read. Among codes, a value such as `NA` is real."""
    form = CERTAIN_STAND_IN if may_be_codes else LIKELY_STAND_IN
    return StandIns(form if options.detect_stand_ins else None).including(options.stand_ins)


class ValueCounts(NamedTuple):
    """How a column's rows are spread over its values.

    `squares` sums the square of each value's rows, and `coded` counts the values that `CODED` finds. `top` has the
    commonest values with their rows, in that order: at most `MOST_SUSPECTS` and one more, of `LEAST_ROWS` or more.
    `most_below` is the most rows of a value that has fewer than `LEAST_ROWS`.
    """

    values: int
    rows: int
    squares: float
    coded: int
    most_below: int
    top: Sequence[tuple[str, int]]


def search_for_stand_ins(rows: DataFrame, on: Sequence[Match], known: StandIns) -> list[list[str]]:
    """Return the stand-ins of each column m0, m1 and so on that only the counts show.

    It brings a few dozen values of each column to the driver.
    """
    # Without a form, detection is off. With one column, no other can show that a value's rows are unlike.
    if not known.form or len(on) == 1:
        return [[] for _ in on]
    values = (F.lower(F.btrim(f"m{n}", F.lit(_BLANKS))).substr(1, LONGEST_STAND_IN + 1) for n in range(len(on)))
    distinct = rows.select(F.array(*values).alias("row")).distinct()
    cells = distinct.select("row", F.posexplode("row").alias("position", "value")).where(F.col("value") != "")
    return _judge_outliers(_count_values(cells, len(on)), partial(_sample_rows, cells), on, known)


def search_in_arrays(columns: Sequence[pa.Array], on: Sequence[Match], known: StandIns) -> list[list[str]]:
    """Return what `search_for_stand_ins` does, for columns that are in memory."""
    if not known.form or len(on) == 1:
        return [[] for _ in on]
    trimmed = (pc.utf8_trim(as_text(values.cast(pa.large_binary())), _BLANKS) for values in columns)
    values = [pc.utf8_slice_codeunits(pc.utf8_lower(text), 0, LONGEST_STAND_IN + 1) for text in trimmed]
    names = [f"m{number}" for number in range(len(on))]
    distinct = pa.table(values, names).group_by(names).aggregate([]).select(names)
    counts = [_count_array(column.combine_chunks()) for column in distinct.columns]
    return _judge_outliers(counts, partial(_sample_table, distinct), on, known)


def _judge_outliers(
    columns: Sequence[ValueCounts], sample: Callable[[Suspects], Samples], on: Sequence[Match], known: StandIns
) -> list[list[str]]:
    suspected = [
        (position, value, count)
        for position, (match, column) in enumerate(zip(on, columns, strict=True))
        for value, count in outlying_values(column).items()
        if not match.exact and len(value) <= LONGEST_STAND_IN
    ]
    if not known.without([value for _, value, _ in suspected]):
        return [[] for _ in on]
    found = find_shared_stand_ins(sample(suspected), columns, known)
    return [[] if match.exact else some for match, some in zip(on, found, strict=True)]


def _count_values(cells: DataFrame, width: int) -> list[ValueCounts]:
    counts, rows = cells.groupBy("position", "value").agg(F.count("*").alias("rows")), F.col("rows")
    totals = counts.groupBy("position").agg(
        F.count("*").alias("values"),
        F.sum(rows).alias("rows"),
        F.sum(rows.cast("double") ** 2).alias("squares"),
        F.count_if(F.col("value").rlike(CODED)).alias("coded"),
        F.max(F.when(rows < LEAST_ROWS, rows).otherwise(0)).alias("most_below"),
    )
    top = first_in_each(counts.where(rows >= LEAST_ROWS), "position", [rows.desc(), "value"], MOST_SUSPECTS + 1)
    found = totals.unionByName(top, allowMissingColumns=True).collect()
    columns = [ValueCounts(0, 0, 0, 0, 0, ())] * width
    commonest = sorted((row for row in found if row.rank), key=lambda row: row.rank)
    for total in (row for row in found if not row.rank):
        own = [(row.value, row.rows) for row in commonest if row.position == total.position]
        columns[total.position] = ValueCounts(
            total.values, total.rows, total.squares, total.coded, total.most_below, own
        )
    return columns


def _count_array(values: pa.Array) -> ValueCounts:
    distinct, counts = values.filter(pc.not_equal(values, "")).value_counts().flatten()
    rows = counts.to_numpy()
    frequent = pa.table({"value": distinct, "rows": rows}).filter(pa.array(rows >= LEAST_ROWS))
    top = frequent.sort_by([("rows", "descending"), ("value", "ascending")]).slice(0, MOST_SUSPECTS + 1)
    coded = int(np.count_nonzero(as_mask(pc.match_substring_regex(distinct, CODED))))
    most_below = int(rows[rows < LEAST_ROWS].max(initial=0))
    commonest = [(row["value"], row["rows"]) for row in top.to_pylist()]
    return ValueCounts(len(rows), int(rows.sum()), float((rows**2).sum()), coded, most_below, commonest)


def _sample_table(distinct: pa.Table, suspected: Suspects) -> Samples:
    """Sample the very rows that `_sample_rows` does."""
    samples: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for position, value, count in suspected:
        matching = distinct.filter(pc.equal(distinct[position], value))
        for row in zip(*matching.to_pydict().values(), strict=True):
            if zlib.crc32(" ".join(cell for cell in row if cell is not None).encode()) % count < SAMPLED_ROWS:
                samples[position, value].append(row)
    return samples


def _sample_rows(cells: DataFrame, suspected: Suspects) -> Samples:
    """Sample about `SAMPLED_ROWS` rows of each suspected value, the same whatever the partitioning."""
    wanted = cells.sparkSession.createDataFrame(suspected, "position int, value string, rows long")
    matching = cells.join(F.broadcast(wanted), ["position", "value"])
    samples: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for row in matching.where(F.crc32(F.concat_ws(" ", "row").cast("binary")) % F.col("rows") < SAMPLED_ROWS).collect():
        samples[row.position, row.value].append(row.row)
    return samples


def outlying_values(column: ValueCounts) -> dict[str, int]:
    """Return the values that are far more frequent than the rest of the column, with their numbers of rows.

    The rest must be mostly codes. In a column of words, a frequent value may be a chain's name or a large city.
    """
    counts = [*(rows for _, rows in column.top), column.most_below]
    for cut in range(min(len(column.top), MOST_SUSPECTS), 0, -1):
        other_values, other_rows = column.values - cut, column.rows - sum(counts[:cut])
        if other_values < max(_LEAST_OTHER_VALUES, cut):
            continue
        if other_values < _MANY_VALUES and other_rows < _LEAST_OTHER_SHARE * column.rows:
            continue  # These are the column's categories, and the rest are errors.
        usual = (column.squares - sum(rows**2 for rows in counts[:cut])) / other_rows
        gap = _GAP_IF_UNIQUE if usual <= _NEARLY_UNIQUE else _GAP
        if counts[cut - 1] < max(_TIMES_USUAL * usual, gap * counts[cut]):
            continue
        other_coded = column.coded - sum(_is_coded(value) for value, _ in column.top[:cut])
        if other_coded < _MOSTLY_CODED * other_values:
            return {}
        # A short number among a few others is more likely a year or a size.
        return {value: rows for value, rows in column.top[:cut] if len(value) > _SHORT or other_values >= _MANY_VALUES}
    return {}


def find_shared_stand_ins(samples: Samples, columns: Sequence[ValueCounts], known: StandIns) -> list[list[str]]:
    """Return each column's stand-ins that are not `known`. `samples` has some rows of each outlying value."""
    suspected = [
        known.including(value for column, value in samples if column == position) for position in range(len(columns))
    ]
    # A column with few values, such as the country, agrees among strangers too.
    telling = [p for p, column in enumerate(columns) if _chance_of_agreeing(column) <= _TELLING_CHANCE]
    found: list[list[str]] = [[] for _ in columns]
    for (column, value), rows in sorted(samples.items()):
        others = [suspected[p].as_nulls(pa.array([row[p] for row in rows], pa.string())).to_pylist() for p in telling]
        if _are_unlike(others):
            found[column].append(value)
    # A phrase that stands in for a phone number does so for a city too.
    phrases = {value for values in found for value in values if not _is_coded(value)}
    return [
        known.without(sorted({*values, *(value for value, _ in column.top if value in phrases)}))
        for values, column in zip(found, columns, strict=True)
    ]


def _is_coded(value: str) -> bool:
    return re.search(CODED, value) is not None


def _chance_of_agreeing(column: ValueCounts) -> float:
    """Return the chance that two different rows with a value have the same one."""
    return (column.squares - column.rows) / max(column.rows * (column.rows - 1), 1)


def _are_unlike(columns: Sequence[Row]) -> bool:
    """Whether the values of these columns mostly differ between rows. With nothing to compare, that is not known."""
    alike = [
        fuzz.token_set_ratio(one, other) >= _ALIKE_RATIO
        for values in columns
        for one, other in combinations(filter(None, values), 2)
    ]
    return len(alike) >= LEAST_ROWS and sum(alike) < _MOST_ALIKE * len(alike)
