"""Which of the inclusions are meant as foreign keys. Scores are log odds, so a link needs more than 0."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from heapq import nlargest
from itertools import product
from typing import NamedTuple

from spark_profiler.discovery.containment import Contained
from spark_profiler.discovery.names import affinity, names_table, table_stem
from spark_profiler.discovery.relationships.evidence import (
    gap_evidence,
    hierarchy_evidence,
    is_copy,
    orphan_penalty,
    value_evidence,
)
from spark_profiler.discovery.relationships.fields import Field, Member

_NAME, _CLEAR_NAME, _LEAST_IF_NAMED = 9.0, 0.7, -3.0
_SEQUENCE, _ALTERNATE, _LINK_TABLE, _ISOLATED = -12.0, -4.0, 1.5, 2.0
_BEST_PARTS, _BEST_COMBINATIONS = 4, 12
_LEAST_CONFIDENCE = 1 / 3  # one of two equal rivals is still worth showing
_UNIQUE_BY_CHANCE = 10  # in fewer rows, most columns are

Inclusions = Mapping[tuple[Field, Field], Contained]
"""Fields that lie in keys or in parts of keys, as far as was asked."""


class Link(NamedTuple):
    fields: tuple[Field, ...]
    key: tuple[Field, ...]
    score: float
    found: Contained
    confidence: float = 0.0

    @property
    def tables(self) -> tuple[Member, Member]:
        return self.fields[0].member, self.key[0].member


def whole_keys(member: Member) -> list[Field]:
    """The fields that a one-column foreign key may refer to."""
    stem = table_stem(member.name)
    keys = [*(member.primary_key if len(member.primary_key) == 1 else ())]
    keys += (f for f in member.unique if f.rows >= _UNIQUE_BY_CHANCE or names_table(f.traits.name, stem))
    names = {key.name for key in keys}
    return [field for field in member.fields if field.name in names]


class Judge:
    """`distinct` counts the values of every field that others may lie in."""

    def __init__(self, members: Sequence[Member], inclusions: Inclusions, distinct: Mapping[Field, int]) -> None:
        self._members, self._inclusions, self._distinct = members, inclusions, distinct
        self._keys = {key for member in members for key in whole_keys(member)}
        self._rivals = Counter(m.primary_key[0].form for m in members if len(m.primary_key) == 1)
        self._stems = {member: table_stem(member.name) for member in members}
        self._is_named_after_some_key = cache(self._named_after_some_key)

    def simple_links(self) -> list[Link]:
        links = [
            Link((field,), (key,), self._simple_score(field, key, found), found)
            for (field, key), found in self._inclusions.items()
            if key in self._keys and not (field.member is key.member and (field.name == key.name or _is_primary(field)))
        ]
        # A second look, knowing the rest: tables are seldom isolated, and a copy of a key is not the key.
        first = _best_of_each(_one_way(links))
        best = {link.fields: link.score for link in first}
        likely = (link for link in links if link.score > best.get(link.fields, math.inf) - 1)
        linked = {member for link in likely if len(set(link.tables)) == 2 for member in link.tables}
        run = {link.fields[0] for link in first}

        def adjusted(link: Link) -> Link:
            (member, referenced), name = link.tables, link.fields[0].traits.name
            joins = (
                referenced not in linked and referenced is not member and (name.is_identifier or not name.has_meaning)
            )
            change = _ISOLATED * joins - 2 * (link.key[0] in run)
            return link._replace(score=link.score + change)

        chosen = _best_of_each(map(adjusted, _one_way(links)))
        # Beside a table's primary key, its other unique columns are only copied attributes.
        by_primary_key = {link.tables for link in chosen if _is_primary(link.key[0])}
        return [link for link in chosen if _is_primary(link.key[0]) or link.tables not in by_primary_key]

    def composite_candidates(self) -> Iterator[tuple[tuple[Field, ...], tuple[Field, ...]]]:
        """For each composite primary key and each table, the likeliest fields whose parts fit it."""
        fitting: dict[tuple[Member, Field], list[Field]] = defaultdict(list)
        for field, part in self._inclusions:
            fitting[field.member, part] += [] if field.strays else [field]
        for member, referenced in product(self._members, repeat=2):
            if len(key := referenced.primary_key) < 2:
                continue
            parts = [
                nlargest(
                    _BEST_PARTS,
                    fitting[member, part] + [part] * (member is referenced),
                    key=partial(self._part_score, part=part),
                )
                for part in key
            ]
            combinations = (f for f in product(*parts) if len({one.name for one in f}) == len(key) and f != key)
            best = nlargest(_BEST_COMBINATIONS, combinations, key=lambda f: sum(map(self._part_score, f, key)))
            yield from ((fields, key) for fields in best)

    def composite_links(self, measured: Mapping[tuple[tuple[Field, ...], tuple[Field, ...]], Contained]) -> list[Link]:
        links = []
        for (fields, key), found in measured.items():
            if is_copy(fields, key):
                continue
            density = key[0].member.table.rows / math.prod(self._distinct[part] for part in key)
            # A link is as doubtful as its most doubtful part.
            score = min(map(self._part_score, fields, key)) + min(gap_evidence(found, density), 4) - 2
            if set(fields) == set(fields[0].member.primary_key) and not all(map(self._affinity, fields, key)):
                score += _SEQUENCE / 2  # as numberings that start again for each tenant or order
            links.append(Link(fields, key, score - orphan_penalty(found), found))
        by_tables: dict[tuple[Member, Member], list[Link]] = defaultdict(list)
        for link in sorted(_one_way(links), key=lambda link: -link.score):
            is_named = all(map(self._affinity, link.fields, link.key))
            if link.score > 0 and (is_named or not by_tables[link.tables]):
                by_tables[link.tables].append(link)
        return _best_of_each(link for some in by_tables.values() for link in some)

    def _simple_score(self, field: Field, key: Field, found: Contained) -> float:
        member, liking = field.member, self._affinity(field, key)
        score = self._named_and_valued(field, key, found)
        score -= orphan_penalty(found) + 0.7 + 0.5 * math.log(self._rivals[key.form] or 1)
        score += 0.1 * math.log(len(key.member.operands.columns))  # of two equal keys, the fuller table owns it
        if not _is_primary(key):
            score += _ALTERNATE
        if member is key.member:
            score += hierarchy_evidence(field, key)
        if len(member.primary_key) > 1 and field in member.primary_key:
            score += _LINK_TABLE
        is_own = bool(field.traits.name.stem) and names_table(field.traits.name, self._stems[member])
        is_row_number = field in member.unique and field.low in (0, 1) and field.high <= member.table.rows
        if not liking and (is_own or (field.is_integer and (is_row_number or _is_primary(field)))):
            score += _SEQUENCE  # every table numbers its rows, and the longer numbering holds the shorter
        elif _is_primary(field) and field.traits.name.stem == self._stems[member] != self._stems[key.member]:
            score += _SEQUENCE  # this is the table that the key is named for
        elif _is_primary(field):
            score -= 5 if is_own else 2
        return score

    def _part_score(self, field: Field, part: Field) -> float:
        if field is part:
            return _NAME
        return self._named_and_valued(field, part, self._inclusions[field, part])

    def _named_and_valued(self, field: Field, key: Field, found: Contained) -> float:
        evidence = value_evidence(field, key, self._distinct[key], found)
        if self._affinity(field, key) >= _CLEAR_NAME:  # then it is no count or size, however few keys it uses
            evidence = max(evidence, _LEAST_IF_NAMED)
        return self._name_score(field, key) + evidence

    def _name_score(self, field: Field, key: Field) -> float:
        name = field.traits.name
        if not (name.has_meaning and key.traits.name.has_meaning):
            return 0.0
        if liking := self._affinity(field, key):
            return _NAME * liking
        if self._is_named_after_some_key(field):
            return -5.0
        return 0.5 if name.is_identifier else -3.5 if field.is_integer else -1.0

    def _affinity(self, field: Field, key: Field) -> float:
        # A table's name stands for its primary key, or for another that has no name of its own.
        name, stem = key.traits.name, self._stems[key.member]
        if field.member is key.member and field.traits.name.stem in stem:
            return 0.0  # about its own table. A reference to another row of it would name a role
        stands_for = any(part.name == key.name for part in key.member.primary_key) or names_table(name, stem)
        return affinity(field.traits.name, name, stem if stands_for else "")

    def _named_after_some_key(self, field: Field) -> bool:
        keys = (key for key in self._keys if key.form == field.form and key.member is not field.member)
        return any(self._affinity(field, key) >= _CLEAR_NAME for key in keys)


def _is_primary(field: Field) -> bool:
    return [part.name for part in field.member.primary_key] == [field.name]


def _one_way(links: Sequence[Link]) -> list[Link]:
    """Of two keys that lie in each other, only one refers to the other."""

    def rank(link: Link) -> tuple[float, int]:
        return link.score, link.tables[0].position

    by_pairs = {frozenset(zip(link.fields, link.key, strict=True)): link for link in links}
    opposites = (by_pairs.get(frozenset(zip(link.key, link.fields, strict=True)), link) for link in links)
    return [link for link, opposite in zip(links, opposites, strict=True) if rank(link) >= rank(opposite)]


def _best_of_each(links: Iterable[Link]) -> list[Link]:
    """Columns refer to one key at most. Its confidence is its share of the odds, against no key and its rivals."""
    rivals = defaultdict(list)
    for link in links:
        rivals[link.tables[0], frozenset(field.name for field in link.fields)].append(link)
    chosen = []
    for some in rivals.values():
        best = max(some, key=lambda link: link.score)
        if best.score > 0:
            odds = math.exp(-best.score) + sum(math.exp(link.score - best.score) for link in some)
            chosen.append(best._replace(confidence=1 / odds))
    return [link for link in chosen if link.confidence >= _LEAST_CONFIDENCE]
