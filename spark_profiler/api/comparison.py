"""`sp.compare`."""

from collections.abc import Iterable

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.compare import Comparable, compare_sides
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.results.comparison import Comparison


def compare(
    before: Comparable,
    after: Comparable,
    requests: Iterable[Request] | Request | None = None,
    *,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Comparison:
    """What changed between two profiles, saved profiles or tables. For a Delta version, pass `sp.read(t, version=3)`.

    Args:
        requests: For a side that is a table: keys, dependencies and inclusions to check besides the columns.
        mask: Columns whose values stay out. What either profile masks is masked in both.
        timeout: Seconds for each profile that is made.
    """
    return compare_sides(before, after, requests, mask_names(mask), timeout, progress, scratch)
