"""A uniform sample of bounded size, drawn in the same pass that counts the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spark_profiler.discovery.chunks import Chunk, concatenate, decoded
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.shuffle_blocks import pack, unpack

_SEED = 20080806


@dataclass(frozen=True)
class Sample:
    """Some of `rows` rows, which have `size` bytes and these `domains`. Each has a random priority between 0 and 1."""

    rows: int
    size: float
    domains: list[Domain]
    arrays: list[pa.Array]
    priorities: NDArray[np.float64]

    def below(self, fraction: float) -> "Sample":
        if self.priorities.max(initial=0) < fraction:
            return self
        kept = np.flatnonzero(self.priorities < fraction)
        return replace(self, arrays=[values.take(kept) for values in self.arrays], priorities=self.priorities[kept])

    def __reduce__(self) -> tuple[object, ...]:
        """It travels packed, which takes less than half the bytes."""
        if not len(self.priorities):
            return Sample, (self.rows, self.size, self.domains, self.arrays, self.priorities)
        block = pack(0, self.arrays, np.zeros(len(self.priorities), np.int64))
        return _unpacked, (self.rows, self.size, self.domains, block, self.priorities)

    def in_random_order(self) -> Chunk:
        return Chunk.of(self.arrays).take(np.argsort(self.priorities))


class Sampler(NamedTuple):
    """Keeps the rows whose priority is below the fraction that its limits allow.

    That fraction only falls as rows are added, so the samples of some parts hold the sample of their whole.
    """

    most_rows: int
    most_bytes: float

    def of_chunks(self, chunks: Iterable[Chunk], task: int) -> Iterator[Sample]:
        random = np.random.default_rng([_SEED, task])
        for chunk in chunks:
            size = chunk.rows * sum(map(chunk.width, chunk.arrays))
            arrays = list(chunk.arrays.values())
            yield Sample(chunk.rows, size, list(map(Domain.of, arrays)), arrays, random.random(chunk.rows))

    def merge(self, samples: Iterator[Sample]) -> Sample:
        rows, size, domains = 0, 0.0, list[Domain]()
        fraction, parts, held = 1.0, list[Sample](), 0
        for sample in samples:
            rows, size = rows + sample.rows, size + sample.size
            domains = list(map(Domain.merge, domains, sample.domains)) if domains else sample.domains
            fraction = min(self.most_rows / max(rows, 1), self.most_bytes / max(size, 1))
            parts.append(sample.below(fraction))
            held += len(parts[-1].priorities)
            if held > 2 * fraction * rows:  # To thin all parts after each new one would copy them too often.
                parts = [_join(parts, fraction)]
                held = len(parts[0].priorities)
        return replace(_join(parts, fraction), rows=rows, size=size, domains=domains)


def _unpacked(
    rows: int, size: float, domains: list[Domain], block: pa.RecordBatch, priorities: NDArray[np.float64]
) -> Sample:
    return Sample(rows, size, domains, unpack(block), priorities)


def _join(parts: list[Sample], fraction: float) -> Sample:
    parts = [part.below(fraction) for part in parts]
    priorities = np.concatenate([part.priorities for part in parts])
    return replace(
        parts[0], arrays=concatenate([list(map(decoded, part.arrays)) for part in parts]), priorities=priorities
    )
