"""Tests of a column's values in SQL, with the meaning that `checks.columns` gives them.

An export knows a column's type only from a schema rule. Without one, a test reads the value through its text, which
works for every type that a check accepts. A plain comparison would not: Spark takes the text '-0.5' for 0 beside an
integer, and a 4-byte 0.1 for more than 0.1.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import numpy as np

from spark_profiler.contracts.dialects import Dialect
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.model.limits import Limit, datetime_in, number_in
from spark_profiler.model.requests import Ignored

OPERATORS = {"min": ">=", "above": ">", "max": "<=", "below": "<"}

_WHITE_SPACE = r"[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_EXACT_TYPE = re.compile(r"integer|(tiny|small|big)?int|decimal.*")
_MOST_DIGITS, _USUAL_PLACES = 38, 18
# A check folds these to ASCII letters when it ignores case, and `lower` does not, or not in every engine.
_FOLDED_TO_ASCII = "ßẞſİﬀﬁﬂﬃﬄﬅﬆ"


def number_sql(number: Decimal) -> str:
    """Both engines read a plain number as a decimal, and one with an exponent as a double."""
    plain = f"{number:f}"
    return plain if sum(map(str.isdigit, plain)) <= _MOST_DIGITS else f"{number:E}"


def is_within_sql(figure: str, limits: Sequence[Limit]) -> str:
    return " AND ".join(f"{figure} {OPERATORS[one.kind]} {number_sql(one.number or Decimal(0))}" for one in limits)


def is_word(literal: str) -> bool:
    """Whether only text can equal this listed value."""
    is_typed = number_in(literal) is not None or datetime_in(literal) or _is_not_finite(literal)
    return not is_typed and literal.lower() not in ("true", "false")


def _is_not_finite(literal: str) -> bool:
    return literal.lower().lstrip("+-") in ("nan", "inf", "infinity")


@dataclass(frozen=True)
class SqlColumn:
    """`type` is as a schema rule has it, or "any". No test is NULL for a value that is not."""

    dialect: Dialect
    sql: str
    type: str = "any"

    @property
    def text(self) -> str:
        return self.sql if self.type == "text" else f"CAST({self.sql} AS STRING)"

    @property
    def double(self) -> str:
        """It is NULL for text that is no number."""
        if self._is_number:
            return self.sql if self.type == "double" else f"CAST({self.text} AS DOUBLE)"
        return f"try_cast({self.text} AS DOUBLE)"

    @property
    def is_typed(self) -> str:
        """Whether the column is anything but text."""
        return f"typeof({self.sql}) NOT LIKE '{self.dialect.text_type}%'"

    @property
    def _is_number(self) -> bool:
        return self.type in ("number", "float", "double") or bool(_EXACT_TYPE.fullmatch(self.type))

    def is_blank(self, or_empty: bool) -> str:
        return self.dialect.matches(self.text, _WHITE_SPACE + ("*" if or_empty else "+"))

    def matches(self, regexes: Sequence[str]) -> str:
        return _any_of([self.dialect.matches(self.text, regex) for regex in regexes])

    def length(self, ignore_trailing_spaces: bool) -> str:
        if self.type in ("array", "map"):
            return self.dialect.size(self.sql, is_map=self.type == "map")
        if self.type == "binary":
            return f"octet_length({self.sql})"
        of_text = f"length({_without_trailing_spaces(self.text) if ignore_trailing_spaces else self.text})"
        return self.dialect.any_length(self.sql, of_text) if self.type == "any" else of_text

    def is_within(self, limits: Sequence[Limit]) -> str:
        if limits[0].number is None:
            return self._is_time_within(limits)
        numbers = [limit.number or Decimal(0) for limit in limits]
        # Both engines sort NaN above everything, so it would pass a lower limit.
        is_open = all(limit.is_lower for limit in limits)
        if self._compares_exactly(numbers):
            has_nan = is_open and not _EXACT_TYPE.fullmatch(self.type)
            return is_within_sql(self.sql, limits) + (f" AND NOT isnan({self.sql})" if has_nan else "")
        as_double = is_within_sql(self.double, limits) + (f" AND NOT isnan({self.double})" if is_open else "")
        decimal = self._as_decimal(numbers)
        if not decimal or not any(numbers):
            return f"coalesce({as_double}, false)"
        # A decimal tells long numbers apart, but only a double tells a tiny one from zero, or holds a huge one.
        tests = [is_within_sql(decimal if limit.number else self.double, [limit]) for limit in limits]
        return f"coalesce({' AND '.join(tests)}, {'' if len(limits) == 2 else as_double + ', '}false)"

    def _compares_exactly(self, numbers: Sequence[Decimal]) -> bool:
        """Whether the column itself can be compared with these."""
        if self.type in ("number", "float"):
            with np.errstate(over="ignore"):
                return all(Decimal(float(np.float32(number))) == number for number in numbers)
        return self._is_number

    def _as_decimal(self, numbers: Sequence[Decimal]) -> str | None:
        """The value as a decimal that has room for these numbers, and for all digits of a double near them."""
        sizes = [number.adjusted() for number in numbers if number] or [0]
        places = max(_USUAL_PLACES - min(*sizes, 0), *(-int(number.as_tuple().exponent) for number in numbers))
        if max(*sizes, 0) + 1 + places > _MOST_DIGITS:
            return None
        return f"try_cast({self.text} AS DECIMAL({_MOST_DIGITS}, {places}))"

    def _is_time_within(self, limits: Sequence[Limit]) -> str:
        if self.type == "date" and not any(":" in limit.text for limit in limits):
            return " AND ".join(f"{self.sql} {OPERATORS[one.kind]} DATE '{one.text.strip()}'" for one in limits)
        instants = [(OPERATORS[limit.kind], limit.instant) for limit in limits if limit.instant]
        return self.test_time(
            lambda value, constant: " AND ".join(f"{value} {sign} {constant(instant)}" for sign, instant in instants)
        )

    def test_time(self, test: Callable[[str, Callable[[datetime], str]], str]) -> str:
        """`test` gets the value, and a function that writes a time in UTC as a constant of the same type.

        A date, or a time without an offset, is in UTC whatever the session's time zone.
        """
        instant, local = self.dialect.instant_type, self.dialect.local_type
        as_instant = test(f"try_cast({self.sql} AS {instant})", lambda time: f"CAST('{time}+00:00' AS {instant})")
        as_local = test(f"try_cast({self.sql} AS {local})", lambda time: f"CAST('{time}' AS {local})")
        return f"coalesce(CASE WHEN {self.is_instant} THEN {as_instant} ELSE {as_local} END, false)"

    def seconds(self, time_zone: str, time_of_a_date: str) -> str:
        """The value in seconds since 1970. Without an offset it is in the time zone, and a date is at this time."""
        instant, local = self.dialect.instant_type, self.dialect.local_type
        on_the_clock = (
            f"CASE WHEN length(trim({self.text})) = 10 THEN trim({self.text}) || ' {time_of_a_date}'"
            f" ELSE CAST(try_cast({self.sql} AS {local}) AS STRING) END"
        )
        zoned = f"try_cast({on_the_clock} || {self.dialect.text(' ' + time_zone)} AS {instant})"
        return self.dialect.seconds(
            f"CASE WHEN {self.is_instant} THEN try_cast({self.sql} AS {instant}) ELSE {zoned} END"
        )

    @property
    def is_instant(self) -> str:
        """Whether it is a timestamp with a time zone, or text that has an offset."""
        has_zone = f"typeof({self.sql}) = '{self.dialect.instant_type}'"
        if self.type in ("date", "timestamp", "timestamp_ntz"):
            return has_zone
        return f"{has_zone} OR translate({self.text}, 'Z-', '++') LIKE '%:%+%'"

    def is_among(self, literals: Sequence[str], ignore: Ignored) -> str:
        """Text must be as it is listed. In a column of numbers, 1.0 is the listed 1."""
        numbers = [number for number in map(number_in, literals) if number is not None]
        if len(numbers) == len(literals) and self._compares_exactly(numbers):
            return f"{self.sql} IN ({', '.join(map(number_sql, numbers))})"
        as_text = self._is_text_among(literals, ignore)
        as_typed = [] if self.type == "text" else self._typed_tests(literals, numbers)
        return f"({as_text} OR ({self.is_typed} AND {_any_of(as_typed)}))" if as_typed else as_text

    def _is_text_among(self, literals: Sequence[str], ignore: Ignored) -> str:
        if others := sorted(set(ignore) - {"case", "trailing_spaces"}):
            raise InexpressibleError(f"SQL cannot ignore {' or '.join(others)} as a check does")
        text = self.text
        if "trailing_spaces" in ignore:
            text, literals = _without_trailing_spaces(text), [literal.rstrip(" ") for literal in literals]
        if "case" in ignore:
            if not all(literal.isascii() for literal in literals):
                raise InexpressibleError("beyond ASCII, SQL does not ignore case as a check does")
            literals = [literal.lower() for literal in literals]
            for letter in _FOLDED_TO_ASCII:
                if any(letter.casefold().removesuffix("\u0307") in literal for literal in literals):
                    text = f"replace({text}, '{letter}', '{letter.casefold()}')"
            text = f"lower({text})"
        return f"{text} IN ({', '.join(map(self.dialect.text, dict.fromkeys(literals)))})"

    def _typed_tests(self, literals: Sequence[str], numbers: Sequence[Decimal]) -> list[str]:
        tests = []
        if numbers:
            listed, forms = ", ".join(map(number_sql, numbers)), filter(None, [self.double, self._as_decimal(numbers)])
            tests.append(f"coalesce({' AND '.join(f'{form} IN ({listed})' for form in forms)}, false)")
        if words := [f"CAST('{float(one)}' AS DOUBLE)" for one in literals if _is_not_finite(one)]:
            tests.append(f"coalesce({self.double} IN ({', '.join(words)}), false)")
        if truths := sorted({f"'{one.lower()}'" for one in literals if one.lower() in ("true", "false")}):
            tests.append(f"{self.text} IN ({', '.join(truths)})")
        if times := [instant for one in literals if (instant := Limit("min", one).instant)]:
            tests.append(self.test_time(lambda value, constant: f"{value} IN ({', '.join(map(constant, times))})"))
        return tests


def _without_trailing_spaces(text: str) -> str:
    return f"trim(TRAILING ' ' FROM {text})"


def _any_of(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"
