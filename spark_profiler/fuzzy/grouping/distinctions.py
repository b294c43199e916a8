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
from spark_profiler.fuzzy.grouping.roles import ADDRESS_ROLES, CONTACT_ROLES, NAME_ROLES, REMARK_ROLES, Role, has_role

_NONE, _REPLACED = Contrast(0), Contrast.WORD | Contrast.NUMBER

AGREEING = 0.85
"""Two values that are at least this similar agree: they differ by a slip or a format at most."""

# Relatives and variants are nearly always neat, and duplicates seldom, so a third of neat pairs shows that many are.
_NEAT_SHARE = 1 / 3
_PRIOR_RECORDS = 2  # This many neat records and as many others are assumed, so that a handful decides nothing.
# A word or a number is replaced in at most one duplicate of four, and a word is left out in at most every second.
_ERRORS_PER_DUPLICATE, _OMISSIONS_PER_DUPLICATE = 0.25, 0.5
# Different things in a list are neat unless one is a mistyped copy. An added word costs half as much as a replaced one,
# so up to four times as many of those things look alike by it.
_NEAT_SHARE_OF_SIBLINGS, _ADDITIONS_PER_REPLACEMENT = 2 / 3, 4
_TIMES_EXPECTED = 2  # With twice as many neat pairs as duplicates explain, a neat pair is as likely two people.
_FEW_PAIRS = 10  # A wrong merge is worse than a miss, so this many neat pairs are assumed.


class Distinction(NamedTuple):
    """A `contrast` in a `column` that keeps two records apart, if it comes with `needs` and without `unless`.

    Nor does it count if the records agree in one of the `witnesses`, which are the columns that show them to be one
    thing all the same, or share a rare value in one of the `codes`. If it `is_presumed`, it holds until the table
    speaks against it. If it has the `roles` of all columns, it counts only in neat pairs, which show no other sign of
    having been typed anew.
    """

    column: int
    name: str
    contrast: Contrast
    unless: Contrast
    witnesses: list[int]
    codes: list[int]
    is_presumed: bool
    needs: Contrast = _NONE
    roles: Sequence[Role] = ()

    def separates(self, pairs: ComparisonVectors) -> Mask:
        contrasts = pairs.contrasts[:, self.column]
        separates = has_any(contrasts, self.contrast) & ~has_any(contrasts, self.unless)
        if self.needs:
            separates &= has_any(contrasts, self.needs)
        for column in self.witnesses:
            separates &= ~pairs.is_filled[:, column] | (pairs.own[:, column] < AGREEING)
        for column in self.codes:
            separates &= ~pairs.shares_rare_value[:, column]
        if self.roles:
            some = np.flatnonzero(separates)
            separates[some] = _is_neat(pairs.take(some), self.roles, self.column)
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
    lists_addresses = present <= {*ADDRESS_ROLES, Role.CODE, Role.PLACE, *REMARK_ROLES}
    lists_people = bool(present & NAME_ROLES and present & {Role.STREET, *CONTACT_ROLES, Role.BIRTH})
    # Of two invoices or payments, nothing but a date and an amount says which is which.
    lists_events = {Role.DATE, Role.AMOUNT} <= present and present.isdisjoint({*located, Role.BIRTH})
    if role is Role.NAME:  # Twins share all but a given name, often even a phone and an e-mail address.
        yield distinction("given name", Contrast.GIVEN_NAME, {Role.CODE}, Contrast.GARBLED, is_presumed=True)
        yield distinction("given name alone", Contrast.GIVEN_NAME, {Role.CODE})._replace(roles=tuple(roles))
    if role in NAME_ROLES:
        unless = Contrast.GIVEN_NAME if role is Role.NAME else _NONE
        if role is Role.SURNAME or Role.SURNAME not in present:
            yield distinction("generation", Contrast.GENERATION, {Role.CODE, Role.EMAIL, Role.BIRTH}, is_presumed=True)
            # Two people in one building may share a given name.
            surname = distinction("surname", Contrast.WORD, personal, unless or Contrast.GARBLED, is_presumed=True)
            yield surname._replace(needs=Contrast.UNLIKE)
        yield distinction("word", _REPLACED, {*personal, Role.STREET}, unless)
        if present <= NAME_ROLES:  # Any other column that agrees makes it a middle name that was left out.
            yield distinction("addition", Contrast.ADDITION, set())
    elif role in (Role.BIRTH, Role.BIRTH_YEAR):  # A parent and a child may share a name, a home and a phone.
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
    elif role in (Role.DATE, Role.AMOUNT) and lists_events:
        yield distinction("value", Contrast.NUMBER, {Role.CODE}, is_presumed=True)
    elif role in (Role.COMPANY, Role.TEXT) and not lists_people:
        yield distinction("number", Contrast.NUMBER, set(), unless=Contrast.VALUE, is_presumed=True)
        # The first text names the thing, which may be one of two people or two restaurants that share a phone.
        # So may sister firms.
        is_title = column == _title_column(roles)
        witnesses = set() if is_title or role is Role.COMPANY else CONTACT_ROLES
        yield distinction("word", Contrast.WORD, witnesses, unless=Contrast.VALUE)._replace(needs=Contrast.UNLIKE)
        # At one address, Centre is Center.
        yield distinction("similar word", Contrast.WORD, located, unless=Contrast.UNLIKE)
        yield distinction("addition", Contrast.ADDITION, located)
        # Two sources often put one shop in different categories.
        yield distinction("value", Contrast.VALUE, located)
        if is_title:
            yield distinction("spelling", Contrast.RESPELT, located)


def _title_column(roles: Sequence[Role]) -> int | None:
    return roles.index(Role.TEXT) if Role.TEXT in roles and Role.COMPANY not in roles else None


def learn_distinctions(
    owners: Counts, pairs: ComparisonVectors, is_link: Mask, roles: Sequence[Role]
) -> list[Distinction]:
    """Choose the distinctions that hold in a table, from the pairs that would be linked without any."""
    owners, pairs, possible = owners[is_link], pairs.take(np.flatnonzero(is_link)), possible_distinctions(roles)
    spellings = [one for one in possible if one.contrast == Contrast.RESPELT]
    tallies = _tally(owners, pairs, [one for one in possible if not one.roles and one not in spellings], roles)
    holding = [tally.distinction for tally in tallies if _holds(tally, tallies)]
    holding += _between_siblings([tally for tally in tallies if tally.distinction.column == _title_column(roles)])
    holding += _between_sister_firms(tallies, roles)
    holding += [one for one in spellings if _outnumbers_duplicates(one, pairs, holding)]
    return [one for one in possible if (_holds_if_neat(one, pairs, holding) if one.roles else one in holding)]


def _tally(
    owners: Counts, links: ComparisonVectors, distinctions: Sequence[Distinction], roles: Sequence[Role]
) -> list["_Tally"]:
    def records(is_counted: Mask) -> int:
        """Count records and not pairs, or one large family would outweigh the rest of the table."""
        return len(np.unique(owners[is_counted]))

    separated = [distinction.separates(links) for distinction in distinctions]
    is_plain = np.ones(len(owners), bool)
    for distinction, separates in zip(distinctions, separated, strict=True):
        if distinction.contrast != Contrast.ADDITION:
            is_plain &= ~separates
    neat = [_is_neat(links, roles, column) for column in range(len(roles))]

    tallies = []
    for distinction, separates in zip(distinctions, separated, strict=True):
        # The pairs that other columns show to be duplicates speak against a presumption too.
        counted = (
            distinction._replace(witnesses=[], codes=[]).separates(links) if distinction.is_presumed else separates
        )
        duplicates = int(np.count_nonzero(is_plain & ~separates))
        tallies.append(_Tally(distinction, records(separates & neat[distinction.column]), records(counted), duplicates))
    return tallies


def _holds_if_neat(distinction: Distinction, links: ComparisonVectors, holding: Sequence[Distinction]) -> bool:
    """Whether the neat pairs with another given name are relatives, even if most pairs with one are duplicates.

    They are unless they are about as many as the duplicates would give, going by those that have a slip in that name.
    """
    if any(one.column == distinction.column and one.contrast == distinction.contrast for one in holding):
        return True
    # A remark never spoils a pair, so this asks whether all but the name is neat.
    is_neat = _is_neat(links, [Role.REMARK if role is Role.NAME else role for role in distinction.roles])
    is_doubtful = distinction._replace(roles=()).separates(links)
    is_duplicate = ~is_doubtful & has_any(links.contrasts[:, distinction.column], Contrast.SLIP)
    odds_of_neat = np.sum(is_duplicate & is_neat) / (np.sum(is_duplicate & ~is_neat) + _PRIOR_RECORDS)
    expected = odds_of_neat * np.sum(is_doubtful & ~is_neat)
    return bool(np.sum(is_doubtful & is_neat) + _FEW_PAIRS >= _TIMES_EXPECTED * expected)


def _outnumbers_duplicates(spelling: Distinction, links: ComparisonVectors, holding: Sequence[Distinction]) -> bool:
    """Most typos are a single slip. If most of the links that are left need several, they are alike by chance."""
    is_left = ~np.logical_or.reduce([links.is_distinct, *(one.separates(links) for one in holding)])
    is_respelt = spelling.separates(links)
    return bool(np.sum(is_left & is_respelt) > np.sum(is_left & ~is_respelt) + _PRIOR_RECORDS)


def _is_neat(pairs: ComparisonVectors, roles: Sequence[Role], column: int | None = None) -> Mask:
    """Mark the pairs that have no slip, and that lack no word or value outside one column."""
    # The e-mail addresses and the serial numbers of different things are often alike too, and many have none.
    is_typed = ~has_role(roles, *CONTACT_ROLES, Role.CODE, Role.PLACE, *REMARK_ROLES)
    # The second person of a household often has no date of birth, so that gap is no sign of a duplicate.
    is_expected = ~has_role(roles, Role.BIRTH, Role.BIRTH_YEAR)
    is_partial = has_any(pairs.contrasts, Contrast.ADDITION) | (~pairs.is_filled & (pairs.own < 1) & is_expected)
    is_partial &= np.arange(len(roles)) != column
    return ((has_any(pairs.contrasts, Contrast.SLIP) | is_partial) & is_typed).sum(axis=1) == 0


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

    @property
    def shows_siblings(self) -> bool:
        return self.neat >= _NEAT_SHARE_OF_SIBLINGS * (self.total + _PRIOR_RECORDS)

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
    # Relatives say nothing of surnames.
    lists_variants = any(contrast not in (Contrast.GIVEN_NAME, Contrast.GENERATION) for contrast in proven)
    return tally.is_plausible and (own.is_presumed or lists_variants)


def _between_sister_firms(tallies: Sequence[_Tally], roles: Sequence[Role]) -> list[Distinction]:
    """Return the replaced words in the names of firms, if they mostly come without a slip, however few they are.

    It takes an address or a contact that was not typed anew to show that. People vary a bare name at will.
    """
    if set(roles).isdisjoint({Role.STREET, *CONTACT_ROLES}):
        return []
    of_firms = (tally for tally in tallies if roles[tally.distinction.column] is Role.COMPANY)
    return [tally.distinction for tally in of_firms if tally.distinction.name == "word" and tally.shows_siblings]


def _between_siblings(of_title: Sequence[_Tally]) -> list[Distinction]:
    """Return the differences in whole words that hold if a list has siblings, such as North Korea and South Korea.

    A copy seldom has another word and no slip, so such pairs count the siblings, however many duplicates there are
    beside them. The list then has siblings like Guinea and Equatorial Guinea too. Only if added words are too many
    for that are they the work of duplicates. This is not so for firms, whose names people shorten and vary at will.
    """
    named = {tally.distinction.name: tally for tally in of_title}
    if "similar word" not in named:
        return []
    replaced, added = named["word"], named["addition"]
    if not replaced.shows_siblings:
        return []
    if added.neat > _ADDITIONS_PER_REPLACEMENT * replaced.neat:
        return []
    return [tally.distinction for tally in (replaced, named["similar word"], added) if tally.is_plausible]
