"""A job's channels hear of the errors that come before its first step, so no Spark is needed."""

import pytest
from servers import https_server
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app, jobs

JOB = """name: nightly
params: {landing: , ca_file: }
steps:
- {call: read, name: rows, source: "${landing}"}
- {call: check, name: gate, source: rows, rules: [{rule: row_count, min: 1}]}
- {call: notify, verdict: gate, webhook: &hook {url: "${env:HOOK}", ca_file: "${ca_file}"}, when: gate.failed}
- {call: notify, verdict: gate, webhook: *hook, always: true}
- {call: notify, verdict: gate, webhook: {url: "${env:HOOK}/off", ca_file: "${ca_file}"}, enabled: false}
"""


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "job.yaml").write_text(JOB)
    with https_server(tmp_path) as server:
        monkeypatch.setenv("HOOK", server.url)
        yield server


def run(web, *options):
    return CliRunner().invoke(app, ["run", "job.yaml", "--run-id=monday", f"--param=ca_file={web.ca_file}", *options])


@pytest.mark.parametrize(
    ("more_steps", "options", "said"),
    [
        ("", ["--param=landing=in/missing"], "in/missing does not exist"),
        ("", ["--param=landing=./empty"], "no data files"),
        ("", [], "landing has no default"),
        ("- {call: wirte}", ["--param=landing=a.csv"], "closest is 'write'"),
        ("", ["--param=landing=a.csv", "--conf=oops"], "RequestError"),
    ],
)
def test_each_channel_is_told_once_with_the_job_and_its_run_id(web, tmp_path, more_steps, options, said):
    (tmp_path / "job.yaml").write_text(JOB + more_steps)
    done = run(web, *options)
    (request,) = web.requests
    assert (done.exit_code, "Sent the webhook" in done.stderr) == (2, True)
    assert request.json["text"].startswith("The job nightly (run id monday) stopped with an error.")
    assert said in request.json["text"]
    assert [request.json[key] for key in ("passed", "job", "job_run_id")] == [False, "nightly", "monday"]


def test_python_tells_too_and_validating_does_not(web):
    assert (run(web, "--param=landing=in/missing", "--validate").exit_code, web.requests) == (2, [])
    with pytest.raises(sp.RequestError, match="no parameter 'day'"):
        sp.run("job.yaml", {"landing": "a.csv", "ca_file": web.ca_file, "day": 1})
    assert "The job nightly stopped" in web.requests[0].json["text"]


@pytest.mark.parametrize(("mask", "is_logged"), [("", True), (", mask: a", False)])
def test_a_masked_step_keeps_sparks_log_off(web, tmp_path, monkeypatch, mask, is_logged):
    asked = []

    def failing_start(jars, settings, verbose):
        asked.append(verbose)
        raise sp.SetupError("Java is missing.")

    monkeypatch.setattr(jobs, "start_spark", failing_start)
    (tmp_path / "job.yaml").write_text(JOB + f"- {{call: profile, name: profile, source: rows{mask}}}")
    run(web, "--param=landing=a.csv", "--verbose")
    assert asked == [is_logged]
    assert "Java is missing" in web.requests[0].json["text"]
