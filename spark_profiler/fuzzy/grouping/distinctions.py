"""Which differences between two similar records make them different things, and how `"auto"` learns that.

Another house number is a typo in a list of customers, and the house next door in a list of addresses. The table shows
which it is. Duplicates are typed anew, so those that differ in one place mostly have slips in others too. Neighbours,
twins and the sizes of a product differ in that one place and nowhere else.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spark_profiler.engine.arrays import Counts, Mask
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.contrasts import Contrast, has_any
from spark_profiler.fuzzy.grouping.roles import ADDRESS_ROLES, Role

_NONE, _REPLACED = Contrast(0), Contrast.WORD | Contrast.NUMBER
_AGREEING = 0.85
_NEAT_SHARE, _PRIOR_RECORDS = 1 / 3, 2
_ERRORS_PER_DUPLICATE, _OMISSIONS_PER_DUPLICATE = 0.25, 0.5


class Distinction(NamedTuple):
    """A `contrast` in a `column` that keeps two records apart, unless it comes with the contrast `unless`.

    Nor does it count if the records agree in one of the `witnesses`, which are the columns that show them to be one
    thing all the same, or share a rare value in one of the `codes`. If it `is_presumed`, it holds until the table
    speaks against it.
    """

    column: int
    name: str
    contrast: Contrast
    unless: Contrast
    witnesses: list[int]
    codes: list[int]
    is_presumed: bool

    def separates(self, pairs: ComparisonVectors) -> Mask:
        contrasts = pairs.contrasts[:, self.column]
        separates = has_any(contrasts, self.contrast) & ~has_any(contrasts, self.unless)
        for column in self.witnesses:
            separates &= ~pairs.is_filled[:, column] | (pairs.own[:, column] < _AGREEING)
        for column in self.codes:
            separates &= ~pairs.shares_rare_value[:, column]
        return separates


def possible_distinctions(roles: Sequence[Role]) -> list[Distinction]:
    """List the distinctions that a table with these columns may have."""
    return [distinction for column in range(len(roles)) for distinction in _distinctions_in(column, roles)]


def _distinctions_in(column: int, roles: Sequence[Role]) -> Iterator[Distinction]:
    def distinction(
        name: str, contrast: Contrast, witnesses: set[Role], unless: Contrast = _NONE, is_presumed: bool = False
    ) -> Distinction:
        others = [number for number, role in enumerate(roles) if role in witnesses and number != column]
        codes = [number for number in others if roles[number] is Role.CODE]
        agreeing = [number for number in others if number not in codes]
        return Distinction(column, name, contrast, unless, agreeing, codes, is_presumed)

    role, present = roles[column], set(roles)
    personal = {Role.CODE, Role.CONTACT, Role.BIRTH}
    lists_addresses = present <= {*ADDRESS_ROLES, Role.PLACE, Role.MEASURE}
    lists_people = bool(present & {Role.NAME, Role.SURNAME} and present & {Role.STREET, Role.CONTACT, Role.BIRTH})
    if role is Role.NAME:  # Twins share all but a given name, often even a phone and an e-mail address.
        yield distinction("given name", Contrast.GIVEN_NAME, {Role.CODE}, is_presumed=True)
    if role in (Role.NAME, Role.SURNAME):
        unless = Contrast.GIVEN_NAME if role is Role.NAME else _NONE
        yield distinction("word", _REPLACED, {*personal, Role.STREET}, unless)
        yield distinction("addition", Contrast.ADDITION, {*personal, Role.STREET})
    elif role is Role.BIRTH:  # A parent and a child may share all but this.
        yield distinction("value", Contrast.VALUE, {Role.CODE}, is_presumed=True)
    elif role is Role.STREET:
        yield distinction("number", Contrast.NUMBER, personal, unless=Contrast.WORD, is_presumed=lists_addresses)
        yield distinction("word", Contrast.WORD, personal)
        yield distinction("addition", Contrast.ADDITION, personal)
    elif role is Role.AREA:
        contrast = Contrast.WORD if roles.count(Role.AREA) > 1 else _REPLACED  # One town has many postcodes.
        yield distinction("value", contrast, set() if lists_addresses else {*personal, Role.STREET})
    elif role is Role.VARIANT and not lists_people:
        yield distinction("value", _REPLACED, set(), is_presumed=True)
    elif role is Role.CODE:
        yield distinction("value", _REPLACED, {Role.CONTACT, Role.BIRTH, Role.STREET})
    elif role is Role.TEXT and not lists_people:
        yield distinction("number", Contrast.NUMBER, set(), unless=Contrast.VALUE, is_presumed=True)
        yield distinction("word", Contrast.WORD, {Role.CONTACT}, unless=Contrast.VALUE)
        yield distinction("addition", Contrast.ADDITION, {Role.CONTACT, Role.PLACE})
        # Two sources often put one shop in different categories.
        yield distinction("value", Contrast.VALUE, {Role.CONTACT, Role.STREET, Role.PLACE})


def learn_distinctions(
    owners: Counts, pairs: ComparisonVectors, is_link: Mask, roles: Sequence[Role]
) -> list[Distinction]:
    """Choose the distinctions that hold in a table, from the pairs that would be linked without any."""

    def records(is_counted: Mask) -> int:
        """Count records and not pairs, or one large family would outweigh the rest of the table."""
        return len(np.unique(owners[is_link & is_counted]))

    possible = possible_distinctions(roles)
    separated = [distinction.separates(pairs) for distinction in possible]
    is_plain = np.ones(len(owners), bool)
    for distinction, separates in zip(possible, separated, strict=True):
        if distinction.contrast != Contrast.ADDITION:
            is_plain &= ~separates
    # The e-mail addresses and the serial numbers of different things are often alike too, and many have none.
    is_typed = np.array([role not in (Role.CONTACT, Role.CODE, Role.PLACE, Role.MEASURE) for role in roles])
    has_slip = (has_any(pairs.contrasts, Contrast.SLIP) & is_typed).any(axis=1)
    is_partial = (has_any(pairs.contrasts, Contrast.ADDITION) | (~pairs.is_filled & (pairs.own < 1))) & is_typed

    chosen: list[Distinction] = []
    for distinction, separates in zip(possible, separated, strict=True):
        is_neat = ~has_slip & ~np.delete(is_partial, distinction.column, axis=1).any(axis=1)
        neat, total = records(separates & is_neat), records(separates)
        duplicates = np.count_nonzero(is_link & is_plain & ~separates)  # Each duplicate is a chance of an error.
        if distinction.is_presumed:
            # The pairs that a code shows to be duplicates speak against it too.
            total = records(distinction._replace(codes=[]).separates(pairs))
            holds = neat + _PRIOR_RECORDS >= _NEAT_SHARE * (total + 2 * _PRIOR_RECORDS)
        elif distinction.contrast == Contrast.ADDITION:
            # Words are often left out, so an added one counts only in a column where a replaced one does.
            has_variants = any(one.column == distinction.column and records(one.separates(pairs)) for one in chosen)
            explained = max(_NEAT_SHARE * total, _OMISSIONS_PER_DUPLICATE * duplicates, 2 * _PRIOR_RECORDS)
            holds = has_variants and neat > explained
        else:
            holds = neat > max(_NEAT_SHARE * total, _ERRORS_PER_DUPLICATE * duplicates, _PRIOR_RECORDS)
        if holds:
            chosen.append(distinction)
    return chosen
