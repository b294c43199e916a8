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
    together: Sequence[str] | Sequence[Sequence[str]] = (),
    trusted: Sequence[str] = (),
    trusted_by: str | None = None,
    lineage: bool = False,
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
        together: Columns that come from one row, such as the parts of an address, or several such lists. The
            first column that has a rule chooses the row, or else the first.
        trusted: Values of the column `trusted_by` that name sources, from the most trusted down. A column
            without a rule takes its value from the most trusted row that has one.
        lineage: Add `_from_<column>`, the `_key_in` of the row that each value came from.
        stand_ins: More values that mean "missing", besides those of the grouping. They survive only if a group has
            nothing else.
        detect_stand_ins: Also take for missing such values as `N/A`, and the shared ones that the grouping found.
    """
    return DeduplicateOperation(
        groups, rules, latest_by, stand_ins, detect_stand_ins, together, trusted, trusted_by, lineage, timeout=timeout
    ).perform(progress, scratch)
