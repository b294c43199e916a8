"""Callers are moving to `api.profiling`."""

from spark_profiler.api.profiling import merge as merge
