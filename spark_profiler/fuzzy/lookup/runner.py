"""A lookup as Spark joins."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.numbering import content
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.blocking import reach_of_lookup
from spark_profiler.fuzzy.candidates import all_pairs, candidates, postings, spread
from spark_profiler.fuzzy.lookup.cutoff import (
    CLEAR_LEAD,
    RANKS,
    STEPS,
    Cutoff,
    Tally,
    can_learn,
    choose_cutoff,
    usual_cutoff,
)
from spark_profiler.fuzzy.lookup.index import Index, Reference, build, saved
from spark_profiler.fuzzy.lookup.scoring import Scoring, admitted, scored
from spark_profiler.fuzzy.notes import note_of, with_note
from spark_profiler.fuzzy.sides import Side, delimiters_by_column, spellings
from spark_profiler.fuzzy.stand_ins.survey import find_stand_ins
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.matches import Lookup, Match, describe_shared
from spark_profiler.model.sources import Stability
from spark_profiler.sinks.destination import Destination
from spark_profiler.sources.source import Source

SIMILARITY = "_Similarity"

# Confidence is a softmax over the rivals, and over "none of them", which scores as a middling pair does.
_RIVALS, _SHARPNESS, _NO_MATCH = 10, 22, 0.5
_TASK_PAIRS = 100_000
_PAIRS = "input string, reference string, input_text string, text string"


def look_up(
    source: Source,
    reference: Source,
    on: Sequence[Match],
    select: Mapping[ColumnName, str] | None,
    lookup: Lookup,
    place: Destination | None,
    run: Run,
) -> DataFrame:
    ours = Side(source, [match.column for match in on])
    theirs = Side(reference, [match.reference or match.column for match in on])
    chosen = list(range(len(theirs.names))) if select is None else theirs.positions(list(select))
    usual = ours.names_for_copies(theirs.names)
    copied = list(usual if select is None else select.values())
    added = [*copied, SIMILARITY, "_Confidence", *ours.similarity_names(on)]
    ours.check_free(added, "rename one, with select or with alias")
    least = [match.min_similarity for match in on if not match.exact]

    run.step("Reading")
    inputs = ours.spelled(ours.pinned(range(len(ours.aliases)), run), theirs, on, lookup.stand_ins)
    known = theirs.spelled(theirs.pinned(chosen, run), ours, on, lookup.stand_ins)
    delimiters = delimiters_by_column(lookup.delimiters, ours, theirs)
    # The reference's records do not depend on the input, or no saved index would last.
    their_stand_ins, their_shared = find_stand_ins(known, on, lookup)
    own_stand_ins, own_shared = find_stand_ins(inputs, on, lookup)
    stand_ins = [own.including(values) for own, values in zip(own_stand_ins, their_shared, strict=True)]
    shared = [sorted({*own, *values}) for own, values in zip(own_shared, their_shared, strict=True)]
    wanted = run.copy(spellings(inputs, on, delimiters, stand_ins).withColumn("id", F.xxhash64("spelling")))
    count, listed = wanted.count(), Reference(known, on, delimiters, their_stand_ins)
    index = saved(place, listed, run) if place else build(listed, count, run)

    run.step("Matching")
    scoring = Scoring(index.rarity, least, rules_out=lookup.threshold == "auto")
    ranked = _ranked(_pairs(wanted, count, index, lookup), scoring, lookup.max_matches)
    if lookup.threshold != "auto":
        cutoff = Cutoff(lookup.threshold, penalty=0)
    elif can_learn(count, index.about.records):
        ranked = run.copy(ranked)  # It is read for the tally, and again for the matches.
        cutoff = choose_cutoff(_tally(ranked), usual_cutoff(index.about.records, len(least)))
    else:
        cutoff = usual_cutoff(index.about.records, len(least))
    pairs = _admitted(ranked, scoring, cutoff, lookup.max_matches)
    values = (F.col(theirs.aliases[position]).alias(f"r{number}") for number, position in enumerate(chosen))
    offered = known.select(F.col("spelling").alias("reference"), *values, *theirs.raw_columns(chosen))
    matches = _with_rows(pairs, offered, lookup.max_matches)
    as_typed = [*ours.raw_columns(), *theirs.raw_columns(chosen)]
    figures = ("similarity", "confidence", *(f"s{number}" for number in range(len(least))))
    output = inputs.join(matches, F.col("spelling") == F.col("input"), "left").select(
        *ours.aliases,
        *(f"r{number}" for number in range(len(chosen))),
        *(F.coalesce(f, F.lit(0.0)) for f in figures),
        *as_typed,
    )
    result = run.copy(output, is_returned=True).toDF(*ours.names, *added, *as_typed)
    copies_of = dict(zip(chosen, copied, strict=True))
    compared = [
        (ours.names[one], copies_of.get(other)) for one, other in zip(ours.matched, theirs.matched, strict=True)
    ]
    note = {"pairs": compared, "copied": copied, "threshold": cutoff.threshold, "is_chosen": scoring.rules_out}
    noted = with_note(result, SIMILARITY, {**note, "stand_ins": ours.by_name(shared)})
    return ours.to_result(noted, [*ours.inferences(), *theirs.inferences(chosen)], stability=Stability.DURABLE)


def describe_choices(found: DataFrame) -> str:
    """What a lookup decided by itself, in words. It is empty if there was nothing to decide."""
    note = note_of(found, SIMILARITY)
    text = f"Chose the threshold {note['threshold']:g}." if note["is_chosen"] else ""
    return (text + describe_shared(note["stand_ins"])).lstrip()


def _pairs(wanted: DataFrame, count: int, index: Index, lookup: Lookup) -> DataFrame:
    ours = wanted.selectExpr("id AS input_id", "spelling AS input", "exact AS input_exact", "text AS input_text")
    about, theirs = index.about, index.records.withColumnRenamed("spelling", "reference")
    agrees = "input_exact = exact"  # keys only hash the exact columns
    if lookup.exhaustive:
        return all_pairs(ours, theirs, agrees, count * about.records)
    reach = reach_of_lookup(about.records, about.letters, lookup.max_matches)
    asked = postings(wanted, index.rarity, reach, "input", about.buckets)
    elected = candidates(asked, index.postings, count, about.records, reach).toDF("input_id", "id").join(theirs, "id")
    # An input's candidates stay together, so that its words are read once.
    together = spread(elected, count * reach.candidates, _TASK_PAIRS, "input_id")
    return together.join(ours, "input_id").where(agrees).sortWithinPartitions("input_id")


def _ranked(pairs: DataFrame, scoring: Scoring, max_matches: int) -> DataFrame:
    """Each input's best pairs, with their `rank`, `similarity`, `contradiction`, `confidence` and `is_clear`."""
    most, shared = max(_RIVALS, max_matches), ["input", "reference", "input_text", "text"]
    schema = f"{_PAIRS}, rows long, id long, similarity double, contradiction double, edits long"
    judged = pairs.select(*shared, "rows", "id").mapInArrow(partial(scored, scoring, most), schema)
    by_input = Window.partitionBy("input")
    in_order = by_input.orderBy(F.desc("similarity"), "edits", "id")
    lead = F.col("similarity") - F.lead("similarity", 1, 0.0).over(in_order)
    ranked = judged.withColumns({"rank": F.row_number().over(in_order), "is_clear": lead >= CLEAR_LEAD})
    odds = F.exp(_SHARPNESS * (F.col("similarity") - _NO_MATCH))
    confidence = odds / (1 + F.sum(F.when(F.col("rank") <= _RIVALS, odds * F.col("rows"))).over(by_input))
    rated = ranked.select(
        *shared, "rank", "similarity", "contradiction", F.round(confidence, 6).alias("confidence"), "is_clear"
    )
    return rated.where(F.col("rank") <= max(max_matches, RANKS))


def _tally(ranked: DataFrame) -> Tally:
    steps = (F.round(F.col(name) * STEPS).alias(name) for name in ("similarity", "contradiction"))
    counts = ranked.where(F.col("rank") <= RANKS).groupBy("rank", "is_clear", *steps).count().collect()
    rank, is_clear, similarity, contradiction, inputs = np.array(sorted(counts), np.int64).reshape(-1, 5).T
    return Tally(rank, is_clear > 0, similarity / STEPS, contradiction / STEPS, inputs)


def _admitted(ranked: DataFrame, scoring: Scoring, cutoff: Cutoff, max_matches: int) -> DataFrame:
    """The pairs that reach the cutoff, with s0 and on for the columns' similarities."""
    figures = "".join(f", s{number} double" for number in range(len(scoring.least)))
    schema = f"{_PAIRS}, rank int, similarity double, contradiction double, confidence double{figures}"
    best = ranked.where(F.col("rank") <= max_matches).drop("is_clear")
    return best.mapInArrow(partial(admitted, scoring, cutoff), schema)


def _with_rows(pairs: DataFrame, rows: DataFrame, most: int) -> DataFrame:
    """Reference rows that are equal in the match columns tie. Their other values decide, whatever the partitioning."""
    copy = F.row_number().over(Window.partitionBy("reference").orderBy(content(*rows.columns[1:])))
    matches = pairs.join(rows.withColumn("copy", copy).where(F.col("copy") <= most), "reference")
    place = F.row_number().over(Window.partitionBy("input").orderBy("rank", "copy"))
    return matches.withColumn("place", place).where(F.col("place") <= most)
