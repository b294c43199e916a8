"""Looking up and correcting the nested fields of a schema that Spark inferred from JSON."""

from collections.abc import Iterable, Iterator

from pyspark.sql import types as T

from spark_profiler.sources.json.values import FieldPath, KnownKeys


def innermost(data_type: T.DataType) -> T.DataType:
    return innermost(data_type.elementType) if isinstance(data_type, T.ArrayType) else data_type


def all_fields(data_type: T.DataType) -> Iterator[T.StructField]:
    if isinstance(struct := innermost(data_type), T.StructType):
        for field in struct.fields:
            yield field
            yield from all_fields(field.dataType)


def known_keys(schema: T.StructType) -> KnownKeys:
    fields = list(all_fields(schema))
    return KnownKeys(
        names=frozenset(field.name for field in fields),
        doubles=frozenset(field.name for field in fields if innermost(field.dataType) == T.DoubleType()),
        not_text=frozenset(field.name for field in fields if field.dataType != T.StringType()),
    )


def type_at(data_type: T.DataType, path: FieldPath) -> T.DataType | None:
    for key in path:
        if key is None and isinstance(data_type, T.ArrayType):
            data_type = data_type.elementType
        elif key is not None and isinstance(data_type, T.StructType) and key in data_type.names:
            data_type = data_type[key].dataType
        else:
            return None
    return data_type


def keys_in_two_cases(schema: T.StructType, paths: Iterable[FieldPath]) -> tuple[str, str] | None:
    """A field of the schema, and a key of the same object that differs from it only in letter case."""
    clashes = []
    for *outer, key in filter(None, paths):
        struct = type_at(schema, tuple(outer))
        if key is not None and isinstance(struct, T.StructType):
            clashes += [(name, key) for name in struct.names if name != key and name.lower() == key.lower()]
    return min(clashes, default=None)


def with_field(struct: T.StructType, path: FieldPath, new_type: T.DataType | None = None) -> T.StructType:
    """The struct with `new_type` at the path. A field that is missing on the way is added, as its JSON text."""
    key = path[0]
    if key is None:
        return struct
    if key not in struct.names:
        at = sum(name < key for name in struct.names)  # Spark sorts the fields by name.
        return T.StructType([*struct.fields[:at], T.StructField(key, T.StringType()), *struct.fields[at:]])
    changed = T.StructField(key, _changed(struct[key].dataType, path[1:], new_type))
    return T.StructType([changed if field.name == key else field for field in struct.fields])


def _changed(data_type: T.DataType, path: FieldPath, new_type: T.DataType | None) -> T.DataType:
    if not path:
        return data_type if new_type is None else new_type
    if path[0] is None and isinstance(data_type, T.ArrayType):
        return T.ArrayType(_changed(data_type.elementType, path[1:], new_type))
    return with_field(data_type, path, new_type) if isinstance(data_type, T.StructType) else data_type
