"""A search of one table for its minimal keys or dependencies."""

import warnings
from typing import NamedTuple

from spark_profiler.discovery.column_sets import ColumnSet, column_set, members
from spark_profiler.discovery.covers import search_covers
from spark_profiler.discovery.levels import search_levels
from spark_profiler.discovery.operands import Operands, is_comparable
from spark_profiler.discovery.partitions import KEY
from spark_profiler.discovery.ranking import key_cost, rank_dependencies, traits_of
from spark_profiler.discovery.scans import Scanner
from spark_profiler.discovery.spaces import MOST_EXACT, Space
from spark_profiler.discovery.tables import Table
from spark_profiler.discovery.verification import Candidate
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import is_repeated, resolve_columns
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Search, SearchedTable, SearchRun
from spark_profiler.sources.source import Source


class _Outcome(NamedTuple):
    table: Table
    operands: Operands
    errors: dict[Candidate, int]

    def names(self, columns: ColumnSet) -> tuple[str, ...]:
        return tuple(self.operands.column(number).name for number in members(columns))

    def strength(self, candidate: Candidate) -> float:
        return (self.table.rows - self.errors[candidate]) / self.table.rows

    def record(self, source: Source, search: Search, scanner: Scanner) -> SearchRun:
        return scanner.record(
            search, [SearchedTable(str(source.info.table), source.info, self.table.rows, self.operands.types)]
        )


def search_keys(source: Source, search: Search, scanner: Scanner) -> tuple[list[Key], SearchRun]:
    """The keys, with the likely primary key first."""
    found = _search(source, search, scanner, for_keys=True)
    traits = traits_of(found.table, found.operands, source.info.table.name)
    ranked = sorted(found.errors, key=lambda key: (key_cost(traits, key[0], found.errors[key]), key))
    keys = [Key(found.names(key[0]), found.strength(key)) for key in ranked]
    return keys, found.record(source, search, scanner)


def search_dependencies(
    source: Source, search: Search, scanner: Scanner
) -> tuple[dict[Dependency, FollowsFrom | None], SearchRun]:
    """The dependencies, with the most telling first."""
    found = _search(source, search, scanner, for_keys=False)
    ranked = rank_dependencies(found.table, found.errors, scanner.step)
    dependencies = {
        Dependency(found.names(c[0]), found.operands.column(c[1]).name, found.strength(c)): follows_from
        for c, follows_from in ranked.items()
    }
    return dependencies, found.record(source, search, scanner)


def _search(source: Source, search: Search, scanner: Scanner, for_keys: bool) -> _Outcome:
    operands = _operands(source, search)
    numbers = tuple(range(len(operands.all)))
    most = min(search.max_size or len(numbers), len(numbers))
    space = Space(column_set(numbers), most, (KEY,) if for_keys else numbers, from_empty=not for_keys)
    limit = MOST_EXACT if search.strength == 1 else space.most_measured
    if space.size > limit:
        fits = next(size for size in range(1, most + 1) if space._replace(most=size).size > limit) - 1
        advice = f"pass max_size={fits} (--max-size {fits}), or name fewer columns" if fits else "name fewer columns"
        space.refuse_above(limit, f"The search of {len(numbers):,} columns", advice)
    table = scanner.open(source, operands.all, search.sample_rows)
    if not table.rows:
        warnings.warn(f"{source.info} has no rows, so nothing is reported of it.", ProfilerWarning, stacklevel=5)
        return _Outcome(table, operands, {})
    if search.strength == 1:
        errors = dict.fromkeys(search_covers(table, scanner.exchange, space, scanner.step), 0)
    else:
        errors = search_levels(table, scanner.exchange, space, search.strength, search.exact, scanner.step)
    return _Outcome(table, operands, errors)


def _operands(source: Source, search: Search) -> Operands:
    columns = Columns(source.frame.schema).all
    if search.columns:
        positions = sorted(set(resolve_columns(columns, search.columns, str(source.info)).values()))
    else:  # A struct takes part through its fields.
        positions = [i for i, c in enumerate(columns) if c.type.name != "struct" and not is_repeated(c.path)]
    left_out = ", ".join(repr(columns[position].name) for position in positions if not is_comparable(columns[position]))
    operands = Operands(columns)
    for position in positions:
        if is_comparable(columns[position]):
            operands.add(position, search.ignore)
    reason = f"Arrays, maps, structs, intervals and variants are not compared ({left_out or 'there is nothing else'})"
    if not operands.all or (left_out and search.columns):
        raise RequestError(f"{reason}; name other columns of {source.info}.")
    if left_out:
        warnings.warn(f"{reason}, and were left out.", ProfilerWarning, stacklevel=6)
    return operands
