"""Copies of rows in a place that the user named: a folder, or a schema of the catalog."""

import json
import re
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.names import quote_name
from spark_profiler.engine.places import empty_folder, folder_or_schema, is_on_this_machine
from spark_profiler.engine.storage import escape_glob, storage_for

# A copy's name says when it was made, which no catalog and no object store would tell alike.
_PREFIX = "spark_profiler_scratch_"
_NAME = re.compile(rf"{_PREFIX}(\d+)_[0-9a-f]{{32}}")
_AS_NUMBERS: dict[str, tuple[Callable[[str], Column], Callable[[str], Column]]] = {
    "date": (F.unix_date, F.date_from_unix_date),
    "timestamp": (F.unix_micros, F.timestamp_micros),
    "void": (lambda _: F.lit(0), lambda _: F.lit(None)),
}


def is_copy(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


@dataclass(frozen=True)
class Scratch:
    spark: SparkSession
    location: str
    is_schema: bool

    @classmethod
    def at(cls, spark: SparkSession, location: PathLike) -> "Scratch":
        return cls(spark, *folder_or_schema(spark, location))

    @staticmethod
    def new_name() -> str:
        return f"{_PREFIX}{int(time.time())}_{uuid.uuid4().hex}"

    def copy(self, frame: DataFrame, name: str) -> DataFrame:
        numbered, place = frame.toDF(*(f"c{n}" for n in range(len(frame.columns)))), self._place(name)
        stored, restored = numbered.select(*map(_to_storable, numbered.schema)), map(_from_storable, numbered.schema)
        if self.is_schema:
            writer = stored.write  # It uses the catalog's own format, which is Delta where no other is allowed.
            if any("struct<" in kind for _, kind in stored.dtypes):  # A struct's fields may have any name.
                writer = writer.option("delta.columnMapping.mode", "name")
            writer.saveAsTable(place)
            copy = self.spark.table(place)
        else:
            stored.write.parquet(place)
            reader = self.spark.read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False)
            copy = reader.schema(stored.schema).parquet(escape_glob(place))
        return copy.select(*restored).toDF(*frame.columns)

    def remove(self, name: str) -> None:
        place = self._place(name)
        if self.is_schema:
            self.spark.sql(f"DROP TABLE IF EXISTS {place}").collect()
        elif self._is_here:
            with suppress(FileNotFoundError):
                shutil.rmtree(place)
        else:
            empty_folder(self.spark, place)

    def made_before(self, timestamp: float) -> list[str]:
        """The names of our copies, and of nothing else that is there."""
        if self.is_schema:
            names = [row.tableName for row in self.spark.sql(f"SHOW TABLES IN {self.location}").collect()]
        elif self._is_here:
            names = [path.name for path in Path(self.location).glob(f"{_PREFIX}*")]
        else:
            files = storage_for(self.spark, self.location).files(f"{escape_glob(self.location)}/{_PREFIX}*")
            names = [file.split("/")[-2] for file in files]
        return sorted({name for name in names if (found := _NAME.fullmatch(name)) and int(found[1]) <= timestamp})

    @property
    def _is_here(self) -> bool:
        return is_on_this_machine(self.spark, self.location)

    def _place(self, name: str) -> str:
        return f"{self.location}.{quote_name(name)}" if self.is_schema else f"{self.location}/{name}"


def _to_storable(field: StructField) -> Column | str:
    """No file takes the type of a bare NULL, and Spark 3.5 refuses to write old dates as dates."""
    if functions := _AS_NUMBERS.get(field.dataType.typeName()):
        return functions[0](field.name).alias(field.name)
    typed, count = re.subn(r'([tT]ype":)"void"', r'\1"string"', field.json())
    return (
        F.col(field.name).cast(StructField.fromJson(json.loads(typed)).dataType).alias(field.name)
        if count
        else field.name
    )


def _from_storable(field: StructField) -> Column | str:
    functions = _AS_NUMBERS.get(field.dataType.typeName())
    return functions[1](field.name) if functions else field.name
