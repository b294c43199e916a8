"""Desbordante on a CSV file, in a process and an environment of its own:  desbordante_peer.py keys|dependencies FILE

It prints JSON: the seconds to load and to search, and what it found. Desbordante is under the AGPL, and is only run.
"""

import csv
import json
import os
import sys
import time

import desbordante


def main():
    kind, path = sys.argv[1:]
    with open(path, newline="") as file:  # noqa: PTH123
        names = next(csv.reader(file))
    algorithm = (desbordante.ucc if kind == "keys" else desbordante.fd).algorithms.Default()
    started = time.perf_counter()
    algorithm.load_data(table=(path, ",", True))
    loaded = time.perf_counter()
    if kind == "keys":
        algorithm.execute()
        found = [[sorted(names[i] for i in key.indices), None] for key in algorithm.get_uccs()]
    else:
        algorithm.execute(max_lhs=2, threads=os.cpu_count())
        found = [[sorted(names[i] for i in one.lhs_indices), names[one.rhs_index]] for one in algorithm.get_fds()]
    print(json.dumps({"load": loaded - started, "search": time.perf_counter() - loaded, "found": found}))


if __name__ == "__main__":
    main()
