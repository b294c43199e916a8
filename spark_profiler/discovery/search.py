"""A search of one table for its minimal keys or dependencies."""

import warnings

from spark_profiler.discovery.column_sets import ColumnSet, column_set, members
from spark_profiler.discovery.covers import cheapest_key, search_covers
from spark_profiler.discovery.levels import search_levels
from spark_profiler.discovery.operands import Operands, is_comparable
from spark_profiler.discovery.partitions import KEY, Candidate
from spark_profiler.discovery.ranking import Traits, key_cost, rank_dependencies, traits_of
from spark_profiler.discovery.scans import Scanner
from spark_profiler.discovery.spaces import MOST_EXACT, Space
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import is_repeated, resolve_columns
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.model.searches import Dependency, FollowsFrom, Key, Search, SearchedTable, SearchRun
from spark_profiler.sources.source import Source


class TableSearch:
    """Making it checks the options and samples the table. Then ask for the kind of results that `search` names."""

    def __init__(self, run: Run, source: Source, search: Search) -> None:
        self._source, self._search, self._scanner = source, search, Scanner(run)
        self._operands = _choose_operands(source, search)
        self._space = _candidate_space(len(self._operands.all), search)
        self._table = self._scanner.open(source, self._operands.all, search.sample_rows)
        if not self._table.rows:
            warnings.warn(f"{source.info} has no rows, so nothing is reported of it.", ProfilerWarning, stacklevel=5)

    def find_keys(self) -> list[Key]:
        """The keys, with the likely primary key first."""
        errors, traits = self._find_minimal(), self._traits()
        ranked = sorted(errors, key=lambda key: (key_cost(traits, key[0], errors[key]), key))
        return [Key(self._names(key[0]), self._strength(errors[key])) for key in ranked]

    def find_likeliest_key(self) -> Key | None:
        """The first of `find_keys` at a strength of 1. It verifies only the keys that might be the first."""
        if not self._table.rows:
            return None
        traits, scanner = self._traits(), self._scanner
        key = cheapest_key(self._table, scanner.exchange, self._space, scanner.step, lambda k: key_cost(traits, k, 0))
        return None if key is None else Key(self._names(key), 1.0)

    def find_dependencies(self) -> dict[Dependency, FollowsFrom | None]:
        """The dependencies, with the most telling first."""
        errors, found = self._find_minimal(), {}
        for (determinant, dependent), reason in rank_dependencies(self._table, errors, self._scanner.step).items():
            strength = self._strength(errors[determinant, dependent])
            found[Dependency(self._names(determinant), self._operands.column(dependent).name, strength)] = reason
        return found

    def record(self) -> SearchRun:
        info = self._source.info
        searched = SearchedTable(str(info.table), info, self._table.rows, self._operands.types)
        return self._scanner.record(self._search, [searched])

    def _find_minimal(self) -> dict[Candidate, int]:
        """The minimal candidates that reach the strength, with their errors."""
        table, search, scanner = self._table, self._search, self._scanner
        if not table.rows:
            return {}
        if search.strength == 1:
            return dict.fromkeys(search_covers(table, scanner.exchange, self._space, scanner.step), 0)
        return search_levels(table, scanner.exchange, self._space, search.strength, search.exact, scanner.step)

    def _traits(self) -> list[Traits]:
        return traits_of(self._table, self._operands, self._source.info.table.name)

    def _strength(self, errors: int) -> float:
        return (self._table.rows - errors) / self._table.rows

    def _names(self, columns: ColumnSet) -> tuple[str, ...]:
        return tuple(self._operands.column(number).name for number in members(columns))


def _candidate_space(width: int, search: Search) -> Space:
    """The candidates among so many columns. Too many are refused."""
    most, for_keys = min(search.max_size or width, width), search.kind == "keys"
    space = Space(column_set(range(width)), most, (KEY,) if for_keys else tuple(range(width)), from_empty=not for_keys)
    limit = MOST_EXACT if search.strength == 1 else space.most_measured
    if space.size > limit:
        fits = next(size for size in range(1, most + 1) if space._replace(most=size).size > limit) - 1
        advice = f"pass max_size={fits} (--max-size {fits}), or name fewer columns" if fits else "name fewer columns"
        space.refuse_above(limit, f"The search of {width:,} columns", advice)
    return space


def _choose_operands(source: Source, search: Search) -> Operands:
    columns = source.columns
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
