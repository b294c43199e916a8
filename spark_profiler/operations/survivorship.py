"""The operation `deduplicate`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from spark_profiler.engine.run import Run
from spark_profiler.model.survivorship import Survivor, SurvivorshipOptions
from spark_profiler.operations.fields import RowsInput, about, listed
from spark_profiler.operations.matching import DetectStandIns, StandIns
from spark_profiler.operations.operation import Operation
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_rows

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class DeduplicateOperation(Operation["DataFrame"], frozen=True, tag="deduplicate"):
    """Keeps one row for each group of a fuzzy grouping."""

    groups: Annotated[RowsInput, about("The result of a fuzzy grouping.")]
    rules: Annotated[Mapping[str, Survivor] | None, about("A column, and which of its values survives.")] = None
    latest_by: Annotated[str | None, about("The column that orders rows for the rule latest.")] = None
    stand_ins: StandIns = ()
    detect_stand_ins: DetectStandIns = True
    together: Annotated[Sequence[Sequence[str]], about("Columns that come from one row, such as an address.")] = ()
    trusted: Annotated[Sequence[str], about("A source whose values are preferred, the best first.")] = ()
    trusted_by: Annotated[str | None, about("The column that names each row's source.")] = None
    lineage: Annotated[bool, about("Add _from_<column>, the key of the row that each value came from.")] = False

    def validate(self) -> None:
        self._options()

    def execute(self, run: Run) -> "DataFrame":
        from spark_profiler.fuzzy.grouping.survivors import merge_groups

        return merge_groups(open_rows(run, self.groups), self._options())

    def check_columns(self, run: Run, table: Input) -> None:
        """Refuse rules that do not suit a table. A command asks this before the grouping, which may take hours."""
        from spark_profiler.fuzzy.grouping.survivors import check_rules

        check_rules(open_rows(run, table), self._options())

    def _options(self) -> SurvivorshipOptions:
        return SurvivorshipOptions(
            self.stand_ins,
            self.detect_stand_ins,
            dict(self.rules or {}),
            self.latest_by,
            self.together,
            listed(self.trusted),
            self.trusted_by,
            self.lineage,
        )
