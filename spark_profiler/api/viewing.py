"""`sp.report`, `sp.preview` and `sp.review`: results and rows to look at."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from spark_profiler.api.drilling import Sources
from spark_profiler.api.findings import saved_findings
from spark_profiler.api.opening import SourceLike, Wanted, opened
from spark_profiler.api.profile import load
from spark_profiler.api.reports import Report, Shown
from spark_profiler.api.verdict import Verdict
from spark_profiler.engine.files import PathLike, read_file
from spark_profiler.engine.sources.options import ReadArguments
from spark_profiler.formats.json import SEARCH_FORMAT, format_of
from spark_profiler.formats.verdicts import FORMAT as VERDICT_FORMAT
from spark_profiler.formats.verdicts import read_verdict
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask
from spark_profiler.model.places import not_a_finding, place_of
from spark_profiler.model.reviews import STEPS, Reviewed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from spark_profiler.viewer.html.blocks import Block, Document
    from spark_profiler.viewer.server import ReportServer

MOST_ROWS = 10_000
_SERVED_ROWS, _PRINTED_ROWS, _SHOWN_ROWS = 500, 20, 100


class Combined(Shown):
    """Several results as one report."""

    def __init__(self, results: Sequence[Report]) -> None:
        self.results = results
        self._spark = next((result._spark for result in results if result._spark), None)

    def server(self, source: Sources = None, port: int = 0) -> "ReportServer":
        """Bound to loopback, and ready to `serve_forever`. `source` is as for `Profile.rows`."""
        from spark_profiler.viewer.html.report import compose
        from spark_profiler.viewer.server import ReportServer

        document, drills = compose([result.subject() for result in self.results])
        return ReportServer(document, drills, lambda finding: self._first_rows(finding, source), port)

    def _first_rows(self, finding: object, source: Sources) -> list["Block"]:
        for trail in filter(None, (result.trail() for result in self.results)):
            if place := place_of(finding, trail.tables):
                found = trail.follow(place, source, holds=False)

                from spark_profiler.engine.excerpts import excerpt_of
                from spark_profiler.engine.failures import explained
                from spark_profiler.engine.withholding import withholding
                from spark_profiler.viewer.html.rows import rows_blocks

                with withholding(found.masked), explained(place.table.source):
                    excerpt = excerpt_of(found.rows, _SERVED_ROWS, found.masked, found.about, found.total)
                return rows_blocks(excerpt, marked=len(found.about))
        raise not_a_finding(finding)

    def _document(self) -> "Document":
        from spark_profiler.viewer.html.report import compose

        return compose([result.subject() for result in self.results])[0]

    def __repr__(self) -> str:
        return f"<Report of {len(self.results)} results>"


class Review(Shown):
    """Fuzzy matches to judge by eye."""

    def __init__(self, found: Reviewed, spark: "SparkSession") -> None:
        self.found, self._spark = found, spark

    def to_dataframe(self) -> "DataFrame":
        """For each `threshold` in hundredths, the `matches` that reach it."""
        assert self._spark
        rows = [(step / STEPS, sum(self.found.counts[step:])) for step in range(STEPS + 1)]
        return self._spark.createDataFrame(rows, "threshold double, matches bigint")

    def _document(self) -> "Document":
        from spark_profiler.viewer.html.review import review_document

        return review_document(self.found)

    def __repr__(self) -> str:
        return f"<Review of {self.found.matches:,} matches in {self.found.rows:,} rows>"


def report(*results: Report | PathLike) -> Combined:
    """One HTML report of profiles, verdicts and searches, or of their saved files. It needs no Spark."""
    if not results or not all(isinstance(result, Report | str | os.PathLike) for result in results):
        raise RequestError(
            "A report is of profiles, verdicts and searches, or their files; pass at least one, unlisted."
        )
    return Combined([result if isinstance(result, Report) else _saved(result) for result in results])


def preview(df: "DataFrame", rows: int | None = None, *, title: str = "Preview", mask: Mask = ()) -> "DataFrame":
    """Show the first rows, and return `df` itself: in a chain, write `.transform(sp.preview)`.

    Args:
        rows: At most this many. By default 100 in a notebook, and 20 in a terminal.
        mask: Columns whose values are not shown.
    """
    if not hasattr(df, "sparkSession") or df.isStreaming:
        raise RequestError(
            "A preview is of a DataFrame that is not a stream; for a path or a table, use sp.read first."
        )
    if rows is not None and not (isinstance(rows, int) and 0 < rows <= MOST_ROWS):
        raise RequestError(f"rows={rows!r} is not valid; pass a number from 1 to {MOST_ROWS:,}.")
    ipython = sys.modules.get("IPython")
    is_notebook = hasattr(ipython and ipython.get_ipython(), "kernel")
    with opened([Wanted(df, {}, mask=mask)]) as ((snapshot,), _):
        from spark_profiler.engine.excerpts import excerpt_of

        excerpt = excerpt_of(df, rows or (_SHOWN_ROWS if is_notebook else _PRINTED_ROWS), snapshot.source.masked)

    from spark_profiler.viewer.html.page import to_frame
    from spark_profiler.viewer.html.rows import preview_document
    from spark_profiler.viewer.rows import excerpt_summary
    from spark_profiler.viewer.text import PLAIN_WIDTH, plain_text

    text = plain_text(excerpt_summary(excerpt, title, PLAIN_WIDTH))
    if is_notebook:
        bundle = {"text/html": to_frame(preview_document(excerpt, title)), "text/plain": text}
        sys.modules["IPython.display"].display(bundle, raw=True)
    else:
        print(text)
    return df


def review(matches: SourceLike, *, mask: Mask = (), **options: Unpack[ReadArguments]) -> Review:
    """The scores of a result of `fuzzy_group` or `fuzzy_lookup`, and examples with their differences marked.

    Args:
        mask: Columns whose values are not shown, nor those of their counterparts.
    """
    with opened([Wanted(matches, options, mask=mask)]) as ((snapshot,), _):
        from spark_profiler.fuzzy.review import review_of

        return Review(review_of(snapshot.frame, snapshot.source.masked), snapshot.frame.sparkSession)


def _saved(path: PathLike) -> Report:
    content, file = read_file(path), os.fspath(path)
    if (kind := format_of(content)) == VERDICT_FORMAT:
        return Verdict(read_verdict(content, file), None, None)
    return saved_findings(content, file) if kind == SEARCH_FORMAT else load(path)
