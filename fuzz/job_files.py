"""Job files, read and checked as `run --validate` does, and the channels in them. Nothing is run or sent."""

import os
import re
import tempfile
from pathlib import Path

from spark_profiler.job.alerts import JobAlerts
from spark_profiler.job.plan import JobPlan

FOLDER = tempfile.TemporaryDirectory()
os.environ["FUZZ_URL"] = "https://127.0.0.1/hook"

# Checking a job looks at the places that it names, so only those inside the folder are tried.
LEAVES_THE_FOLDER = re.compile(rb"[/~\\\0]|\.\.|\$\{(?!(env:FUZZ_URL|v|run_id)\})")

READ = b"params: {v: 1.10}\nsteps:\n- {call: read, name: a, source: a.csv, options: {null_values: NULL}}\n"
GATE = b"- {call: check, name: g, source: a, mask: a, rules: [{rule: inclusion, name: r, columns: a, superset: a}]}\n"
STEPS = [
    b"- {call: notify, verdict: g, webhook: {url: '${env:FUZZ_URL}', headers: {a: b}, service: teams}}",
    b"- {call: notify, verdict: g, email: {host: h, sender: a@b, to: [a@b], port: 25, security: none}}",
    b"- {call: write, source: g.good, to: out, mode: merge, key: a, when: [g.r.failed]}",
    b"- {call: convert, name: b, source: a, casts: [{column: a, to: 'decimal(9,2)', locale: de_DE}]}",
    b"- {call: split, name: b, source: a, conditions: {c: 'a = ${v}'}, enabled: no}",
    b"- {call: fill_nulls, name: b, source: a, defaults: {a: '1,5', b: {reference: a, on: a}}}",
    b"- {call: fuzzy_group, name: b, source: a, on: [a, {column: b, exact: yes}], threshold: 80%}",
    b"- {call: profile, name: b, source: a, requests: [{kind: candidate_key, columns: [a]}], timeout: 1}",
    b"- {call: sample_percent, name: b, source: a, percent: 5%, seed: 1}\n- {call: union, name: c, branches: [a, b]}",
]


def parse(data: bytes) -> None:
    if LEAVES_THE_FOLDER.search(data):
        return
    os.chdir(FOLDER.name)
    Path("a.csv").write_text("a\n1\n")
    Path("job.yaml").write_bytes(data)
    JobPlan("job.yaml", {}, "run", True, JobAlerts("run"))


def seeds() -> list[bytes]:
    return [READ + GATE + step for step in STEPS]
