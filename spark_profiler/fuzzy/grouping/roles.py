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
_AREA = re.compile(r"post.?(al|code)|zip|\b(city|town)\b")
_REGION = re.compile(r"county|country|province|\b(state|region)\b")
_REMARK = re.compile(r"\b(category|genre|source|status|segment|industry|notes?|comments?|remarks?|url)\b")
_HOUSE_NUMBER = ("no", "nr", "num", "number", "numero", "hausnummer", "unit", "building")
_SURNAME = re.compile(r"\b(last|family|maiden|sur|nach|l) ?(name)?\b|apellido")
_VARIANT = re.compile(r"\b(size|colou?r|flavou?r|model|version|variant|edition|capacity|generation)\b")


class Role(Enum):
    NAME = auto()
    """A person's given name, or their whole name."""
    SURNAME = auto()
    BIRTH = auto()
    PHONE = auto()
    EMAIL = auto()
    STREET = auto()
    AREA = auto()
    """A city or a postcode."""
    REGION = auto()
    """A state or a country, which is more often written in another way than it tells two addresses apart."""
    VARIANT = auto()
    """What tells the variants of a product apart, such as their size."""
    CODE = auto()
    PLACE = auto()
    """A coordinate."""
    REMARK = auto()
    """A number, a date or a label such as a category, which two sources may well give differently."""
    COMPANY = auto()
    TEXT = auto()


ADDRESS_ROLES = {Role.STREET, Role.AREA, Role.REGION}
CONTACT_ROLES = {Role.PHONE, Role.EMAIL}
NAME_ROLES = {Role.NAME, Role.SURNAME}


def roles_of(fuzzy: Sequence[Match], kinds: Kinds) -> list[Role]:
    kinds = kinds or [ColumnKind()] * len(fuzzy)
    headings = list(map(_heading_words, fuzzy))
    roles = [_role(heading, kind) for heading, kind in zip(headings, kinds, strict=True)]
    if Role.STREET not in roles:
        return roles
    return [
        Role.STREET if heading.strip() in _HOUSE_NUMBER else role for heading, role in zip(headings, roles, strict=True)
    ]


def moving_columns(roles: Sequence[Role]) -> list[int]:
    """Return the columns that change with a move, if there is another that tells a mover from a namesake."""
    if set(roles).isdisjoint({Role.BIRTH, Role.CODE, *CONTACT_ROLES}):
        return []
    return [column for column, role in enumerate(roles) if role in ADDRESS_ROLES]


def _heading_words(match: Match) -> str:
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", str(match.column)).lower()


def _role(heading: str, kind: ColumnKind) -> Role:
    if kind.name in ("phone", "email"):
        return Role.PHONE if kind.name == "phone" else Role.EMAIL
    if kind.name == "date":
        return Role.BIRTH if kind.is_birth else Role.REMARK
    if kind.name == "coordinate":
        return Role.PLACE
    if kind.name == "address":
        return Role.STREET
    if _ADDRESS.match(heading):
        if _REGION.search(heading):
            return Role.REGION
        return Role.STREET if _STREET.search(heading) and not _AREA.search(heading) else Role.AREA
    if kind.name == "name":
        return Role.SURNAME if _SURNAME.search(heading) else Role.NAME
    if kind.name == "company":
        return Role.COMPANY
    if _VARIANT.search(heading):
        return Role.VARIANT
    if kind.name == "number" or _REMARK.search(heading):
        return Role.REMARK
    return Role.CODE if kind.name == "code" else Role.TEXT
