"""What a worker holds at a time follows the decoded bytes, however well the file was compressed."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import plan_for

import spark_profiler as sp
from spark_profiler.engine.arrays import SLICE_BYTES, from_spans
from spark_profiler.profiling.batches import MAX_TEXT_BYTES, build_states
from spark_profiler.profiling.counts import TextCounts
from spark_profiler.profiling.groups import GroupColumns
from spark_profiler.profiling.sketches.alphabets import character_signatures
from spark_profiler.sources.direct.files import DataFile
from spark_profiler.sources.direct.reading import SplitReader
from spark_profiler.sources.direct.schema import FileColumn
from spark_profiler.sources.direct.splits import Split

ENCODINGS = {
    "dictionary": {"dictionary_pagesize_limit": 1 << 24},
    "shared prefixes": {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
}


@pytest.mark.parametrize("options", ENCODINGS.values(), ids=ENCODINGS)
def test_repeated_long_texts_come_in_small_batches(tmp_path, options):
    texts = pa.array([f"{'x' * 50_000}{n % 100:02}" for n in range(4000)])
    pq.write_table(pa.table({"text": texts}), file := tmp_path / "t.parquet", **options)
    reader = SplitReader([FileColumn("text", "string")], 1)
    sizes = [(len(batch), batch.nbytes) for batch in reader.read([Split(DataFile(str(file), 0, {}))])]
    assert sum(rows for rows, _ in sizes) == 4000
    assert max(size for _, size in sizes) < 70 << 20


@pytest.mark.parametrize("kind", ["texts", "arrays"])
def test_a_cluster_of_large_values_among_small_ones_comes_in_many_batches(tmp_path, kind):
    sizes = np.ones(200_000, np.int64)
    sizes[90_000:91_000] = 140_000 if kind == "texts" else 9_000
    offsets = np.append(0, np.cumsum(sizes))
    zeros = np.zeros(offsets[-1], np.uint8)
    if kind == "texts":
        values, column = from_spans(offsets, zeros), FileColumn("a", "string")
    else:
        values = pa.LargeListArray.from_arrays(offsets, zeros.view(np.int8))
        column = FileColumn("[]", "byte", parent=FileColumn("a", "array"))
    pq.write_table(pa.table({"a": values}), file := tmp_path / "t.parquet", use_dictionary=False, write_batch_size=50)
    batches = SplitReader([column], 1).read([Split(DataFile(str(file), 1 << 20))])
    found = [(len(batch), batch.nbytes) for batch in batches]
    assert sum(rows for rows, _ in found) == len(sizes)
    assert max(size for _, size in found) < 32 << 20


def test_a_cell_past_the_limit_is_refused_by_its_column():
    texts = pa.array(["short", "x" * (MAX_TEXT_BYTES + 1)])
    with pytest.raises(sp.SourceError, match=r"'body' has a text of 64.0 MiB.*leave the column out"):
        list(build_states([pa.record_batch([texts], ["0"])], [plan_for(texts, name="body")], GroupColumns()))


def test_every_character_of_a_long_text_counts():
    texts = pa.array(
        [b"7", b"", b"a" * (SLICE_BYTES + 70_000) + b"!", b"A" * (SLICE_BYTES // 2 - 1), b"B"], pa.large_binary()
    )
    found = {mix.characters: mix.count for mix in character_signatures(TextCounts.uncounted(texts))}
    assert found == {"9": 1, "": 1, "a!": 1, "A": 2}
