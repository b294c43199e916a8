"""Numbers that measure something, and so compare by their distance. The kind's `form` is the decimal mark."""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy.kinds.kind import MOST, AsWords, Keys, Sample, Text, Verdicts
from spark_profiler.fuzzy.kinds.rewriting import floats_of, put_where, read_or_words, replace_regex
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.fuzzy.words import MAX_IF_UNEQUAL
from spark_profiler.model.value_kinds import ColumnKind, Kinds
from spark_profiler.parsing.number_forms import meaning_of, words_in
from spark_profiler.parsing.numbers import matches, read_numbers

_UNITS = r"^\p{Sc} ?|^\+| ?[\p{Sc}%]$"
# The next size is another product, and the next unit another flat. A volume may be a book's, and an area a phone's.
_LABELS, _MAYBE_LABELS = "size model generation gen grade", "unit volume area value"
_TOLERANCE = 0.05  # Numbers that differ by this share of their size, or of the column's spread, are half alike.
_LEAST_VALUES, _WITH_FRACTIONS = 20, 0.2
_CLOSE_WEIGHT = 0.3  # Many things cost about the same, so being close says less than being far apart.
_CLOSE_EVIDENCE = 2.0
_GRID_STEPS = (0.002, 0.02, 0.2)


class Quantity(Text):
    is_measured = True

    @staticmethod
    def fits(sample: Sample) -> bool:
        """A whole number may be an id, a year or a postcode, so it needs a heading that says otherwise."""
        meaning = meaning_of(sample.heading)
        if meaning == "code" or sample.is_headed(_LABELS) or sample.share(r"\d") < MOST:
            return False
        numbers = floats_of(read_quantities(sample.values, _decimal_mark(sample))[0])
        if np.mean(np.isfinite(numbers)) < MOST:
            return False
        if np.mean(numbers % 1 > 0) >= _WITH_FRACTIONS or sample.share(r"\p{Sc}") >= MOST:
            return True
        return meaning == "amount" and words_in(sample.heading)[-1] not in _MAYBE_LABELS.split()

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        mark = _decimal_mark(sample)
        numbers = floats_of(read_quantities(sample.values, mark)[0])
        numbers = numbers[np.isfinite(numbers)]
        spread = np.ptp(np.quantile(numbers, [0.1, 0.9])) if len(numbers) >= _LEAST_VALUES else 0
        return replace(kind, form=mark, scale=float(f"{_TOLERANCE * spread:.2g}"))

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(partial(read_quantities, mark="," if kind.form == "," else "."), values, as_words)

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
        words = self.nth_words(0)
        closeness = closeness_at(np.abs(ones - others) / tolerance.clip(min=1e-300))
        closeness[words[left[pairs]] == words[right[pairs]]] = 1
        verdicts.least[pairs] = verdicts.most[pairs] = closeness
        verdicts.weight[pairs] = np.where(closeness == 1, 1, 1 - (1 - _CLOSE_WEIGHT) * closeness)
        verdicts.evidence[pairs] = _CLOSE_EVIDENCE * closeness * (closeness < 1)  # Equal ones share a word.
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        return np.isfinite(self._numbers)

    @cached_property
    def _numbers(self) -> Weights:
        return floats_of(self.values)


def closeness_at(distances: Weights) -> Weights:
    """Return a similarity that is nearly 1 at a distance of 0, a half at 1, and a tenth at 3."""
    return (1 / (1 + distances.clip(max=1e9) ** 2)).round(6).clip(max=MAX_IF_UNEQUAL)


def read_quantities(text: pa.Array, mark: str) -> tuple[pa.Array, Mask]:
    """Write each number with a point, and without groups or trailing zeros. Also tell which values are numbers."""
    text = replace_regex(text, _UNITS, "")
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
