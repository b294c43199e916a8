"""How a column writes its values: from a locale, as Unicode's CLDR describes it, and from formats."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol

from spark_profiler.model.columns import DATETIMES, NUMBERS, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.parsing.dates import layout_regex
from spark_profiler.parsing.numbers import SPACES
from spark_profiler.parsing.readings import MARKS, Reading

# These mean the same date everywhere.
_PLAIN_LAYOUTS = ("yyyy-MM-dd", "yyyy/MM/dd", "yyyyMMdd", "dd MMM yyyy", "dd-MMM-yyyy", "MMM dd, yyyy", "MMM dd yyyy")
_TRUTHS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"))
_NUMBER_FORMAT = re.compile(
    r"(?P<before>[^#0]*)(?P<digits>[#0]+(?:(?:,[#0]{2,3})*,[#0]{3})?(?:\.[#0]*)?)(?P<after>[^#0]*)"
)


class Notation(NamedTuple):
    """`groups` may stand between thousands, and `affixes` before and after a number. `months` are in lower case."""

    decimal_mark: str = "."
    groups: str = ""
    affixes: tuple[tuple[str, str], ...] = ()
    layouts: tuple[str, ...] = _PLAIN_LAYOUTS
    months: tuple[tuple[str, int], ...] = ()
    truths: tuple[tuple[str, str], ...] = _TRUTHS


def notation_of(kind: Kind, formats: Sequence[str], locale: str | None) -> Notation:
    notation = _of_locale(locale) if locale else Notation()
    if not formats:
        return notation
    if kind in DATETIMES:
        return notation._replace(layouts=tuple(map(_spark_layout, formats)))
    if kind in NUMBERS:
        parts = [found for found in map(_NUMBER_FORMAT.fullmatch, formats) if found]
        if len(parts) < len(formats):
            raise RequestError(
                f"{' or '.join(formats)} is not a number's format; write it like $#,##0.00, whatever the locale."
            )
        groups = notation.groups or "," * any("," in part["digits"] for part in parts)
        return notation._replace(groups=groups, affixes=tuple((p["before"].strip(), p["after"].strip()) for p in parts))
    if any(words.count("/") != 1 for words in formats):
        raise RequestError(f"{formats} is not a boolean's format; write its two words, as in ja/nein.")
    return notation._replace(
        truths=tuple(re.sub(r"\s*/\s*", "/", words.strip().lower()).partition("/")[::2] for words in formats)
    )


def notation_for(reading: Reading) -> Notation:
    """The notation in which `parse` reads a cell as the reader would have."""
    if reading.format in MARKS:
        return Notation(reading.format, ("," if reading.format == "." else ".") + SPACES)
    return Notation(layouts=(reading.format,)) if reading.format else Notation(truths=(("true", "false"),))


def check_written(kind: Kind, layout: str) -> None:
    """Spark would write dd/mm/yyyy with the minute, and yyyy-MM-DD with the day of the year."""
    if kind in NUMBERS:
        notation_of(kind, [layout], None)
    elif kind in DATETIMES:
        fields = re.sub("'[^']*'", "", layout)
        is_mixed_up = ("m" in fields and not re.search("[Hh]", fields)) or re.search("[Hh]:M", fields)
        if is_mixed_up or re.search(r"(?![yMdEHhmsSaXZz])[A-Za-z%]", fields):
            raise RequestError(
                f"{layout!r} is not a date format; write it like dd/MM/yyyy HH:mm:ss, in that letter case."
            )


def places_of(layout: str) -> int:
    """The digits after the point that a number's format keeps."""
    found = re.search(r"\.([#0]*)", layout)
    return (len(found[1]) if found else 0) + 2 * ("%" in layout)


def _spark_layout(layout: str) -> str:
    """With .NET's letters for the fraction and for AM or PM, which SSIS users know, as Spark's."""
    if "%" in layout:
        unknown = re.findall(r"%[^YybBmdHIMSfpz]", layout)
    else:
        layout = re.sub("('[^']*')|(f+)|tt", lambda found: found[1] or "S" * len(found[2] or "") or "a", layout)
        unknown = re.findall(r"(?![yMdHhmsSaXZT])[A-Za-z]+|ddd+", re.sub("'[^']*'", "", layout))
    if unknown:
        raise RequestError(f"{unknown[0]!r} in {layout!r} is not a field that can be read; put fixed text in 'quotes'.")
    layout_regex(layout)
    return layout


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
