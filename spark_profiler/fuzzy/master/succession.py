"""Which group inherits which id. An *overlap* is the rows that one group of today has from one earlier group."""

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches, as_one, batch_of
from spark_profiler.fuzzy.ragged import codes_of, positions_of


def find_heirs(batches: Batches) -> Batches:
    """Take the overlaps of a group and an earlier id, strongest first. Yield each group, and its id if it gets one."""
    if filled := [batch for batch in batches if len(batch)]:
        groups, ids = as_one(filled).columns
        numbers = codes_of(groups)
        chosen, (distinct, firsts) = pair_off(numbers, codes_of(ids)), np.unique(numbers, return_index=True)
        found = positions_of(numbers[chosen], distinct)
        yield batch_of(groups.take(firsts), ids.take(pa.array(chosen[found], mask=found < 0)))


def pair_off(groups: Counts, ids: Counts) -> Counts:
    """Return the positions of the overlaps that are taken in turn, while neither their group nor their id is."""
    waiting, chosen = np.arange(len(groups)), [np.zeros(0, np.int64)]
    while len(waiting):
        of_groups, of_ids = (waiting[np.unique(side[waiting], return_index=True)[1]] for side in (groups, ids))
        chosen.append(taken := np.intersect1d(of_groups, of_ids))
        waiting = waiting[~np.isin(groups[waiting], groups[taken]) & ~np.isin(ids[waiting], ids[taken])]
    return np.concatenate(chosen)
