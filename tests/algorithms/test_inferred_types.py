"""The types of CSV and JSON follow each day's values, and are no schema."""

from decimal import Decimal

import pyarrow as pa
import pytest
from msgspec.structs import replace
from reports import profile_of

import spark_profiler as sp
from spark_profiler.checks.rules.base import Measurements


def day(values, file_format="csv"):
    profile = profile_of({"x": values})
    source = replace(profile.source, format=file_format, location=f"/landing/t.{file_format}")
    return sp.Profile(replace(profile.run, tables=(replace(profile.only_table, source=source),)))


def evaluate(rule, before, after):
    return rule.evaluate(Measurements(after.row_count, profile=after.run, baseline=before.only_table))


def kinds(before, after):
    return [change.kind for change in sp.compare(before, after)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([Decimal("5.5")], [Decimal("15.5")]),
        (pa.array([5], pa.int32()), [2**40]),
        ([5], [Decimal("5.25")]),
        ([Decimal("0.1")], [0.1]),
        (pa.array([None], pa.string()), [5]),
    ],
)
def test_an_inferred_width_is_no_change(tmp_path, first, second):
    assert kinds(day(first), day(second)) == kinds(day(second, "json"), day(first, "json")) == []
    assert kinds(day(first, "parquet"), day(second, "parquet")) == ["schema"]
    day(first).write(tmp_path / "first.xml")
    day(second).write(tmp_path / "second.xml")
    assert kinds(tmp_path / "first.xml", tmp_path / "second.xml") == kinds(tmp_path / "first.xml", day(second)) == []


def test_numbers_that_turn_to_text_are_a_change():
    assert kinds(day([5]), day(["five"])) == ["schema"]


def test_rules_on_changes_compare_values_and_not_their_types():
    decimals, doubles = day([Decimal("0.10"), Decimal("0.30")] * 99), day([0.1, 0.3] * 99)
    for rule in (sp.expect.NewValues("x", max=0), sp.expect.Ks("x", max=0), sp.expect.Psi("x", max=0)):
        assert evaluate(rule, decimals, doubles).figure == 0
    nothing = day(pa.array([None], pa.string()))
    assert evaluate(sp.expect.NewValues("x", max=2), nothing, decimals).figure == 2
