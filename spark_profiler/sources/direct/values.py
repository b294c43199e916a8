"""Where pyarrow's values are Spark's, and the one Arrow type in which each Spark type goes on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.model.columns import MAP_VALUE
from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.sources.direct.refusals import UnsupportedColumns
from spark_profiler.sources.direct.schema import FileColumn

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
_SMALL_DICTIONARY, _REPEATS = 2000, 2
_NESTED_TYPES = {"struct": pa.StructType, "array": (pa.ListType, pa.LargeListType), "map": pa.MapType}

# Before these days the calendars differ. Spark then converts or refuses, by the file's writer and by its settings.
_FIRST_DATE, _FIRST_TIMESTAMP = ((day - date(1970, 1, 1)).days for day in (date(1582, 10, 15), date(1900, 1, 1)))
_YEAR_1 = (date.min - date(1970, 1, 1)).days


@cache
def sent_type(spark_type: str) -> pa.DataType:
    if spark_type.startswith("decimal"):
        return pa.decimal128(*map(int, re.findall(r"\d+", spark_type)))
    return _SENT_TYPES.get(spark_type, pa.int64())


def is_same_type(spark_type: str, found: pa.DataType, physical_type: str) -> bool:
    """What Spark makes of a file's type that is not the table's differs between its versions."""
    found = found.value_type if pa.types.is_dictionary(found) else found
    if spark_type in _NESTED_TYPES:
        return isinstance(found, _NESTED_TYPES[spark_type]) and pa.types.is_map(found) == (spark_type == "map")
    if pa.types.is_timestamp(found):
        is_zoned = found.tz or physical_type == "INT96"
        return found.unit != "ns" and (spark_type == "timestamp" or (spark_type == "timestamp_ntz" and not is_zoned))
    if pa.types.is_decimal(found):
        return spark_type == f"decimal({found.precision},{found.scale})"
    return str(found) in _ARROW_TYPES.get(spark_type, ())


def column_values(batch: pa.RecordBatch, column: FileColumn, names: Sequence[str], may_be_coded: bool) -> pa.Array:
    """Return a column's values in the form in which Spark sends them, with one entry for each row.

    What lies inside arrays or maps stays in lists. An array, a map or a binary value comes as its size, and a struct
    as 1. `names` lead to the column in the batch, and end early where the batch lacks a field.
    """
    if not names:
        return _nulls(batch.num_rows, column, column.depth)
    steps = column.lineage[1:]

    def descend(values: pa.Array, level: int) -> pa.Array:
        if level == len(steps):
            return _to_sent_type(values, column.type, may_be_coded)
        if level + 1 == len(names):
            return _nulls(len(values), column, column.depth - steps[level].depth)
        if pa.types.is_struct(values.type):  # This also makes the field NULL where the struct is.
            return descend(pc.struct_field(values, [values.type.get_field_index(names[level + 1])]), level + 1)
        items = values.values
        if pa.types.is_map(values.type):
            items = items.field(1 if steps[level].name == MAP_VALUE else 0)
        return pa.LargeListArray.from_arrays(values.offsets.cast(pa.int64()), descend(items, level + 1))

    return descend(batch.column(names[0]), 0)


def _nulls(count: int, column: FileColumn, depth: int) -> pa.Array:
    kind = sent_type(column.type)
    for _ in range(depth):
        kind = pa.large_list(kind)
    return pa.nulls(count, kind)


def _to_sent_type(values: pa.Array, spark_type: str, may_be_coded: bool) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        dictionary = _to_sent_type(values.dictionary, spark_type, False)
        if may_be_coded and spark_type == "string" and _gains_from_codes(dictionary, values.indices):
            return pa.DictionaryArray.from_arrays(values.indices.cast(pa.int32()), dictionary)
        return dictionary.take(values.indices)
    if spark_type in _NESTED_TYPES:
        sizes = np.ones(len(values), np.int64) if spark_type == "struct" else np.diff(values.offsets.to_numpy())
        values = pa.array(sizes, mask=values.is_null().to_numpy(zero_copy_only=False) if values.null_count else None)
    elif spark_type == "binary":
        values = pc.binary_length(values.cast(pa.large_binary()))
    return values if values.type == (wanted := sent_type(spark_type)) else values.cast(wanted)


def _gains_from_codes(dictionary: pa.Array, codes: pa.Array) -> bool:
    """Texts that hardly repeat are better spelled out, since joining batches would hash all their dictionaries."""
    if len(dictionary) <= _SMALL_DICTIONARY or len(codes) > _REPEATS * len(dictionary):
        return True
    return (pc.sum(pc.binary_length(dictionary).take(codes)).as_py() or 0) > _REPEATS * dictionary.nbytes


def leaf_values(values: pa.Array) -> Iterator[pa.Array]:
    """Yield the values of each plain field, out of any structs, lists and maps."""
    if isinstance(values, pa.ExtensionArray):
        yield from leaf_values(values.storage)
    elif pa.types.is_struct(values.type):
        for field in values.flatten():
            yield from leaf_values(field)
    elif values.type.num_fields:
        yield from leaf_values(values.values)
    else:
        yield values


def has_old_dates(values: pa.Array, spark_type: str, writer: Mapping[bytes, bytes]) -> bool:
    """Whether Spark might shift or refuse some of these dates or timestamps."""
    (leaf,) = leaf_values(values)
    least = pc.min(leaf.view(pa.int32() if spark_type == "date" else pa.int64())).as_py()
    return least is not None and least < earliest_safe(spark_type, writer)


def earliest_safe(spark_type: str, writer: Mapping[bytes, bytes]) -> int:
    """Return the first day, or microsecond, that surely means the same to Spark.

    `writer` is the file's metadata. Only a recent Spark says there that it wrote the Gregorian calendar.
    """
    if spark_type == "date":
        return _YEAR_1 - 1 if _is_gregorian(writer) else _FIRST_DATE
    return (_YEAR_1 - 1 if _is_gregorian(writer) else _FIRST_TIMESTAMP) * MICROS_PER_DAY


def _is_gregorian(writer: Mapping[bytes, bytes]) -> bool:
    version = tuple(map(int, re.findall(rb"\d+", writer.get(b"org.apache.spark.version", b""))[:2]))
    return version >= (3, 1) and not any(key.startswith(b"org.apache.spark.legacy") for key in writer)


def partition_value(partition: Mapping[str, str | None], column: FileColumn) -> pa.Scalar:
    """Only of a text that has one reading, whatever the time zone and the version of Spark."""
    if (text := partition.get(column.name, "")) is None:
        return pa.scalar(None, sent_type(column.type))
    if text and column.type == "string":
        return pa.scalar(text.encode(), sent_type(column.type))
    if column.type != "string" and re.fullmatch(r"true|false|-?\d+|\d{4}-\d\d-\d\d", text, re.ASCII):
        # Through the column's own width, which refuses a number that does not fit it.
        width = _ARROW_TYPES[column.type][0]
        return pa.array([text]).cast(pa.type_for_alias(width)).cast(sent_type(column.type))[0]
    raise UnsupportedColumns({column: "has a partition value that is not plain text, a whole number or a date"})
