"""A lookup from tables to rows: it reads both sides, has their records matched, and adds the columns of SSIS."""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.lookup.confidence import choose_matches
from spark_profiler.fuzzy.lookup.in_process import score_records
from spark_profiler.fuzzy.lookup.in_spark import find_scored_pairs
from spark_profiler.fuzzy.lookup.index import build_index, frequencies_of, open_or_build_index
from spark_profiler.fuzzy.lookup.matches import Matches, finish_pairs, join_rows
from spark_profiler.fuzzy.lookup.plan import Side, make_plan
from spark_profiler.fuzzy.lookup.scoring import Scoring
from spark_profiler.fuzzy.lookup.search import limits_for
from spark_profiler.fuzzy.outputs import SIMILARITY, LookupNote, with_note
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.sources import Stability
from spark_profiler.sinks.delta.destination import DeltaDestination

SMALL_INPUT, SMALL_REFERENCE = 5000, 10_000
"""Tables of up to this many rows are matched in the driver's process."""

_SMALL_ALL_PAIRS = 500_000  # Without blocking, this many pairs take a few seconds.


def look_up(
    run: Run,
    ours: MatchedTable,
    theirs: MatchedTable,
    select: Mapping[ColumnName, str] | None,
    options: LookupOptions,
    saved_index: DeltaDestination | None,
) -> DataFrame:
    chosen = list(range(len(theirs.names))) if select is None else theirs.positions(list(select))
    copied = ours.names_for_copies(theirs.names) if select is None else list(select.values())
    added = [*copied, SIMILARITY, "_Confidence", *ours.similarity_names]
    ours.check_free(added, "rename one, with select or with alias")

    run.step("Reading")
    inputs = run.stabilise(ours.frame, ours.source.stability, Stability.REPEATABLE)
    needed = theirs.frame.selectExpr(*theirs.columns_at(chosen))
    known = run.stabilise(needed, theirs.source.stability, Stability.REPEATABLE)
    inputs, known = ours.with_texts(inputs, theirs), theirs.with_texts(known, ours)
    sides = Side(ours, inputs), Side(theirs, known)
    matches = None if saved_index else _match_if_small(run, *sides, options)
    matches = matches or _match_in_spark(run, *sides, options, saved_index)

    values = {f"r{number}": theirs.aliases[position] for number, position in enumerate(chosen)}
    renamed = (f"{alias} AS {name}" for name, alias in values.items())
    input_rows = inputs.selectExpr(*ours.aliases, *ours.raw_columns(), "signature")
    reference_rows = known.selectExpr(*renamed, *theirs.raw_columns(chosen), "signature")
    scores = ["similarity", "confidence", *(f"s{number}" for number in range(len(ours.fuzzy)))]
    raw = [*ours.raw_columns(), *theirs.raw_columns(chosen)]
    joined = join_rows(matches, input_rows, reference_rows, options)
    output = joined.selectExpr(*ours.aliases, *values, *(f"coalesce({name}, 0D)" for name in scores), *raw)
    result = run.copy(output, is_returned=True).toDF(*ours.names, *added, *raw)

    copies = dict(zip(chosen, copied, strict=True))
    compared = [(ours.names[one], copies.get(other)) for one, other in zip(ours.matched, theirs.matched, strict=True)]
    kinds = {name: kind.name for name, kind in zip(ours.fuzzy_names, matches.plan.references.kinds, strict=True)}
    threshold = matches.calibration.threshold if options.threshold == "auto" else options.threshold
    note = LookupNote(
        compared, copied, threshold, options.threshold == "auto", ours.by_name(matches.plan.shared), kinds
    )
    inferences = [*ours.inferences(), *theirs.inferences(chosen)]
    return ours.to_result(with_note(result, SIMILARITY, note), inferences, stability=Stability.DURABLE)


def _match_if_small(run: Run, ours: Side, theirs: Side, options: LookupOptions) -> Matches | None:
    """Match in this process, unless a table turns out to be too large for that."""
    inputs = ours.fetch(SMALL_INPUT)
    if not inputs:
        return None
    all_pairs_fit = _SMALL_ALL_PAIRS // max(len(inputs.rows), 1)
    references = theirs.fetch(min(SMALL_REFERENCE, all_pairs_fit) if options.exhaustive else SMALL_REFERENCE)
    if not references:
        return None
    run.step("Matching")
    plan, fuzzy = make_plan(inputs, references), ours.table.fuzzy
    records = inputs.records(theirs.table, plan.inputs), references.records(ours.table, plan.references)
    scored, scoring = score_records(*records, plan.references.kinds, fuzzy, options, run)
    pairs, calibration = choose_matches(scored, 0, scoring, options)
    most_rows = max(
        len(inputs.rows) * min(options.max_matches, len(references.rows)), len(inputs.rows), len(references.rows)
    )
    return Matches(finish_pairs(pairs, scoring), calibration, plan, most_rows)


def _match_in_spark(
    run: Run, ours: Side, theirs: Side, options: LookupOptions, saved_index: DeltaDestination | None
) -> Matches:
    plan = make_plan(ours, theirs)
    probes = run.copy(ours.records(theirs.table, plan.inputs))
    ((count, size),) = probes.selectExpr("count(*)", "sum(octet_length(signature) + octet_length(text))").collect()
    references, kinds = theirs.records(ours.table, plan.references), plan.references.kinds
    if saved_index:
        index = open_or_build_index(run, saved_index, references, kinds)
    else:
        index = build_index(run, references, kinds)

    run.step("Matching")
    scoring = Scoring.of(index.frequencies, frequencies_of(probes, count), kinds, ours.table.fuzzy, options)
    limits = limits_for(index.header.records, index.header.letters, options)
    pair_bytes = int((size or 0) / max(count, 1) + 2 * index.header.letters)
    scored = find_scored_pairs(run, probes, index, scoring, limits, pair_bytes).keep()
    run.step("Choosing the matches")
    pairs, calibration = choose_matches(scored, count * scoring.kept * pair_bytes, scoring, options)
    return Matches(finish_pairs(pairs, scoring), calibration, plan, most_rows=None)
