"""What can be told from the text of a user's SQL."""

import re
from collections.abc import Iterable, Sequence

from spark_profiler.engine.names import quote_name
from spark_profiler.model.masks import mentions

_PURE = re.compile(
    "abs|and|array|array_contains|between|bigint|boolean|case|cast|ceil|coalesce|concat|contains|date|date_add|"
    "date_diff|date_sub|datediff|day|decimal|double|else|endswith|exists|floor|forall|greatest|if|in|instr|int|"
    "isnan|isnotnull|isnull|least|left|length|like|lower|ltrim|month|not|nullif|or|regexp_extract|regexp_like|"
    "regexp_replace|replace|right|rlike|round|rtrim|size|split|startswith|string|substr|substring|then|to_date|trim|"
    "try_cast|try_divide|try_to_number|upper|when|year"
)
_UNSTEADY = re.compile(
    r"\b(select|table|from|values|current_\w+|localtimestamp|(session_)?user|now|today|yesterday|tomorrow)\b|/\*|--|`\s*\("
)
_KEYWORDS = re.compile(
    "as|distinct|div|end|escape|false|float|ilike|integer|interval|is|long|null|regexp|smallint|timestamp(_ntz)?|"
    "tinyint|true|(year|month|week|day|hour|minute|second)s?"
)


def is_repeatable(expression: str) -> bool:
    """True only if it surely gives a row the same value every time: it reads no clock, dice, table or UDF."""
    text = expression.lower()
    return not _UNSTEADY.search(text) and all(map(_PURE.fullmatch, re.findall(r"([\w.]+)\s*\(", text)))


def names_only(expression: str, names: Iterable[str]) -> bool:
    """True only if every name in it is one of these. Any other may be a variable of the session."""
    bare = re.sub(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"", "''", expression.casefold())
    words = re.findall(r"(?<![\w.])(?:`((?:[^`]|``)+)`|([^\W\d]\w*))", re.sub(r"\.`(?:[^`]|``)+`", "", bare))
    known = {name.casefold() for name in names}
    return all(
        (quoted.replace("``", "`") or word) in known or _PURE.fullmatch(word) or _KEYWORDS.fullmatch(word)
        for quoted, word in words
    )


def computes_with(expression: str, name: str) -> bool:
    """Whether it seems to take the column for a number or a date."""
    column = rf"(?:{re.escape(quote_name(name))}|(?<![\w'`]){re.escape(name)}(?![\w'`]))"
    ordering = r"<=(?!>)|>=|<(?![=>])|(?<![<=])>|[-+*/%]|\bbetween\b"
    before = rf"(?:{ordering}|\bbetween\b.*\band|\b(?:abs|round|greatest|least|date_?diff|year|month)\s*\((?:[^()]*,)?)"
    after = rf"(?:{ordering}|not\s+between\b|(?:!?=|<>|(?:not\s+)?in\s*\()\s*(?:-?\d|date\b|timestamp\b))"
    return bool(re.search(rf"(?is){before}\s*{column}|{column}\s*{after}", expression))


def not_filtered_by(condition: object, names: Sequence[str]) -> list[str]:
    """Those that may stay text without changing which rows the condition picks."""
    if isinstance(condition, str | None):
        return [name for name in names if not computes_with(condition or "", name)]
    return [name for name in names if name.casefold() not in str(condition).casefold()]


def only_compares(condition: str, texts: Sequence[str], others: Sequence[str]) -> bool:
    """Whether these columns are merely compared with constants, in which no value of theirs can fail.

    Text must meet text, since anything else makes Spark cast it.
    """
    text = r"'[^'\\]*'"
    for names, constant in ((texts, text), (others, rf"(?:(?:date|timestamp)\s*)?{text}|-?\d+(?:\.\d+)?|true|false")):
        one = rf"\s*(?:{constant})\s*"
        test = rf"(?:<=>|[<>!=]=?|<>|(?:not\s+)?r?like){one}|(?:not\s+)?in\s*\({one}(?:,{one})*\)|between{one}and{one}"
        for name in names:
            column = rf"(?:{re.escape(quote_name(name))}|{re.escape(name)}\b)"
            whole = (
                rf"(?i)(^|\(|\b(?:and|or|not)\b)\s*{column}\s*(?:{test}|is\s+(?:not\s+)?null)\s*(?=$|\)|(?:and|or)\b)"
            )
            condition = re.sub(whole, r"\1 true ", condition) if name.casefold() in condition.casefold() else condition
    return not mentions(condition, [*texts, *others])
