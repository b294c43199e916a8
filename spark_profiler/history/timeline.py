"""A table's profiles in order of time, whether updates or checks stored them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

from spark_profiler.history.check_store import CheckStore
from spark_profiler.history.masking import all_hidden_columns, with_mask
from spark_profiler.history.store import batch_of
from spark_profiler.profiling.profiles import ProfileRun

T = TypeVar("T")

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def stored_profiles(store: CheckStore, last: int | None) -> list[ProfileRun]:
    """Return the last profiles, the oldest first, all under the newest mask."""
    updates = store.updates.runs(last) if store.last_update >= 0 else []
    # The profile of one batch has no place among the totals of a stream.
    has_batches = any(map(batch_of, updates))
    ids = [] if has_batches else [run.profile_id for run in store.runs.in_order() if run.profile_id]
    ids = _last_of(ids, last)
    by_id = store.profiles(set(ids))
    checks = [by_id[one] for one in ids]
    runs = _last_of(interleave(updates, checks), last)
    hidden = all_hidden_columns(store, runs, updates[-1] if updates else None)
    return [with_mask(run, hidden) for run in runs]


def interleave(updates: Sequence[ProfileRun], checks: Sequence[ProfileRun]) -> list[ProfileRun]:
    """Of a load that was both checked and updated, the update's profile is given, since it has more."""
    if not checks:
        return list(updates)
    runs = sorted([*updates, *checks], key=lambda run: run.started_at or _LONG_AGO)
    of_updates = {run.run_id for run in updates}

    def is_repeat(index: int) -> bool:
        run, beside = runs[index], runs[max(index - 1, 0) : index + 2]
        return run.run_id not in of_updates and any(
            other.run_id in of_updates and _is_same_load(run, other) for other in beside
        )

    return [run for index, run in enumerate(runs) if not is_repeat(index)]


def _is_same_load(one: ProfileRun, other: ProfileRun) -> bool:
    ours, theirs = one.tables[0], other.tables[0]
    return (ours.row_count, ours.source.location, ours.source.version) == (
        theirs.row_count,
        theirs.source.location,
        theirs.source.version,
    )


def _last_of(items: list[T], last: int | None) -> list[T]:
    return items if last is None else items[max(len(items) - last, 0) :]
