"""Applying decisions to a finished grouping, as Spark jobs. Only the groups that they change are read again."""

from functools import partial

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.candidates import repartition_by_work
from spark_profiler.fuzzy.grouping.numbered import value_names
from spark_profiler.fuzzy.grouping.pipeline import score_names
from spark_profiler.fuzzy.grouping.runner import Grouped, stored_plan
from spark_profiler.fuzzy.master.decision_tables import TableDecisions
from spark_profiler.fuzzy.master.decisions import DecidedGroups
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.master.settling import NO_ENTITY, settle_units
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.grouping import GroupingOptions

_TASK_GROUPS = 5000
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
        listed, size = self._run.copy(listed, is_returned=True), texts.nbytes + len(keys) * _KEY_BYTES
        named = hint_join(listed.select("row_id", "entity"), len(keys) * _KEY_BYTES)

        # A group goes by the bytes of its key, since Spark allows text to be invalid.
        columns = grouped.columns.withColumn("group", self._key.as_text("key_out").cast("binary"))
        found = columns.join(named, "row_id").select("entity", "group").collect()
        groups = DecidedGroups(decisions, sorted((entity, bytes(group)) for entity, group in found))
        if groups.to_settle:
            columns = self._with_settled_groups(grouped, columns, named, groups)
        misses = grouped.near_misses
        return grouped._replace(
            columns=columns.drop("group").join(hint_join(listed.drop("entity"), size), "row_id", "left"),
            size=grouped.size + size,
            near_misses=[
                one for one in misses if not groups.are_decided(one.one_group.encode(), one.other_group.encode())
            ],
        )

    def _with_settled_groups(
        self, grouped: Grouped, columns: DataFrame, named: DataFrame, groups: DecidedGroups
    ) -> DataFrame:
        table, clusters = self._table, groups.to_settle
        listed = pa.table({"group": pa.array(list(clusters), pa.binary()), "cluster": list(clusters.values())})
        touched = self._run.copy(frame_of_table(self._run.spark, listed), is_returned=True)
        touched = hint_join(touched, len(clusters) * _KEY_BYTES)
        members = self._run.copy(self._with_units(columns.join(touched, "group").join(named, "row_id", "left")))

        clean = [F.col(table.aliases[position]).alias(f"clean{n}") for n, position in enumerate(table.matched)]
        own_text = self._key.as_text("row_id").cast("binary")
        canonical = members.select(own_text.alias("canonical"), F.col("row_id").alias("key_out"), *clean)
        settled = self._settle(members, grouped, groups).join(canonical, "canonical")
        others = [name for name in columns.columns if name not in settled.columns]
        changed = members.select(*others, self._key.as_text("unit").cast("binary").alias("unit")).join(settled, "unit")
        if "is_kept" in columns.columns:  # These groups must now compete for their ids.
            changed = changed.withColumn("is_kept", F.lit(False))
        changed = self._run.copy(changed.select(*columns.columns), is_returned=True)
        return columns.join(touched, "group", "anti").unionByName(changed)

    def _with_units(self, members: DataFrame) -> DataFrame:
        """Add the matched values, and the `unit`, which is the least key of the rows that move together."""
        table = self._table
        rows = table.with_texts(self._rows.select("row_id", *table.columns_at([])).join(members, "row_id"), table)
        own_key = F.expr("CASE WHEN entity IS NOT NULL OR row_id = key_out THEN row_id END")
        equal_rows = Window.partitionBy("group", "signature", own_key)
        return rows.withColumns({"unit": F.min("row_id").over(equal_rows), "rows": F.count("*").over(equal_rows)})

    def _settle(self, members: DataFrame, grouped: Grouped, groups: DecidedGroups) -> DataFrame:
        """Return the texts of each `unit` and of its `canonical` unit, and its scores against that."""
        table = self._table
        units = repartition_by_work(members.where("unit = row_id"), len(groups.to_settle), _TASK_GROUPS, "cluster")
        described = units.sortWithinPartitions("unit").select(
            self._key.as_text("unit").cast("binary").alias("unit"),
            "group",
            F.coalesce("entity", F.lit(NO_ENTITY)).alias("entity"),
            F.expr("unit = key_out AS is_canonical"),
            "rows",
            *(F.col(name).cast("binary") for name in value_names(table)),
        )
        normalise = stored_plan(table, self._options, grouped.rule).normalise
        scores = "".join(f", {name} double" for name in score_names(len(table.fuzzy)))
        task = partial(settle_units, normalise, grouped.scorer, groups.conflicts)
        return described.mapInArrow(task, f"unit binary, canonical binary{scores}")
