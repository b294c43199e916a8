"""Minimal hitting sets, by the MMCS algorithm (Murakami and Uno, 2014)."""

from collections.abc import Callable, Iterator

from spark_profiler.discovery.column_sets import ColumnSet, holders, members


class HittingSets:
    """Minimal sets of `free` columns that meet every `wanted` edge. `check` is called often, and may raise.

    `edges` are sorted by size. `wanted`, and each column's `hits`, are bits for positions among them.
    """

    def __init__(
        self, edges: list[ColumnSet], hits: list[int], wanted: int, free: ColumnSet, check: Callable[[], None]
    ) -> None:
        self._edges, self._hits, self._wanted, self._free, self._check = edges, hits, wanted, free, check
        self.was_cut = False

    def pruned(self) -> "HittingSets":
        """Without the edges that hold another: what meets the smaller meets them too."""
        edges, left = [], self._wanted
        while left:
            edges.append(self._edges[_lowest(left)] & self._free)
            supersets = left
            for column in members(edges[-1]):
                supersets &= self._hits[column]
            left ^= supersets
        return HittingSets(edges, holders(edges, len(self._hits)), (1 << len(edges)) - 1, self._free, self._check)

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
