"""Giving a Delta table other columns, while it keeps what its owner has set."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from spark_profiler.engine.names import quote_name
from spark_profiler.sinks.destination import COLUMN_MAPPING, Destination, needs_column_mapping
from spark_profiler.sources.source import Source

_INFERRED = "spark_profiler.inferred"
_FEATURES = {"timestamp_ntz": "timestampNtz", "variant": "variantType"}


@contextmanager
def replacing_schema(place: Destination, rows: DataFrame) -> Iterator[DataFrame]:
    """Surrounds an overwrite, and gives the rows to write. Delta would drop column comments and clustering."""
    names = {name.casefold(): name for name in rows.columns}
    clustered = [
        names[name.casefold()] for name in place.detail().get("clusteringColumns") or () if name.casefold() in names
    ]
    rows = _with_notes_of(place.read(), rows)
    _enable_features(place, rows)
    yield rows
    detail = place.detail() if clustered else {}
    if clustered and not (detail["clusteringColumns"] or detail["partitionColumns"]):
        _alter(place, f"CLUSTER BY ({', '.join(map(quote_name, clustered))})")


def add_columns(place: Destination, added: DataFrame) -> None:
    """Those of `added`, without its rows."""
    _enable_features(place, added)
    place.append(place.read().limit(0).crossJoin(added.limit(0)), mergeSchema="true")


def with_inferred_types_noted(snapshot: Source) -> DataFrame:
    """The rows for a new table. Its columns record whether their types were only inferred from a CSV file."""
    notes = {}
    for (name, kind), origin in zip(snapshot.frame.dtypes, snapshot.inferences, strict=True):
        if origin and (kind == "string" or (origin.reading and origin.reading.type.replace(" ", "") == kind)):
            notes[name.casefold()] = {_INFERRED: True}
    return _with_metadata(snapshot.frame, notes)


def is_inferred(field: StructField) -> bool:
    return bool(field.metadata.get(_INFERRED))


def _with_notes_of(table: DataFrame, rows: DataFrame) -> DataFrame:
    notes = {
        field.name.casefold(): {key: field.metadata[key] for key in ("comment", _INFERRED) if key in field.metadata}
        for field in table.schema
    }
    return _with_metadata(rows, notes)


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


def _enable_features(place: Destination, rows: DataFrame) -> None:
    """A new table gets the features that its columns need by itself, and one that exists does not."""
    needs_mapping, types = needs_column_mapping(rows.schema), rows.schema.json()
    features = [feature for kind, feature in _FEATURES.items() if re.search(f'[tT]ype":"{kind}"', types)]
    if not (needs_mapping or features):
        return
    detail = place.detail()
    if needs_mapping and detail["properties"].get(COLUMN_MAPPING, "none") == "none":
        settings = [f"'{COLUMN_MAPPING}' = 'name'"]
        if detail["minWriterVersion"] < 5:
            settings += ["'delta.minReaderVersion' = '2'", "'delta.minWriterVersion' = '5'"]
        _alter(place, f"SET TBLPROPERTIES ({', '.join(settings)})")
    for feature in features:
        if not any(known.startswith(feature) for known in detail["tableFeatures"]):
            _alter(place, f"SET TBLPROPERTIES ('delta.feature.{feature}' = 'supported')")


def _alter(place: Destination, change: str) -> None:
    with place.writing():
        place.spark.sql(f"ALTER TABLE {place.table} {change}").collect()
