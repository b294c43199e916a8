"""A close look at JSON text, for the few lines in which Spark's reader may lose something."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import Struct

from spark_profiler.parsing.numbers import MAX_DIGITS

FieldPath = tuple[str | None, ...]
"""The keys that lead to a value. None steps into an array."""


class Digits(NamedTuple):
    """The room that a field's numbers need. `is_lossy` says that a double would change one of them."""

    whole: int = 0
    scale: int = 0
    is_lossy: bool = False

    def merge(self, other: "Digits") -> "Digits":
        return Digits(max(self.whole, other.whole), max(self.scale, other.scale), self.is_lossy or other.is_lossy)

    @property
    def fits_decimal(self) -> bool:
        return self.whole + self.scale <= MAX_DIGITS


class JsonFindings(Struct, frozen=True):
    """What some lines hold. `hollow` are the fields that Spark may drop: those with `{}`, and those without a name."""

    hollow: frozenset[FieldPath] = frozenset()
    empty_texts: frozenset[FieldPath] = frozenset()
    numbers: dict[FieldPath, Digits] = {}
    paths: frozenset[FieldPath] = frozenset()
    has_faults: bool = False

    def merge(self, other: "JsonFindings") -> "JsonFindings":
        shared = {path: self.numbers[path].merge(other.numbers[path]) for path in self.numbers.keys() & other.numbers}
        return JsonFindings(
            self.hollow | other.hollow,
            self.empty_texts | other.empty_texts,
            self.numbers | other.numbers | shared,
            self.paths | other.paths,
            self.has_faults or other.has_faults,
        )


class Fault(NamedTuple):
    line: int  # It counts from 1, within the text.
    reason: str


class _RepeatedKeyError(ValueError):
    pass


def examine(texts: Iterable[bytes]) -> JsonFindings:
    """Each text is a line, or a whole document."""
    hollow: set[FieldPath] = set()
    empty_texts: set[FieldPath] = set()
    numbers: dict[FieldPath, Digits] = {}
    paths: set[FieldPath] = set()
    for text in texts:
        try:
            rows = _rows(text)
        except (ValueError, ArithmeticError, RecursionError):
            return JsonFindings(has_faults=True)
        for path, value in _values(rows):
            paths.add(path)
            if value == {} or "" in path:
                hollow.add(path)
            if value == "":
                empty_texts.add(path)
            if isinstance(value, Decimal):
                numbers[path] = _digits(value).merge(numbers.get(path, Digits()))
    return JsonFindings(frozenset(hollow - {()}), frozenset(empty_texts - {()}), numbers, frozenset(paths))


def find_fault(text: bytes) -> Fault | None:
    """Why a line or a document is not rows of JSON. The reason quotes none of its values."""
    if b"\0" in text and (encoding := json.detect_encoding(text)).startswith(("utf-16", "utf-32")):
        return Fault(1, f"the file is in {encoding[:6].upper()}")
    try:
        rows = _rows(text)
    except UnicodeDecodeError as error:
        return Fault(text.count(b"\n", 0, error.start) + 1, "its text is not in UTF-8")
    except json.JSONDecodeError as error:
        return Fault(1 if _has_rows_below_first_line(text) else error.lineno, error.msg.removesuffix(" at").lower())
    except _RepeatedKeyError:
        return Fault(1, "an object that begins here has one key twice, or holds one that does")
    except (ArithmeticError, RecursionError):
        return Fault(1, "it is nested too deeply, or has a number that is too large")
    return None if all(isinstance(row, dict) for row in rows) else Fault(1, "it holds a value that is not an object")


def _has_rows_below_first_line(text: bytes) -> bool:
    """JSON Lines whose first line is broken look like one document, in which the fault would show further down."""
    first, _, rest = text.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
    with suppress(ValueError, RecursionError):
        return first.startswith(b"{") and rest.startswith(b"{") and bool(json.loads(rest.partition(b"\n")[0]))
    return False


def _rows(text: bytes) -> list[Any]:
    decoded = text.decode("utf-8-sig")
    if not decoded.strip():
        return []
    value = json.loads(
        decoded, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal, object_pairs_hook=_as_object
    )
    return value if isinstance(value, list) else [value]


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise _RepeatedKeyError
    return fields


def _values(rows: list[Any]) -> Iterator[tuple[FieldPath, Any]]:
    pending: list[tuple[FieldPath, Any]] = [((), row) for row in rows]
    while pending:
        path, value = pending.pop()
        yield path, value
        if isinstance(value, dict):
            pending += (((*path, key), inner) for key, inner in value.items())
        elif isinstance(value, list):
            pending += (((*path, None), inner) for inner in value)


def _digits(number: Decimal) -> Digits:
    exponent = number.as_tuple().exponent
    if not isinstance(exponent, int):  # No decimal holds NaN or an infinity.
        return Digits(MAX_DIGITS + 1)
    return Digits(max(number.adjusted() + 1, 1), max(-exponent, 0), Decimal(repr(float(number))) != number)
