"""The operations `sample_rows` and `sample_percent`."""

import logging
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from spark_profiler.engine.run import Run
from spark_profiler.model.samples import Sampling
from spark_profiler.operations.fields import Rows, about
from spark_profiler.operations.operation import Operation
from spark_profiler.results.rows import Sample
from spark_profiler.sources.opening import open_rows_to_return


class SampleOperation(Operation[Sample], frozen=True, kw_only=True):
    outputs = ("selected", "unselected")

    source: Rows
    seed: Annotated[int | None, about("The same seed gives the same rows. In a job, a run id gives one.")] = None
    strata: Annotated[Sequence[str], about("A column whose values each get their share.")] = ()
    key: Annotated[Sequence[str], about("Draw this column's values, with all their rows.")] = ()

    @abstractmethod
    def sampling(self, seed: int) -> Sampling:
        """What to draw."""

    def validate(self) -> None:
        self.sampling(self.seed or 0)

    def execute(self, run: Run) -> Sample:
        from spark_profiler.transforms.samples import sample

        seed = self.seed
        if seed is None:
            seed = draw_seed()
            logging.getLogger("spark_profiler").warning("Drew the seed %d; pass it to get this sample again.", seed)
        selected, unselected, source_rows = sample(open_rows_to_return(run, self.source), self.sampling(seed), run)
        return Sample(selected, unselected, seed, source_rows)


class SampleRowsOperation(SampleOperation, frozen=True, tag="sample_rows"):
    """Draws exactly `n` rows."""

    n: Annotated[int, about("Exactly this many rows.")]
    per_stratum: Annotated[bool, about("Take that many rows of each stratum.")] = False

    def sampling(self, seed: int) -> Sampling:
        return Sampling(self.n, None, seed, self.strata, self.key, self.per_stratum)


class SamplePercentOperation(SampleOperation, frozen=True, tag="sample_percent"):
    """Draws each row with a chance of `percent` in 100."""

    percent: Annotated[float, Meta(ge=0, le=100), about("Each row with this chance in 100.")]

    def sampling(self, seed: int) -> Sampling:
        return Sampling(None, self.percent, seed, self.strata, self.key)


def draw_seed() -> int:
    return secrets.randbelow(2**31)
