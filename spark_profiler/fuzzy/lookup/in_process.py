"""A lookup of records that are in this process, for tables so small that Spark's jobs would cost more than the work."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.counting import count_frequencies
from spark_profiler.fuzzy.flows import Flow, LocalFlow
from spark_profiler.fuzzy.lookup.scoring import SCORED, Scoring
from spark_profiler.fuzzy.lookup.search import ReferenceInMemory, limits_for
from spark_profiler.model.lookup import LookupOptions
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import Kinds


def score_records(
    probes: pa.RecordBatch,
    references: pa.RecordBatch,
    kinds: Kinds,
    fuzzy: Sequence[Match],
    options: LookupOptions,
    run: Run | None = None,
) -> tuple[Flow, Scoring]:
    """Return the best scored pairs of each of the input's records, as a kept flow, and what scored them."""
    of_references, of_inputs = (count_frequencies(LocalFlow.of(records), 1) for records in (references, probes))
    scoring = Scoring.of(of_references, of_inputs, kinds, fuzzy, options)
    letters = (pc.sum(pc.utf8_length(references["text"])).as_py() or 0) / max(len(references), 1)
    reference = ReferenceInMemory(references, scoring, limits_for(len(references), letters, options))
    return LocalFlow.of(probes, run).map(reference.best_pairs, SCORED).keep(), scoring
