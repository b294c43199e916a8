"""Fuzzy matching's steps in one process, for tests without Spark."""

from functools import partial
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pyarrow as pa

from spark_profiler.fuzzy.blocking import lookup_limits, make_postings, probe_blocks, top_candidates
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.frequencies import TermFrequencies, count_features, quantise_counts
from spark_profiler.fuzzy.grouping.linkage import Edges
from spark_profiler.fuzzy.grouping.pipeline import find_groups
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.keys import blocking_keys
from spark_profiler.fuzzy.kinds.inference import infer_kinds
from spark_profiler.fuzzy.lookup import cutoff
from spark_profiler.fuzzy.lookup.scoring import compare
from spark_profiler.fuzzy.ragged import ranks_in_runs, top_k
from spark_profiler.fuzzy.records import normalise_records
from spark_profiler.fuzzy.stand_ins import StandIns, search_in_arrays
from spark_profiler.fuzzy.text import Texts, join_columns, normalise
from spark_profiler.model.matches import MATCH_DELIMITERS, Match
from spark_profiler.model.requests import Ignorable
from spark_profiler.model.stand_ins import LIKELY_STAND_IN

KNOWN = StandIns(LIKELY_STAND_IN)


def cleaned(rows):
    """Records, of texts or of tuples of texts."""
    columns = zip(*(row if isinstance(row, tuple) else (row,) for row in rows), strict=True)
    return join_columns([normalise(pa.array(c, pa.string()), get_args(Ignorable), MATCH_DELIMITERS) for c in columns])


def shared_stand_ins(rows):
    """By column, the stand-ins that only their sharing gives away."""
    columns = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]
    return search_in_arrays(columns, [Match("c")] * len(columns), KNOWN)


def without_stand_ins(rows):
    """Rows of texts, with None for each stand-in."""
    columns = zip(zip(*rows, strict=True), shared_stand_ins(rows), strict=True)
    blanked = (KNOWN.including(shared).as_nulls(pa.array(values, pa.string())) for values, shared in columns)
    return list(zip(*(values.to_pylist() for values in blanked), strict=True))


def count_frequencies(records):
    return TermFrequencies.of(
        len(records), quantise_counts(count_features(Texts(records), np.zeros(len(records), "u8")))
    )


def postings(records, frequencies, limits, role):
    texts = Texts(records)
    return make_postings(
        texts, np.arange(len(texts)), blocking_keys(texts, np.zeros(len(texts), "u8"), frequencies, limits, role)
    )


def hits(records, limits):
    return np.concatenate(
        list(probe_blocks(postings(records, count_frequencies(records), limits, "self"), None, limits))
    )


def invented_words(dice, count, letters=(5, 9)):
    return ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=dice.randint(*letters))) for _ in range(count)]


def mistyped(dice, text):
    at = dice.randrange(1, len(text) - 1)
    return text[:at] + dice.choice(["", "x" + text[at], "q" if text[at] != "q" else "z"]) + text[at + 1 :]


def looked_up(inputs, reference):
    """The position of each input's match under "auto", or None; and the cutoff."""
    probes, references = cleaned(inputs), cleaned(reference)
    frequencies, limits = (
        count_frequencies(references),
        lookup_limits(len(references), references.nbytes / len(references) - 8, 1),
    )
    found_hits = list(
        probe_blocks(
            postings(probes, frequencies, limits, "probe"),
            postings(references, frequencies, limits, "reference"),
            limits,
        )
    )
    if not sum(map(len, found_hits)):
        return [None] * len(inputs), None
    ids, others = top_candidates(np.concatenate(found_hits), limits)
    similarity, contradiction, is_ruled_out = compare(probes.take(ids), references.take(others), frequencies)
    kept = np.flatnonzero((similarity > 0) & ~is_ruled_out)
    kept = kept[top_k(ids[kept], -similarity[kept], cutoff.RANKS)]
    ranks, scores = ranks_in_runs(ids[kept]) + 1, (similarity[kept], contradiction[kept])
    chosen = cutoff.default_cutoff(len(references), Texts(references[:1]).width)
    if cutoff.can_learn(len(probes), len(references)):
        leads = scores[0] - np.append(scores[0][1:] * (ranks[1:] > 1), 0)
        chosen = cutoff.choose_cutoff(
            cutoff.CandidateHistogram(ranks, leads >= cutoff.CLEAR_LEAD, *np.round(scores, 2), np.ones_like(ranks)),
            chosen,
        )
    matched = kept[(ranks == 1) & chosen.accepts(*scores)]
    matches = dict(zip(ids[matched].tolist(), others[matched].tolist(), strict=True))
    return [matches.get(position) for position in range(len(inputs))], chosen


def planned(columns, on, threshold="auto", stand_ins=True):
    """The plan of `fuzzy_group` for columns of text, each with its `Match`, and their rows, numbered from 1."""
    columns = [pa.array(column, pa.string()) if isinstance(column, list | tuple) else column for column in columns]
    known, fuzzy = KNOWN if stand_ins else StandIns(), [match for match in on if not match.exact]
    shared = search_in_arrays(columns, on, known)
    kinds = infer_kinds(fuzzy, [column for column, match in zip(columns, on, strict=True) if not match.exact])
    missing = [known.including(values) for values in shared]
    normalise = partial(normalise_records, on, [MATCH_DELIMITERS] * len(on), missing, kinds=kinds)
    rule = MatchRule.cautious(fuzzy) if threshold == "auto" else MatchRule.given(threshold, fuzzy)
    plan = Plan(fuzzy, kinds, shared, normalise, rule, threshold == "auto", is_exhaustive=False, table_width=len(on))
    gaps = sum(column.is_null().to_numpy(zero_copy_only=False).astype(int) for column in columns)
    names = ["row", "gaps", *(f"m{number}" for number in range(len(on)))]
    return plan, LocalFlow.of(pa.record_batch([np.arange(len(gaps)) + 1, gaps, *columns], names))


def grouped_columns(columns, on, threshold="auto", stand_ins=True, buckets=1):
    """The groups of `planned` rows, and their plan. `canonical` and `edges` name rows by their positions."""
    plan, rows = planned(columns, on, threshold, stand_ins)
    groups = find_groups(plan, rows, buckets)
    ids, canonical_ids, *similarities = (column.to_numpy() for column in groups.members.collect().columns)
    canonical, scores = np.arange(rows.count()), np.ones((rows.count(), len(similarities)))
    canonical[ids - 1], scores[ids - 1] = canonical_ids - 1, np.column_stack(similarities)
    one, other, *totals = (groups.edges.collect()[name].to_numpy() for name in Edges._fields)
    found = {"canonical": canonical, "scores": scores[:, 0], "by_column": scores[:, 1:]}
    return SimpleNamespace(**found, edges=Edges(one - 1, other - 1, *totals), scorer=groups.scorer), plan


def grouped(rows, threshold="auto", names=None):
    """The position of each row's canonical row, each row's score, and the rule. No value is taken for a stand-in."""
    columns = list(zip(*(row if isinstance(row, tuple) else (row,) for row in rows), strict=True))
    on = [Match(name) for name in names or ["c"] * len(columns)]
    groups, _ = grouped_columns(columns, on, threshold, stand_ins=False)
    return groups.canonical.tolist(), groups.scores.tolist(), groups.scorer.rule
