"""A grouping from start to end: its inputs are checked, its rows grouped, and then decisions and ids applied.

The result is the table's rows, with the added columns joined to them when they are read.
"""

import warnings
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy import outputs
from spark_profiler.fuzzy.grouping.incremental import regroup_rows
from spark_profiler.fuzzy.grouping.runner import Grouped, group_rows
from spark_profiler.fuzzy.master.decision_tables import match_decisions, read_decisions
from spark_profiler.fuzzy.master.ids import with_first_ids, with_inherited_ids
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.master.overruling import Overruler
from spark_profiler.fuzzy.master.previous import PreviousGroups
from spark_profiler.fuzzy.outputs import GroupingNote, GroupingSettings, NearMiss, with_note
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.model.grouping import GroupingOptions
from spark_profiler.model.sources import Stability
from spark_profiler.model.version import __version__
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source

_NEAR_MISSES = 100


class _Outcome(NamedTuple):
    """The durable rows with their `row_id`, their groups, and the figures of these names in the note."""

    rows: DataFrame
    grouped: Grouped
    checksum: int | None = None
    gone: int = 0


def group(
    run: Run, table: MatchedTable, options: GroupingOptions, previous: Source | None, decisions: Rows | None
) -> DataFrame:
    key = None if options.key is None else KeyColumn(table, options.key)
    matched = [table.names[position] for position in table.matched]
    added = outputs.ssis_columns(matched, table.similarity_names)
    if key:
        added["group_id"] = outputs.GROUP_ID
    if previous:
        added["earlier_id"] = outputs.PREVIOUS_GROUP_ID
    if decisions:
        added["decisions"] = outputs.DECISIONS
    table.check_free(list(added.values()), "rename or drop the table's own, and match on each column once")

    # The note has the names as the table spells them, so that two spellings make the same settings.
    on = tuple(replace(match, column=name) for match, name in zip(table.on, matched, strict=True))
    settings = GroupingSettings(on, replace(options, key=key.name if key else None), __version__)
    if key:
        earlier = PreviousGroups(previous, table, key, settings) if previous else None
        rows, grouped, checksum, gone = _group_by_key(run, table, options, key, earlier, decisions)
    else:
        rows, grouped, checksum, gone = _group_without_key(run, table, options)

    joined = rows.join(hint_join(grouped.columns.select("row_id", *added), grouped.size), "row_id")
    result = joined.select(*table.aliases, *added, *table.raw_columns())
    result = result.toDF(*table.names, *added.values(), *table.raw_columns())
    note = GroupingNote(
        grouped.rule,
        list(added.values()),
        options.stand_ins,
        options.detect_stand_ins,
        key.name if key else None,
        [NearMiss(pair.one, pair.other, pair.score) for pair in grouped.near_misses[:_NEAR_MISSES]],
        settings,
        grouped.rows,
        checksum,
        gone,
    )
    return table.to_result(with_note(result, outputs.SCORE, note), stability=Stability.DURABLE)


def _group_without_key(run: Run, table: MatchedTable, options: GroupingOptions) -> _Outcome:
    run.step("Reading")
    # Without a key, only a copy can tell equal rows apart.
    rows = run.copy(table.frame.withColumn("row_id", F.monotonically_increasing_id()), is_returned=True)
    return _Outcome(rows, group_rows(run, table, options, rows))


def _group_by_key(
    run: Run,
    table: MatchedTable,
    options: GroupingOptions,
    key: KeyColumn,
    previous: PreviousGroups | None,
    decisions: Rows | None,
) -> _Outcome:
    """All inputs are checked before any rows are compared."""
    run.step("Reading")
    written = read_decisions(decisions) if decisions else []
    rows = table.durable(run).withColumn("row_id", F.col(key.alias))
    lined_up = previous.line_up(run, rows) if previous else None
    count, checksum = (lined_up.earlier.present, lined_up.checksum) if lined_up else key.check_unique(rows, table)
    decided = match_decisions(written, rows, key)
    if lined_up and lined_up.had_decisions and not written:
        text = "previous was made with decisions, and this run has none, so they no longer hold."
        warnings.warn(text, ProfilerWarning, stacklevel=2)

    near_misses = _NEAR_MISSES + len(written)  # Each decision may settle one of them.
    regrouped = regroup_rows(run, table, options, rows, lined_up.earlier, near_misses) if lined_up else None
    grouped = regrouped or group_rows(run, table, options, rows, near_misses, count)
    if decisions:
        grouped = Overruler(run, table, options, key, rows).apply(grouped, decided)
    if lined_up:
        grouped = with_inherited_ids(run, grouped, key, lined_up.earlier, lined_up.fingerprint)
    else:
        grouped = with_first_ids(grouped, key)
    return _Outcome(rows, grouped, checksum, lined_up.gone if lined_up else 0)
