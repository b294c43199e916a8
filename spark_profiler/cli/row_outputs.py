"""The outputs of a command that produces rows: checked before the work, and written after it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import permutations
from typing import TYPE_CHECKING, Annotated

import typer

from spark_profiler.api.reviewing import Review, review
from spark_profiler.cli.options import OUT, Text, option
from spark_profiler.cli.shell import is_local, progress_bar, say, show, start_spark
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import check_writable, place_of
from spark_profiler.engine.sources.databases import shown
from spark_profiler.engine.sources.locate import format_for_writing, needs_delta
from spark_profiler.engine.sources.options import ReadOptions
from spark_profiler.model.errors import OutputError
from spark_profiler.viewer.rows import first_rows
from spark_profiler.viewer.text import printable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from spark_profiler.engine.destination import Destination

_SHOWN_ROWS = 20

Out = Annotated[Text, option(OUT, "Write the rows: a table, NAME.parquet, NAME.csv, or else Delta.", metavar="PLACE")]
Replace = Annotated[bool, option(OUT, "Replace an existing output.", "--overwrite")]


class RowOutputs:
    """`others` are further Delta tables that the command writes, by its own rules. `report` is a file for `review`."""

    def __init__(
        self,
        outputs: Sequence[Text],
        overwrite: bool,
        sources: Mapping[str, ReadOptions],
        others: Sequence[Text] = (),
        report: Text = None,
    ) -> None:
        self._outputs, self._overwrite, self._sources = list(filter(None, outputs)), overwrite, sources
        self._written = [*self._outputs, *filter(None, others)]
        self._places: dict[str, Destination] = {}
        self._report = report
        if report:
            Review.method_for(report)
            check_writable(report, overwrite)
        made = [*self._written, *filter(None, [report])]
        for one, other in permutations(enumerate([*made, *sources]), 2):
            if min(one[0], other[0]) < len(made) and place_of(one[1]).is_relative_to(place_of(other[1])):
                raise OutputError("An output lies in the path of a source or of another output; give it its own.")

    @contextmanager
    def working(self, settings: list[str] | None, verbose: bool) -> Iterator[Progress]:
        needs = [needs_delta(source, options, is_local(settings)) for source, options in self._sources.items()]
        needs += (format_for_writing(location) == "delta" for location in self._written)
        with progress_bar() as progress:
            progress("Starting Spark", 0, 0)
            spark = start_spark(any(needs) or (None if None in needs else False), settings, verbose, self._sources)

            from spark_profiler.engine.destination import Destination
            from spark_profiler.engine.failures import explained

            for location in self._outputs:
                with explained(location):
                    place = self._places[location] = Destination.at(spark, location)
                    if any(map(place.is_table_named, self._sources)):
                        raise OutputError(f"{location} is a source; give the output a place of its own.")
                    if place.exists() and not self._overwrite:
                        raise OutputError(f"{location} exists; pass --overwrite to replace it.")
            with explained(" or ".join(map(shown, self._sources))):
                yield progress
        for location in filter(None, (*self._outputs, self._report)):
            say(f"Wrote {location}")

    def write(self, location: Text, rows: "DataFrame", progress: Progress) -> None:
        if location:
            progress("Writing", 0, 0)
            self._places[location].write(rows, overwrite=self._overwrite)

    def review(self, matches: "DataFrame", progress: Progress) -> None:
        if self._report:
            progress("Picking examples", 0, 0)
            review(matches).write(self._report, self._overwrite)


def show_rows(rows: "DataFrame", out: Text, summary: str) -> None:
    if not out:
        show(first_rows(rows.columns, rows.limit(_SHOWN_ROWS).collect()))
    typer.echo(printable(summary if out else f"{summary} --out writes all rows."))
