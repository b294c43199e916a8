"""Rules on rows as Delta's CHECK constraints and as Lakeflow's expectations. Both judge one row at a time."""

import re
from collections.abc import Sequence
from pathlib import Path

from spark_profiler.checks.rules import Rule, Schema
from spark_profiler.checks.rules.base import with_names
from spark_profiler.contracts.conditions import Conditions, SqlRowRule, as_row_rule, declared_types
from spark_profiler.contracts.dialects import Spark
from spark_profiler.contracts.names import Identifiers
from spark_profiler.contracts.omissions import NOT_EXPORTED, InexpressibleError, Omission, Omissions, comment_lines
from spark_profiler.contracts.queries import why_not_sql
from spark_profiler.contracts.user_sql import check_of_one_row, without_quoted
from spark_profiler.engine.names import split_name
from spark_profiler.model.errors import RequestError
from spark_profiler.model.limits import format_percentage
from spark_profiler.sources.locate import is_table_name

# Delta takes a constraint apart into tokens of its own, and joins them with spaces.
_SPLIT_BY_DELTA = re.compile(r"->|::|<<|>>|(?<!<)=>|[^\x00-\x7f]")
# These are the words of Delta's own parser. It takes only some of them for a name.
_WORDS_OF_DELTA = """
    add alter apply as by change check clone cluster column comment constraint convert create delta desc describe detail
    drop dry exists false feature for full generate history hours iceberg_compat_version identity if inventory limit
    lite location no none null of optimize or partitioned purge reorg replace restore retain run shallow statistics sync
    system_time system_version table tblproperties timestamp to true truncate uniform upgrade using vacuum version
    where zorder
"""
_DELTA_KEYWORDS = frozenset(_WORDS_OF_DELTA.split())


def write_delta(rules: Sequence[Rule], table: str, omissions: Omissions) -> str:
    """One ALTER TABLE on each line."""
    conditions, target = Conditions(Spark(), declared_types(rules)), _table_sql(table)
    names = Identifiers(keywords=_DELTA_KEYWORDS)
    statements = []
    for rule in with_names(rules):
        with omissions.noting(rule.name):
            on_rows = _on_rows(rule)
            if rule.severity == "warn":
                raise InexpressibleError("it only warns, and a constraint refuses the write")
            if on_rows.strength < 1:
                raise InexpressibleError("it allows some bad rows, and a constraint allows none")
            check = conditions.is_allowed(on_rows)
            if sign := _SPLIT_BY_DELTA.search(without_quoted(check)):
                raise InexpressibleError(f"Delta cannot read {sign[0]} in a constraint")
            statements.append(f"ALTER TABLE {target} ADD CONSTRAINT {names.new(rule.name)} CHECK ({check});\n")
    return _comments(omissions) + "".join(statements)


def write_lakeflow(rules: Sequence[Rule], table: str, omissions: Omissions) -> str:
    """A streaming table with an expectation on each line, and without the query that fills it."""
    if not (parts := split_name(table)) or not is_table_name(table):
        raise RequestError(f"{table!r:.200} is not the name of a table, and Lakeflow takes no path; give a name.")
    conditions, names, target = Conditions(Spark(), declared_types(rules)), Identifiers(), Spark().name(parts)
    clauses = []
    for rule in with_names(rules):
        with omissions.noting(rule.name):
            on_rows = _on_rows(rule)
            check = conditions.is_allowed(on_rows)
            clauses.append(f"  CONSTRAINT {names.new(rule.name)} EXPECT ({check}){_on_violation(on_rows)}")
            if 0 < on_rows.strength < 1:
                fate = "counted" if rule.severity == "warn" else "dropped"
                share = format_percentage(on_rows.strength)
                omissions.append(Omission(rule.name, f"its strength of {share}, although its bad rows are {fate}"))
    body = ",\n".join(clauses)
    return _comments(omissions) + (f"CREATE OR REFRESH STREAMING TABLE {target} (\n{body}\n)\n" if clauses else "")


def _on_violation(rule: SqlRowRule) -> str:
    if rule.severity == "warn":
        return ""
    return " ON VIOLATION FAIL UPDATE" if rule.strength == 1 else " ON VIOLATION DROP ROW"


def _on_rows(rule: Rule) -> SqlRowRule:
    on_rows = as_row_rule(rule)
    if on_rows is None:
        if rule.needs_baseline or rule.needs_history or isinstance(rule, Schema):
            raise why_not_sql(rule)
        raise InexpressibleError(f"a rule of the kind {rule.kind} cannot be judged one row at a time")
    for sql in rule.expressions:
        check_of_one_row(sql)
    return on_rows


def _table_sql(table: str) -> str:
    """What is no name is the path of a Delta table. Spark would look for a relative one in its warehouse."""
    if parts := split_name(table):
        return ".".join(
            f"`{part}`" if part.lower() in _DELTA_KEYWORDS - {"delta"} else Spark().name([part]) for part in parts
        )
    return Spark().name(["delta", table if ":" in table else str(Path(table).absolute())])


def _comments(omissions: Omissions) -> str:
    """They come first, and have nothing at which a script is split or that Spark replaces."""
    lines = (line.replace(";", ",").replace("${", "$ {") for line in comment_lines(NOT_EXPORTED, omissions))
    return "".join(f"-- {line}\n" for line in lines)
