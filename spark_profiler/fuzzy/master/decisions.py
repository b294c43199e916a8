"""What follows from a set of decisions. Rows that a chain of `same` joins are one *entity*.

A chain may lead through keys that are no longer in the table, since what was true of their rows stays true.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable

from scipy.cluster.hierarchy import DisjointSet

from spark_profiler.model.decisions import Decision


class Decisions:
    """`entities` has a number for each key. `apart` has a decision for each two entities that must not be joined."""

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self.all = sorted({min(decision, decision.reversed()) for decision in decisions})
        self._links: dict[str, list[Decision]] = defaultdict(list)
        for decision in self.all:
            if decision.same:
                self._links[decision.left].append(decision)
                self._links[decision.right].append(decision.reversed())
        self.entities: dict[str, int] = {}
        for number, key in enumerate(sorted({key for one in self.all for key in (one.left, one.right)})):
            if key not in self.entities:
                self.entities |= dict.fromkeys(self._reached_from(key), number)
        self.apart = {self._entities_of(one.left, one.right): one for one in self.all if not one.same}

    def __len__(self) -> int:
        return len(self.all)

    def contradictions(self) -> list[Decision]:
        """Return the decisions that part two rows of one entity."""
        return [one for one in self.all if not one.same and self.entities[one.left] == self.entities[one.right]]

    def chain(self, left: str, right: str) -> list[Decision]:
        """Return decisions that lead from one key to the other and settle them. It is empty if there are none."""
        if left not in self.entities or right not in self.entities:
            return []
        if self.entities[left] == self.entities[right]:
            return self._shortest_chain(left, right)
        if Decision(min(left, right), max(left, right), same=False) in self.all:
            return [Decision(left, right, same=False)]
        if not (parting := self.apart.get(self._entities_of(left, right))):
            return []
        if self.entities[parting.left] != self.entities[left]:
            parting = parting.reversed()
        return [*self._shortest_chain(left, parting.left), parting, *self._shortest_chain(parting.right, right)]

    def by_row(self, present: Collection[str]) -> dict[str, list[Decision]]:
        """Return the decisions to store with each row that is `present`, from which all chains can be told again.

        A row gets those that name it. One that names no row goes to the first row of its entity, if that has any.
        """
        first_rows = {self.entities[key]: key for key in sorted(present, reverse=True)}
        stored: dict[str, list[Decision]] = {key: [] for key in present}
        for decision in self.all:
            holders = {key for key in (decision.left, decision.right) if key in stored}
            if not holders and self.entities[decision.left] in first_rows:
                holders = {first_rows[self.entities[decision.left]]}
            for key in holders:
                stored[key].append(decision)
        return stored

    def _entities_of(self, left: str, right: str) -> tuple[int, int]:
        one, other = self.entities[left], self.entities[right]
        return min(one, other), max(one, other)

    def _reached_from(self, start: str) -> dict[str, Decision | None]:
        """Search breadth first, and return each key of the entity with the link that reached it."""
        reached: dict[str, Decision | None] = {start: None}
        waiting = deque([start])
        while waiting:
            for link in self._links.get(waiting.popleft(), ()):
                if link.right not in reached:
                    reached[link.right] = link
                    waiting.append(link.right)
        return reached

    def _shortest_chain(self, start: str, end: str) -> list[Decision]:
        reached, chain = self._reached_from(start), []
        while link := reached[end]:
            chain.append(link)
            end = link.left
        return chain[::-1]


class DecidedGroups:
    """The groups that hold decided rows. Those that share an entity are one *cluster*, which is settled by itself."""

    def __init__(self, decisions: Decisions, groups_of_entities: Collection[tuple[int, bytes]]) -> None:
        sets, first_groups = DisjointSet(group for _, group in groups_of_entities), dict[int, bytes]()
        for entity, group in groups_of_entities:
            sets.merge(first_groups.setdefault(entity, group), group)
        self._clusters = {group: number for number, some in enumerate(sets.subsets()) for group in some}
        clusters = {entity: self._clusters[group] for entity, group in first_groups.items()}
        apart = [(one, other) for one, other in decisions.apart if one in clusters and other in clusters]
        self._parted = {frozenset((clusters[one], clusters[other])) for one, other in apart}

        self.conflicts = [(one, other) for one, other in apart if clusters[one] == clusters[other]]
        """The entities that must be apart, and that the groups would join."""

        changing = {number for number, size in Counter(self._clusters.values()).items() if size > 1}
        changing |= {clusters[one] for one, _ in self.conflicts}
        self.to_settle = {group: cluster for group, cluster in self._clusters.items() if cluster in changing}
        """The cluster of each group that the decisions change."""

    def are_decided(self, one_group: bytes, other_group: bytes) -> bool:
        """Whether decisions join two groups, or say of some of their rows that they are not the same."""
        one, other = self._clusters.get(one_group), self._clusters.get(other_group)
        return one is not None and other is not None and (one == other or frozenset((one, other)) in self._parted)
