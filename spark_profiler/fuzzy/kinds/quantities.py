"""Numbers that measure something, and so compare by their distance.

The normal form is the number, and then its currency or unit if it has one. The kind's `form` is the decimal mark.
"""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import MOST, AsWords, Keys, Sample, Text, Verdicts
from spark_profiler.fuzzy.kinds.rewriting import (
    floats_of,
    joined,
    put_where,
    read_or_words,
    replace_regex,
    rewrite_where,
    single_spaced,
)
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL
from spark_profiler.model.value_kinds import ColumnKind, Kinds
from spark_profiler.parsing.number_forms import meaning_of, words_in
from spark_profiler.parsing.numbers import matches, read_numbers

_UNIT = r"^(?P<sign>[-(]?) ?(?P<before>\p{Sc}?) ?(?P<number>.*?\d\)?) ?(?P<after>\p{Sc}|%|\pL{0,4})$"
_TOLERANCE = 0.05  # Numbers that differ by this share of their size, or of the column's spread, are half alike.
_LEAST_VALUES, _WITH_FRACTIONS = 20, 0.2
_CLOSE_WEIGHT = 0.3  # Many things cost about the same, so being close says less than being far apart.
_CLOSE_EVIDENCE, _FAR_EVIDENCE = 2.0, -3.0
_STEEPNESS = 8
_GRID_STEPS = (0.002, 0.02, 0.2)


class Quantity(Text):
    is_measured = True

    @staticmethod
    def fits(sample: Sample) -> bool:
        """A whole number may be an id, a year or a postcode, so it needs a heading that says otherwise."""
        meaning = meaning_of(sample.heading)
        if meaning == "code" or sample.is_headed(headings.LABEL) or sample.share(r"\d") < MOST:
            return False
        # Reading numbers is dear, and most columns with digits show at a glance that they hold none.
        if sample.share(r"\pL{5}") > 1 - MOST:
            return False
        if meaning is None and (sample.share(r"\pL$") > 1 - MOST or not sample.share(r"[.,\p{Sc}]|e-")):
            return False
        numbers = _numbers_of(_read_with_units(sample.values, _decimal_mark(sample))[0])
        if np.mean(np.isfinite(numbers)) < MOST:
            return False
        if np.mean(numbers % 1 > 0) >= _WITH_FRACTIONS or sample.share(r"\p{Sc}") >= MOST:
            return True
        return meaning == "amount" and words_in(sample.heading)[-1] not in headings.MAYBE_LABEL.split()

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        mark = _decimal_mark(sample)
        numbers = _numbers_of(_read_with_units(sample.values, mark)[0])
        numbers = numbers[np.isfinite(numbers)]
        spread = np.ptp(np.quantile(numbers, [0.1, 0.9])) if len(numbers) >= _LEAST_VALUES else 0
        return replace(kind, form=mark, scale=float(f"{_TOLERANCE * spread:.2g}"))

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(partial(_read_with_units, mark="," if kind.form == "," else "."), values, as_words)

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        """A column of any other kind finds the pairs better."""
        return all(kind.name == "number" for kind in kinds)

    def blocking_keys(self) -> list[Keys]:
        """Put numbers of about one size in a block."""
        owners = np.flatnonzero(np.isfinite(self._numbers) & (self._numbers != 0))
        sizes, is_negative = np.log(np.abs(self._numbers[owners])), self._numbers[owners] < 0
        grids = [np.floor(sizes / step + shift).astype(np.int64) for step in _GRID_STEPS for shift in (0, 0.5)]
        return [(owners, hash_words((cells * 2 + is_negative) * len(grids) + n)) for n, cells in enumerate(grids)]

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        verdicts = Verdicts.neutral(len(left))
        pairs = np.flatnonzero(np.isfinite(self._numbers[left] + self._numbers[right]))
        ones, others = self._numbers[left[pairs]], self._numbers[right[pairs]]
        tolerance = _TOLERANCE * np.maximum(np.abs(ones), np.abs(others))
        if scale := self.kinds[self.column].scale:
            tolerance = tolerance.clip(scale / 1000, scale)
        closeness = closeness_at(np.abs(ones - others) / tolerance.clip(min=1e-300))
        (words, other_words), (units, other_units) = (
            (nth[left[pairs]], nth[right[pairs]]) for nth in map(self.nth_words, (0, 1))
        )
        closeness[(words == other_words) & (units == other_units)] = 1
        closeness[(units != other_units) & (np.minimum(units, other_units) >= 0)] = 0
        verdicts.least[pairs] = verdicts.most[pairs] = closeness
        # Only what rounding could explain speaks for a match. Equal numbers share a word, which does so already.
        is_unequal, nearly_equal = closeness < 1, closeness**_STEEPNESS
        verdicts.weight[pairs] = 1 - (1 - _CLOSE_WEIGHT) * nearly_equal * is_unequal
        evidence = _FAR_EVIDENCE + (_CLOSE_EVIDENCE - _FAR_EVIDENCE) * nearly_equal
        verdicts.evidence[pairs] = evidence * (words != other_words)
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        return np.isfinite(self._numbers)

    @cached_property
    def _numbers(self) -> Weights:
        return _numbers_of(self.values)


def closeness_at(distances: Weights) -> Weights:
    """Return a similarity that is nearly 1 at a distance of 0, a half at 1, and a tenth at 3."""
    return (1 / (1 + distances.clip(max=1e9) ** 2)).round(6).clip(max=MAX_IF_UNEQUAL)


def _numbers_of(forms: pa.Array) -> Weights:
    return floats_of(replace_regex(forms, r" (?:\p{Sc}|%|\pL{1,4})$", ""))


def _read_with_units(text: pa.Array, mark: str) -> tuple[pa.Array, Mask]:
    has_unit = matches(text, r"\p{Sc}|[%\pL]$") & matches(text, _UNIT)
    sign, before, number, after = pc.extract_regex(pc.filter(text, has_unit), _UNIT).flatten()
    numbers, is_number = _read_bare(put_where(text, has_unit, joined(sign, number)), mark)
    units = joined(" ", before, " ", after)
    return rewrite_where(numbers, has_unit, lambda some: single_spaced(joined(some, units))), is_number


def _read_bare(text: pa.Array, mark: str) -> tuple[pa.Array, Mask]:
    """Write each number with a point, and without groups or trailing zeros. Also tell which values are numbers."""
    text = replace_regex(replace_regex(text, r"^\+", ""), r"^\((\d[\d., ]*)\)$", r"-\1")  # Accountants write a loss so.
    is_number = matches(text, r"^-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?(?:e-?\d\d?)?$").copy()
    if mark == ",":
        is_number &= ~matches(text, r"^-?[1-9]\d{0,2}\.\d{3}$")
    for tried in (mark, "." if mark == "," else ","):
        if not is_number.all():
            found = read_numbers(pc.filter(text, ~is_number), tried)
            is_read = ~is_number
            is_read[~is_number] = is_found = found.valid & ~found.needs_double
            text = put_where(text, is_read, pc.filter(found.plain, is_found))
            is_number |= is_read
    text = replace_regex(text, r"^(-?)\.", r"\10.")
    return replace_regex(text, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2"), is_number


def _decimal_mark(sample: Sample) -> str:
    """A mark that is not followed by three digits is no separator of thousands."""
    commas, points = (sample.share(rf"\d[{mark}](?:\d\d?|\d{{4,}})(?:\D*)$") for mark in ",.")
    return "," if commas > points else "."
