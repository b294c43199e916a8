"""What each column says about the thing that a row describes, going by its kind of value and its heading."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import ColumnKind, Kinds

_ADDRESS = re.compile(
    r"^(?!.*(e.?mail|web|birth|\bip\b|\bmac\b)).*(addr|adres|street|post.?(al|code)|zip|suburb|county|country|province"
    r"|\b(city|town|state|region|house|strasse|straße|plz|ort|stadt|rue|ville|calle|ciudad)\b)"
)
_STREET = re.compile(r"addr|adres|street|\b(house|strasse|straße|rue|calle|apt|apartment|flat|suite)\b")
_SURNAME = re.compile(r"\b(last|family|maiden|sur|nach|l) ?(name)?\b|apellido")
_BIRTH = re.compile(r"birth|geburt|naissance|nacimiento|\b(dob|born)\b")
_VARIANT = re.compile(r"\b(size|colou?r|flavou?r|model|version|variant|edition|capacity|generation)\b")


class Role(Enum):
    NAME = auto()
    """A person's given name, or their whole name."""
    SURNAME = auto()
    BIRTH = auto()
    CONTACT = auto()
    """A phone number or an e-mail address."""
    STREET = auto()
    AREA = auto()
    """A part of an address that many share, such as the city or the postcode."""
    VARIANT = auto()
    """What tells the variants of a product apart, such as their size."""
    CODE = auto()
    PLACE = auto()
    """A coordinate."""
    MEASURE = auto()
    """A number or a date, which two sources may well give differently."""
    TEXT = auto()


ADDRESS_ROLES = {Role.STREET, Role.AREA}


def roles_of(fuzzy: Sequence[Match], kinds: Kinds) -> list[Role]:
    kinds = kinds or [ColumnKind()] * len(fuzzy)
    return [_role(_heading_words(match), kind.name) for match, kind in zip(fuzzy, kinds, strict=True)]


def _heading_words(match: Match) -> str:
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", str(match.column)).lower()


def _role(heading: str, kind: str) -> Role:
    if kind in ("phone", "email"):
        return Role.CONTACT
    if kind == "date":
        return Role.BIRTH if _BIRTH.search(heading) else Role.MEASURE
    if kind == "coordinate":
        return Role.PLACE
    if kind == "address":
        return Role.STREET
    if _ADDRESS.match(heading):
        return Role.STREET if _STREET.search(heading) else Role.AREA
    if kind == "name":
        return Role.SURNAME if _SURNAME.search(heading) else Role.NAME
    if _VARIANT.search(heading):
        return Role.VARIANT
    if kind == "number":
        return Role.MEASURE
    return Role.CODE if kind == "code" else Role.TEXT
