"""Union All, by name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.common_types import INTEGER_DIGITS, common_type
from spark_profiler.model.errors import RequestError
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.readings import MARKS, Reading
from spark_profiler.sources.inference import Inference, TextBy, raw_columns_of
from spark_profiler.sources.raw_text import with_new_raw_columns
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import source_of
from spark_profiler.transforms.error_outputs import check_distinct

_TEXT_BY_PRECEDENCE = (TextBy.OPTION, TextBy.QUESTION, TextBy.CELLS, TextBy.CALL)


def union(branches: Mapping[str, Rows], label: str | None) -> DataFrame:
    """A column that a branch lacks is NULL there."""
    for rows in branches.values():
        check_distinct(rows.names)
        rows.check_free([label] if label else [], "choose another label")
    tables = _with_text_where_types_differ(list(branches.values()))
    columns = _columns_by_name(tables)
    names = [found[0].name for found in columns.values()]
    types = [_common_type(found) for found in columns.values()]
    inferences = with_new_raw_columns([_common_inference(found) for found in columns.values()])

    aligned = []
    for branch, rows in zip(branches, tables, strict=True):
        positions = {name.casefold(): position for position, name in enumerate(rows.names)}
        values, raw_columns = [], []
        for key, kind, inference in zip(columns, types, inferences, strict=True):
            values.append((F.col(rows.aliases[positions[key]]) if key in positions else F.lit(None)).cast(kind))
            if inference and inference.raw_column:
                raw_columns.append(_raw_text(rows, positions.get(key), inference))
        aligned.append(rows.frame.select(*values, *([F.lit(branch)] if label else []), *raw_columns))
    united = reduce(lambda one, other: one.union(other), aligned)
    united = united.toDF(*names, *([label] if label else []), *raw_columns_of(inferences))
    # The first branch that is CSV gives the result its separator.
    first = next((rows for rows in tables if rows.source.raw and rows.source.raw.dialect), tables[0])
    upstream = tuple(source for rows in tables for source in rows.source.lineage)
    return (
        source_of(first.to_result(united, inferences, stability=min(rows.source.stability for rows in tables)))
        .replace(upstream=upstream)
        .to_dataframe()
    )


def _raw_text(rows: Rows, position: int | None, common: Inference) -> Column:
    """A branch's cells as typed, but for whole numbers whose thousands separator is the result's decimal mark."""
    (own,) = [None] if position is None else rows.inferences([position])
    if not (own and own.raw_column):
        return F.lit(None).cast("string")
    formats = {inference.reading.format for inference in (own, common) if inference.reading}
    raw_column = F.col(own.raw_column)
    return F.when(~raw_column.rlike("[.,]"), raw_column) if formats == set(MARKS) and not own.text_by else raw_column


class _BranchColumn(NamedTuple):
    """A column in one branch."""

    name: str
    type: T.DataType
    inference: Inference | None


def _columns_by_name(tables: Sequence[Rows]) -> dict[str, list[_BranchColumn]]:
    columns: dict[str, list[_BranchColumn]] = defaultdict(list)
    for rows in tables:
        for name, field, inference in zip(rows.names, rows.source.frame.schema.fields, rows.inferences(), strict=True):
            columns[name.casefold()].append(_BranchColumn(name, field.dataType, inference))
    return columns


def _with_text_where_types_differ(tables: Sequence[Rows]) -> Sequence[Rows]:
    """A CSV file's types are only inferred. Where the branches have none in common, the column is text."""
    mixed = [
        key
        for key, found in _columns_by_name(tables).items()
        if common_type([one.type for one in found]) is None
        and all(one.inference or isinstance(one.type, T.StringType) for one in found)
        and not _formats_clash(found)
    ]
    return [Rows(rows.source.as_text(mixed)) for rows in tables] if mixed else tables


def _common_inference(parts: Sequence[_BranchColumn]) -> Inference | None:
    """Cells stay as they were typed, unless a reader could then no longer tell what they mean."""
    inferences = [part.inference for part in parts if part.inference]
    if not inferences or _formats_clash(parts):
        return None
    readings = [inference.reading for inference in inferences if inference.reading]
    reasons = [inference.text_by for inference in inferences if inference.text_by]
    return Inference(
        next(iter(raw_columns_of(inferences)), None),
        _widest(readings),
        next((inference.question for inference in inferences if inference.question), ""),
        min(reasons, key=_TEXT_BY_PRECEDENCE.index, default=None),
        tuple(dict.fromkeys(word for inference in inferences for word in inference.null_words)),
        next((inference.code_question for inference in inferences if inference.code_question), ""),
        any(inference.has_stored_values for inference in inferences),
        any(inference.has_stored_fractions for inference in inferences),
        any(inference.is_stored_as_text for inference in inferences),
    )


def _widest(readings: Sequence[Reading]) -> Reading | None:
    """One under which the cells of all branches can be read, if there is one."""
    if not readings:
        return None
    telling = [reading for reading in readings if reading.type not in INTEGER_DIGITS]
    if not telling:
        return max(readings, key=lambda reading: INTEGER_DIGITS[reading.type])
    scales = [type_named(reading.type).scale for reading in readings]
    if all(reading.type.startswith("decimal") for reading in telling):
        return replace(telling[0], type=f"decimal(38,{max(scales)})")
    return next((reading for reading in telling if reading.type in ("double", "timestamp_ntz")), telling[0])


def _formats_clash(parts: Sequence[_BranchColumn]) -> bool:
    """Whether 1,234 or 01/02/2026 would mean one thing in one branch and another in the next."""
    readings = (part.inference.reading for part in parts if part.inference and part.inference.reading)
    formats = {reading.format for reading in readings if reading.type not in INTEGER_DIGITS}
    swapped = {re.sub("dd(.)MM(?!M)", r"MM\1dd", layout) for layout in formats}
    return set(MARKS) <= formats or len(swapped) < len(formats)


def _common_type(parts: Sequence[_BranchColumn]) -> T.DataType:
    if (kind := common_type([part.type for part in parts])) is None:
        found = " and ".join(dict.fromkeys(part.type.simpleString() for part in parts if part.type != T.NullType()))
        raise RequestError(f"{parts[0].name!r} is {found} in different branches; convert it to one type first.")
    return kind
