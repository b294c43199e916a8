"""A CSV file's dialect, header, rows and types. The first byte picks the options."""

import tempfile
import time
from pathlib import Path
from typing import Any

from spark_profiler.sources.csv.table import CsvTable
from spark_profiler.sources.location import Location
from spark_profiler.sources.options import ReadOptions

_FOLDER = tempfile.TemporaryDirectory()
_OPTIONS: list[dict[str, Any]] = [
    {},
    {"delimiter": ","},
    {"delimiter": ";", "decimal": ","},
    {"header_row": 0},
    {"header_row": 2, "skip_rows": 1, "footer_rows": 1},
    {"empty_rows": "keep", "null_values": ["NA"]},
    {"empty_rows": "nulls", "date_format": "MM/dd/yy"},
    {"quote": ""},
    {"quote": "'", "escape": "\\"},
    {"encoding": "cp1252", "text_columns": ["*"]},
]


def parse(data: bytes) -> None:
    try:
        _read(data)
    finally:
        # libFuzzer exits while it holds Python's lock, and would then wait for ever on pyarrow's reading thread.
        time.sleep(0.002)


def _read(data: bytes) -> None:
    path = Path(_FOLDER.name, "table.csv")
    path.write_bytes(data[1:])
    options = ReadOptions.parse(dict(_OPTIONS[sum(data[:1]) % len(_OPTIONS)]))
    table = CsvTable.at(Location(str(path), "csv", (str(path),)), options)
    survey = table.survey([0])
    schema = table.schema(survey)
    table.notes(survey, schema)
    try:
        list(table.batches([0], schema.with_raw_text(["*"])))
    except Exception as error:
        raise AssertionError("What the survey accepted does not convert.") from error


def seeds() -> list[bytes]:
    texts = [
        'id,name,amount,day\n1,"a ""b"", c","1,234.50",2026-01-31\n2,NULL,(7.25),\\N\n,,,\nNULL,"",1e-5,31 Jan 2026\n',
        "Title\n\na;b;\n1,5;1.10;x\n1.234,5;1.1;\n",
        "item,qty\n----,---\nbolt,5\n\n(1 rows affected)\n",
        "+---+---+\n| a | b |\n+---+---+\n| 1 | x |\n+---+---+\n",
        'a, b\r\n1, "x\\"y"\r\n01/02/26 9:05 PM, true\r\n',
        'a\nx\n\n""\n',
    ]
    return [bytes([number]) + text.encode() for number in range(len(_OPTIONS)) for text in texts]
