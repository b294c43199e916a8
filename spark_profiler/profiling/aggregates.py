"""The base of the mergeable aggregates that an analyzer can add to a column's state."""

from abc import abstractmethod
from typing import ClassVar, Self

from spark_profiler.model.abstract import AbstractStruct
from spark_profiler.model.columns import ColumnType
from spark_profiler.profiling.counts import ValueCounts


class Aggregate(AbstractStruct, frozen=True):
    """A small summary of a column's values, which is kept when the values themselves are too many to keep.

    The aggregate of two parts must equal the merge of their aggregates, in any order. Its fields are stored, so give
    a default to any field that is added later. They may be what MessagePack holds, or numpy and Arrow arrays.
    """

    name: ClassVar[str]
    """Its key in a stored state, which must never change."""

    @classmethod
    @abstractmethod
    def of(cls, values: ValueCounts, column: ColumnType) -> Self:
        """Summarise some values, which are not NULL. A text may occur more than once, each time with a count."""

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """Return the aggregate of the values of both."""
