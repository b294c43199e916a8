"""What one pass over CSV files learns of their columns. Surveys of parts merge into that of the whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import as_mask, count_true
from spark_profiler.model.values import STAND_INS
from spark_profiler.parsing.number_forms import NumberForms
from spark_profiler.parsing.numbers import read_numbers
from spark_profiler.parsing.readings import Evidence
from spark_profiler.sources.csv.nulls import AMBIGUOUS_NULL_WORDS, NULL_WORDS, is_among, untag

_ENOUGH_TO_TELL_TEXT = 1000


class Formats(NamedTuple):
    """The decimal marks and date layouts to try, and the texts that the caller says are NULL."""

    marks: Sequence[str]
    layouts: Sequence[str]
    null_values: Sequence[str] | None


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
        self, values: pa.Array, counts: pa.Array, has_nulls: bool, formats: Formats, may_hold_words: bool
    ) -> "ColumnSurvey":
        """Add a batch, given as its distinct values and their counts."""
        trimmed, words = pc.utf8_trim_whitespace(values), Counter[str]()
        is_filled = pc.not_equal(trimmed, "")
        has_empty_text = count_true(pc.equal(values, "")) > 0
        if may_hold_words and formats.null_values is None:
            is_word = is_among(pc.utf8_trim(values, " "), NULL_WORDS)
            for word, count in zip(
                trimmed.filter(is_word).to_pylist(), counts.filter(is_word).to_pylist(), strict=True
            ):
                words[word] += count
            is_filled = pc.and_not(is_filled, is_word)
        if formats.null_values:
            is_filled = pc.and_not(is_filled, is_among(untag(values), formats.null_values))
        filled, weights = trimmed.filter(is_filled), counts.filter(is_filled).to_numpy()
        stand_ins, ambiguous = 0, Counter[str]()
        if self._is_plainly_text():
            evidence = Evidence(int(weights.sum()))
        else:
            evidence = Evidence.of(filled, weights, formats.marks, formats.layouts)
            if not evidence.complete_readings():
                stand_ins = int(weights[as_mask(is_among(pc.utf8_lower(filled), STAND_INS))].sum())
                for word in AMBIGUOUS_NULL_WORDS if stand_ins and formats.null_values is None else ():
                    ambiguous[word] = int(weights[as_mask(pc.equal(filled, word))].sum())
        forms = {}
        for reading in evidence.readings():
            if reading.format in formats.marks:
                is_all = reading.count == evidence.total
                numbers = filled if is_all else filled.filter(pa.array(read_numbers(filled, reading.format).valid))
                forms[reading.format] = NumberForms.of(numbers, reading.format)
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

    def _is_plainly_text(self) -> bool:
        """Trying to convert is the costly part, and it stops once nine in ten of many cells have failed."""
        most = max((reading.count for reading in self.evidence.readings()), default=0)
        telling = self.evidence.total - self.stand_ins
        return telling >= _ENOUGH_TO_TELL_TEXT and 10 * most < telling


class Survey(NamedTuple):
    """`left_out` counts the lines that are not rows, by reason."""

    columns: list[ColumnSurvey]
    left_out: Counter[str]

    def merge(self, other: "Survey") -> "Survey":
        return Survey(list(map(ColumnSurvey.merge, self.columns, other.columns)), self.left_out + other.left_out)
