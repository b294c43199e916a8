"""Parquet's types as Spark's.

Spark refuses a whole file for one column of a type that it lacks. Given a schema, it does read that column's stored
integers or bytes, and an expression then makes of them a value that loses nothing.
"""

import json
import re
from enum import Enum
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.model.columns import ELEMENT, MAP_KEY, MAP_VALUE

FieldPath = tuple[str, ...]
"""The steps to a column or to a part of one. Names are in lower case, since files may spell them differently."""

_PER_SECOND = {"milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_ARROW_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_PHYSICAL_TYPES = {
    "BOOLEAN": T.BooleanType(),
    "INT32": T.IntegerType(),
    "INT64": T.LongType(),
    "INT96": T.TimestampType(),
    "FLOAT": T.FloatType(),
    "DOUBLE": T.DoubleType(),
}
_BARE_NUMBERS = ("BOOLEAN", "INT32", "INT64", "FLOAT", "DOUBLE")
_CERTAIN_LOGICAL_TYPES = ("STRING", "DATE", "DECIMAL", "INT", "TIMESTAMP")
_INTEGERS = {8: T.ByteType(), 16: T.ShortType(), 32: T.IntegerType(), 64: T.LongType(), 128: T.DecimalType(20, 0)}
_LIMB_DIGITS, _LIMBS = 30, 3  # A limb times 256 still fits a decimal, and three hold Arrow's 76 digits.


class Meaning(Enum):
    """What stored integers or bytes stand for. The values go into notes."""

    NANOSECONDS = "nanosecond timestamps, read as timestamps since none is finer than a microsecond"
    FINE_NANOSECONDS = "nanosecond timestamps, read as text since Spark's end at the microsecond"
    TIME = "times of day, read as text"
    UUID = "UUIDs, read as text"
    INTERVAL = "intervals, read as text in the form P1M2DT3.5S"
    HALF_FLOAT = "16-bit floats, read as floats"
    WIDE_DECIMAL = "decimals of more than 38 digits, read as text"
    DURATION = "durations, read as whole {unit}"


class ForeignType(NamedTuple):
    """A type that Spark does not have."""

    meaning: Meaning
    unit: str = ""
    is_utc: bool = False
    scale: int = 0

    def __str__(self) -> str:
        return self.meaning.value.format(unit=self.unit)

    @property
    def spark_type(self) -> T.DataType:
        """The type of `convert`'s result."""
        if self.meaning is Meaning.NANOSECONDS:
            return T.TimestampType() if self.is_utc else T.TimestampNTZType()
        return {Meaning.HALF_FLOAT: T.FloatType(), Meaning.DURATION: T.LongType()}.get(self.meaning, T.StringType())

    def convert(self, stored: Column) -> Column:
        """The value of what is stored."""
        zone = F.lit("Z" if self.is_utc else "")
        match self.meaning:
            case Meaning.NANOSECONDS:
                micros = _floor_divided(stored, 1000)
                value = F.timestamp_micros(micros) if self.is_utc else _wall_clock(micros)
            case Meaning.FINE_NANOSECONDS:
                seconds = _wall_clock(_floor_divided(stored, 10**9) * 10**6).cast("string")
                value = F.concat(seconds, F.format_string(".%09d", F.pmod(stored, F.lit(10**9))), zone)
            case Meaning.TIME:
                value = F.concat(_time_text(stored.cast("long"), _PER_SECOND[self.unit]), zone)
            case Meaning.UUID:
                value = F.regexp_replace(F.lower(F.hex(stored)), "(.{8})(.{4})(.{4})(.{4})(.+)", "$1-$2-$3-$4-$5")
            case Meaning.INTERVAL:
                months, days, millis = (_little_endian(stored, start, 4) for start in (1, 5, 9))
                whole = F.format_string("P%dM%dDT%d", months, days, _floor_divided(millis, 1000))
                value = F.concat(whole, _fraction(millis, 1000), F.lit("S"))
            case Meaning.HALF_FLOAT:
                value = _half_float(_little_endian(stored, 1, 2))
            case Meaning.WIDE_DECIMAL:
                value = _decimal_text(stored, self.scale)
            case Meaning.DURATION:
                value = stored
        return F.when(stored.isNotNull(), value)


class FileSchema(NamedTuple):
    """The schema with which Spark can read a file, and the columns that it then shows as they are stored."""

    stored: T.StructType
    foreign: dict[FieldPath, ForeignType]


def schema_of(stored: pq.ParquetSchema) -> FileSchema:
    """Arrow tells how the columns nest. Their own types come from Parquet, whose leaves are in the same order."""
    leaves = map(stored.column, range(len(stored)))
    foreign: dict[FieldPath, ForeignType] = {}

    def struct_of(fields: pa.Schema | pa.StructType, path: FieldPath) -> T.StructType:
        return T.StructType([T.StructField(one.name, type_of(one.type, (*path, one.name.lower()))) for one in fields])

    def type_of(shown: pa.DataType, path: FieldPath) -> T.DataType:
        if isinstance(shown, pa.BaseExtensionType):
            shown = shown.storage_type
        if pa.types.is_struct(shown):
            return struct_of(shown, path)
        if pa.types.is_map(shown):
            return T.MapType(type_of(shown.key_type, (*path, MAP_KEY)), type_of(shown.item_type, (*path, MAP_VALUE)))
        if shown.num_fields:
            return T.ArrayType(type_of(shown.value_type, (*path, ELEMENT)))
        leaf = next(leaves)
        logical = json.loads(leaf.logical_type.to_json())
        physical = _PHYSICAL_TYPES.get(leaf.physical_type, T.BinaryType())
        if found := _foreign_type(logical, shown):
            foreign[path] = found
            return physical
        return _spark_type(logical) or physical

    return FileSchema(struct_of(stored.to_arrow_schema(), ()), foreign)


def certain_schema(stored: pq.ParquetSchema, noted: bytes | None, infers_ntz: bool) -> T.StructType | None:
    """The schema that every Spark infers, or None if a version or a setting may have a say.

    `noted` is the schema that Spark put in a file that it wrote. It then goes by that alone.
    """
    schema, foreign = schema_of(stored)
    if foreign:
        return None
    if noted is not None:
        return schema if _says_no_more(noted, schema) else None
    if len(stored) != len(schema):
        return None
    for leaf, field in zip(map(stored.column, range(len(stored))), schema, strict=True):
        is_flat = leaf.path == leaf.name and not leaf.max_repetition_level
        is_bare_number = leaf.logical_type.type == "NONE" and leaf.physical_type in _BARE_NUMBERS
        if not (is_flat and (is_bare_number or leaf.logical_type.type in _CERTAIN_LOGICAL_TYPES)):
            return None
        if isinstance(field.dataType, T.TimestampNTZType) and not infers_ntz:
            return None
    return schema


def _says_no_more(noted: bytes, schema: T.StructType) -> bool:
    """Whether Spark's note has just these names and types. Spark reads every column of a file as nullable."""
    nullable = re.sub(rb'"(nullable|containsNull|valueContainsNull)":false', rb'"\1":true', noted)
    try:
        return json.loads(nullable) == schema.jsonValue()
    except ValueError:
        return False


def _foreign_type(logical: dict[str, Any], shown: pa.DataType) -> ForeignType | None:
    name, unit, is_utc = logical["Type"], logical.get("timeUnit", ""), logical.get("isAdjustedToUTC", False)
    if pa.types.is_duration(shown):
        return ForeignType(Meaning.DURATION, _ARROW_UNITS[shown.unit])
    if name == "Timestamp" and unit == "nanoseconds":
        return ForeignType(Meaning.NANOSECONDS, is_utc=is_utc)
    if name == "Time":
        # Writers set the flag for UTC on any time, for the sake of old readers, so it says nothing.
        return ForeignType(Meaning.TIME, unit)
    if name == "Decimal" and logical["precision"] > 38:
        return ForeignType(Meaning.WIDE_DECIMAL, scale=logical["scale"])
    meaning = {"UUID": Meaning.UUID, "Interval": Meaning.INTERVAL, "Float16": Meaning.HALF_FLOAT}.get(name)
    return ForeignType(meaning) if meaning else None


def _spark_type(logical: dict[str, Any]) -> T.DataType | None:
    """As Spark infers it, or None where the physical type decides."""
    match logical["Type"]:
        case "String" | "Enum" | "JSON":
            return T.StringType()
        case "Date":
            return T.DateType()
        case "Decimal":
            return T.DecimalType(logical["precision"], logical["scale"])
        case "Int":
            return _INTEGERS[logical["bitWidth"] * (1 if logical["isSigned"] else 2)]
        case "Timestamp":
            return T.TimestampType() if logical["isAdjustedToUTC"] else T.TimestampNTZType()
    return None


def _floor_divided(number: Column, divisor: int) -> Column:
    """Spark's `/` would go through a double, and its `div` rounds towards zero."""
    return F.call_function("div", number, F.lit(divisor)) - (number % divisor < 0).cast("long")


def _wall_clock(micros: Column) -> Column:
    """A timestamp without a zone, made in a way that the session's zone has no part in."""
    return F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'") + F.expr("INTERVAL '0.000001' SECOND") * micros


def _time_text(ticks: Column, per_second: int) -> Column:
    seconds = _floor_divided(ticks, per_second)
    clock = F.format_string(
        "%02d:%02d:%02d", _floor_divided(seconds, 3600), _floor_divided(seconds, 60) % 60, seconds % 60
    )
    return F.concat(clock, _fraction(ticks, per_second))


def _fraction(ticks: Column, per_second: int) -> Column:
    """Without its last zeros, so that one time has one text in every unit."""
    digits = F.format_string(f".%0{len(str(per_second)) - 1}d", ticks % per_second)
    return F.regexp_replace(digits, r"\.?0*$", "")


def _byte(stored: Column, position: Column) -> Column:
    return F.conv(F.hex(stored.substr(position, F.lit(1))), 16, 10).cast("long")


def _little_endian(stored: Column, start: int, length: int) -> Column:
    return sum((_byte(stored, F.lit(start + place)) * 256**place for place in range(length)), F.lit(0))


def _half_float(bits: Column) -> Column:
    """IEEE 754's binary16 has a sign, five bits of exponent and ten of fraction."""
    exponent, fraction = F.shiftright(bits, 10) % 32, bits % 1024
    size = (
        F.when(exponent == 31, F.when(fraction == 0, float("inf")).otherwise(float("nan")))
        .when(exponent == 0, fraction * 2.0**-24)
        .otherwise((fraction + 1024) * F.pow(2.0, exponent - 25))
    )
    return F.when(bits >= 1 << 15, -size).otherwise(size).cast("float")


def _decimal_text(stored: Column, scale: int) -> Column:
    """The bytes are a big-endian two's complement, which is worked into limbs of 30 digits, the lowest first."""
    base, limb_type = F.lit(str(10**_LIMB_DIGITS)).cast("decimal(38,0)"), "decimal(38,0)"
    is_negative = _byte(stored, F.lit(1)) >= 128

    def with_byte(limbs: Column, position: Column) -> Column:
        byte, is_last = _byte(stored, position), position == F.length(stored)
        carry, shifted = F.when(is_negative, 255 - byte + is_last.cast("long")).otherwise(byte), []
        for place in range(_LIMBS):
            total = limbs[place] * 256 + carry
            shifted.append((total % base).cast(limb_type))
            carry = F.call_function("div", total, base)
        return F.array(*shifted)

    def digits_of(limbs: Column) -> Column:
        return F.concat(*(F.lpad(limbs[place].cast("string"), _LIMB_DIGITS, "0") for place in reversed(range(_LIMBS))))

    zero = F.array_repeat(F.lit(0), _LIMBS).cast(T.ArrayType(T.DecimalType(38, 0)))
    digits = F.aggregate(F.sequence(F.lit(1), F.length(stored)), zero, with_byte, digits_of)
    number = F.regexp_replace(digits, rf"^0*(\d+)(\d{{{scale}}})$", "$1.$2" if scale else "$1")
    return F.concat(F.when(is_negative, "-").otherwise(""), number)
