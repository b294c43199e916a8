# Databricks notebook source
# MAGIC %md
# MAGIC # Gate a load
# MAGIC
# MAGIC Install the package first, without its `[local]` extra: `%pip install /path/to/spark_profiler`.
# MAGIC Then name the new data, its rules and the outputs. Without a file of rules, this drafts some to start from.

# COMMAND ----------

import os

import spark_profiler as sp


def widget(name, default, label):
    if "dbutils" not in globals():  # Jupyter: edit the default, or set the name in the environment
        return os.environ.get(name.upper(), default)
    dbutils.widgets.text(name, default, label)
    return dbutils.widgets.get(name)


source = widget("source", "demo/orders", "New data")
rules_file = widget("rules_file", "", "Rules (YAML)")
target = widget("target", "demo/loaded", "Append good rows to")
quarantine = widget("quarantine", "demo/quarantine", "Append the others to")
verdicts = widget("verdicts", "demo/profiles", "Keep verdicts in")
run_id = widget("run_id", "", "Load's name, so that a retry adds nothing") or None

# COMMAND ----------

rules = sp.Rules.load(rules_file) if rules_file else sp.suggest(source)
print(rules)

# COMMAND ----------

verdict = sp.check(source, rules)
verdict.to_delta(verdicts)
verdict

# COMMAND ----------

# MAGIC %md
# MAGIC ## The rows that break a rule, with their reasons

# COMMAND ----------

rejected = verdict.quarantine.transform(sp.preview, title="Quarantine")
print(sp.write(rejected, quarantine, "append", run_id=run_id))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Load, unless the gate failed
# MAGIC
# MAGIC `require` raises then, which stops the notebook and fails its job.

# COMMAND ----------

print(sp.write(verdict.require().good, target, "append", run_id=run_id))
