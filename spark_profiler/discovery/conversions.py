"""The commonest conversions of `lossless_cast_sql`, for values that did not come through Spark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.discovery.operands import Operand
from spark_profiler.engine.arrays import as_mask
from spark_profiler.engine.casts import INTEGER, TEXT
from spark_profiler.model.columns import ColumnType, Kind

_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_INT64_DIGITS = 18
_CANONICAL_INTEGER = r"\A(0|-?[1-9][0-9]{0,18})\z"


def can_convert(own: ColumnType, form: ColumnType) -> bool:
    """Whether `convert` can do it. Of a binary value, the direct route gives only the size."""
    if own == form:
        return True
    if own.kind is Kind.DECIMAL:
        return form == INTEGER and (own.precision <= _INT64_DIGITS or not own.scale)
    if own.kind is Kind.FLOAT:
        return form == INTEGER
    return own.kind in (Kind.INTEGER, Kind.TEXT) and (form == TEXT or form.kind is Kind.INTEGER)


def convert(values: pa.Array, own: ColumnType, operand: Operand) -> pa.Array:
    """Return values of the type `own` in the operand's form. Those that it cannot hold exactly become NULL."""
    if own == operand.form:
        return values
    if operand.form == TEXT:
        return values.cast(pa.large_string()) if own.kind is Kind.INTEGER else values
    match own.kind:
        case Kind.TEXT:
            values = _integers_of_texts(values.cast(pa.large_binary()), "trailing_spaces" in operand.ignore)
        case Kind.DECIMAL:
            values = _integers_of_decimals(values, own.scale)
        case Kind.FLOAT:
            values = _integers_of_floats(values.cast(pa.float64()))
    values, limit = values.cast(pa.int64()), 1 << _BITS[operand.form.name] - 1
    return pc.if_else(pc.and_(pc.greater_equal(values, -limit), pc.less_equal(values, limit - 1)), values, None)


def _integers_of_texts(values: pa.Array, trims: bool) -> pa.Array:
    """Only an integer's own text counts, since 007 and 7 must stay different."""
    if trims:
        values = pc.ascii_rtrim(values.view(pa.large_string()), " ").view(pa.large_binary())
    digits = pc.if_else(pc.match_substring_regex(values, _CANONICAL_INTEGER), values, None).view(pa.large_string())
    if (pc.max(pc.binary_length(digits)).as_py() or 0) <= _INT64_DIGITS:
        return digits.cast(pa.int64())
    return _integers_of_decimals(digits.cast(pa.decimal128(_INT64_DIGITS + 1)), 0)


def _integers_of_decimals(values: pa.Array, scale: int) -> pa.Array:
    if values.type == pa.int64():  # Spark sends short decimals as their unscaled values.
        unscaled, is_lost = values.fill_null(0).to_numpy(), np.zeros(len(values), bool)
    else:
        words = np.frombuffer(values.buffers()[1], np.int64, 2 * len(values), 16 * values.offset)
        unscaled, is_lost = words[::2], words[1::2] != words[::2] >> 63
    whole, fraction = np.divmod(unscaled, 10**scale)
    return pa.array(whole, mask=as_mask(values.is_null()) | is_lost | (fraction != 0))


def _integers_of_floats(values: pa.Array) -> pa.Array:
    floats = values.to_numpy(zero_copy_only=False)  # NULL becomes NaN, which fails each test.
    is_whole = (floats == np.floor(floats)) & (floats >= -(2.0**63)) & (floats < 2.0**63)
    return pa.array(np.where(is_whole, floats, 0).astype(np.int64), mask=~is_whole)
