"""Several scans of a source's own files, where work would otherwise scan a copy of its rows."""

from collections.abc import Callable
from typing import TypeVar

from spark_profiler.engine.sql import is_repeatable
from spark_profiler.model.sources import Stability
from spark_profiler.sources.bare_scans import DeltaScan, ParquetScan
from spark_profiler.sources.direct.files import DirectReadUnsupported
from spark_profiler.sources.source import Source

T = TypeVar("T")


def scan_in_place(source: Source, needs: Stability, work: Callable[[Source], T]) -> T:
    """Give the work a source whose files, if the direct route can read them, are listed once and are repeatable.

    If the source has less stability than the work `needs`, its files are looked at before and afterwards. Should they
    have changed, the work is done again on the source as a volatile one, which it must copy.
    """
    if not all(map(is_repeatable, source.filters)):
        return work(source.replace(why_not_direct="the filter may give a row another answer each time"))
    if source.stability is Stability.VOLATILE and not isinstance(source, ParquetScan):
        return work(source)
    is_watched = source.stability < needs and not isinstance(source, DeltaScan)  # No write changes a Delta version.
    before = source.with_files_digest().info if is_watched else source.info
    listed = _with_files_or_reason(source)
    if not listed.listed or (is_watched and not before.files_digest):
        return work(listed.replace(listed=None))
    result = work(listed.replace(stability=max(source.stability, Stability.REPEATABLE)))
    if is_watched and source.has_changed_since(before):
        changed = source.replace(stability=Stability.VOLATILE, is_bare_scan=False, why_not_direct="the source changed")
        return work(changed)
    return result


def _with_files_or_reason(source: Source) -> Source:
    try:
        return source.with_listed_files()
    except DirectReadUnsupported as unsupported:
        return source.replace(why_not_direct=str(unsupported))
