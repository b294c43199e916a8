"""All minimal keys and dependencies of the public sets, with the usual sample and with one of ten rows."""

import json

from common import SHARED, timed

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session
from spark_profiler.model.searches import SAMPLE_ROWS


def is_true(folder, sample_rows):
    table, truth = folder / "table.parquet", json.loads((folder / "truth.json").read_text())
    keys = sp.find_keys(table, truth.get("max_size"), sample_rows=sample_rows)
    dependencies = sp.find_dependencies(table, truth.get("max_size"), sample_rows=sample_rows)
    found = sorted(sorted(k.columns) for k in keys), sorted((sorted(d.determinant), d.dependent) for d in dependencies)
    return found == (sorted(map(sorted, truth["keys"])), sorted((sorted(left), right) for left, right in truth["fds"]))


def main():
    get_session(NO_JARS)
    for folder in sorted((SHARED / "dependencies").iterdir()):
        for sample_rows in (SAMPLE_ROWS, 10):
            seconds, is_right = timed(lambda folder=folder, rows=sample_rows: is_true(folder, rows))
            print(f"{folder.name:<15}sample of {sample_rows:<8,}{seconds:6.1f} s  {'exact' if is_right else 'WRONG'}")


if __name__ == "__main__":
    main()
