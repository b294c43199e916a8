"""What each column says about the thing that a row describes, going by its kind of value and its heading."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from spark_profiler.engine.arrays import Mask
from spark_profiler.fuzzy import headings
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import BIRTH_YEAR, ColumnKind, Kinds


class Role(Enum):
    NAME = auto()
    """A person's given name, or their whole name."""
    SURNAME = auto()
    BIRTH = auto()
    BIRTH_YEAR = auto()
    """A year of birth, or an age."""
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
    DATE = auto()
    AMOUNT = auto()
    REMARK = auto()
    """A label such as a category, which two sources may well give differently."""
    COMPANY = auto()
    TEXT = auto()


ADDRESS_ROLES = {Role.STREET, Role.AREA, Role.REGION}
CONTACT_ROLES = {Role.PHONE, Role.EMAIL}
REMARK_ROLES = {Role.DATE, Role.AMOUNT, Role.REMARK}
NAME_ROLES = {Role.NAME, Role.SURNAME}


def roles_of(fuzzy: Sequence[Match], kinds: Kinds) -> list[Role]:
    kinds = kinds or [ColumnKind()] * len(fuzzy)
    headed = [headings.as_words(str(match.column)) for match in fuzzy]
    roles = [_role(heading, kind) for heading, kind in zip(headed, kinds, strict=True)]
    if Role.STREET not in roles:
        return roles
    return [
        Role.STREET if heading in headings.HOUSE_NUMBER.split() else role
        for heading, role in zip(headed, roles, strict=True)
    ]


def has_role(roles: Sequence[Role], *wanted: Role) -> Mask:
    """Mark the columns that have one of these roles."""
    return np.array([role in wanted for role in roles], bool)


def is_naming(roles: Sequence[Role]) -> Mask:
    """Mark the columns that name the thing: those of people and firms, or else the first text."""
    is_name, is_text = has_role(roles, *NAME_ROLES, Role.COMPANY), has_role(roles, Role.TEXT)
    return is_name if is_name.any() else is_text & (is_text.cumsum() == 1)


def moving_columns(roles: Sequence[Role]) -> list[int]:
    """Return the columns that change with a move, if there is another that tells a mover from a namesake."""
    if set(roles).isdisjoint({Role.BIRTH, Role.CODE, *CONTACT_ROLES}):
        return []
    return [column for column, role in enumerate(roles) if role in ADDRESS_ROLES]


def _role(heading: str, kind: ColumnKind) -> Role:
    if kind.name in ("phone", "email"):
        return Role.PHONE if kind.name == "phone" else Role.EMAIL
    if kind.name == "date":
        return Role.BIRTH if kind.is_birth else Role.DATE
    if kind.form == BIRTH_YEAR or kind.is_age:
        return Role.BIRTH_YEAR
    if kind.name == "coordinate":
        return Role.PLACE
    if kind.name == "address":
        return Role.STREET
    if headings.PART_OF_ADDRESS.match(heading):
        if headings.REGION.search(heading):
            return Role.REGION
        return Role.STREET if headings.STREET.search(heading) and not headings.AREA.search(heading) else Role.AREA
    if kind.name == "name":
        return Role.SURNAME if headings.SURNAME.search(heading) else Role.NAME
    if kind.name == "company":
        return Role.COMPANY
    if headings.VARIANT.search(heading):
        return Role.VARIANT
    if kind.name == "number":
        return Role.AMOUNT
    if headings.REMARK.search(heading):
        return Role.REMARK
    return Role.CODE if kind.name == "code" else Role.TEXT
