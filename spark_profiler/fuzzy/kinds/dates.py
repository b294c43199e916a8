"""Dates. The normal form is one word, as in `19741221`, and then the time unless it is midnight.

The kind's `form` says how the column reads `02/03/1974`: it is `day first` or `month first`. Under `no guess`, such
a date stays plain text.
"""

from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from babel.dates import get_month_names
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import FEW_COLUMNS, MOST, AsWords, Keys, Sample, Text, Verdicts
from spark_profiler.fuzzy.kinds.rewriting import (
    digits_of,
    joined,
    plain_words,
    put_where,
    read_or_words,
    replace_regex,
    replace_words,
    rewrite_where,
)
from spark_profiler.model.value_kinds import NO_GUESS, ColumnKind, Kinds
from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.parsing.dates import MONTHS, read_dates
from spark_profiler.parsing.numbers import matches

_DAY_FIRST, _MONTH_FIRST = "day first", "month first"
_LAYOUTS = ("yyyy MM dd", "yyyyMMdd", "dd MMM yyyy", "MMM dd yyyy", "yyyy MMM dd", "dd MMM yy", "MMM dd yy")
_IN_ORDER = {_DAY_FIRST: ("dd MM yyyy", "dd MM yy"), _MONTH_FIRST: ("MM dd yyyy", "MM dd yy")}
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl")
_ISO = r"^\d{4}-\d\d-\d\d$"
_WITH_YEAR = r"(?:^|\D)(?:1\d|20)\d\d(?:\d{4})?(?:\D|$)|\d/\d\d?/\d|\d[- ][a-z]{3}"
_YEAR_LAST = r"^(?P<first>\d{1,3}) (?P<second>\d{1,3}) (?P<year>\d{3,5})$"
_WITH_NAME = r"^(?:\d+ [a-z]+|[a-z]+ \d+) \d+$"
_TIME = r"[t ,]+(\d\d?:\d\d[\d:.+ apmzutc-]*)$"
_MIDNIGHT = r"[t ,]+(?:0?0:00(?::00(?:\.0+)?)?(?:z|\+00:?00)?|12:00(?::00)? ?am)$"
_WEEKDAY = r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)? "
# These are similarities, each with its evidence in nats. Two strangers have swapped dates as seldom as equal ones.
_SWAPPED, _SWAPPED_EVIDENCE = 0.85, 5.0
_SWAPPED_ALONE = 0.6  # This is below the usual thresholds.
_SAME_YEAR = 0.5  # The year is about half of what a date tells.
# Only about one stranger in 300 is born this close to someone, and a sibling never is, unless on the same day.
_NEAR, _NEAR_DAYS = 0.5, 42
_ONE_DIGIT, _ONE_DIGIT_EVIDENCE = 0.7, 4.0  # Some thirty other dates lie one digit away.
_DECADE = 10_00_00


class Date(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        # Versions and sort codes look like dates with short years.
        if not sample.is_headed(headings.DATE) and sample.share(_WITH_YEAR) < MOST:
            return False
        days = _read_days(_date_words(replace_regex(sample.values, _TIME, "")), False)
        return np.mean(days > 0).item() >= sample.least_share(headings.DATE)

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        """Only a day past the twelfth shows the order."""
        past_twelve = "(?:1[3-9]|2\\d|3[01])"
        day_first = sample.share(rf"^{past_twelve}[-./ ]\d\d?[-./ ]\d\d")
        month_first = sample.share(rf"^\d\d?[-./ ]{past_twelve}[-./ ]\d\d")
        if day_first == month_first:
            return kind
        return replace(kind, form=_DAY_FIRST if day_first > month_first else _MONTH_FIRST)

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(partial(_read_dates, kind.form), values, as_words)

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        return len(kinds) < FEW_COLUMNS  # Thousands may share a birthday, so any two other columns do better.

    def blocking_keys(self) -> list[Keys]:
        owners = np.flatnonzero(self._days)
        return [(owners, hash_words(np.minimum(self._days, _swapped(self._days))[owners]))]

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        verdicts, ones, others = self.credit_slips(left, right), self._days[left], self._days[right]
        differ = (ones > 0) & (others > 0) & (ones != others)
        # A year of two digits may have been read into the wrong century.
        is_swapped = differ & ((ones == _swapped(others)) | (np.abs(ones - others) == 100_00_00))
        if self.texts.width == 1:  # No other column can show that these are not simply two days.
            verdicts.least[is_swapped] = _SWAPPED_ALONE
            return verdicts
        # The first of January is what people enter if they know only the year.
        has_only_year = np.minimum(ones % 1_00_00, others % 1_00_00) <= 1_01
        verdicts.least[differ & has_only_year & (ones // 1_00_00 == others // 1_00_00)] = _SAME_YEAR
        if self.kinds[self.column].is_birth:
            # Two orders are often a day apart, but two strangers' births seldom are. Another decade may be a parent's.
            pairs = np.flatnonzero(differ & (np.abs(ones - others) < _DECADE))
            near = pairs[np.abs(_day_numbers(ones[pairs]) - _day_numbers(others[pairs])) <= _NEAR_DAYS]
            verdicts.least[near] = _NEAR
            digits = count_other_digits(ones[pairs], others[pairs])
            verdicts.least[pairs[digits == 1]], verdicts.evidence[pairs[digits == 1]] = _ONE_DIGIT, _ONE_DIGIT_EVIDENCE
        verdicts.least[is_swapped], verdicts.evidence[is_swapped] = _SWAPPED, _SWAPPED_EVIDENCE
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        return matches(self.values, r"^\d{8}(?: |$)")

    @cached_property
    def _days(self) -> Counts:
        """Each date as a number of eight digits, or 0. Where the day is left out, only the year counts."""
        days = np.zeros(len(self.values), np.int64)
        for regex, digits in (r"^\d{8}$", 8), (r"^\d{4}(?: \d\d?)?$", 4):
            is_found = matches(self.values, regex)
            found = pc.utf8_slice_codeunits(pc.filter(self.values, is_found), 0, digits)
            days[is_found] = found.cast(pa.int64()).to_numpy() * 10 ** (8 - digits)
        return days


def count_other_digits(ones: Counts, others: Counts) -> Counts:
    """Count the places in which two dates differ, each written as a number of eight digits."""
    return np.sum([ones // 10**place % 10 != others // 10**place % 10 for place in range(8)], axis=0)


def _day_numbers(days: Counts) -> Counts:
    """Count days as if each month had 31, which also works for a mistyped date that no calendar has."""
    return (days // 1_00_00 * 12 + days // 100 % 100) * 31 + days % 100


def _swapped(days: Counts) -> Counts:
    return days // 1_00_00 * 1_00_00 + days % 100 * 100 + days // 100 % 100


def _read_dates(order: str, text: pa.Array) -> tuple[pa.Array, Mask]:
    whole = replace_regex(text, _MIDNIGHT, "")
    text = replace_regex(whole, _TIME, "")
    # The usual spellings need no parser. They pass even with a thirteenth month, which is then a typo.
    is_unusual = ~matches(text, _ISO + r"|^\d{8}$")
    dates = rewrite_where(digits_of(text), is_unusual, lambda _: _as_digits(pc.filter(text, is_unusual), order))
    is_date = matches(dates, ".")
    has_time = is_date & matches(whole, _TIME)
    times = pc.replace_substring_regex(pc.filter(whole, has_time), f"(?s)^.*?{_TIME}", r"\1")
    return rewrite_where(dates, has_time, lambda some: joined(some, " ", plain_words(times))), is_date


def _as_digits(text: pa.Array, order: str) -> pa.Array:
    """Write the digits of each date's year, month and day, and empty text for any other value.

    If the column shows no order, only a date with slashes has its month first, as in the United States.
    """
    words = _date_words(text)
    is_month_first = np.full(len(text), order == _MONTH_FIRST) if order in _IN_ORDER else matches(text, "/")
    days = _read_days(words, is_month_first)
    if order == NO_GUESS:
        is_open = (days != _read_days(words, ~is_month_first)) & ~matches(text, r"\.")
        days[is_open] = 0
    digits = pc.if_else(days > 0, pc.ascii_lpad(pa.array(days).cast(text.type), 8, "0"), pa.scalar("", text.type))
    if order == NO_GUESS:
        return digits
    # A mistyped date such as 31/02/1974 keeps its digits, so that it is still near the right one.
    is_mistyped = (days == 0) & matches(words, _YEAR_LAST)
    first, second, year = pc.extract_regex(pc.filter(words, is_mistyped), _YEAR_LAST).flatten()
    month, day = (pc.if_else(is_month_first[is_mistyped], *parts) for parts in ((first, second), (second, first)))
    return put_where(digits, is_mistyped, joined(year, pc.ascii_lpad(month, 2, "0"), pc.ascii_lpad(day, 2, "0")))


def _date_words(text: pa.Array) -> pa.Array:
    """Leave the three parts of each date, with a month's name as its English abbreviation."""
    words = replace_regex(plain_words(text), _WEEKDAY, "")
    words = replace_regex(words, r"(\d)(?:st|nd|rd|th|er)\b| (?:of|de)\b| [年月日]", r"\1")
    words = replace_regex(words, r"^(\d\d?)([a-z]{3})(\d+)$", r"\1 \2 \3")
    return rewrite_where(words, matches(words, _WITH_NAME), lambda some: replace_words(some, _month_names()))


def _read_days(words: pa.Array, is_month_first: Mask | bool) -> Counts:
    """Return each date as a number of eight digits, or 0. A date that has only one valid order is read in that."""
    attempts: list[tuple[str, Mask | bool]] = [(layout, True) for layout in _LAYOUTS]
    attempts += [(layout, is_month_first) for layout in _IN_ORDER[_MONTH_FIRST]]
    attempts += [(layout, True) for layouts in _IN_ORDER.values() for layout in layouts]
    micros, is_read = np.zeros(len(words), np.int64), np.zeros(len(words), bool)
    for layout, is_allowed in attempts:
        rows = np.flatnonzero(~is_read & is_allowed)
        dates = read_dates(words.take(rows), layout)
        micros[rows], is_read[rows] = dates.micros, dates.valid
    days = pa.array((micros // MICROS_PER_DAY).astype(np.int32) * is_read, pa.int32()).cast(pa.date32())
    year, month, day = (part(days).to_numpy() for part in (pc.year, pc.month, pc.day))
    return is_read * (year * 1_00_00 + month * 100 + day)


@cache
def _month_names() -> dict[str, str]:
    """The English abbreviation of each month, by its names in Unicode's CLDR."""
    numbers = {
        name: number
        for language in _LANGUAGES
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language))
        for number, name in names.items()
    }
    words = plain_words(pa.array(list(numbers))).to_pylist()
    return {word: MONTHS[number - 1] for word, number in zip(words, numbers.values(), strict=True)}
