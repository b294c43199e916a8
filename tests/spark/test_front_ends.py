"""Every operation gives the same result, and the same error, through the API, the command and a job."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, get_args

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import https_server
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.operations.registry import AnyOperation

PEOPLE = {
    "id": [1, 2, 3, 4, 5],
    "name": ["Ann Miller", "Anne Miller", "Bo Stone", "Cy Young", "Di Prince"],
    "month": ["June", "Jume", "July", "June", None],
    "qty": ["1", "2", "x", "4", "5"],
}
MONTHS = {"month": ["June", "July"], "days": [30, 31]}
VARYING = {"run_id", "started_at", "seconds", "scans"}


class Case(NamedTuple):
    """One piece of work, said three times. `good` fills the blank `@` so that it succeeds, and `bad` so that it fails.

    `t` and `m` are the tables. The job's result is called `r`, and `output` is the part of it that is compared.
    """

    api: Callable
    command: str
    steps: str
    good: str
    bad: str
    output: str = "r"
    kind: str = "parquet"


T, M = "t.parquet", "m.parquet"
CASES = {
    "read": Case(
        lambda x: sp.read("t.csv", delimiter=x),
        "sample t.csv --percent 100 --delimiter '@'",
        "{call: read, name: r, source: t.csv, options: {delimiter: '@'}}",
        ";",
        "é",
    ),
    "write": Case(
        lambda x: sp.write(T, x) and sp.read(x),
        f"union {T} --out @",
        "{call: write, source: t, to: '@'}, {call: read, name: r, source: '@'}",
        "out.parquet",
        "out.xlsx",
    ),
    "profile": Case(
        lambda x: sp.profile(T, sp.NullRatio(x), where="id > 1", exact=True),
        f"profile {T} --only nulls --column @ --where 'id > 1' --exact",
        "{call: profile, name: r, source: t, requests: {kind: null_ratio, column: '@'}, where: id > 1, exact: true}",
        "month",
        "mnth",
        kind="json",
    ),
    "profile_batch": Case(
        lambda x: sp.History("one").append(T, sp.NullRatio(x), name="t", batch_id=7, stream="s", where="id > 1"),
        f"profile {T} --only nulls --column @ --where 'id > 1' --delta two --name t --batch-id 7 --stream s",
        "{call: profile_batch, name: r, source: t, requests: {kind: null_ratio, column: '@'}, where: id > 1,"
        " history: three, history_name: t, batch_id: 7, stream: s}",
        "month",
        "mnth",
        kind="json",
    ),
    "find_keys": Case(
        lambda x: sp.find_keys(T, 2, columns=["name", x], ignore="case"),
        f"keys {T} --max-size 2 --column name --column @ --ignore case",
        "{call: find_keys, name: r, source: t, max_size: 2, columns: [name, '@'], ignore: case}",
        "month",
        "mnth",
        kind="json",
    ),
    "find_dependencies": Case(
        lambda x: sp.find_dependencies(T, 1, float(x), where="id > 1"),
        f"dependencies {T} --max-size 1 --strength @ --where 'id > 1'",
        "{call: find_dependencies, name: r, source: t, max_size: 1, strength: @, where: id > 1}",
        "0.7",
        "1.5",
        kind="json",
    ),
    "check": Case(
        lambda x: sp.check(T, "rules.yaml", where=x),
        f"check {T} --rules rules.yaml --where '@'",
        "{call: check, name: r, source: t, rules_file: rules.yaml, where: '@'}",
        "id < 5",
        "di < 5",
        kind="json",
    ),
    "convert": Case(
        lambda x: sp.convert(T, {"qty": "int"}, on_error=x).rows,
        f"convert {T} --to qty=int --on-error @",
        "{call: convert, name: r, source: t, casts: {qty: int}, on_error: '@'}",
        "ignore",
        "fail",
    ),
    "derive": Case(
        lambda x: sp.derive(T, {"more": x}, drop="qty").rows,
        f"derive {T} --column 'more=@' --drop qty",
        "{call: derive, name: r, source: t, columns: {more: '@'}, drop: qty}",
        "id + 1",
        "di + 1",
    ),
    "split": Case(
        lambda x: sp.split(T, {"late.parquet": x})["default"],
        f"split {T} --when 'late.parquet=@' --overwrite",
        "{call: split, name: r, source: t, conditions: {late.parquet: '@'}}",
        "id > 3",
        "id + 3",
        "r.default",
    ),
    "exact_lookup": Case(
        lambda x: sp.exact_lookup(T, M, "month", {"days": "length"}, no_match=x).matched,
        f"exact-lookup {T} {M} --on month --select days=length --no-match @",
        "{call: exact_lookup, name: r, source: t, reference: m, on: month, select: {days: length}, no_match: '@'}",
        "ignore",
        "fail",
    ),
    "fill_nulls": Case(
        lambda x: sp.fill_nulls(T, {x: "May"}),
        f"fill-nulls {T} --value @=May",
        "{call: fill_nulls, name: r, source: t, defaults: {'@': May}}",
        "month",
        "id",
    ),
    "union": Case(
        lambda x: sp.union({T: T, M: M}, label=x).drop(x),
        f"union {T} {M} --label @",
        "{call: union, name: r, branches: [t, m], label: '@'}",
        "branch",
        "days",
    ),
    "fuzzy_lookup": Case(
        lambda x: sp.fuzzy_lookup(T, M, "month", "days", threshold=0.5, max_matches=int(x)),
        f"lookup {T} {M} --on month --select days --threshold 0.5 --max-matches @",
        "{call: fuzzy_lookup, name: r, source: t, reference: m, on: month, select: days,"
        " threshold: 0.5, max_matches: @}",
        "1",
        "0",
    ),
    "fuzzy_group": Case(
        lambda x: sp.fuzzy_group(T, x, 0.7, "id"),
        f"group {T} --on @ --threshold 0.7 --key id",
        "{call: fuzzy_group, name: r, source: t, on: '@', threshold: 0.7, key: id}",
        "name",
        "nam",
    ),
    "group_changes": Case(
        sp.group_changes,
        "group-changes @",
        "{call: read, name: g, source: '@'}, {call: group_changes, name: r, groups: g}",
        "ids.parquet",
        T,
    ),
    "explain": Case(
        lambda x: sp.explain("g.parquet", 1, x),
        "explain g.parquet 1 @",
        "{call: read, name: g, source: g.parquet}, {call: explain, name: r, groups: g, left_key: 1, right_key: @}",
        "2",
        "9",
        kind="json",
    ),
    "deduplicate": Case(
        lambda x: sp.deduplicate("g.parquet", {"name": x}),
        "deduplicate g.parquet --rules name=@",
        "{call: read, name: g, source: g.parquet}, {call: deduplicate, name: r, groups: g, rules: {name: '@'}}",
        "longest",
        "sum",
    ),
    "cleanse": Case(
        lambda x: sp.cleanse(T, "kb.yaml", {"month": x}, min_correction=0.5),
        f"cleanse {T} --kb kb.yaml --domain month=@ --min-correction 0.5",
        "{call: cleanse, name: r, source: t, kb: kb.yaml, domains: {month: '@'}, min_correction: 0.5}",
        "Months",
        "Moths",
    ),
    "repair": Case(
        lambda x: sp.repair(T, "id", dependencies=[("month", x)]).table,
        f"repair {T} --key id --dependency 'month -> @'",
        "{call: repair, name: r, source: t, key: id, dependencies: {determinant: month, dependent: '@'}}",
        "qty",
        "qt",
    ),
    "sample_rows": Case(
        lambda x: sp.sample_rows(T, int(x), 7).selected,
        f"sample {T} --rows @ --seed 7",
        "{call: sample_rows, name: r, source: t, n: @, seed: 7}",
        "2",
        "-2",
    ),
    "sample_percent": Case(
        lambda x: sp.sample_percent(T, 50, 7, key=x).selected,
        f"sample {T} --percent 50 --seed 7 --key @",
        "{call: sample_percent, name: r, source: t, percent: 50, seed: 7, key: '@'}",
        "id",
        "ib",
    ),
    "notify": Case(
        lambda x: sp.notify(sp.check(T, "rules.yaml"), sp.Webhook(x, ca_file="ca.pem")),
        f"check {T} --rules rules.yaml --notify to.yaml",
        "{call: check, name: r, source: t, rules_file: rules.yaml},"
        " {call: notify, verdict: r, webhook: {url: '${env:HOOK}', ca_file: ca.pem}}",
        "the server's",
        "no URL",
        kind="message",
    ),
}


@pytest.fixture
def hook(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(PEOPLE), T)
    pq.write_table(pa.table(MONTHS), M)
    pq.write_table(pa.table({"_previous_group_id": ["a", "b"], "_group_id": ["a", "a"]}), "ids.parquet")
    Path("t.csv").write_text("a;b\n1;x,y\n2;z\n")
    Path("kb.yaml").write_text("domains:\n  Months:\n    values: [June, July]\n")
    Path("rules.yaml").write_text("rules:\n- {rule: not_null, column: month}\n")
    Path("to.yaml").write_text("webhook: {url: '${env:HOOK}', ca_file: ca.pem}\n")
    (tmp_path / "server").mkdir()
    with https_server(tmp_path / "server") as server:
        Path("ca.pem").write_bytes(Path(server.ca_file).read_bytes())
        yield server


def through_api(case, value):
    result = case.api(value)
    if case.kind != "message" and not Path(f"out.{case.kind}").exists():
        sp.write(result, f"out.{case.kind}")


def through_command(case, value):
    line = case.command.replace("@", value)
    if "--out" not in line:
        line += {"parquet": " --out out.parquet", "json": " --json out.json", "message": ""}[case.kind]
    done = CliRunner().invoke(app, shlex.split(line))
    if done.exit_code > 1:
        raise sp.ProfilerError(done.stderr)


def through_job(case, value):
    steps = [f"{{call: read, name: t, source: {T}}}", f"{{call: read, name: m, source: {M}}}", case.steps]
    if case.kind != "message" and "call: write" not in case.steps:
        steps.append(f"{{call: write, source: {case.output}, to: out.{case.kind}}}")
    Path("job.yaml").write_text(f"steps: [{', '.join(steps).replace('@', value)}]")
    sp.run("job.yaml")


FRONT_ENDS = (through_api, through_command, through_job)


def take_output(case, hook):
    """What a front end left, which is then removed for the next."""
    if case.kind == "message":
        body = hook.requests.pop().json
        return [body["passed"], [rule["name"] for rule in body["outcomes"]]]
    path = Path(f"out.{case.kind}")
    if case.kind == "json":
        found = json.loads(path.read_text())
        found["run"] = {name: value for name, value in found.get("run", {}).items() if name not in VARYING}
    else:
        table = pq.read_table(path)
        table = table.drop_columns([name for name in table.column_names if name == "branch"])  # Its values are names.
        found = [table.schema.names, table.schema.types, *sorted(table.to_pylist(), key=repr)]
        assert table.num_rows
    path.rename(f"done{len(list(Path().iterdir()))}")
    return found


def test_every_operation_has_a_case():
    assert CASES.keys() == {operation.call() for operation in get_args(AnyOperation)}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_api_the_command_and_a_job_agree(name, hook, monkeypatch):
    case = CASES[name]
    if name in ("deduplicate", "explain"):
        sp.write(sp.fuzzy_group(T, "name", 0.7, "id"), "g.parquet")

    monkeypatch.setenv("HOOK", case.bad)
    errors = []
    for front_end in FRONT_ENDS:
        with pytest.raises(sp.ProfilerError) as raised:
            front_end(case, case.bad)
        errors.append(str(raised.value).strip())
    # The command puts "error:" in front of the message, and a job its file and line.
    assert [error[-len(errors[0]) :] for error in errors] == [errors[0]] * 3

    good = hook.url if case.kind == "message" else case.good
    monkeypatch.setenv("HOOK", good)
    results = []
    for front_end in FRONT_ENDS:
        front_end(case, good)
        results.append(take_output(case, hook))
    assert results == [results[0]] * 3
