"""`sp.review`."""

from typing import Unpack

from spark_profiler.engine.files import PathLike
from spark_profiler.model.masks import Mask
from spark_profiler.results.review import Review
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import opened
from spark_profiler.sources.options import ReadArguments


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
