"""Union All, by name. Spark would reconcile types by rules that lose digits and depend on ANSI mode."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.cleansing.steps.faults import check_distinct
from spark_profiler.engine.rows import Rows
from spark_profiler.model.errors import RequestError

_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}


def union(branches: Mapping[str, Rows], label: str | None) -> DataFrame:
    """A column that a branch lacks is NULL there."""
    names: dict[str, str] = {}
    types: dict[str, list[T.DataType]] = defaultdict(list)
    for rows in branches.values():
        check_distinct(rows.names)
        rows.check_free([label] if label else [], "choose another label")
        for name, field in zip(rows.names, rows.frame.schema.fields, strict=True):
            names.setdefault(name.casefold(), name)
            types[name.casefold()].append(field.dataType)
    common = {key: _common_type(names[key], found) for key, found in types.items()}

    aligned = []
    for branch, rows in branches.items():
        own = {name.casefold(): F.col(column) for name, column in zip(rows.names, rows.own, strict=True)}
        columns = [own.get(key, F.lit(None)).cast(kind) for key, kind in common.items()]
        aligned.append(rows.frame.select(*columns, *[F.lit(branch)] * bool(label)))
    return reduce(lambda one, other: one.union(other), aligned).toDF(*names.values(), *filter(None, [label]))


def _common_type(name: str, types: Sequence[T.DataType]) -> T.DataType:
    """One that holds every value of each."""
    found = {kind.simpleString(): kind for kind in types if kind != T.NullType()}
    if len(found) <= 1:
        return _nullable(next(iter(found.values()), T.NullType()))
    if all(isinstance(kind, T.StringType) for kind in found.values()):
        return T.StringType()
    if set(found) <= set(_INTEGER_DIGITS):
        return found[max(found, key=_INTEGER_DIGITS.__getitem__)]
    if set(found) <= {"tinyint", "smallint", "int", "float", "double"}:
        return T.DoubleType()
    decimals = [kind for kind in found.values() if isinstance(kind, T.DecimalType)]
    whole = [_INTEGER_DIGITS[kind] for kind in found if kind in _INTEGER_DIGITS]
    if len(decimals) + len(whole) == len(found):
        scale = max(kind.scale for kind in decimals)
        precision = max(*whole, *(kind.precision - kind.scale for kind in decimals)) + scale
        if precision <= 38:
            return T.DecimalType(precision, scale)
    raise RequestError(f"{name!r} is {' and '.join(found)} in different branches; convert it to one type first.")


def _nullable(kind: T.DataType) -> T.DataType:
    """Branches may differ in where they allow NULL."""
    match kind:
        case T.StructType():
            return T.StructType([T.StructField(field.name, _nullable(field.dataType)) for field in kind.fields])
        case T.ArrayType():
            return T.ArrayType(_nullable(kind.elementType))
        case T.MapType():
            return T.MapType(_nullable(kind.keyType), _nullable(kind.valueType))
    return kind
