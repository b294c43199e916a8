# Databricks notebook source
# MAGIC %md
# MAGIC # Profile a Delta table
# MAGIC
# MAGIC Install the package first, without its `[local]` extra: `%pip install /path/to/spark_profiler`.
# MAGIC Then name your table, and the schema or folder that is to keep its profiles.

# COMMAND ----------

import os

import spark_profiler as sp


def widget(name, default, label):
    if "dbutils" not in globals():  # Jupyter: edit the default, or set the name in the environment
        return os.environ.get(name.upper(), default)
    dbutils.widgets.text(name, default, label)
    return dbutils.widgets.get(name)


source = widget("source", "demo/orders", "Table or path")
profiles = widget("profiles", "demo/profiles", "Keep profiles in")
mask = [name.strip() for name in widget("mask", "email", "Columns to mask").split(",") if name.strip()]

# COMMAND ----------

profile = sp.profile(source, mask=mask)
profile

# COMMAND ----------

# MAGIC %md
# MAGIC ## From a figure to its rows
# MAGIC
# MAGIC A click on a count in the report gives the call to copy. The rows are of the version that was profiled.

# COMMAND ----------

emptiest = max(profile, key=lambda column: column.null_count or 0)
rows = profile.rows(emptiest.nulls).transform(sp.preview, title=f"NULL in {emptiest.name}")

# COMMAND ----------

# MAGIC %md
# MAGIC ## The figures as a DataFrame

# COMMAND ----------

figures = profile.to_dataframe().select("column_name", "null_ratio", "distinct_count").transform(sp.preview)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Keep it, to query with SQL later

# COMMAND ----------

profile.to_delta(profiles)
