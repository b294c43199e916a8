"""Where pyarrow's values are Spark's, and the one Arrow type in which each Spark type goes on."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.sources.direct.files import DirectReadUnsupported, FileColumn

_BYTES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")
_ARROW_TYPES = {
    "boolean": ("bool",),
    "byte": ("int8",),
    "short": ("int16", "uint8"),
    "integer": ("int32", "uint16"),
    "long": ("int64", "uint32"),
    "float": ("float",),
    "double": ("double",),
    "date": ("date32[day]",),
    "string": _BYTES,
    "binary": _BYTES,
}
_SENT_TYPES = {
    "boolean": pa.bool_(),
    **dict.fromkeys(("float", "double"), pa.float64()),
    "date": pa.date32(),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), pa.timestamp("us")),
    "string": pa.large_binary(),
}
_PLAINLY_WRITTEN = ("boolean", "byte", "short", "integer", "long", "date")

# Before these days the calendars differ. Spark then converts or refuses, by the file's writer and by its settings.
_FIRST_DATE, _FIRST_TIMESTAMP = ((day - date(1970, 1, 1)).days for day in (date(1582, 10, 15), date(1900, 1, 1)))
_YEAR_1 = (date.min - date(1970, 1, 1)).days


@cache
def sent_type(spark_type: str) -> pa.DataType:
    if spark_type.startswith("decimal"):
        return pa.decimal128(*map(int, re.findall(r"\d+", spark_type)))
    return _SENT_TYPES.get(spark_type, pa.int64())


def check_type(column: FileColumn, found: pa.DataType, physical_type: str) -> None:
    """What Spark makes of a file's type that is not the table's differs between its versions."""
    found = found.value_type if pa.types.is_dictionary(found) else found
    if pa.types.is_timestamp(found):
        is_zoned = found.tz or physical_type == "INT96"
        fits = found.unit != "ns" and (column.type == "timestamp" or (column.type == "timestamp_ntz" and not is_zoned))
    elif pa.types.is_decimal(found):
        fits = column.type == f"decimal({found.precision},{found.scale})"
    else:
        fits = str(found) in _ARROW_TYPES.get(column.type, ())
    if not fits:
        raise DirectReadUnsupported(f"a file has the column {column.name!r} as {found}, and the table as {column.type}")


def to_sent_type(values: pa.Array, column: FileColumn, may_be_coded: bool) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        dictionary = to_sent_type(values.dictionary, column, False)
        if may_be_coded and column.type == "string":
            return pa.DictionaryArray.from_arrays(values.indices.cast(pa.int32()), dictionary)
        return dictionary.take(values.indices)
    if column.type == "binary":
        values = pc.binary_length(values.cast(pa.large_binary()))
    return values if values.type == (wanted := sent_type(column.type)) else values.cast(wanted)


def check_writer(footer: pq.FileMetaData, has_int96: bool) -> None:
    """Some writers give a time before 1970 negative nanoseconds, which pyarrow reads as 584 years more."""
    if has_int96 and not (footer.created_by or "").startswith("parquet-mr"):
        raise DirectReadUnsupported("a file has INT96 timestamps from another writer than Spark's")


def check_calendar(values: pa.Array, writer: Mapping[bytes, bytes]) -> None:
    """`writer` is the file's metadata. Only a recent Spark says there that it wrote the Gregorian calendar."""
    if values.type == pa.date32():
        least, first = pc.min(values.view(pa.int32())).as_py(), _FIRST_DATE
    elif pa.types.is_timestamp(values.type):
        micros = pc.min(values.view(pa.int64())).as_py()
        least, first = micros and micros // MICROS_PER_DAY, _FIRST_TIMESTAMP
    else:
        return
    if least is not None and least < (_YEAR_1 - 1 if _is_gregorian(writer) else first):
        raise DirectReadUnsupported(
            "a file has dates before 1582 or times before 1900, which may be of an older calendar"
        )


def _is_gregorian(writer: Mapping[bytes, bytes]) -> bool:
    version = tuple(map(int, re.findall(rb"\d+", writer.get(b"org.apache.spark.version", b""))[:2]))
    return version >= (3, 1) and not any(key.startswith(b"org.apache.spark.legacy") for key in writer)


def partition_value(partition: Mapping[str, str | None], column: FileColumn) -> pa.Scalar:
    """Only of a text that has one reading, whatever the time zone and the version of Spark."""
    if (text := partition.get(column.name, "")) is None:
        return pa.scalar(None, sent_type(column.type))
    if text and column.type == "string":
        return pa.scalar(text.encode(), sent_type(column.type))
    if column.type in _PLAINLY_WRITTEN and re.fullmatch(r"true|false|-?\d+|\d{4}-\d\d-\d\d", text, re.ASCII):
        # Through the column's own width, which refuses a number that does not fit it.
        width = _ARROW_TYPES[column.type][0]
        return pa.array([text]).cast(pa.type_for_alias(width)).cast(sent_type(column.type))[0]
    raise DirectReadUnsupported(f"the partition column {column.name!r} is not plain text, a whole number or a date")
