"""Reports made without Spark, what their pages hold, and a browser to open them in."""

import json
import re
import shutil
from contextlib import contextmanager

import pyarrow as pa
from helpers import profile_values
from playwright.sync_api import sync_playwright

import spark_profiler as sp
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.analyzers.registry import DEFAULT_REQUESTS, with_ids
from spark_profiler.profiling.masking import masked_table
from spark_profiler.profiling.profiles import ProfileRun, TableProfile

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "<!--",
    "'\"&amp;]]>",
    "=1+1",
    "nul\0and\u202ereversed",
    "{style}${x}",
]


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=quiet)


def profile_of(columns, name="t", mask=(), requests=DEFAULT_REQUESTS, **results):
    """`results` are keys, dependencies and inclusions."""
    profiles = tuple(profile_values(pa.array(v), *requests, name=n, masked=n in mask) for n, v in columns.items())
    table = TableProfile(SourceInfo(TableName(name), masked=tuple(mask)), profiles[0].count, profiles, **results)
    return sp.Profile(ProfileRun("run", with_ids(requests), (masked_table(table),)))


def document_of(report):
    return json.loads(re.search(r'id="document">(.*?)</script>', report.to_html(), re.DOTALL)[1])


def parts_of(tree):
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from parts_of(child)


def drills_of(report):
    """The number, the Python and the shown count of everything that can be clicked for its rows."""
    for part in parts_of(document_of(report)):
        if "counts" in part and "drill" in part:
            number, path = part["drill"]
            for position, count in zip(part.get("positions", range(len(part["counts"]))), part["counts"], strict=True):
                yield number + position, f"{path}[{position}]", count
        elif "drill" in part:
            yield *part["drill"], part.get("sort")


def text_of(cell):
    if isinstance(cell, dict):
        return "".join(map(text_of, cell["parts"])) if "parts" in cell else cell.get("text", "")
    return "" if cell is None else str(cell)


def alerts_of(report):
    """Those of the first page: by title, the detail of each subject."""
    groups = (part for part in parts_of(document_of(report)["pages"][0]) if part.get("block") == "alerts")
    return {group["title"]: {text_of(item[0]): text_of(item[1]) for item in group["items"]} for group in groups}
