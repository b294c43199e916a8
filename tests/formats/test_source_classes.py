"""What the source classes say before there is any Spark."""

import subprocess
import sys
from typing import get_args

import pytest

import spark_profiler as sp
from spark_profiler.engine.jars import DELTA, NO_JARS, Jars
from spark_profiler.sources.avro import AVRO
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import required_jars
from spark_profiler.sources.options import Format, ReadOptions
from spark_profiler.sources.registry import PATH_SOURCES, SOURCES


def test_the_options_name_just_what_the_classes_take():
    assert {kind.format for kind in PATH_SOURCES} == set(get_args(Format))
    assert {"format"}.union(*(kind.read_options for kind in SOURCES)) == set(ReadOptions.__struct_fields__)


def test_the_classes_import_without_spark():
    program = "import sys, spark_profiler.sources.opening; sys.exit('pyspark' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("source", "options", "jars"),
    [
        ("./a.parquet", {}, NO_JARS),
        ("./a.avro", {}, Jars((AVRO,))),
        ("./000000_0", {}, Jars((AVRO,))),
        ("./table", {}, Jars((DELTA,))),
        ("s3a://lake/t", {}, Jars(optional=(DELTA, AVRO))),
        ("s3a://lake/t", {"format": "avro"}, Jars((AVRO,), (DELTA,))),
        ("s3a://lake/t", {"format": "delta"}, Jars((DELTA,))),
        ("jdbc:sqlite:a.db", {"table": "t"}, NO_JARS),
    ],
)
def test_a_source_asks_for_its_own_jars(tmp_path, monkeypatch, source, options, jars):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table/_delta_log").mkdir(parents=True)
    for name in ("a.parquet", "a.avro", "000000_0"):
        (tmp_path / name).write_bytes(b"Obj\1")
    assert required_jars([Input(source, options)], is_local=True) == jars


def test_a_database_asks_for_its_driver_and_a_missing_path_is_refused_first(tmp_path):
    database = Input("jdbc:postgresql://127.0.0.1/sales", {"table": "orders"})
    (driver,) = required_jars([database, database], is_local=True).required
    assert driver.coordinates.startswith("org.postgresql:postgresql:")
    with pytest.raises(sp.SourceError, match="does not exist"):
        required_jars([database, Input(tmp_path / "gone.csv")], is_local=True)
