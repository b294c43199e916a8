"""A task's splits of the files, as batches with the values that Spark would have sent."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import signature
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spark_profiler.engine.batches import Batches
from spark_profiler.engine.files import filesystem
from spark_profiler.engine.withholding import mask_partitions
from spark_profiler.sources.direct.files import (
    DataFile,
    DirectReadUnsupported,
    FileColumn,
    corrupt_file,
    is_corruption,
    leave_errors_to_spark,
)
from spark_profiler.sources.direct.values import (
    check_calendar,
    check_type,
    check_writer,
    partition_value,
    sent_type,
    to_sent_type,
)

_BATCH_ROWS, _BATCH_BYTES, _BUFFER_BYTES = 1 << 14, 32 << 20, 1 << 20
_DECODED_BYTES, _PROBED_ROWS = 64 << 20, 8
_CODED_BYTES = 3  # for each row; a text that is written in full takes 4 for its length alone
_CODED_ROWS, _DICTIONARY_BYTES = 2000, 4 << 20
_CHECKSUMS = dict.fromkeys({"page_checksum_verification"} & set(signature(pq.ParquetFile).parameters), True)  # from 15


class Split(NamedTuple):
    """The row groups of a file whose middle lies between these fractions of its rows."""

    file: DataFile
    start: float = 0
    stop: float = 1


class SplitReader:
    """Texts among the first `coded` columns may come dictionary-encoded. A binary column comes as its lengths."""

    def __init__(self, columns: Sequence[FileColumn], coded: int, is_masked: bool = False) -> None:
        self._columns, self._coded, self._is_masked = columns, coded, is_masked
        self._names = list(map(str, range(len(columns))))
        self._schemas: tuple[Any, pa.Schema] | None = None
        self._bytes = {column.name for column in columns if column.type in ("string", "binary")}
        self._leaves: dict[str, int] = {}
        self._has_int96 = False

    def read(self, splits: Iterable[Split]) -> Batches:
        for split in splits:
            try:
                with leave_errors_to_spark("a file from a worker"):
                    storage, path = filesystem(split.file.path)
                    with storage.open_input_file(path) as stream:
                        yield from self._batches(stream, split)
            except DirectReadUnsupported as unsupported:
                # Spark would fail on it too, and log its path with the values of its partition.
                if self._is_masked and split.file.partition and is_corruption(unsupported.__cause__):
                    raise corrupt_file(mask_partitions(split.file.path)) from None
                raise

    def _batches(self, stream: pa.NativeFile, split: Split) -> Batches:
        file = _open_parquet(stream)
        footer = file.metadata
        _check_not_encrypted(stream, footer)
        if not (groups := _row_groups(footer, split)):
            return
        self._check_schema(file)
        check_writer(footer, self._has_int96)
        constants = {c: partition_value(split.file.partition, c) for c in self._columns if c.is_partition}
        writer, missing = footer.metadata or {}, sum(group.num_rows for group in groups.values())
        for coded, run in groupby(groups, key=lambda number: self._coded_leaves(groups[number])):
            reader, numbers = (
                _open_parquet(stream, metadata=footer, read_dictionary=coded) if coded else file,
                list(run),
            )
            decoded = {name: leaf for name, leaf in self._leaves.items() if name in self._bytes and leaf not in coded}
            rows = min(
                min(self._batch_rows(groups[number]), _rows_when_decoded(stream, footer, number, decoded))
                for number in numbers
            )
            for batch in reader.iter_batches(rows, numbers, list(self._leaves), use_threads=False):
                missing -= batch.num_rows
                yield self._to_sent_batch(batch, constants, writer)
        if missing:
            raise DirectReadUnsupported("a file has other rows than its footer says")

    def _to_sent_batch(
        self, batch: pa.RecordBatch, constants: Mapping[FileColumn, pa.Scalar], writer: Mapping[bytes, bytes]
    ) -> pa.RecordBatch:
        read, sent = dict(zip(batch.schema.names, batch.columns, strict=True)), []
        for position, column in enumerate(self._columns):
            if column.is_partition:
                sent.append(pa.repeat(constants[column], batch.num_rows))
            elif column.name in self._leaves:
                sent.append(to_sent_type(read[column.name], column, may_be_coded=position < self._coded))
                check_calendar(sent[-1], writer)
            else:
                sent.append(pa.nulls(batch.num_rows, sent_type(column.type)))
        return pa.RecordBatch.from_arrays(sent, self._names)

    def _coded_leaves(self, group: pq.RowGroupMetaData) -> list[int]:
        if group.num_rows < _CODED_ROWS and group.num_rows * group.total_byte_size < _BATCH_BYTES:
            return []  # too few rows to gain, and too few bytes to swell
        return [leaf for name, leaf in self._leaves.items() if name in self._bytes and _is_coded(group, leaf)]

    def _batch_rows(self, group: pq.RowGroupMetaData) -> int:
        size = group.total_byte_size
        if size > _BATCH_BYTES:
            size = sum(group.column(leaf).total_uncompressed_size for leaf in self._leaves.values())
        return min(_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(size, 1) + 1)

    def _check_schema(self, file: pq.ParquetFile) -> None:
        """Find the columns' positions in the file, unless it is laid out as the last one was."""
        stored, shown = file.schema, file.schema_arrow
        if self._schemas and stored.equals(self._schemas[0]) and shown.equals(self._schemas[1]):
            return
        by_lower_case: dict[str, list[str]] = {}
        for name in shown.names:
            by_lower_case.setdefault(name.lower(), []).append(name)
        flat = {
            leaf.name: number
            for number, leaf in enumerate(map(stored.column, range(len(stored))))
            if leaf.name == leaf.path
        }
        self._leaves = {}
        for column in self._columns:
            if not column.is_partition and (found := by_lower_case.get(column.name.lower())):
                if found != [column.name] or column.name not in flat:
                    raise DirectReadUnsupported(f"a file spells or nests the column {column.name!r} otherwise")
                self._leaves[column.name] = flat[column.name]
                check_type(column, shown.field(column.name).type, stored.column(flat[column.name]).physical_type)
        self._schemas = stored, shown
        self._has_int96 = any(stored.column(leaf).physical_type == "INT96" for leaf in self._leaves.values())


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


def _check_not_encrypted(stream: pa.NativeFile, footer: pq.FileMetaData) -> None:
    """pyarrow aborts the process at the metadata of an encrypted column. Such a file's footer is signed."""
    length = int.from_bytes(stream.read_at(4, stream.size() - 8), "little")
    if length != footer.serialized_size:
        raise DirectReadUnsupported("a file has encrypted columns")


def _row_groups(footer: pq.FileMetaData, split: Split) -> dict[int, pq.RowGroupMetaData]:
    groups = list(map(footer.row_group, range(footer.num_row_groups)))
    total, before, own = sum(group.num_rows for group in groups), 0, {}
    for number, group in enumerate(groups):
        if group.num_rows and split.start <= (before + group.num_rows / 2) / total < split.stop:
            own[number] = group
        before += group.num_rows
    return own


def _rows_when_decoded(stream: pa.NativeFile, footer: pq.FileMetaData, number: int, leaves: Mapping[str, int]) -> int:
    """How many rows of these texts fit in a batch. The footer counts a repeated text, or a shared prefix, only once."""
    group, names, dictionaries = footer.row_group(number), [], []
    for name, leaf in leaves.items():
        chunk = group.column(leaf)
        if group.num_rows * chunk.total_uncompressed_size < _DECODED_BYTES:
            continue
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            names.append(name)
        elif chunk.has_dictionary_page:
            names.append(name)
            dictionaries.append(leaf)
    if not names:
        return _BATCH_ROWS
    # The first rows bring the whole dictionary with them.
    reader = _open_parquet(stream, metadata=footer, read_dictionary=dictionaries)
    row_bytes = 1
    for column in next(reader.iter_batches(_PROBED_ROWS, [number], names, use_threads=False)).columns:
        texts = column.dictionary if pa.types.is_dictionary(column.type) else column
        row_bytes += pc.max(pc.binary_length(texts)).as_py() or 0
    return _DECODED_BYTES // row_bytes + 1


def _is_coded(group: pq.RowGroupMetaData, leaf: int) -> bool:
    """Whether the values are in a dictionary. Counting its codes is then enough, and no long one is spelled out."""
    chunk, codes = group.column(leaf), _CODED_BYTES * max(group.num_rows, _CODED_ROWS)
    if not (chunk.has_dictionary_page and chunk.dictionary_page_offset):
        return False
    pages = chunk.total_compressed_size - (chunk.data_page_offset - chunk.dictionary_page_offset)
    return pages < codes and chunk.total_uncompressed_size < codes + _DICTIONARY_BYTES
