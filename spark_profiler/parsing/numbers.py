"""Numbers as people write them."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MAX_DIGITS = 38  # of a Spark decimal
SPACES = " \u00a0\u202f'’"


class Numbers(NamedTuple):
    """Per value: whether it is a number, its text for Arrow's cast, and the room that it needs."""

    valid: NDArray[np.bool_]
    plain: pa.Array
    whole_digits: NDArray[np.int32]
    scale: NDArray[np.int32]
    needs_double: NDArray[np.bool_]
    fits_double: NDArray[np.bool_]


def read_numbers(text: pa.Array, mark: str) -> Numbers:
    """Read text whose decimal mark is `mark`, with or without thousands separators.

    A leading zero or plus sign would be lost, so `007` and `+4420` are not numbers. Nor is `12E3`, which is
    more often a code than an exponent.
    """
    text = _with_leading_minus(text)
    point, grouping = re.escape(mark), "," if mark == "." else "."
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:(?:[{grouping}]\d{{3}})+|(?:[{SPACES}]\d{{3}})+))"
    # 123 456 789 and 192.168.100.200 are as likely a phone number and an address, unless a fraction follows.
    lookalike = r"^[1-9]\d\d(?: \d{3}){2,}$|^[12]?\d?\d(?:\.[012]\d\d){3}$"
    fixed = matches(text, rf"^[-−]?(?:{whole}(?:{point}\d+)?|{point}\d+)$")
    needs_double = np.zeros(len(text), bool)
    if not fixed.all() and may_hold(text, "eEnN"):
        exponent = rf"\d+(?:{point}\d+[eE][-+]?|[eE][-+])\d{{1,3}}"
        needs_double = matches(text, rf"^[-−]?(?:{exponent}|(?i:inf|infinity))$|^(?:NaN|nan)$")
    plain = text
    if (fixed | needs_double).any() and may_hold(text, f",−{grouping}{SPACES}"):
        fixed &= ~matches(text, lookalike)
        plain = pc.replace_substring_regex(text, f"[{grouping}{SPACES}]", "")
        plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-")

    length = pc.binary_length(plain).to_numpy()
    at = pc.find_substring(plain, ".").to_numpy()
    negative = pc.starts_with(plain, "-").to_numpy(zero_copy_only=False)
    whole_digits = np.where(fixed, np.where(at < 0, length, at) - negative, 0)
    scale = np.where(fixed & (at >= 0), length - at - 1, 0)
    fixed &= whole_digits + scale <= MAX_DIGITS
    fits_double = fixed & (whole_digits + scale <= 15)
    if len(long := np.flatnonzero((fixed | needs_double) & ~fits_double)):
        fits_double[long] = survive_as(plain.take(long), pa.float64())
    needs_double &= fits_double
    return Numbers(fixed | needs_double, plain, whole_digits, scale, needs_double, fits_double)


def _with_leading_minus(text: pa.Array) -> pa.Array:
    """Accountants write (20.25) and 20.25-. Without a fraction, those are as likely codes."""
    if not any(may_hold(text, sign) and pc.any(pc.ends_with(text, sign)).as_py() for sign in ")-"):
        return text
    amount = r"(\d[^()]*[.,]\d+)"
    return pc.replace_substring_regex(text, rf"^\({amount}\)$|^{amount}-$", r"-\1\2")


def survive_as(plain: pa.Array, float_type: pa.DataType) -> NDArray[np.bool_]:
    """Whether the nearest float prints with the same significant digits."""
    printed = plain.cast(float_type).cast(pa.string())
    same = pc.equal(plain.cast(pa.string()), printed).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~same)  # Most programs print floats as Arrow does, and comparing digits is slower.
    digits, printed_digits = _significant(plain.take(others)), _significant(printed.take(others))
    same[others] = pc.equal(digits, printed_digits).to_numpy(zero_copy_only=False)
    return same


def _significant(plain: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.replace_substring_regex(plain.cast(pa.string()), r"[eE].*|\D", ""), "0")


def may_hold(text: pa.Array, characters: str) -> bool:
    """False only if no value has any of the characters. Searching the bytes is many times faster than a regex."""
    data = bytes(text.buffers()[2] or b"")
    return any(character.encode() in data for character in characters)


def matches(text: pa.Array, regex: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(text, regex).to_numpy(zero_copy_only=False)
