"""Many columns sent to Python as three, which halves the time that Spark takes to turn rows into Arrow.

Spark 4 measures every Arrow vector after every row, and writes decimals through BigInteger. So a row's
whole numbers travel in one array, its floats in another, and its texts joined into one value.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import as_mask, byte_spans, from_spans
from spark_profiler.model.columns import Column, Kind, is_repeated

_LEAST_COLUMNS = 3
# Rounding errors of a few parts in 10^16 cannot move a number this short to another integer.
_DOUBLE_DIGITS = 15


@dataclass(frozen=True)
class PackedColumns:
    """The positions of the columns in each packed column. `words` also carries the texts' lengths, after its own."""

    words: tuple[int, ...]
    floats: tuple[int, ...]
    texts: tuple[int, ...]
    apart: tuple[int, ...]

    @classmethod
    def pack(cls, names: Sequence[str], columns: Sequence[Column]) -> tuple["PackedColumns", list[str]]:
        """Return the packing, and the SQL that makes it from columns with these (plain) names."""
        words, floats, texts = {}, {}, {}
        for position, (name, column) in enumerate(zip(names, columns, strict=False)):
            if len(columns) < _LEAST_COLUMNS or is_repeated(column.path):
                continue
            if column.type.kind is Kind.TEXT:
                texts[position] = name if column.type.name == "string" else f"string(binary({name}))"  # no collation
            elif column.type.kind is Kind.FLOAT:
                floats[position] = f"double({name})"
            elif word := _as_word(name, column):
                words[position] = word
        apart = tuple(i for i in range(len(names)) if not (i in words or i in floats or i in texts))
        all_words = [*words.values(), *(f"bigint(octet_length({text}))" for text in texts.values())]
        packs = [
            ("words", "array(", all_words),
            ("floats", "array(", floats.values()),
            ("texts", "concat_ws('', ", texts.values()),
        ]
        packed = [f"{call}{', '.join(parts)}) AS {pack}" for pack, call, parts in packs if parts]
        return cls(tuple(words), tuple(floats), tuple(texts), apart), packed + [names[position] for position in apart]

    def unpack(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield batches with the columns in their first order. What came as words stays int64."""
        for batch in batches:
            if not batch.num_rows:
                continue
            columns = dict(zip(self.apart, batch.columns[batch.num_columns - len(self.apart) :], strict=True))
            if self.floats:
                columns.update(zip(self.floats, _split(batch["floats"], np.float64), strict=True))
            if self.words or self.texts:
                words, count = _split(batch["words"], np.int64), len(self.words)
                columns.update(zip(self.words, words[:count], strict=True))
                if self.texts:
                    columns.update(zip(self.texts, _split_texts(batch["texts"], words[count:]), strict=True))
            yield pa.RecordBatch.from_pydict({str(position): columns[position] for position in sorted(columns)})


def _as_word(name: str, column: Column) -> str | None:
    """Return SQL for the value's key (see `engine.sort_keys`), where Spark can compute that quickly."""
    match column.type.kind:
        case Kind.INTEGER | Kind.BOOLEAN | Kind.SIZED | Kind.OPAQUE:
            return f"bigint({name})"
        case Kind.DATE:
            return f"bigint(unix_date({name}))"
        case Kind.TIMESTAMP:
            return f"unix_micros({name})"
        case Kind.DECIMAL if column.type.precision <= _DOUBLE_DIGITS:
            return f"bigint(rint(double({name}) * 1e{column.type.scale}D))"
    return None


def _split(pack: pa.Array, dtype: type[np.int64 | np.float64]) -> list[pa.Array]:
    """Return the columns of an array of 64-bit numbers."""
    flat = pack.flatten()
    values = np.frombuffer(flat.buffers()[1], dtype, len(flat), 8 * flat.offset)
    # Many batches are gathered and then freed together. Arrow keeps that memory, where numpy would fault it in again.
    columns = np.frombuffer(pa.allocate_buffer(values.nbytes), dtype).reshape(-1, len(pack))
    columns[:] = values.reshape(len(pack), -1).T
    if not flat.null_count:
        return list(map(pa.array, columns))
    nulls = as_mask(flat.is_null()).reshape(len(pack), -1).T.copy()
    return [pa.array(column, mask=mask) for column, mask in zip(columns, nulls, strict=True)]


def _split_texts(joined: pa.Array, lengths: Sequence[pa.Array]) -> Iterator[pa.Array]:
    """Yield the columns of text that have these lengths, which are NULL where the text is."""
    sizes = np.column_stack([(own.fill_null(0) if own.null_count else own).to_numpy() for own in lengths])
    offsets = np.zeros(sizes.size + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    cells = from_spans(offsets, byte_spans(joined.cast(pa.large_binary()))[1])
    for position, own in enumerate(lengths):
        nulls = as_mask(own.is_null()) if own.null_count else None
        yield cells.take(pa.array(np.arange(position, sizes.size, len(lengths)), mask=nulls))
