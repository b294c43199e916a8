"""The place of a saved index."""

from pyspark.sql import DataFrame, SparkSession

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import Run
from spark_profiler.sinks.delta.destination import DeltaDestination
from spark_profiler.sinks.places import format_of_rows


class Destination:
    def __init__(self, spark: SparkSession, location: PathLike) -> None:
        self.spark, self.format = spark, format_of_rows(location)
        if self.format == "delta":
            self._table = DeltaDestination.at(Run(spark), location)

    @classmethod
    def at(cls, spark: SparkSession, location: PathLike) -> "Destination":
        return cls(spark, location)

    def __str__(self) -> str:
        return str(self._table)

    def exists(self) -> bool:
        return self._table.exists()

    def read(self) -> DataFrame:
        return self._table.read()

    def write(self, rows: DataFrame, *partitions: str) -> None:
        self._table.replace(rows, partitions)
