"""Where an output may go, as far as its name tells. The functions, the commands and jobs all ask here."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import PurePath

from spark_profiler.engine.databases import is_database
from spark_profiler.engine.files import PathLike, local_path, place_of
from spark_profiler.engine.names import split_name
from spark_profiler.engine.storage import has_glob, is_hidden
from spark_profiler.model.errors import OutputError
from spark_profiler.sources.locate import format_for_writing, is_data_file, is_table_name
from spark_profiler.sources.options import Format

_OTHER_FILES = re.compile(
    r"\.(xls[xmb]?|ods|xml|html?|mmd|md|ya?ml|toml|pdf|docx?|dtsx|avro|arrow|feather|ipc|pkl|pickle|h5|hdf5|sav|dta"
    r"|sas7bdat|rds|sql|sqlite3?|duckdb|mdb|accdb|dbf|geojson|dat|zip|tar|tgz|7z|gz|bz2|xz|zst|lz4|snappy)"
)
_RULE = "no output may lie in the path of a source or of another output"


def is_file(location: PathLike) -> bool:
    """Whether the name is that of a file, and so not that of a Delta table or of a folder of them."""
    text = os.fspath(location)
    if is_data_file(text):
        return True
    local = local_path(text)
    return bool(_OTHER_FILES.fullmatch(PurePath(text).suffix.lower())) and not (local and os.path.isdir(local))  # noqa: PTH112 (Path's raises without permission)


def check_is_place(location: PathLike) -> None:
    text = os.fspath(location)
    if text.strip() in ("", "-") or is_database(text) or re.match(r"(?i)https?://", text):
        raise OutputError("An output goes to a path or to a table of the catalog; name one.")


def format_of_rows(location: PathLike) -> Format:
    """The format in which rows are written there. The name of a kind of file that we do not write is refused."""
    check_is_place(location)
    text = os.fspath(location)
    if is_file(text) and not is_data_file(text):
        table = f" For a table, put its last part in backticks: `{PurePath(text).suffix[1:]}`."
        raise OutputError(
            f"Rows are not written as {text}; end the name in .parquet or .csv, or in neither for Delta."
            + (table if is_table_name(text) else "")
        )
    return format_for_writing(text)


def check_outside_sources(
    output: PathLike, sources: Iterable[str], may_be_source: bool = False, is_folder_of_tables: bool = False
) -> None:
    """An output inside a source would become part of it, and one around a source would replace it.

    Args:
        may_be_source: The output may be a source itself, which has been read by the time that it is replaced.
        is_folder_of_tables: Tables are only added to the output, so a source may lie in it.
    """
    to = os.fspath(output)
    for source in sources:
        if is_database(source) or (may_be_source and is_same_place(source, to)):
            continue
        if is_table_name(source) and place_of(source) != place_of(to):
            continue
        inside = place_of(to).is_relative_to(root := place_of(source))
        if inside and any(map(is_hidden, place_of(to).relative_to(root).parts)):
            continue  # No reader of the source looks there.
        is_around = root.is_relative_to(place_of(to)) and not is_folder_of_tables
        if inside or is_around or _is_matched(to, source):
            raise OutputError(f"{to} lies in the path of the source {source}, and {_RULE}; give it a place of its own.")


def check_apart(outputs: Sequence[str]) -> None:
    for one, other in combinations(outputs, 2):
        if overlaps(one, other):
            raise OutputError(f"{one} and {other} lie one in the other, and {_RULE}; give each a place of its own.")


def overlaps(one: str, other: str) -> bool:
    if is_database(one) or is_database(other):
        return False
    return place_of(one).is_relative_to(place_of(other)) or place_of(other).is_relative_to(place_of(one))


def is_same_place(one: str, other: str) -> bool:
    """A table's name may come with its schema and catalog, or without."""
    if is_table_name(one) and is_table_name(other):
        ours, theirs = (reversed(split_name(name.casefold()) or []) for name in (one, other))
        return all(part == its for part, its in zip(ours, theirs, strict=False))
    return place_of(one) == place_of(other)


def _is_matched(output: str, source: str) -> bool:
    """Whether a source that is a pattern would take in the output, or a folder that holds it."""
    if not has_glob(source):
        return False
    parts, patterns = place_of(output).parts, place_of(source).parts
    if "**" in patterns:
        start = patterns.index("**")
        return parts[:start] == patterns[:start] and any(fnmatchcase(part, patterns[-1]) for part in parts[start:])
    return len(parts) >= len(patterns) and all(map(fnmatchcase, parts, patterns))
