"""Fuzzy matching's steps in one process, for tests without Spark."""

from collections import defaultdict
from functools import partial
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pyarrow as pa

from spark_profiler.fuzzy.blocking import make_postings, probe_own_blocks
from spark_profiler.fuzzy.flows import LocalFlow
from spark_profiler.fuzzy.frequencies import TermFrequencies, count_features, quantise_counts
from spark_profiler.fuzzy.grouping.linkage import Edges
from spark_profiler.fuzzy.grouping.pipeline import find_groups
from spark_profiler.fuzzy.grouping.plan import Plan
from spark_profiler.fuzzy.grouping.rule import MatchRule
from spark_profiler.fuzzy.keys import blocking_keys
from spark_profiler.fuzzy.kinds.inference import infer_kinds
from spark_profiler.fuzzy.local import distinct_records
from spark_profiler.fuzzy.lookup.confidence import choose_matches
from spark_profiler.fuzzy.lookup.in_process import score_records
from spark_profiler.fuzzy.records import normalise_records
from spark_profiler.fuzzy.stand_ins import StandIns, search_in_arrays
from spark_profiler.fuzzy.text import Texts, hashes_of, join_columns, normalise
from spark_profiler.model.lookup import LookupOptions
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
    return np.concatenate(list(probe_own_blocks(postings(records, count_frequencies(records), limits, "self"), limits)))


def invented_words(dice, count, letters=(5, 9)):
    return ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=dice.randint(*letters))) for _ in range(count)]


def mistyped(dice, text):
    at = dice.randrange(1, len(text) - 1)
    return text[:at] + dice.choice(["", "x" + text[at], "q" if text[at] != "q" else "z"]) + text[at + 1 :]


def lookup_records(inputs, reference, names=None):
    """The records of both sides' rows, each row's signature, and the matches and kinds of the columns."""
    sides = [[row if isinstance(row, tuple) else (row,) for row in rows] for rows in (inputs, reference)]
    on = [Match(name) for name in names or ["c"] * len(sides[0][0])]
    columns = [[pa.array(values, pa.string()) for values in zip(*rows, strict=True)] for rows in sides]
    kinds, signatures = infer_kinds(on, columns[1]), [pa.array(map(repr, rows), pa.large_binary()) for rows in sides]
    normaliser = partial(normalise_records, on, [MATCH_DELIMITERS] * len(on), [StandIns()] * len(on), kinds=kinds)
    records = (
        distinct_records(hashes_of(own).view(np.int64), own, values, normaliser)
        for own, values in zip(signatures, columns, strict=True)
    )
    return *records, [own.to_pylist() for own in signatures], on, kinds


def lookup_options(threshold="auto", one_to_one=False):
    return LookupOptions((), False, threshold, MATCH_DELIMITERS, False, 1, one_to_one)


def looked_up(inputs, reference, threshold="auto", one_to_one=False, names=None):
    """The position of each input's match, or None; and its confidence. Equal rows go in their order."""
    probes, references, (ours, theirs), on, kinds = lookup_records(inputs, reference, names)
    options = lookup_options(threshold, one_to_one)
    scored, scoring = score_records(probes, references, kinds, on, options)
    pairs = choose_matches(scored, 0, scoring, options)[0].collect().to_pylist()
    rows, matches, confidences = (defaultdict(list), defaultdict(list)), [None] * len(ours), [0.0] * len(ours)
    for positions, signatures in zip(rows, (ours, theirs), strict=True):
        for position, signature in enumerate(signatures):
            positions[signature].append(position)
    for pair in sorted(pairs, key=lambda pair: (-pair["similarity"], pair["edits"], pair["input_id"], pair["id"])):
        own, others = rows[0][pair["input"]], rows[1][pair["reference"]]
        for _ in range(pair["links"] if one_to_one else len(own)):
            position = own.pop(0)
            matches[position], confidences[position] = others.pop(0) if one_to_one else others[0], pair["confidence"]
    return matches, confidences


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
