"""The operations `fuzzy_lookup`, `fuzzy_group` and `deduplicate`."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from spark_profiler.engine.run import Run
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import MATCH_DELIMITERS, Grouping, Lookup, Match, Survival, Survivor
from spark_profiler.model.requests import Proportion
from spark_profiler.operations.fields import File, Names, Rows, RowsInput, about, mapped
from spark_profiler.operations.operation import Operation
from spark_profiler.sources.opening import Input, open_input

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

On = Annotated[Sequence[str | Match], about("The columns to match, by name or with their own settings.")]
StandIns = Annotated[Sequence[str], about("One more value that means missing.")]
DetectStandIns = Annotated[bool, about("Take for missing such values as N/A, and those that many unlike rows share.")]
Delimiters = Annotated[str, about("The characters between words, besides white space.")]
Exhaustive = Annotated[bool, about("Compare every pair of rows.")]
Threshold = Proportion | Literal["auto"]


class FuzzyLookupOperation(Operation["DataFrame"], frozen=True, tag="fuzzy_lookup"):
    """Gives each row its most similar rows of a reference."""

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

    def validate(self) -> None:
        matches = _matches(self.on)
        self._lookup()
        if any(match.weight for match in matches):
            raise RequestError("A lookup weighs words, not columns; leave out weight, or use min_similarity.")

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.lookup.index import index_at
        from spark_profiler.fuzzy.lookup.runner import describe_choices, look_up

        source, reference = (open_input(run, table, passes_rows=True) for table in self.tables())
        copied = None if self.select is None else dict[ColumnName, str](mapped(self.select).items())
        index = None if self.index is None else index_at(run.spark, self.index)
        found = look_up(source, reference, _matches(self.on), copied, self._lookup(), index, run)
        if choices := describe_choices(found):
            logging.getLogger("spark_profiler").info("%s", choices)
        return found

    def _lookup(self) -> Lookup:
        return Lookup(
            self.threshold, self.max_matches, self.delimiters, self.exhaustive, self.stand_ins, self.detect_stand_ins
        )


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
        matches = _matches(self.on)
        self._grouping()
        if any(match.reference for match in matches):
            raise RequestError("A grouping has no reference; leave that out of Match, or name its other options.")

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.grouping.output import rule_of
        from spark_profiler.fuzzy.grouping.runner import group

        source = open_input(run, Input.of(self.source), passes_rows=True)
        groups = group(source, _matches(self.on), self._grouping(), run)
        logging.getLogger("spark_profiler").info("%s", rule_of(groups))
        return groups

    def _grouping(self) -> Grouping:
        return Grouping(
            self.threshold, self.key, self.delimiters, self.exhaustive, self.stand_ins, self.detect_stand_ins
        )


class DeduplicateOperation(Operation["DataFrame"], frozen=True, tag="deduplicate"):
    """Keeps one row for each group of a fuzzy grouping."""

    groups: Annotated[RowsInput, about("The result of a fuzzy grouping.")]
    rules: Annotated[Mapping[str, Survivor] | None, about("A column, and which of its values survives.")] = None
    latest_by: Annotated[str | None, about("The column that orders rows for the rule latest.")] = None
    stand_ins: StandIns = ()
    detect_stand_ins: DetectStandIns = True

    def validate(self) -> None:
        self.survival()

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.grouping.survivors import survivors

        return survivors(open_input(run, Input.of(self.groups), passes_rows=True), self.survival())

    def survival(self) -> Survival:
        return Survival(dict(self.rules or {}), self.latest_by, self.stand_ins, self.detect_stand_ins)


def _matches(on: Sequence[str | Match]) -> list[Match]:
    matches = [Match(one) if isinstance(one, str) else one for one in on]
    if not all(isinstance(match, Match) for match in matches) or all(match.exact for match in matches):
        raise RequestError("on needs a list of names or sp.Match values, and at least one that is not exact.")
    return matches
