"""A history's manifest, from its bytes to what an update asks of it."""

import msgspec
from pyspark.sql.types import StructType

from spark_profiler.history.formats import Formats, Tried
from spark_profiler.history.listing import Listing
from spark_profiler.history.manifest import DataFile, Layout, Manifest, Segment, read_manifest
from spark_profiler.model.sources import SourceInfo, TableName

FILE = b"123456789012"
SCHEMA = StructType().add("x", "string").add("day", "timestamp").json()
LAYOUT = Layout(SourceInfo(TableName("t"), "delta", "/t", version=1), SCHEMA, "UTC", "/t", ("day",))


def parse(data: bytes) -> None:
    if manifest := read_manifest(data):
        for layout in (LAYOUT, manifest.layout):
            listing = Listing(layout, {FILE: DataFile("/t/a.parquet")})
            listing.unread(listing.usable(manifest, False)[0])
            assert layout.has_timed_partitions in (True, False)


def seeds() -> list[bytes]:
    tried = Tried(("^a$", r"^\d+$"), {"2": 1, "4": 2})
    segment = Segment("123e4567-e89b-12d3-a456-426614174000", FILE, 3, {0: [tried]}, {1: 4})
    return [msgspec.msgpack.encode(Manifest(LAYOUT, "mark", (segment,), {0: [Formats((), (tried,))]}))]
