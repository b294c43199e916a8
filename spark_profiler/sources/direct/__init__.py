"""The direct route: Spark's tasks read Parquet through pyarrow, which spares Spark turning rows into Arrow.

It is taken only where it surely reads what Spark would. `DirectReadUnsupported` leaves the reading to Spark.
"""
