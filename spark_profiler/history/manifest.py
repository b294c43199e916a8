"""What a history remembers of a table, besides the states: which files each of those was made from."""

import uuid
from itertools import zip_longest

import msgspec
from msgspec import Struct, field

from spark_profiler.profiling.bounds import PatternState
from spark_profiler.profiling.patterns.matching import MatchCounts
from spark_profiler.sources.listing import FILE_ID_BYTES, TableLayout


class Segment(Struct, frozen=True):
    """Files that share their states. `matches` has, for the columns that overflowed there, each request's matches.

    `elements` has the count of each column inside an array or a map. A lost state of one shows only by that.
    """

    id: str
    files: bytes
    rows: int = 0
    matches: dict[int, list[MatchCounts]] = field(default_factory=dict, name="tried")
    elements: dict[int, int] = field(default_factory=dict)

    @property
    def file_ids(self) -> list[bytes]:
        return [self.files[start : start + FILE_ID_BYTES] for start in range(0, len(self.files), FILE_ID_BYTES)]


class Manifest(Struct, frozen=True):
    """`requests` is a hash of all that the states depend on besides the rows. `patterns` go by column.

    A series of batches has one segment without files, and the `highest_batch_ids` of its streams, by their names.

    It is stored by its fields' names. A reader skips those that it does not know, so a new one needs only a default.
    """

    layout: TableLayout
    requests: str
    segments: tuple[Segment, ...]
    patterns: dict[int, list[PatternState]] = field(name="formats")
    highest_batch_ids: dict[str, int] = field(default_factory=dict)

    @property
    def file_ids(self) -> set[bytes]:
        return {file for segment in self.segments for file in segment.file_ids}

    def patterns_in(self, segment: Segment) -> dict[int, list[PatternState]]:
        """Return by column the candidates that were last chosen for the table, and how one segment matched them."""
        states = {}
        for index in self.patterns.keys() | segment.matches.keys():
            pairs = zip_longest(self.patterns.get(index, ()), segment.matches.get(index, ()))
            states[index] = [PatternState(whole.chosen if whole else (), (own,) if own else ()) for whole, own in pairs]
        return states


def read_manifest(stored: bytes) -> Manifest | None:
    """Return None if it is damaged. The table is then read whole, as if it had no states."""
    try:
        manifest = msgspec.msgpack.decode(stored, type=Manifest)
        manifest.layout.fields  # noqa: B018 (It raises if the schema cannot be read.)
        for segment in manifest.segments:
            if segment.id:
                uuid.UUID(segment.id)
        in_parts = [counts for segment in manifest.segments for own in segment.matches.values() for counts in own]
        in_total = [counts for own in manifest.patterns.values() for state in own for counts in state.matches]
        for counts in (*in_parts, *in_total):
            counts.on(counts.regexes)
    except Exception:  # PySpark raises errors of many kinds for a schema that it cannot read.
        return None
    return None if any(len(segment.files) % FILE_ID_BYTES for segment in manifest.segments) else manifest
