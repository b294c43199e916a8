"""A property's logical type and its options, as rules."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from spark_profiler.checks import rules as expect
from spark_profiler.checks.rules import Rule
from spark_profiler.contracts.columns import number_sql
from spark_profiler.contracts.dialects import Spark
from spark_profiler.contracts.odcs import vocabulary as odcs
from spark_profiler.contracts.odcs.nodes import Node
from spark_profiler.contracts.odcs.tables import Property
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.regexes import from_ecmascript
from spark_profiler.model.limits import Limit, datetime_in

_LENGTHS = {"minLength": "min", "maxLength": "max", "minItems": "min", "maxItems": "max"}
_LIMITS = {word: kind for kind, word in odcs.BOUNDS.items()}
_SIZED_TEXT = re.compile(
    r"(?:n?(?:var)?char2?|character(?: varying)?|bpchar|string) *[(\[] *(\d{1,9})(?: char)? *[)\]]"
)
_SIZED_NUMBER = re.compile(r"(?:decimal|numeric|number) *\( *(\d\d?) *(?:, *(\d\d?) *)?\)")
_UTC = ("", "utc", "etc/utc", "z", "gmt")
# These tell how a value is stored or printed, and say nothing of which values there may be.
_DESCRIPTIVE = (
    "timezone",
    "defaultTimezone",
    "elementType",
    "distanceMetric",
    "embeddingModel",
    "embeddingModelVersion",
)
_DESCRIPTIVE_FORMATS = ("f32", "f64", "i64", "i128", "password", "binary")


def type_of(node: Node, has_timestamps: bool) -> str:
    """The type for a schema rule. Until the standard `has_timestamps`, which is from 3.1 on, those are dates too."""
    logical, physical = node["logicalType"].text().lower(), node["physicalType"].text().lower()
    if logical == "date" and re.match(r"time\b", physical):
        logical = "time"
    if logical == "date" and physical != "date" and (physical or not has_timestamps):
        return "temporal"
    if logical == "string" and re.search("binary|blob|byte", physical + node["logicalTypeOptions"]["format"].text()):
        return "any"
    if logical in ("", "object"):  # An object may be a struct, a map or JSON. Its properties are looked for.
        return "any"
    if kind := (odcs.TYPES | {"map": "map", "vector": "array"}).get(logical):
        return kind
    raise InexpressibleError(f"no type of Spark's is known to be {logical!r}")


def rules_of_size(found: Property, kind: str) -> Sequence[Rule]:
    """The limits in a physical type such as varchar(10) or decimal(5, 2). `kind` is that of `type_of`."""
    physical, sql = found.node["physicalType"].text().lower().strip(), Spark().name(found.path)
    if text := _SIZED_TEXT.fullmatch(physical):
        return [expect.Length(found.column, max=text[1])]
    if number := _SIZED_NUMBER.fullmatch(physical):
        if kind not in ("number", "integer"):
            raise InexpressibleError("its digits are checked only if its logicalType is number or integer")
        places = int(number[2] or 0)
        limit = number_sql(Decimal(10) ** (int(number[1]) - places))
        return [expect.Condition(f"{sql} IS NULL OR (abs({sql}) < {limit} AND round({sql}, {places}) = {sql})")]
    return []


def rules_of_option(found: Property, key: str) -> Sequence[Rule]:
    options, column, sql = found.node["logicalTypeOptions"], found.column, Spark().name(found.path)
    option = options[key]
    if key in _DESCRIPTIVE or not option:
        return []
    if key in _LIMITS:
        return _range(found, key)
    if key in _LENGTHS:
        limit: dict[str, Any] = {_LENGTHS[key]: option.number()}
        return [expect.Length(column, ignore_trailing_spaces=key.endswith("Items"), **limit)]  # Items have no spaces.
    match key:
        case "pattern":
            return [expect.Pattern(column, [from_ecmascript(option.text())])]
        case "dimensions" if found.node["logicalType"].text() == "vector":
            return [expect.Length(column, min=option.number(), max=option.number())]
        case "multipleOf":
            # As a double, 0.3 is no multiple of 0.1.
            remainder = f"CAST(CAST({sql} AS STRING) AS DECIMAL(38, 18)) % {number_sql(Decimal(option.number()))}"
            return [expect.Condition(f"{sql} IS NULL OR {remainder} = 0")]
        case "uniqueItems":
            are_unique = expect.Condition(f"{sql} IS NULL OR size(array_distinct({sql})) = size({sql})")
            return [are_unique] if option.is_true() else []
        case "format":
            return _format(found, option.text())
    raise InexpressibleError("no rule checks this option")


def _range(found: Property, key: str) -> Sequence[Rule]:
    options, kind = found.node["logicalTypeOptions"], _LIMITS[key]
    text = options[key].text()
    # In version 3.0, an exclusive bound is true or false, and qualifies the other one.
    if text.lower() in ("true", "false"):
        return []
    exclusive = {"min": "above", "max": "below"}.get(kind, kind)
    if options[odcs.BOUNDS[exclusive]].text().lower() == "true":
        kind = exclusive
    if found.node["logicalType"].text() in ("integer", "number"):
        text = options[key].number()
    elif Limit(kind, text).number is None and not datetime_in(text):
        raise InexpressibleError(f"{text!r:.60} is neither a number, nor a date or a timestamp in ISO form")
    has_offset = re.search(r":.*[-+Z]", text)
    if not has_offset and options["defaultTimezone"].text().lower() not in _UTC:
        raise InexpressibleError("a limit without an offset is read in UTC, so give it one")
    return [expect.Range(found.column, **{kind: text})]  # type: ignore[arg-type]


def _format(found: Property, name: str) -> Sequence[Rule]:
    if name in _DESCRIPTIVE_FORMATS or found.node["logicalType"].text() in ("date", "timestamp"):
        return []
    if integer := re.fullmatch(r"([iu])(8|16|32|64|128)", name):
        bits = int(integer[2])
        least = 0 if integer[1] == "u" else -(2 ** (bits - 1))
        return [expect.Range(found.column, min=least, max=least + 2**bits - 1)]
    if name == "uuid":
        return [expect.Pattern(found.column, ["[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"])]
    raise InexpressibleError(f"the standard does not define the format {name!r:.60}")
