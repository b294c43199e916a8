"""`sp.check` and `sp.suggest`."""

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Unpack

from spark_profiler.api.history import History
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.masks import Mask, mask_names
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.compare import Comparable
from spark_profiler.results.rules import Rules, RulesLike, rules_of
from spark_profiler.results.verdict import Verdict
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import start_run
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression


def check(
    source: SourceLike,
    rules: RulesLike,
    *,
    where: "str | Expression | None" = None,
    baseline: "Comparable | None" = None,
    keep_rows: bool = True,
    mask: Mask = (),
    tags: str | Iterable[str] | None = None,
    name: str | None = None,
    history: PathLike | History | None = None,
    at: date | str | None = None,
    run_id: str | int | None = None,
    accept: bool = False,
    keep_mask: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Verdict:
    """Check a table against some rules, on exact metrics, and split its rows into `good` and `quarantine`.

    Args:
        rules: Rules of `sp.expect`, or the path of a YAML file.
        where: A condition that picks the rows.
        baseline: What the rules on changes compare with: a profile, a saved one, or a table.
        keep_rows: False gives the verdict alone, which spares copying a source of files.
        mask: Columns whose values stay out of the verdict and of errors. `good` and `quarantine` keep theirs.
        tags: Check only the rules that have any of these tags.
        name: What the history and the verdict call the table. With a history, a DataFrame needs one.
        history: A folder, a schema or an `sp.History`. `Usual` judges by it, and the run is added to it once.
        at: The date or time that the run is of, by default now. Only the runs before it count as its past.
        run_id: Names this load in the history. Without it `at` does, and without that the data.
        accept: Take this run's unusual figures for the new level. Their rules then pass.
        keep_mask: False drops the mask that the history has kept, so that only `mask` holds.
    """
    return CheckOperation(
        source=Input(source, options),
        rules=rules_of(rules),
        where=where,
        baseline=baseline,
        mask=mask_names(mask),
        keep_rows=keep_rows,
        tags=_as_list(tags),
        history=history.location if isinstance(history, History) else history,
        history_name=name,
        at=at,
        run_id=run_id,
        accept=accept,
        keep_mask=keep_mask and mask is not False,
        timeout=timeout,
    ).perform(progress, scratch)


def _as_list(tags: str | Iterable[str] | None) -> list[str]:
    if tags is None:
        return []
    return list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]


def suggest(
    source: SourceLike,
    *,
    where: "str | Expression | None" = None,
    mask: Mask = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Rules:
    """Suggest rules to review. This table passes them, and they leave room for more data like it.

    Args:
        mask: Columns that get no rule with values or limits, and patterns without literals.
    """
    table = Input(source, options, mask=mask)
    with start_run([table], timeout, progress, scratch) as run:
        from spark_profiler.checks.suggesting import suggest_rules

        heading, suggested = suggest_rules(run, table, where)
    return Rules((rule for rule, _ in suggested), heading=[heading], remarks=suggested)
