"""A verdict as JSON, as JUnit XML, and as a notification."""

import msgspec
from lxml import etree
from msgspec.structs import replace

from spark_profiler.formats.json import FORMAT_VERSION, decoding, json_text
from spark_profiler.formats.notices import JobLabel, Notice, empty_fields, without_url_secrets
from spark_profiler.formats.ssis.vocabulary import escape
from spark_profiler.model.verdicts import NO_DATA, CheckRun, Outcome

FORMAT = "spark-profiler/verdict"

_MOST_LINES = 50
_OUTCOME_FIELDS = ("name", "rule", "columns", "status", "expected", "found", "figure", "violations", "count")

# Drafted rules take what they expect from the data.
_EXPECTED_WITHOUT_VALUES = {
    "values": "the allowed values",
    "pattern": "the pattern",
    "value_share": "a share within the limits",
}
# The mean of a constant column or of a small table is a value, and a deviation gives away a lone one among zeros.
_FIGURES_THAT_MAY_BE_VALUES = ("mean", "std_dev")


class _Document(msgspec.Struct):
    run: CheckRun


def verdict_json(run: CheckRun) -> str:
    return json_text({"format": FORMAT, "format_version": FORMAT_VERSION, "passed": run.passed, "run": run})


def read_verdict(content: bytes, file: str) -> CheckRun:
    with decoding(content, file, FORMAT, _Document) as saved:
        return saved.run


def verdict_junit(run: CheckRun) -> str:
    """A test case for each rule. A warning is a test that passes, with its text as output."""
    table = escape(str(run.source.table))
    totals = {"tests": len(run.outcomes), "failures": len(run.having("failed")), "errors": 0, "time": run.seconds}
    figures = {name: str(value) for name, value in totals.items()}
    root = etree.Element("testsuites", figures)
    started = run.started_at.strftime("%Y-%m-%dT%H:%M:%S")
    suite = etree.SubElement(root, "testsuite", figures, name=table, skipped="0", timestamp=started)
    for outcome in run.outcomes:
        case = etree.SubElement(suite, "testcase", classname=table, name=escape(outcome.name))
        text = escape(f"Expected {outcome.expected}; found {outcome.found}.")
        if outcome.status == "failed":
            etree.SubElement(case, "failure", type=outcome.rule, message=text).text = text
        else:
            etree.SubElement(case, "system-out").text = "Warning: " * outcome.failed + text
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True).decode()


def notice(run: CheckRun, job: JobLabel | None = None) -> Notice:
    """Figures, and no data values."""
    broken = [_without_data(outcome) for outcome in (*run.having("failed"), *run.having("warned"))]
    source = without_url_secrets(str(run.source))
    version = "" if run.source.version is None else f", version {run.source.version}"
    lines = [f"{run.headline}.", f"Source: {source}{version}; {run.row_count:,} rows."]
    if job:
        lines.append(f"Job: {job}.")
    lines.append("")
    for outcome in broken[:_MOST_LINES]:
        lines.append(f"{outcome.status.upper()} {outcome.name}: expected {outcome.expected}; found {outcome.found}.")
    if len(broken) > _MOST_LINES:
        lines.append(f"And {len(broken) - _MOST_LINES:,} more.")
    fields = empty_fields(job) | {
        "passed": run.passed,
        "source": source,
        "source_version": run.source.version,
        "row_count": run.row_count,
        "run_id": run.run_id,
        "started_at": msgspec.to_builtins(run.started_at),
        "outcomes": [{field: getattr(outcome, field) for field in _OUTCOME_FIELDS} for outcome in broken],
    }
    return Notice(f"{job}: {run.headline}" if job else run.headline, "\n".join(lines), fields)


def _without_data(outcome: Outcome) -> Outcome:
    outcome = replace(outcome, expected=_EXPECTED_WITHOUT_VALUES.get(outcome.rule, outcome.expected))
    may_be_value = outcome.rule in _FIGURES_THAT_MAY_BE_VALUES and not outcome.found.startswith(NO_DATA)
    if outcome.shows_data or may_be_value:
        return replace(outcome, found="a value outside the limits", figure=None)
    return outcome
