"""How a column writes its values: from a locale, as Unicode's CLDR describes it, and from formats."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol

from spark_profiler.conversion.dates import layout_regex
from spark_profiler.conversion.numbers import SPACES
from spark_profiler.model.columns import MOMENTS, NUMBERS, Kind
from spark_profiler.model.errors import RequestError

# These mean the same date everywhere.
_PLAIN_LAYOUTS = ("yyyy-MM-dd", "yyyy/MM/dd", "yyyyMMdd", "dd MMM yyyy", "dd-MMM-yyyy", "MMM dd, yyyy", "MMM dd yyyy")
_TRUTHS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"))
_NUMBER_FORMAT = re.compile(r"(?P<before>[^#0]*)(?P<digits>[#0][#0,]*(?:\.[#0]*)?)(?P<after>[^#0]*)")


class Notation(NamedTuple):
    """`groups` may stand between thousands, and `affixes` before and after a number. `months` are in lower case."""

    mark: str = "."
    groups: str = ""
    affixes: tuple[tuple[str, str], ...] = ()
    layouts: tuple[str, ...] = _PLAIN_LAYOUTS
    months: tuple[tuple[str, int], ...] = ()
    truths: tuple[tuple[str, str], ...] = _TRUTHS


def notation_of(kind: Kind, formats: Sequence[str], locale: str | None) -> Notation:
    notation = _of_locale(locale) if locale else Notation()
    if not formats:
        return notation
    if kind in MOMENTS:
        for layout in formats:
            layout_regex(layout)
        return notation._replace(layouts=tuple(formats))
    if kind in NUMBERS:
        parts = [found for found in map(_NUMBER_FORMAT.fullmatch, formats) if found]
        if len(parts) < len(formats):
            raise RequestError(f"{formats} is not a number's format; write one such as $#,##0.00, in any locale.")
        groups = notation.groups or "," * any("," in part["digits"] for part in parts)
        return notation._replace(groups=groups, affixes=tuple((p["before"].strip(), p["after"].strip()) for p in parts))
    if any(words.count("/") != 1 for words in formats):
        raise RequestError(f"{formats} is not a boolean's format; write its two words, as in ja/nein.")
    return notation._replace(truths=tuple(words.lower().partition("/")[::2] for words in formats))


def _of_locale(name: str) -> Notation:
    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise RequestError(f"{name!r} is not a locale; write one such as de_DE or en-GB.") from None
    group = get_group_symbol(locale)
    patterns = [locale.date_formats[length].pattern for length in ("short", "medium", "long")]
    layouts = [re.sub(r"\s", " ", re.sub("y+", "yyyy", pattern)) for pattern in patterns]
    order = "".join(dict.fromkeys(re.findall("[yMd]", patterns[0])))
    for fields in {"dMy": ["dd MM yyyy", "dd MM yy"], "Mdy": ["MM dd yyyy", "MM dd yy"]}.get(order, ["yyyy MM dd"]):
        layouts += (fields.replace(" ", separator) for separator in "/.-")
    usable = []
    for layout in dict.fromkeys([*layouts, *_PLAIN_LAYOUTS]):
        with suppress(RequestError):
            layout_regex(layout)
            usable.append(layout)
    months = {
        month.lower().rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("abbreviated", "wide")
        for number, month in locale.months[context][width].items()
    }
    groups = SPACES if group in SPACES else group
    return Notation(get_decimal_symbol(locale), groups, (), tuple(usable), tuple(months.items()))
