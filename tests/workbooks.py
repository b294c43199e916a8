"""Real Excel workbooks, written for a test."""

import zipfile
from datetime import date, datetime, time, timedelta

import xlsxwriter

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm"}


def write_workbook(path, rows=None, at=(0, 0), options=None, **sheets):
    """None is an empty cell, and a pair is a formula with its result."""
    with xlsxwriter.Workbook(str(path), options) as workbook:
        formats = {kind: workbook.add_format({"num_format": layout}) for kind, layout in _FORMATS.items()}
        for name, cells in ({"Sheet1": rows} if rows is not None else sheets).items():
            sheet = workbook.add_worksheet(name)
            for row, values in enumerate(cells, at[0]):
                for column, value in enumerate(values, at[1]):
                    if isinstance(value, tuple):
                        sheet.write_formula(row, column, value[0], None, value[1])
                    elif isinstance(value, str):
                        sheet.write_string(row, column, value)
                    else:
                        sheet.write(row, column, value, formats.get(type(value)))
    return path


def edit_sheet(path, change):
    """Change the first sheet's XML, to get what other programs write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    before = parts["xl/worksheets/sheet1.xml"]
    parts["xl/worksheets/sheet1.xml"] = change(before)
    assert parts["xl/worksheets/sheet1.xml"] != before
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path
