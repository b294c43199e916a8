"""`sp.review`."""

from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.files import PathLike
from spark_profiler.model.masks import Mask
from spark_profiler.model.reviews import STEPS, Reviewed
from spark_profiler.results.report import Shown
from spark_profiler.sources.opening import Input, SourceLike, opened
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.reports.html.blocks import Document


class Review(Shown):
    """Fuzzy matches to judge by eye."""

    def __init__(self, found: Reviewed, spark: "SparkSession") -> None:
        self.found, self._spark = found, spark

    @property
    def threshold(self) -> float | None:
        """The threshold that was given or chosen, unless the rows were saved as CSV."""
        return self.found.threshold

    def to_dataframe(self) -> "DataFrame":
        """For each `threshold` in hundredths, the `matches` that reach it."""
        assert self._spark
        rows = [(step / STEPS, sum(self.found.counts[step:])) for step in range(STEPS + 1)]
        return self._spark.createDataFrame(rows, "threshold double, matches bigint")

    def _document(self) -> "Document":
        from spark_profiler.reports.html.review import review_document

        return review_document(self.found)

    def __repr__(self) -> str:
        return f"<Review of {self.found.matches:,} matches in {self.found.rows:,} rows>"


def review(
    matches: SourceLike, *, mask: Mask = (), scratch: PathLike | None = None, **options: Unpack[ReadArguments]
) -> Review:
    """The scores of a result of `fuzzy_group` or `fuzzy_lookup`, and examples with their differences marked.

    Args:
        mask: Columns whose values are not shown, nor those of their counterparts.
    """
    with opened([Input(matches, options, mask=mask, used=())], scratch=scratch) as ((snapshot,), _):
        from spark_profiler.fuzzy.review import review_of

        return Review(review_of(snapshot.frame, snapshot.info.masked), snapshot.frame.sparkSession)
