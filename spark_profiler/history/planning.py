"""The plan of an update: which stored states still hold, and which files must be read. It needs no Spark."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from spark_profiler.engine.paths import parent_of
from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.listing import Listing

_MOST_SEGMENTS, _MOST_STATES = 256, 8192


class UpdatePlan(NamedTuple):
    """The states of the `kept` segments are merged with those of the listing's other files, for this `reason`.

    If it `is_append`, all the rows of the last update are still there, as they were.
    """

    listing: Listing
    kept: Sequence[Segment]
    reason: str
    is_append: bool = False

    @property
    def unread(self) -> dict[bytes, DataFile]:
        """The files that no kept segment covers."""
        known = {file for segment in self.kept for file in segment.file_ids}
        return {one: file for one, file in self.listing.files.items() if one not in known}

    @property
    def files(self) -> int:
        """How many files the table has now."""
        return len(self.unread) + sum(len(segment.file_ids) for segment in self.kept)

    @property
    def has_same_rows(self) -> bool:
        return self.is_append and not self.unread

    def start_over(self, reason: str) -> "UpdatePlan":
        """Return the plan that reads every file."""
        return self._replace(kept=(), reason=reason)

    def for_requests(self, manifest: Manifest | None, fingerprint: str) -> "UpdatePlan":
        """Start over unless the stored states were made for the requests with this `fingerprint_of`."""
        if self.kept and manifest and manifest.requests != fingerprint:
            return self.start_over("The requests, the filter or the mask changed.")
        return self

    def new_segments(self, columns: int) -> list[list[bytes]]:
        """Divide the unread files by partition, so that a change to one spares the others.

        If there are many partitions, neighbours share a segment.
        """
        folders: dict[str, list[bytes]] = {}
        for one, file in sorted(self.unread.items(), key=lambda item: item[1].path):
            folders.setdefault(parent_of(file.path), []).append(one)
        partitions, most = list(folders.values()), max(1, min(_MOST_SEGMENTS, _MOST_STATES // max(columns, 1)))
        step = max(1, -(-len(partitions) // most))
        starts = range(0, len(partitions), step)
        return [[one for files in partitions[start : start + step] for one in files] for start in starts]


def plan_update(manifest: Manifest | None, listing: Listing, has_timed_filter: bool = False) -> UpdatePlan:
    """Keep the segments whose files are all as they were. A timed filter is one that depends on the time zone."""
    if not manifest:
        return UpdatePlan(listing, (), "There were no stored states.")
    if listing.touched is None:
        return UpdatePlan(listing, (), listing.why)
    before, now = manifest.layout, listing.layout
    if before.schema != now.schema:
        return UpdatePlan(listing, (), "The schema changed.")
    if before.time_zone != now.time_zone and (has_timed_filter or now.has_timed_partitions):
        return UpdatePlan(listing, (), "The time zone changed.", is_append=not manifest.segments)

    kept = manifest.segments
    if not listing.is_partial:
        intact = listing.files.keys() - set(listing.touched)
        kept = tuple(segment for segment in kept if intact.issuperset(segment.file_ids))
    if len(kept) < len(manifest.segments):
        reason = f"{listing.why or 'Files were removed.'} The files that shared their states were read again."
        return UpdatePlan(listing, kept, reason)
    plan = UpdatePlan(listing, kept, "Only those are new.", is_append=True)
    return plan if plan.unread else plan._replace(reason="No file has changed.")


def fingerprint_of(plans: Mapping[int, ColumnPlan], where: str) -> str:
    """Return a hash of all that states depend on, besides the rows. It is stored, so its form must not change."""
    asked = [(plan.column.path, [replace(r, id="", table=None) for r in plan.requests]) for plan in plans.values()]
    return hashlib.sha256(msgspec.json.encode([asked, where])).hexdigest()
