"""Which columns of numbers rise or fall with time. A range that fits such a column today would refuse the next load."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql.pandas.types import from_arrow_schema

from spark_profiler.checks.suggestions import is_sequence
from spark_profiler.engine import sort_keys
from spark_profiler.engine.arrays import as_mask
from spark_profiler.engine.batches import Batches, batches_of_rows
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType, Kind, is_repeated
from spark_profiler.model.limits import as_ticks
from spark_profiler.model.values import MICROS_PER_DAY
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.sources.direct.refusals import ScanRefused
from spark_profiler.sources.direct.routing import RoutedReader
from spark_profiler.sources.source import Source

Floats = NDArray[np.float64]
Pair = tuple[int, int]

_TRENDING = 0.8
_SUMS = pa.schema(
    [("left", pa.int32()), ("right", pa.int32()), *((name, pa.float64()) for name in ("rows", "x", "y", "xy"))]
)
_REFUSED = -1, -1
"""In place of a pair of columns, it marks a task that could not read its files directly."""


def growing_columns(source: Source, columns: Sequence[ColumnProfile]) -> set[str]:
    """The columns of numbers that correlate with the table's first date, or with its first counter."""
    varying = [c for c in columns if not is_repeated(c.column.path) and c.statistics and c.minimum != c.maximum]
    numbers = [column for column in varying if column.column.type.kind in NUMBERS]
    scanned = numbers + [column for column in varying if column.column.type.kind in DATETIMES][:1]
    anchors = [*range(len(numbers), len(scanned)), *[i for i, one in enumerate(numbers) if is_sequence(one)][:1]]
    if not (anchors and numbers):
        return set()
    covariances = _covariances(source, scanned, anchors)

    def follows(number: int, anchor: int) -> bool:
        deviations = math.prod(math.sqrt(max(covariances.get((i, i), 0), 0)) for i in (number, anchor))
        return abs(covariances.get((number, anchor), 0)) > _TRENDING * deviations > 0

    return {column.name for index, column in enumerate(numbers) if any(follows(index, anchor) for anchor in anchors)}


def _covariances(source: Source, columns: Sequence[ColumnProfile], anchors: Sequence[int]) -> Mapping[Pair, float]:
    """That of each column with itself and with each anchor, over the rows that have both. They go by their indexes."""
    # Sums of products cancel badly on large values, so each column is measured from its minimum.
    scales = [(one.column.type, _least(one)) for one in columns]
    task = partial(_sum_task, scales, anchors)

    def sums_by(reader: RoutedReader) -> dict[Pair, list[float]]:
        summed = reader.map(task, from_arrow_schema(_SUMS)).groupBy(*_SUMS.names[:2]).sum(*_SUMS.names[2:])
        return {(left, right): sums for left, right, *sums in summed.collect()}

    reader = RoutedReader.open(source, [one.column for one in columns], [columns[index].column for index in anchors])
    if _REFUSED in (sums := sums_by(reader)):
        sums = sums_by(reader.through_dataframe("a task refused its files"))
    return {pair: xy / rows - (x / rows) * (y / rows) for pair, (rows, x, y, xy) in sums.items() if rows}


def _sum_task(
    scales: Sequence[tuple[ColumnType, float]], anchors: Sequence[int], indexes: Sequence[int], batches: Batches
) -> Batches:
    sums: dict[Pair, Floats] = defaultdict(lambda: np.zeros(4))
    pairs = {(index, other) for index in indexes for other in (index, *anchors)}
    try:
        for batch in batches:
            arrays = dict(zip([*indexes, *anchors], batch.columns, strict=True))
            with np.errstate(over="ignore", invalid="ignore"):  # An infinite sum gives no trend.
                values = {index: _as_floats(one, scales[index][0]) - scales[index][1] for index, one in arrays.items()}
                for left, right in pairs:
                    sums[left, right] += _sums(values[left], values[right])
    except ScanRefused:
        sums = {_REFUSED: np.zeros(4)}
    yield from batches_of_rows(((*pair, *own.tolist()) for pair, own in sums.items()), _SUMS)


def _sums(x: Floats, y: Floats) -> list[float]:
    """The rows in which both are finite, and their sums of x, of y and of the product."""
    if not (is_finite := np.isfinite(x) & np.isfinite(y)).all():
        x, y = x[is_finite], y[is_finite]
    return [len(x), x.sum(), y.sum(), (x * y).sum()]


def _as_floats(values: pa.Array, column: ColumnType) -> Floats:
    """A date or a timestamp is its day since 1970, in UTC. NULL is NaN."""
    if column.kind is Kind.FLOAT or sort_keys.key_dtype(column) == sort_keys.WIDE:
        return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if values.null_count:
        floats = np.full(len(values), np.nan)
        if values.null_count < len(values):
            floats[as_mask(values.is_valid())] = _as_floats(values.drop_null(), column)
        return floats
    keys = sort_keys.encode(values, column)
    return (keys // MICROS_PER_DAY if column.kind in DATETIMES - {Kind.DATE} else keys) / 10.0**column.scale


def _least(column: ColumnProfile) -> float:
    """The minimum, in the unit of `_as_floats`."""
    if column.column.type.kind in NUMBERS:
        return float(column.minimum)
    return float(as_ticks(column.minimum).astype(np.int64) // MICROS_PER_DAY)
