# Databricks notebook source
# MAGIC %md
# MAGIC # Map an undocumented lake
# MAGIC
# MAGIC Install the package first, without its `[local]` extra: `%pip install /path/to/spark_profiler`.
# MAGIC Then name a folder or a schema of tables. Without one, this invents a small shop.

# COMMAND ----------

import os

import spark_profiler as sp


def widget(name, default, label):
    if "dbutils" not in globals():  # Jupyter: edit the default, or set the name in the environment
        return os.environ.get(name.upper(), default)
    dbutils.widgets.text(name, default, label)
    return dbutils.widgets.get(name)


lake = widget("lake", "", "Folder or schema")
results = widget("results", "demo/profiles", "Keep results in")

# COMMAND ----------

if not lake:
    spark = sp.session()
    lake = {
        "customers": spark.range(1, 201).selectExpr("id AS customer_id", "concat('Shop ', id % 170) AS name"),
        "products": spark.range(1, 41).selectExpr("format_string('P%03d', id) AS sku", "id % 7 * 2.5 AS price"),
        "orders": spark.range(1, 1001).selectExpr(
            "id AS order_id", "id * 7 % 204 + 1 AS customer_id", "format_string('P%03d', id % 40 + 1) AS sku"
        ),
    }

# COMMAND ----------

# MAGIC %md
# MAGIC ## Keys and foreign keys, with a profile of each table

# COMMAND ----------

links = sp.find_relationships(lake)
sp.report(links, *map(sp.profile, links.tables.values()))

# COMMAND ----------

# MAGIC %md
# MAGIC ## The rows that refer to nothing

# COMMAND ----------

for link in [link for link in links if link.orphan_count][:3]:
    sp.preview(links.rows(link), title=f"In {link.table}, but not in {link.referenced_table}")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Keep the map
# MAGIC
# MAGIC Most wikis draw the Mermaid text.

# COMMAND ----------

links.to_delta(results)
print(links.to_mermaid())
