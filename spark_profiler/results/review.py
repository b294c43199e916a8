"""The result of `sp.review`."""

from typing import TYPE_CHECKING

from spark_profiler.model.reviews import STEPS, ReviewSummary
from spark_profiler.results.report import Shown

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.reports.html.blocks import Document


class Review(Shown):
    """A review of fuzzy matches, with their scores and some examples, for a person to judge."""

    def __init__(self, found: ReviewSummary, spark: "SparkSession") -> None:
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
