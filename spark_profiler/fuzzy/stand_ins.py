"""Stand-ins, or disguised missing values (Pearson, 2006), which matching takes for NULL.

Most are known by their form, as `N/A` and `000-000-0000` are. Others, such as the shop's own phone number in the rows
of its customers, show only in the counts: the value is in far more rows than the other values of its column, and those
rows have little else in common. Rows that are equal in all the matched columns count once.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from rapidfuzz import fuzz

from spark_profiler.engine.arrays import as_text, is_ascii, lower_ascii
from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.flows import Flow, LocalFlow, SparkFlow, cogroup, count_buckets
from spark_profiler.fuzzy.text import cut_to, hash_rows, resize_batches
from spark_profiler.fuzzy.value_counts import CODED, LEAST_ROWS, MOST_SUSPECTS, ValueCounts, count_values
from spark_profiler.model.matches import Match, StandInOptions
from spark_profiler.model.stand_ins import CERTAIN_STAND_IN, LIKELY_STAND_IN, LONGEST_STAND_IN

_BLANKS = " \t\r\n\u00a0"
SAMPLED_ROWS, _SEARCHED_BYTES = 20, 8 << 20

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


def search_for_stand_ins(rows: DataFrame, on: Sequence[Match], known: StandIns) -> list[list[str]]:
    """Return what `search_in_flow` does, for the columns m0, m1 and so on."""
    values = rows.select(*(F.col(f"m{number}").cast("binary") for number in range(len(on))))
    return search_in_flow(
        SparkFlow.of(values), count_buckets(rows.count()) if _is_searched(on, known) else 1, on, known
    )


def search_in_arrays(columns: Sequence[pa.Array], on: Sequence[Match], known: StandIns) -> list[list[str]]:
    """Return what `search_in_flow` does, for columns that are in memory."""
    return search_in_flow(LocalFlow.of(batch_of(*columns)), 1, on, known)


def search_in_flow(rows: Flow, buckets: int, on: Sequence[Match], known: StandIns) -> list[list[str]]:
    """Return the stand-ins that only the counts show, for each of the flow's last columns, which are the matched ones.

    It brings a few dozen values of each column to the driver.
    """
    if not _is_searched(on, known):
        return [[] for _ in on]
    schema = pa.schema({f"m{number}": pa.string() for number in range(len(on))})
    comparable = rows.map(partial(_as_comparable, len(on)), schema.insert(0, pa.field("hash", pa.uint64())))
    distinct = cogroup(_without_hashes_or_repeats, schema, buckets, comparable.by("hash"))
    columns = count_values(distinct, buckets)
    suspected = [
        (position, value, count)
        for position, (match, column) in enumerate(zip(on, columns, strict=True))
        for value, count in outlying_values(column).items()
        if not match.exact and len(value) <= LONGEST_STAND_IN
    ]
    if not known.without([value for _, value, _ in suspected]):
        return [[] for _ in on]
    found = find_shared_stand_ins(_sample_rows(distinct, suspected), columns, known)
    return [[] if match.exact else some for match, some in zip(on, found, strict=True)]


def _is_searched(on: Sequence[Match], known: StandIns) -> bool:
    """Without a form, detection is off. With one column, no other can show that a value's rows are unlike."""
    return bool(known.form) and len(on) > 1


def _as_comparable(width: int, batches: Batches) -> Batches:
    """Yield the hash of each row, and its values as stand-ins are compared. A batch has each such row once."""
    for piece in resize_batches(batches, _SEARCHED_BYTES):
        trimmed = (pc.utf8_trim(as_text(values.cast(pa.large_binary())), _BLANKS) for values in piece.columns[-width:])
        lower = (lower_ascii(text) if is_ascii(text) else pc.utf8_lower(text) for text in trimmed)
        values = [cut_to(text, LONGEST_STAND_IN + 1) for text in lower]
        yield _without_repeats(batch_of(hash_rows(values), *values))


def _without_repeats(hashed: pa.RecordBatch) -> pa.RecordBatch:
    return hashed.take(np.unique(hashed[0].to_numpy(), return_index=True)[1])


def _without_hashes_or_repeats(hashed: pa.RecordBatch) -> Batches:
    yield batch_of(*_without_repeats(hashed).columns[1:])


def _sample_rows(distinct: Flow, suspected: Suspects) -> Samples:
    """Sample about `SAMPLED_ROWS` rows of each suspected value, the same whatever the partitioning."""
    sampled = distinct.map(partial(_choose_rows, suspected), distinct.schema.insert(0, pa.field("suspect", pa.int64())))
    samples: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for number, *row in zip(*sampled.collect().to_pydict().values(), strict=True):
        samples[suspected[number][:2]].append(row)
    # The similarity of two values may depend on their order.
    return {suspect: sorted(rows, key=repr) for suspect, rows in samples.items()}


def _choose_rows(suspected: Suspects, batches: Batches) -> Batches:
    for batch in batches:
        for number, (position, value, count) in enumerate(suspected):
            matching = batch.filter(pc.equal(batch[position], value))
            chosen = matching.filter(pa.array(hash_rows(matching.columns) % np.uint64(count) < SAMPLED_ROWS))
            yield batch_of(np.full(len(chosen), number), *chosen.columns)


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
