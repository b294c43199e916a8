"""Phone numbers, which compare by their digits.

The normal form is the national number as one word. A foreign country's calling code and an extension follow it, as in
`2079460958 +44 x12`. The kind's `form` is the calling code of the column's own country.
"""

import re
from collections import Counter
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import FEW_COLUMNS, MOST, AsWords, Keys, Sample, Text, Verdicts
from spark_profiler.fuzzy.kinds.rewriting import (
    digits_of,
    joined,
    put_where,
    read_or_words,
    replace_regex,
    rewrite_where,
)
from spark_profiler.fuzzy.text import hashes_of
from spark_profiler.model.value_kinds import ColumnKind, Kinds
from spark_profiler.parsing.numbers import matches

_GAP = r"[\s\p{Zs}\p{Pd}()./]"
_EXTENSION = r"[\s,;(]*(?:x|ext|extn|extension|poste|#)[\s.:=]*(\d{1,6})\)?$"
_PHONE = rf"^(?:(?:tel|phone|ph|fax|mob|mobile|cell)[.: ]*)?\(?\+?(?:{_GAP}*\d){{6,17}}\)?(?:{_EXTENSION}|$)"
_TWO_PHONES = r"(?:\d\D*){7}/(?:\D*\d){7}"
_IN_TEXT = r"\(?\+?\d(?:(?:[ ().-]{0,3}|/)\d){6,12}"
_ONLY_A_PHONE = r"^\(?\+\d|\(\d{2,5}\)|^(?:1[-. ])?\d{3}[-./ ]+\d{3}[-. ]\d{4}\b|^0\d{1,4}[ /-]\d[\d ]{5,}$"
# 011 leads abroad from North America, but a national number in Leeds or Turin begins with it too.
_INTERNATIONAL = r"^\D*(?:\+|00[1-9 ](?:\D*\d){7}|011(?:\D*\d){10})"
# These are the calling codes of ITU-T E.164 that have one or two digits. All others have three.
_SHORT_CODES = r"^(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58])"
_LOCAL_DIGITS = 7
_SAME_NUMBER, _SAME_LINE, _OTHER_EXTENSION = 0.97, 0.9, 0.5
_LINE_EVIDENCE = 12.0


class Phone(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        if sample.is_headed(headings.PHONE):
            return sample.share(_IN_TEXT) >= sample.least_share(headings.PHONE)
        return sample.share(_PHONE) >= MOST and sample.share(_ONLY_A_PHONE) >= 0.5

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        abroad = pc.filter(sample.values, matches(sample.values, _PHONE) & matches(sample.values, _INTERNATIONAL))
        counts = Counter(sorted(_split_calling_codes(digits_of(abroad))[0].to_pylist()))
        return replace(kind, form=counts.most_common(1)[0][0]) if counts else kind

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(partial(_read_phones, kind.form), values, as_words, _IN_TEXT)

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        return len(kinds) <= FEW_COLUMNS

    def blocking_keys(self) -> list[Keys]:
        owners = np.flatnonzero(self._lines)
        return [(owners, self._lines[owners].view(np.uint64))]

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        verdicts = self.credit_slips(left, right)
        # Few pairs end in the same digits, so those are read one by one.
        alike = np.flatnonzero((self._lines[left] == self._lines[right]) & (self._lines[left] != 0))
        ones, others = self.values.take(left[alike]), self.values.take(right[alike])
        differing = as_mask(pc.not_equal(ones, others))
        values = (pc.filter(side, differing).to_pylist() for side in (ones, others))
        for pair, one, other in zip(alike[differing], *values, strict=True):
            verdicts.least[pair], verdicts.most[pair] = _bounds(one, other)
        verdicts.evidence[verdicts.least == _SAME_LINE] = _LINE_EVIDENCE
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        return matches(self.values, rf"^\d{{{_LOCAL_DIGITS},}}(?: |$)")

    @cached_property
    def _lines(self) -> Counts:
        """A hash of the last digits of each number, which no prefix changes. It is 0 where there is no number."""
        numbers = self.texts.vocabulary.take(self.nth_words(0)[self.is_read])
        lines = np.zeros(len(self.texts), np.int64)
        lines[self.is_read] = hashes_of(pc.utf8_slice_codeunits(numbers, -_LOCAL_DIGITS, 20)).view(np.int64)
        return lines


def _read_phones(own_code: str, text: pa.Array) -> tuple[pa.Array, Mask]:
    is_phone = matches(text, _PHONE) & ~matches(text, _TWO_PHONES)
    digits = digits_of(replace_regex(text, _EXTENSION, ""))
    is_international = is_phone & matches(text, _INTERNATIONAL)
    codes, national = _split_calling_codes(pc.filter(digits, is_international))
    numbers = pc.ascii_ltrim(put_where(digits, is_international, national), "0")
    has_trunk_prefix = as_mask(pc.starts_with(numbers, "1")) & (pc.binary_length(numbers).to_numpy() == 11)
    numbers = rewrite_where(numbers, has_trunk_prefix, lambda some: pc.utf8_slice_codeunits(some, 1, 11))

    # A column that names no country cannot contradict one.
    is_foreign = is_international.copy()
    is_foreign[is_international] = as_mask(pc.not_equal(codes, own_code)) & own_code.isdigit()
    foreign_codes = pc.filter(codes, is_foreign[is_international])
    numbers = rewrite_where(numbers, is_foreign, lambda some: joined(some, " +", foreign_codes))
    has_extension = is_phone & matches(text, _EXTENSION)
    extensions = pc.replace_substring_regex(pc.filter(text, has_extension), f"(?s)^.*?{_EXTENSION}", r" x\1")
    numbers = rewrite_where(numbers, has_extension, lambda some: joined(some, extensions))
    return numbers, is_phone & matches(numbers, r"^\d{4}")


def _split_calling_codes(digits: pa.Array) -> tuple[pa.Array, pa.Array]:
    digits = pc.ascii_ltrim(replace_regex(digits, "^011", ""), "0")
    is_short, has_one_digit = pc.match_substring_regex(digits, _SHORT_CODES), pc.match_substring_regex(digits, "^[17]")

    def by_length(cut: list[pa.Array]) -> pa.Array:
        return pc.if_else(has_one_digit, cut[0], pc.if_else(is_short, cut[1], cut[2]))

    codes = by_length([pc.utf8_slice_codeunits(digits, 0, length) for length in (1, 2, 3)])
    return codes, by_length([pc.utf8_slice_codeunits(digits, length, 20) for length in (1, 2, 3)])


def _bounds(one: str, other: str) -> tuple[float, float]:
    """Return the least and the most similarity of two normalised numbers that end in the same digits."""
    (number, *parts), (other_number, *other_parts) = sorted((one.split(), other.split()), key=lambda w: len(w[0]))
    marks = [part[0] for part in {*parts, *other_parts} if re.fullmatch(r"[+x]\d+", part)]
    if marks.count("+") > 1:
        return 0, 0
    if not other_number.endswith(number):  # The area code differs, or has a typo.
        return 0, 1
    if marks.count("x") > 1:
        return _OTHER_EXTENSION, _OTHER_EXTENSION
    return _SAME_NUMBER if number == other_number else _SAME_LINE, 1
