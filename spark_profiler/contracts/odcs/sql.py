"""A contract's query, taken apart into the aggregate that it selects and its condition."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from spark_profiler.contracts.odcs.tables import Table
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.user_sql import check_portable

_PLACEHOLDER = re.compile(r"""(["`]?)\$?\{(?:(?P<table>object|table|model)|property|column|field)\}\1|'[^']*'""")
_TABLE, _COLUMN = "this_table_of_the_contract", "this_column_of_the_contract"
_OTHER_CLAUSES = "it is not one aggregate of this table with at most a WHERE"
_DIALECTS = {name: name for name in ("athena", "bigquery", "clickhouse", "duckdb", "mysql", "oracle", "postgres")}
_DIALECTS |= {name: name for name in ("presto", "redshift", "snowflake", "teradata", "trino")}
_DIALECTS |= {"postgresql": "postgres", "sqlserver": "tsql", "synapse": "tsql"}


class Aggregation(NamedTuple):
    """Its parts are in Spark SQL."""

    aggregate: str
    where: str | None
    counts_rows: bool


def dialect_of(server_types: Sequence[str]) -> str:
    """A query is in the dialect of the contract's servers. Unless they are all of one other kind, that is Spark's."""
    dialects = {_DIALECTS.get(kind.lower(), "spark") for kind in server_types}
    return dialects.pop() if len(dialects) == 1 else "spark"


def read_query(query: str, dialect: str, table: Table, column: str | None) -> Aggregation:
    """`column` is SQL for the property that the query belongs to."""
    from sqlglot import exp

    def stand_in(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith("'") else _TABLE if found["table"] else _COLUMN

    sql = _PLACEHOLDER.sub(stand_in, query).strip().removesuffix(";")
    if "${" in sql or re.search(r"\{(object|table|property|column)\}", sql):
        raise InexpressibleError("its query has a variable")
    if _COLUMN in sql and not column:
        raise InexpressibleError("its query names a property, and belongs to none")
    tree = _parse(sql, dialect)
    if _clauses(tree) - {"expressions", "from", "from_", "where"}:
        raise InexpressibleError(_OTHER_CLAUSES)
    tables, selected = list(tree.find_all(exp.Table)), tree.expressions[0].unalias()
    is_own = len(tables) == 1 and (tables[0].name == _TABLE or table.is_called(tables[0].name))
    if not is_own or len(tree.expressions) > 1 or len(list(tree.find_all(exp.Select))) > 1:
        raise InexpressibleError(_OTHER_CLAUSES)
    if (
        _clauses(tables[0]) - {"this", "db", "catalog", "alias"}
        or not selected.find(exp.AggFunc)
        or tree.find(exp.Window)
    ):
        raise InexpressibleError(_OTHER_CLAUSES)
    qualified = [one for one in tree.find_all(exp.Column) if one.table.lower() == tables[0].alias_or_name.lower()]
    parts = [selected, *([tree.args["where"].this] if tree.args.get("where") else [])]
    if dialect != "spark":
        for part in parts:
            check_portable(part)
    else:
        _check_texts(sql)
    for one in qualified:
        one.set("table", None)
    texts = [part.sql("spark", comments=False).replace(_COLUMN, column or "") for part in parts]
    counts_rows = isinstance(selected, exp.Count) and (selected.this.is_star or selected.this.is_number)
    return Aggregation(texts[0], texts[1] if len(texts) > 1 else None, counts_rows)


def _clauses(node: Any) -> set[str]:
    return {clause for clause, value in node.args.items() if value}


def _parse(sql: str, dialect: str) -> Any:
    import sqlglot

    try:
        (tree,) = sqlglot.parse(sql, read=dialect)
    except Exception:  # On unusual SQL the parser also fails with errors that are not its own.
        raise InexpressibleError(f"its query could not be read as one statement in the dialect {dialect}") from None
    if tree is None or tree.key != "select" or not tree.expressions:
        raise InexpressibleError(_OTHER_CLAUSES)
    return tree


def _check_texts(sql: str) -> None:
    """Refuse the quotes that the query's author may have meant otherwise than Spark reads them."""
    for quoted in re.findall(r"""`[^`]*`|'(?:[^'\\]|\\.)*'|"[^"]*\"""", sql):
        if quoted.startswith('"'):
            raise InexpressibleError(f"{quoted:.60} is text to Spark, and a name to most other engines")
        if quoted.startswith("'") and "\\" in re.sub(r"\\[\\']", "", quoted):
            raise InexpressibleError(f"engines differ on the backslash in {quoted:.60}")
