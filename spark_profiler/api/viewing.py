"""`sp.report`, `sp.preview` and `sp.review`."""

from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.files import PathLike
from spark_profiler.model.masks import Mask
from spark_profiler.results.combined import Combined, combine
from spark_profiler.results.preview import show_preview
from spark_profiler.results.report import Report
from spark_profiler.results.review import Review
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import opened
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def report(*results: Report | PathLike) -> Combined:
    """Make one HTML report of profiles, verdicts and searches, or of their saved files. It needs no Spark."""
    return combine(results)


def preview(df: "DataFrame", rows: int | None = None, *, title: str = "Preview", mask: Mask = ()) -> "DataFrame":
    """Show the first rows, and return `df` itself: in a chain, write `.transform(sp.preview)`.

    Args:
        rows: At most this many. By default 100 in a notebook, and 20 in a terminal.
        mask: Columns whose values are not shown.
    """
    show_preview(df, rows, title, mask)
    return df


def review(
    matches: SourceLike, *, mask: Mask = (), scratch: PathLike | None = None, **options: Unpack[ReadArguments]
) -> Review:
    """Show the scores of a result of `fuzzy_group` or `fuzzy_lookup`, and examples with their differences marked.

    Args:
        mask: Columns whose values are not shown, nor those of their counterparts.
    """
    with opened([Input(matches, options, mask=mask, used=())], scratch=scratch) as ((source,), _):
        from spark_profiler.fuzzy.review import summarise_matches

        return Review(summarise_matches(source.frame, source.info.masked), source.frame.sparkSession)
