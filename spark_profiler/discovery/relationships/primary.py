"""Each table's likely primary key, and its other columns that a foreign key could refer to."""

import math
from collections.abc import Iterable, Iterator

from spark_profiler.discovery.blocks import Block
from spark_profiler.discovery.covers import search_covers
from spark_profiler.discovery.groups import KEY
from spark_profiler.discovery.levels import RISK, most_errors, search_levels
from spark_profiler.discovery.masks import ColumnSet, column_set, members
from spark_profiler.discovery.ranking import key_cost
from spark_profiler.discovery.relationships.fields import Field, Member
from spark_profiler.discovery.spaces import Space, Step, allowed_errors
from spark_profiler.discovery.tables import Exchange
from spark_profiler.discovery.verification import measure

# Keys may be slightly broken. Combinations are nearly unique by chance more often than single columns are.
_SINGLE_STRENGTH, _COMPOSITE_STRENGTH = 0.95, 0.99
_CONVINCING = 3.0  # a key that costs less than this for each column leaves no reason to search on
_MOST_PARTS, _LIKELIEST_PARTS, _USUAL_SIZE, _LARGEST_SIZE = 16, 6, 3, 5

Errors = dict[ColumnSet, int]


class KeyFinder:
    def __init__(self, member: Member, exchange: Exchange, certain: bool, step: Step) -> None:
        self._member, self._table, self._exchange, self._certain = member, member.table, exchange, certain
        self._step: Step = lambda text: step(f"Keys of {member.name}. {text}")
        self._fields = [field for field in member.fields if not field.text]
        self._traits = [field.traits for field in member.fields]

    def fill_in(self) -> None:
        member, found = self._member, Errors()
        for more in self._attempts(found):
            found |= more
            if any(not errors and self._cost(key, 0) < _CONVINCING * key.bit_count() for key, errors in found.items()):
                break
        if found:
            best = min(found, key=lambda key: (self._cost(key, found[key]), key))
            member.primary_key, member.key_errors = tuple(member.fields[n] for n in members(best)), found[best]

    def _attempts(self, found: Errors) -> Iterator[Errors]:
        """Keys, in the order in which they are worth looking for. The caller adds each lot to `found`."""
        # Prose is often unique by chance, and dear to verify. It is a key only if it comes first, or nothing else is.
        plain = [field for field in self._fields if not field.traits.is_prose or field is self._fields[0]]
        yield self._singles(plain)
        parts = sorted((f for f in plain if f.rows == self._table.rows), key=lambda field: field.traits.cost)
        yield self._exact(parts[:_MOST_PARTS], _USUAL_SIZE)
        if all(key.bit_count() > 1 for key in found):
            yield self._nearly(parts[:_LIKELIEST_PARTS])
        if all(found.values()):
            large = self._exact(parts[:_MOST_PARTS], _LARGEST_SIZE)
            yield {key: 0 for key in large if not self._is_by_chance(key)}
        if not found:
            yield self._exact([field for field in self._fields if field not in plain], 1)

    def _singles(self, fields: list[Field]) -> Errors:
        self._step("Single columns")
        table, keys = self._table, {}
        candidates = {1 << field.number: [KEY] for field in fields if self._may_be_unique(field)}
        for (key, _), errors in (measure(table, self._exchange, candidates).errors if candidates else {}).items():
            field = self._member.fields[key.bit_length() - 1]
            repeats = errors - max(table.rows - field.rows - 1, 0)
            is_meant = field.traits.name.is_identifier or field is self._fields[0]
            if not repeats or (repeats <= allowed_errors(field.rows, _SINGLE_STRENGTH) and (is_meant or field.is_code)):
                self._member.unique.append(field)
            if not errors or (errors <= allowed_errors(table.rows, _SINGLE_STRENGTH) and is_meant):
                keys[key] = errors
        return keys

    def _may_be_unique(self, field: Field) -> bool:
        values = Block.of([self._table.sample.arrays[field.number].drop_null()])
        allowed = allowed_errors(field.rows, _SINGLE_STRENGTH)
        most = most_errors(values.rows, field.rows, allowed, 0 if self._certain else RISK / len(self._fields))
        return values.rows - values.labels([0]).bound <= most

    def _exact(self, fields: list[Field], size: int) -> Errors:
        found = search_covers(self._table, self._exchange, _space(fields, size), self._step) if fields else []
        return {key: 0 for key, _ in found}

    def _nearly(self, fields: list[Field]) -> Errors:
        """Rows that were loaded twice break every key, and a true one least."""
        space = _space(fields, _USUAL_SIZE)
        found = search_levels(self._table, self._exchange, space, _COMPOSITE_STRENGTH, self._certain, self._step)
        composite = {key: errors for (key, _), errors in found.items() if key.bit_count() > 1}
        return {key: errors for key, errors in composite.items() if errors == min(composite.values())}

    def _is_by_chance(self, key: ColumnSet) -> bool:
        """Whether it takes in some number, and has so many combinations that random rows would seldom repeat one."""
        parts = [self._member.fields[column] for column in members(key)]
        combinations = math.prod(self._table.sample.labels([column]).bound for column in members(key))
        has_number = any(part.is_integer and not part.traits.name.is_identifier for part in parts)
        return has_number and 20 * combinations > self._table.rows**2

    def _cost(self, key: ColumnSet, errors: int) -> float:
        broken = errors / self._table.rows / (1 - _COMPOSITE_STRENGTH) if key.bit_count() > 1 else 0
        return key_cost(self._traits, key, errors) + _CONVINCING * broken


def _space(fields: Iterable[Field], size: int) -> Space:
    return Space(column_set(field.number for field in fields), size)
