"""The operation `fuzzy_lookup`."""

import logging
from typing import TYPE_CHECKING, Annotated

from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.operations.fields import File, Names, Rows, RowsInput, about, mapped
from spark_profiler.operations.matching import (
    Delimiters,
    DetectStandIns,
    Exhaustive,
    On,
    StandIns,
    Threshold,
    as_matches,
)
from spark_profiler.operations.operation import Operation
from spark_profiler.sources.opening import open_source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class FuzzyLookupOperation(Operation["DataFrame"], frozen=True, tag="fuzzy_lookup"):
    """Gives each row its most similar rows of a reference."""

    copies_its_inputs = True

    source: Rows
    reference: Annotated[RowsInput, about("The table to look in.")]
    on: On
    select: Annotated[Names | None, about("A column of the reference to copy, and its name in the output.")] = None
    threshold: Annotated[Threshold, about("The least similarity of a match; 0 takes any.")] = "auto"
    max_matches: Annotated[int, about("The most matches for each row.")] = 1
    index: Annotated[File | None, about("A Delta table that keeps the reference's index.")] = None
    stand_ins: StandIns = ()
    detect_stand_ins: DetectStandIns = True
    delimiters: Delimiters = MATCH_DELIMITERS
    exhaustive: Exhaustive = False
    one_to_one: Annotated[bool, about("Use no row of the reference twice; the most similar pairs go first.")] = False

    def validate(self) -> None:
        matches = as_matches(self.on)
        self._options()
        if any(match.weight for match in matches):
            raise RequestError("A lookup weighs words, not columns; leave out weight, or use min_similarity.")

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.lookup.index import index_at
        from spark_profiler.fuzzy.lookup.runner import look_up
        from spark_profiler.fuzzy.records import MatchedTable

        source, reference = (open_source(run, table._replace(passes_rows=True)) for table in self.tables())
        copied = None if self.select is None else dict[ColumnName, str](mapped(self.select).items())
        index = None if self.index is None else index_at(run, self.index)
        on, options = as_matches(self.on), self._options()
        ours, theirs = MatchedTable(source, on, options), MatchedTable(reference, on, options, is_reference=True)
        found = look_up(run, ours, theirs, copied, options, index)
        if choices := self.describe(found):
            logging.getLogger("spark_profiler").info("%s", choices)
        return found

    @staticmethod
    def describe(found: "DataFrame") -> str:
        """Say what a lookup decided by itself. The text is empty if there was nothing to decide."""
        from spark_profiler.fuzzy.outputs import SIMILARITY, LookupNote, read_note

        return str(read_note(found, SIMILARITY, LookupNote) or "")

    def _options(self) -> LookupOptions:
        shared = self.stand_ins, self.detect_stand_ins, self.threshold, self.delimiters, self.exhaustive
        return LookupOptions(*shared, self.max_matches, self.one_to_one)
