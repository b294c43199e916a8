"""Applying decisions to a finished grouping, as Spark jobs. Only the groups that they change are read again."""

from functools import partial

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.joins import hint_by_size, hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.candidates import repartition_by_work
from spark_profiler.fuzzy.grouping.runner import Grouped, texts_of
from spark_profiler.fuzzy.master.decision_tables import TableDecisions
from spark_profiler.fuzzy.master.decisions import DecidedGroups
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.master.settling import NO_ENTITY, settle_units
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

_TASK_ENTITIES = 5000
_KEY_BYTES = 100


class Overruler:
    """Makes the groups of a table's `rows`, which have their `row_id`, agree with the decisions."""

    def __init__(
        self, run: Run, table: MatchedTable, options: GroupingOptions, key: KeyColumn, rows: DataFrame
    ) -> None:
        self._run, self._table, self._options, self._key, self._rows = run, table, options, key, rows

    def apply(self, grouped: Grouped, decided: TableDecisions) -> Grouped:
        """Return the changed groups with a new column `decisions`, and without the near misses that are decided."""
        decisions, keys = decided.decisions, sorted(decided.present)
        if not keys:
            return grouped._replace(columns=grouped.columns.withColumn("decisions", F.lit(None).cast("string")))
        self._run.step("Applying decisions")
        stored = decisions.by_row(keys)
        entities = pa.array([decisions.entities[key] for key in keys], pa.int64())
        texts = pa.array([msgspec.json.encode(stored[key]).decode() for key in keys], pa.string())
        listed = self._key.frame_of(self._run.spark, keys, entity=entities, decisions=texts)
        size = texts.nbytes + len(keys) * _KEY_BYTES
        named = grouped.columns.select("row_id", "key_out").join(hint_join(listed, size), "row_id")
        named = self._run.copy(named, is_returned=True)
        found = named.select("entity", self._key.as_text("key_out")).collect()
        groups = DecidedGroups(decisions, sorted((entity, group) for entity, group in found))

        columns = self._with_settled_groups(grouped, named, groups) if groups.to_settle else grouped.columns
        return grouped._replace(
            columns=columns.join(hint_join(named.select("row_id", "decisions"), size), "row_id", "left"),
            size=grouped.size + size,
            near_misses=[one for one in grouped.near_misses if not groups.are_decided(one.one_group, one.other_group)],
        )

    def _with_settled_groups(self, grouped: Grouped, named: DataFrame, groups: DecidedGroups) -> DataFrame:
        members = self._run.copy(self._members(grouped, named, groups))
        table, columns = self._table, grouped.columns
        scores = ["score", *(f"s{number}" for number in range(len(table.fuzzy)))]
        clean = [F.col(table.aliases[position]).alias(f"clean{n}") for n, position in enumerate(table.matched)]
        canonical = members.select(
            self._key.as_text("row_id").alias("canonical"), F.col("row_id").alias("key_out"), *clean
        )
        settled = self._settle(members, grouped, groups, scores).join(canonical, "canonical")
        changed = members.select("row_id", self._key.as_text("unit").alias("unit")).join(settled, "unit")
        unchanged_columns = [name for name in columns.columns if name == "row_id" or name not in changed.columns]
        changed = columns.select(*unchanged_columns).join(changed, "row_id").select(*columns.columns)
        if "is_kept" in columns.columns:  # These groups must now compete for their ids.
            changed = changed.withColumn("is_kept", F.lit(False))
        changed = self._run.copy(changed, is_returned=True)
        return columns.join(hint_by_size(changed.select("row_id")), "row_id", "anti").unionByName(changed)

    def _members(self, grouped: Grouped, named: DataFrame, groups: DecidedGroups) -> DataFrame:
        """Return the rows of the groups that change, each with its `cluster`, `entity`, `text` and `unit`."""
        clusters = pa.table({"entity": list(groups.to_settle), "cluster": list(groups.to_settle.values())})
        touched = named.join(F.broadcast(frame_of_table(self._run.spark, clusters)), "entity")
        touched = F.broadcast(touched.select("key_out", "cluster").distinct())
        members = grouped.columns.select("row_id", "key_out").join(touched, "key_out")
        members = members.join(F.broadcast(named.select("row_id", "entity")), "row_id", "left")
        rows = self._run.copy(self._rows.select("row_id", *self._table.columns_at([])).join(members, "row_id"))
        texts = texts_of(self._table, self._options, grouped.rule, rows).select("row_id", "text")
        own_key = F.expr("CASE WHEN entity IS NOT NULL OR row_id = key_out THEN row_id END")
        unit = F.min("row_id").over(Window.partitionBy("key_out", "text", own_key))
        return rows.join(texts, "row_id").withColumn("unit", unit)

    def _settle(self, members: DataFrame, grouped: Grouped, groups: DecidedGroups, scores: list[str]) -> DataFrame:
        """Return the texts of each `unit` and of its `canonical` unit, and its scores against that."""
        by_cluster = repartition_by_work(members, len(groups.to_settle), _TASK_ENTITIES, "cluster")
        units = by_cluster.groupBy("cluster", "unit", "key_out", "entity", "text").count()
        described = units.sortWithinPartitions("unit").select(
            self._key.as_text("unit").alias("unit"),
            self._key.as_text("key_out").alias("group"),
            F.coalesce("entity", F.lit(NO_ENTITY)).alias("entity"),
            F.expr("unit = key_out AS is_canonical"),
            F.col("count").alias("rows"),
            "text",
        )
        schema = "unit string, canonical string" + "".join(f", {name} double" for name in scores)
        return described.mapInArrow(partial(settle_units, grouped.scorer, groups.conflicts), schema)
