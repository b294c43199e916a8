"""Avro files that another library wrote, read through Spark's own module."""

import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app

PEOPLE = {"id": "long", "city": ["null", "string"]}


def write(file, types, rows, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    schema = {"type": "record", "name": "row", "fields": [{"name": n, "type": kind} for n, kind in types.items()]}
    with file.open("wb") as stream:
        fastavro.writer(stream, schema, [dict(zip(types, row, strict=True)) for row in rows], **options)
    return file


def rows_of(source, **options):
    return sorted(map(tuple, sp.read(source, **options).collect()))


def test_the_api_the_command_and_a_job_read_a_partitioned_folder(spark, tmp_path):
    write(tmp_path / "people/zip=007/a.avro", PEOPLE, [(1, "Oslo"), (2, None)], codec="deflate")
    write(tmp_path / "people/zip=07/000000_0", PEOPLE, [(3, None)])
    write(tmp_path / "people/zip=07/empty.avro", PEOPLE, [])
    people, expected = tmp_path / "people", [(1, "Oslo", "007"), (2, None, "007"), (3, None, "07")]
    assert rows_of(people) == rows_of(people, format="avro") == expected

    done = CliRunner().invoke(app, ["profile", str(people), "--json", str(tmp_path / "profile.json")])
    assert done.exit_code == 0, done.output
    profile = sp.load(tmp_path / "profile.json")
    assert (profile.row_count, profile["city"].null_count, profile.source.format) == (3, 2, "avro")
    assert sorted(row.id for row in profile.rows(profile["city"].nulls).collect()) == [2, 3]

    steps = [
        {"call": "read", "name": "people", "source": str(people), "options": {"format": "avro"}},
        {"call": "write", "source": "people", "to": str(tmp_path / "copy.parquet")},
    ]
    (tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}))
    done = CliRunner().invoke(app, ["run", str(tmp_path / "job.yaml")])
    assert done.exit_code == 0, done.output
    assert rows_of(tmp_path / "copy.parquet") == expected


def test_files_of_differing_schemas_lose_no_column_and_no_value(spark, tmp_path):
    write(tmp_path / "1.avro", {"id": "int", "name": "string"}, [(1, "a")])
    write(tmp_path / "2.avro", {"name": "string", "id": "long", "age": "int"}, [("b", 2**40, 30)])
    assert rows_of(tmp_path) == [(1, "a", None), (2**40, "b", 30)]
    write(tmp_path / "3.avro", {"id": "boolean", "name": "string"}, [(True, "c")])
    with pytest.raises(sp.SourceError, match=r"disagree on the column 'id'.*3\.avro"):
        sp.read(tmp_path)


def test_logical_types_keep_their_meaning(spark, tmp_path):
    def logical(kind, meaning, **more):
        return {"type": kind, "logicalType": meaning, **more}

    key, clock = uuid.UUID(int=255), logical("int", "time-millis")
    columns = {
        "day": (logical("int", "date"), date(2026, 1, 31), "2026-01-31"),
        "at": (
            logical("long", "timestamp-micros"),
            datetime(2026, 3, 29, 2, 30, tzinfo=UTC),
            "2026-03-29 02:30:00",
        ),
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-1.50"), "-1.50"),
        "opens": (["null", clock], time(9, 30, 0, 500_000), "09:30:00.5"),
        "closes": (logical("long", "time-micros"), time(17, 0), "17:00:00"),
        "breaks": ({"type": "array", "items": clock}, [time(12, 0)], "[12:00:00]"),
        "fine": (logical("long", "timestamp-nanos"), 1_000_000_001, "1970-01-01 00:00:01.000000001Z"),
        "key": (logical("fixed", "uuid", name="key", size=16), key.bytes, str(key)),
        "other_key": ("key", key.bytes, str(key)),
    }
    types = {name: kind for name, (kind, _, _) in columns.items()}
    file = write(tmp_path / "a.avro", types, [[value for _, value, _ in columns.values()]])
    (row,) = sp.read(file).selectExpr(*(f"string(`{name}`)" for name in columns)).collect()
    assert list(row) == [text for _, _, text in columns.values()]
    wide = write(tmp_path / "b.avro", {"n": logical("bytes", "decimal", precision=50, scale=0)}, [[Decimal(1)]])
    with pytest.raises(sp.SourceError, match=r"cannot be read as Avro.*precision"):
        sp.read(wide)


@pytest.mark.parametrize("storage", ["file", "viewfs"])
@pytest.mark.parametrize("kept", [0, 30, -1, -300])
def test_a_file_that_was_cut_short_is_refused(spark, configure, tmp_path, storage, kept):
    """Spark itself would give the rows of its whole blocks, without a word."""
    configure("fs.viewfs.impl.disable.cache", "true")
    configure("fs.viewfs.mounttable.lake.link./data", tmp_path.as_uri())
    folder = tmp_path / "t" if storage == "file" else "viewfs://lake/data/t"
    write(tmp_path / "t/a.avro", PEOPLE, [(0, "Oslo")])
    file = write(tmp_path / "t/b.avro", PEOPLE, [(n, "Rome") for n in range(500)], sync_interval=200)
    if kept == -1:
        assert sp.read(folder).count() == 501
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(sp.SourceError, match=r"(b\.avro is cut short, or|empty file, which) is not an Avro file"):
        sp.read(folder)


@pytest.mark.slow
def test_a_history_reads_only_the_new_file(spark, tmp_path):
    history = sp.History(tmp_path / "history")
    write(tmp_path / "t/1.avro", PEOPLE, [(1, "Oslo"), (2, None)])
    history.update(tmp_path / "t", sp.NullRatio())
    write(tmp_path / "t/2.avro", PEOPLE, [(3, None)])
    profile = history.update(tmp_path / "t", sp.NullRatio())
    assert (profile.row_count, profile["city"].null_count, profile.update.files_read) == (3, 2, 1)
