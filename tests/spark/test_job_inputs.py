"""What a job's rows are made from: in a retry, when files change, and with parameters in SQL."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import spark_profiler as sp
from spark_profiler.engine.run import Run
from spark_profiler.model.writes import Written


@pytest.fixture(autouse=True)
def in_a_folder(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, **columns):
    pq.write_table(pa.table(columns), path)


def skipped_writes(done):
    return [step.result.skipped for step in done.steps if isinstance(step.result, Written)]


def column_of(place, name):
    return sorted(row[name] for row in sp.read(place).collect())


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.slow
def test_a_mended_superset_makes_it_no_retry():
    save("in.parquet", code=["a", "b"])
    Path("job.yaml").write_text("""steps:
- {call: read, name: rows, source: in.parquet}
- {call: check, name: gate, source: rows, rules: {rule: inclusion, columns: code, superset: known.parquet, strength: 0}}
- {call: write, source: gate.good, to: good.parquet, mode: overwrite}
- {call: write, source: rows, to: all.parquet, mode: overwrite}
""")
    attempts = []
    for known in (["a"], ["a"], ["a", "b"]):
        save("known.parquet", code=known)
        attempts.append(skipped_writes(sp.run("job.yaml", run_id="monday")))
    assert attempts == [[False, False], [True, True], [False, True]]
    assert column_of("good.parquet", "code") == ["a", "b"]


def test_so_does_a_mended_knowledge_base_or_its_reference_but_not_a_comment(spark):
    from spark_profiler.job.plan import JobPlan
    from spark_profiler.job.retry import Retry

    save("in.parquet", town=["Oslo"])
    Path("job.yaml").write_text("""steps:
- {call: read, name: rows, source: in.parquet}
- {call: cleanse, name: clean, source: rows, kb: kb.yaml, domains: {town: Towns}}
- {call: write, source: clean, to: out.parquet, mode: overwrite}
""")

    def inputs(towns, more=""):
        save("towns.parquet", name=towns)
        Path("kb.yaml").write_text(
            f"domains:\n  Towns:\n    reference: {{source: towns.parquet, column: name}}\n{more}"
        )
        plan = JobPlan("job.yaml", {}, "monday", is_local=True)
        retry = Retry(plan, Run(spark))
        retry.prepare(plan.steps[1])
        return retry.with_key(plan.steps[2], {}).made_from.text

    first = inputs(["Oslo"])
    others = inputs(["Oslo"], "# checked\n"), inputs(["Bergen"]), inputs(["Oslo"], "    values: [Bergen]\n")
    assert [other == first for other in others] == [True, False, False]


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.slow
def test_a_retry_reads_its_own_target_as_it_was(spark):
    sp.write(spark.range(1, 2), "lake/t")
    save("new.parquet", id=[2])
    Path("job.yaml").write_text("""steps:
- {call: read, name: old, source: lake/t}
- {call: read, name: new, source: new.parquet}
- {call: union, name: all, branches: [old, new]}
- {call: write, source: all, to: lake/t, mode: overwrite}
- {call: write, source: all, to: copy.parquet}
""")

    def killing(step, *_):
        if step == "write copy.parquet":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sp.run("job.yaml", run_id="monday", progress=killing)
    assert skipped_writes(sp.run("job.yaml", run_id="monday")) == [True, False]
    assert column_of("copy.parquet", "id") == [1, 2]
    save("new.parquet", id=[3])
    Path("job.yaml").write_text(Path("job.yaml").read_text().replace("copy", "other"))
    with pytest.raises(sp.OutputError, match="no retry"):
        sp.run("job.yaml", run_id="monday")
    assert column_of("lake/t", "id") == [1, 2]


def test_what_passes_a_gate_is_what_was_judged_when_the_files_change():
    save("a.parquet", n=[1, 2])
    save("b.parquet", n=[3, 4])
    Path("job.yaml").write_text("""steps:
- {call: read, name: a, source: a.parquet}
- {call: read, name: b, source: b.parquet}
- {call: union, name: all, branches: [a, b]}
- {call: check, name: gate, source: all, rules: {rule: range, column: n, max: 9}}
- {call: check, name: other, source: b, rules: {rule: range, column: n, max: 9}}
- {call: write, source: gate.good, to: good.parquet}
- {call: write, source: b, to: judged.parquet}
""")

    def replacing(step, *_):
        if step == "write good.parquet":
            save("a.parquet", n=[70, 80])
            save("b.parquet", n=[90, 99])

    assert sp.run("job.yaml", progress=replacing)
    assert (column_of("good.parquet", "n"), column_of("judged.parquet", "n")) == ([1, 2, 3, 4], [3, 4])


@pytest.mark.parametrize("is_ansi", ["true", "false"])
def test_a_fraction_is_text_beside_text_and_a_number_beside_numbers(configure, is_ansi):
    configure("spark.sql.ansi.enabled", is_ansi)
    save("in.parquet", code=["1.1", "1.10", "x", None], n=[1, 2, 3, 4], price=[1.1, 2.0, 1.1, 0.5])
    Path("job.yaml").write_text("""params: {v: 1.10}
steps:
- {call: read, name: rows, source: in.parquet}
- {call: read, name: by_code, source: in.parquet, where: "code = ${v}"}
- {call: read, name: by_number, source: in.parquet, where: "n <> ${v} AND price IN (${v})"}
- {call: derive, name: more, source: rows, columns: {code: "coalesce(code, ${v})", is_it: "code = ${v}"}}
- {call: check, name: gate, source: rows, rules: {rule: condition, name: other, sql: "code <> ${v}", allow_null: yes}}
""")
    done = sp.run("job.yaml")
    assert [sorted(row.n for row in done[name].collect()) for name in ("by_code", "by_number")] == [[2], [1, 3]]
    derived = [(row.code, row.is_it) for row in done["more"].orderBy("n").collect()]
    assert derived == [("1.1", False), ("1.10", True), ("x", False), ("1.10", None)]
    assert done["gate"]["other"].violations == 1
