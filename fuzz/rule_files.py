"""Files of rules: read, and if that succeeds, written and read again."""

from pathlib import Path

from spark_profiler.checks.rule_files import read_rules, write_rules
from spark_profiler.formats.yaml import read_yaml

PARAMS = {"here": ".", "code": "1.10", "day": "2026-01-31"}


def parse(data: bytes) -> None:
    rules = read_rules(read_yaml(data, "rules.yaml"), "rules.yaml", PARAMS)
    written = write_rules((rule, "") for rule in rules).encode()
    read_rules(read_yaml(written, "rules.yaml"), "rules.yaml", {})


def seeds() -> list[bytes]:
    stored = (Path(__file__).parents[1] / "tests/formats/rules-v1.yaml").read_bytes()
    return [
        *(line for line in stored.splitlines() if line.lstrip().startswith(b"- {")),
        b"- &a {rule: range, column: a, min: 31.01.2026, max: '${day}'}\n- {<<: *a, column: !!str b}",
        b'rules:\n- rule: condition\n  sql: |\n    coalesce(a, ${code}) IN (${code}) -- x\n  name: "\\u00e9"\n',
    ]
