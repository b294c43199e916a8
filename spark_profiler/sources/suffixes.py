"""What the name of a file says of its format."""

import re
from pathlib import PurePosixPath

from spark_profiler.sources.options import Format

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    ".orc": "orc",
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
}
_COMPRESSION = re.compile(r"\.(gz|bz2|zst|lz4|snappy|deflate)$", re.IGNORECASE)


def uncompressed_name(file: str) -> PurePosixPath:
    return PurePosixPath(_COMPRESSION.sub("", file))


def suffix_of(file: str) -> str:
    """In lower case, and not counting that of a compression."""
    return uncompressed_name(file).suffix.lower()


def format_by_name(file: str) -> Format | None:
    return _FORMATS.get(suffix_of(file))
