"""What a history keeps of one attempt at a check, and its stored form.

Each check reads all the attempts before it, so the form is made for that: the figures are unpacked only when they are
used, and attempts with the same list of figures share one copy of it.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from spark_profiler.model.masks import mentions
from spark_profiler.model.usual import Band, Figure
from spark_profiler.model.values import MASK
from spark_profiler.model.verdicts import Status

_DOUBLE = np.dtype("<f8")


class RuleResult(Struct, frozen=True, array_like=True):
    """How one rule ended, and which of the figures that it watched were `unusual`."""

    name: str
    status: Status
    unusual: tuple[Figure, ...] = ()


class PackedFigures(Struct, frozen=True, array_like=True):
    """Some figures as compressed MessagePack, and for each of them one number or more, as doubles."""

    names: bytes
    numbers: bytes

    @classmethod
    def of(cls, numbers: Mapping[Figure, float] | Mapping[Figure, Band]) -> Self:
        names = zlib.compress(msgspec.msgpack.encode(list(numbers)))
        return cls(names, np.array(list(numbers.values()), _DOUBLE).tobytes())

    def as_values(self) -> dict[Figure, float]:
        return dict(zip(_positions_of(self.names), np.frombuffer(self.numbers, _DOUBLE).tolist(), strict=True))


class _Bands(Mapping[Figure, Band]):
    """Few bands are ever looked up, and making them all took longer than reading them."""

    def __init__(self, packed: PackedFigures) -> None:
        self._positions, self._ends = _positions_of(packed.names), np.frombuffer(packed.numbers, _DOUBLE)

    def __getitem__(self, figure: Figure) -> Band:
        low = 2 * self._positions[figure]
        return Band(self._ends.item(low), self._ends.item(low + 1))

    def __iter__(self) -> Iterator[Figure]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One execution of a check. It is stored by its fields' names, so a new field needs only a default.

    Attributes:
        id: The `run_id` of its verdict, and of its row in the history.
        run_id: The `id` of its run's first attempt.
        time: The run's place in the history. Its zone is in `utc_offset`, in seconds.
        made_at: When it was really made.
        key: What the caller identified the run by, if by anything.
        data: A digest that identifies the checked rows, if one was made.
        can_recur: Another load may well have the same `data`.
        profile_id: The `id` of the attempt whose row holds the profile. It is empty if there is none.
        mask: The mask that later runs keep.
        last_update: The sequence number of the table's last update, whose mask it has taken into account.
        job: The job that made it, if the name in the history is only that of the job's step.
    """

    id: str
    run_id: str
    time: datetime
    utc_offset: int = 0
    made_at: datetime
    key: str = ""
    data: str = ""
    can_recur: bool = False
    packed_figures: PackedFigures
    packed_bands: PackedFigures
    results: tuple[RuleResult, ...] = ()
    accepted: frozenset[Figure] = frozenset()
    profile_id: str = ""
    mask: tuple[str, ...] = ()
    last_update: int = -1
    job: str = ""

    @property
    def at(self) -> datetime:
        return self.time.astimezone(timezone(timedelta(seconds=self.utc_offset)))

    @property
    def figures(self) -> dict[Figure, float]:
        return self.packed_figures.as_values()

    @property
    def bands(self) -> Mapping[Figure, Band]:
        return _Bands(self.packed_bands)

    @property
    def passed(self) -> bool:
        """The verdict as it was, before anything was accepted."""
        return all(result.status != "failed" for result in self.results)

    @property
    def unusual(self) -> frozenset[Figure]:
        return frozenset(figure for result in self.results for figure in result.unusual)

    def without_values_of(self, masked: Collection[str]) -> Self:
        """The attempt without the figures and the filters that may hold a value of these columns."""
        named = {*self.figures, *self.bands, *self.unusual, *self.accepted}
        hidden = {figure for figure in named if _is_hidden(figure, masked)}
        results = (replace(one, unusual=tuple(f for f in one.unusual if f not in hidden)) for one in self.results)
        return replace(
            self,
            packed_figures=PackedFigures.of({f: value for f, value in self.figures.items() if f not in hidden}),
            packed_bands=PackedFigures.of({f: band for f, band in self.bands.items() if f not in hidden}),
            results=tuple(results),
            accepted=self.accepted - hidden,
        )

    def without_names_that_mention(self, masked: Collection[str]) -> Self:
        """The default name of a rule that was checked before a mask may quote its SQL, and so a value."""
        results = (
            replace(one, name=f"{MASK} {number}") if _may_quote(one.name, masked) else one
            for number, one in enumerate(self.results, 1)
        )
        return replace(self, results=tuple(results))


def serialise(attempt: Attempt) -> bytes:
    """The compression comes with a checksum, so that a damaged figure cannot pass for a real one."""
    return zlib.compress(msgspec.msgpack.encode(attempt))


def deserialise(stored: bytes | None) -> Attempt | None:
    """Return None if it is damaged."""
    try:
        return _DECODER.decode(zlib.decompress(stored or b""))
    except (zlib.error, msgspec.MsgspecError):
        return None


def _is_hidden(figure: Figure, masked: Collection[str]) -> bool:
    return (figure.shows_data and figure.column in masked) or (bool(figure.where) and mentions(figure.where, masked))


def _may_quote(name: str, masked: Collection[str]) -> bool:
    return any(column.casefold() in name.casefold() for column in masked)


@lru_cache(maxsize=16)
def _positions_of(names: bytes) -> dict[Figure, int]:
    figures = msgspec.msgpack.decode(zlib.decompress(names), type=list[Figure])
    return {figure: position for position, figure in enumerate(figures)}


_DECODER = msgspec.msgpack.Decoder(Attempt)
