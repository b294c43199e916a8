"""A history's mask: keeping it from run to run, hiding older values from readers, and removing those for good."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from spark_profiler.formats.table_rows import GROUP_TABLES
from spark_profiler.history.check_store import CheckStore, StoredCheck
from spark_profiler.history.store import TABLE, Head
from spark_profiler.model.errors import RequestError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.sql import text_constant
from spark_profiler.model.values import MASK
from spark_profiler.profiling.masking import masked_later, masked_requests
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.sinks.delta_store import DeltaStore
from spark_profiler.sources.delta.describe import describe_detail
from spark_profiler.sources.source import Source

_RETENTION, _AT_ONCE = "delta.deletedFileRetentionDuration", "interval 0 seconds"


def mask_for_check(store: CheckStore) -> tuple[str, ...]:
    """Return the mask that a check keeps: that of the last check, and that of any update since."""
    newest = store.runs.newest
    kept, known_update = (newest.mask, newest.last_update) if newest else ((), -1)
    if store.last_update not in (-1, known_update) and (head := store.updates.head()):
        return tuple(dict.fromkeys([*kept, *head.mask]))
    return kept


def mask_from_checks(store: CheckStore, head: Head | None) -> tuple[str, ...]:
    """Return the mask that an update keeps besides its own: that of a check since the update at `head`."""
    newest = store.runs.newest
    return newest.mask if newest and (not head or newest.last_update >= head.sequence) else ()


def require_masked_columns(table: Source, kept_mask: Sequence[str]) -> None:
    """Refuse a table that lacks a column of the kept mask. If that was renamed, it would be stored in clear."""
    if gone := set(kept_mask) - {WILDCARD, *table.having(kept_mask)}:
        raise RequestError(f"The masked column {min(gone)!r} is gone from {table.info}; pass the mask anew.")


def all_hidden_columns(store: CheckStore, runs: Sequence[ProfileRun], last_update: ProfileRun | None) -> set[str]:
    """Return the columns of these runs that the last update hides, or the last check."""
    hidden = hidden_columns(runs, last_update) if last_update else set()
    if (newest := store.runs.newest) and newest.mask:
        hidden |= hidden_columns(runs, store.profiles({newest.profile_id})[newest.profile_id])
        if WILDCARD in newest.mask:
            hidden.update(*(_named_columns(run.tables[0]) for run in runs))
    return hidden


def hidden_columns(runs: Iterable[ProfileRun], newest: ProfileRun) -> set[str]:
    """Return the columns that the newest run masks, and those that are gone and were or may be masked."""
    (table,) = newest.tables
    masked, masks_all = set(table.source.masked), bool(table.update and table.update.masks_all)
    shown, hidden = _named_columns(table) - masked, set(masked)
    for earlier in (run.tables[0] for run in runs):
        named = _named_columns(earlier)
        hidden |= set(earlier.source.masked) - shown
        if masks_all or (masked & _named_columns(table)) - named:
            hidden |= named - shown
    return hidden


def with_mask(run: ProfileRun, hidden: Collection[str]) -> ProfileRun:
    table = masked_later(run.tables[0], hidden)
    requests = masked_requests(run.requests, table, {}) if table.source.masked else run.requests
    return replace(run, tables=(table,), requests=requests)


def purge_store(store: CheckStore, head: Head | None) -> int:
    """Remove the masked values from the earlier runs. The runs themselves are replaced last, so it can be rerun."""
    updates, checks = list(store.updates.every_run()) if head else [], list(store.every_check())
    runs = [*updates, *(check.profile for check in checks if check.profile)]
    if not (hidden := all_hidden_columns(store, runs, head.run if head else None)):
        source = (head.run if head else runs[0]).tables[0].source
        raise RequestError(f"The history of {source} has no mask; update it with one first.")
    changed, tables = [run for run in updates if _has_values(run, hidden)], store.updates.tables
    if changed:
        _purge_profile_tables(tables, changed, hidden)
        store.updates.replace_runs({run.run_id: with_mask(run, hidden) for run in changed})
    purged = [_purged_check(check, hidden) for check in checks]
    changed_checks = [before for before, after in zip(checks, purged, strict=True) if before is not after]
    if changed_checks:
        store.replace_all(purged)
    _vacuum_at_once(tables, TABLE)  # Also for the states that the mask has deleted.
    # A check may have several attempts, and the figures that it took over from an update have that update's id.
    return len({run.run_id for run in changed} | {check.attempt.run_id for check in changed_checks})


def _purged_check(check: StoredCheck, hidden: Collection[str]) -> StoredCheck:
    """Return the very same check if it has nothing to remove."""
    attempt = check.attempt.without_values_of(hidden)
    if attempt == check.attempt and not (check.profile and _has_values(check.profile, hidden)):
        return check
    # A guess at a value could be tested against the digest of the rows.
    attempt = replace(attempt.without_names_that_mention(hidden), data="")
    return StoredCheck(attempt, check.reason, with_mask(check.profile, hidden) if check.profile else None)


def _named_columns(table: TableProfile) -> set[str]:
    """Return the columns whose values a result may hold."""
    columns = [profile.column for profile in table.columns]
    columns += (*table.by, *(column for result in table.table_results for column in result.all_columns))
    return {column.name for column in columns}


def _has_values(run: ProfileRun, hidden: Collection[str]) -> bool:
    (table,) = run.tables
    has_open_column = bool(_named_columns(table).intersection(hidden) - set(table.source.masked))
    return has_open_column or masked_later(table, hidden).source.where != table.source.where


def _purge_profile_tables(tables: DeltaStore, runs: Collection[ProfileRun], hidden: Collection[str]) -> None:
    """The command also writes each run to the usual tables beside the history."""
    spark = tables.spark
    of_runs = f"run_id IN ({_sql_texts(run.run_id for run in runs)})"
    names = _sql_texts(hidden)
    of_columns = f"{of_runs} AND column_name IN ({names})"
    of_groups = f"{of_runs} AND (column_name IN ({names}) OR arrays_overlap(group_by, array({names})))"
    conditions = dict.fromkeys(GROUP_TABLES, of_columns) | dict.fromkeys(GROUP_TABLES.values(), of_groups)
    for table, condition in (conditions | {"violations": of_runs}).items():
        if tables.has(table) and not tables.read(table).where(of_runs).isEmpty():
            spark.sql(f"DELETE FROM {tables.table(table)} WHERE {condition}").collect()
            _vacuum_at_once(tables, table)
    # A filter, and the terms of a pattern request, may quote values too.
    masked = {run.run_id: (run, with_mask(run, hidden)) for run in runs}
    quoting = [
        run_id
        for run_id, (before, after) in masked.items()
        if (before.requests, before.tables[0].source.where) != (after.requests, after.tables[0].source.where)
    ]
    if quoting and tables.has("runs"):
        changes = f"row_filter = if(row_filter IS NULL, NULL, '{MASK}'), requests = NULL"
        spark.sql(f"UPDATE {tables.table('runs')} SET {changes} WHERE run_id IN ({_sql_texts(quoting)})").collect()
        _vacuum_at_once(tables, "runs")


def _vacuum_at_once(tables: DeltaStore, name: str) -> None:
    """Delta allows so short a retention only if the table itself asks for it, or if a session's setting is changed."""
    spark, table = tables.spark, tables.table(name)
    detail = describe_detail(spark, table)
    if "deletionVectors" in detail.features.names:
        spark.sql(f"REORG TABLE {table} APPLY (PURGE)").collect()  # Until then, deleted rows are only hidden.
    usual = detail.properties.get(_RETENTION, _AT_ONCE)
    restored = f"UNSET TBLPROPERTIES ('{_RETENTION}')" if usual == _AT_ONCE else _retention_of(usual)
    spark.sql(f"ALTER TABLE {table} {_retention_of(_AT_ONCE)}").collect()
    try:
        spark.sql(f"VACUUM {table}").collect()
    finally:
        spark.sql(f"ALTER TABLE {table} {restored}").collect()


def _retention_of(interval: str) -> str:
    return f"SET TBLPROPERTIES ('{_RETENTION}' = '{interval}')"


def _sql_texts(texts: Iterable[str]) -> str:
    return ", ".join(map(text_constant, texts))
