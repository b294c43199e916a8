"""The columns that matching adds, and the notes that say how a result was made.

A note is JSON in a column's metadata, which Delta and Parquet keep and CSV loses. So its field names must stay.
"""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingRule
from spark_profiler.model.matches import describe_shared

KEY_IN, KEY_OUT, SCORE, SIMILARITY = "_key_in", "_key_out", "_score", "_Similarity"

_METADATA_KEY = "spark_profiler"


class GroupingNote(msgspec.Struct, frozen=True):
    """The note on `_score`: the rule, the names of the added columns, and the options about stand-ins."""

    rule: GroupingRule
    added: Sequence[str]
    stand_ins: Sequence[str] = ()
    detected: bool = True


class LookupNote(msgspec.Struct, frozen=True):
    """The note on `_Similarity`. `pairs` has each matched column beside the reference's, if that was `copied`."""

    pairs: Sequence[tuple[str, str | None]]
    copied: Sequence[str] = ()
    threshold: float | None = None
    is_chosen: bool = False
    stand_ins: dict[str, list[str]] = msgspec.field(default_factory=dict)

    def __str__(self) -> str:
        text = f"Chose the threshold {self.threshold:g}." if self.is_chosen else ""
        return (text + describe_shared(self.stand_ins)).lstrip()


_Note = TypeVar("_Note", GroupingNote, LookupNote)


def with_note(rows: DataFrame, column: str, note: GroupingNote | LookupNote) -> DataFrame:
    metadata, names = {_METADATA_KEY: msgspec.json.encode(note).decode()}, rows.columns
    columns = (F.col(f"c{p}").alias(n, metadata=metadata) if n == column else f"c{p}" for p, n in enumerate(names))
    return rows.toDF(*(f"c{position}" for position in range(len(names)))).select(*columns).toDF(*names)


def read_note(rows: DataFrame, column: str, kind: type[_Note]) -> _Note | None:
    text = next((field.metadata.get(_METADATA_KEY) for field in rows.schema.fields if field.name == column), None)
    return msgspec.json.decode(text, type=kind) if text else None


def rule_of(groups: DataFrame) -> GroupingRule:
    if not (note := read_note(groups, SCORE, GroupingNote)):
        raise RequestError("These rows do not say how they were grouped; pass those of fuzzy_group, with _score.")
    return note.rule


def added_columns(groups: DataFrame) -> set[str]:
    """Return the names of the columns that a grouping added. Without its note, they are known by their names."""
    if missing := [name for name in (KEY_IN, KEY_OUT, SCORE) if name not in groups.columns]:
        raise RequestError(f"These rows have no {' or '.join(missing)}; pass the result of fuzzy_group.")
    if note := read_note(groups, SCORE, GroupingNote):
        return set(note.added)
    later = groups.columns[groups.columns.index(KEY_IN) :]
    return {KEY_IN, KEY_OUT, SCORE, *(n for n in later if n.endswith("_clean") or n.startswith(f"{SIMILARITY}_"))}
