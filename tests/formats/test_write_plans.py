"""What the write planner refuses without Spark, and what a notification says of a refusal."""

import errno

import pytest

import spark_profiler as sp
from spark_profiler.engine.files import as_output_error
from spark_profiler.engine.jars import DELTA_JARS, NO_JARS
from spark_profiler.formats.notices import error_notice
from spark_profiler.model.writes import WriteOptions
from spark_profiler.results.report import StoreSink
from spark_profiler.sinks.planner import plan_writes
from spark_profiler.sinks.retries.keys import Fingerprint, IdempotencyKey
from spark_profiler.sinks.rows import RowSink
from spark_profiler.sinks.sink import FileSink


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cause_of(error):
    return error_notice(error, "The job").fields["error"]["cause"]


@pytest.mark.parametrize(
    "sinks",
    [
        (RowSink("out/t"), RowSink("./out/t/")),
        (RowSink("out/t"), FileSink("out/t/report.html")),
        (RowSink("out/t"), StoreSink("out/t/profiles")),
        (RowSink("out/t"), StoreSink("out/t")),
    ],
)
def test_outputs_may_not_overlap_in_either_order(sinks):
    for first, second in (sinks, reversed(sinks)):
        with pytest.raises(sp.OutputError, match="one in the other"):
            plan_writes([first, second], [])
        with pytest.raises(sp.OutputError, match="one in the other"):
            plan_writes([second], [], earlier=[first])


def test_a_folder_of_tables_may_hold_sources_and_other_outputs(tmp_path):
    plan = plan_writes([StoreSink("./lake"), FileSink("lake/a.html"), RowSink("lake/b.csv")], ["lake/orders"])
    assert (plan.jars, plan_writes(plan.sinks[1:], []).jars) == (DELTA_JARS, NO_JARS)
    assert list(tmp_path.iterdir()) == []


def test_only_a_sink_that_may_replace_its_source_does():
    plan_writes([RowSink("lake/t", may_replace_source=True)], ["lake/t"])
    with pytest.raises(sp.OutputError, match="path of the source"):
        plan_writes([RowSink("lake/t")], ["lake/t"])


def test_a_file_is_skipped_only_by_a_retry_on_the_same_inputs(tmp_path):
    def write(run_id, text, mode="create"):
        key = IdempotencyKey(run_id, inputs=Fingerprint(text, ""))
        return FileSink("a.html", WriteOptions(mode), key).write(None, text).skipped

    assert [write("monday", "one"), write("monday", "one")] == [False, True]
    with pytest.raises(sp.OutputError) as changed:
        write("monday", "two")
    with pytest.raises(sp.OutputError) as existing:
        write("tuesday", "two")
    assert cause_of(changed.value) == "This run id was used for other inputs, so this is no retry."
    assert cause_of(existing.value) == "An output exists already."
    assert (write("tuesday", "two", "overwrite"), (tmp_path / "a.html").read_text()) == (False, "two")


def test_a_cause_comes_from_the_error_and_not_from_words_in_its_data():
    assert cause_of(sp.SourceError("The cell 'access denied' is bad.")) == "A source cannot be read."
    with pytest.raises(sp.OutputError) as raised, as_output_error("a.html"):
        raise OSError(errno.ENOSPC, "kein Platz")
    assert cause_of(raised.value) == "A disk is full."
