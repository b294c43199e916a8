"""A history's manifest, from its bytes to what an update asks of it."""

import msgspec
from pyspark.sql.types import StructType

from spark_profiler.history.manifest import Manifest, Segment, read_manifest
from spark_profiler.history.planning import plan_update
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.bounds import PatternState
from spark_profiler.profiling.patterns.matching import MatchCounts
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.listing import Listing, TableLayout

FILE = b"123456789012"
SCHEMA = StructType().add("x", "string").add("day", "timestamp").json()
LAYOUT = TableLayout(SourceInfo(TableName("t"), "delta", "/t", version=1), SCHEMA, "UTC", "/t", ("day",))


def parse(data: bytes) -> None:
    if manifest := read_manifest(data):
        for layout in (LAYOUT, manifest.layout):
            listing = Listing(layout, {FILE: DataFile("/t/a.parquet", 1, {})})
            plan = plan_update(manifest, listing)
            plan.new_segments(columns=2)
            for segment in plan.kept:
                manifest.patterns_in(segment)
            assert layout.has_timed_partitions in (True, False)


def seeds() -> list[bytes]:
    matches = MatchCounts(("^a$", r"^\d+$"), {"2": 1, "4": 2})
    segment = Segment("123e4567-e89b-12d3-a456-426614174000", FILE, 3, {0: [matches]}, {1: 4})
    return [msgspec.msgpack.encode(Manifest(LAYOUT, "fingerprint", (segment,), {0: [PatternState((), (matches,))]}))]
