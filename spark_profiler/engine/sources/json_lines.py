"""JSON through Spark's reader, with a check for what that reader loses without a word.

It takes the first value of a line and ignores the rest, and of keys that differ only in letter case it
reads one. It also infers a number for a field that is sometimes "", and then fails on that.
"""

import json
from collections.abc import Iterator

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.withholding import quotable
from spark_profiler.model.errors import SourceError

_KEY = r'"([^"\\]+)"\s*:'
_LONG_LINE = 1_000_000


def configure(
    spark: SparkSession, reader: DataFrameReader, paths: list[str], first_file: str, name: str
) -> DataFrameReader:
    """The reader, set up for these files and with their schema."""
    is_document = _spans_lines(spark, first_file)
    reader = reader.format("json").options(mode="FAILFAST", multiLine=is_document)
    schema = reader.load(paths).schema
    if not schema.fields:
        raise SourceError(f"{name} holds no JSON objects with fields; check the file.")
    keys = sorted({field.name for field in _fields(schema)})
    text_keys = {field.name for field in _fields(schema) if isinstance(field.dataType, T.StringType)}
    faults = _survey(spark.read.text(paths, wholetext=is_document), keys)
    if faults["crowded"]:
        raise SourceError(
            f"{name} is not one JSON object per line (see the line {quotable(repr(faults['crowded']))}); mend it."
        )
    if other := faults["other_case"]:
        (known, *_) = (key for key in keys if key.lower() == other.lower())
        raise SourceError(
            f"{name} has both the keys {known!r} and {other!r}; mend one, or start Spark with"
            " --conf spark.sql.caseSensitive=true to profile them apart."
        )
    return reader.schema(_as_text(schema, set(faults["with_empty"]) - text_keys))  # type: ignore[arg-type]


def _without_mark(text: Column) -> Column:
    return F.regexp_replace(text, r"^[\s\x{FEFF}]+", "")


def _spans_lines(spark: SparkSession, file: str) -> bool:
    """Whether the file is one value over several lines, such as an indented array."""
    line = F.substring(_without_mark(F.col("value")), 1, _LONG_LINE).alias("line")
    for (first,) in spark.read.text(file).select(line).where("line != ''").head(1):
        try:
            json.loads(first)
        except (ValueError, RecursionError):
            return len(first) < _LONG_LINE
    return False


def _survey(lines: DataFrame, keys: list[str]) -> T.Row:
    line, known = _without_mark(F.col("value")), F.lit(keys)
    # In brackets, a line with exactly one value is an array of one.
    values = F.from_json(F.concat(F.lit("["), line, F.lit("]")), "array<string>")
    is_crowded = (line != "") & ~F.array_size(values).eqNullSafe(1)
    unknown = F.array_except(F.regexp_extract_all(line, F.lit(_KEY)), known)
    other_case = F.filter(unknown, lambda key: F.array_contains(F.lit([k.lower() for k in keys]), F.lower(key)))
    with_empty = F.array_intersect(F.regexp_extract_all(line, F.lit(_KEY + r'\s*""')), known)
    (faults,) = (
        lines.select(
            F.when(is_crowded, F.substring(line, 1, 60)).alias("crowded"),
            F.array_min(other_case).alias("other_case"),
            F.explode_outer(with_empty).alias("with_empty"),
        )
        .agg(
            F.min("crowded").alias("crowded"),
            F.min("other_case").alias("other_case"),
            F.collect_set("with_empty").alias("with_empty"),
        )
        .collect()
    )
    return faults


def _fields(data_type: T.DataType) -> Iterator[T.StructField]:
    if isinstance(data_type, T.ArrayType):
        yield from _fields(data_type.elementType)
    elif isinstance(data_type, T.StructType):
        for field in data_type.fields:
            yield field
            yield from _fields(field.dataType)


def _as_text(data_type: T.DataType, keys: set[str]) -> T.DataType:
    if isinstance(data_type, T.ArrayType):
        return T.ArrayType(_as_text(data_type.elementType, keys))
    if isinstance(data_type, T.StructType):
        types = (T.StringType() if field.name in keys else _as_text(field.dataType, keys) for field in data_type.fields)
        return T.StructType(list(map(T.StructField, data_type.names, types)))
    return data_type
