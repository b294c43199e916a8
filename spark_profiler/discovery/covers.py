"""The minimal candidates that hold exactly, found from pairs of rows that refute others.

A determinant holds if it tells apart every pair of rows that differ in the dependent. The least sets that
tell apart the pairs seen so far are the only ones worth checking, and each that fails supplies new pairs. This
is the loop of HyFD (Papenbrock and Naumann, 2016), run first on the sample and then on all rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from spark_profiler.discovery.column_sets import ColumnSet, column_set, holders, members
from spark_profiler.discovery.partitions import KEY, Candidate, Candidates, agree_sets, partitions_of, violating_pairs
from spark_profiler.discovery.spaces import Space, Step, refuse_many
from spark_profiler.discovery.tables import Exchange, Table
from spark_profiler.discovery.verification import Counterexample, Widening, each_candidate, measure

_SOME_PAIRS, _BATCH = 16, 50_000
# Most candidates that survive a sample hold, so at first few extra columns travel for the sake of counterexamples.
_FIRST_WIDENING, _LATER_WIDENING = 3, 20
_MORE_KEYS = 16  # After a failure, so many times more keys are tried at once, since each try is a scan.
_PRUNE_FROM = 4  # In shallower searches, dropping redundant pairs costs more than it saves.


def search_covers(table: Table, exchange: Exchange, space: Space, step: Step) -> list[Candidate]:
    search = _Search(table, exchange, space, step)
    while unverified := search.unverified(covers := search.on_sample()):
        search.verify(unverified)
    return covers


def cheapest_key(
    table: Table, exchange: Exchange, space: Space, step: Step, cost: Callable[[ColumnSet], float]
) -> ColumnSet | None:
    """The key of the least cost, which must grow with each column.

    Every key holds one of the sets that nothing refutes, so if the cheapest of those is a key, none is cheaper.
    """
    search, count = _Search(table, exchange, space, step), 1
    while True:
        cheapest = sorted(search.on_sample(), key=lambda key: (cost(key[0]), key))
        if not search.unverified(cheapest[:1]):
            return cheapest[0][0] if cheapest else None
        search.verify(search.unverified(cheapest[:count]))
        count *= _MORE_KEYS


class _Search:
    def __init__(self, table: Table, exchange: Exchange, space: Space, step: Step) -> None:
        self._table, self._exchange, self._space, self._step = table, exchange, space, step
        self.columns = space.free | column_set(dependent for dependent in space.dependents if dependent != KEY)
        self.width = max(table.sample.arrays) + 1
        self._counterexamples: set[Counterexample] = set() if space.from_empty else {Counterexample(0, self.columns)}
        self._passed: set[Candidate] = set()
        self._covers: dict[int, list[ColumnSet]] = {}
        self._open = set(space.dependents)
        self._level = 0
        self._proven: set[Candidate] = set()
        self._exhausted: dict[int, list[ColumnSet]] = defaultdict(list)
        self._is_first_scan = True

    def unverified(self, candidates: Iterable[Candidate]) -> Candidates:
        """Those of the unrefuted candidates that are not yet known to hold on all rows."""
        if self._table.is_whole:
            return {}
        # Whatever broke a superset of an exhausted candidate would be among the counterexamples.
        extends_exhausted = {d: _extends_any(self._exhausted[d], self.width) for d in self._space.dependents}
        unverified = defaultdict(list)
        for determinant, dependent in candidates:
            if (determinant, dependent) not in self._proven and not extends_exhausted[dependent](determinant):
                unverified[determinant].append(dependent)
        return unverified

    def verify(self, candidates: Candidates) -> None:
        """Try the candidates on all rows."""
        sizes = sorted({determinant.bit_count() for determinant in candidates})
        levels = f"Level {sizes[0]}" if len(sizes) == 1 else f"Levels {sizes[0]} to {sizes[-1]}"
        self._step(f"{levels}: verifying {sum(map(len, candidates.values())):,} candidates")
        factor = _FIRST_WIDENING if self._is_first_scan else _LATER_WIDENING
        widening = Widening(self.columns, self._space.most, factor, may_hash=self._is_first_scan)
        measured = measure(self._table, self._exchange, candidates, widening)
        failed = [candidate for candidate in each_candidate(candidates) if measured.errors[candidate]]
        self._proven.update(candidate for candidate in each_candidate(candidates) if not measured.errors[candidate])
        for determinant, dependent in measured.exhausted.intersection(failed):
            self._exhausted[dependent].append(determinant)
        self._learn(measured.counterexamples, failed)
        self._is_first_scan = False

    def _learn(self, counterexamples: Iterable[Counterexample], failed: Sequence[Candidate]) -> None:
        self._counterexamples.update(counterexamples)
        # Counterexamples may have been cut, so each failure also stands as its own.
        self._counterexamples.update(Counterexample(columns, 0 if d == KEY else 1 << d) for columns, d in failed)
        self._open.update(dependent for _, dependent in failed)
        self._passed.difference_update(failed)

    def on_sample(self) -> list[Candidate]:
        """The minimal candidates that neither the sample nor a counterexample refutes.

        Each round allows one more column, so that counterexamples gather before there are many sets to try.
        """
        while self._open:
            waiting = sorted(self._open, reverse=True)
            while waiting:
                self._check(self._propose(waiting))
                refuse_many(len(self._passed))
            self._level = min(self._level + 1, self._space.most)
        return [(determinant, dependent) for dependent, covers in self._covers.items() for determinant in covers]

    def _report(self) -> None:
        self._step(f"Level {self._level}")

    def _propose(self, waiting: list[int]) -> Candidates:
        """A batch of candidates to check. The dependents that it completes leave `waiting`."""
        counterexamples = sorted(self._counterexamples, key=lambda counterexample: -counterexample.agree.bit_count())
        edges = [self._space.free & ~counterexample.agree for counterexample in counterexamples]
        hits, differing = holders(edges, self.width), holders([c.differ for c in counterexamples], self.width)
        unchecked = defaultdict(list)
        # Batches grow, because each starts from the beginning.
        room = max(_BATCH, len(counterexamples), len(self._passed))
        while waiting and room > 0:
            dependent = waiting[-1]
            free = self._space.free & ~(0 if dependent == KEY else 1 << dependent)
            wanted = (1 << len(edges)) - 1 if dependent == KEY else differing[dependent]
            hitting = _HittingSets(edges, hits, wanted, free, self._report)
            if self._level >= _PRUNE_FROM:
                hitting = hitting.without_supersets()
            self._covers[dependent] = covers = []
            for determinant in hitting.minimal(self._level):
                covers.append(determinant)
                if (determinant, dependent) not in self._passed:
                    unchecked[determinant].append(dependent)
                    if not (room := room - 1):
                        return unchecked
            waiting.pop()
            if not hitting.was_cut or self._level == self._space.most:
                self._open.discard(dependent)
        return unchecked

    def _check(self, candidates: Candidates) -> None:
        sample, pairs = self._table.sample, []
        for determinant, groups in partitions_of(sample, candidates, self._table.order):
            self._report()
            found = None
            for dependent in candidates[determinant]:
                # Pairs that refute one dependent mostly refute the others too.
                if not (found and found.differ_in(sample, dependent)):
                    if not len((new := violating_pairs(sample, groups, dependent, _SOME_PAIRS)).left):
                        self._passed.add((determinant, dependent))
                        continue
                    pairs.append(found := new)
                self._open.add(dependent)
        for agree in agree_sets(sample, pairs):
            self._counterexamples.add(Counterexample(agree, self.columns & ~agree))


def _extends_any(sets: Sequence[ColumnSet], width: int) -> Callable[[ColumnSet], bool]:
    holding = {column: bits for column, bits in enumerate(holders(sets, width)) if bits}

    def extends(columns: ColumnSet) -> bool:
        inside = (1 << len(sets)) - 1
        for column, bits in holding.items():
            if not columns >> column & 1:
                inside &= ~bits
        return bool(inside)

    return extends


class _HittingSets:
    """Minimal sets of `free` columns that meet every `wanted` edge.

    This is the MMCS algorithm (Murakami and Uno, 2014). `check` is called often, and may raise.
    `edges` are sorted by size. `wanted`, and each column's `hits`, are bits for positions among them.
    """

    def __init__(
        self, edges: list[ColumnSet], hits: list[int], wanted: int, free: ColumnSet, check: Callable[[], None]
    ) -> None:
        self._edges, self._hits, self._wanted, self._free, self._check = edges, hits, wanted, free, check
        self.was_cut = False

    def without_supersets(self) -> "_HittingSets":
        """Without the edges that hold another: what meets the smaller meets them too."""
        edges, left = [], self._wanted
        while left:
            edges.append(self._edges[_lowest(left)] & self._free)
            supersets = left
            for column in members(edges[-1]):
                supersets &= self._hits[column]
            left ^= supersets
        return _HittingSets(edges, holders(edges, len(self._hits)), (1 << len(edges)) - 1, self._free, self._check)

    def minimal(self, most: int) -> Iterator[ColumnSet]:
        """Those of at most `most` columns. Afterwards `was_cut` says whether there may be larger ones."""
        edges, hits = self._edges, self._hits

        def extend(chosen: ColumnSet, allowed: ColumnSet, missed: int, critical: list[int]) -> Iterator[ColumnSet]:
            """`critical` has, for each chosen column, the edges that only it meets."""
            branches = edges[_lowest(missed)] & allowed
            is_last = len(critical) + 1 == most
            self._check()
            allowed &= ~branches
            while branches:
                bit = branches & -branches
                branches ^= bit
                hit = hits[bit.bit_length() - 1]
                still_missed = missed & ~hit
                if still_missed and is_last:
                    self.was_cut = True
                    branches &= edges[_lowest(still_missed)]
                    continue
                remaining = [alone & ~hit for alone in critical]
                if all(remaining):
                    if still_missed:
                        yield from extend(chosen | bit, allowed, still_missed, [*remaining, missed & hit])
                    else:
                        yield chosen | bit
                allowed |= bit

        if not self._wanted:
            yield 0
        elif most:
            yield from extend(0, self._free, self._wanted, [])
        else:
            self.was_cut = True


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
