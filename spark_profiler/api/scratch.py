"""The session, and freeing the copies behind results."""

import threading
import time
from typing import TYPE_CHECKING

from spark_profiler.engine.files import PathLike
from spark_profiler.engine.run import RETURNED
from spark_profiler.engine.session import get_session
from spark_profiler.model.errors import RequestError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def session() -> "SparkSession":
    """The active SparkSession, or else the local one with Delta that any call would start."""
    return get_session()


def release(*, this_thread: bool = False) -> None:
    """Free the rows behind all the DataFrames that were returned so far. They cannot be used afterwards.

    A call that is running in another thread is not harmed: the rows go when it ends, and its own results stay.

    Args:
        this_thread: Free only the results of this thread's calls. Each stream has a thread of its own.
    """
    RETURNED.release(threading.current_thread() if this_thread else None)


def clean(scratch: PathLike, older_than_hours: float = 24) -> list[str]:
    """Remove the copies that killed runs left in a scratch folder or schema, and return their names.

    A younger copy may belong to a run that is still going.
    """
    if not older_than_hours >= 0:
        raise RequestError(f"older_than_hours={older_than_hours!r} is not an age; pass 0 or more.")
    spark = get_session()

    from spark_profiler.engine.failures import explained
    from spark_profiler.engine.scratch import Scratch

    with explained(scratch):
        place = Scratch.at(spark, scratch)
        for name in (names := place.made_before(time.time() - 3600 * older_than_hours)):
            place.remove(name)
    return names
