"""A verdict as JSON, as JUnit XML, and as a notification."""

import msgspec
from lxml import etree
from msgspec.structs import asdict, replace

from spark_profiler.formats.json import decoding, json_text
from spark_profiler.formats.notices import JobLabel, Notice, empty_fields, without_url_secrets
from spark_profiler.formats.ssis.vocabulary import escape
from spark_profiler.model.verdicts import CheckRun, Outcome

FORMAT = "spark-profiler/verdict"

_MOST_LINES = 50
_OUTCOME_FIELDS = (
    *("name", "rule", "columns", "status", "expected", "found", "figure", "violations", "count"),
    *("where", "description", "owner", "tags"),
)


class _SavedVerdict(msgspec.Struct):
    run: CheckRun


def verdict_json(run: CheckRun) -> str:
    return json_text(FORMAT, passed=run.passed, run=run)


def read_verdict(content: bytes, file: str) -> CheckRun:
    with decoding(content, file, FORMAT, _SavedVerdict) as saved:
        return saved.run


def verdict_junit(run: CheckRun) -> str:
    """A test case for each rule. A warning is a test that passes, with its text as output."""
    table = escape(str(run.source.table))
    totals = {"tests": len(run.outcomes), "failures": len(run.having("failed")), "errors": 0, "time": run.seconds}
    attributes = {name: str(value) for name, value in totals.items()}
    root = etree.Element("testsuites", attributes)
    started = run.started_at.strftime("%Y-%m-%dT%H:%M:%S")
    suite = etree.SubElement(root, "testsuite", attributes, name=table, skipped="0", timestamp=started)
    if run.route:
        properties = etree.SubElement(suite, "properties")
        etree.SubElement(properties, "property", name="route", value=escape(str(run.route)))
    for outcome in run.outcomes:
        case = etree.SubElement(suite, "testcase", classname=table, name=escape(outcome.name))
        if labels := _labels(outcome):
            own = etree.SubElement(case, "properties")
            for name, value in labels:
                etree.SubElement(own, "property", name=name, value=escape(value))
        text = escape(f"Expected {outcome.expected}; found {outcome.found}.")
        details = "\n".join([text, *map(escape, _label_lines(outcome))])  # Many viewers show no properties.
        if outcome.status == "failed":
            etree.SubElement(case, "failure", type=outcome.rule, message=text).text = details
        else:
            etree.SubElement(case, "system-out").text = f"Warning: {details}" if outcome.failed else details
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True).decode()


def notice(run: CheckRun, job: JobLabel | None = None) -> Notice:
    """The notification of a verdict, which has metrics and no data values."""
    broken = [_without_data(outcome) for outcome in (*run.having("failed"), *run.having("warned"))]
    source = without_url_secrets(str(run.source))
    version = "" if run.source.version is None else f", version {run.source.version}"
    lines = [f"{run.headline}.", f"Source: {source}{version}; {run.row_count:,} rows."]
    if run.route:
        lines.append(f"Route: {without_url_secrets(str(run.route))}.")
    if job:
        lines.append(f"Job: {job}.")
    lines.append("")
    for outcome in broken[:_MOST_LINES]:
        lines.append(f"{outcome.status.upper()} {outcome.name}: expected {outcome.expected}; found {outcome.found}.")
        lines += (f"  {line}" for line in _label_lines(outcome))
    if len(broken) > _MOST_LINES:
        lines.append(f"And {len(broken) - _MOST_LINES:,} more.")
    fields = empty_fields(job) | {
        "passed": run.passed,
        "source": source,
        "source_version": run.source.version,
        "row_count": run.row_count,
        "run_id": run.run_id,
        "started_at": msgspec.to_builtins(run.started_at),
        "outcomes": [_fields_of(outcome) for outcome in broken],
    }
    return Notice(f"{job}: {run.headline}" if job else run.headline, "\n".join(lines), fields)


def _labels(outcome: Outcome) -> list[tuple[str, str]]:
    labels = [("where", outcome.where), ("description", outcome.description), ("owner", outcome.owner)]
    return [(name, value) for name, value in (*labels, *(("tag", tag) for tag in outcome.tags)) if value]


def _label_lines(outcome: Outcome) -> list[str]:
    """The `where` needs no line, since it is part of what was expected."""
    lines = {"Description": outcome.description, "Owner": outcome.owner, "Tags": ", ".join(outcome.tags)}
    return [f"{title}: {' '.join(text.split())}" for title, text in lines.items() if text]


def _without_data(outcome: Outcome) -> Outcome:
    outcome = replace(outcome, expected=outcome.expected_without_values)
    return replace(outcome, found=outcome.found_without_values, figure=None) if outcome.shows_data else outcome


def _fields_of(outcome: Outcome) -> dict[str, object]:
    fields = asdict(outcome) | {"status": outcome.status}
    return {name: fields[name] for name in _OUTCOME_FIELDS}
