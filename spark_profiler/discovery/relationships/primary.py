"""Each table's likely primary key, and its other unique columns."""

from spark_profiler.discovery.covers import search_covers
from spark_profiler.discovery.levels import search_levels
from spark_profiler.discovery.masks import column_set, members
from spark_profiler.discovery.ranking import key_cost
from spark_profiler.discovery.relationships.fields import Member
from spark_profiler.discovery.spaces import Space, Step
from spark_profiler.discovery.tables import Exchange

_SLIGHTLY_BROKEN = 0.95
_CONVINCING = 3.0  # a key of one column that costs less leaves no reason to scan for composite ones
_MOST_PARTS, _SIZES = 16, (3, 5)


def find_primary_key(member: Member, exchange: Exchange, step: Step) -> None:
    table, fields = member.table, [field for field in member.fields if not field.is_spare]
    if not fields:
        return
    traits = [field.traits for field in member.fields]

    def report(text: str) -> None:
        step(f"Keys of {member.name}. {text}")

    # Prose is often unique by chance, and dear to verify. It is a key only if it comes first, or nothing else is.
    plain = [field for field in fields if not field.traits.is_prose or field is fields[0]]
    singles = search_levels(
        table, exchange, Space(column_set(f.number for f in plain), 1), _SLIGHTLY_BROKEN, False, report
    )
    member.unique = [member.fields[next(members(columns))] for (columns, _), errors in singles.items() if not errors]
    errors = {
        columns: count
        for (columns, _), count in singles.items()
        if not count or columns == 1 << fields[0].number or traits[next(members(columns))].name.is_identifier
    }
    if min((key_cost(traits, *key) for key in errors.items()), default=_CONVINCING) >= _CONVINCING or any(
        errors.values()
    ):
        parts = sorted((f for f in plain if f.rows == table.rows), key=lambda field: field.traits.cost)[:_MOST_PARTS]
        spaces = [Space(column_set(field.number for field in parts), size) for size in _SIZES]
        spaces.append(Space(column_set(field.number for field in fields if field not in plain), 1))
        for space in spaces:
            if space.free and (space is spaces[0] or not errors):
                errors |= {columns: 0 for columns, _ in search_covers(table, exchange, space, report)}
    if errors:
        best = min(errors, key=lambda columns: (key_cost(traits, columns, errors[columns]), columns))
        member.primary_key, member.errors = tuple(member.fields[number] for number in members(best)), errors[best]
