"""Text as values of a given type, in the form that Spark casts, and what was lost on the way.

Unlike `readings`, which must not change a code such as 007, this does what it is asked to.
"""

import re
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.model.columns import DATETIMES, ColumnType, Kind
from spark_profiler.model.steps import INTEGER_BITS
from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.parsing.dates import MONTHS, Dates, read_dates
from spark_profiler.parsing.notations import Notation
from spark_profiler.parsing.numbers import MAX_DIGITS, matches, survive_as

_Mask = NDArray[np.bool_]
_WIDE = pa.decimal256(MAX_DIGITS + 2, 0)


class Loss(StrEnum):
    UNREADABLE = "unreadable"
    RANGE = "range"
    PRECISION = "precision"  # the only one that leaves a value


def parse(text: pa.Array, target: ColumnType, notation: Notation, rounds: bool = False) -> tuple[pa.Array, pa.Array]:
    """Each value and its `Loss`, or NULL. Blank text is NULL, and no loss. `text` has no NULLs."""
    text = text.cast(pa.string())
    is_plain = _is_plain_number(text, target, notation)
    if not is_plain.any():
        return _parse(text, target, notation, rounds)
    values, losses = text, pa.nulls(len(text), pa.string())
    if not is_plain.all():
        is_other = pa.array(~is_plain)
        other_values, other_losses = _parse(text.filter(is_other), target, notation, rounds)
        values = pc.replace_with_mask(values, is_other, other_values)
        losses = pc.replace_with_mask(losses, is_other, other_losses)
    return values, losses


def _is_plain_number(text: pa.Array, target: ColumnType, notation: Notation) -> _Mask:
    """Whether Spark can cast it as it is, and it surely fits. Most numbers are so, and one regex is all they cost."""
    if target.name == "double":
        whole_digits, places = 9, 6  # A double keeps any 15 digits.
    elif target.kind is Kind.INTEGER:
        whole_digits, places = len(str(2 ** (INTEGER_BITS[target.name] - 1))) - 1, 0
    elif target.kind is Kind.DECIMAL and target.precision > target.scale:
        whole_digits, places = target.precision - target.scale, target.scale
    else:
        return np.zeros(len(text), bool)
    fraction = rf"(?:\.\d{{1,{places}}})?" if places and notation.decimal_mark == "." else ""
    return matches(text, rf"^(?:-?[1-9]\d{{0,{whole_digits - 1}}}|0){fraction}$")


def _parse(text: pa.Array, target: ColumnType, notation: Notation, rounds: bool) -> tuple[pa.Array, pa.Array]:
    text = pc.utf8_trim_whitespace(text)
    if target.kind is Kind.BOOLEAN:
        values, losses = _booleans(text, notation)
    elif target.kind in DATETIMES:
        values, losses = _datetimes(text, target.kind, notation)
    else:
        values, losses = _numbers(text, target, notation, rounds)
    if rounds:
        losses.pop(Loss.PRECISION, None)
    is_blank, found = matches(text, "^$"), np.full(len(text), None)
    for loss, is_lost in reversed(losses.items()):
        found[is_lost & ~is_blank] = loss.value
    is_void = is_blank | (found == Loss.UNREADABLE.value) | (found == Loss.RANGE.value)
    return pc.if_else(pa.array(is_void), None, values), pa.array(found, pa.string())


def _booleans(text: pa.Array, notation: Notation) -> tuple[pa.Array, dict[Loss, _Mask]]:
    words = pa.array([word for pair in notation.truths for word in pair])
    found = pc.index_in(pc.utf8_lower(text), words).fill_null(-1).to_numpy()
    return pa.array(found % 2 == 0).cast(pa.string()), {Loss.UNREADABLE: found < 0}


def _datetimes(text: pa.Array, kind: Kind, notation: Notation) -> tuple[pa.Array, dict[Loss, _Mask]]:
    text = _with_english_months(pc.replace_substring_regex(text, r"\p{Zs}+", " "), notation)
    is_finer = matches(text, r":\d\d[.,]\d{6}0*[1-9]")  # SQL Server has a seventh digit
    text = pc.replace_substring_regex(text, r"(:\d\d[.,]\d{6})\d+", r"\1")
    dates = read_dates(text, notation.layouts[0])
    for layout in notation.layouts[1:]:
        rest = np.flatnonzero(~dates.valid)
        for column, values in zip(dates, read_dates(text.take(rest), layout), strict=True):
            column[rest] = values
    values, is_cut = _datetime_text(dates, kind)
    return values, {Loss.UNREADABLE: ~dates.valid, Loss.PRECISION: is_finer | is_cut}


def _datetime_text(dates: Dates, kind: Kind) -> tuple[pa.Array, _Mask]:
    """A type without a zone gets the time as it was written."""
    clock = dates.micros + dates.offset_minutes * 60_000_000
    if kind is Kind.DATE:
        days, time = np.divmod(clock, MICROS_PER_DAY)
        return pa.array(days.astype(np.int32), pa.date32()).cast(pa.string()), time > 0
    if kind is Kind.TIMESTAMP_NTZ:
        return pa.array(clock, pa.timestamp("us")).cast(pa.string()), dates.has_zone
    in_utc = pa.array(dates.micros, pa.timestamp("us")).cast(pa.string())
    return _concat(in_utc, _either(dates.has_zone, "Z", "")), np.zeros(len(clock), bool)


def _with_english_months(text: pa.Array, notation: Notation) -> pa.Array:
    if not notation.months:
        return text
    names, numbers = zip(*sorted(notation.months, key=lambda month: -len(month[0])), strict=True)
    choices = "|".join(map(re.escape, names))
    regex = rf"^(?P<before>(?:.*?[^\pL\d])??)(?P<name>(?i:{choices}))\.?(?P<after>[^\pL\d].*|)$"
    before, name, after = pc.extract_regex(text, regex).flatten()
    english = pa.array(MONTHS).take(
        pa.array(np.array(numbers) - 1).take(pc.index_in(pc.utf8_lower(name), pa.array(names)))
    )
    return pc.coalesce(_concat(before, english, after), text)


def _numbers(
    text: pa.Array, target: ColumnType, notation: Notation, rounds: bool
) -> tuple[pa.Array, dict[Loss, _Mask]]:
    is_number, is_negative, digits, point = _digits(text, notation)
    sign, length = _either(is_negative, "-", ""), pc.binary_length(digits).to_numpy()
    if target.kind is Kind.FLOAT:
        float_type = pa.float32() if target.name == "float" else pa.float64()
        plain = _concat(sign, "0.", digits, "0E", pa.array(point).cast(pa.string()))
        values = plain.cast(float_type).to_numpy()
        is_special = matches(text, "^(?i:nan|[-+]?inf(inity)?)$")
        is_beyond = np.isinf(values) | ((values == 0) & (length > 0))
        losses = {Loss.UNREADABLE: ~is_number & ~is_special, Loss.RANGE: is_beyond}
        return _either(is_special, text, plain), losses | {Loss.PRECISION: ~survive_as(plain, float_type)}

    # The value in units of its last place, cut towards zero.
    room = point + target.scale
    kept = room.clip(0, MAX_DIGITS + 1)
    units = _concat("0", _beginnings(digits, kept), pc.binary_repeat("0", pa.array((kept - length).clip(min=0))))
    units = units.cast(_WIDE)
    if rounds:
        is_up = matches(_beginnings(digits, kept + 1), "[5-9]$") & (length > room) & (room >= 0)
        units = pc.add(units, pa.array(is_up.astype(np.int8)).cast(pa.decimal256(3, 0)))
    bits = INTEGER_BITS.get(target.name)
    most = (2 ** (bits - 1) - 1, 2 ** (bits - 1)) if bits else (10**target.precision - 1,) * 2
    limits = pa.array(list(map(str, most))).cast(_WIDE).take(is_negative.astype(np.int8))
    is_beyond = pc.greater(units, limits).to_numpy(zero_copy_only=False)
    values = _concat(sign, units.cast(pa.string()), f"E-{target.scale}" if target.scale else "")
    return values, {Loss.UNREADABLE: ~is_number, Loss.RANGE: is_beyond, Loss.PRECISION: length > room}


def _digits(text: pa.Array, notation: Notation) -> tuple[_Mask, _Mask, pa.Array, NDArray[np.int64]]:
    """A number is 0.`digits` times ten to the power of `point`. The digits have no zero at either end."""
    is_per_cent = np.zeros(len(text), bool)
    for before, after in notation.affixes:
        if "%" in before + after:
            is_per_cent = matches(text, "%")
        text = pc.replace_substring_regex(text, rf"^([-+−(]?){re.escape(before)}\p{{Zs}}*", r"\1")
        text = pc.replace_substring_regex(text, rf"\p{{Zs}}*{re.escape(after)}(\)?)$", r"\1", max_replacements=1)
    text = pc.replace_substring_regex(text, r"^\(([\d.,].*)\)$|^([\d.,].*)-$", r"-\1\2")  # as accountants write it
    group = f"[{re.escape(notation.groups)}]"
    grouped = rf"|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}" if notation.groups else ""
    regex = (
        rf"^(?P<sign>[-+−]?)(?P<whole>\d*{grouped})(?:{re.escape(notation.decimal_mark)}(?P<fraction>\d*))?"
        r"(?:[eE]\+?(?P<exponent>-?\d{1,4}))?$"
    )
    sign, whole, fraction, exponent = (part.fill_null("") for part in pc.extract_regex(text, regex).flatten())
    written = _concat(pc.replace_substring_regex(whole, r"\D", "") if grouped else whole, fraction)
    digits = pc.ascii_ltrim(written, "0")
    point = pc.binary_length(digits).to_numpy() - pc.binary_length(fraction).to_numpy() - 2 * is_per_cent
    point = point + pc.ascii_lpad(exponent, 1, "0").cast(pa.int64()).to_numpy()
    digits = pc.ascii_rtrim(digits, "0")
    is_zero = pc.binary_length(digits).to_numpy() == 0
    return pc.binary_length(written).to_numpy() > 0, matches(sign, "[-−]") & ~is_zero, digits, point * ~is_zero


def _beginnings(digits: pa.Array, lengths: NDArray[np.int64]) -> pa.Array:
    """Arrow slices all values alike, so each length has its turn."""
    cut = digits
    for length in np.unique(lengths[lengths < pc.binary_length(digits).to_numpy()]).tolist():
        cut = _either(lengths == length, pc.utf8_slice_codeunits(digits, 0, length), cut)
    return cut


def _either(flags: _Mask, one: Any, other: Any) -> pa.Array:
    return pc.if_else(pa.array(flags), one, other)


def _concat(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
