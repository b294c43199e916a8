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
from spark_profiler.fuzzy.grouping.roles import ADDRESS_ROLES, CONTACT_ROLES, NAME_ROLES, Role

_NONE, _REPLACED = Contrast(0), Contrast.WORD | Contrast.NUMBER
_AGREEING = 0.85
_NEAT_SHARE, _PRIOR_RECORDS = 1 / 3, 2
_ERRORS_PER_DUPLICATE, _OMISSIONS_PER_DUPLICATE = 0.25, 0.5


class Distinction(NamedTuple):
    """A `contrast` in a `column` that keeps two records apart, if it comes with `needs` and without `unless`.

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
    needs: Contrast = _NONE

    def separates(self, pairs: ComparisonVectors) -> Mask:
        contrasts = pairs.contrasts[:, self.column]
        separates = has_any(contrasts, self.contrast) & ~has_any(contrasts, self.unless)
        if self.needs:
            separates &= has_any(contrasts, self.needs)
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
    personal = {Role.CODE, *CONTACT_ROLES, Role.BIRTH}
    located = {*CONTACT_ROLES, Role.STREET, Role.PLACE}
    lists_addresses = present <= {*ADDRESS_ROLES, Role.CODE, Role.PLACE, Role.REMARK}
    lists_people = bool(present & NAME_ROLES and present & {Role.STREET, *CONTACT_ROLES, Role.BIRTH})
    if role is Role.NAME:  # Twins share all but a given name, often even a phone and an e-mail address.
        yield distinction("given name", Contrast.GIVEN_NAME, {Role.CODE}, is_presumed=True)
    if role in NAME_ROLES:
        unless = Contrast.GIVEN_NAME if role is Role.NAME else _NONE
        yield distinction("word", _REPLACED, {*personal, Role.STREET}, unless)
        if present <= NAME_ROLES:  # Any other column that agrees makes it a middle name that was left out.
            yield distinction("addition", Contrast.ADDITION, set())
    elif role is Role.BIRTH:  # A parent and a child may share a name, a home and a phone.
        yield distinction("generation", Contrast.GENERATION, {Role.CODE, Role.EMAIL}, is_presumed=True)
    elif role is Role.STREET:
        yield distinction("number", Contrast.NUMBER, personal, unless=Contrast.WORD, is_presumed=lists_addresses)
        yield distinction("word", Contrast.WORD, personal)
        yield distinction("addition", Contrast.ADDITION, {*personal, *NAME_ROLES})
    elif role is Role.AREA:
        # One town has many postcodes, and one postcode's town may have several names.
        yield distinction("value", _REPLACED, {Role.AREA} if lists_addresses else {*personal, Role.STREET, Role.AREA})
    elif role is Role.VARIANT and not present & {Role.BIRTH, Role.STREET, *CONTACT_ROLES}:
        yield distinction("value", _REPLACED | Contrast.ADDITION, set(), is_presumed=True)
    elif role is Role.CODE:
        yield distinction("value", _REPLACED, set() if lists_addresses else {*CONTACT_ROLES, Role.BIRTH, Role.STREET})
    elif role in (Role.COMPANY, Role.TEXT) and not lists_people:
        yield distinction("number", Contrast.NUMBER, set(), unless=Contrast.VALUE, is_presumed=True)
        # The first text names the thing, which may be one of two people or two restaurants that share a phone.
        is_title = role is Role.TEXT and Role.COMPANY not in present and column == roles.index(Role.TEXT)
        yield distinction("word", Contrast.WORD, set() if is_title else CONTACT_ROLES, unless=Contrast.VALUE)._replace(
            needs=Contrast.UNLIKE
        )
        # At one address, Centre is Center.
        yield distinction("similar word", Contrast.WORD, located, unless=Contrast.UNLIKE)
        yield distinction("addition", Contrast.ADDITION, located)
        # Two sources often put one shop in different categories.
        yield distinction("value", Contrast.VALUE, located)


def find_same_people(pairs: ComparisonVectors, roles: Sequence[Role]) -> Mask:
    """Mark the pairs that are one person even if they score low, as someone does who has moved or married.

    They share their name and a date of birth, a phone or an e-mail address; or their given name and two of those.
    """

    def columns(*wanted: Role) -> Mask:
        return np.array([role in wanted for role in roles])

    if Role.NAME not in roles:
        return np.zeros(len(pairs.evidence), bool)
    agrees = pairs.is_filled & (pairs.agreement >= _AGREEING)
    has_same_name = agrees[:, columns(*NAME_ROLES)].all(axis=1)
    are_comparable = pairs.is_filled & ~has_any(pairs.contrasts, Contrast.GIVEN_NAME)
    facts = has_same_name + agrees[:, columns(Role.BIRTH, *CONTACT_ROLES)].sum(axis=1)
    return are_comparable[:, columns(Role.NAME)].all(axis=1) & (facts >= 2)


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
    is_typed = np.array([role not in (*CONTACT_ROLES, Role.CODE, Role.PLACE, Role.REMARK) for role in roles])
    has_slip = (has_any(pairs.contrasts, Contrast.SLIP) & is_typed).any(axis=1)
    # The second person of a household often has no date of birth, so that gap is no sign of a duplicate.
    has_gap = ~pairs.is_filled & (pairs.own < 1) & np.array([role is not Role.BIRTH for role in roles])
    is_partial = (has_any(pairs.contrasts, Contrast.ADDITION) | has_gap) & is_typed

    tallies = []
    for distinction, separates in zip(possible, separated, strict=True):
        is_neat = ~has_slip & ~np.delete(is_partial, distinction.column, axis=1).any(axis=1)
        # The pairs that other columns show to be duplicates speak against a presumption too.
        counted = (
            distinction._replace(witnesses=[], codes=[]).separates(pairs) if distinction.is_presumed else separates
        )
        duplicates = int(np.count_nonzero(is_link & is_plain & ~separates))
        tallies.append(_Tally(distinction, records(separates & is_neat), records(counted), duplicates))
    return [tally.distinction for tally in tallies if _holds(tally, tallies)]


class _Tally(NamedTuple):
    """The `total` records that a distinction would part from another, and the `neat` ones, which have no slips.

    `duplicates` counts the pairs that nothing would part, each of which had a chance of such an error.
    """

    distinction: Distinction
    neat: int
    total: int
    duplicates: int

    @property
    def is_plausible(self) -> bool:
        return self.neat + _PRIOR_RECORDS >= _NEAT_SHARE * (self.total + 2 * _PRIOR_RECORDS)

    def exceeds(self, errors_per_duplicate: float, least: int = _PRIOR_RECORDS) -> bool:
        """Whether the neat records are too many to be duplicates with an error."""
        return self.is_plausible and self.neat > max(errors_per_duplicate * self.duplicates, least)


def _holds(tally: _Tally, tallies: Sequence[_Tally]) -> bool:
    """A column in which many replaced words or numbers mark other things lists variants, so its others do too."""
    own = tally.distinction
    in_column = [
        one for one in tallies if one.distinction.column == own.column and one.distinction.contrast != Contrast.ADDITION
    ]
    proven = [one.distinction.contrast for one in in_column if one.exceeds(_ERRORS_PER_DUPLICATE)]
    if own.contrast == Contrast.ADDITION and Contrast.VALUE not in proven:  # Duplicates often leave out a word.
        has_others = any(one.distinction.is_presumed and one.exceeds(0) for one in in_column)
        return (bool(proven) or has_others) and tally.exceeds(_OMISSIONS_PER_DUPLICATE, 2 * _PRIOR_RECORDS)
    lists_variants = any(contrast != Contrast.GIVEN_NAME for contrast in proven)  # Relatives say nothing of surnames.
    return tally.is_plausible and (own.is_presumed or lists_variants)
