"""Several results as one report, in a file or served with their rows."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from spark_profiler.drilldown.findings import locate, not_a_finding
from spark_profiler.engine.files import PathLike, read_file
from spark_profiler.formats.json import SEARCH_FORMAT, format_of
from spark_profiler.formats.verdicts import FORMAT as VERDICT_FORMAT
from spark_profiler.formats.verdicts import read_verdict
from spark_profiler.model.errors import RequestError
from spark_profiler.results.drilling import Sources
from spark_profiler.results.findings import saved_findings
from spark_profiler.results.profile import load
from spark_profiler.results.report import Report, Shown
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.registry import is_data_file

if TYPE_CHECKING:
    from spark_profiler.drilldown.runner import FoundRows
    from spark_profiler.reports.html.blocks import Block, Document
    from spark_profiler.reports.server import ReportServer

_SERVED_ROWS = 500


class Combined(Shown):
    """Several results as one report."""

    def __init__(self, results: Sequence[Report]) -> None:
        self.results = results
        self._spark = next((result._spark for result in results if result._spark), None)

    def server(self, source: Sources = None, port: int = 0) -> "ReportServer":
        """Bound to loopback, and ready to `serve_forever`. `source` is as for `Profile.rows`."""
        from spark_profiler.reports.html.report import compose
        from spark_profiler.reports.server import ReportServer

        document, drills = compose([result.subject() for result in self.results])
        return ReportServer(document, drills, partial(self._first_rows, source), partial(self._csv_lines, source), port)

    def _first_rows(self, source: Sources, finding: object, export: str) -> list["Block"]:
        with self._drill_down(source, finding) as found:
            from spark_profiler.engine.excerpts import excerpt_of
            from spark_profiler.reports.html.rows import rows_blocks

            excerpt = excerpt_of(found.rows, _SERVED_ROWS, found.masked, found.about, found.total)
        return rows_blocks(excerpt, len(found.about), export)

    def _csv_lines(self, source: Sources, finding: object) -> Iterator[bytes]:
        with self._drill_down(source, finding) as found:
            from spark_profiler.sinks.exports import csv_lines

            yield from csv_lines(found.rows, found.masked, found.about)

    def _drill_down(self, source: Sources, wanted: object) -> "AbstractContextManager[FoundRows]":
        for profiled in filter(None, (result.profiled_tables() for result in self.results)):
            if finding := locate(wanted, profiled.tables):
                return profiled.drill_down(finding, source)
        raise not_a_finding(wanted)

    def _document(self) -> "Document":
        from spark_profiler.reports.html.report import compose

        return compose([result.subject() for result in self.results])[0]

    def __repr__(self) -> str:
        return f"<Report of {len(self.results)} results>"


def combine(results: Sequence[Report | PathLike]) -> Combined:
    if not results or not all(isinstance(result, Report | str | os.PathLike) for result in results):
        raise RequestError(
            "A report is of profiles, verdicts and searches, or their files; pass at least one, unlisted."
        )
    return Combined([result if isinstance(result, Report) else _saved(result) for result in results])


def _saved(path: PathLike) -> Report:
    if is_data_file(file := os.fspath(path)) and not file.lower().endswith(".json"):
        raise RequestError(f"{file} is a table and no saved result; profile it first.")
    content = read_file(path)
    if (kind := format_of(content)) == VERDICT_FORMAT:
        return Verdict(read_verdict(content, file), None, None)
    return saved_findings(content, file) if kind == SEARCH_FORMAT else load(path)
