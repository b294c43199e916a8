"""A contract's query, taken apart into the aggregate that it selects and its condition."""

import re
from typing import Any, NamedTuple

from spark_profiler.contracts.odcs.servers import SPARK, Servers, means_the_same_in_spark
from spark_profiler.contracts.odcs.tables import Table
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.contracts.user_sql import check_portable

_PLACEHOLDER = re.compile(r"""(["`]?)\$?\{(?:(?P<table>object|table|model)|property|column|field)\}\1|'[^']*'""")
_TABLE, _COLUMN = "this_table_of_the_contract", "this_column_of_the_contract"
_OTHER_CLAUSES = "it is not one aggregate of this table with at most a WHERE"
_QUOTED = re.compile(r"""--[^\n]*|/\*.*?\*/|`[^`]*`|'(?:[^'\\]|\\.|'')*'|"[^"]*\"""", re.DOTALL)


class Aggregation(NamedTuple):
    """Its parts are in Spark SQL."""

    aggregate: str
    where: str | None
    counts_rows: bool


def read_query(query: str, servers: Servers, table: Table, column: str | None) -> Aggregation:
    """`column` is SQL for the property that the query belongs to."""
    from sqlglot import exp

    def stand_in(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith("'") else _TABLE if found["table"] else _COLUMN

    sql = _PLACEHOLDER.sub(stand_in, query).strip().removesuffix(";")
    if "${" in sql or re.search(r"\{(object|table|property|column)\}", sql):
        raise InexpressibleError("its query has a variable")
    if _COLUMN in sql and not column:
        raise InexpressibleError("its query names a property, and belongs to none")
    dialect = servers.dialect
    tree = _parse(_QUOTED.sub(_as_spark_reads_it, sql) if dialect == SPARK else sql, dialect)
    if _clauses(tree) - {"expressions", "from", "from_", "where"}:
        raise InexpressibleError(_OTHER_CLAUSES)
    tables, selected = list(tree.find_all(exp.Table)), tree.expressions[0].unalias()
    is_own = len(tables) == 1 and _is_own([part.name for part in tables[0].parts], table, servers)
    if not is_own or len(tree.expressions) > 1 or len(list(tree.find_all(exp.Select))) > 1:
        raise InexpressibleError(_OTHER_CLAUSES)
    if (
        _clauses(tables[0]) - {"this", "db", "catalog", "alias"}
        or not selected.find(exp.AggFunc)
        or tree.find(exp.Window)
    ):
        raise InexpressibleError(_OTHER_CLAUSES)
    for count in tree.find_all(exp.Count):
        count.set("this", count.this or exp.Star())  # Some engines take count() for count(*).
    for one in list(tree.find_all(exp.Column)):
        _drop_qualifier(one, tables[0])
    parts = [tree.expressions[0].unalias(), *([tree.args["where"].this] if tree.args.get("where") else [])]
    if dialect != SPARK:
        for part in parts:
            check_portable(part, lambda node: means_the_same_in_spark(node, dialect), dialect)
    texts = [part.sql(SPARK, comments=False).replace(_COLUMN, column or "") for part in parts]
    counts_rows = isinstance(selected, exp.Count) and (selected.this.is_star or selected.this.is_number)
    return Aggregation(texts[0], texts[1] if len(texts) > 1 else None, counts_rows)


def _is_own(name: list[str], table: Table, servers: Servers) -> bool:
    """A table of the same name in a schema that the contract does not know is another table."""
    if table.is_called(".".join(name)):
        return True
    is_here = all(place.casefold() in servers.places for place in name[:-1])
    return bool(name) and is_here and (name[-1] == _TABLE or table.is_called(name[-1]))


def _drop_qualifier(column: Any, table: Any) -> None:
    """Make `o.address.zip` or `shop.orders.id` a plain column. A rule's table has no name."""
    names = [part.name.casefold() for part in column.parts]
    qualifier = [name.casefold() for name in ([table.alias] if table.alias else (one.name for one in table.parts))]
    for start in range(len(qualifier)):
        length = len(qualifier) - start
        if len(names) > length and names[:length] == qualifier[start:]:
            for slot in ("catalog", "db", "table")[-(len(names) - 1) :][:length]:
                column.set(slot, None)
            return


def _clauses(node: Any) -> set[str]:
    return {clause for clause, value in node.args.items() if value}


def _parse(sql: str, dialect: str) -> Any:
    import sqlglot

    try:
        (tree,) = sqlglot.parse(sql, read=dialect)
    except Exception:  # On unusual SQL the parser also fails with errors that are not its own.
        raise InexpressibleError("its query could not be read as one statement in its servers' dialect") from None
    if tree is None or tree.key != "select" or not tree.expressions:
        raise InexpressibleError(_OTHER_CLAUSES)
    return tree


def _as_spark_reads_it(found: re.Match[str]) -> str:
    """Refuse the quotes that the query's author may have meant otherwise than Spark reads them."""
    quoted = found[0]
    if quoted.startswith('"'):
        raise InexpressibleError(f"{quoted:.60} is text to Spark, and a name to most other engines")
    if not quoted.startswith("'"):
        return quoted
    if "\\" in re.sub(r"\\[\\']", "", quoted):
        raise InexpressibleError(f"engines differ on the backslash in {quoted:.60}")
    # A doubled quote is one quote in standard SQL, but some versions of Spark drop it.
    return "'" + re.sub(r"(\\.)|''", lambda escape: escape[1] or r"\'", quoted[1:-1]) + "'"
