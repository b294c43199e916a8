"""Which stored states an update of a history keeps, and which files it reads."""

import pytest
from msgspec.structs import replace
from pyspark.sql.types import StructType

from spark_profiler.history.manifest import Manifest, Segment
from spark_profiler.history.planning import plan_update
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.listing import Listing, TableLayout, file_id

SCHEMA = StructType().add("x", "string").add("at", "timestamp")
LAYOUT = TableLayout(SourceInfo(TableName("t"), "delta", "/t", version=1), SCHEMA.json(), "UTC", "/t")


def files(*names):
    return {file_id(f"/t/{name}", "/t"): DataFile(f"/t/{name}", 1, {}) for name in names}


def paths(plan):
    return sorted(file.path.removeprefix("/t/") for file in plan.unread.values())


A, B = Segment("a", b"".join(files("a/1", "a/2"))), Segment("b", b"".join(files("b/1")))
MANIFEST = Manifest(LAYOUT, "fingerprint", (A, B), {})
ALL = files("a/1", "a/2", "b/1")


def test_the_first_update_reads_every_file():
    plan = plan_update(None, Listing(LAYOUT, ALL))
    assert (plan.kept, paths(plan), plan.is_append) == ((), ["a/1", "a/2", "b/1"], False)


def test_a_table_that_has_not_changed():
    plan = plan_update(MANIFEST, Listing(LAYOUT, ALL))
    assert (plan.has_same_rows, plan.files, plan.reason) == (True, 3, "No file has changed.")


@pytest.mark.parametrize("is_partial", [False, True])
def test_an_append_reads_only_the_new_files(is_partial):
    listed = files("b/2") if is_partial else ALL | files("b/2")
    plan = plan_update(MANIFEST, Listing(LAYOUT, listed, is_partial=is_partial))
    assert (plan.kept, paths(plan), plan.files, plan.is_append, plan.has_same_rows) == ((A, B), ["b/2"], 4, True, False)


def test_a_removed_file_costs_its_segment():
    plan = plan_update(MANIFEST, Listing(LAYOUT, files("a/2", "b/1")))
    assert (plan.kept, paths(plan), plan.is_append) == ((B,), ["a/2"], False)
    assert plan.reason.startswith("Files were removed.")


def test_a_file_that_stays_but_gives_other_rows_costs_its_segment():
    plan = plan_update(MANIFEST, Listing(LAYOUT, ALL, files("b/1").keys(), "DELETE in version 2 changed files."))
    assert (plan.kept, paths(plan), plan.is_append) == ((A,), ["b/1"], False)
    assert plan.reason.startswith("DELETE in version 2")


@pytest.mark.parametrize(
    ("listing", "reason"),
    [
        (Listing(LAYOUT, ALL, None, "The table was made anew."), "The table was made anew."),
        (Listing(replace(LAYOUT, schema=StructType().add("x", "long").json()), ALL), "The schema changed."),
        (Listing(replace(LAYOUT, time_zone="Asia/Tokyo", partition_columns=("at",)), ALL), "The time zone changed."),
    ],
)
def test_what_may_change_every_row_reads_every_file(listing, reason):
    plan = plan_update(MANIFEST, listing)
    assert (plan.kept, len(plan.unread), plan.is_append, plan.reason) == ((), 3, False, reason)


def test_another_time_zone_matters_only_to_a_filter_on_time():
    listing = Listing(replace(LAYOUT, time_zone="Asia/Tokyo"), ALL)
    assert plan_update(MANIFEST, listing).has_same_rows
    assert plan_update(MANIFEST, listing, has_timed_filter=True).kept == ()


def test_other_requests_read_every_file_although_the_rows_were_only_appended():
    plan = plan_update(MANIFEST, Listing(LAYOUT, ALL | files("c/1")))
    assert plan.for_requests(MANIFEST, "fingerprint") == plan
    other = plan.for_requests(MANIFEST, "another")
    assert (other.kept, len(other.unread), other.is_append) == ((), 4, True)


@pytest.mark.parametrize(("columns", "count"), [(1, 200), (100, 75), (10_000, 1)])
def test_partitions_share_segments_when_the_states_would_be_too_many(columns, count):
    listed = files(*(f"{partition:03}/{file}" for partition in range(600) for file in (1, 2)))
    segments = plan_update(None, Listing(LAYOUT, listed)).new_segments(columns)
    assert len(segments) == count
    assert sorted(file for segment in segments for file in segment) == sorted(listed)
    folders = [{listed[file].path.rpartition("/")[0] for file in segment} for segment in segments]
    assert sum(map(len, folders)) == 600  # No partition is split.
