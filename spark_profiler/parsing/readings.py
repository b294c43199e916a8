"""Which types a text column can be read as, gathered batch by batch, and the conversion itself."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field
from numpy.typing import NDArray

from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.parsing.dates import LAYOUTS, SHORT_YEAR_LAYOUTS, read_dates
from spark_profiler.parsing.numbers import MAX_DIGITS, SPACES, matches, may_hold, read_numbers

MARKS = (".", ",")

_TYPED_WORD = r"(?i:true|false|nan|[-−]?inf(?:inity)?)[\s\x{a0}]*$"
# These are strict about the groups of digits, so that IP addresses, versions and phone numbers are spared the parsers.
_IN_THOUSANDS = rf"\d{{1,3}}(?:(?:[,{SPACES}]\d{{3}})+(?:\.\d+)?|(?:[.{SPACES}]\d{{3}})+(?:,\d+)?)"
_MAYBE_NUMBER = rf"[-−(]?(?:\d*[.,]?\d+(?:[eE][-+]?\d+)?|{_IN_THOUSANDS})[-)]?[^[:graph:]]*$"
_DATE_IN_DIGITS = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)(?:$|[^-/.\d])"
_MAYBE_DATE = rf"(?:{_DATE_IN_DIGITS}|\d\d?[- ][A-Za-z]{{3,9}}[- ]\d|[A-Za-z]{{3,9}} \d)"
# Neither names a digit. The first serves under our own date layouts, and the second under any.
_MAYBE_USUAL = rf"^[\s\x{{a0}}]*(?:{_MAYBE_NUMBER}|{_MAYBE_DATE}|{_TYPED_WORD})"
_MAYBE_TYPED = rf"^[\s\x{{a0}}]*(?:[-−(]?[.,]?\d|[A-Za-z]{{3,9}}[-/., ]+\d|{_TYPED_WORD})"
_ARROW_FORMATS, _VALUES_TRIED = ("", ".", "yyyy-MM-dd"), 500
_INTEGERS = {"int": 2**31, "bigint": 2**63}


class Reading(Struct, frozen=True):
    """A Spark type, the decimal mark or date layout that gives it, and how many values convert."""

    type: str
    format: str
    count: int


class Evidence(Struct, frozen=True):
    """How many values convert to each type under each format.

    `counts` is keyed by "type format". Decimals are kept by their digits before and after the mark, since
    which of them fit one decimal type is known only at the end.
    """

    total: int = 0
    counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, text: pa.Array, weights: NDArray[np.int64], marks: Sequence[str] = MARKS, layouts: Sequence[str] = LAYOUTS
    ) -> Self:
        """Evidence of non-NULL values, each standing for `weights` rows."""
        counts = ((key, int(weights[rows].sum())) for key, rows in _fitting(text, marks, layouts))
        return cls(int(weights.sum()), {key: count for key, count in counts if count})

    def merge(self, other: Self) -> Self:
        return type(self)(self.total + other.total, dict(Counter(self.counts) + Counter(other.counts)))

    def has_fractions(self, mark: str) -> bool:
        return any(re.fullmatch(rf"\d+\+[1-9]\d* {re.escape(mark)}", key) for key in self.counts)

    def complete_readings(self) -> list[Reading]:
        return [reading for reading in self.readings() if reading.count == self.total]

    def readings(self) -> list[Reading]:
        """The best type under each format, those that convert the most values first."""
        options: dict[str, list[Reading]] = {}
        for key, count in self.counts.items():
            type_name, format = key.split(" ", 1)
            options.setdefault(format, []).append(Reading(type_name, format, count))
        formats = [*MARKS, "", *LAYOUTS]
        best = [_best(readings) for readings in options.values()]
        return sorted(best, key=lambda r: (-r.count, formats.index(r.format) if r.format in formats else 0))


def has_one_type(values: Sequence[str]) -> bool:
    """Whether some type other than text takes all of these few values without loss."""
    return bool(Evidence.of(pa.array(values, pa.string()), np.ones(len(values), np.int64)).complete_readings())


def may_convert(text: pa.Array) -> bool:
    """False only if none of these values converts in the usual ways, whatever digits take the place of theirs."""
    return bool(matches(text, _MAYBE_USUAL).any())


def converts(text: pa.Array, reading: Reading) -> NDArray[np.bool_]:
    """Which of these values the evidence counts for a reading."""
    marks, layouts = ([reading.format] if reading.format in formats else [] for formats in (MARKS, LAYOUTS))
    scale = int(reading.type.partition(",")[2].rstrip(")") or -1)
    fits = np.zeros(len(text), bool)
    for key, rows in _fitting(text, marks, layouts):
        name = key.partition(" ")[0]
        fits[rows] |= _has_room(_shape(name), scale) if "+" in name else name == reading.type
    return fits


def _fitting(text: pa.Array, marks: Sequence[str], layouts: Sequence[str]) -> Iterator[tuple[str, NDArray[np.int64]]]:
    """Under each key of `Evidence.counts`, the positions of the values that convert."""
    are_usual = set(layouts) <= {*LAYOUTS, *SHORT_YEAR_LAYOUTS}
    if not len(rows := np.flatnonzero(matches(text, _MAYBE_USUAL if are_usual else _MAYBE_TYPED))):
        return
    text = pc.utf8_trim_whitespace(text.take(rows))
    if may_hold(text, "eE"):
        is_boolean = pc.is_in(pc.ascii_lower(text).cast(pa.string()), pa.array(["true", "false"]))
        yield "boolean ", rows[is_boolean.to_numpy(zero_copy_only=False)]
    numbers: list[tuple[str, NDArray[np.int64]]] = []
    has_marks = may_hold(text, "".join(MARKS))
    for mark in marks:
        if has_marks or not numbers:  # Text without either mark reads the same under both.
            numbers = list(_fitting_numbers(text, rows, mark))
        yield from ((f"{name} {mark}", fitting) for name, fitting in numbers)
    if are_usual:  # One regex spares the values that fit none of ours the rest.
        may_be_date = np.flatnonzero(matches(text, f"^{_MAYBE_DATE}"))
        text, rows = text.take(may_be_date), rows[may_be_date]
    for layout in layouts:
        if not len(rows):
            return
        dates = read_dates(text, layout)
        fits = {"date": ~dates.has_time, "timestamp_ntz": ~dates.has_zone, "timestamp": dates.has_zone}
        yield from ((f"{name} {layout}", rows[dates.valid & fit]) for name, fit in fits.items())
        if are_usual and layout.startswith("yyyy"):  # A date that begins with its year fits no other of ours.
            text, rows = text.filter(pa.array(~dates.valid)), rows[~dates.valid]


def _fitting_numbers(text: pa.Array, rows: NDArray[np.int64], mark: str) -> Iterator[tuple[str, NDArray[np.int64]]]:
    numbers = read_numbers(text, mark)
    yield "double", rows[numbers.fits_double]
    fixed = numbers.valid & ~numbers.needs_double
    shapes = numbers.whole_digits * 100 + numbers.scale
    for shape in np.unique(shapes[fixed]).tolist():
        yield f"{shape // 100}+{shape % 100}", rows[fixed & (shapes == shape)]
    whole = np.flatnonzero(fixed & (numbers.scale == 0))
    if numbers.whole_digits[whole].max(initial=0) <= 9:  # These fit every integer type, and need no cast to tell.
        yield from ((name, rows[whole]) for name in _INTEGERS)
        return
    integers = numbers.plain.take(whole).cast(pa.decimal128(MAX_DIGITS, 0))
    for name, limit in _INTEGERS.items():
        low, high = (pa.scalar(bound, integers.type) for bound in (-limit, limit))
        fits = pc.and_(pc.greater_equal(integers, low), pc.less(integers, high)).to_numpy(False)
        yield name, rows[whole[fits]]


def _shape(name: str) -> tuple[int, ...]:
    """A decimal's digits before and after the mark."""
    return tuple(map(int, name.split("+")))


def _has_room(shape: tuple[int, ...], scale: int) -> bool:
    return shape[1] <= scale and shape[0] + scale <= MAX_DIGITS


def _best(options: list[Reading]) -> Reading:
    """The narrowest of the types that convert the most values."""
    by_type = {reading.type: reading for reading in options}
    shapes = {_shape(name): r.count for name, r in by_type.items() if "+" in name}
    decimals = []
    for scale in sorted({scale for _, scale in shapes}):
        fit = {s: count for s, count in shapes.items() if _has_room(s, scale)}
        precision = max(whole for whole, _ in fit) + scale
        decimals.append(Reading(f"decimal({precision},{scale})", options[0].format, sum(fit.values())))
    narrow = [by_type[name] for name in ("boolean", *_INTEGERS, "date", "timestamp_ntz") if name in by_type]
    wide = [by_type[name] for name in ("double", "timestamp") if name in by_type]
    return max([*narrow, *decimals, *wide], key=lambda reading: reading.count)


def arrow_type(spark_type: str) -> pa.DataType:
    if spark_type.startswith("array<"):
        return pa.list_(arrow_type(spark_type.removeprefix("array<").removesuffix(">")))
    if spark_type.startswith("decimal"):
        return pa.decimal128(*map(int, spark_type.removeprefix("decimal(").removesuffix(")").split(",")))
    return {
        "string": pa.string(),
        "boolean": pa.bool_(),
        "int": pa.int32(),
        "bigint": pa.int64(),
        "double": pa.float64(),
        "date": pa.date32(),
        "timestamp_ntz": pa.timestamp("us"),
        "timestamp": pa.timestamp("us", "UTC"),
    }[spark_type]


def convert(text: pa.Array, reading: Reading) -> pa.Array:
    """The text in the reading's type; blank text becomes NULL. Raises ValueError if a value does not fit."""
    target = arrow_type(reading.type)
    if reading.format in _ARROW_FORMATS:
        # Most files write their values as Arrow does. A cast is slow to fail, so a few values are tried first.
        with suppress(pa.ArrowInvalid):
            text[:_VALUES_TRIED].cast(target)
            return text.cast(target)
    coded = text.dictionary_encode()
    words = pc.utf8_trim_whitespace(coded.dictionary)
    blank = pc.equal(words, "").to_numpy(zero_copy_only=False)
    if reading.type == "boolean":
        valid, values = ~blank, pc.if_else(blank, None, words)
    elif reading.format in MARKS:
        numbers = read_numbers(words, reading.format)
        valid, values = numbers.valid, pc.if_else(numbers.valid, numbers.plain, None)
    else:
        dates = read_dates(words, reading.format)
        ticks = (dates.micros // MICROS_PER_DAY).astype(np.int32) if reading.type == "date" else dates.micros
        valid, values = dates.valid, pa.array(ticks, mask=blank)
    if not (valid | blank).all():
        raise ValueError(f"a value does not convert to {reading.type}")
    return values.cast(target).take(coded.indices)
