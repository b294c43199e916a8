"""Making a few calls to Spark at once, where each mostly waits, or keeps only one core busy."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

import pyspark
from pyspark.sql import SparkSession

from spark_profiler.engine.control import has_jvm
from spark_profiler.engine.jars import is_spark_3

T = TypeVar("T")


@contextmanager
def in_background(spark: SparkSession, work: Callable[[], T]) -> Iterator[Future[T]]:
    """Do the work in another thread during the block, which waits for it at its end. Its error is in the future.

    The thread has this one's mask and job tags, so a deadline cancels its jobs too.
    """
    inherit: Any = pyspark.inheritable_thread_target
    if not (is_spark_3() and has_jvm(spark)):  # Classic Spark 3.5 takes no session here.
        inherit = inherit(spark)
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(copy_context().run, inherit(work))
