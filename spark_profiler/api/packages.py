"""Callers are moving to `api.profiling`."""

from spark_profiler.api.profiling import profile_tables as profile_tables
from spark_profiler.operations.table_mapping import Mapped as Mapped
from spark_profiler.operations.table_mapping import map_tables as map_tables
from spark_profiler.operations.table_mapping import tables_of as tables_of
