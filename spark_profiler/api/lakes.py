"""Callers are moving to `api.profiling`."""

from spark_profiler.api.profiling import profile_lake as profile_lake
