"""JDBC URLs: their drivers, and keeping their secrets out of every message and output."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_plus

from spark_profiler.model.errors import RequestError

_SECRET = r"(\w*(?:password|pwd|secret|token)\w*)"
_IN_QUERY = re.compile(rf"(?i)(?<=[?&]){_SECRET}=([^&]*)&?")
_IN_LIST = re.compile(rf"(?i)(?<=;)\s*{_SECRET}\s*=\s*(\{{(?:[^}}]|\}}\}})*\}}|[^;]*);?")
_LOGIN = re.compile(r"(?i)//[^/?;]*@|//[^/:?;]*:(?!\d+[/;?,:])[^@]*@|^jdbc:oracle:\w+:[^@]+@")
_SERVER = re.compile(r"(?i)jdbc:(?:\w+:)+@?(?://)?[\w.\\\[\]-]*(?::\d+)?(?:[/:][\w.-]+(?![\w.=-]))?")


class Driver(NamedTuple):
    name: str
    package: str


_DRIVERS = {
    "postgresql": Driver("org.postgresql.Driver", "org.postgresql:postgresql:42.7.8"),
    "sqlserver": Driver(
        "com.microsoft.sqlserver.jdbc.SQLServerDriver", "com.microsoft.sqlserver:mssql-jdbc:12.10.1.jre11"
    ),
    "mysql": Driver("com.mysql.cj.jdbc.Driver", "com.mysql:mysql-connector-j:9.4.0"),
}


def is_database(source: object) -> bool:
    return isinstance(source, str) and source[:5].lower() == "jdbc:"


def dialect_of(url: str) -> str:
    return url.split(":")[1].lower()


def driver_of(url: str) -> Driver | None:
    return _DRIVERS.get(dialect_of(url))


def driver_settings(sources: Iterable[object]) -> dict[str, str]:
    """What a Spark of our own needs to read these sources."""
    drivers = (driver_of(str(source)) for source in sources if is_database(source))
    packages = ",".join(sorted({driver.package for driver in drivers if driver}))
    return {"spark.jars.packages": packages} if packages else {}


def shown(source: object) -> str:
    """Of a URL only the server and the database. Any other source is shown as it is."""
    if not is_database(source):
        return str(source)
    url = _stripped(str(source))
    if _LOGIN.search(url) or not (server := _SERVER.match(url)):
        return "the database"
    return server[0] + "".join(re.findall(r"(?i);database(?:name)?=[\w .-]*", url))


def is_secret(name: str) -> bool:
    """Of a connection's property, or a header."""
    return bool(re.search(rf"(?i){_SECRET}|authorization|key$", name))


def has_secret(url: str) -> bool:
    return bool(_LOGIN.search(url) or re.search(rf"(?i){_SECRET}\s*=\s*\{{?[^\s;&{{}}]", url))


def without_secrets(url: str) -> tuple[str, dict[str, str]]:
    """Spark may log a URL, but not the properties of a connection. So the secrets become those."""
    secrets = {name: unquote_plus(value) for name, value in _IN_QUERY.findall(url)} if _has_query(url) else {}
    for name, value in () if _has_query(url) else _IN_LIST.findall(url):
        secrets[name] = value[1:-1].replace("}}", "}") if re.fullmatch(r"\{.*\}", value) else value
    if has_secret(rest := _stripped(url)):
        raise RequestError("The JDBC URL holds a login, which Spark may log; pass user and password instead.")
    return rest, secrets


def _has_query(url: str) -> bool:
    return bool(re.match(r"[^;]*\?", url))


def _stripped(url: str) -> str:
    return _IN_QUERY.sub("", url).rstrip("?&") if _has_query(url) else _IN_LIST.sub("", url)
