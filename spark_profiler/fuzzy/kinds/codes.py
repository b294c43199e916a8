"""Codes, such as postcodes, ids and part numbers. The normal form is one word, and a near code is another code."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, as_mask
from spark_profiler.fuzzy.kinds.kind import AsWords, Sample, Text, Verdicts, count_edits
from spark_profiler.fuzzy.kinds.rewriting import folded, replace_regex, rewrite_where
from spark_profiler.model.value_kinds import ColumnKind
from spark_profiler.parsing.numbers import matches

_CODE = r"^[a-z\d]+(?:[-_/.][a-z\d]+)*(?: (?:[a-z\d]{1,4}|\d+)){0,8}$"
_NEARLY_ALL = 0.9  # Much other text has a digit too, so more values must fit than for the other kinds.
_LONGEST_PART = 4  # A suffix of this many characters may be left off a code.
_ONE_SLIP = 0.6  # The next code of a series is one slip away too, so this is too low for a match by itself.
_SAME_AREA = 0.9


class Code(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        is_code = matches(sample.values, _CODE) & matches(sample.values, r"\d")
        # A user name such as annlee82 is mistyped as words are. A hash may have as many letters, but only a to f.
        has_long_word = matches(sample.values, "[a-z]{6}") & matches(sample.values, "[g-z]")
        has_word = has_long_word | matches(sample.values, r"(?:^| )[a-z]{3,} | [a-z]{3,}$")
        return np.mean(is_code & ~has_word).item() >= _NEARLY_ALL

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        """Run the parts together. Those of a short number or a version stay apart, since 1.11 is not 11.1."""
        words = as_words(values)
        has_parts = as_mask(pc.match_substring(words, " "))
        if not has_parts.any():
            return words
        is_long = matches(words, r"(?:\d\D*){6}") & ~matches(folded(values), r"\d[.:,/]\d")
        is_joined = has_parts & (is_long | ~matches(words, r"\d \d") | matches(words, r"^[a-z]+\d+ \d[a-z]+$"))
        words = rewrite_where(words, is_joined, lambda some: pc.replace_substring(some, " ", ""))
        return replace_regex(words, r"(\D) ", r"\1")

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        """Codes that differ in a letter are no nearer than those that differ in a digit."""
        verdicts, words, sizes = Verdicts.neutral(len(left)), self.nth_words(0), self.word_spans[1]
        differ = (sizes[left] == 1) & (sizes[right] == 1) & (words[left] != words[right])
        has_letter = ~as_mask(pc.ascii_is_decimal(self.values))
        pairs = np.flatnonzero(differ & has_letter[left] & has_letter[right])
        ones, others = self.values.take(left[pairs]), self.values.take(right[pairs])
        # More edits than the lengths explain mean that neither code is the other with a part left off.
        gaps = np.abs(pc.utf8_length(ones).to_numpy() - pc.utf8_length(others).to_numpy())
        edits = count_edits(ones, others, most=_LONGEST_PART)
        verdicts.most[pairs] = np.where(edits <= np.clip(gaps, 1, _LONGEST_PART), _ONE_SLIP, 0)

        # A ZIP code of nine digits lies within that of its first five.
        lengths = pc.binary_length(self.values).to_numpy() * ~has_letter
        pairs = np.flatnonzero(
            differ & (lengths[left] * lengths[right] == 5 * 9) & (lengths[left] + lengths[right] == 14)
        )
        ones, others = (pc.utf8_slice_codeunits(self.values.take(side[pairs]), 0, 5) for side in (left, right))
        verdicts.least[pairs[as_mask(pc.equal(ones, others))]] = _SAME_AREA
        return verdicts
