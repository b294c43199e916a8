"""`sp.cleanse`, `sp.suggestions`, `sp.discover_knowledge` and `sp.repair`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.operations.cleansing import CleanseOperation, DependencyLike, RepairOperation, draft_knowledge
from spark_profiler.operations.fields import listed
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.results.rows import Repaired
from spark_profiler.sources.inputs import Input, SourceLike
from spark_profiler.sources.opening import opened, start_run
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def cleanse(
    source: SourceLike,
    kb: KnowledgeBase | PathLike,
    domains: Mapping[str, str] | Mapping[str | tuple[str, ...], str],
    *,
    min_correction: float = 0.8,
    min_suggestion: float | None = None,
    standardize: bool = True,
    aliases: Mapping[str, str] | None = None,
    strict: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> "DataFrame":
    """Check and correct columns by a knowledge base.

    Every row of `source` comes out, with `_Source`, `_Output`, `_Status`, `_Confidence`, `_Reason` and `_Suggestion`
    for each cleansed column, and a `Record_Status`.

    Args:
        domains: Each column's domain. A composite domain takes one column to parse, or a tuple of columns.
        min_correction: The least confidence at which a near match is Corrected.
        min_suggestion: The least at which it is an Auto suggest, which leaves `_Output` as it was. By default 0.7, or
            `min_correction` if that is less.
        standardize: Give `_Output` its domain's output format.
        aliases: What to call a column in the names of its outputs.
        strict: A New value makes its record New. In DQS it does not, unless all are.
    """
    return CleanseOperation(
        Input(source, options),
        kb,
        domains,
        min_correction,
        min_suggestion,
        standardize,
        aliases,
        strict,
        timeout=timeout,
    ).perform(progress, scratch)


def suggestions(cleansed: SourceLike, *, scratch: PathLike | None = None) -> "DataFrame":
    """List the near matches and New values of a result of `cleanse`. `KnowledgeBase.accept` takes them back."""
    with opened([Input(cleansed)], scratch=scratch) as (tables, _):
        from spark_profiler.cleansing.domains.suggestions import list_suggestions
        from spark_profiler.sources.rows import Rows

        return list_suggestions(Rows(tables[0]))


def discover_knowledge(
    source: SourceLike,
    columns: Sequence[str] = (),
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> KnowledgeBase:
    """Draft a knowledge base, with a domain for each of these columns, or else for each text column that suggests one.

    Frequent values are correct, rare ones near them are misspelt, and the patterns of codes become rules.
    """
    table = Input(source, options, listed(columns))
    with start_run([table], timeout, progress, scratch) as run:
        return draft_knowledge(run, table, listed(columns))


def repair(
    source: SourceLike,
    key: str | Sequence[str] = (),
    *,
    dependencies: Iterable[DependencyLike] = (),
    kb: KnowledgeBase | PathLike | None = None,
    domains: Mapping[str, str] | None = None,
    discover: bool | None = None,
    columns: Sequence[str] = (),
    max_size: int = 1,
    fill: bool = False,
    min_confidence: float = 0.9,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> Repaired:
    """Repair the cells that the rest of the table shows to be wrong. The source is not written to.

    Args:
        key: Unique columns that name a row in the log, and are never changed.
        dependencies: Pairs of determinant and dependent that are known to hold, or what `find_dependencies` found.
        domains: Each text column's domain in the knowledge base `kb`.
        discover: Look for dependencies and misspellings. By default only if none of the above is given.
        columns: The only columns to change.
        max_size: The most columns in a determinant that is discovered.
        fill: Also fill dependents that are NULL or blank.
        min_confidence: A weaker candidate is logged as a suggestion, and not applied. One that the row does not bear
            out has at most 0.75, and so has a change of a name, an accent or an identifier.
    """
    return RepairOperation(
        Input(source, options),
        listed(key),
        list(dependencies),
        kb,
        domains,
        discover,
        listed(columns),
        max_size,
        fill,
        min_confidence,
        timeout=timeout,
    ).perform(progress, scratch)
