"""What one pass over CSV files learns of their columns. Surveys of parts merge into that of the whole."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import byte_lengths, count_true, first_bytes, last_bytes
from spark_profiler.model.values import STAND_INS
from spark_profiler.parsing.dates import LAYOUTS, SHORT_YEAR_LAYOUTS, layout_regex
from spark_profiler.parsing.examples import find_examples
from spark_profiler.parsing.number_forms import NumberForms
from spark_profiler.parsing.numbers import read_numbers
from spark_profiler.parsing.readings import MARKS, Evidence
from spark_profiler.sources.csv.nulls import AMBIGUOUS_NULL_WORDS, NULL_WORDS, is_among, untag
from spark_profiler.sources.options import ReadOptions

_ENOUGH_TO_TELL_TEXT = 1000


@dataclass(frozen=True)
class ColumnSurvey:
    """`evidence` and `forms`, which is by decimal mark, are of the cells that are neither blank nor a NULL word."""

    evidence: Evidence = field(default_factory=Evidence)
    forms: dict[str, NumberForms] = field(default_factory=dict)
    null_words: Counter[str] = field(default_factory=Counter)
    has_bare_nulls: bool = False
    has_empty_text: bool = False
    stand_ins: int = 0  # Cells such as n/a say nothing of the column's type.
    ambiguous_words: Counter[str] = field(default_factory=Counter)

    def with_cells(
        self, cells: pa.Array, options: ReadOptions, may_hold_words: bool = True, is_text: bool = False
    ) -> "ColumnSurvey":
        """Add a batch of the column's cells. If it `is_text`, they are only counted."""
        present = pc.drop_null(cells) if cells.null_count else cells
        # Of a text column's cells, only the few that may be blank or stand for NULL need a look.
        looked_at = _maybe_missing(present) if is_text and not options.null_values else present
        values, counts = pc.value_counts(looked_at).flatten()
        trimmed, words = pc.utf8_trim_whitespace(values), Counter[str]()
        is_filled, has_empty_text = pc.not_equal(trimmed, ""), count_true(pc.equal(values, "")) > 0
        if may_hold_words and options.null_values is None:
            words = _count_words(pc.utf8_trim(values, " "), counts, NULL_WORDS)
            is_filled = pc.and_not(is_filled, is_among(pc.utf8_trim(values, " "), words))
        if options.null_values:
            is_filled = pc.and_not(is_filled, is_among(untag(values), options.null_values))
        filled, counts = trimmed.filter(is_filled), counts.filter(is_filled)
        total = len(present) - len(looked_at) + int(counts.to_numpy().sum())
        evidence, forms = (Evidence(total), {}) if is_text else _try_types(filled, counts, options)
        stand_ins, ambiguous = 0, Counter[str]()
        if not (is_text or evidence.complete_readings()):
            stand_ins = _count_words(pc.utf8_lower(filled), counts, STAND_INS).total()
            if options.null_values is None:
                ambiguous = _count_words(filled, counts, AMBIGUOUS_NULL_WORDS)
        has_nulls = cells.null_count > 0
        return self.merge(ColumnSurvey(evidence, forms, words, has_nulls, has_empty_text, stand_ins, ambiguous))

    def merge(self, other: "ColumnSurvey") -> "ColumnSurvey":
        shared = self.forms.keys() & other.forms.keys()
        merged = {mark: self.forms[mark].merge(other.forms[mark]) for mark in shared}
        return ColumnSurvey(
            self.evidence.merge(other.evidence),
            self.forms | other.forms | merged,
            self.null_words + other.null_words,
            self.has_bare_nulls or other.has_bare_nulls,
            self.has_empty_text or other.has_empty_text,
            self.stand_ins + other.stand_ins,
            self.ambiguous_words + other.ambiguous_words,
        )

    @property
    def is_plainly_text(self) -> bool:
        """Trying to convert is the costly part, and it stops once nine in ten of many cells have failed."""
        most = max((reading.count for reading in self.evidence.readings()), default=0)
        telling = self.evidence.total - self.stand_ins
        return telling >= _ENOUGH_TO_TELL_TEXT and 10 * most < telling


def _maybe_missing(cells: pa.Array) -> pa.Array:
    """A blank cell or a NULL word is short, or has white space at one end. A byte beyond ASCII may belong to that."""
    text = cells.cast(pa.large_string())
    first, last = ((ends <= ord(" ")) | (ends > 127) for ends in (first_bytes(text), last_bytes(text)))
    return cells.filter(pa.array((byte_lengths(text) <= max(map(len, NULL_WORDS))) | first | last))


def _try_types(values: pa.Array, counts: pa.Array, options: ReadOptions) -> tuple[Evidence, dict[str, NumberForms]]:
    """What these distinct values convert to, and the forms of those that are numbers under each decimal mark."""
    marks, layouts = (options.decimal,) if options.decimal else MARKS, _layouts_to_try(options.date_format)
    has_usual_layouts = options.date_format in (None, *LAYOUTS)  # In yyyyMMdd, every digit of a number counts.
    examples, positions = find_examples(values) if has_usual_layouts else (values, np.arange(len(values)))
    weights = np.bincount(positions, counts.to_numpy(), len(examples)).astype(np.int64)
    evidence, forms = Evidence.of(examples, weights, marks, layouts), {}
    for reading in evidence.readings():
        if reading.format in marks and reading.count == evidence.total:
            forms[reading.format] = NumberForms.of(values, reading.format, examples)
        elif reading.format in marks:
            is_number = read_numbers(examples, reading.format).valid
            numbers = values.filter(pa.array(is_number[positions]))
            forms[reading.format] = NumberForms.of(numbers, reading.format, examples.filter(pa.array(is_number)))
    return evidence, forms


def _count_words(values: pa.Array, counts: pa.Array, words: Collection[str]) -> Counter[str]:
    """How many cells hold each of these words, given how many hold each value."""
    is_word, found = is_among(values, words), Counter[str]()
    for word, count in zip(values.filter(is_word).to_pylist(), counts.filter(is_word).to_pylist(), strict=True):
        found[word] += count
    return found


def _layouts_to_try(date_format: str | None) -> Sequence[str]:
    """Other columns may have other layouts than the caller's, but not one that swaps the day and the month."""
    layouts = (*LAYOUTS, *SHORT_YEAR_LAYOUTS)
    if not date_format:
        return layouts
    swapped = {"day": "month", "month": "day"}.get(_first_field(date_format))
    others = (layout for layout in layouts if "MMM" in layout or _first_field(layout) != swapped)
    return list(dict.fromkeys((date_format, *others)))


def _first_field(layout: str) -> str:
    return next(iter(re.compile(layout_regex(layout)).groupindex))


class Survey(NamedTuple):
    """What was found in some parts of a table.

    Attributes:
        left_out: Counts of the lines that are not rows, by reason.
        tidy: The numbers of the parts that pyarrow can read with no help.
        unsplittable: The numbers of the files that must be read whole. If there are any, the rest is incomplete.
    """

    columns: list[ColumnSurvey]
    left_out: Counter[str]
    tidy: frozenset[int]
    unsplittable: frozenset[int]

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            list(map(ColumnSurvey.merge, self.columns, other.columns)),
            self.left_out + other.left_out,
            self.tidy | other.tidy,
            self.unsplittable | other.unsplittable,
        )
