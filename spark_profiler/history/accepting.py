"""Accepting a stored run as a new level, without another look at the table."""

import uuid
from datetime import date, datetime

from msgspec.structs import replace

from spark_profiler.history.check_store import CheckStore, StoredCheck
from spark_profiler.model.usual import Figure


def accept_run(store: CheckStore, at: date | None, subject: str, now: datetime) -> frozenset[Figure]:
    """Return the figures that are accepted. This is stored as one more attempt at the run, which has no profile."""
    run = store.runs.to_accept(at, subject)
    if not run.unusual <= run.accepted:
        # It must come after the attempts that it is about, even if the clock of their machine is ahead.
        made_at = max(now, *(attempt.made_at + datetime.resolution for attempt in store.attempts))
        attempt = replace(run, id=str(uuid.uuid4()), made_at=made_at, accepted=run.unusual, profile_id="")
        store.add([StoredCheck(attempt, "A new level was accepted")])
    return run.unusual
