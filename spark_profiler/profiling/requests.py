from spark_profiler.profiling.tables import run_on

__all__ = ["run_on"]
