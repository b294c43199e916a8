"""The best pairs of records that ended in different groups, which a person may want to decide."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.batches import Batches, batch_of
from spark_profiler.fuzzy.flows import cogroup, look_up, to_one_bucket
from spark_profiler.fuzzy.grouping.pipeline import Groups
from spark_profiler.fuzzy.grouping.tasks import as_total
from spark_profiler.fuzzy.ragged import row_codes

_SLACK = 0.15  # A pair that scores this much below the threshold is still worth a look.
_MISSES = pa.schema({name: pa.int64() for name in ("one", "other", "one_group", "other_group", "total")})


def find_near_misses(groups: Groups, most: int, buckets: int) -> pa.RecordBatch:
    """Return `one` and the `other`, their canonical rows and their `total`. Two groups get only their best pair."""
    misses = groups.edges.map(partial(_close_edges, as_total(groups.scorer.rule.threshold - _SLACK)), _MISSES)
    members = groups.members.map(_ids_only, pa.schema({"id": pa.int64(), "canonical": pa.int64()}))
    for group in ("one_group", "other_group"):
        misses = look_up(misses, group, members, buckets)
    best = misses.map(partial(_best_pairs, most)).by(to_one_bucket, is_streamed=True)
    return cogroup(partial(_best_pairs, most), _MISSES, 1, best).collect()


def _close_edges(least: int, batches: Batches) -> Batches:
    """Yield the close edges, with each end as its own group for now."""
    for batch in batches:
        close = batch.filter(pc.greater_equal(batch["total"], least))
        yield batch_of(close["one"], close["other"], close["one"], close["other"], close["total"])


def _ids_only(batches: Batches) -> Batches:
    return (batch_of(batch["id"], batch["canonical"]) for batch in batches)


def _best_pairs(most: int, batches: Batches) -> Batches:
    best = pa.Table.from_batches([], _MISSES)
    for batch in batches:
        apart = batch.filter(pc.not_equal(batch["one_group"], batch["other_group"]))
        both = pa.Table.from_batches([*best.to_batches(), apart])
        ordered = both.sort_by([("total", "descending"), ("one", "ascending"), ("other", "ascending")])
        ends = np.sort([ordered["one_group"].to_numpy(), ordered["other_group"].to_numpy()], axis=0)
        _, first = np.unique(row_codes([pa.array(end) for end in ends]), return_index=True)
        best = ordered.take(np.sort(first)[:most])
    yield from best.to_batches()
