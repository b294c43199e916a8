"""The idempotency key of Parquet or CSV on remote storage, which perhaps only Spark can reach.

Spark writes it to a hidden subfolder of the output: once before the rows, and once after them. A retry that finds only
the first knows that the files are its own unfinished ones, and starts again.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.places import empty_folder
from spark_profiler.engine.storage import SparkStorage, escape_glob
from spark_profiler.sinks.retries.keys import IdempotencyKey

SUBFOLDER = "_spark_profiler_run"


def keys_in_folder(spark: SparkSession, folder: str, key: IdempotencyKey) -> list[str]:
    """That of this write, if it finished."""
    return _read(spark, folder, "finished", key)


def is_unfinished(spark: SparkSession, folder: str, key: IdempotencyKey) -> bool:
    return bool(_read(spark, folder, "started", key)) and not keys_in_folder(spark, folder, key)


@contextmanager
def recording_key(spark: SparkSession, folder: str, key: IdempotencyKey) -> Iterator[None]:
    """Surrounds an append of the rows to the folder."""
    if is_unfinished(spark, folder, key):
        empty_folder(spark, folder)
    text = spark.range(0, 1, 1, 1).select(F.lit(key.text))
    text.write.mode("error").text(f"{folder}/{SUBFOLDER}/started")
    yield
    text.write.mode("overwrite").text(f"{folder}/{SUBFOLDER}/finished")


def _read(spark: SparkSession, folder: str, stage: str, key: IdempotencyKey) -> list[str]:
    place = f"{escape_glob(folder)}/{SUBFOLDER}/{stage}"
    if not SparkStorage(spark).files(place):
        return []
    return [row.value for row in spark.read.text(place).collect() if row.value.startswith(key.label)]
