"""Finding a damaged file before Spark does, whose log would name the file with the value of its masked partition."""

import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from spark_profiler.engine.files import filesystem
from spark_profiler.engine.withholding import mask_partitions
from spark_profiler.model.errors import SourceError
from spark_profiler.sources.direct.files import corrupt_file, is_corruption
from spark_profiler.sources.direct.tables import pyarrow_may_read

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_FILES, _MOST_DECODED_BYTES, _THREADS = 20_000, 256 << 20, 8
_PARTITION_KEY = re.compile(r"/([^/=]+)=(?=[^/]*/)")


def refuse_damaged(spark: "SparkSession", paths: Iterable[str], masked: Collection[str]) -> None:
    """Look at those Parquet and ORC files whose folder names a masked column, where pyarrow may read them.

    It reads their footers, and decodes them too if they are small. Of a large table, a filter may need little.
    """
    keys = {name.casefold() for name in masked}
    files = [path for path in paths if any(unquote(key).casefold() in keys for key in _PARTITION_KEY.findall(path))]
    if not files or len(files) > _MOST_FILES or not pyarrow_may_read(spark, files[0]):
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(_check, files, [_MOST_DECODED_BYTES // len(files)] * len(files)))


def _check(file: str, most_decoded_bytes: int) -> None:
    import pyarrow.parquet as pq
    from pyarrow import orc

    try:
        storage, path = filesystem(file)
        with storage.open_input_file(path) as stream:
            magic, is_small = stream.read(4), stream.size() <= most_decoded_bytes
            if magic == b"PAR1" or file.endswith(".parquet"):
                parquet = pq.ParquetFile(stream)
                for _ in parquet.iter_batches(use_threads=False) if is_small else ():
                    pass
            elif magic.startswith(b"ORC"):
                stripes = orc.ORCFile(stream)
                for number in range(stripes.nstripes if is_small else 0):
                    stripes.read_stripe(number)
    except FileNotFoundError:
        if file.startswith("/"):
            raise SourceError(
                f"{mask_partitions(file)} vanished, as after an overwrite or a VACUUM; read the source again, or ask"
                " for a version that was not vacuumed."
            ) from None
    except (OSError, pa.ArrowException) as error:
        if is_corruption(error):  # Any other failure may be pyarrow's alone.
            raise corrupt_file(mask_partitions(file)) from None
