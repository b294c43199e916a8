"""What must hold of every analyzer, and so of each new one."""

import warnings
from typing import get_args

import pytest
from msgspec.structs import replace
from reports import profile_of

import spark_profiler as sp
from spark_profiler.formats.delta import TABLES
from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.results import KeyViolation, ValueCount
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.analyzers.base import ColumnRequest, ColumnResult
from spark_profiler.profiling.analyzers.dependencies import DependencyResult, DependencyViolation
from spark_profiler.profiling.analyzers.inclusions import InclusionResult
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.registry import COLUMN_ANALYZERS, TableResult
from spark_profiler.profiling.masking import masked_later

SECRETS = ("Zanzibar", "47114711", "not applicable", "1753-01-01")
COLUMNS = {
    "text": ["Zanzibar"] * 30 + ["not applicable", "1753-01-01", None],
    "number": [47114711] * 30 + [-47114711, 147114711, None],
}
TEXT = (Column("text", ("text",), ColumnType("string", Kind.TEXT)),)
REPEATED = (KeyViolation(("Zanzibar",), 30),)
TABLE_RESULTS = {
    KeyResult: {"keys": (KeyResult(TEXT, 0.1, False, REPEATED, 1),)},
    DependencyResult: {
        "dependencies": (
            DependencyResult(
                TEXT,
                TEXT[0],
                0.9,
                False,
                (DependencyViolation(SECRETS[:1], SECRETS[1], 2, 1, (ValueCount(SECRETS[2], 1),)),),
                1,
            ),
        )
    },
    InclusionResult: {
        "inclusions": (
            InclusionResult(
                TEXT, SourceInfo(TableName("other"), where="text = '47114711'"), TEXT, 0.1, False, REPEATED
            ),
        )
    },
}


def secrets_in(profile):
    table = profile.only_table
    rows = [row for column in table.columns for result in column.results for row in result.delta_rows(column)]
    rows += (row for result in table.table_results for row in result.delta_rows())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SSIS has no", sp.ProfilerWarning)
        outputs = "".join(
            (profile.to_json(), profile.to_xml(), profile.to_html(), str(profile), repr(rows), repr(profile.run))
        )
    return [secret for secret in SECRETS if secret.casefold() in outputs.casefold()]


def assert_redacts(requests, **results):
    assert not secrets_in(profile_of(COLUMNS, mask=list(COLUMNS), requests=requests, **results))
    plain = profile_of(COLUMNS, requests=requests, **results)
    assert not secrets_in(sp.Profile(replace(plain.run, tables=(masked_later(plain.only_table, COLUMNS),))))
    return secrets_in(plain)


@pytest.mark.parametrize("name", COLUMN_ANALYZERS)
def test_no_output_of_a_column_analyzer_has_a_masked_value(name):
    shown_without_mask = assert_redacts([COLUMN_ANALYZERS[name]()])
    assert shown_without_mask or name not in ("nulls", "statistics", "values", "patterns")


@pytest.mark.parametrize("kind", get_args(TableResult))
def test_no_output_of_a_table_analyzer_has_a_masked_value(kind):
    assert assert_redacts([sp.LengthDistribution()], **TABLE_RESULTS[kind])


@pytest.mark.parametrize("base", [ColumnRequest, ColumnResult, sp.CandidateKey.__base__, KeyResult.__base__])
def test_an_analyzer_without_redaction_cannot_be_made(base):
    methods = dict.fromkeys(base.__abstractmethods__, lambda *_: None)
    assert isinstance(type(base)("Whole", (base,), methods)(), base)
    del methods["redact"]
    with pytest.raises(TypeError, match=r"abstract.*redact"):
        type(base)("Careless", (base,), methods)()


@pytest.mark.parametrize("name", COLUMN_ANALYZERS)
def test_a_column_analyzer_reads_back_and_fills_only_declared_columns(name, tmp_path):
    profile = profile_of(COLUMNS, requests=[COLUMN_ANALYZERS[name]()])
    profile.write(tmp_path / "p.json")
    assert sp.load(tmp_path / "p.json").run == profile.run
    rows = [row for column in profile for result in column.results for row in result.delta_rows(column)]
    assert rows
    assert all(row.keys() <= TABLES[table].keys() for table, row in rows)
