"""The places that an output may not go to, and the storage that single files go through."""

import os
import stat

import pyarrow as pa
import pyarrow.fs
import pytest
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.engine import files
from spark_profiler.sinks.places import check_outside_sources, format_of_rows


@pytest.fixture(autouse=True)
def landing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "landing").mkdir()
    (tmp_path / "landing/a.csv").write_text("id,name\n1,a\n")
    (tmp_path / "link").symlink_to("landing")


def refusals(source, to):
    """What the command and a job say of it, without Spark."""
    with open("job.yaml", "w") as job:  # noqa: PTH123
        job.write(f"steps:\n- {{call: read, name: a, source: '{source}'}}\n- {{call: write, source: a, to: '{to}'}}")
    lines = ["sample", source, "--rows", "1", "--out", to], ["run", "job.yaml", "--validate"]
    done = [CliRunner().invoke(app, line) for line in lines]
    assert [one.exit_code for one in done] == [2, 2]
    return [one.stderr for one in done]


@pytest.mark.parametrize(
    "to", ["x.xlsx", "out/x.XLS", "x.xlsx/", "x.html", "x.avro", "x.zip", "x.json", "x.csv.gz", "-", "jdbc:x://h/db"]
)
def test_the_function_the_command_and_a_job_refuse_a_name_alike(to):
    with pytest.raises(sp.OutputError) as raised:
        sp.write("landing", to)
    assert all(str(raised.value) in said for said in refusals("landing", to))


@pytest.mark.parametrize(
    ("source", "to"),
    [
        ("landing", "landing/out.csv"),
        ("landing", "link/deep/out"),
        ("link", "./landing/../landing/out.parquet"),
        ("landing/*.csv", "landing/out.csv"),
        ("**/*.csv", "other/out.csv"),
        ("landing/a.csv", "landing"),
    ],
)
def test_no_output_lies_in_a_source_or_around_it(source, to):
    assert all("path of the source" in said for said in refusals(source, to))


def test_ordinary_places_are_taken(tmp_path):
    (tmp_path / "old.sql").mkdir()
    names = "sales.orders", "sales.`xml`", "lake/orders.v2", "lake/2026.01.05", "old.sql", "s3://b/t", "a.CSV"
    assert list(map(format_of_rows, names)) == ["delta"] * 6 + ["csv"]
    for source, to in (
        ("landing/a.csv", "landing/b.csv"),
        ("landing/*.csv", "landing/b.parquet"),
        ("orders", "orders/x"),
    ):
        check_outside_sources(to, [source])
    check_outside_sources("landing/_rejected", ["landing"])
    with pytest.raises(sp.OutputError):
        check_outside_sources("s3://bucket/in/out", ["s3a://bucket/in/"])


@pytest.mark.parametrize("place", ["dbfs:/tmp/a.xml", "dbfs:///tmp/a.xml", "dbfs:/Volumes/no/such/volume/a.xml"])
def test_dbfs_without_its_mount_is_not_taken_for_the_drivers_disk(place):
    for call in (lambda: files.write_file(place, b"x", True), lambda: files.file_exists(place)):
        with pytest.raises(sp.OutputError, match="not mounted"):
            call()


def test_a_mount_that_refuses_chmod_is_written_and_a_private_file_stays_private(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(1, "Operation not permitted")

    (file := tmp_path / "a.xml").touch(0o600)
    monkeypatch.setattr(os, "chmod", refuse)
    monkeypatch.setattr(os, "chown", refuse)
    files.write_file(file, b"new", overwrite=True)
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o600)


class Unrenaming:
    """A folder that behaves as Azure does without a hierarchical namespace."""

    type_name = "abfs"

    def __init__(self, folder, move_error):
        self._storage = pyarrow.fs.SubTreeFileSystem(str(folder), pyarrow.fs.LocalFileSystem())
        self._move_error = move_error

    def __getattr__(self, name):
        return getattr(self._storage, name)

    def move(self, source, target):
        raise self._move_error


def test_storage_that_cannot_rename_is_written_and_keeps_no_draft(tmp_path, monkeypatch):
    storage = Unrenaming(tmp_path, pa.ArrowNotImplementedError("Move() is not implemented"))
    monkeypatch.setattr(files, "_remote", lambda _: (storage, "landing"))
    files.write_file("abfss://landing@account.dfs.core.windows.net/p.xml", b"whole", overwrite=False)
    storage = Unrenaming(tmp_path, OSError("throttled"))
    with pytest.raises(sp.OutputError, match="throttled"):
        files.write_file("abfss://landing@account.dfs.core.windows.net/p.xml", b"other", overwrite=True)
    assert sorted(path.name for path in (tmp_path / "landing").iterdir()) == ["a.csv", "p.xml"]
    assert (tmp_path / "landing/p.xml").read_bytes() == b"whole"


def test_onelake_is_addressed_by_its_own_account_and_hosts(monkeypatch):
    uri = "abfss://sales@onelake.dfs.fabric.microsoft.com/lake.Lakehouse/Files/a.csv"
    monkeypatch.setattr(files, "_remote", files._remote.__wrapped__)
    monkeypatch.setattr(pyarrow.fs, "AzureFileSystem", lambda account, **hosts: (account, hosts), raising=False)
    hosts = {
        "blob_storage_authority": ".blob.fabric.microsoft.com",
        "dfs_storage_authority": ".dfs.fabric.microsoft.com",
    }
    assert files.filesystem(uri) == (("onelake", hosts), "sales/lake.Lakehouse/Files/a.csv")
    monkeypatch.delattr(pyarrow.fs, "AzureFileSystem")
    with pytest.raises(sp.SourceError, match="pyarrow 16"):
        files.read_file(uri)
