"""A lake's tables, and the columns of each that could take part in a key."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from spark_profiler.discovery.blocks import Block, is_text
from spark_profiler.discovery.levels import RISK, most_errors
from spark_profiler.discovery.operands import Operands
from spark_profiler.discovery.ranking import Traits
from spark_profiler.discovery.spaces import allowed_errors
from spark_profiler.discovery.tables import Table
from spark_profiler.engine.arrays import Counts
from spark_profiler.model.columns import ColumnType, Kind
from spark_profiler.model.searches import Search

MOST_PAIRS = 2_000_000
_GLANCE_ROWS = 2000


@dataclass(eq=False)
class Member:
    """A table of the lake. The search for keys fills in the last three; `unique` allows NULLs and a few repeats."""

    position: int
    name: str
    table: Table
    operands: Operands
    fields: list["Field"] = field(default_factory=list)
    primary_key: tuple["Field", ...] = ()
    key_errors: int = 0
    unique: list["Field"] = field(default_factory=list)


@dataclass(eq=False)
class Field:
    """`rows` counts the values that are not NULL. They, or their lengths if text, run from `low` to `high`.

    Whole numbers are compared as integers, whatever type holds them. A column with other values among its
    integers makes two fields: all its values as text, and the integers alone, whose `text` is that first field.
    """

    member: Member = field(repr=False)
    number: int
    traits: Traits
    rows: int
    low: int
    high: int
    text: "Field | None" = None

    @property
    def strays(self) -> int:
        """The column's values that are no integers, and so are not in this field."""
        return self.text.rows - self.rows if self.text else 0

    @property
    def name(self) -> str:
        return self.member.operands.column(self.number).name

    @property
    def form(self) -> ColumnType:
        return self.member.operands.all[self.number].form

    @property
    def is_integer(self) -> bool:
        return self.form.kind is Kind.INTEGER

    @property
    def is_code(self) -> bool:
        return self.form.kind is Kind.TEXT and not self.traits.is_prose

    def may_lie_in(self, other: "Field", search: Search) -> bool:
        """False if, on some of the rows, too many values are out of the other's range or known not to be in it."""
        allowed = allowed_errors(self.rows + self.strays, search.strength) - self.strays
        if self.form != other.form or self is other or (self.text and other.text) or allowed < 0:
            return False
        sizes, hashes = self._glance
        is_missing = (sizes < other.low) | (sizes > other.high)
        if other.member.table.is_whole:
            known = other._all_hashes
            is_missing |= known[np.searchsorted(known, hashes) % len(known)] != hashes
        risk = 0 if search.exact else RISK / MOST_PAIRS
        return int(is_missing.sum()) <= most_errors(len(sizes), self.rows, allowed, risk)

    @cached_property
    def divisor(self) -> int:
        """The greatest that divides the sampled integers."""
        return max(int(np.gcd.reduce(self._glance[0])), 1)

    @cached_property
    def _glance(self) -> tuple[Counts, Counts]:
        """Some values, or the lengths of texts; and their hashes."""
        values = self.member.table.sample.arrays[self.number].drop_null()[:_GLANCE_ROWS]
        sizes = pc.binary_length(values) if is_text(values) else values
        return sizes.to_numpy(), Block.of([values]).hashes(0).view(np.int64)

    @cached_property
    def _all_hashes(self) -> Counts:
        return np.unique(self.member.table.sample.hashes(self.number).view(np.int64))
