"""Decoding the row groups of Parquet files, in batches of bounded size."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import signature
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from spark_profiler.engine.read_ahead import ByteRange, OpenFile, open_file
from spark_profiler.sources.direct.files import DataFile, DirectReadUnsupported
from spark_profiler.sources.direct.filters.bounds import ALL_NULL, chunk_bounds, partition_bounds
from spark_profiler.sources.direct.filters.conditions import Bounds, RowFilter
from spark_profiler.sources.direct.layout import FileLayout
from spark_profiler.sources.direct.refusals import UnsupportedColumns
from spark_profiler.sources.direct.schema import FileColumn
from spark_profiler.sources.direct.splits import DecodedRows, Split
from spark_profiler.sources.direct.values import column_values, has_old_dates, leaf_values

_BATCH_ROWS, _BATCH_BYTES, _BUFFER_BYTES = 1 << 17, 32 << 20, 1 << 20
_JOINED_ROWS, _TINY_BATCH_ROWS = 1 << 19, 1 << 14
_DECODED_BYTES, _PROBED_ROWS = 64 << 20, 8
_CODED_BYTES = 3  # for each row; a text that is written in full takes 4 for its length alone
_CODED_ROWS, _DICTIONARY_BYTES = 2000, 4 << 20
_VALUE_BYTES = 16  # A value may take next to nothing in the file, and this much when decoded.
# A row group with this many bytes of texts and arrays is read warily, with about so many of them for each leaf in a
# batch. Fewer would be slow, since a batch has a fixed cost for each leaf, and as much as two more for itself.
_UNEVEN_BYTES, _WARY_BYTES = 128 << 20, 32 << 10
_CHECKSUMS = dict.fromkeys({"page_checksum_verification"} & set(signature(pq.ParquetFile).parameters), True)  # from 15


class _Origin(NamedTuple):
    """What decides how a file's values are converted and checked. `writer` is what Spark noted in the file."""

    layout: FileLayout
    writer: Mapping[bytes, bytes]
    is_from_java: bool


class ParquetDecoder:
    """The `coded` columns may come dictionary-encoded. It skips the row groups in which no row meets the condition."""

    def __init__(
        self, columns: Sequence[FileColumn], coded: Collection[FileColumn], condition: RowFilter | None
    ) -> None:
        self._columns, self._coded, self._condition = columns, coded, condition
        self._dated = [column for column in columns if column.type in ("date", "timestamp", "timestamp_ntz")]
        tested = condition.columns() if condition else []
        self._tested_floats = [column for column in tested if column.type in ("float", "double")]
        self._layout: FileLayout | None = None

    def check(self, data_file: DataFile) -> None:
        """Raise what the file's footer alone shows to be unsupported."""
        with _open_file(data_file) as (_, file):
            self._layout_of(file)

    def decode(self, split: Split) -> Iterator[DecodedRows]:
        for origin, first_row, batch in self._stored_batches(split):
            yield self._convert(batch, origin, first_row)

    def decode_together(self, splits: Sequence[Split]) -> Iterator[tuple[DecodedRows, NDArray[np.int_]]]:
        """Join the rows of small files before any work on their columns, which costs the same for few rows as for many.

        With the rows comes the position of each one's split.
        """
        pieces, size, rows = [], 0, 0
        for position, split in enumerate(splits):
            for origin, _, batch in self._stored_batches(split):
                pieces.append(((origin, batch.schema), position, batch))
                size, rows = size + batch.get_total_buffer_size(), rows + batch.num_rows
                if size > _BATCH_BYTES or rows > _JOINED_ROWS:
                    raise DirectReadUnsupported("small files hold too much to be read together")
        for (origin, schema), alike in groupby(pieces, key=itemgetter(0)):
            _, positions, batches = zip(*alike, strict=True)
            owners = np.repeat(positions, [batch.num_rows for batch in batches])
            (joined,) = pa.Table.from_batches(batches, schema).combine_chunks().to_batches()
            yield self._convert(joined, origin, first_row=0), owners

    def _stored_batches(self, split: Split) -> Iterator[tuple[_Origin, int, pa.RecordBatch]]:
        """Yield the batches as the file has them, each with the position of its first row in the file."""
        with _open_file(split.file) as (opened, file):
            footer = file.metadata
            if not any(footer.row_group(number).num_rows for number in range(footer.num_row_groups)):
                return
            layout, writer, is_from_java = self._layout_of(file), footer.metadata or {}, _is_from_java(footer)
            groups = _row_groups(footer, split, partial(self._may_have_rows, split.file, layout, writer))
            notes = {key: value for key, value in writer.items() if key.startswith(b"org.apache.spark.")}
            for first_row, batch in self._batches(opened, file, layout, groups):
                yield _Origin(layout, notes, is_from_java), first_row, batch

    def _convert(self, batch: pa.RecordBatch, origin: _Origin, first_row: int) -> DecodedRows:
        values = {
            column: column_values(batch, column, names, column in self._coded)
            for column, names in origin.layout.names.items()
        }
        self._check_values(values, origin.writer, origin.is_from_java)
        return DecodedRows(values, batch.num_rows, first_row)

    def _layout_of(self, file: pq.ParquetFile) -> FileLayout:
        if not (self._layout and self._layout.fits(file)):
            self._layout = FileLayout(file, self._columns)
        reasons = self._layout.unsupported
        if self._layout.int96_columns and not _is_from_java(file.metadata):
            # Some writers give a time before 1970 negative nanoseconds, which pyarrow reads as 584 years more.
            roots = (column.root for column in self._layout.int96_columns)
            reasons = reasons | dict.fromkeys(roots, "has INT96 timestamps from another writer than Spark's")
        if reasons:
            raise UnsupportedColumns(reasons)
        return self._layout

    def _may_have_rows(
        self, file: DataFile, layout: FileLayout, writer: Mapping[bytes, bytes], group: pq.RowGroupMetaData
    ) -> bool:
        def bounds_of(column: FileColumn) -> Bounds:
            if column.is_partition:
                return partition_bounds(file.partition.get(column.name, ""), column)
            if (leaf := layout.leaf(column)) is None:
                return ALL_NULL
            if column.type in ("struct", "array", "map"):
                return Bounds()
            return chunk_bounds(group.column(leaf), layout.stored[column].field.type, column, writer)

        return self._condition is None or self._condition.may_pass(bounds_of)

    def _check_values(
        self, values: Mapping[FileColumn, pa.Array], writer: Mapping[bytes, bytes], is_from_java: bool
    ) -> None:
        if old := [column.root for column in self._dated if has_old_dates(values[column], column.type, writer)]:
            reason = "has dates before 1582 or times before 1900, which may be of an older calendar"
            raise UnsupportedColumns(dict.fromkeys(old, reason))
        # Other writers leave NaN out of a row group's bounds, and Spark then skips rows that pass its own filter.
        if not is_from_java and any(pc.any(pc.is_nan(values[column])).as_py() for column in self._tested_floats):
            raise DirectReadUnsupported("the filter meets NaN in a file from another writer than Spark's")

    def _batches(
        self, opened: OpenFile, file: pq.ParquetFile, layout: FileLayout, first_rows: Mapping[int, int]
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield the batches of these row groups, each with the position of its first row in the file."""
        stream, footer = opened.stream, file.metadata
        groups = {number: footer.row_group(number) for number in first_rows}
        ranks = {number: rank for rank, number in enumerate(groups)}
        opened.expect([_bytes_of(group.column(leaf)) for leaf in layout.leaves] for group in groups.values())

        def run_of(number: int) -> tuple[list[int], int]:
            """Neighbours that are coded alike are read in one go. But a nested field can have only one dictionary."""
            coded = self._coded_leaves(groups[number], layout)
            # Sizing the batches of a run looks into all its row groups, and only the next few have been fetched.
            is_alone = opened.is_remote or not layout.nested_leaves.isdisjoint(coded)
            return coded, -1 - number if is_alone else number - ranks[number]

        for (coded, _), run in groupby(groups, key=run_of):
            numbers, texts = list(run), [leaf for leaf in layout.byte_leaves if leaf not in coded]
            rows = min(_batch_rows(stream, footer, number, layout, texts) for number in numbers)
            source = _open_parquet(stream, metadata=footer, read_dictionary=coded) if coded else file
            position = first_rows[numbers[0]]
            for batch in _read_leaves(source, rows, numbers, layout.leaves):
                yield position, batch
                position += batch.num_rows
            if position != first_rows[numbers[-1]] + groups[numbers[-1]].num_rows:
                raise DirectReadUnsupported("a file has other rows than its footer says")

    def _coded_leaves(self, group: pq.RowGroupMetaData, layout: FileLayout) -> list[int]:
        if _is_tiny(group, layout):
            return []
        # What will be decoded anyway is left to pyarrow, in batches that are sized for it.
        decoded = {layout.leaf(one) for one in self._columns if one.type == "string" and one not in self._coded}
        return [leaf for leaf in layout.byte_leaves if leaf not in decoded and _is_coded(group.column(leaf))]


@contextmanager
def _open_file(data_file: DataFile) -> Iterator[tuple[OpenFile, pq.ParquetFile]]:
    with open_file(data_file.path) as opened:
        file = _open_parquet(opened.stream)
        _check_not_encrypted(opened.stream, file.metadata)
        yield opened, file


def _bytes_of(chunk: pq.ColumnChunkMetaData) -> ByteRange:
    start = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    return ByteRange(start, start + chunk.total_compressed_size)


def _open_parquet(stream: pa.NativeFile, **options: Any) -> pq.ParquetFile:
    """Pages are streamed, since a row group may be larger than a worker's memory."""
    return pq.ParquetFile(
        stream,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        **_CHECKSUMS,
        **options,
    )


def _read_leaves(file: pq.ParquetFile, rows: int, groups: list[int], leaves: list[int]) -> Iterator[pa.RecordBatch]:
    """The file's own method takes dotted names, which cannot tell the column `a.b` from the field b of a."""
    return file.reader.iter_batches(rows, groups, column_indices=leaves, use_threads=False)


def _check_not_encrypted(stream: pa.NativeFile, footer: pq.FileMetaData) -> None:
    """pyarrow aborts the process at the metadata of an encrypted column. Such a file's footer is signed."""
    length = int.from_bytes(stream.read_at(4, stream.size() - 8), "little")
    if length != footer.serialized_size:
        raise DirectReadUnsupported("a file has encrypted columns")


def _is_from_java(footer: pq.FileMetaData) -> bool:
    return (footer.created_by or "").startswith("parquet-mr")


def _row_groups(
    footer: pq.FileMetaData, split: Split, is_wanted: Callable[[pq.RowGroupMetaData], bool]
) -> dict[int, int]:
    """Return the position in the file of the first row of each of the split's row groups, by their numbers.

    The splits of a file share only its wanted rows, since a filter may want just one end of it.
    """
    groups = list(map(footer.row_group, range(footer.num_row_groups)))
    first_rows = list(accumulate((group.num_rows for group in groups), initial=0))
    sizes = {number: group.num_rows for number, group in enumerate(groups) if group.num_rows and is_wanted(group)}
    total, before, own = sum(sizes.values()), 0, {}
    for number, rows in sizes.items():
        if split.start <= (before + rows / 2) / total < split.stop:
            own[number] = first_rows[number]
        before += rows
    return own


def _is_tiny(group: pq.RowGroupMetaData, layout: FileLayout) -> bool:
    """Whether it has too few rows to gain from dictionaries, and too few bytes to swell."""
    is_small = group.num_rows < _CODED_ROWS and group.num_rows * group.total_byte_size < _BATCH_BYTES
    return is_small and not layout.repeated_leaves


def _batch_rows(
    stream: pa.NativeFile, footer: pq.FileMetaData, number: int, layout: FileLayout, texts: Sequence[int]
) -> int:
    """How many rows of a row group to read at a time. `texts` are the leaves whose values will be spelled out."""
    group = footer.row_group(number)
    if _is_tiny(group, layout):  # Looking at each of its chunks would take a good part of its time.
        size = group.total_byte_size + _VALUE_BYTES * group.num_rows * len(layout.leaves)
        return min(_TINY_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(size, 1) + 1)
    chunks = {leaf: group.column(leaf) for leaf in layout.leaves}
    sizes = {leaf: chunk.total_uncompressed_size + _VALUE_BYTES * chunk.num_values for leaf, chunk in chunks.items()}
    swollen = {leaf: size * chunks[leaf].num_values for leaf, size in _longest_texts(stream, footer, number, texts)}
    # These bytes may all lie in a few rows, and the footer does not tell. Each batch then gets far fewer on average.
    uneven = sum(sizes[leaf] + swollen.get(leaf, 0) for leaf in layout.repeated_leaves)
    uneven += sum(chunks[leaf].total_uncompressed_size for leaf in texts if leaf not in layout.repeated_leaves)
    shares = [_BATCH_BYTES / max(sum(sizes.values()), 1), _DECODED_BYTES / max(sum(swollen.values()), 1)]
    if uneven > _UNEVEN_BYTES:
        shares.append(_WARY_BYTES * (len(chunks) + 2) / uneven)
    return min(_BATCH_ROWS, int(min(shares) * group.num_rows) + 1)


def _longest_texts(
    stream: pa.NativeFile, footer: pq.FileMetaData, number: int, leaves: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Look into the leaves that may swell, since the footer counts a repeated text, or a shared prefix, only once."""
    group, probed, dictionaries = footer.row_group(number), [], []
    for leaf in leaves:
        chunk = group.column(leaf)
        if chunk.num_values * chunk.total_uncompressed_size < _DECODED_BYTES:
            continue
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            probed.append(leaf)
        elif chunk.has_dictionary_page:
            probed.append(leaf)
            dictionaries.append(leaf)
    if not probed:
        return
    # The first rows bring the whole dictionary with them.
    file = _open_parquet(stream, metadata=footer, read_dictionary=dictionaries)
    first_rows = next(_read_leaves(file, _PROBED_ROWS, [number], probed))
    for leaf, texts in zip(probed, chain.from_iterable(map(leaf_values, first_rows.columns)), strict=True):
        longest = pc.max(pc.binary_length(texts.dictionary if pa.types.is_dictionary(texts.type) else texts))
        yield leaf, longest.as_py() or 0


def _is_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether the values are in a dictionary. Counting its codes is then enough, and no long one is spelled out."""
    codes = _CODED_BYTES * max(chunk.num_values, _CODED_ROWS)
    if not (chunk.has_dictionary_page and chunk.dictionary_page_offset):
        return False
    pages = chunk.total_compressed_size - (chunk.data_page_offset - chunk.dictionary_page_offset)
    return pages < codes and chunk.total_uncompressed_size < codes + _DICTIONARY_BYTES
