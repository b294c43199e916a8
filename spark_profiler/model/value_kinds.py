"""The kinds of value that matching tells apart."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from spark_profiler.model.errors import RequestError

_SPELLINGS = {
    "name": "person personname personalname personsname fullname firstname givenname forename lastname surname",
    "company": "companyname organisation organization org business firm",
    "address": "street streetaddress postaladdress",
    "phone": "phonenumber telephone tel mobile fax",
    "email": "emailaddress mail",
    "date": "datetime timestamp dob birthdate",
    "number": "numeric quantity amount",
    "coordinate": "coordinates coord coords geo latlon latlng latlong latitude longitude lat lon lng",
    "code": "id identifier postcode postalcode zip zipcode sku",
    "text": "plain plaintext string",
}
KIND_NAMES = tuple(_SPELLINGS)
Axis = Literal["", "latitude", "longitude"]

NO_GUESS = "no guess"
"""The `form` of an exact column, of which no sample is taken. A value that can be read in two ways stays as it is."""

BIRTH_YEAR = "birth year"
"""The `form` of a column of codes that are the years in which people were born."""


class ColumnKind(Struct, frozen=True, omit_defaults=True):
    """The kind of a fuzzy column, with what was learnt about it from a sample.

    Numbers, and coordinates in metres, that lie within `scale` of each other are close. A coordinate that takes two
    columns has an `axis` in each. `form` is how the column writes its values: a number's decimal mark, the order of a
    date's day and month, or the calling code that phones may leave out. A date `is_birth` if its heading says so,
    or if it stands beside people's names and spreads as their births would.
    A column `is_age` if it stands beside names, and its heading says so.
    """

    name: str = "text"
    scale: float = 0.0
    axis: Axis = ""
    form: str = ""
    is_birth: bool = False
    is_age: bool = False


Kinds = Sequence[ColumnKind]
"""The kind of each fuzzy column, in order. No kinds at all mean that every column is plain text."""


def kind_named(spelling: str) -> str | None:
    """Return the usual name of a kind, such as `email` for `E-Mail`. `auto` gives None, which asks for inference."""
    letters = re.sub(r"[\W_]", "", spelling.lower())
    if letters == "auto":
        return None
    for name, others in _SPELLINGS.items():
        if letters == name or letters in others.split():
            return name
    raise RequestError(
        f"Match: kind={spelling!r:.60} is not a kind of value. Choose from {', '.join(KIND_NAMES)},"
        " or leave it out to have it inferred."
    )


def describe_kinds(kinds: Mapping[str, str]) -> str:
    """Return a sentence to append to a summary, from each column's name and the name of its kind."""
    if not kinds:
        return ""
    return f" Compared {', '.join(f'{column} as {kind}' for column, kind in kinds.items())}."
