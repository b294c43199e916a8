"""What a contract's servers tell of its queries: their dialect, and which of their words mean the same in Spark."""

from typing import Any, NamedTuple

from spark_profiler.contracts.odcs.nodes import Node

SPARK, STANDARD = "spark", ""
"""These are sqlglot's names of dialects."""

_DIALECTS = {name: name for name in ("athena", "bigquery", "clickhouse", "duckdb", "mysql", "oracle", "postgres")}
_DIALECTS |= {name: name for name in ("presto", "redshift", "snowflake", "teradata", "trino")}
_DIALECTS |= {"postgresql": "postgres", "sqlserver": "tsql", "synapse": "tsql", "databricks": SPARK, "hive": SPARK}
_WITHOUT_SQL = ("", "api", "azure", "custom", "glue", "iceberg", "kafka", "kinesis", "local", "pubsub", "s3", "sftp")
_PLACES = ("catalog", "project", "database", "dataset", "schema")

# These are sqlglot's names for the parts of SQL that every engine reads alike.
_SAME_EVERYWHERE = """
    paren column dot identifier boolean null star var interval datatype currentdate currenttimestamp
    and or not is in between eq neq gt gte lt lte nullsafeeq nullsafeneq case if coalesce nullif
    sub mul neg abs lower upper count countif sum min max filter where
"""
_KEEP_FRACTIONS = ("bigquery", "clickhouse", "duckdb", "mysql", "oracle", "snowflake")
# These mean the same only in some. Others average integers as integers, count bytes, or trim more than spaces.
_SAME_IN = {
    "avg": (*_KEEP_FRACTIONS, "athena", "postgres", "presto", "trino"),
    "length": ("athena", "bigquery", "duckdb", "oracle", "postgres", "presto", "snowflake", "trino"),
    "trim": ("mysql", "postgres", "redshift", "snowflake", "tsql"),
}


class Servers(NamedTuple):
    """`places` are their catalogs, databases and schemas, in lower case."""

    dialect: str
    places: frozenset[str]

    @classmethod
    def of(cls, contract: Node) -> "Servers":
        """A query for several kinds of engines is read as Spark's if that is one, or else as standard SQL."""
        servers = contract["servers"].items()
        kinds = {server["type"].text().lower() for server in servers}.difference(_WITHOUT_SQL)
        dialects = {_DIALECTS.get(kind, STANDARD) for kind in kinds}
        places = frozenset(str(one[key].value).casefold() for one in servers for key in _PLACES if one[key])
        if SPARK in dialects or not dialects:
            return cls(SPARK, places)
        return cls(dialects.pop() if len(dialects) == 1 else STANDARD, places)


def means_the_same_in_spark(node: Any, dialect: str) -> bool:
    """Whether this one node of a query in another dialect surely does."""
    may_be_sql_server = dialect in ("tsql", STANDARD)
    match node.key:
        case "literal":  # To Oracle, an empty text is NULL.
            return "\\" not in node.name and (node.name != "" or dialect != "oracle")
        case "like" | "ilike":  # To SQL Server, brackets hold a set of characters.
            return node.expression.is_string and not (may_be_sql_server and "[" in node.expression.name)
        case "add":  # It also joins texts with a plus.
            return not may_be_sql_server or any(_is_numeric(side) for side in (node.this, node.expression))
        case "div":  # Many engines divide integers without a fraction.
            return dialect in _KEEP_FRACTIONS or _has_fraction(node.this) or _has_fraction(node.expression)
        case "cast":
            return node.this.is_string and node.to.is_type("date")
        case "distinct":
            return len(node.expressions) == 1
        case "trim" if node.expression:
            return False
    return node.key in _SAME_EVERYWHERE.split() or dialect in _SAME_IN.get(node.key, ())


def _is_numeric(node: Any) -> bool:
    return node.is_number or node.unnest().key in ("add", "sub", "mul", "div", "abs", "count", "sum", "interval")


def _has_fraction(node: Any) -> bool:
    """Whether it is a number such as 100.0, or a product with one."""
    node = node.unnest()
    if node.key == "mul":
        return _has_fraction(node.this) or _has_fraction(node.expression)
    return node.is_number and "." in node.name
