"""A lookup as Spark jobs: the input's records probe an index of the reference, and the best pairs become rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.numbering import content, first_in_each
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import lookup_limits
from spark_profiler.fuzzy.candidates import all_pairs, build_postings, candidate_pairs, repartition_by_work
from spark_profiler.fuzzy.lookup import cutoff as cutoffs
from spark_profiler.fuzzy.lookup.index import Index, build_index, open_or_build_index
from spark_profiler.fuzzy.lookup.scoring import Scoring, score_columns, score_pairs
from spark_profiler.fuzzy.outputs import SIMILARITY, LookupNote, with_note
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.fuzzy.stand_ins import known_stand_ins, search_for_stand_ins
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.matches import Match
from spark_profiler.model.sources import Stability
from spark_profiler.sinks.delta.destination import DeltaDestination

# Confidence is a softmax over the best candidates, and over "none of them", which scores as a middling pair does.
_SOFTMAX_CANDIDATES, _SHARPNESS, _NO_MATCH = 10, 22, 0.5
_TASK_PAIRS = 100_000
_PAIRS = "input string, reference string, input_text string, text string"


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
    known = run.stabilise(
        theirs.frame.select(*theirs.columns_at(chosen)), theirs.source.stability, Stability.REPEATABLE
    )
    inputs, known = ours.with_texts(inputs, theirs), theirs.with_texts(known, ours)
    stand_ins = known_stand_ins(options, may_be_codes=len(ours.on) == 1)
    their_shared, own_shared = (search_for_stand_ins(rows, ours.on, stand_ins) for rows in (known, inputs))
    shared = [sorted({*own, *values}) for own, values in zip(own_shared, their_shared, strict=True)]
    # The reference's records must not depend on the input, or no saved index would last.
    references = theirs.records(known, ours, map(stand_ins.including, their_shared))
    probes = ours.records(inputs, theirs, map(stand_ins.including, shared))
    probes = run.copy(probes.withColumn("id", F.xxhash64("signature")))
    count = probes.count()
    index = open_or_build_index(run, saved_index, references) if saved_index else build_index(run, references, count)

    run.step("Matching")
    pairs, threshold = _match_records(run, probes, count, index, ours.fuzzy, options)
    values = {f"r{number}": F.col(theirs.aliases[position]) for number, position in enumerate(chosen)}
    reference_rows = known.withColumns({"reference": F.col("signature"), **values})
    matches = _with_rows(pairs, reference_rows.select("reference", *values, *theirs.raw_columns(chosen)), options)
    scores = ["similarity", "confidence", *(f"s{number}" for number in range(len(ours.fuzzy)))]
    raw = [*ours.raw_columns(), *theirs.raw_columns(chosen)]
    joined = inputs.join(matches, F.col("signature") == F.col("input"), "left")
    output = joined.select(*ours.aliases, *values, *(F.coalesce(name, F.lit(0.0)) for name in scores), *raw)
    result = run.copy(output, is_returned=True).toDF(*ours.names, *added, *raw)

    copies = dict(zip(chosen, copied, strict=True))
    compared = [(ours.names[one], copies.get(other)) for one, other in zip(ours.matched, theirs.matched, strict=True)]
    note = LookupNote(compared, copied, threshold, options.threshold == "auto", ours.by_name(shared))
    inferences = [*ours.inferences(), *theirs.inferences(chosen)]
    return ours.to_result(with_note(result, SIMILARITY, note), inferences, stability=Stability.DURABLE)


def _match_records(
    run: Run, probes: DataFrame, count: int, index: Index, fuzzy: Sequence[Match], options: LookupOptions
) -> tuple[DataFrame, float]:
    """Return the matching pairs of signatures, with s0, s1 and so on for the columns' scores, and the threshold."""
    min_similarities = [match.min_similarity for match in fuzzy]
    scoring = Scoring(index.frequencies, min_similarities, rules_out=options.threshold == "auto")
    ranked = _rank_pairs(_find_pairs(probes, count, index, options), scoring, options.max_matches)
    cutoff = cutoffs.default_cutoff(index.header.records, len(min_similarities))
    if options.threshold != "auto":
        cutoff = cutoffs.Cutoff(options.threshold, penalty=0)
    elif cutoffs.can_learn(count, index.header.records):
        ranked = run.copy(ranked)  # It is read for the histogram, and again for the matches.
        cutoff = cutoffs.choose_cutoff(_count_scores(ranked), cutoff)
    by_column = "".join(f", s{number} double" for number in range(len(min_similarities)))
    schema = f"{_PAIRS}, rank int, similarity double, confidence double{by_column}"
    is_match = (F.col("rank") <= options.max_matches) & cutoff.accepts(F.col("similarity"), F.col("contradiction"))
    matches = ranked.where(is_match).drop("contradiction", "is_clear")
    return matches.mapInArrow(partial(score_columns, scoring), schema), cutoff.threshold


def _find_pairs(probes: DataFrame, count: int, index: Index, options: LookupOptions) -> DataFrame:
    ours = probes.selectExpr("id AS input_id", "signature AS input", "exact AS input_exact", "text AS input_text")
    header, theirs = index.header, index.records.withColumnRenamed("signature", "reference")
    exact_agree = "input_exact = exact"  # Blocking keys only hash the exact columns.
    if options.exhaustive:
        return all_pairs(ours, theirs, exact_agree, count * header.records)
    limits = lookup_limits(header.records, header.letters, options.max_matches)
    postings = build_postings(probes, index.frequencies, limits, "probe", header.buckets)
    candidates = candidate_pairs(postings, index.postings, count, header.records, limits).toDF("input_id", "id")
    # An input's candidates stay together, so that its words are read once.
    together = repartition_by_work(candidates.join(theirs, "id"), count * limits.top_k, _TASK_PAIRS, "input_id")
    return together.join(ours, "input_id").where(exact_agree).sortWithinPartitions("input_id")


def _rank_pairs(pairs: DataFrame, scoring: Scoring, max_matches: int) -> DataFrame:
    """Return each input's best pairs, with their `rank`, `similarity`, `contradiction`, `confidence` and `is_clear`."""
    most, shared = max(_SOFTMAX_CANDIDATES, max_matches), ["input", "reference", "input_text", "text"]
    schema = f"{_PAIRS}, rows long, id long, similarity double, contradiction double, edits long"
    scored = pairs.select(*shared, "rows", "id").mapInArrow(partial(score_pairs, scoring, most), schema)
    by_input = Window.partitionBy("input")
    in_order = by_input.orderBy(F.desc("similarity"), "edits", "id")
    lead = F.col("similarity") - F.lead("similarity", 1, 0.0).over(in_order)
    ranked = scored.withColumns({"rank": F.row_number().over(in_order), "is_clear": lead >= cutoffs.CLEAR_LEAD})
    odds = F.exp(_SHARPNESS * (F.col("similarity") - _NO_MATCH))
    total = F.sum(F.when(F.col("rank") <= _SOFTMAX_CANDIDATES, odds * F.col("rows"))).over(by_input)
    confidence = F.round(odds / (1 + total), 6).alias("confidence")
    rated = ranked.select(*shared, "rank", "similarity", "contradiction", confidence, "is_clear")
    return rated.where(F.col("rank") <= max(max_matches, cutoffs.RANKS))


def _count_scores(ranked: DataFrame) -> cutoffs.CandidateHistogram:
    steps = (F.round(F.col(name) * cutoffs.STEPS).alias(name) for name in ("similarity", "contradiction"))
    counts = ranked.where(F.col("rank") <= cutoffs.RANKS).groupBy("rank", "is_clear", *steps).count().collect()
    rank, is_clear, *scores, inputs = np.array(sorted(counts), np.int64).reshape(-1, 5).T
    similarity, contradiction = np.divide(scores, cutoffs.STEPS)
    return cutoffs.CandidateHistogram(rank, is_clear > 0, similarity, contradiction, inputs)


def _with_rows(pairs: DataFrame, rows: DataFrame, options: LookupOptions) -> DataFrame:
    """Join the reference's rows. Those with one signature tie, and their other values decide among them."""
    first_rows = first_in_each(rows, "reference", [content(*rows.columns[1:])], options.max_matches, "tie_rank")
    matches = pairs.join(first_rows, "reference")
    return first_in_each(matches, "input", ["rank", "tie_rank"], options.max_matches, "row_rank")
