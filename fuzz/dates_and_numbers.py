"""Text as numbers and dates, both where a type is inferred and where one is asked for. The first line is a format."""

import numpy as np
import pyarrow as pa

from spark_profiler.model.steps import type_named
from spark_profiler.parsing import conversion as parsing
from spark_profiler.parsing.notations import notation_of
from spark_profiler.parsing.number_forms import NumberForms
from spark_profiler.parsing.readings import MARKS, Evidence, convert, converts

_TYPES = [type_named(name) for name in ("int", "decimal(38,10)", "double", "float", "date", "timestamp", "boolean")]


def parse(data: bytes) -> None:
    layout, *values = data[1:].decode(errors="replace").split("\n")
    text, choice = pa.array(values, pa.string()), sum(data[:1])
    for reading in Evidence.of(text, np.ones(len(text), np.int64)).readings():
        convert(text.filter(pa.array(converts(text, reading))), reading)
        if reading.format in MARKS:
            NumberForms.of(text, reading.format).has_twins(reading.format)
    target, locale = _TYPES[choice % len(_TYPES)], (None, "de_DE", "fr_FR")[choice % 3]
    parsing.parse(text, target, notation_of(target.kind, [layout] if layout else [], locale), rounds=choice > 127)


def seeds() -> list[bytes]:
    texts = [
        "\n1,234.50\n(7.25)\n1e-5\n−3\nNaN\n1 234,5\n" + "9" * 38,
        "$#,##0.00\n$1,200.00\n12%",
        "dd/MM/yyyy HH:mm\n31/01/2026 09:05\n2026-01-31T01:02:03.123456+05:30\nJan 31, 2026 1:00 PM\n3. März 2026",
        "%Y%m%d\n20260131",
        "ja/nein\nja\ntrue",
    ]
    return [bytes([number]) + text.encode() for number in range(len(_TYPES)) for text in texts]
