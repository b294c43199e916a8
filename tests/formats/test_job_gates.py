"""Which steps a run takes, and on what. The verdicts are made by hand, so no Spark is needed."""

import hashlib
from datetime import UTC, datetime

import pytest
from helpers import ROOT

import spark_profiler as sp
from spark_profiler.checks.rules.base import with_names
from spark_profiler.job.gates import Gates
from spark_profiler.job.plan import JobPlan
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.verdicts import CheckRun

RULES = "rules: [{rule: key, columns: a, name: hard}, {rule: not_null, column: a, name: soft, severity: warn}]"
START = f"""params: {{day: 1}}
steps:
- {{call: read, name: rows, source: "s3://in/rows"}}
- {{call: check, name: gate, source: rows, where: "a = ${{day}}", {RULES}}}
"""
NOTIFY = "call: notify, webhook: {url: '${env:HOOK}'}"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "https://example.com")

    def of(*steps, **params):
        (tmp_path / "job.yaml").write_text(START + "".join(f"- {{{step}}}\n" for step in steps))
        return JobPlan(tmp_path / "job.yaml", params, "run", is_local=True)

    return of


def taken(plan, passing=(), erring=()):
    """The titles of the steps that run after the gate, each with the titles of the steps that made its inputs."""
    course, ran = Gates(), {}
    for planned in plan.steps:
        if not course.why_skipped(planned):
            ran[planned.title] = [value for value in course.inputs(planned).values() if isinstance(value, str)]
            if planned.title in erring:
                course.record_error(planned)
                continue
            outputs = dict.fromkeys(planned.step.output_names(), planned.title)
            if planned.step.call() == "check":
                found = tuple(
                    rule.outcome(planned.step.name in passing, "", shows_data=False)
                    for rule in with_names(planned.step.rules)
                )
                run = CheckRun("", SourceInfo(TableName("t")), 1, 1, found, datetime.now(UTC), 0, 1, "")
                outputs[""] = sp.Verdict(run, None, None)
            course.record(planned, outputs)
    return dict(list(ran.items())[2:])


def write(source, more=""):
    return f"call: write, source: {source}, to: 's3://out/{source}', mode: append{more}"


def derive(name, source, more=""):
    return f"call: derive, name: {name}, source: {source}, columns: {{b: a}}{more}"


def test_good_rows_do_not_slip_past_a_failed_gate(plan):
    job = plan(
        derive("mended", "gate.quarantine"),
        "call: exact_lookup, name: found, source: mended, reference: rows, on: a",
        "call: union, name: all, branches: [found, gate.good]",
        derive("softly", "rows", ", when: gate.soft.failed"),
        derive("hardly", "rows", ", when: gate.hard.failed"),
        write("all"),
        write("gate.good"),
        write("gate.rows", ", when: gate.done"),
    )
    assert list(taken(job)) == ["derive mended", "exact_lookup found", "derive hardly", "write s3://out/gate.rows"]
    assert {"write s3://out/all", "write s3://out/gate.good"} < set(taken(job, ["gate"]))


def test_every_failed_gate_is_told_of(plan):
    job = plan(
        "call: profile, name: attached, source: rows",
        "call: profile, name: other, source: rows",
        f"call: check, name: second, source: gate.good, when: gate.done, {RULES}",
        f"{NOTIFY}, name: one, verdict: gate, profile: attached",
        f"{NOTIFY}, name: two, verdict: second",
        write("gate.quarantine"),
        derive("after", "rows", ", when: second.failed"),
        write("second.good"),
    )
    assert taken(job) == {
        "profile attached": ["read rows"],
        "check second": ["check gate"],
        "notify one": ["profile attached"],
        "notify two": [],
        "write s3://out/gate.quarantine": ["check gate"],
        "derive after": ["read rows"],
    }


def test_a_name_keeps_its_earlier_result_only_by_the_steps_own_condition(plan):
    kept = plan(derive("rows", "gate.good", ", when: gate.passed"), write("rows", ", when: gate.done"))
    assert (taken(kept), taken(kept, ["gate"])["write s3://out/rows"]) == (
        {"write s3://out/rows": ["read rows"]},
        ["derive rows"],
    )
    assert taken(plan(derive("rows", "gate.good"), write("rows", ", when: gate.done"))) == {}
    with pytest.raises(sp.RequestError, match="cannot replace"):
        plan(f"call: check, name: gate, source: rows, {RULES}")


def test_redirected_rows_must_surely_be_used(plan):
    redirect = derive("t", "rows", ", on_error: redirect")
    for rest in ([derive("t", "t", ", when: gate.passed"), write("t.errors")], [write("t.errors", ", enabled: false")]):
        with pytest.raises(sp.RequestError, match="would be lost"):
            plan(redirect, *rest)


def test_other_parameters_make_it_no_retry(plan):
    jobs = (plan(write("rows"), write("gate.good"), day=day) for day in (1, 2))
    before, after = zip(*([job.write_of(one, {}).made_from for one in job.steps[2:]] for job in jobs), strict=True)
    assert (before[0] == before[1], after[0] == after[1]) == (True, False)
    with pytest.raises(sp.RequestError, match="a name of its own"):
        plan(*(f"call: write, source: rows, to: {name}, mode: append" for name in ("sales.t", "main.Sales.t")))


@pytest.mark.parametrize("passing", [(), ["gate"]])
def test_after_an_error_only_what_deals_with_failures_runs(plan, passing):
    job = plan(
        write("gate.quarantine"),
        "call: profile, name: attached, source: rows",
        derive("good", "gate.good", ", when: gate.done"),
        write("gate.good", ", when: gate.done"),
        write("gate.rows", ", when: gate.done"),
        derive("softly", "rows", ", when: gate.soft.failed"),
        derive("mended", "gate.quarantine"),
        write("mended"),
        write("gate"),
        write("rows", ", when: gate.failed"),
        f"{NOTIFY}, name: tell, verdict: gate, profile: attached",
    )
    ran = taken(job, passing, erring=["write s3://out/gate.quarantine", "profile attached"])
    on_failure = [] if passing else ["write s3://out/rows"]
    assert list(ran)[2:] == [
        "derive mended",
        "write s3://out/mended",
        "write s3://out/gate",
        *on_failure,
        "notify tell",
    ]
    assert ran["notify tell"] == []


def test_good_rows_are_no_remedy_under_any_name(plan):
    failed = ", when: gate.failed"
    job = plan(derive("good", "gate.good", failed), write("gate.quarantine"), write("good", failed))
    assert "write s3://out/good" in taken(job)
    assert "write s3://out/good" not in taken(job, erring=["write s3://out/gate.quarantine"])


def test_another_output_or_key_makes_it_no_retry(plan):
    merge = "call: write, name: load, to: 's3://out/t', mode: merge, source: %s, key: %s"
    jobs = [plan(merge % pair) for pair in (("gate.good", "a"), ("gate.rows", "a"), ("gate.good", "b"))]
    assert len({job.write_of(job.steps[-1], {}).made_from.text for job in jobs}) == 3


def test_the_marks_of_the_first_release_are_still_known(tmp_path):
    """The digest is of what release 0.1.0 gave as the inputs of this job's writes."""
    job = JobPlan(ROOT / "conf/customers/job.yaml", {"lake": tmp_path}, "run", is_local=True)
    texts = [job.write_of(target.planned, {}).made_from.legacy_text for target in job.targets]
    assert hashlib.sha256("|".join(texts).encode()).hexdigest()[:16] == "2f2944a182a74ef7"
