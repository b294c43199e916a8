"""How pyarrow is pointed at Spark's S3, and how remote files are fetched ahead. None of it uses a network."""

import random
from itertools import pairwise

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from spark_profiler.engine import access, read_ahead, s3
from spark_profiler.engine.access import opening_by, starting_spark_by
from spark_profiler.engine.files import read_file
from spark_profiler.engine.read_ahead import ByteRange, open_file, reading_ahead
from spark_profiler.engine.s3 import NeedsSpark, S3Endpoint, S3Keys
from spark_profiler.engine.spark_files import RangeStream, ReadableFiles
from spark_profiler.engine.storage import BucketStorage
from spark_profiler.engine.table_formats import enclosing_table
from spark_profiler.sources.footers import PARQUET_FOOTERS
from spark_profiler.sources.location import Location


def endpoint(address="", settings=None):
    return S3Endpoint.of("lake", lambda name: (settings or {}).get(name, ""), address)


@pytest.mark.parametrize(
    ("address", "settings", "expected"),
    [
        ("", {}, ("https", "s3.eu-north-1.amazonaws.com", "eu-north-1", False)),
        (
            "s3.amazonaws.com",
            {"endpoint.region": "us-west-2"},
            ("https", "s3.us-west-2.amazonaws.com", "us-west-2", False),
        ),
        ("", {"endpoint.region": "cn-north-1"}, ("https", "s3.cn-north-1.amazonaws.com.cn", "cn-north-1", False)),
        ("s3.us-gov-west-1.amazonaws.com", {}, ("https", "s3.us-gov-west-1.amazonaws.com", "us-gov-west-1", False)),
        (
            "minio:9000",
            {"connection.ssl.enabled": "false", "path.style.access": "TRUE"},
            ("http", "minio:9000", "us-east-1", True),
        ),
        ("https://127.0.0.1:9/", {"connection.ssl.enabled": "false"}, ("https", "127.0.0.1:9", "us-east-1", True)),
    ],
)
def test_the_endpoint_is_the_one_that_s3a_takes(monkeypatch, address, settings, expected):
    monkeypatch.setattr(s3, "_region_of", lambda bucket: "eu-north-1")
    assert endpoint(address, settings) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"encryption.algorithm": "SSE-C"},
        {"server-side-encryption-algorithm": "CSE-KMS"},
        {"accesspoint.arn": "arn:private"},
        {"proxy.host": "private"},
        {"requester.pays.enabled": "true"},
    ],
)
def test_a_setting_that_pyarrow_cannot_follow_is_named_without_its_value(settings):
    assert endpoint("127.0.0.1:9", {"encryption.algorithm": "SSE-KMS"})
    with pytest.raises(NeedsSpark, match=f"fs.s3a.{next(iter(settings))}$"):
        endpoint("127.0.0.1:9", settings)


@pytest.mark.parametrize("path", ["t", "t/", "/t", "./t", "jobs/../t", "jobs//../t/."])
def test_a_path_means_on_s3_what_it_means_to_hadoop(tmp_path, path):
    for file in ("t/_delta_log/00000000000000000000.json", "t/day=1/a.parquet"):
        (tmp_path / "lake" / file).parent.mkdir(parents=True)
        (tmp_path / "lake" / file).touch()
    storage = BucketStorage(None, pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem()))
    location = f"s3a://lake/{path}"
    assert storage.is_delta(location)
    assert enclosing_table(storage, f"{location}/day=1") == ("s3a://lake/t", "Delta")
    listed = Location.listing(storage, location)
    assert [(file, listed.partition(file)) for file in listed.files] == [("s3a://lake/t/day=1/a.parquet", {"day": "1"})]


def test_keys_do_not_show_in_their_text():
    assert repr(S3Keys("name", "secret", "token")) == "S3Keys()"


def test_a_remote_file_starts_spark_only_if_its_settings_may_hold_the_keys(monkeypatch, tmp_path):
    def start():
        raise InterruptedError

    monkeypatch.setattr(access, "active_session", lambda: None)
    monkeypatch.setattr(access, "is_launched", lambda: False)
    (tmp_path / "rules.yaml").write_text("rules")
    with starting_spark_by(start, ["spark.driver.memory=1g"]):
        assert access.open_for_reading("lake://b/rules.yaml") is None
    with starting_spark_by(start, ["spark.hadoop.fs.s3a.access.key=name"]):
        assert read_file(tmp_path / "rules.yaml") == b"rules"
        with pytest.raises(InterruptedError):
            access.open_for_reading("lake://b/rules.yaml")


class CountingFiles(ReadableFiles):
    """Remote files in memory, with a list of the requests for their bytes."""

    def __init__(self, contents):
        self.contents, self.requests = contents, []

    def describe(self, path):
        return pyarrow.fs.FileInfo(path, pyarrow.fs.FileType.File, size=len(self.contents[path]))

    def read(self, path, start, length):
        self.requests.append((path, start, length))
        return self.contents[path][start : start + length]

    def open_input_file(self, path):
        if path not in self.contents:
            raise FileNotFoundError(path)
        stream = RangeStream(lambda start, stop: self.read(path, start, stop - start), len(self.contents[path]))
        return pa.PythonFile(stream, "r")


@pytest.fixture
def small_blocks(monkeypatch):
    sizes = {"_WHOLE_FILE_BYTES": 500, "_TAIL_BYTES": 100, "_BLOCK_BYTES": 1000, "_GAP_BYTES": 20, "_AHEAD_BYTES": 8000}
    for name, size in sizes.items():
        monkeypatch.setattr(read_ahead, name, size)


@pytest.mark.parametrize("seed", range(30))
def test_any_reads_give_the_files_bytes_whatever_was_expected(small_blocks, seed):
    choose = random.Random(seed)
    content = choose.randbytes(choose.choice([0, 400, 30_000]))
    cuts = sorted(choose.choices(range(len(content) + 1), k=24))
    ranges = [ByteRange(*pair) for pair in pairwise(cuts) if choose.random() < 0.7]
    with opening_by(CountingFiles({"lake://a": content}).open), reading_ahead({}), open_file("lake://a") as file:
        file.expect([ranges[:5], ranges[5:]])
        for _ in range(60):
            start, length = choose.randint(0, len(content)), choose.randint(0, 3000)
            assert file.stream.read_at(length, start) == content[start : start + length]


def test_columns_that_are_read_side_by_side_are_fetched_once_and_within_the_bound(small_blocks):
    files = CountingFiles({"lake://a": random.Random(1).randbytes(60_100)})
    groups = [
        [ByteRange(start, start + 10_000) for start in range(first, first + 30_000, 10_000)] for first in (0, 30_000)
    ]
    with opening_by(files.open), reading_ahead({"lake://a": 60_100}), open_file("lake://a") as file:
        file.expect(groups)
        read = 0
        for ranges in groups:
            for offset in range(0, 10_000, 250):
                read += sum(len(file.stream.read_at(250, start + offset)) for start, _ in ranges)
                assert sum(length for _, _, length in files.requests) - read <= 8000 + 1000 + 100
    assert sorted(length for _, _, length in files.requests) == [100] + [1000] * 60


def test_no_byte_is_fetched_twice_if_the_columns_do_not_fit_side_by_side(small_blocks):
    files = CountingFiles({"lake://a": bytes(100_100)})
    ranges = [ByteRange(start, start + 2000) for start in range(0, 100_000, 2000)]
    with opening_by(files.open), reading_ahead({}), open_file("lake://a") as file:
        file.expect([ranges])
        for offset in range(0, 2000, 500):
            for start, _ in ranges:
                file.stream.read_at(500, start + offset)
    assert sum(length for _, _, length in files.requests) == 100_100


def test_a_small_file_takes_one_request_and_a_missing_one_fails_in_its_turn(small_blocks):
    files = CountingFiles({f"lake://{number}": bytes([number]) * 300 for number in range(30) if number != 20})
    with opening_by(files.open), reading_ahead({f"lake://{number}": 300 for number in range(30)}):
        for number in (*range(3), *range(5, 20)):
            with open_file(f"lake://{number}") as file:
                assert file.stream.read_at(8, 292) + file.stream.read_at(2, 0) == bytes([number]) * 10
        with pytest.raises(FileNotFoundError), open_file("lake://20"):
            pass
    assert len(files.requests) == len({path for path, _, _ in files.requests})


@pytest.mark.parametrize(("wanted", "most_bytes"), [(2900, 20 * 3000), (300, 3 * 3000 + 17 * 400)])
def test_files_are_fetched_whole_only_while_most_of_each_is_read(small_blocks, wanted, most_bytes):
    files = CountingFiles({f"lake://{number}": bytes([number]) * 3000 for number in range(20)})
    with opening_by(files.open), reading_ahead(dict.fromkeys(files.contents, 3000)):
        for location, content in files.contents.items():
            with open_file(location) as file:
                file.expect([[ByteRange(0, wanted)]])
                assert file.stream.read_at(wanted, 0) == content[:wanted]
    assert sum(length for _, _, length in files.requests) <= most_bytes
    assert (len(files.requests) == 20) == (wanted == 2900)


def test_footers_that_differ_in_anything_but_their_rows_are_told_apart(tmp_path):
    tables = [
        pa.table({"a": [1]}),
        pa.table({"a": [1.5]}),
        pa.table({"b": [1]}),
        pa.table({"a": [1], "b": [1]}),
        pa.table({"a": [{"x": 1}]}),
        pa.table({"a": pa.array([1], pa.duration("s"))}),
        pa.table({"a": pa.array([1], pa.duration("ms"))}),
        pa.table({"a": [1]}, metadata={"org.apache.spark.sql.parquet.row.metadata": "{}"}),
        *(pa.table({f"c{n}": [1] for n in range(width)}) for width in (14, 15, 900)),
    ]
    files = []
    for rows in (1, 0, 300):
        for table in tables:
            files.append(str(tmp_path / f"{len(files)}.parquet"))
            pq.write_table(table.take(pa.array([0] * rows, pa.int64())), files[-1], row_group_size=200)
    groups = PARQUET_FOOTERS.group_by_pyarrow(files)
    assert [own for _, own in groups] == [files[number :: len(tables)] for number in range(len(tables))]


def test_the_footers_of_one_schema_are_parsed_once(tmp_path, monkeypatch):
    parsed, parse = [], pq.read_metadata
    monkeypatch.setattr(pq, "read_metadata", lambda stream: parsed.append(stream) or parse(stream))
    files = [str(tmp_path / f"{rows}.parquet") for rows in (1, 20, 300)]
    for file, rows in zip(files, (1, 20, 300), strict=True):
        pq.write_table(pa.table({"n": range(rows), "t": ["x"] * rows}), file, row_group_size=10)
    assert ([own for _, own in PARQUET_FOOTERS.group_by_pyarrow(files)], len(parsed)) == ([files], 1)


def test_the_listing_of_a_bucket_tells_of_a_summary_file(tmp_path):
    for file in ("plain/a.parquet", "plain/_SUCCESS", "summed/a.parquet", "summed/_common_metadata"):
        (tmp_path / "lake" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lake" / file).touch()
    storage = BucketStorage(None, pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem()))
    listed = [Location.listing(storage, f"s3a://lake/{name}") for name in ("plain", "summed")]
    assert [one.may_have_summary for one in listed] == [False, True]
