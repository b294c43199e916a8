"""A workbook's sheet: its size, header, cells and types. The first byte picks the options, and the rest is its rows."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any

import xlsxwriter

from spark_profiler.sources.location import Location
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.workbooks import read_workbooks

_FOLDER = tempfile.TemporaryDirectory()
_FILE = Path(_FOLDER.name, "book.xlsx")
_OPTIONS: list[dict[str, Any]] = [
    {},
    {"header_row": 0},
    {"header_row": 2, "skip_rows": 1, "footer_rows": 1},
    {"empty_rows": "keep", "null_values": ["NA"], "date_format": "MM/dd/yy"},
]


def _other_parts() -> dict[str, bytes]:
    """Those of a workbook whose style 1 is a date, and whose style 2 is a duration."""
    with xlsxwriter.Workbook(str(_FILE)) as workbook:
        sheet = workbook.add_worksheet()
        for row, layout in enumerate(["yyyy-mm-dd", "[h]:mm"]):
            sheet.write(row, 0, "name", workbook.add_format({"num_format": layout}))
    with zipfile.ZipFile(_FILE) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


_PARTS = _other_parts()


def parse(data: bytes) -> None:
    # A ZIP's checksums would stop nearly every changed byte, so the archive is made anew around the input.
    sheet = b"<worksheet><sheetData>%b</sheetData></worksheet>" % data[1:]
    with zipfile.ZipFile(_FILE, "w") as archive:
        for name, content in (_PARTS | {"xl/worksheets/sheet1.xml": sheet}).items():
            archive.writestr(name, content)
    options = ReadOptions.parse(dict(_OPTIONS[sum(data[:1]) % len(_OPTIONS)]))
    columns, schema, _ = read_workbooks(Location(str(_FILE), "excel", (str(_FILE),)), options)
    schema.with_raw_text(["*"]).convert(columns)


def seeds() -> list[bytes]:
    cells = [
        "><v>1.5</v>",
        "><v>12345678901234567</v>",
        "><f>1+1</f><v>1e-7</v>",
        ' s="1"><v>46053.5</v>',
        ' s="1"><v>0.25</v>',
        ' s="2"><v>-1.5</v>',
        ' t="b"><v>1</v>',
        ' t="e"><v>#N/A</v>',
        ' t="d"><v>2026-01-31T10:00:00</v>',
        ' t="inlineStr"><is><t>NULL</t></is>',
    ]
    header = '<row r="2"><c r="A2" t="s"><v>0</v></c><c r="B2" t="str"><v>qty</v></c></row>'
    row = '<row r="{0}"><c r="A{0}"{1}</c><c r="B{0}"><v>5</v></c></row>'
    sheets = [header + row.format(3, cell) + row.format(5, cell) for cell in cells]
    return [bytes([number]) + sheet.encode() for number in range(len(_OPTIONS)) for sheet in sheets]
