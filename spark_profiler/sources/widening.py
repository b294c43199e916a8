"""One DataFrame of files that Spark cannot read as one: they have types that it lacks, or differ in a column's type."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.common_types import FLOATS, wider_type
from spark_profiler.engine.names import quote_name
from spark_profiler.model.columns import ELEMENT, MAP_KEY, MAP_VALUE
from spark_profiler.model.errors import SourceError
from spark_profiler.sources.parquet_types import FieldPath, FileSchema, Meaning

_LARGEST_EXACT_DOUBLE = 2**53

# What the types alone leave open. Each asks whether any value of a column is so.
_HAS_VALUE, _IS_BEYOND_DOUBLE, _HAS_NANOSECONDS = "has a value", "is beyond a double", "has nanoseconds"
_TESTS: dict[str, Callable[[Column], Column]] = {
    _HAS_VALUE: lambda value: value.isNotNull(),
    _IS_BEYOND_DOUBLE: lambda value: ~value.between(-_LARGEST_EXACT_DOUBLE, _LARGEST_EXACT_DOUBLE),
    _HAS_NANOSECONDS: lambda value: value % 1000 != 0,
}


class SchemaGroup(NamedTuple):
    """The rows of the files with one schema, as they are stored, and one of those files for messages."""

    rows: DataFrame
    schema: FileSchema
    file: str


class _Question(NamedTuple):
    part: int
    path: FieldPath
    test: str


class _NamedType(NamedTuple):
    """A column or a piece of one, with its name as a profile shows it."""

    name: str
    type: T.DataType


def conflicts(schemas: Sequence[FileSchema]) -> set[FieldPath]:
    """Where the schemas differ in a type, or in the unit of a duration."""
    seen: dict[FieldPath, set[str]] = {}
    for schema in schemas:
        for path, field in _fields(schema.stored):
            seen.setdefault(path, set()).add(_described(schema, path, field.type))
    return {path for path, types in seen.items() if len(types) > 1}


def notes_on(schemas: Sequence[FileSchema]) -> list[str]:
    """How the columns of types that Spark lacks were read."""
    notes = (
        f"The column {field.name!r} holds {schema.foreign[path]}."
        for schema in schemas
        for path, field in (_fields(schema.stored) if schema.foreign else ())
        if path in schema.foreign
    )
    return list(dict.fromkeys(notes))


def unite(parts: Sequence[SchemaGroup], others: Sequence[str], table: str) -> tuple[DataFrame, list[str]]:
    """All their rows, and notes on the types. `others` are columns that every part has alike, as partitions are."""
    for part in parts:
        if twins := _twins(part.schema.stored):
            raise SourceError(f"{part.file} has the columns {twins[0]!r} and {twins[1]!r}; rename one of them.")
    differing = conflicts([part.schema for part in parts])
    answers = _answers(parts, _questions(parts, differing))
    fine = {question.path for question, is_so in answers.items() if is_so and question.test == _HAS_NANOSECONDS}
    parts = [part._replace(schema=_with_fine_timestamps(part.schema, fine)) for part in parts]
    union = _Union(parts, answers, table)
    schema = union.common_type((), dict(enumerate(part.schema.stored for part in parts)))
    assert isinstance(schema, T.StructType)
    frames = [
        part.rows.select(*union.columns(number, schema), *map(quote_name, others)) for number, part in enumerate(parts)
    ]
    widened = [
        f"The files differ in the type of the column {field.name!r}, which is read as {field.type.simpleString()}."
        for path, field in _fields(schema)
        if path in differing
    ]
    return _union_of(frames), [*notes_on([part.schema for part in parts]), *widened]


class _Union:
    """The common type of each column, and the expressions that bring each part to it. Parts go by their numbers."""

    def __init__(self, parts: Sequence[SchemaGroup], answers: dict[_Question, bool], table: str) -> None:
        self._parts, self._answers, self._table = parts, answers, table

    def common_type(self, path: FieldPath, stored: dict[int, T.DataType]) -> T.DataType:
        """A column without any value has no say, since its writer had to guess its type."""
        filled = {number: kind for number, kind in stored.items() if not self._is_empty(number, path)}
        stored = filled or dict([next(iter(stored.items()))])
        first, *others = stored
        if not _pieces(stored[first]):
            return self._common_leaf(path, stored)
        if odd := [number for number in others if type(stored[number]) is not type(stored[first])]:
            raise self._disagreement(path, first, odd[0])
        names: dict[str, str] = {}
        pieces: dict[str, dict[int, T.DataType]] = {}
        for number, kind in stored.items():
            for step, piece in _pieces(kind).items():
                names.setdefault(step, piece.name)
                pieces.setdefault(step, {})[number] = piece.type
        types = {names[step]: self.common_type((*path, step), own) for step, own in pieces.items()}
        if isinstance(stored[first], T.ArrayType):
            return T.ArrayType(types[ELEMENT])
        if isinstance(stored[first], T.MapType):
            return T.MapType(types[MAP_KEY], types[MAP_VALUE])
        return T.StructType([T.StructField(name, kind) for name, kind in types.items()])

    def columns(self, number: int, wanted: T.StructType) -> list[Column]:
        stored = self._parts[number].schema.stored
        return self._struct_fields(number, (), lambda name: F.col(quote_name(name)), stored, wanted)

    def _common_leaf(self, path: FieldPath, stored: dict[int, T.DataType]) -> T.DataType:
        foreign = {number: self._parts[number].schema.foreign.get(path) for number in stored}
        units = {one.unit: number for number, one in foreign.items() if one and one.meaning is Meaning.DURATION}
        if len(units) > 1:
            raise self._disagreement(path, *list(units.values())[:2])
        types = {number: one.spark_type if one else stored[number] for number, one in foreign.items()}
        large = [number for number in stored if self._answers.get(_Question(number, path, _IS_BEYOND_DOUBLE))]
        # Floats come first, or a long would be widened to a decimal that no double holds.
        first, *others = sorted(types, key=lambda number: types[number] not in FLOATS)
        common = types[first]
        for number in others:
            if (wider := wider_type(common, types[number], longs_fit_double=number not in large)) is None:
                raise self._disagreement(path, first, number)
            common = wider
        return common

    def _is_empty(self, number: int, path: FieldPath) -> bool:
        return not self._answers.get(_Question(number, path, _HAS_VALUE), True)

    def _disagreement(self, path: FieldPath, *numbers: int) -> SourceError:
        sides = []
        for part in (self._parts[number] for number in sorted(numbers)):
            field = dict(_fields(part.schema.stored))[path]
            sides.append(f"{part.schema.foreign.get(path) or field.type.simpleString()} in {part.file}")
        return SourceError(
            f"The files of {self._table} disagree on the column {field.name!r}, and no type holds the values of both:"
            f" it is {sides[0]}, and {sides[1]}; profile them separately, or rewrite the odd ones."
        )

    def _struct_fields(
        self, number: int, path: FieldPath, field_of: Callable[[str], Column], stored: T.DataType, wanted: T.DataType
    ) -> list[Column]:
        own, fields = _pieces(stored), []
        for step, field in _pieces(wanted).items():
            if step in own:
                value = self._converted(number, (*path, step), field_of(own[step].name), own[step].type, field.type)
            else:
                value = F.lit(None).cast(field.type)
            fields.append(value.alias(field.name))
        return fields

    def _converted(self, number: int, path: FieldPath, value: Column, stored: T.DataType, wanted: T.DataType) -> Column:
        foreign = self._parts[number].schema.foreign
        if self._is_empty(number, path):
            return F.lit(None).cast(wanted)
        if path in foreign:
            return foreign[path].convert(value).cast(wanted)
        if stored.simpleString() == wanted.simpleString() and not any(one[: len(path)] == path for one in foreign):
            return value

        def piece(step: str, item: Column) -> Column:
            return self._converted(number, (*path, step), item, _pieces(stored)[step].type, _pieces(wanted)[step].type)

        if isinstance(wanted, T.StructType):
            return F.when(
                value.isNotNull(), F.struct(*self._struct_fields(number, path, value.getField, stored, wanted))
            )
        if isinstance(wanted, T.ArrayType):
            return F.transform(value, lambda item: piece(ELEMENT, item))
        if isinstance(wanted, T.MapType):
            keyed = F.transform_keys(value, lambda key, _: piece(MAP_KEY, key))
            return F.transform_values(keyed, lambda _, item: piece(MAP_VALUE, item))
        if isinstance(stored, T.FloatType):
            # Cast directly, the float 0.1 would become 0.10000000149, and differ from the other files' 0.1.
            value = value.cast("string")
        return value.cast(wanted)


def _pieces(kind: T.DataType) -> dict[str, _NamedType]:
    """What a struct, an array or a map is made of, by the step that leads there."""
    if isinstance(kind, T.ArrayType):
        return {ELEMENT: _NamedType(ELEMENT, kind.elementType)}
    if isinstance(kind, T.MapType):
        return {MAP_KEY: _NamedType(MAP_KEY, kind.keyType), MAP_VALUE: _NamedType(MAP_VALUE, kind.valueType)}
    if isinstance(kind, T.StructType):
        return {field.name.lower(): _NamedType(field.name, field.dataType) for field in kind.fields}
    return {}


def _fields(kind: T.DataType, path: FieldPath = (), name: str = "") -> Iterator[tuple[FieldPath, _NamedType]]:
    for step, piece in _pieces(kind).items():
        own = f"{name}.{piece.name}" if path and isinstance(kind, T.StructType) else name + piece.name
        yield (*path, step), _NamedType(own, piece.type)
        yield from _fields(piece.type, (*path, step), own)


def _twins(kind: T.DataType) -> list[str]:
    """Names that differ only in letter case, which the paths here would take for one."""
    if isinstance(kind, T.StructType):
        variants: dict[str, list[str]] = {}
        for name in kind.names:
            variants.setdefault(name.lower(), []).append(name)
        if len(variants) < len(kind.names):
            return max(variants.values(), key=len)
    return [name for piece in _pieces(kind).values() for name in _twins(piece.type)]


def _described(schema: FileSchema, path: FieldPath, stored: T.DataType) -> str:
    """Equal for types that go together as they are."""
    if foreign := schema.foreign.get(path):
        return foreign.unit if foreign.meaning is Meaning.DURATION else foreign.spark_type.simpleString()
    return stored.typeName() if _pieces(stored) else stored.simpleString()


def _with_fine_timestamps(schema: FileSchema, fine: Collection[FieldPath]) -> FileSchema:
    """If one file needs text for a column's nanoseconds, all give text."""
    changed = {
        path: one._replace(meaning=Meaning.FINE_NANOSECONDS)
        for path, one in schema.foreign.items()
        if path in fine and one.meaning is Meaning.NANOSECONDS
    }
    return schema._replace(foreign=schema.foreign | changed)


def _questions(parts: Sequence[SchemaGroup], differing: Collection[FieldPath]) -> list[_Question]:
    questions = []
    for number, part in enumerate(parts):
        for path, field in _fields(part.schema.stored):
            foreign = part.schema.foreign.get(path)
            if foreign and foreign.meaning is Meaning.NANOSECONDS:
                questions.append(_Question(number, path, _HAS_NANOSECONDS))
            if path in differing:
                questions.append(_Question(number, path, _HAS_VALUE))
            if path in differing and field.type == T.LongType():
                questions.append(_Question(number, path, _IS_BEYOND_DOUBLE))
    return questions


def _answers(parts: Sequence[SchemaGroup], questions: Sequence[_Question]) -> dict[_Question, bool]:
    """One scan of only the columns in question."""
    asked: dict[int, list[Column]] = {}
    for place, (number, path, test) in enumerate(questions):
        column = _pieces(parts[number].schema.stored)[path[0]]
        is_so = _any_value(F.col(quote_name(column.name)), column.type, path[1:], _TESTS[test])
        asked.setdefault(number, []).append(F.when(is_so, place))
    if not asked:
        return {}
    frames = [parts[number].rows.select(F.explode(F.array(*tests))) for number, tests in asked.items()]
    found = {row[0] for row in _union_of(frames).distinct().collect()}
    return {question: place in found for place, question in enumerate(questions)}


def _any_value(value: Column, kind: T.DataType, steps: FieldPath, test: Callable[[Column], Column]) -> Column:
    if not steps:
        return test(value)
    piece = _pieces(kind)[steps[0]]
    if isinstance(kind, T.StructType):
        return _any_value(value.getField(piece.name), piece.type, steps[1:], test)
    if isinstance(kind, T.MapType):
        value = F.map_keys(value) if steps[0] == MAP_KEY else F.map_values(value)
    return F.exists(value, lambda item: _any_value(item, piece.type, steps[1:], test))


def _union_of(frames: Sequence[DataFrame]) -> DataFrame:
    """By halves, since Spark analyses each union anew and a chain of them takes quadratic time."""
    half = len(frames) // 2
    return _union_of(frames[:half]).union(_union_of(frames[half:])) if half else frames[0]
