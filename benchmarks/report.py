"""The size of a report of 2,000 columns, and how soon it responds in Chromium.

Its peer is a plain page with the same lists as tables, which is how reports without scripts are made.
"""

import argparse
import html
import shutil
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, timed
from playwright.sync_api import sync_playwright
from wide import make_column

import spark_profiler as sp

# Until the frame after the action has been painted.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))))"
ACTIONS = {
    "search": "const box = document.querySelector('input'); box.value = '19'; box.dispatchEvent(new Event('input'))",
    "clear": "const box = document.querySelector('input'); box.value = ''; box.dispatchEvent(new Event('input'))",
    "sort": "document.querySelectorAll('th button')[4].click()",
    "open a column": "document.querySelector('td a').click()",
}


def wide_profile(columns, rows=5000):
    """Every other column has a long list of frequent values."""
    if not (saved := DATA / f"report-{columns}.json").exists():
        DATA.mkdir(exist_ok=True)
        random = np.random.default_rng(1)
        made = (
            make_column(n % 5, rows, random).take(np.arange(rows) % (rows if n % 2 else 400)) for n in range(columns)
        )
        pq.write_table(pa.table({f"column_{n}": one for n, one in enumerate(made)}), DATA / "report.parquet")
        sp.profile(DATA / "report.parquet").write(saved)
    return sp.load(saved)


def plain_page(profile, values):
    """With as many `values` of each column as the report keeps, at most."""
    parts = []
    for column in profile:
        lines = [(item.value, item.count) for item in column.value_distribution.values[:values]]
        lines += [(item.lower, item.count) for item in column.statistics.histogram] if column.statistics else []
        cells = "".join(f"<tr><td>{html.escape(str(label))}<td>{count}" for label, count in lines)
        parts.append(f"<h2>{column.name}</h2><table>{cells}</table>")
    return "<!DOCTYPE html>" + "".join(parts)


def measure(browser, file, actions):
    page = browser.new_page()
    page.goto(file.as_uri())
    times = {"open": page.evaluate(f"() => {{ const start = 0; return {PAINTED} }}")}
    for name, action in actions.items():
        times[name] = page.evaluate(f"() => {{ const start = performance.now(); {action}; return {PAINTED} }}")
    page.close()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=2000)
    wide, narrow = wide_profile(parser.parse_args().columns), wide_profile(20)
    seconds, text = timed(wide.to_html)
    pages = {"report": text, "20 columns": narrow.to_html(), "plain page": plain_page(wide, 25)}
    print(
        f"{len(wide.columns):,} columns: made in {seconds:.1f} s; for a notebook {len(wide._repr_html_()) / 1e6:.1f} MB"
    )
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for name, page in pages.items():
            (file := DATA / "report.html").write_text(page)
            rounds = [measure(browser, file, {} if name == "plain page" else ACTIONS) for _ in range(5)]
            times = ", ".join(f"{step} {median(one[step] for one in rounds):.0f} ms" for step in rounds[0])
            print(f"{name}: {file.stat().st_size / 1e6:.2f} MB; {times}")


if __name__ == "__main__":
    main()
