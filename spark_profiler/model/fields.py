"""Kinds of text in rule and job files. They decide what a `${...}` may be there, and how it is put in."""

from typing import Annotated, Any

from msgspec import Meta

Sql = Annotated[str, Meta(extra={"text": "sql"})]
"""Spark SQL, where a parameter is a value and never code."""

DatabaseSql = Annotated[str, Meta(extra={"text": "database_sql"})]
"""The same in a database's own dialect."""

Setting = Annotated[str, Meta(extra={"text": "setting"})]
"""Part of a connection. It may come from the environment."""

Port = Annotated[int, Meta(ge=1, le=65_535, extra={"text": "setting"})]

Secret = Annotated[str, Meta(extra={"text": "secret"})]
"""It must come from the environment."""

Place = Annotated[str, Meta(extra={"text": "place"})]
"""A source. Outputs name it, so it may come from the environment only as a JDBC URL, whose secrets are taken out."""

Scalar = Annotated[Any, Meta(extra_json_schema={"type": ["string", "number", "boolean"]})]
"""A value that gets its type from its column."""
