"""Applying decisions to a finished grouping, as Spark jobs. Only the groups that they change are read again."""

from functools import partial

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.joins import hint_join, repartition_by_work
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.members import KEY_BYTES, Members
from spark_profiler.fuzzy.grouping.pipeline import score_names
from spark_profiler.fuzzy.grouping.runner import Grouped, stored_plan
from spark_profiler.fuzzy.master.decision_tables import TableDecisions
from spark_profiler.fuzzy.master.decisions import DecidedGroups
from spark_profiler.fuzzy.master.settling import NO_ENTITY, settle_units
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

_TASK_GROUPS = 5000


class Overruler:
    """Makes the groups of a table agree with the decisions."""

    def __init__(self, run: Run, table: MatchedTable, options: GroupingOptions, decided: TableDecisions) -> None:
        self._run, self._table, self._options = run, table, options
        self._decisions, self._keys = decided.decisions, sorted(decided.present)

    def with_decisions(self, rows: DataFrame) -> DataFrame:
        """Add the column `decisions`, which has those that name a row as JSON."""
        if not self._keys:
            return rows.selectExpr("*", "string(NULL) AS decisions")
        stored = self._decisions.by_row(self._keys)
        texts = pa.array([msgspec.json.encode(stored[key]).decode() for key in self._keys], pa.string())
        listed = self._run.copy(self._by_key(decisions=texts), is_returned=True)
        return rows.join(hint_join(listed, texts.nbytes + len(texts) * KEY_BYTES), "key", "left")

    def apply(self, rows: DataFrame, grouped: Grouped) -> Grouped:
        """Return the changed groups, without the near misses that are decided."""
        if not self._keys:
            return grouped
        self._run.step("Applying decisions")
        entities = {key.encode(): self._decisions.entities[key] for key in self._keys}
        named = hint_join(self._by_key(entity=pa.array(entities.values(), pa.int64())), len(entities) * KEY_BYTES)
        found = grouped.members.frame.join(named, "key").select("key", "canonical").collect()
        canonical = {bytes(key): bytes(group) for key, group in found}
        groups = DecidedGroups(self._decisions, sorted((one, canonical.get(key, key)) for key, one in entities.items()))
        misses = [
            pair
            for pair in grouped.near_misses
            if not groups.are_decided(pair.one_group.encode(), pair.other_group.encode())
        ]
        grouped = grouped._replace(near_misses=misses)
        return self._with_settled_groups(rows, grouped, named, groups) if groups.to_settle else grouped

    def _by_key(self, **columns: pa.Array) -> DataFrame:
        """Return the `key` of each row that a decision names, with these columns."""
        return frame_of_table(self._run.spark, pa.table({"key": pa.array(self._keys, pa.binary()), **columns}))

    def _with_settled_groups(
        self, rows: DataFrame, grouped: Grouped, named: DataFrame, groups: DecidedGroups
    ) -> Grouped:
        clusters, members = groups.to_settle, grouped.members
        listed = pa.table({"group_key": pa.array(list(clusters), pa.binary()), "cluster": list(clusters.values())})
        touched = hint_join(frame_of_table(self._run.spark, listed), len(clusters) * KEY_BYTES)
        values = members.with_groups(self._table.as_bytes(rows, "key", "row_id"))
        units = self._run.copy(self._with_units(values.join(touched, "group_key").join(named, "key", "left")))

        settled = units.select("key", "unit").join(self._settle(units, grouped, groups), "unit").drop("unit")
        others = members.frame.join(touched.select(F.col("group_key").alias("canonical")), "canonical", "anti")
        both = others.unionByName(settled.where("key != canonical"))
        if grouped.regrouped is not None:  # These groups must now compete for their ids.
            grouped = grouped._replace(regrouped=grouped.regrouped.union(units.select("key")))
        return grouped._replace(members=Members(both, members.count + len(self._keys), members.row_bytes))

    def _with_units(self, members: DataFrame) -> DataFrame:
        """Add the `unit`, which is the least key of the rows that move together, and the number of its `rows`."""
        own_key = F.expr("CASE WHEN entity IS NOT NULL OR key = group_key THEN key END")
        equal_rows = Window.partitionBy("group_key", *self._table.value_names, own_key)
        unit, rows = F.min_by("key", "row_id").over(equal_rows), F.count("*").over(equal_rows)
        return members.withColumns({"unit": unit, "rows": rows})

    def _settle(self, units: DataFrame, grouped: Grouped, groups: DecidedGroups) -> DataFrame:
        """Return each `unit` with its `canonical` unit, and its scores against that."""
        table = self._table
        units = repartition_by_work(units.where("unit = key"), len(groups.to_settle), _TASK_GROUPS, "cluster")
        described = units.sortWithinPartitions("row_id").selectExpr(
            "unit",
            "group_key",
            f"coalesce(entity, {NO_ENTITY}) AS entity",
            "unit = group_key AS is_canonical",
            "rows",
            *table.value_names,
        )
        normalise = stored_plan(table, self._options, grouped.rule).normalise
        scores = "".join(f", {name} double" for name in score_names(len(table.fuzzy)))
        task = partial(settle_units, normalise, grouped.scorer, groups.conflicts)
        return described.mapInArrow(task, f"unit binary, canonical binary{scores}")
