"""The columns that matching adds, and the notes that say how a result was made.

A note is JSON in a column's metadata, which Delta and Parquet keep and CSV loses. So its field names must stay.
"""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from pyspark.sql import DataFrame

from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingOptions, GroupingRule
from spark_profiler.model.matches import Match, describe_shared
from spark_profiler.model.value_kinds import describe_kinds
from spark_profiler.model.writes import NOTE_KEY

KEY_IN, KEY_OUT, SCORE, SIMILARITY = "_key_in", "_key_out", "_score", "_Similarity"
GROUP_ID, PREVIOUS_GROUP_ID, DECISIONS = "_group_id", "_previous_group_id", "_decisions"


class NearMiss(msgspec.Struct, frozen=True, array_like=True):
    """Two similar rows that ended in different groups, by their keys as text."""

    left: str
    right: str
    score: float


class GroupingSettings(msgspec.Struct, frozen=True):
    """All that decides a grouping besides its rows. That includes the `version` of the library."""

    on: tuple[Match, ...]
    options: GroupingOptions
    version: str


class GroupingNote(msgspec.Struct, frozen=True):
    """The note on `_score`: the rule, the names of the added columns, and the options that were used.

    `near_misses` are the best pairs that no group holds and no decision settles, best first. They need a `key`, as
    does the `checksum` of the `rows`, which covers their keys and matched values. `gone` counts the rows of `previous`
    that the table no longer had. The notes of version 0.1.0 end with `detected`.
    """

    rule: GroupingRule
    added: Sequence[str]
    stand_ins: Sequence[str] = ()
    detected: bool = True
    key: str | None = None
    near_misses: Sequence[NearMiss] = ()
    settings: GroupingSettings | None = None
    rows: int = 0
    checksum: int | None = None
    gone: int = 0


class LookupNote(msgspec.Struct, frozen=True):
    """The note on `_Similarity`. `pairs` has each matched column beside the reference's, if that was `copied`."""

    pairs: Sequence[tuple[str, str | None]]
    copied: Sequence[str] = ()
    threshold: float | None = None
    is_chosen: bool = False
    stand_ins: dict[str, list[str]] = msgspec.field(default_factory=dict)
    kinds: dict[str, str] = msgspec.field(default_factory=dict)

    def __str__(self) -> str:
        text = f"Chose the threshold {self.threshold:g}." if self.is_chosen else ""
        return (text + describe_shared(self.stand_ins) + describe_kinds(self.kinds)).lstrip()


_Note = TypeVar("_Note", GroupingNote, LookupNote)


def with_note(rows: DataFrame, column: str, note: GroupingNote | LookupNote) -> DataFrame:
    """Put the note on a column. The others' names may be any, so they go by position meanwhile."""
    names = rows.columns
    numbered = rows.toDF(*(f"c{position}" for position in range(len(names))))
    return numbered.withMetadata(f"c{names.index(column)}", {NOTE_KEY: msgspec.json.encode(note).decode()}).toDF(*names)


def read_note(rows: DataFrame, column: str, kind: type[_Note]) -> _Note | None:
    text = next((field.metadata.get(NOTE_KEY) for field in rows.schema.fields if field.name == column), None)
    return msgspec.json.decode(text, type=kind) if text else None


def rule_of(groups: DataFrame) -> GroupingRule:
    if not (note := read_note(groups, SCORE, GroupingNote)):
        raise RequestError("These rows do not say how they were grouped; pass those of fuzzy_group, with _score.")
    return note.rule


def ssis_columns(matched: Sequence[str], similarities: Sequence[str]) -> dict[str, str]:
    """Return the names that a grouping's columns of SSIS have during the work, each with its name in the result."""
    return {
        "key_in": KEY_IN,
        "key_out": KEY_OUT,
        "score": SCORE,
        **{f"clean{number}": f"{name}_clean" for number, name in enumerate(matched)},
        **{f"s{number}": name for number, name in enumerate(similarities)},
    }


def added_columns(groups: DataFrame) -> set[str]:
    """Return the names of the columns that a grouping added. Without its note, they are known by their names."""
    if missing := [name for name in (KEY_IN, KEY_OUT, SCORE) if name not in groups.columns]:
        raise RequestError(f"These rows have no {' or '.join(missing)}; pass the result of fuzzy_group.")
    if note := read_note(groups, SCORE, GroupingNote):
        return set(note.added)
    later = groups.columns[groups.columns.index(KEY_IN) :]
    fixed = (KEY_IN, KEY_OUT, SCORE, GROUP_ID, PREVIOUS_GROUP_ID, DECISIONS)
    by_column = (name for name in later if name.endswith("_clean") or name.startswith(f"{SIMILARITY}_"))
    return {*(name for name in fixed if name in groups.columns), *by_column}
