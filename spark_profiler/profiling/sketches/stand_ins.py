"""Values that probably mean "no value": N/A, -999, 1900-01-01."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from spark_profiler.engine.arrays import Counts, PrefixFilter, as_mask, byte_lengths, last_bytes
from spark_profiler.engine.sort_keys import decode
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType, Kind
from spark_profiler.model.results import ValueCount
from spark_profiler.model.stand_ins import STAND_IN_DAYS
from spark_profiler.model.values import MICROS_PER_DAY, STAND_INS
from spark_profiler.profiling.counts import KeyCounts, TextCounts

_LONGEST_WORD, _LONGEST_PADDED = 24, 256
_MAY_BE_STAND_IN = PrefixFilter(word.encode() for word in (" ", *STAND_INS))

# These count wherever they lie among the other dates.
_CERTAIN_DAYS = np.array(STAND_IN_DAYS, "M8[D]").astype(np.int64)
# These are real values too, so they count only at the end of the range and well apart from the rest.
_POSSIBLE_DATES = "1800-01-01", "1901-01-01", "1970-01-01", "2079-06-06", "2099-12-31", "2999-12-31", "9999-01-01"
_SUSPECT_DAYS = np.array([*STAND_IN_DAYS, *_POSSIBLE_DATES], "M8[D]").astype(np.int64)
_POSSIBLE_NUMBERS = {
    -1,
    *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 19)),
    *(limit for bits in (15, 31, 63) for limit in (-(2**bits), 2**bits - 1)),
}
_ENDS = 8


def count_stand_in_words(text: pa.Array, counts: Counts) -> dict[str, int]:
    sizes = byte_lengths(text)
    is_padded = (sizes <= _LONGEST_PADDED) & (last_bytes(text) == ord(" "))  # as in a char(n) column
    rows = _MAY_BE_STAND_IN.rows(text)
    rows = rows[((sizes <= _LONGEST_WORD) | is_padded).take(rows)]
    short = text.take(rows)
    is_short = (sizes.take(rows) <= _LONGEST_WORD) | as_mask(pc.ends_with(short, "  "))
    found = as_mask(pc.is_in(pc.ascii_lower(pc.ascii_trim(short, " ")), pa.array(STAND_INS, pa.large_string())))
    words = TextCounts(short, counts[rows]).take(found & is_short).distinct()
    return dict(zip(words.values.to_pylist(), words.counts.tolist(), strict=True))


class ExtremeValues(Struct, frozen=True):
    """The few smallest and largest finite values, and the certain stand-in dates, with exact counts."""

    values: KeyCounts

    @classmethod
    def of(cls, values: KeyCounts, column: ColumnType) -> Self:
        keep = np.zeros(len(values), bool)
        keep[:_ENDS] = keep[-_ENDS:] = True
        if column.kind in DATETIMES and len(values):
            certain = _CERTAIN_DAYS * _ticks_per_day(column)
            rows = np.minimum(np.searchsorted(values.keys, certain), len(values) - 1)
            keep[rows[values.keys[rows] == certain]] = True
        return cls(values.take(keep))

    def merge(self, other: Self, column: ColumnType) -> Self:
        return self.of(self.values.merge(other.values), column)

    def stand_ins(self, column: ColumnType) -> list[ValueCount]:
        values = decode(self.values.keys, column)
        if column.kind in NUMBERS:
            rows = _outlying_numbers([float(v) for v in values], [v in _POSSIBLE_NUMBERS for v in values])
        elif column.kind in DATETIMES:
            rows = _stand_in_days(self.values.keys / _ticks_per_day(column), column)
        else:
            rows = []
        return [ValueCount(values[row], int(self.values.counts[row])) for row in rows]


def _ticks_per_day(column: ColumnType) -> int:
    return 1 if column.kind is Kind.DATE else MICROS_PER_DAY


def _core(suspect: Sequence[bool]) -> range:
    """Return the rows from the first to the last value that is above suspicion."""
    trusted = [row for row, is_suspect in enumerate(suspect) if not is_suspect]
    return range(trusted[0], trusted[-1] + 1) if trusted else range(0)


def _outlying_numbers(numbers: list[float], suspect: list[bool]) -> list[int]:
    core = _core(suspect)
    if len(core) < 2:
        return []
    low, high = numbers[core[0]], numbers[core[-1]]

    def apart(number: float) -> bool:
        if number < 0 <= low:  # the only negative value, unless the column is a sign: -1, 0, 1
            return high > 1
        return max(low - number, number - high) > (high - low if number != -1 else np.inf)

    return [row for row, number in enumerate(numbers) if row not in core and apart(number)]


def _stand_in_days(days: NDArray[np.float64], column: ColumnType) -> list[int]:
    # A timestamp may be the day's last instant, or midnight in another time zone.
    slack = 0 if column.kind is Kind.DATE else 1.6
    suspect = np.abs(days[:, None] - _SUSPECT_DAYS).min(axis=1) <= slack
    core = _core(suspect.tolist())
    apart = suspect & (np.maximum(days[core[0]] - days, days - days[core[-1]]) > 366) if core else False
    return np.flatnonzero(np.isin(days, _CERTAIN_DAYS) | apart).tolist()
