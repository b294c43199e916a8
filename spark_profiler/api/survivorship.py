"""`sp.deduplicate`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.survivorship import Survivor
from spark_profiler.operations.survivorship import DeduplicateOperation
from spark_profiler.sources.inputs import SourceLike

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def deduplicate(
    groups: SourceLike,
    rules: Mapping[str, Survivor] | None = None,
    latest_by: str | None = None,
    *,
    stand_ins: Sequence[str] = (),
    detect_stand_ins: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> "DataFrame":
    """Keep one row for each group of `fuzzy_group`: the table's own columns, `_key_out`, and the count `_rows`.

    Args:
        rules: Which value survives in a column. By default it is the canonical row's, or if that has none, that
            of the most similar row with one.
        latest_by: The column that orders the rows for the rule "latest".
        stand_ins: More values that mean "missing", besides those of the grouping. They survive only if a group has
            nothing else.
        detect_stand_ins: Also take for missing such values as `N/A`, and the shared ones that the grouping found.
    """
    return DeduplicateOperation(groups, rules, latest_by, stand_ins, detect_stand_ins, timeout=timeout).perform(
        progress, scratch
    )
