"""The standard's words for ours, which the reader and the writer share."""

import re
import zlib

ENGINE = "spark-profiler"
# A query that we write has these custom properties, so that it is read as the rule that it was, unless it is edited.
RULE_PROPERTY, CHECKSUM_PROPERTY, OWNER_PROPERTY = "sparkProfilerRule", "sparkProfilerChecksum", "owner"

OPERATORS = {
    "min": "mustBeGreaterOrEqualTo",
    "above": "mustBeGreaterThan",
    "max": "mustBeLessOrEqualTo",
    "below": "mustBeLessThan",
}
BOUNDS = {"min": "minimum", "above": "exclusiveMinimum", "max": "maximum", "below": "exclusiveMaximum"}
TYPES = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "array": "array",
}
"""The logical types that a schema rule has a name for."""

_NARROWER_TYPES = {
    "integer": "(tiny|small|big)?int",
    "number": "float|double|decimal.*",
    "timestamp": "timestamp_ntz",
    "object": "struct|map",
}


def logical_type(kind: str) -> str | None:
    """The logical type for one of a schema rule, if there is one."""
    patterns = [*TYPES.items(), *_NARROWER_TYPES.items()]
    return next((logical for logical, pattern in patterns if re.fullmatch(pattern, kind)), None)


def checksum(query: str) -> str:
    """It stays the same when an editor wraps the lines."""
    return f"crc32-{zlib.crc32(' '.join(query.split()).encode()):08x}"
