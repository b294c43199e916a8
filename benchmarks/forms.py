"""The profile of one table in each form that users have it in, beside DuckDB's SUMMARIZE, in one warm Spark.

DuckDB reads the flat Parquet file, unless the form is a file that it can read too.
"""

import argparse
from functools import partial
from statistics import median

import duckdb
from common import DATA, describe_machine, timed
from contenders import CORES, HEAP
from pyspark.sql import functions as F
from shapes import TABLES

import spark_profiler as sp
from spark_profiler.engine.jars import DELTA_JARS
from spark_profiler.engine.session import get_session

CSV_ROWS, JSON_ROWS = 2_000_000, 1_000_000


class Forms:
    """Each public method prepares a form, and returns our work and the table that DuckDB summarises."""

    def __init__(self, spark, name):
        self._spark, self._name, self._table = spark, name, TABLES[name]
        self._flat = str(self._table.path())

    def path(self):
        return partial(sp.profile, self._flat), f"'{self._flat}'"

    def read(self):
        return lambda: sp.profile(self._spark.read.parquet(self._flat)), f"'{self._flat}'"

    def name(self):
        return partial(sp.profile, self._in_catalog("whole")), f"'{self._flat}'"

    def deleted(self):
        return partial(sp.profile, self._in_catalog("deleted", self._table.few_rows)), f"'{self._flat}'"

    def filtered(self):
        where = self._table.most_rows
        return partial(sp.profile, self._flat, where=where), f"(FROM '{self._flat}' WHERE {where})"

    def nested(self):
        path, (fields, items) = DATA / f"{self._name}-nested", self._table.nested
        if not path.exists():
            nested = {"fields": F.struct(*fields), "items": F.array(*items)}
            self._spark.read.parquet(self._flat).withColumns(nested).drop(*fields, *items).write.parquet(str(path))
        return partial(sp.profile, path), f"'{self._flat}'"

    def computed(self):
        """No file holds this DataFrame's rows, so Spark has to pass them to Python."""
        frame = self._spark.read.parquet(self._flat)
        first = next(name for name, kind in frame.dtypes if kind == "bigint")
        return partial(sp.profile, frame.withColumn(first, F.col(first) + 1)), f"'{self._flat}'"

    def csv(self):
        return self._as_text("csv", CSV_ROWS)

    def json(self):
        return self._as_text("jsonl", JSON_ROWS)

    def _as_text(self, suffix, rows):
        if not (path := DATA / f"{self._name}.{suffix}").exists():
            duckdb.sql(f"COPY (FROM '{self._flat}' LIMIT {rows}) TO '{path}'")
        return partial(sp.profile, path), f"'{path}'"

    def _in_catalog(self, variant, deleted=None):
        """A Delta table with deletion vectors enabled, as Databricks makes it by default."""
        name, path = f"{self._name}_{variant}", DATA / f"{self._name}-{variant}.delta"
        if not path.exists():
            writer = self._spark.read.parquet(self._flat).write.format("delta")
            writer.option("delta.enableDeletionVectors", "true").save(str(path))
            if deleted:
                self._spark.sql(f"DELETE FROM delta.`{path}` WHERE {deleted}")
        self._spark.sql(f"CREATE TABLE IF NOT EXISTS {name} USING delta LOCATION '{path}'")
        return name


FORMS = [name for name in vars(Forms) if not name.startswith("_")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, default="lineitem")
    parser.add_argument("--forms", nargs="*", choices=FORMS, default=FORMS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    spark = get_session(DELTA_JARS, settings={"spark.driver.memory": HEAP})
    peer = duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False})
    forms = Forms(spark, options.table)
    print(f"{options.table}; {describe_machine(spark)}; DuckDB {duckdb.__version__}")
    for form in options.forms:
        work, table = getattr(forms, form)()
        route, ours, theirs = work().route, [], []
        for _ in range(options.rounds):  # They take turns, so that a noisy spell hits both.
            ours.append(timed(work)[0])
            theirs.append(timed(lambda table=table: peer.sql(f"SUMMARIZE FROM {table}").fetchall())[0])
        seconds, peers = median(ours), median(theirs)
        print(f"{form:<10}{seconds:6.2f} s, DuckDB {peers:6.2f} s: {peers / seconds:5.2f} times its speed. {route}")


if __name__ == "__main__":
    main()
