"""What is cleansed against what: a slot is a column, or a part of one, with its domain and its name in the output."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import CompositeDomain, CrossRule, Domain, Knowledge
from spark_profiler.sources.rows import Rows

Mapped = Mapping[str | tuple[str, ...], str]


class Slot(NamedTuple):
    """With a `composite`, it is that one's `part` of the column at the `position`."""

    position: int
    domain: Domain
    alias: str
    composite: CompositeDomain | None = None
    part: int = 0


class Together(NamedTuple):
    """Cross-domain rules, and the number of the slot that each domain in them stands for."""

    rules: Sequence[CrossRule]
    slots: dict[str, int]


def slots_of(
    rows: Rows, knowledge: Knowledge, mapped: Mapped, aliases: Mapping[str, str]
) -> tuple[list[Slot], list[Together]]:
    slots: list[Slot] = []
    groups, loose = [], []
    for columns, name in mapped.items():
        domain, first = knowledge[name], len(slots)
        positions = rows.plain_positions([columns] if isinstance(columns, str) else columns)
        parts = knowledge.parts(domain) if isinstance(domain, CompositeDomain) else [domain]
        if isinstance(domain, CompositeDomain) and len(positions) == 1:
            slots += (
                Slot(positions[0], part, f"{rows.names[positions[0]]}_{part.name}", domain, n)
                for n, part in enumerate(parts)
            )
        elif len(positions) == len(parts):
            slots += (
                Slot(position, part, rows.names[position]) for position, part in zip(positions, parts, strict=True)
            )
        else:
            raise RequestError(f"{name} has {len(parts)} parts and gets {len(positions)} columns; give one for each.")
        if isinstance(domain, CompositeDomain):
            groups.append(Together(domain.rules, {part: first + n for n, part in enumerate(domain.domains)}))
        else:
            loose.append(first)

    wanted = {name.casefold(): alias for name, alias in aliases.items()}
    if unused := wanted.keys() - {slot.alias.casefold() for slot in slots}:
        raise RequestError(f"aliases names {min(unused)!r}; choose from {', '.join(slot.alias for slot in slots)}.")
    slots = [slot._replace(alias=wanted.get(slot.alias.casefold(), slot.alias)) for slot in slots]
    return slots, [*groups, *_implied(knowledge, slots, loose)]


def _implied(knowledge: Knowledge, slots: Sequence[Slot], loose: Sequence[int]) -> list[Together]:
    """As in DQS, a composite's rules also hold among columns that are mapped to its domains one by one."""
    numbers = {slots[number].domain.name.casefold(): number for number in loose}
    counts, groups = Counter(slots[number].domain.name.casefold() for number in loose), []
    for composite in knowledge.composites:
        rules = [rule for rule in composite.rules if all(counts[name.casefold()] for name in (*rule.when, *rule.then))]
        named = {name for rule in rules for name in (*rule.when, *rule.then)}
        if twice := sorted(name for name in named if counts[name.casefold()] > 1):
            raise RequestError(
                f"Several columns have the domain {twice[0]}, so the rules of {composite.name} could mean either;"
                f" map each set of columns to {composite.name} as a tuple."
            )
        groups.append(Together(rules, {name: numbers[name.casefold()] for name in named}))
    return groups


def is_written(rows: Rows, slot: Slot) -> bool:
    """20240131 is a date as someone wrote it, although it is an integer."""
    kind = rows.kind(slot.position)
    return slot.domain.type == "string" or kind is Kind.TEXT or (kind is Kind.INTEGER and slot.domain.type == "date")
