"""Tables and queries of a database, through JDBC."""

from spark_profiler.engine.databases import QUERY as QUERY
