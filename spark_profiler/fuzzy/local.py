"""Records and their blocking in one process, for tables so small that Spark's jobs would cost more than the work.

Each function runs the tasks that Spark would run, so the results are the same.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from spark_profiler.engine.arrays import Counts
from spark_profiler.engine.batches import Batches
from spark_profiler.fuzzy.blocking import HIT, POSTING, Postings, probe_blocks, top_candidates
from spark_profiler.fuzzy.candidates import pack_postings, unpack
from spark_profiler.fuzzy.frequencies import TermFrequencies
from spark_profiler.fuzzy.keys import BlockingLimits, Role
from spark_profiler.model.value_kinds import Kinds


def fetch_small(frame: DataFrame, most_rows: int, most_row_bytes: int) -> pa.RecordBatch | None:
    """Bring plainly named columns of text and numbers to the driver, unless the rows are too many or one is too long.

    Text comes as bytes, since Spark allows it to be invalid. No more is read of a large table than shows its size.
    """
    texts = [name for name, kind in frame.dtypes if kind.startswith(("string", "binary"))]
    size = " + ".join(["0L", *(f"coalesce(octet_length({name}), 0)" for name in texts)])
    fits = F.expr(f"{size} <= {most_row_bytes}")
    columns = (F.when(fits, F.col(name).cast("binary")) if name in texts else name for name in frame.columns)
    rows = frame.select(fits, *columns).limit(most_rows + 1).collect()
    if len(rows) > most_rows or not all(row[0] for row in rows):
        return None
    types = [pa.binary() if field.name in texts else to_arrow_type(field.dataType) for field in frame.schema]
    arrays = [pa.array([row[position] for row in rows], kind) for position, kind in enumerate(types, 1)]
    return pa.RecordBatch.from_arrays(arrays, frame.columns)


def distinct_records(
    ids: Counts, signatures: pa.Array, values: Sequence[pa.Array], normaliser: Callable[[Batches], Batches]
) -> pa.RecordBatch:
    """Return the `signature`, `rows`, `id`, `exact` and `text` of each record, in the order of their ids."""
    distinct, first, rows = np.unique(ids, return_index=True, return_counts=True)
    columns = [signatures.take(first), pa.array(rows), pa.array(distinct), *(column.take(first) for column in values)]
    (records,) = normaliser(iter([pa.RecordBatch.from_arrays(columns, [f"c{n}" for n in range(len(columns))])]))
    return pa.RecordBatch.from_arrays(records.columns, ["signature", "rows", "id", "exact", "text"])


def postings_of(
    records: pa.RecordBatch, frequencies: TermFrequencies, limits: BlockingLimits, role: Role, kinds: Kinds = ()
) -> Postings:
    packed = pack_postings(frequencies, limits, role, 1, kinds, iter([records]))
    return np.concatenate([np.empty(0, POSTING), *(unpack(batch[2], POSTING) for batch in packed)])


def candidates_of(probes: Postings, references: Postings | None, limits: BlockingLimits) -> tuple[Counts, Counts]:
    """Return the ids of each probe and its candidates. Without references, the probes are each other's candidates."""
    hits = np.concatenate([np.empty(0, HIT), *probe_blocks(probes, references, limits)])
    return top_candidates(hits, limits) if len(hits) else (hits["id"], hits["other"])
