"""The profiles of all tables of a lake, as the parts of one run."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.engine.jars import NO_JARS, Jars
from spark_profiler.engine.run import Run, check_limits
from spark_profiler.model.columns import Column, ColumnName
from spark_profiler.model.errors import OutputError, ProfilerError, ProfilerWarning, SetupError, SourceError
from spark_profiler.model.masks import Mask, mask_names, masks_by_table
from spark_profiler.model.requests import WILDCARD
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.profiles import Failure, ProfileRun
from spark_profiler.results.profile import Profile
from spark_profiler.sources.inputs import Input, target_of
from spark_profiler.sources.opening import open_source, session_for

T = TypeVar("T")

_AT_ONCE = 4  # A small table leaves most of Spark idle, and a large one fills it anyway.


@dataclass(frozen=True)
class LakeProfile:
    """The arguments of `sp.profile_lake`. A table that fails is left out, and is among the result's failures."""

    jars: ClassVar[Jars] = NO_JARS

    lake: PathLike
    requests: Sequence[Request]
    tables: Iterable[str]
    exact: bool
    mask: Mask
    timeout: float | None

    def perform(self, progress: Progress | None, scratch: PathLike | None) -> Profile:
        check_limits(self.timeout, scratch)
        lake, is_masked = str(target_of(self.lake)), bool(mask_names(self.mask))
        with Run(session_for(jars=self.jars), scratch=scratch, is_masked=is_masked, subject=lake) as run:
            from spark_profiler.sources.lake import sources_in

            found = sources_in(run.spark, lake, self.tables)
            sources = {name: locations for name, locations in found.items() if self.is_wanted(locations[0])}
            outcomes = self._profile_all(run, sources, progress)
        failures = sorted((one for one in outcomes if isinstance(one, Failure)), key=lambda one: one.table)
        for failure in failures:
            warnings.warn(f"{failure.table} was left out: {failure.message}", ProfilerWarning, stacklevel=3)
        parts = [one for one in outcomes if isinstance(one, Profile)]
        if not parts:
            raise SourceError(f"{lake} holds no table that can be profiled; see the warnings.")
        return Profile.of_parts(replace(join_records(run, [one.run for one in parts]), failures=tuple(failures)), parts)

    def is_wanted(self, source: str) -> bool:
        return True

    def profile_table(self, run: Run, source: str, mask: Sequence[ColumnName]) -> Profile:
        operation = ProfileOperation(source, self.requests, exact=self.exact, mask=mask, timeout=self.timeout)
        return operation.perform(parent=run)

    def _profile_all(
        self, run: Run, sources: Mapping[str, Sequence[str]], progress: Progress | None
    ) -> list[Profile | Failure | None]:
        """`sources` has the locations that have each name. A document, which is no table, gives None."""
        from spark_profiler.sources.lake import is_document

        mask = mask_names(self.mask)
        masks: dict[str, list[ColumnName]] = {}
        failures: dict[str, Failure] = {}

        def read_columns(name: str) -> Sequence[Column] | Failure:
            return _attempt(run, name, sources[name], lambda part, source: open_source(part, Input(source)).columns)

        def profile(name: str) -> Profile | Failure | None:
            def work(part: Run, source: str) -> Profile | None:
                return None if is_document(part, source) else self.profile_table(part, source, masks.get(name, mask))

            return failures.get(name) or _attempt(run, name, sources[name], work)

        pool, outcomes = ThreadPoolExecutor(_AT_ONCE), []
        try:
            if mask and WILDCARD not in mask:  # A mistyped name must be refused before any table is stored.
                columns = dict(zip(sources, pool.map(read_columns, sources), strict=True))
                failures = {name: own for name, own in columns.items() if isinstance(own, Failure)}
                known = {name: own for name, own in columns.items() if own and not isinstance(own, Failure)}
                masks = masks_by_table(known, mask)
            for outcome in pool.map(profile, sources):
                outcomes.append(outcome)
                if progress:
                    progress("Profiling tables", len(outcomes), len(sources))
        finally:
            pool.shutdown(cancel_futures=True)
        return outcomes


def _attempt(run: Run, name: str, locations: Sequence[str], work: Callable[[Run, str], T]) -> T | Failure:
    """Work on one table, in a part of the run."""
    try:
        with run.part(subject=locations[0]) as part:
            if len(locations) > 1:
                raise SourceError(f"{' and '.join(locations)} would be tables of one name; move or rename one.")
            return work(part, locations[0])
    except ProfilerError as error:
        if isinstance(error, OutputError | SetupError) and not isinstance(error, SourceError):
            raise  # What would stop every table stops them all.
        return Failure(name, str(error))


def join_records(run: Run, records: Sequence[ProfileRun]) -> ProfileRun:
    """Return one record of the tables of all."""
    from spark_profiler.profiling.tables import new_record

    requests = (request for record in records for request in record.requests)
    return new_record(run, requests, (table for record in records for table in record.tables), None, records[0].exact)
