"""A verdict as JSON, as JUnit XML, and as a notification."""

from typing import Any

import msgspec
from lxml import etree
from msgspec.structs import replace

from spark_profiler.formats.json import FORMAT_VERSION, decoding, spelled_json
from spark_profiler.formats.ssis.vocabulary import escape
from spark_profiler.model.verdicts import CheckRun, Outcome

FORMAT = "spark-profiler/verdict"

_MOST_LINES = 50
_WITHHELD = "a value outside the limits"
# Drafted rules take these from the data.
_WITHOUT_VALUES = {"values": "the allowed values", "pattern": "the pattern", "value_share": "a share within the limits"}


class _Document(msgspec.Struct):
    run: CheckRun


def verdict_json(run: CheckRun) -> str:
    return spelled_json({"format": FORMAT, "format_version": FORMAT_VERSION, "passed": run.passed, "run": run})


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


def notice(run: CheckRun) -> dict[str, Any]:
    """Figures, and no data values. `text` is what chat services show."""
    broken = [_without_data(outcome) for outcome in (*run.having("failed"), *run.having("warned"))]
    version = f", version {run.source.version}" * (run.source.version is not None)
    lines = [f"{run.headline}.", f"Source: {run.source}{version}; {run.row_count:,} rows.", ""]
    lines += (f"{o.status.upper()} {o.name}: expected {o.expected}; found {o.found}." for o in broken[:_MOST_LINES])
    lines += [f"And {len(broken) - _MOST_LINES:,} more."] * (len(broken) > _MOST_LINES)
    fields = ("name", "rule", "columns", "status", "expected", "found", "figure", "violations", "count")
    return {
        "text": "\n".join(lines),
        "passed": run.passed,
        "source": str(run.source),
        "source_version": run.source.version,
        "row_count": run.row_count,
        "run_id": run.run_id,
        "started_at": msgspec.to_builtins(run.started_at),
        "outcomes": [{field: getattr(outcome, field) for field in fields} for outcome in broken],
    }


def _without_data(outcome: Outcome) -> Outcome:
    outcome = replace(outcome, expected=_WITHOUT_VALUES.get(outcome.rule, outcome.expected))
    return replace(outcome, found=_WITHHELD, figure=None) if outcome.shows_data else outcome
