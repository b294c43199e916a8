"""Rules as a dbt properties file. It uses only dbt's four built-in tests, so it needs no package.

A rule that a built-in test does not state is put into the arguments of one:

- `not_null` of the constant NULL fails once for each row that its `where` picks, which are the offending rows.
- `relationships` takes any query as its parent. A child of 0 has no match unless the query finds 0 failures.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spark_profiler.checks.rules import Aggregate, Key, NotNull, RowCount, Rule, Values
from spark_profiler.checks.rules.base import with_names
from spark_profiler.checks.rules.metrics import LimitedRule
from spark_profiler.contracts.columns import is_within_sql, is_word
from spark_profiler.contracts.conditions import Conditions, SqlRowRule, declared_types
from spark_profiler.contracts.dialects import DuckDbInDbt, SparkInDbt, is_plain_name
from spark_profiler.contracts.documents import without_empty, write_document
from spark_profiler.contracts.names import Identifiers
from spark_profiler.contracts.omissions import NOT_EXPORTED, InexpressibleError, Omission, Omissions, comment_lines
from spark_profiler.contracts.queries import Queries
from spark_profiler.model.errors import RequestError
from spark_profiler.model.values import literal_text

_HEADING = "Tests for dbt 1.10.5 or later, with the adapter for DuckDB, Spark or Databricks."
_MODEL_NAME = re.compile(r"[\w-]+")
_ON_DUCKDB = "target.type == 'duckdb'"
# In SQL that is yet to be escaped for Jinja, a model's name stands between two NULs. No constant or name has one.
_MODEL = re.compile(r"\x00([\w-]+)\x00")


class _Test(NamedTuple):
    macro: str
    arguments: dict[str, Any]
    config: dict[str, Any]


def write_dbt(rules: Sequence[Rule], table: str, omissions: Omissions) -> str:
    if not _MODEL_NAME.fullmatch(table):
        raise RequestError(f"{table!r} is not the name of a dbt model; give it without a schema or a path.")
    writer, names, exported = _TestWriter(table, declared_types(rules), omissions), Identifiers(table), []
    tests: dict[str | None, list[dict[str, Any]]] = {}
    for rule in with_names(rules):
        with omissions.noting(rule.name):
            test = writer.test(rule)
            tests.setdefault(_only_column(rule), []).append(_entry(test, rule, names.new(rule.name)))
            exported.append(rule)
    if has_rows := _rule_against_no_rows(exported):
        tests.setdefault(None, []).append(_entry(writer.test(has_rows), has_rows, names.new(has_rows.name)))
    for other, readers in writer.readers.items():
        guard = _rule_of_a_guard(other, readers)
        tests.setdefault(None, []).append(_entry(_is_a_model(other), guard, names.new(guard.name)))
    columns = [{"name": column, "data_tests": entries} for column, entries in tests.items() if column]
    model = without_empty({"name": table, "data_tests": tests.get(None), "columns": columns})
    return write_document([_HEADING, *comment_lines(NOT_EXPORTED, omissions)], {"version": 2, "models": [model]})


def _is_a_model(name: str) -> _Test:
    """dbt skips a test whose `ref` finds nothing, and succeeds. This test has no `ref`, and fails then."""
    found = (
        f"graph.nodes.values() | selectattr('name', 'eq', '{name}')"
        " | selectattr('resource_type', 'in', ['model', 'seed', 'snapshot']) | list"
    )
    return _test_of_query(f"SELECT {{{{ 0 if execute and {found} else 1 }}}} AS failures", {})


def _rule_of_a_guard(model: str, readers: Sequence[Rule]) -> Rule:
    """It only gives that test its labels, so that it is run and weighed like the rules that read the model."""
    severity = "fail" if any(rule.severity == "fail" for rule in readers) else "warn"
    tags = sorted({tag for rule in readers for tag in rule.tags})
    return RowCount(min=0, name=f"{model} is a model", severity=severity, tags=tags)  # type: ignore[arg-type]


def _test_of_query(query: str, config: dict[str, str]) -> _Test:
    arguments = {"column_name": "0", "to": f"({query}) AS outcome", "field": "failures"}
    return _Test("relationships", arguments, config | {"fail_calc": "least(count(*), 1)"})


def _rule_against_no_rows(rules: Sequence[Rule]) -> Rule | None:
    """Most rules fail on an empty table, and dbt's tests all pass on one. One more test makes up for that."""
    failing = [rule for rule in rules if not _passes_without_rows(rule)]
    severity = "fail" if any(rule.severity == "fail" for rule in failing) else "warn"
    if not failing or any(_counts_rows(rule) and rule.severity == severity for rule in failing):
        return None
    return RowCount(min=1, name="has rows", severity=severity)  # type: ignore[arg-type]


def _passes_without_rows(rule: Rule) -> bool:
    if rule.needs_rows or rule.by or not isinstance(rule, LimitedRule):
        return False
    if isinstance(rule, Aggregate):  # Most aggregates of no rows are NULL, but a count is 0.
        return rule.other is None and bool(re.match(r"(?i)[(\s]*count(_if)?\s*\(", rule.sql)) and rule.allows(0)
    return rule.allows(0)


def _counts_rows(rule: Rule) -> bool:
    return isinstance(rule, RowCount) and not rule.by and not rule.where


def _only_column(rule: Rule) -> str | None:
    """The column under which its test stands. dbt neither escapes such a name, nor keeps Jinja from it."""
    names = rule.column_names
    return names[0] if len(names) == 1 and isinstance(names[0], str) and re.fullmatch(r"[\w ]+", names[0]) else None


def _are_plain(columns: Sequence[object]) -> bool:
    return all(isinstance(name, str) and is_plain_name(name) for name in columns)


def _entry(test: _Test, rule: Rule, name: str) -> dict[str, Any]:
    config = {
        "severity": "warn" if rule.severity == "warn" else None,
        **test.config,
        "tags": list(rule.tags),
        "meta": without_empty({"rule": rule.name, "owner": rule.owner}),
    }
    settings = {
        "name": name,
        "description": _escape(rule.description),
        "arguments": test.arguments,
        "config": without_empty(config),
    }
    return {test.macro: without_empty(settings)}


def _escape(text: str) -> str:
    """Text that Jinja gives back as it is."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def _template(sql: str) -> str:
    return _MODEL.sub(r"{{ ref('\1') }}", _escape(sql))


class _TestWriter:
    def __init__(self, table: str, types: dict[str, str], omissions: Omissions) -> None:
        self._table, self._omissions = table, omissions
        self._spark, self._duckdb = Conditions(SparkInDbt(), types), Conditions(DuckDbInDbt(), types)
        self.readers: dict[str, list[Rule]] = {}
        """For each other model, the rules whose tests read it."""

    def test(self, rule: Rule) -> _Test:
        if built_in := self._built_in(rule):
            return built_in
        if isinstance(rule, RowCount) and _counts_rows(rule):
            fails = f"CASE WHEN {is_within_sql('count(*)', rule.limits)} THEN 0 ELSE 1 END"
            return _Test("not_null", {"column_name": "NULL"}, {"fail_calc": fails})
        # A backslash in a name would not survive in `where`.
        if isinstance(rule, SqlRowRule) and rule.strength == 1 and "\\" not in self._spark.is_allowed(rule):
            where, config = self._by_adapter(rule, lambda conditions: f"NOT ({conditions.is_allowed(rule)})")
            return _Test("not_null", {"column_name": "NULL"}, config | {"where": where})
        return _test_of_query(*self._by_adapter(rule, lambda conditions: self._queries(conditions).failures(rule)))

    def _built_in(self, rule: Rule) -> _Test | None:
        """The test of dbt's own that says the same, if there is one."""
        if rule.where or not _are_plain(rule.column_names):
            return None
        match rule:
            case NotNull(blanks=False, strength=1):
                return _Test("not_null", {}, {})
            case Values(strength=1) if not rule.ignore:
                texts = [literal_text(value) for value in rule.one_of]
                if all(is_word(text) and re.fullmatch(r"[\w .-]+", text) for text in texts):
                    return _Test("accepted_values", {"values": texts}, {})
            case Key(strength=1, above=None) if not rule.ignore:
                # The test skips NULLs. A pair of values is never NULL, so a single column is named twice.
                names = [*rule.columns, *rule.columns] if len(rule.columns) == 1 else rule.columns
                return _Test("unique", {"column_name": f"({', '.join(map(str, names))})"}, {})
        return None

    def _queries(self, conditions: Conditions) -> Queries:
        def relation(parts: Sequence[str]) -> str:
            is_model = len(parts) == 1 and _MODEL_NAME.fullmatch(parts[0])
            return f"\0{parts[0]}\0" if is_model else conditions.dialect.name(parts)

        return Queries(conditions, relation([self._table]), relation)

    def _by_adapter(self, rule: Rule, write: Callable[[Conditions], str]) -> tuple[str, dict[str, str]]:
        """A template that gives each adapter its SQL, and the settings that turn the test off where there is none."""
        sql = write(self._spark)
        for model in sorted(set(_MODEL.findall(sql)) - {self._table}):
            self.readers.setdefault(model, []).append(rule)
        spark = _template(sql)
        try:
            duckdb = _template(write(self._duckdb))
        except InexpressibleError as reason:
            self._omissions.append(Omission(rule.name, f"it runs on Spark, but not on DuckDB, since {reason}"))
            return spark, {"enabled": f"{{{{ (not {_ON_DUCKDB}) | as_bool }}}}"}
        if duckdb == spark:
            return spark, {}
        return f"{{% if {_ON_DUCKDB} %}}{duckdb}{{% else %}}{spark}{{% endif %}}", {}
