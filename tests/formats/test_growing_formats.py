"""Releases add fields, kinds and columns. What an earlier or a later one stored must still open."""

import json
import zipfile
from pathlib import Path

import pytest
from helpers import assert_valid

import spark_profiler as sp
from spark_profiler.formats.delta import FIRST_TABLES, TABLES
from spark_profiler.formats.ssis.vocabulary import REQUEST_FORMS

HERE = Path(__file__).parent
STORED = zipfile.Path(HERE / "stored-v1.zip")


def objects_of(tree):
    children = list(tree.values()) if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    if isinstance(tree, dict):
        yield tree
    for child in children:
        yield from objects_of(child)


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def test_a_profile_with_the_fields_and_kinds_of_a_later_release_opens(tmp_path):
    document = json.loads((HERE / "profile-v1.json").read_text())
    for one in objects_of(document):
        if "kind" in one or "columns" in one or "run_id" in one:
            one["later_field"] = [1]
    document["run"]["requests"].append({"kind": "entropy", "column": "*"})
    document["run"]["tables"][0]["columns"][0]["results"].insert(0, {"kind": "entropy", "bits": 1.5})
    with pytest.warns(sp.ProfilerWarning, match="has entropy, later_field, which this release does not know"):
        assert sp.load(saved(tmp_path / "p.json", document)).to_json() == sp.load(HERE / "profile-v1.json").to_json()


def test_a_profile_without_its_optional_fields_opens(tmp_path):
    document = json.loads((HERE / "profile-v1.json").read_text())
    for one in objects_of(document):
        for name in ("stand_ins", "mixes", "count_error", "histogram", "groups", "route", "batches", "all_values"):
            one.pop(name, None)
    older, whole = sp.load(saved(tmp_path / "p.json", document)), sp.load(HERE / "profile-v1.json")
    assert len(older.to_json()) < len(whole.to_json())
    assert [(one.null_count, one.minimum) for one in older] == [(one.null_count, one.minimum) for one in whole]


@pytest.mark.parametrize("name", ["verdict.json", "keys.json", "mergeable.json"])
@pytest.mark.filterwarnings("ignore:.*later_field")
def test_any_saved_result_takes_later_fields(tmp_path, name):
    document = json.loads((STORED / name).read_text())
    (before,) = sp.report(saved(tmp_path / name, document)).results
    for one in objects_of(document):
        if "kind" in one or "run_id" in one or "name" in one:
            one["later_field"] = None
    assert sp.report(saved(tmp_path / name, document)).results[0].run == before.run


@pytest.mark.parametrize("table", ["columns", "distributions", "patterns", "runs"])
def test_a_store_is_recognised_by_the_columns_of_the_first_release(table):
    actions = map(json.loads, (STORED / f"profiles/{table}/_delta_log/{0:020}.json").read_text().splitlines())
    (schema,) = (json.loads(action["metaData"]["schemaString"]) for action in actions if "metaData" in action)
    names = [field["name"] for field in schema["fields"]]
    assert list(FIRST_TABLES[table]) == list(TABLES[table])[: len(names)] == names


def test_a_profile_that_ssis_lacks_is_left_out_of_the_xml_with_a_warning(monkeypatch):
    monkeypatch.delitem(REQUEST_FORMS, sp.Pattern)
    with pytest.warns(sp.ProfilerWarning, match="SSIS has no Pattern profile, so the XML leaves out PatternReq"):
        xml = sp.load(HERE / "profile-v1.json").to_xml()
    assert "PatternProfileRequest" not in xml
    assert_valid(xml)
