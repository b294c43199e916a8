"""The forms of stand-ins: values that were typed only because a field could not be left empty.

A profile counts the fixed words and days. Matching knows those, and also the families of values that only a pattern
can describe, such as `000-000-0000`. The patterns mean the same to Java and to RE2.
"""

import re

from spark_profiler.model.values import STAND_INS

STAND_IN_DAYS = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-12-31")
"""The limits and zero points of SQL Server, .NET and Excel."""

LONGEST_STAND_IN = 100
"""In characters, without the blanks around it."""

_ALSO_NAMES = ("na", "nan", "nat", "nil")
_FIELD = r"(?:name|customer|company|address|street|city|e-?mail|phone|number|date|value|data|info|information)"
_PHRASES = (
    r"not[ _-]?(?:available|applicable|specified|provided|given|known|set|listed|supplied|stated|recorded|entered)",
    rf"(?:no|unknown|missing)[ _-]?{_FIELD}(?: given| provided| available| on file)?",
    rf"{_FIELD} (?:unknown|missing|withheld)",
    r"none (?:given|provided|listed)|not on file|do not use|to be (?:confirmed|determined|advised)",
    r"n ?[./\\] ?[ad]|unk|unkn|unkown|unavailable|tb[ac]|withheld|redacted|placeholder|dummy|asdfg?|qwerty",
    r"no fixed (?:abode|address)",
    r"unbekannt|keine angabe|inconnue?|desconocid[oa]|onbekend|sconosciuto",
)
_MAILBOX = (
    r"(?:test(?:ing)?|no|none|null|unknown|dummy|fake|nobody|noone|asdf|x{2,}|n/a|placeholder|declined|refused"
    r"|no[._-]?(?:e?mail|reply|name)|do[._-]?not[._-]?reply|not[._-]?(?:provided|given|available))\d{0,3}"
)
_BETWEEN_DIGITS = r"[-. ()/]{0,3}"


def _repeated(digit: int, least: int) -> str:
    """One digit over and over, grouped in any way, perhaps after a country's calling code."""
    return rf"(?:\+\d{{1,3}} ?|1[- ])?\(?(?:{digit}{_BETWEEN_DIGITS}){{{least},20}}"


def _day(iso: str) -> str:
    """The day in any usual order of its parts. It may have any time, since a time zone moves midnight."""
    year, month, day = iso.split("-")
    month = f"(?:0?{int(month)}|{'jan' if month == '01' else 'dec'}[a-z]*)"
    day = f"0?{int(day)}"
    orders = ((year, month, day), (day, month, year), (month, day, year))
    spellings = "|".join("[-./, ]{1,2}".join(order) for order in orders)
    return rf"(?:{spellings}|{iso.replace('-', '')})(?:[ t]\d\d?:[\d:. +apmz-]{{2,30}})?"


_WORDS = "|".join([*(re.escape(word) for word in STAND_INS if word not in _ALSO_NAMES), *_PHRASES])
_CERTAIN = (
    rf"[(\[<*-]{{0,3}} ?(?:{_WORDS})(?:[ ,]{{1,2}}(?:{_WORDS}))?\.? ?[)\]>*-]{{0,3}}",
    r"[-?._ ]+|x{4,}|z{4,}|x{2,}(?:[-. /]x{2,}){1,4}|0{4,}|0{5}-0{4}",
    rf"{_MAILBOX}@[\w.-]+|(?:na@na|x@x|a@a|abc@abc|e?mail@e?mail)\.[a-z]+",
    r"[(\[<](?:blank|empty)[)\]>]",
    *(_repeated(digit, 7) for digit in range(10)),
    *map(_day, STAND_IN_DAYS),
)
_LIKELY = (
    r"test(?: test| user| customer)?|xxx|zzz|9{5,6}",
    r"anonymous|walk[ -]?in(?: customer)?|cash (?:customer|sale)|empty",
    "0?" + _BETWEEN_DIGITS.join([r"\(?1", *"23456789", "0?"]),
)

CERTAIN_STAND_IN = f"^(?i:{'|'.join(_CERTAIN)})$"
"""Matches a value, without the blanks around it, that is hardly ever meant."""

LIKELY_STAND_IN = f"^(?:(?i:{'|'.join([*_CERTAIN, *_LIKELY])})|NA|NaN|NaT|NIL|blank|{'|'.join(_ALSO_NAMES)})$"
"""Also matches values that a list of codes may have, such as Namibia's `NA`. `Nan`, `Nat` and `Blank` are names."""

_ALSO_ANSWERS = r"none|missing|undefined|unavailable|withheld|redacted|placeholder|dummy|tb[acd]|unk|-?\d{1,8}"

AMBIGUOUS_STAND_IN = f"^(?i:{_ALSO_ANSWERS})$"
"""Matches the stand-ins that are real values in some columns, such as the allergy `None` or the time `0000`."""
