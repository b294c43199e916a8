"""The operations `fuzzy_group`, `group_changes` and `explain`."""

import logging
from typing import TYPE_CHECKING, Annotated

from spark_profiler.engine.run import Run
from spark_profiler.model.errors import RequestError
from spark_profiler.model.grouping import GroupingOptions
from spark_profiler.model.matches import MATCH_DELIMITERS
from spark_profiler.operations.fields import Constant, Rows, RowsInput, about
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
from spark_profiler.results.explanation import Explanation
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_rows, open_source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class FuzzyGroupOperation(Operation["DataFrame"], frozen=True, tag="fuzzy_group"):
    """Finds the rows that are duplicates of one another."""

    source: Rows
    on: On
    threshold: Annotated[Threshold, about("The least score against the canonical row.")] = "auto"
    key: Annotated[str | None, about("A unique column for _key_in and _key_out. It adds _group_id.")] = None
    stand_ins: StandIns = ()
    detect_stand_ins: DetectStandIns = True
    delimiters: Delimiters = MATCH_DELIMITERS
    exhaustive: Exhaustive = False
    previous: Annotated[RowsInput | None, about("An earlier result, whose group ids are kept.")] = None
    decisions: Annotated[RowsInput | None, about("Pairs of keys that a person decided: left, right, same.")] = None

    def validate(self) -> None:
        matches = as_matches(self.on)
        self._options()
        if any(match.reference for match in matches):
            raise RequestError("A grouping has no reference; leave that out of Match, or name its other options.")
        for name, table in (("previous", self.previous), ("decisions", self.decisions)):
            if table is not None and self.key is None:
                raise RequestError(f"{name} needs key, by which it names the rows; pass a unique column as key.")

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.grouping.result import group
        from spark_profiler.fuzzy.outputs import rule_of
        from spark_profiler.fuzzy.records import MatchedTable

        source = open_source(run, Input.of(self.source)._replace(passes_rows=True))
        options = self._options()
        table, previous, decisions = MatchedTable(source, as_matches(self.on), options), None, None
        if self.previous is not None:
            previous = open_source(run, Input.of(self.previous)._replace(passes_rows=True), is_scanned=True)
        if self.decisions is not None:
            decisions = open_rows(run, self.decisions, as_text=["*"])
        groups = group(run, table, options, previous, decisions)
        logging.getLogger("spark_profiler").info("%s", rule_of(groups))
        return groups

    def _options(self) -> GroupingOptions:
        return GroupingOptions(
            self.stand_ins, self.detect_stand_ins, self.threshold, self.delimiters, self.exhaustive, self.key
        )


class GroupChangesOperation(Operation["DataFrame"], frozen=True, tag="group_changes"):
    """Lists the merges and splits of a fuzzy grouping, with their old and new ids."""

    groups: Annotated[RowsInput, about("The result of a fuzzy grouping that was given previous.")]

    def validate(self) -> None:
        """It has no options."""

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.master.ids import list_changes

        return list_changes(open_rows(run, self.groups, as_text=["*"]))


class ExplainOperation(Operation[Explanation], frozen=True, tag="explain"):
    """Shows why two rows of a fuzzy grouping are in one group, or are not."""

    gives = "explanation"

    groups: Annotated[RowsInput, about("The whole result of a fuzzy grouping.")]
    left_key: Annotated[Constant, about("The _key_in of one row.")]
    right_key: Annotated[Constant, about("The _key_in of the other row.")]

    def validate(self) -> None:
        if self.left_key is None or self.right_key is None:
            raise RequestError("explain needs the keys of two rows; pass two values of _key_in.")

    def execute(self, run: Run) -> Explanation:
        from spark_profiler.fuzzy.master.explaining import explain_pair

        if run.is_masked:
            raise RequestError("explain shows values of the rows, and some are masked here; run it by itself.")
        groups = open_source(run, Input.of(self.groups)._replace(passes_rows=True), is_scanned=True)
        return Explanation(explain_pair(run, groups, self.left_key, self.right_key))
