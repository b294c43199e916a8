"""`sp.cleanse`, `sp.suggestions`, `sp.discover_knowledge` and `sp.repair`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from spark_profiler.api.profiling import profile
from spark_profiler.engine.calls import takes_scratch
from spark_profiler.engine.control import Progress
from spark_profiler.engine.files import PathLike
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import Cleansing, CompositeDomain
from spark_profiler.model.repairs import Repairing
from spark_profiler.model.requests import FunctionalDependency, NullRatio, Pattern
from spark_profiler.model.searches import Dependency
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.sources.opening import SourceLike, Wanted, opened, opened_rows
from spark_profiler.sources.options import ReadArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

DependencyLike = Dependency | FunctionalDependency | tuple[str | Sequence[str], str]


class Repaired(NamedTuple):
    """Every row of the source, and a line for each cell that was changed or might be."""

    table: "DataFrame"
    changes: "DataFrame"


@takes_scratch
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
    """Every row of `source`, with `_Source`, `_Output`, `_Status`, `_Confidence`, `_Reason` and `_Suggestion` for
    each cleansed column, and a `Record_Status`.

    Args:
        domains: Each column's domain. A composite domain takes one column to parse, or a tuple of columns.
        min_correction: The least confidence at which a near match is Corrected.
        min_suggestion: The least at which it is an Auto suggest, which leaves `_Output` as it was. By default 0.7, or
            `min_correction` if that is less.
        standardize: Give `_Output` its domain's output format.
        aliases: What to call a column in the names of its outputs.
        strict: A New value makes its record New. In DQS it does not, unless all are.
    """
    least = min(0.7, min_correction) if min_suggestion is None else min_suggestion
    cleansing, kb = Cleansing(min_correction, least, standardize, strict), _loaded(kb)
    if not isinstance(domains, Mapping) or not domains:
        raise RequestError("domains needs each column's domain, as in {'month': 'Months'}.")
    references = kb.references(domains.values())
    as_text: list[str] = []
    for columns, name in domains.items():
        if isinstance(domain := kb[name], CompositeDomain) or domain.reads_text:
            as_text += [columns] if isinstance(columns, str) else columns
    sources = [Wanted(source, options, as_text), *references.values()]
    with opened_rows(sources, timeout, progress) as (tables, control):
        from spark_profiler.cleansing.domains import runner
        from spark_profiler.cleansing.domains.slots import slots_of
        from spark_profiler.sources.rows import Rows

        rows, *others = map(Rows, tables)
        slots, groups = slots_of(rows, kb.knowledge, dict(domains.items()), aliases or {})
        return runner.cleanse(rows, slots, groups, dict(zip(references, others, strict=True)), cleansing, control)


@takes_scratch
def suggestions(cleansed: SourceLike, *, scratch: PathLike | None = None) -> "DataFrame":
    """The near matches and New values in a result of `cleanse`, to review. `KnowledgeBase.accept` takes them back."""
    with opened([Wanted(cleansed, {})]) as (tables, _):
        from spark_profiler.cleansing.domains import suggestions
        from spark_profiler.sources.rows import Rows

        return suggestions.suggestions(Rows(tables[0]))


@takes_scratch
def discover_knowledge(
    source: SourceLike,
    columns: Sequence[str] = (),
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
    **options: Unpack[ReadArguments],
) -> KnowledgeBase:
    """A draft to review, with a domain for each of these columns, or else for each text column that suggests one.

    Frequent values are correct, rare ones near them are misspelt, and the patterns of codes become rules.
    """
    columns = [columns] if isinstance(columns, str) else columns
    with opened([Wanted(source, options, columns)], timeout, progress) as (tables, control):
        from spark_profiler.cleansing.domains.drafting import draft
        from spark_profiler.engine.materialise import Copies
        from spark_profiler.sources.rows import Rows

        rows = Rows(tables[0])
        named = rows.plain_positions(columns)
        positions = named or [position for position in range(len(rows.own)) if rows.kind(position) is Kind.TEXT]
        if not positions:
            raise RequestError(f"{tables[0].source} has no text column; name the columns to draft domains for.")
        with Copies("Drafting a knowledge base") as copies:
            frame = rows.frame.select(*(rows.own[position] for position in dict.fromkeys(positions)))
            frame = frame if tables[0].is_pinned else copies.step(frame)
            control.step("Finding patterns")
            found = profile(frame, [NullRatio(), Pattern()])
            control.step("Finding values")
            return KnowledgeBase(draft(rows, frame, {p: found[rows.own[p]] for p in positions}, copies))


@takes_scratch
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
    """Mend the cells that the rest of the table shows to be wrong. The source is not written to.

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
    given, domains = list(map(_dependency, dependencies)), domains or {}
    if bool(kb) != bool(domains):
        raise RequestError("kb and domains, which maps columns to it, go together; pass both.")
    is_discovered = not (given or domains) if discover is None else discover
    repairing = Repairing(key or (), columns or (), given, is_discovered, max_size, fill, min_confidence)
    kb = _loaded(kb or KnowledgeBase([]))
    wanted, references = [kb.knowledge.single(name) for name in domains.values()], kb.references(domains.values())
    sources = [Wanted(source, options, list(domains)), *references.values()]
    with opened_rows(sources, timeout, progress) as (tables, control):
        from spark_profiler.cleansing.repair.runner import Repair
        from spark_profiler.engine.materialise import Copies
        from spark_profiler.sources.rows import Rows

        rows, *others = map(Rows, tables)
        by_name, positions = dict(zip(references, others, strict=True)), rows.plain_positions(list(domains))
        if odd := [rows.names[position] for position in positions if rows.kind(position) is not Kind.TEXT]:
            raise RequestError(f"{odd[0]!r} is not text, so a domain cannot repair it; use cleanse.")
        with Copies("A repair") as copies:
            mapped = {p: (domain, by_name.get(domain.name)) for p, domain in zip(positions, wanted, strict=True)}
            return Repaired(*Repair(rows, repairing, copies, control).run(mapped))


def _loaded(kb: KnowledgeBase | PathLike) -> KnowledgeBase:
    return kb if isinstance(kb, KnowledgeBase) else KnowledgeBase.load(kb)


def _dependency(given: DependencyLike) -> Dependency:
    match given:
        case Dependency():
            return given
        case FunctionalDependency():
            return _dependency((list(map(str, given.determinant)), str(given.dependent)))
        case (determinant, str(dependent)):
            return Dependency((determinant,) if isinstance(determinant, str) else tuple(determinant), dependent, 1.0)
    raise RequestError(f"{given!r} is not a dependency; write a pair such as ('zip', 'state').")
