"""The operation `check`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from msgspec.structs import replace

from spark_profiler.checks.rules import Rule
from spark_profiler.engine.run import Run
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.compare import load_if_saved
from spark_profiler.operations.fields import Baseline, Masked, Rows, Where, about
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.operations.supersets import named_supersets, outside_supersets, with_named_supersets
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.results.profile import Profile
from spark_profiler.results.rules import rules_of
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.inputs import Input, identity_of
from spark_profiler.sources.opening import open_source


class CheckOperation(Operation[Verdict], frozen=True, tag="check"):
    """Judges a table by rules, and quarantines the rows that break them. In a job it is a gate."""

    outputs = ("", "good", "quarantine", "rows")
    gives = "verdict"

    source: Rows
    rules: Annotated[Sequence[Rule] | None, about("The rules.")] = None
    rules_file: Annotated[str | None, about("A file of rules, as YAML.")] = None
    where: Where = None
    baseline: Annotated[Baseline | None, about("A saved profile or a table, for rules on changes.")] = None
    mask: Masked = ()
    keep_rows: Annotated[bool, about("False gives the verdict alone, which spares copying a source of files.")] = True

    def validate(self) -> None:
        rules_of(self.rules or ())
        mask_names(self.mask)
        for rule in self.rules or ():
            if rule.needs_baseline and self.baseline is None:
                raise RequestError(f"{rule.default_name} needs something to compare with; pass baseline= (--baseline).")

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        yield self.source, "rows"
        yield from named_supersets(self.rules or ())

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        return replace(self, source=result_of(self.source), rules=with_named_supersets(self.rules or (), result_of))

    def outside_tables(self) -> list[Input]:
        return outside_supersets(self.rules or ())

    def masked(self) -> Mask:
        return self.mask

    def outputs_of(self, result: Verdict) -> Mapping[str, Any]:
        if not self.keep_rows:
            return {"": result}
        return {"": result, "good": result.good, "quarantine": result.quarantine, "rows": result.rows}

    def execute(self, run: Run) -> Verdict:
        from spark_profiler.checks.planning import raw_text_columns
        from spark_profiler.checks.runner import check_source

        rules, baseline = rules_of(self.rules or ()), self._baseline()
        table = Input.of(self.source)._replace(mask=self.mask, passes_rows=True, keeps_raw_text=self.keep_rows)
        whole = open_source(run, table._replace(as_text=raw_text_columns(rules, self.where)), is_scanned=True)
        # A superset that names the same table is read at the same version. It has no read options, though.
        opened = {} if table.options else {identity_of(table.source): whole}
        source = whole
        for rule in rules:
            for sql in rule.expressions:
                source = source.for_condition(sql)
        record, rows = check_source(run, source.where(self.where), rules, self.keep_rows, baseline, opened)
        return Verdict(record, run.spark, rows)

    def _baseline(self) -> TableProfile | Input | None:
        if self.baseline is None or not any(rule.needs_baseline for rule in self.rules or ()):
            return None
        baseline = load_if_saved(self.baseline)
        return baseline.only_table if isinstance(baseline, Profile) else Input(baseline)
