"""The findings that a report can lead to. A page names one by its number, and so cannot ask for anything else."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from spark_profiler.reports.html.blocks import Cell, Drill


class Drills:
    def __init__(self) -> None:
        self._firsts: list[int] = []
        self._lists: list[Sequence[object]] = []
        self._paths: list[str] = []
        self.count = 0

    def each(self, findings: Sequence[object], path: str) -> Drill:
        """The lines of a list, which get consecutive numbers. `path` is the list as Python."""
        self._firsts.append(self.count)
        self._lists.append(findings)
        self._paths.append(path)
        self.count += len(findings)
        return Drill(self._firsts[-1], path)

    def one(self, finding: object, path: str) -> Drill:
        return self.each([finding], path)

    def count_cell(self, count: int | None, finding: object, path: str) -> Cell | int:
        """A count that leads to its rows. None is a count that is not known."""
        if count == 0:
            return 0
        return Cell("show rows" if count is None else f"{count:,}", sort=count, drill=self.one(finding, path))

    def name_of(self, number: int) -> str:
        """A few words that tell a finding from the others, such as `zip-nulls`."""
        index = bisect_right(self._firsts, number) - 1
        words = re.findall(r"\w+", self._paths[index].removeprefix("profile"))
        if len(self._lists[index]) > 1:
            words.append(str(number - self._firsts[index]))
        return "-".join(words)

    def __getitem__(self, number: int) -> object:
        if not 0 <= number < self.count:
            raise IndexError(number)
        index = bisect_right(self._firsts, number) - 1
        return self._lists[index][number - self._firsts[index]]
