"""The bounds of a column's values, from a file's partition, from Delta's statistics and from a row group's footer."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from spark_profiler.model.durations import to_micros
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported
from spark_profiler.sources.direct.filters.conditions import Bounds, RowFilter, to_keys
from spark_profiler.sources.direct.schema import FileColumn
from spark_profiler.sources.direct.values import earliest_safe, partition_value

ALL_NULL = Bounds(may_have_values=False)

_EPOCH = date(1970, 1, 1)
_WHOLE_NUMBERS = ("byte", "short", "integer", "long")
# Delta cuts a long text short, and ends a maximum with one of these. The first also stands for invalid bytes.
_CUT = re.compile("[\ufffd\x7f\U0010ffff].*", re.DOTALL)


class _DeltaStatistics(Struct, rename="camel"):
    min_values: dict[str, Any] | None = None
    max_values: dict[str, Any] | None = None


def may_have_rows(file: DataFile, condition: RowFilter) -> bool:
    """Whether a row of the file could pass, as far as can be told without opening it."""
    statistics = _DeltaStatistics()
    with suppress(msgspec.MsgspecError):
        statistics = msgspec.json.decode(file.stats or "{}", type=_DeltaStatistics)
    return condition.may_pass(partial(_file_bounds, file, statistics))


def _file_bounds(file: DataFile, statistics: _DeltaStatistics, column: FileColumn) -> Bounds:
    if column.is_partition:
        return partition_bounds(file.partition.get(column.name, ""), column)
    least: Any = statistics.min_values
    most: Any = statistics.max_values
    for part in column.lineage:
        least, most = (values.get(part.name) if isinstance(values, dict) else None for values in (least, most))
    with suppress(ValueError, TypeError):
        return _delta_bounds(least, most, column.type)
    return Bounds()


@lru_cache(maxsize=1 << 14)
def partition_bounds(text: str | None, column: FileColumn) -> Bounds:
    if text is None:
        return ALL_NULL
    try:
        key = to_keys(pa.repeat(partition_value({column.name: text}, column), 1))[0].as_py()
    except (DirectReadUnsupported, ValueError):  # The task that reads the file will report it.
        return Bounds()
    return Bounds(key, key, may_have_nulls=False)


def _delta_bounds(least: object, most: object, spark_type: str) -> Bounds:
    """Decimals and floats have none, since some writers round the first and overlook a NaN among the second."""
    if spark_type in _WHOLE_NUMBERS and isinstance(least, int) and isinstance(most, int):
        return Bounds(least, most)
    if not (isinstance(least, str) and isinstance(most, str)):
        return Bounds()
    if spark_type == "string":
        return Bounds(_CUT.sub("", least).encode(), _CUT.sub("", most).encode() + b"\xff")
    if spark_type == "date":
        low, high = ((date.fromisoformat(text) - _EPOCH).days for text in (least, most))
    elif spark_type == "timestamp":
        low, high = (to_micros(datetime.fromisoformat(text)) for text in (least, most))
        # They are cut to milliseconds, and an old time zone's offset is cut to minutes.
        low, high = low - 60_000_000, high + 60_000_000
    else:
        return Bounds()
    return Bounds(low, high) if low >= earliest_safe(spark_type, {}) else Bounds()


def chunk_bounds(
    chunk: pq.ColumnChunkMetaData, stored_type: pa.DataType, column: FileColumn, writer: Mapping[bytes, bytes]
) -> Bounds:
    """Floats have no bounds here either. pyarrow gives none where it knows that the writer got their order wrong."""
    statistics = chunk.statistics
    if statistics is None:
        return Bounds()
    bounds = Bounds()
    if statistics.has_null_count:
        bounds = Bounds(None, None, statistics.null_count > 0, statistics.null_count < chunk.num_values)
    stored_type = stored_type.value_type if pa.types.is_dictionary(stored_type) else stored_type
    is_unordered = column.type in ("float", "double", "binary") or pa.types.is_unsigned_integer(stored_type)
    if is_unordered or not statistics.has_min_max or chunk.physical_type == "INT96":
        return bounds
    least, most = (_stored_key(raw, stored_type) for raw in (statistics.min_raw, statistics.max_raw))
    if pa.types.is_temporal(stored_type) and least < earliest_safe(column.type, writer):
        return bounds
    return bounds._replace(least=least, most=most)


def _stored_key(raw: Any, stored_type: pa.DataType) -> Any:
    if pa.types.is_decimal(stored_type):
        units = int.from_bytes(raw, "big", signed=True) if isinstance(raw, bytes) else raw
        return Decimal(f"{units}e-{stored_type.scale}")
    return raw * 1000 if pa.types.is_timestamp(stored_type) and stored_type.unit == "ms" else raw
