"""Giving a Delta table other columns, while it keeps what its owner has set."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.names import quote_name
from spark_profiler.model.writes import NOTE_KEY
from spark_profiler.sinks.destination import present_in
from spark_profiler.sources.source import Source

if TYPE_CHECKING:
    from spark_profiler.sinks.delta.destination import DeltaDestination

COLUMN_MAPPING = "delta.columnMapping.mode"
_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
_INFERRED = "spark_profiler.inferred"
_FEATURES = {"timestamp_ntz": "timestampNtz", "variant": "variantType"}


@contextmanager
def replacing_schema(destination: "DeltaDestination", rows: DataFrame) -> Iterator[DataFrame]:
    """Surrounds an overwrite, and gives the rows to write. Delta would drop column comments and clustering."""
    clustered = present_in(rows.columns, destination.detail().get("clusteringColumns") or ())
    notes = {
        field.name.casefold(): {key: field.metadata[key] for key in ("comment", _INFERRED) if key in field.metadata}
        for field in destination.read().schema
    }
    enable_features(destination, rows)
    yield _with_metadata(rows, notes)
    detail = destination.detail() if clustered else {}
    if clustered and not (detail["clusteringColumns"] or detail["partitionColumns"]):
        _alter(destination, f"CLUSTER BY ({', '.join(map(quote_name, clustered))})")


def with_inferred_types_noted(source: Source) -> DataFrame:
    """The rows for a new table. Its columns record whether their types were only inferred from a CSV file."""
    notes = {}
    for (name, kind), inference in zip(source.frame.dtypes, source.inferences, strict=True):
        if inference and (kind == "string" or (inference.reading and inference.reading.type.replace(" ", "") == kind)):
            notes[name.casefold()] = {_INFERRED: True}
    return _with_metadata(source.frame, notes)


def has_other_notes(table: DataFrame, rows: DataFrame) -> bool:
    """Whether a table with the same columns has a note on how its rows were made that is not true of these."""
    notes = (
        (old.metadata.get(NOTE_KEY), new.metadata.get(NOTE_KEY))
        for old, new in zip(table.schema, rows.schema, strict=True)
    )
    return any(old and old != new for old, new in notes)


def is_inferred(field: T.StructField) -> bool:
    return bool(field.metadata.get(_INFERRED))


def needs_column_mapping(kind: T.DataType) -> bool:
    match kind:
        case T.StructType():
            return any(
                _NEEDS_MAPPING.search(field.name) or needs_column_mapping(field.dataType) for field in kind.fields
            )
        case T.ArrayType():
            return needs_column_mapping(kind.elementType)
        case T.MapType():
            return needs_column_mapping(kind.keyType) or needs_column_mapping(kind.valueType)
    return False


def _with_metadata(rows: DataFrame, notes: Mapping[str, Mapping[str, Any]]) -> DataFrame:
    """`notes` are by the columns' case-folded names. What the rows say of themselves comes first."""
    if not any(notes.values()):
        return rows
    numbered = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
    columns = (
        F.col(number).alias(field.name, metadata={**notes.get(field.name.casefold(), {}), **field.metadata})
        for number, field in zip(numbered.columns, rows.schema.fields, strict=True)
    )
    return numbered.select(*columns)


def enable_features(destination: "DeltaDestination", rows: DataFrame) -> None:
    """A new table gets the features that its columns need by itself, and one that exists does not."""
    needs_mapping, types = needs_column_mapping(rows.schema), rows.schema.json()
    features = [feature for kind, feature in _FEATURES.items() if re.search(f'[tT]ype":"{kind}"', types)]
    if not (needs_mapping or features):
        return
    detail = destination.detail()
    if needs_mapping and detail["properties"].get(COLUMN_MAPPING, "none") == "none":
        settings = [f"'{COLUMN_MAPPING}' = 'name'"]
        if detail["minWriterVersion"] < 5:
            settings += ["'delta.minReaderVersion' = '2'", "'delta.minWriterVersion' = '5'"]
        _alter(destination, f"SET TBLPROPERTIES ({', '.join(settings)})")
    for feature in features:
        if not any(known.startswith(feature) for known in detail["tableFeatures"]):
            _alter(destination, f"SET TBLPROPERTIES ('delta.feature.{feature}' = 'supported')")


def _alter(destination: "DeltaDestination", change: str) -> None:
    with destination.writing():
        destination.spark.sql(f"ALTER TABLE {destination.sql_name} {change}").collect()
