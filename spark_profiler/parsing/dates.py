"""Dates and timestamps as people write them."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.model.errors import RequestError
from spark_profiler.model.values import MICROS_PER_DAY

LAYOUTS = (
    "yyyy-MM-dd",
    "yyyy/MM/dd",
    "yyyy.MM.dd",
    "dd.MM.yyyy",
    "dd/MM/yyyy",
    "MM/dd/yyyy",
    "dd-MM-yyyy",
    "MM-dd-yyyy",
    "dd MMM yyyy",
    "dd-MMM-yyyy",
    "MMM dd, yyyy",
    "MMM dd yyyy",
)
SHORT_YEAR_LAYOUTS = ("dd/MM/yy", "MM/dd/yy", "dd-MMM-yy")

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = [name[:3] for name in _MONTH_NAMES.split()]
_MONTH_NAME = f"(?P<name>(?i:{'|'.join(f'{m[:3]}(?:{m[3:]})?' for m in _MONTH_NAMES.split())}|sept))"
_ZONE = r"(?P<zone>Z|UTC|(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)"
# Digits past the microsecond would be lost, so they must be zeros.
_FRACTION = r"(?P<fraction>\d{1,6})0*"
_ANY_TIME = (
    rf"(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]{_FRACTION})?)?"
    rf"(?: ?(?P<half>[AaPp])[Mm])?(?: ?{_ZONE})?)?"
)
# Each field of a layout: as Spark writes it, as strptime does, and the text that it takes.
_FIELDS = (
    ("yyyy", "%Y", r"(?P<year>\d{4})"),
    ("yy", "%y", r"(?P<short_year>\d\d)"),
    ("MMMM?", "%[bB]", _MONTH_NAME),
    ("MM?", "%m", r"(?P<month>\d\d?)"),
    ("dd?", "%d", r"(?P<day>\d\d?)"),
    ("HH?|hh?", "%[HI]", r"(?P<hour>\d\d?)"),
    ("mm", "%M", r"(?P<minute>\d\d)"),
    ("ss", "%S", r"(?P<second>\d\d)"),
    ("S+", "%f", _FRACTION),
    ("a", "%p", r"(?P<half>[AaPp])[Mm]"),
    ("X+|Z+", "%z", _ZONE),
)


class Dates(NamedTuple):
    """Per value: whether it is a real date, its microseconds since 1970, and which parts it has."""

    valid: NDArray[np.bool_]
    micros: NDArray[np.int64]
    has_time: NDArray[np.bool_]
    has_zone: NDArray[np.bool_]
    offset_minutes: NDArray[np.int64]


@cache
def layout_regex(layout: str) -> str:
    """The regex of a layout such as `dd/MM/yyyy` or `%d/%m/%Y`. A time may follow a layout that has none."""
    syntax = 1 if "%" in layout else 0
    pieces = re.findall(r"%.|." if syntax else r"'[^']*'|" + "|".join(f"{c}+" for c in "yMdHhmsSXZ") + "|.", layout)
    fields = [next((f[2] for f in _FIELDS if re.fullmatch(f[syntax], piece)), "") for piece in pieces]
    regex = ""
    for position, (piece, text) in enumerate(zip(pieces, fields, strict=True)):
        # With no separator between two fields, only their widths keep them apart.
        if sum(map(bool, fields[max(0, position - 1) : position + 2])) > 1:
            text = text.replace(r"\d\d?", r"\d\d")
        regex += text or re.escape(piece.strip("'"))
    groups = re.findall(r"\?P<(\w+)>", regex)
    needed = ({"year", "short_year"}, {"month", "name"}, {"day"})
    if len(groups) != len(set(groups)) or any(len(part.intersection(groups)) != 1 for part in needed):
        raise RequestError(f"The date format {layout!r} needs one year, month and day, as in 'dd/MM/yyyy'.")
    return f"^{regex}{'' if 'hour' in groups else _ANY_TIME}$"


def read_dates(text: pa.Array, layout: str) -> Dates:
    regex = layout_regex(layout)
    found = Dates(*(np.zeros(len(text), dtype) for dtype in (bool, np.int64, bool, bool, np.int64)))
    # Matching is many times cheaper than capturing, and most layouts match nothing.
    rows = np.flatnonzero(pc.match_substring_regex(text, regex).to_numpy(zero_copy_only=False))
    if len(rows):
        parts = pc.extract_regex(text.take(rows), regex)
        fields = {field.name: part for field, part in zip(parts.type, parts.flatten(), strict=True)}
        for target, values in zip(found, _assemble(fields), strict=True):
            target[rows] = values
    return found


def _assemble(fields: dict[str, pa.Array]) -> Dates:
    blank = pa.repeat("", len(fields["day"]))

    def number(name: str) -> NDArray[np.int64]:
        return pc.ascii_lpad(fields.get(name, blank), 1, "0").cast(pa.int64()).to_numpy()

    def is_one_of(name: str, *texts: str) -> NDArray[np.bool_]:
        return pc.is_in(fields.get(name, blank).cast(pa.string()), pa.array(texts)).to_numpy(False)

    year, month, day = number("year"), number("month"), number("day")
    if "short_year" in fields:
        year = (number("short_year") + 50) % 100 + 1950  # SQL Server's cut-off: 1950 to 2049
    if "name" in fields:
        short_names = pc.ascii_lower(pc.utf8_slice_codeunits(fields["name"].cast(pa.string()), 0, 3))
        month = pc.index_in(short_names, pa.array(MONTHS)).fill_null(-1).to_numpy() + 1
    months = (year - 1970) * 12 + month - 1
    first, following = (m.astype("M8[M]").astype("M8[D]").astype(np.int64) for m in (months, months + 1))
    valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (first + day <= following)

    hour, minute, second = number("hour"), number("minute"), number("second")
    twelve_hour = ~is_one_of("half", "")
    valid &= np.where(twelve_hour, (hour >= 1) & (hour <= 12), hour < 24) & (minute < 60) & (second < 60)
    hour = np.where(twelve_hour, hour % 12 + 12 * is_one_of("half", "P", "p"), hour)
    offset = (number("zone_hour") * 60 + number("zone_minute")) * np.where(is_one_of("sign", "-"), -1, 1)
    valid &= (np.abs(offset) <= 18 * 60) & (number("zone_minute") < 60)
    fraction = pc.ascii_rpad(fields.get("fraction", blank), 6, "0").cast(pa.int64()).to_numpy()
    seconds = (hour * 60 + minute - offset) * 60 + second
    micros = (first + day - 1) * MICROS_PER_DAY + seconds * 1_000_000 + fraction
    return Dates(valid, micros, ~is_one_of("hour", ""), ~is_one_of("zone", ""), offset)
