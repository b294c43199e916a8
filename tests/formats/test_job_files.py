"""All that is known of a job file before Spark starts."""

import inspect
import json
from urllib.parse import quote

import jsonschema
import msgspec
import pytest
from helpers import ROOT, code_blocks
from ruamel.yaml import YAML
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.engine.databases import shown, without_secrets
from spark_profiler.job.plan import JobPlan
from spark_profiler.operations.registry import AnyOperation

READ = "steps:\n- {call: read, name: rows, source: a.csv}\n"


@pytest.fixture
def faults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEY", "s3cret")
    (tmp_path / "a.csv").write_text("a\n1\n")

    def of(text, *options):
        (tmp_path / "job.yaml").write_text(text)
        done = CliRunner().invoke(app, ["run", "job.yaml", "--validate", *options])
        assert done.exit_code == (2 if done.stderr else 0)
        assert "s3cret" not in done.output
        return [line.removeprefix("error: job.yaml:") for line in done.stderr.splitlines()]

    return of


def test_all_faults_come_at_once_with_their_lines(faults):
    job = """steps:
- {call: read, name: rows, source: a.csv}
- {call: profle, name: first, source: rows}
- {call: write, source: first, to: first.xml}
- {call: check, name: gate, source: row, rules: [{rule: key, columns: a, name: unique}]}
- call: check
  name: other
  source: rows
  rules:
    - {rule: null_ratio, column: a, max: 20}
- {call: sample_rows, name: some, source: rows, n: -1}
- {call: write, source: gate.good, to: good.csv, mode: append}
- {call: write, source: rows, to: merged, mode: merge}
- {call: write, source: rows, to: out, when: gate.uniqe.failed}
- {call: derive, name: more, source: gate, columns: {b: a + 1}}
- {call: convert, name: typed, source: rows, casts: {a: int}, on_error: redirect}
- {call: convert, name: typed2, source: rows, casts: {a: integr}}
- {call: write, source: rows, to: a.csv, mode: overwrite}
- {call: cleanse, name: clean, source: rows, kb: none.yaml, domains: {a: A}}
- {call: write, source: gate, to: gate.xlsx}
- {call: fuzzy_group, source: rows, on: a}
"""
    expected = {
        "3": "closest is 'profile'",
        "5": "closest is 'rows'",
        "10": "20%",
        "11": "n=-1",
        "12": "only Delta can append",
        "13": "go together",
        "14": "closest is 'unique'",
        "15": "gate is a verdict",
        "16": "redirected rows would be lost",
        "17": "not a type",
        "18": "path of the source",
        "19": "none.yaml cannot be read",
        "20": "format of gate.xlsx",
        "21": "needs a name",
    }
    found = faults(job)
    assert [fault.partition(":")[0] for fault in found] == list(expected)
    assert [text for fault, text in zip(found, expected.values(), strict=True) if text not in fault] == []


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{call: read, name: b, source: 'jdbc:x://h', options: {table: t, password: s3cret}}", "is a secret"),
        ("{call: read, name: b, source: 'jdbc:x://h?password=s3cret', options: {table: t}}", "holds a login"),
        ("{call: read, name: b, source: 'jdbc:x://u:${env:KEY}@h', options: {table: t}}", "holds a login"),
        ("{call: read, name: b, source: 'jdbc:x://h?password=${env:KEY}'}", "table or query"),
        (
            "{call: read, name: b, source: 'jdbc:x://h', options: {table: t, properties: {accessToken: s3cret}}}",
            "a secret",
        ),
        ("{call: read, name: b, source: '${env:KEY}'}", "only a JDBC URL"),
        ("{call: read, name: b, source: a.csv, where: 'a = ${env:KEY}'}", "only for connections"),
        ("{call: write, source: rows, to: '${env:KEY}'}", "only for connections"),
        ("{call: notify, verdict: rows, webhook: {url: '${env:KEY}'}}", "must begin with https"),
        ("{call: notify, verdict: rows, webhook: {url: '${env:NO_SUCH}'}}", "has no NO_SUCH"),
        ("{call: notify, verdict: rows, email: {host: h, sender: a@b, to: a@b, port: '${env:KEY}'}}", "whole number"),
    ],
)
def test_secrets_come_only_from_the_environment_and_go_nowhere(faults, step, message):
    (fault,) = faults(f"{READ}- {step}\n")
    assert message in fault


def test_parameters(faults):
    job = "params:\n  day: ~\n  out: lake/${day}\n" + READ + "- {call: write, source: rows, to: '${out}'}\n"
    assert faults(job, "--param", "dya=1") == [
        "1: the job has no parameter 'dya'; closest is 'day'.",
        "2: day has no default; pass --param day=VALUE.",
    ]
    assert JobPlan("job.yaml", {"day": "a: [${b}]"}, None, True).steps[1].step.to == "lake/a: [${b}]"
    with pytest.raises(sp.RequestError, match=r"job.yaml:2: .*does not exist"):
        faults(READ.replace("a.csv", "b.csv")), JobPlan("job.yaml", {}, None, True)


def test_two_writes_to_one_place(faults):
    write = "- {call: write, source: rows, to: out%s}\n"
    assert "set mode" in faults(READ + write % "" + write % "")[0]
    assert "a name of its own" in faults(READ + write % "" + write % ", mode: append")[0]
    assert "one in the other" in faults(READ + write % "" + write % "/inner")[0]
    assert faults(READ + write % "" + write % ", mode: append, name: again") == []


@pytest.mark.parametrize("operation", AnyOperation.__args__, ids=lambda operation: operation.call())
def test_an_operation_has_the_arguments_and_defaults_of_its_function(operation):
    if operation.call() == "profile_batch":  # A job has no History object, and keeps `name` for the step's result.
        in_job = {"self": "history", "batch": "source", "name": "history_name"}
        parameters = {
            in_job.get(name, name): one for name, one in inspect.signature(sp.History.append).parameters.items()
        }
    else:
        parameters = inspect.signature(getattr(sp, operation.call())).parameters
    only_in_files = {"name", "when", "enabled", "rules_file", "requests_file", "email", "webhook", "options"}
    only_in_python = {"progress", "scratch", "read_options", "reference_options", "channels", "run_id", "inputs"}
    ours = {field.name: field for field in msgspec.structs.fields(operation) if field.name not in only_in_files}
    if operation.call() == "check":  # Its run id may be that of the job, and `name` is that of the step's result.
        del ours["run_id"], ours["history_name"]
    assert ours.keys() - {"timeout"} == parameters.keys() - only_in_python - only_in_files - {"timeout"}
    for name in ours.keys() & parameters.keys():
        if not ours[name].required and parameters[name].default is not inspect.Parameter.empty:
            assert (parameters[name].default or None) == (ours[name].default or None), name


@pytest.mark.parametrize("kind", ["job", "rules"])
def test_the_schemas_are_current(kind):
    assert CliRunner().invoke(app, ["schema", kind]).stdout == (ROOT / f"conf/{kind}.schema.json").read_text()


def test_the_examples_meet_the_schema():
    schema = jsonschema.Draft202012Validator(json.loads((ROOT / "conf/job.schema.json").read_text()))
    texts = [job.read_text() for job in ROOT.glob("conf/*/job.yaml")] + code_blocks(ROOT / "docs/jobs.md", "yaml")[:1]
    assert [schema.is_valid(YAML(typ="safe").load(text)) for text in texts] == [True] * 5
    assert not schema.is_valid({"steps": [{"call": "write", "source": "a", "to": "b", "mode": "upsert"}]})


@pytest.mark.parametrize(
    ("url", "rest", "name"),
    [
        (
            f"jdbc:postgresql://h/d?password={quote('s;&3}')}&ssl=true",
            "jdbc:postgresql://h/d?ssl=true",
            "jdbc:postgresql://h/d",
        ),
        ("jdbc:sqlserver://h;password={s;&3}}};databaseName=d", "jdbc:sqlserver://h;databaseName=d", None),
    ],
)
def test_a_url_gives_up_its_secret(url, rest, name):
    assert (without_secrets(url), shown(url)) == ((rest, {"password": "s;&3}"}), name or rest)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("jdbc:postgresql://db.example:5432/sales?user=me@db", "jdbc:postgresql://db.example:5432/sales"),
        ("jdbc:sqlserver://h:1433;user=me@db;database=d", "jdbc:sqlserver://h:1433;database=d"),
        ("jdbc:oracle:thin:@h:1521/d", "jdbc:oracle:thin:@h:1521/d"),
        ("jdbc:oracle:oci:scott/s3cret@h", "the database"),
        ("jdbc:mysql://u:s3;cr?et@h/d", "the database"),
        ("jdbc:teradata://h/USER=u,PASSWORD=s3cret", "jdbc:teradata://h"),
        ("jdbc:db2://h:50000/d:password=s3cret;", "jdbc:db2://h:50000/d"),
    ],
)
def test_only_the_server_and_the_database_are_shown(url, name):
    assert shown(url) == name
    if "s3" in url:
        with pytest.raises(sp.RequestError, match="holds a login"):
            without_secrets(url)
    else:
        assert without_secrets(url) == (url, {})


def test_a_file_of_rules_has_a_folder_of_its_own(faults, tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r/r.yaml").write_text("- {rule: inclusion, columns: a, superset: '${here}/a.csv'}")
    faults(READ + "- {call: check, name: gate, source: rows, rules_file: r/r.yaml}")
    with pytest.raises(sp.RequestError, match=r"/r/a.csv does not exist"):
        JobPlan("job.yaml", {}, None, True)
