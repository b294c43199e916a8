"""A grouping from start to end: its inputs are checked, its rows grouped, and then decisions and ids applied.

All the way the rows have the table's own columns, the `row_id` that becomes `_key_in`, and the bytes of a `key`.
"""

import warnings
from typing import NamedTuple

from msgspec.structs import replace
from pyspark.sql import DataFrame

from spark_profiler.engine.joins import hint_join
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy import outputs
from spark_profiler.fuzzy.grouping.incremental import regroup_rows
from spark_profiler.fuzzy.grouping.members import KEY_BYTES, with_canonical_rows
from spark_profiler.fuzzy.grouping.numbered import read_numbered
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
    """The rows with the columns to add, their groups, and the figures of these names in the note."""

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
    run.step("Reading")
    if key:
        earlier = PreviousGroups(previous, table, key, settings) if previous else None
        rows, grouped, checksum, gone = _group_by_key(run, table, options, key, earlier, decisions)
    else:
        rows, grouped, checksum, gone = _group_without_key(run, table, options)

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
    result = with_note(rows.selectExpr(*table.aliases, *added, *table.raw_columns()), "score", note)
    return table.to_result(
        result.toDF(*table.names, *added.values(), *table.raw_columns()), stability=Stability.DURABLE
    )


def _group_without_key(run: Run, table: MatchedTable, options: GroupingOptions) -> _Outcome:
    # Without a key, only a copy can tell equal rows apart.
    rows = table.frame.selectExpr("*", "binary(string(monotonically_increasing_id())) AS key")
    rows = run.copy(rows, is_returned=True)
    numbered = read_numbered(run, table, options, rows)
    grouped = group_rows(run, table, options, numbered)
    numbers = run.copy(numbered.keys.to_frame(run.spark).toDF("row_id", "key"), is_returned=True)
    rows = rows.join(hint_join(numbers, numbered.count * KEY_BYTES), "key")
    return _Outcome(with_canonical_rows(run, table, rows, grouped.members), grouped)


def _group_by_key(
    run: Run,
    table: MatchedTable,
    options: GroupingOptions,
    key: KeyColumn,
    previous: PreviousGroups | None,
    decisions: Rows | None,
) -> _Outcome:
    """All inputs are checked before any rows are compared."""
    written = read_decisions(decisions) if decisions else []
    near_misses = _NEAR_MISSES + len(written)  # Each decision may settle one of them.
    lined_up = previous.line_up(run) if previous else None
    if lined_up:
        rows, checksum = lined_up.earlier.rows.where("is_present"), lined_up.checksum
        decided = match_decisions(written, rows, key)
        if lined_up.had_decisions and not written:
            text = "previous was made with decisions, and this run has none, so they no longer hold."
            warnings.warn(text, ProfilerWarning, stacklevel=2)
        regrouped = regroup_rows(run, table, options, lined_up.earlier, near_misses)
        grouped = regrouped or group_rows(run, table, options, read_numbered(run, table, options, rows), near_misses)
    else:
        rows = key.with_keys(table.durable(run))
        numbered = read_numbered(run, table, options, rows)
        if key.is_collated or not numbered.has_plain_keys:
            key.check_unique(rows)
        decided, checksum = match_decisions(written, rows, key), numbered.checksum
        grouped = group_rows(run, table, options, numbered, near_misses)

    overruler = Overruler(run, table, options, decided) if decisions else None
    if overruler:
        grouped = overruler.apply(rows, grouped)
    result = with_canonical_rows(run, table, rows, grouped.members)
    if overruler:
        result = overruler.with_decisions(result)
    if not lined_up:
        return _Outcome(with_first_ids(result), grouped, checksum)
    return _Outcome(with_inherited_ids(run, result, grouped, lined_up.fingerprint), grouped, checksum, lined_up.gone)
