import pytest

import spark_profiler as sp
from spark_profiler.model.columns import Column, ColumnType, Kind, display_names
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.analyzers.registry import with_ids
from spark_profiler.profiling.plan import plan_columns

COLUMNS = [Column(name, (name,), ColumnType("string", Kind.TEXT)) for name in ("zip_code", "City", "ab", "AB")]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sp.Pattern(max_patterns=101), "max_patterns=101"),
        (lambda: sp.Pattern(coverage=0.95), "write 95"),
        (lambda: sp.Pattern(delimiters="_", symbols="_-"), "both a delimiter and a symbol"),
        (lambda: sp.Pattern(symbols="\t"), "both a delimiter and a symbol"),
        (lambda: sp.Pattern(tags={"t": [str(n) for n in range(10_001)]}), "10,000 terms"),
        (lambda: sp.ValueDistribution(threshold=5), "threshold=5"),
        (lambda: sp.Statistics(quantiles=[50]), "quantiles"),
        (lambda: sp.NullRatio(3), "column=3"),
        (lambda: sp.profile("x", ["zip"]), "is not a request"),
        (lambda: sp.profile("x", []), "no requests"),
        (lambda: sp.profile("x", timeout=-1), "timeout"),
        (lambda: sp.profile("x", delimeter=";"), "delimeter"),
        (lambda: sp.profile("x", date_format="dd/mm/yyyy"), "year, month and day"),
        (lambda: sp.profile("x", encoding="klingon"), "klingon"),
        (lambda: sp.profile("x", version=1, timestamp="2026-01-01"), "not both"),
    ],
)
def test_bad_options_are_refused(make, message):
    with pytest.raises(sp.RequestError, match=message):
        make()


def test_ids_are_numbered_as_ssis_does():
    requests = with_ids([sp.NullRatio(), sp.NullRatio(), sp.NullRatio(id="NullRatioReq1"), sp.Pattern(id="mine")])
    assert [request.id for request in requests] == ["NullRatioReq", "NullRatioReq2", "NullRatioReq1", "mine"]


def test_letter_case_counts_only_where_it_must():
    assert list(
        plan_columns(COLUMNS, [sp.NullRatio("city"), sp.NullRatio("AB")], False, SourceInfo(TableName("t")))
    ) == [
        1,
        3,
    ]
    with pytest.raises(sp.RequestError, match="'ab' or 'AB'"):
        plan_columns(COLUMNS, [sp.NullRatio("Ab")], False, SourceInfo(TableName("t")))


def test_all_missing_columns_are_named_together():
    with pytest.raises(sp.UnknownColumnError, match=r"'zipcode' in t; closest is 'zip_code'.*'Cty'.*'City'"):
        plan_columns(COLUMNS, [sp.NullRatio("zipcode"), sp.Pattern("Cty")], False, SourceInfo(TableName("t")))


def test_every_path_gets_a_name_of_its_own():
    paths = [("a",), ("a", "b"), ("a.b",), ("a", "c.d"), ("t", "[]"), ("t[]",), ("id",), ("id",), ("id (2)",)]
    assert display_names(paths) == ["a", "`a`.`b`", "a.b", "a.`c.d`", "`t`[]", "t[]", "id", "id (3)", "id (2)"]
