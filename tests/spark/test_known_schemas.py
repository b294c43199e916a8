"""Spark is told the schema of Parquet files only where it would find the same in their footers."""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import count_jobs

from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import opened

PLAIN_TYPES = [
    *map(pa.type_for_alias, ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "string", "date32"]),
    *(pa.decimal128(5, 2), pa.decimal128(38, 0), pa.large_string(), pa.dictionary(pa.int8(), pa.string())),
    *(pa.timestamp("us"), pa.timestamp("ms", "Asia/Tokyo")),
]


def written(file, types, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({f"c.{n}": pa.nulls(1, kind) for n, kind in enumerate(types)}), file, **options)
    return str(file)


def opened_source(path):
    with opened([Input(path)]) as ((source,), _):
        return source


def test_plain_types_take_no_job(spark, tmp_path):
    opened_source(written(tmp_path / "first.parquet", [pa.int8()]))  # A session's first look at a disk tests it.
    written(tmp_path / "arrow/day=1/a.parquet", PLAIN_TYPES)
    spark.sql("SELECT 1 AS n, now() AS at, array(named_struct('a', X'00')) AS items").write.parquet(f"{tmp_path}/own")
    for folder in ("arrow", "own"):
        jobs, source = count_jobs(spark, partial(opened_source, tmp_path / folder))
        assert (jobs, source.frame.schema) == (0, spark.read.parquet(str(tmp_path / folder)).schema)


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (pa.binary(), "binaryAsString", "true"),
        (pa.timestamp("us"), "inferTimestampNTZ.enabled", "false"),
        (pa.list_(pa.binary()), "binaryAsString", "true"),
        (pa.null(), "binaryAsString", "false"),
    ],
)
def test_settings_and_versions_of_spark_have_their_say(spark, configure, tmp_path, kind, setting, value):
    configure(f"spark.sql.parquet.{setting}", value)
    file = written(tmp_path / "a.parquet", [kind])
    assert opened_source(file).frame.schema == spark.read.parquet(file).schema


def test_sparks_own_notes_and_the_names_of_folders_count(spark, tmp_path):
    spark.range(1).withMetadata("id", {"comment": "The key."}).write.parquet(f"{tmp_path}/noted")
    written(tmp_path / "twice/c.0=7/a.parquet", [pa.string(), pa.int8()])
    for folder in ("noted", "twice"):
        assert opened_source(tmp_path / folder).frame.schema == spark.read.parquet(str(tmp_path / folder)).schema


@pytest.mark.parametrize("name", ["_common_metadata", "_metadata"])
def test_a_summary_file_gives_the_columns_and_their_order(spark, tmp_path, name):
    written(tmp_path / "day=1/a.parquet", [pa.int8()])
    pq.write_metadata(pa.schema({"day": pa.int32(), "c.0": pa.int8(), "late": pa.string()}), tmp_path / name)
    assert opened_source(tmp_path).frame.columns == ["day", "c.0", "late"]
