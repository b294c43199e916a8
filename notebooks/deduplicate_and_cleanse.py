# Databricks notebook source
# MAGIC %md
# MAGIC # Deduplicate and cleanse
# MAGIC
# MAGIC Install the package first, without its `[local]` extra: `%pip install /path/to/spark_profiler`.
# MAGIC Then name a table, its columns and a new output. Without a table, this invents a few customers.

# COMMAND ----------

import os

import spark_profiler as sp


def widget(name, default, label):
    if "dbutils" not in globals():  # Jupyter: edit the default, or set the name in the environment
        return os.environ.get(name.upper(), default)
    dbutils.widgets.text(name, default, label)
    return dbutils.widgets.get(name)


source = widget("source", "", "Table or path")
category = widget("category", "city", "Column to cleanse")
allowed = [value.strip() for value in widget("allowed", "London, Bristol, Leeds", "Its right values").split(",")]
match_on = [name.strip() for name in widget("match_on", "name, street, city", "Columns to match").split(",")]
threshold = widget("threshold", "auto", "Least score")
output = widget("output", "demo/customers", "Write to")

# COMMAND ----------

invented = [
    ("Jonathan Smith", "12 Mill Road", "London"),
    ("Smith, Jonathon", "12 Mill Rd", "Londno"),
    ("Maria Garcia", "3 Quay Street", "BRISTOL"),
    ("Maria Garcia", "3 Quay St", "Bristol"),
    ("Wei Chen", "81 Park Lane", "Leeds"),
]
customers = sp.read(source or sp.session().createDataFrame(invented, "name string, street string, city string"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Cleanse first
# MAGIC
# MAGIC Right spellings make duplicates easier to find. Only what was correct or surely corrected is taken over.

# COMMAND ----------

from pyspark.sql import functions as F

knowledge = sp.KnowledgeBase([sp.Domain("Allowed", values=allowed)])
judged = sp.cleanse(customers, knowledge, {category: "Allowed"}).transform(sp.preview, title="Cleansed")

is_sure = F.col(f"{category}_Status").isin("Correct", "Corrected")
best = F.when(is_sure, F.col(f"{category}_Output")).otherwise(F.col(f"{category}_Source"))
cleansed = judged.withColumn(category, best).select(*customers.columns)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Group, and review
# MAGIC
# MAGIC Move the threshold until the examples just above it are right. Then set the widget, and run again.

# COMMAND ----------

groups = sp.fuzzy_group(cleansed, on=match_on, threshold=threshold if threshold == "auto" else float(threshold))
sp.review(groups)

# COMMAND ----------

# MAGIC %md
# MAGIC ## One row for each group

# COMMAND ----------

merged = sp.deduplicate(groups).transform(sp.preview, title="Deduplicated")
print(sp.write(merged, output))
