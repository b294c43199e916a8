"""`sp.sample_rows` and `sp.sample_percent`."""

import logging
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, Unpack

from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.samples import Sampling
from spark_profiler.sources.opening import SourceLike, opened_rows
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Sample(tuple["DataFrame", "DataFrame"]):
    """The pair of `selected` and `unselected` rows, and the `seed` that draws them again."""

    selected: "DataFrame"
    unselected: "DataFrame"
    seed: int

    def __new__(cls, selected: "DataFrame", unselected: "DataFrame", seed: int) -> Self:
        sample = super().__new__(cls, (selected, unselected))
        sample.selected, sample.unselected, sample.seed = selected, unselected, seed
        return sample


@takes_scratch
def sample_rows(
    source: SourceLike,
    n: int,
    seed: int | None = None,
    *,
    strata: Sequence[str] = (),
    per_stratum: bool = False,
    key: Sequence[str] = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Sample:
    """Exactly `n` rows, or all if there are fewer. Every row has the same chance.

    Args:
        seed: The same seed gives the same rows under any partitioning. Without one, the one drawn is logged.
        strata: Columns whose values each get their share of the sample.
        per_stratum: Take `n` rows of each stratum instead.
        key: Draw `n` values of these columns, each with all its rows.
    """
    return _sample(
        source, options, Sampling(n, None, _seed(seed), strata or (), key or (), per_stratum), timeout, progress
    )


@takes_scratch
def sample_percent(
    source: SourceLike,
    percent: float,
    seed: int | None = None,
    *,
    strata: Sequence[str] = (),
    key: Sequence[str] = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Sample:
    """Each row with a chance of `percent` in 100, so that the count varies. With strata it does not.

    With a `key`, all tables that are sampled with one seed get the same values of it, and so still join.
    """
    return _sample(source, options, Sampling(None, percent, _seed(seed), strata or (), key or ()), timeout, progress)


def drawn_seed() -> int:
    return secrets.randbelow(2**31)


def _seed(seed: int | None) -> int:
    if seed is None:
        seed = drawn_seed()
        logging.getLogger("spark_profiler").warning("Drew the seed %d; pass it to get this sample again.", seed)
    return seed


def _sample(
    source: SourceLike, options: ReadArguments, sampling: Sampling, timeout: float | None, progress: Progress | None
) -> Sample:
    with opened_rows([(source, options)], timeout, progress) as (tables, control):
        from spark_profiler.sources.rows import Rows
        from spark_profiler.transforms.sampling.runner import sample

        return Sample(*sample(Rows(tables[0]), sampling, control), sampling.seed)
