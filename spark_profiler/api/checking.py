"""`sp.check` and `sp.suggest`."""

from typing import TYPE_CHECKING, Unpack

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
    """
    return CheckOperation(
        Input(source, options), rules_of(rules), None, where, baseline, mask_names(mask), keep_rows, timeout=timeout
    ).perform(progress, scratch)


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
