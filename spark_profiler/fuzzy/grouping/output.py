"""The columns that a grouping adds, and the note on them of the rule that it went by."""

from collections.abc import Sequence

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import GroupingRule

KEY_IN, KEY_OUT, SCORE = "_key_in", "_key_out", "_score"
_NOTE = "spark_profiler"  # in a column's metadata, which Delta and Parquet keep


def described(groups: DataFrame, added: Sequence[str], rule: GroupingRule) -> DataFrame:
    note = {_NOTE: msgspec.json.encode({"rule": rule, "added": added}).decode()}
    names = groups.columns
    columns = (F.col(f"c{p}").alias(name, metadata=note) if name == SCORE else f"c{p}" for p, name in enumerate(names))
    return groups.toDF(*(f"c{position}" for position in range(len(names)))).select(*columns).toDF(*names)


def rule_of(groups: DataFrame) -> GroupingRule:
    if not (note := _note(groups)):
        raise RequestError("These rows do not say how they were grouped; pass those of fuzzy_group, with _score.")
    return msgspec.convert(note["rule"], GroupingRule)


def added_to(groups: DataFrame) -> set[str]:
    """A CSV file has lost the note, and then the names have to tell."""
    if missing := [name for name in (KEY_IN, KEY_OUT, SCORE) if name not in groups.columns]:
        raise RequestError(f"These rows have no {' or '.join(missing)}; pass the result of fuzzy_group.")
    later = groups.columns[groups.columns.index(KEY_IN) :]
    named = (name for name in later if name.endswith("_clean") or name.startswith("_Similarity_"))
    return {KEY_IN, KEY_OUT, SCORE, *_note(groups).get("added", named)}


def _note(groups: DataFrame) -> dict[str, list[str]]:
    notes = (field.metadata.get(_NOTE) for field in groups.schema.fields if field.name == SCORE)
    return msgspec.json.decode(next(notes, None) or "{}")
