"""The operation `check`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

from msgspec.structs import replace

from spark_profiler.checks.rules import Rule
from spark_profiler.engine.places import check_is_place
from spark_profiler.engine.run import Run
from spark_profiler.formats.typed.reader import advice
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.model.run_times import parse_run_time, time_of_judging
from spark_profiler.operations.compare import load_if_saved
from spark_profiler.operations.fields import Baseline, Folder, Masked, Rows, Where, about
from spark_profiler.operations.operation import Operation, ResultKind
from spark_profiler.operations.supersets import named_supersets, outside_supersets, with_named_supersets
from spark_profiler.profiling.profiles import TableProfile
from spark_profiler.results.profile import Profile
from spark_profiler.results.rules import rules_of
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.inputs import Input, identity_of
from spark_profiler.sources.opening import open_source

if TYPE_CHECKING:
    from spark_profiler.checks.recording import Recorder

    RunTime: TypeAlias = date | str
    RunId: TypeAlias = int | str
else:
    RunTime = RunId = str  # Only Python has the other types.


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
    tags: Annotated[Sequence[str], about("Check only the rules that have this tag.")] = ()
    history: Annotated[Folder | None, about("A folder or schema with the table's past, to which the run is added.")] = (
        None
    )
    history_name: Annotated[str | None, about("What the history and the verdict call the table.")] = None
    at: Annotated[RunTime | None, about("The date or time that the run is of. By default, now.")] = None
    run_id: Annotated[RunId | None, about("Names this load, so that the history counts it once.")] = None
    accept: Annotated[bool, about("Take this run's unusual figures for the new level.")] = False
    keep_mask: Annotated[bool, about("Mask also the columns that the history has masked so far.")] = True

    @property
    def chosen_rules(self) -> Sequence[Rule]:
        """The rules that have any of the `tags`, whatever its case. Without tags, all."""
        wanted, rules = {tag.casefold() for tag in self.tags}, self.rules or ()
        return [rule for rule in rules if not wanted or not wanted.isdisjoint(map(str.casefold, rule.tags))]

    def validate(self) -> None:
        rules_of(self.rules or ())
        mask_names(self.mask)
        parse_run_time(self.at)
        self._validate_tags()
        self._validate_history()
        for rule in self.chosen_rules:
            if rule.needs_history and self.history is None:
                raise RequestError(f"{rule.default_name} judges by earlier runs; pass history= (--history).")
            if rule.needs_baseline and self.baseline is None:
                raise RequestError(f"{rule.default_name} needs something to compare with; pass baseline= (--baseline).")

    def _validate_tags(self) -> None:
        known = sorted({tag for rule in self.rules or () for tag in rule.tags})
        for tag in self.tags:
            if not isinstance(tag, str):
                raise RequestError(f"{tag!r:.60} is no tag; pass a list of texts, such as ['finance'].")
            if tag.casefold() not in map(str.casefold, known):
                hint = advice(tag, known) if known else "give the rules their tags first"
                raise RequestError(f"No rule has the tag {tag!r}; {hint}.")

    def _validate_history(self) -> None:
        name, run_id = self.history_name, self.run_id
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise RequestError(f"{name!r:.60} is no name for the table; pass a text, such as 'orders'.")
        if run_id is not None and not (isinstance(run_id, str | Integral) and str(run_id).strip()):
            raise RequestError(f"run_id={run_id!r:.60} is not valid; pass a text or a whole number.")
        if not isinstance(self.accept, bool):
            raise RequestError(f"accept={self.accept!r:.60} is not valid; pass True or False.")
        if self.history is None:
            if self.accept or run_id is not None:
                option = "accept" if self.accept else "run_id"
                raise RequestError(f"{option} is about a run in a history; pass history= (--history).")
        elif isinstance(self.history, str | os.PathLike):
            check_is_place(self.history)
        else:
            raise RequestError(f"history={self.history!r:.60} is no place; pass a folder, a schema or an sp.History.")

    def inputs(self) -> Iterator[tuple[Any, ResultKind]]:
        yield self.source, "rows"
        yield from named_supersets(self.chosen_rules)

    def with_inputs(self, result_of: Callable[[Any], Any]) -> Self:
        return replace(self, source=result_of(self.source), rules=with_named_supersets(self.chosen_rules, result_of))

    def outside_tables(self) -> list[Input]:
        return outside_supersets(self.chosen_rules)

    def masked(self) -> Mask:
        return self.mask

    def outputs_of(self, result: Verdict) -> Mapping[str, Any]:
        if not self.keep_rows:
            return {"": result}
        return {"": result, "good": result.good, "quarantine": result.quarantine, "rows": result.rows}

    def execute(self, run: Run) -> Verdict:
        recorder = None if self.history is None else self._open_history(run, self.history)
        if recorder and recorder.kept_mask and not run.is_masked:
            with run.part(run.timeout, run.progress, is_masked=True) as masked_run:
                return self._check(masked_run, recorder)
        return self._check(run, recorder)

    def _open_history(self, run: Run, location: Folder) -> "Recorder":
        from spark_profiler.checks.recording import Recorder, RunOptions
        from spark_profiler.history.check_store import CheckStore
        from spark_profiler.history.series import series_of

        name = self.history_name
        if not (name or isinstance(self.where, str | None)):
            raise RequestError("A history knows a table by its filter, so that must be SQL text; pass name= instead.")
        run.step("Reading the history")
        updates, former = series_of(
            run.spark, location, Input.of(self.source), name, None if name else str(self.where or "")
        )
        run_id = None if self.run_id is None else str(self.run_id)
        options = RunOptions(parse_run_time(self.at), run_id, self.accept, self._naming_job())
        return Recorder(CheckStore(updates), options, run.started_at, former)

    def _naming_job(self) -> str:
        return ""

    def _check(self, run: Run, recorder: "Recorder | None") -> Verdict:
        from spark_profiler.checks.planning import raw_text_columns
        from spark_profiler.checks.runner import check_source

        rules, baseline = rules_of(self.chosen_rules), self._baseline()
        table = Input.of(self.source)._replace(mask=self.mask, passes_rows=True, keeps_raw_text=self.keep_rows)
        whole = open_source(run, table._replace(as_text=raw_text_columns(rules, self.where)), is_scanned=True)
        if recorder:
            whole = recorder.masking(whole, mask_names(self.mask), self.keep_mask)
        # A superset that names the same table is read at the same version. It has no read options, though.
        opened = {} if table.options else {identity_of(table.source): whole}
        source = whole
        for rule in rules:
            for sql in rule.expressions:
                source = source.for_condition(sql)
        at, name = time_of_judging(parse_run_time(self.at), run.started_at), self.history_name
        record, rows = check_source(
            run, source.where(self.where), rules, self.keep_rows, baseline, opened, at=at, recorder=recorder, name=name
        )
        return Verdict(record, run.spark, rows)

    def _baseline(self) -> TableProfile | Input | None:
        if self.baseline is None or not any(rule.needs_baseline for rule in self.chosen_rules):
            return None
        baseline = load_if_saved(self.baseline)
        return baseline.only_table if isinstance(baseline, Profile) else Input(baseline)


class StepNamedCheck(CheckOperation, frozen=True):
    """The step of a `job` whose own name stands for the table's. Other jobs may have steps of that name too."""

    job: str = ""

    def _naming_job(self) -> str:
        return self.job
