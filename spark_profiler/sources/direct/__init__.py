"""The direct route: Spark's tasks read Parquet through pyarrow, which spares Spark turning rows into Arrow.

It is taken only where it surely reads what Spark would. Whatever raises a `Doubt` leaves the reading to Spark.
"""
