"""`sp.sample_rows` and `sp.sample_percent`."""

from collections.abc import Sequence
from typing import Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.operations.fields import listed
from spark_profiler.operations.sampling import SamplePercentOperation, SampleRowsOperation
from spark_profiler.results.rows import Sample
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.options import ReadArguments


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
    """Draw exactly `n` rows, or all if there are fewer. Every row has the same chance.

    Args:
        seed: The same seed gives the same rows under any partitioning. Without one, the one drawn is logged.
        strata: Columns whose values each get their share of the sample.
        per_stratum: Take `n` rows of each stratum instead.
        key: Draw `n` values of these columns, each with all its rows.
    """
    table = Input(source, options)
    operation = SampleRowsOperation(
        n, per_stratum, source=table, seed=seed, strata=listed(strata), key=listed(key), timeout=timeout
    )
    return operation.perform(progress, scratch)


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
    """Draw each row with a chance of `percent` in 100, so that the count varies. With strata it does not.

    With a `key`, all tables that are sampled with one seed get the same values of it, and so still join.
    """
    table = Input(source, options)
    operation = SamplePercentOperation(
        percent, source=table, seed=seed, strata=listed(strata), key=listed(key), timeout=timeout
    )
    return operation.perform(progress, scratch)
