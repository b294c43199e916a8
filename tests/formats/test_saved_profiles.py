"""XML and JSON, without Spark."""

import json
import math
import os
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import assert_valid, listed, profile_values
from lxml import etree
from msgspec.structs import replace

import spark_profiler as sp
from spark_profiler.formats.table_rows import profile_rows
from spark_profiler.model.routes import Route
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.analyzers.registry import DEFAULT_REQUESTS, with_ids
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

COLUMNS = {
    "text": [
        "\0",
        "]]>",
        "</script>",
        "=1+1",
        "",
        " ",
        "a\r\nb",
        "_x0000_",
        "_x005F_",
        "_x0000\0",
        "_x0041_",
        "<a/>",
        None,
    ],
    "integer": [-(2**63), 2**63 - 1, 2**63 - 1],
    "decimal": pa.array([Decimal("2.00"), Decimal("9" * 36 + ".99")], pa.decimal128(38, 2)),
    "double": [2.0, -7.516225, 1e-5, 1e300, math.inf],
    "float": pa.array([0.1, 3e38], pa.float32()),
    "boolean": [True, False, True],
    "date": [date(1, 1, 1), date(1996, 7, 4)],
    "far date": pa.array([-800_000, 3_000_000], pa.date32()),
    "timestamp": [datetime(2021, 10, 23, 0, 3, 33, 160000), datetime(999, 1, 1)],
    "far timestamp": pa.array([-(2**62), 2**62], pa.timestamp("us")),
}


def profile_of(values, *requests, name="x"):
    found = profile_values(values, *requests)
    found = replace(found, column=replace(found.column, name=name))
    table = TableProfile(SourceInfo(TableName("t"), "parquet", "/lake/t"), found.count, (found,))
    return sp.Profile(ProfileRun("run", with_ids(requests or DEFAULT_REQUESTS), (table,)))


def reloaded(profile, path):
    profile.write(path)
    return sp.load(path)


@pytest.mark.parametrize("kind", COLUMNS)
def test_json_reads_back_whole(kind, tmp_path):
    profile = profile_of(COLUMNS[kind])
    assert reloaded(profile, tmp_path / "p.json").run == profile.run
    json.loads(profile.to_json(), parse_constant=pytest.fail)


@pytest.mark.parametrize("route", [Route("direct"), Route("mixed", "the column '?>\0é' is odd"), None])
def test_xml_and_delta_say_which_route_ran(route, tmp_path):
    run = profile_of([1]).run
    profile = sp.Profile(replace(run, tables=(replace(run.tables[0], route=route),)))
    assert_valid(profile.to_xml())
    assert reloaded(profile, tmp_path / "p.xml").route == route
    (row,) = profile_rows(profile.run, ())["runs"]
    assert (row.get("route"), row.get("route_reason")) == (
        (route.name, route.reason or None) if route else (None, None)
    )


def test_json_keeps_nan_and_zones(tmp_path):
    assert math.isnan(*listed(reloaded(profile_of([math.nan]), tmp_path / "a.json")["x"]))
    instant = datetime(2026, 1, 1, tzinfo=UTC)
    assert reloaded(profile_of([instant]), tmp_path / "b.json")["x"].minimum == instant


@pytest.mark.parametrize("kind", COLUMNS)
def test_xml_is_valid_and_reads_back_to_the_same_values(kind, tmp_path):
    name = 'a"<\0\n>'
    profile = profile_of(COLUMNS[kind], name=name)
    assert_valid(profile.to_xml())
    before, after = profile[name], reloaded(profile, tmp_path / "p.xml")[name]
    assert listed(after) == listed(before)
    for figure in ("count", "null_count", "distinct_count", "minimum", "maximum", "min_length", "max_length"):
        assert getattr(after, figure) == getattr(before, figure)
    assert after.std_dev == (before.std_dev and pytest.approx(before.std_dev, rel=1e-14))


def test_xml_spells_values_as_ssis_does():
    assert "<StdDev>1.4142135623731</StdDev>" in profile_of([3, 4, 5, 6, 7]).to_xml()
    expected = {
        "decimal": "<MinValue>2.00</MinValue>",
        "double": "<Value>1E-05</Value>",
        "float": "<MinValue>0.1</MinValue>",
        "boolean": "<Value>True</Value>",
        "date": "<MaxValue>1996-07-04T00:00:00.0000000</MaxValue>",
        "timestamp": "<MaxValue>2021-10-23T00:03:33.1600000</MaxValue>",
        "text": r"""<Symbols>,.;:-"'`~=&amp;/\\@!?()&lt;&gt;[]{}|#*^%</Symbols>""",
    }
    for kind, element in expected.items():
        assert element in profile_of(COLUMNS[kind]).to_xml()


def test_estimates_and_cut_lists_are_marked_in_xml(tmp_path):
    estimated = reloaded(profile_of(range(20_000), sp.ValueDistribution()), tmp_path / "a.xml")
    assert 'IsExact="false"' in estimated.to_xml()
    assert estimated["x"].value_distribution.distinct_error == 0.01
    cut = reloaded(profile_of(range(20_000), sp.ValueDistribution(all_values=True)), tmp_path / "b.xml")
    assert (cut["x"].distinct_count, cut["x"].value_distribution.values_cut) == (20_000, 10_000)


@pytest.mark.parametrize("suffix", ["xml", "json"])
def test_requests_keep_their_options(suffix, tmp_path):
    requests = [
        sp.LengthDistribution("x", ignore_leading_spaces=True, ignore_trailing_spaces=False),
        sp.ValueDistribution("x", all_values=True, threshold=0.25, id="mine"),
        sp.Pattern("x", max_patterns=3, coverage=80, case_sensitive=True, delimiters="\\_", symbols="t+"),
    ]
    found = reloaded(profile_of(["a"], *requests), tmp_path / f"p.{suffix}").requests
    assert tuple(replace(request, table=None) for request in found) == with_ids(requests)


def test_a_file_is_replaced_only_when_asked_and_never_in_part(tmp_path, monkeypatch):
    profile, path = profile_of([1]), tmp_path / "p.xml"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(sp.OutputError, match="overwrite"):
        profile.write(path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        with pytest.raises(sp.OutputError):
            profile.write(path, overwrite=True)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    profile.write(path.as_uri(), overwrite=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == (profile.to_xml(), 0o600)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("p.xml", lambda text: text[:-30], "not well-formed"),
        ("p.xml", lambda text: text.replace("<NullCount>0", "<NullCount>none"), r"NullCount on line \d+"),
        ("p.xml", lambda text: text.replace("?>", '?><!DOCTYPE a [<!ENTITY e "x">]>'), "DOCTYPE"),
        ("p.xml", lambda text: "<html/>", "not an SSIS data profile"),
        ("p.json", lambda text: text.replace('"format_version": 1', '"format_version": 2'), "upgrade"),
        ("p.json", lambda text: "[1]", "not a saved profile"),
    ],
)
def test_a_bad_file_is_refused(name, change, message, tmp_path):
    profile_of([1]).write(path := tmp_path / name)
    path.write_text(change(path.read_text()))
    with pytest.raises(sp.SourceError, match=message):
        sp.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_xml_saved_from_a_net_string_is_read(encoding, tmp_path):
    text = profile_of(["é"]).to_xml().replace("?>", ' encoding="utf-16"?>', 1)
    (tmp_path / "profile").write_text(text, encoding, newline="\r\n")
    assert listed(sp.load(tmp_path / "profile")["x"]) == {"é": 1}


def test_what_is_not_understood_is_reported(tmp_path):
    text = profile_of([1]).to_xml().replace("<Requests>", '<Requests><InclusionProfileRequest ID="I" />')
    (tmp_path / "p.xml").write_text(text)
    with pytest.warns(sp.ProfilerWarning, match="InclusionProfileRequest"):
        assert len(sp.load(tmp_path / "p.xml").requests) == 5


def test_the_schema_refuses_what_ssis_would_not_write():
    with pytest.raises(etree.DocumentInvalid):
        assert_valid(profile_of([1]).to_xml().replace("NullCount", "Nulls"))


def test_real_ssis_files_pass_the_schema_and_survive_rewriting(shared, tmp_path):
    paths = sorted(shared.glob("ssis/*/*.xml"))
    assert len(paths) == 7
    for number, path in enumerate(paths):
        assert_valid(path.read_bytes())
        profile = sp.load(path)
        assert_valid(profile.to_xml())
        assert len(etree.fromstring(profile.to_xml())[3][0]) == len(etree.parse(path).getroot()[3][0])
        for suffix in ("xml", "json"):
            again = reloaded(profile, tmp_path / f"{number}.{suffix}")
            assert (again.run.tables, again.requests) == (profile.run.tables, profile.requests)
        assert str(profile)


def test_a_real_file_of_several_tables(shared):
    profile = sp.load(shared / "ssis/samples/system_tables.xml")
    with pytest.raises(sp.RequestError, match=r"profile\.table"):
        profile["name"]
    values = profile.table("dbo.spt_values")
    assert (values.row_count, values["number"].null_ratio, len(values.requests)) == (2552, 0, 5)


def test_the_summary_shows_data_as_plain_text():
    text = str(profile_of(["[red]x\x1b[2J"] * 2, name="[b]"))
    assert r'"[red]x\x1b[2J" 100%' in text
    assert "[b]" in text
    assert "\x1b" not in text


def test_a_stored_profile_of_format_1_still_opens():
    orders = sp.load(Path(__file__).with_name("profile-v1.json"))
    assert (orders.row_count, orders["amount"].maximum, orders["zip"].null_ratio) == (3, Decimal("12.50"), 1 / 3)


@pytest.mark.parametrize(
    ("suffix", "pattern", "odd"),
    [
        ("xml", r"(?<=<NullCount>)\d+", "9" * 400),
        ("xml", r"(?<=<Timeout>)\d+", "INF"),
        ("xml", r"(?<=<Frequency>)\d+", "1e400"),
        ("xml", r"(?<=<MinValue>)\d{4}-[^<]*", ""),
        ("json", r'(?<="value": )"[^"]*"', "null"),
        ("json", r'(?<="value": )"[^"]*"', "[]"),
    ],
    ids=lambda part: part[:20],
)
def test_a_figure_that_cannot_be_is_refused_when_the_file_is_opened(tmp_path, suffix, pattern, odd):
    sp.load(Path(__file__).with_name("profile-v1.json")).write(file := tmp_path / f"p.{suffix}")
    file.write_text(re.sub(pattern, odd, file.read_text()))
    with pytest.raises(sp.SourceError, match=file.name):
        sp.load(file)
