"""The figures that a history keeps of each check, and the bands that were expected of them."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct


class Figure(NamedTuple):
    """One series of numbers, such as the mean of a column. `where` is the filter of the rule that measured it."""

    name: str
    column: str = ""
    where: str = ""


class PastRun(Struct, frozen=True, kw_only=True):
    """An earlier check of the same table. `at` has its time zone, and gives the day of the week.

    `unusual` are the figures that were outside their bands. Those in `accepted` start a new level with this run.
    """

    at: datetime
    figures: Mapping[Figure, float]
    passed: bool = True
    unusual: frozenset[Figure] = frozenset()
    accepted: frozenset[Figure] = frozenset()


class Watched(Struct, frozen=True, kw_only=True):
    """A figure of this run, and the band that its history gave it. While it is being learnt, it has no band."""

    figure: Figure
    value: float | None
    low: float | None = None
    high: float | None = None
    is_usual: bool = True
