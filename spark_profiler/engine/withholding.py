"""While some column is masked, no message may quote data: an error does not say whose value it holds."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from spark_profiler.model.errors import ProfilerError

QUERY_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")  # PySpark logs what it raises

_is_withheld = ContextVar("is_withheld", default=False)


def is_withheld() -> bool:
    return _is_withheld.get()


def quotable(text: str) -> str:
    """For a message that would show a piece of the data."""
    return "that mask withholds" if is_withheld() else text


@contextmanager
def withholding(is_masked: object) -> Iterator[None]:
    """Our errors lose their causes too, which a traceback would print."""
    if not is_masked:
        yield
        return
    with suppress(ImportError):  # Spark 3.5 has no such loggers
        from pyspark.logger import PySparkLogger

        for name in QUERY_LOGGERS:
            PySparkLogger.getLogger(name).addFilter(_is_loggable)
    token = _is_withheld.set(True)
    try:
        yield
    except ProfilerError as error:
        error.__cause__ = error.__context__ = None
        raise
    finally:
        _is_withheld.reset(token)


def _is_loggable(_: logging.LogRecord) -> bool:
    return not is_withheld()
