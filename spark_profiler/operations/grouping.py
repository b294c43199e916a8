"""The operation `fuzzy_group`."""

import logging
from typing import TYPE_CHECKING, Annotated

from spark_profiler.engine.run import Run
from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingOptions
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.operations.fields import Rows, about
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
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class FuzzyGroupOperation(Operation["DataFrame"], frozen=True, tag="fuzzy_group"):
    """Finds the rows that are duplicates of one another."""

    source: Rows
    on: On
    threshold: Annotated[Threshold, about("The least score against the canonical row.")] = "auto"
    key: Annotated[str | None, about("A unique column for _key_in and _key_out.")] = None
    stand_ins: StandIns = ()
    detect_stand_ins: DetectStandIns = True
    delimiters: Delimiters = MATCH_DELIMITERS
    exhaustive: Exhaustive = False

    def validate(self) -> None:
        matches = as_matches(self.on)
        self._options()
        if any(match.reference for match in matches):
            raise RequestError("A grouping has no reference; leave that out of Match, or name its other options.")

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.grouping.result import group
        from spark_profiler.fuzzy.outputs import rule_of
        from spark_profiler.fuzzy.records import MatchedTable

        source = open_source(run, Input.of(self.source)._replace(passes_rows=True))
        options = self._options()
        groups = group(run, MatchedTable(source, as_matches(self.on), options), options)
        logging.getLogger("spark_profiler").info("%s", rule_of(groups))
        return groups

    def _options(self) -> GroupingOptions:
        return GroupingOptions(
            self.stand_ins, self.detect_stand_ins, self.threshold, self.delimiters, self.exhaustive, self.key
        )
