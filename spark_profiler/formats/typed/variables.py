"""`${name}` and `${env:NAME}`. They are put into values after the YAML was parsed, so they never change its form."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches

from spark_profiler.engine.sources.databases import has_secret, is_database
from spark_profiler.model.errors import RequestError

_VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[^}]*)\}")
_QUOTED = r"""(?s)--[^\n]*|/\*.*?\*/|(?<!\w)[rR](?:'[^']*'|"[^"]*")|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_QUOTED_IN_DATABASE = r"""(?s)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*\]"""
_FRACTION = r"-?(?:0|[1-9][0-9]*)\.[0-9]+"


def uses_environment(text: str) -> bool:
    return any((found["name"] or "").strip().lower().startswith("env:") for found in _VARIABLE.finditer(text))


def literal(text: str) -> str:
    """Text in which nothing will be taken for a variable."""
    return text.replace("${", "$${")


def filled(text: str, role: str, params: Mapping[str, object]) -> str:
    """`role` is the kind of text, as in `model.fields`."""
    if role == "secret" and not uses_environment(text):
        raise RequestError("it is a secret, which stays out of files and parameters; write ${env:NAME}")
    if uses_environment(text) and role not in ("secret", "setting", "place"):
        raise RequestError("the environment is only for connections, since outputs may show the rest; use a parameter")

    def value(found: re.Match[str]) -> str:
        if found["name"] is None:
            return "${"
        raw = _looked_up(found["name"].strip(), params)
        return _in_sql(raw, text, found.start(), role == "sql") if role.endswith("sql") else raw

    result = _VARIABLE.sub(value, text)
    if role == "place":
        if uses_environment(text) and not is_database(result):
            raise RequestError("only a JDBC URL may come from the environment, as outputs name a path; use a parameter")
        typed = _VARIABLE.sub(lambda found: "" if uses_environment(found[0]) else value(found), text)
        if is_database(result) and has_secret(typed):
            raise RequestError("it holds a login, which stays out of files and parameters; write password: ${env:NAME}")
    return result


def _looked_up(name: str, params: Mapping[str, object]) -> str:
    if name.lower().startswith("env:"):
        if not (value := os.environ.get(variable := name[4:].strip())):
            raise RequestError(f"the environment has no {variable}; set it")
        return value
    if name not in params:
        closest = "".join(f" (closest is {one!r})" for one in get_close_matches(name, params, n=1))
        raise RequestError(f"there is no parameter {name!r}{closest}; declare it, or write ${{env:{name}}} or $${{")
    return str(params[name])


def _in_sql(value: str, sql: str, position: int, is_spark: bool) -> str:
    """Inside quotes the value is escaped, and outside them it gets some.

    So does a whole number, which SQL converts where it must, while 7 without them would equal the code 007.
    """
    spans = re.finditer(_QUOTED if is_spark else _QUOTED_IN_DATABASE, sql)
    opening = next((span[0][0] for span in spans if span.start() < position < span.end()), "")
    if opening in ("-", "/"):
        return ""
    if not opening and re.fullmatch(_FRACTION, value):
        return f" {value}" if value.startswith("-") else value  # or after a minus it would begin a comment
    if opening in ("r", "R"):
        raise RequestError("a raw literal cannot take a parameter; use plain quotes")
    if is_spark and opening != "`":  # Spark has variables of its own, so $ is escaped too
        text = re.sub(r"""[\\'"$]""", lambda found: f"\\u{ord(found[0]):04x}", value)
    elif "\\" in value or "${" in value:
        raise RequestError("a parameter with \\ or ${ cannot be quoted safely here; give one without")
    else:
        closing = {"": "'", "[": "]"}.get(opening, opening)
        text = value.replace(closing, closing * 2)
    return text if opening else f"'{text}'"
