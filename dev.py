"""Work in a checkout, with only Python and Java installed. The first call makes an environment from its lock file.

python3 dev.py demo              profile a small Delta table
python3 dev.py test [ARGS]       run the tests; ARGS go to pytest
python3 dev.py oldest [ARGS]     the same on Spark 3.5 and the oldest libraries
python3 dev.py dbt               have dbt, in an environment of its own, run exported rules
python3 dev.py lint              ruff, mypy and the import layers
python3 dev.py reference         write docs/reference.md from the code
python3 dev.py benchmark [ARGS]  time the profile beside its peers
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
NEWEST, OLDEST = (".venv", "newest.txt"), (".venv-oldest", "oldest.txt")
DBT = (".venv-dbt", "dbt.txt")
# One process has Spark, which keeps about one core busy, and the other runs the tests that need none.
PYTEST = ["pytest", "--numprocesses=2", "--dist=loadgroup"]
TASKS = {
    "demo": (NEWEST, [["spark-profiler", "demo"]]),
    "test": (NEWEST, [PYTEST]),
    "oldest": (OLDEST, [PYTEST]),
    "dbt": (NEWEST, [["pytest", "tests/dbt"]]),
    "lint": (NEWEST, [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "reference": (NEWEST, [["python", "tools/reference.py"]]),
    "benchmark": (NEWEST, [["python", "benchmarks/profiles.py"]]),
}


def run(*command: "str | Path") -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def installed(folder: str, lock_name: str) -> Path:
    """The folder of the environment's programs."""
    home, lock = ROOT / folder, ROOT / "requirements" / lock_name
    stamp, wanted = home / "installed-from", lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Installing into {folder}; the first time takes a few minutes.", file=sys.stderr)
        run(sys.executable, "-m", "venv", home)
        pip = home / PROGRAMS / "python", "-m", "pip", "install", "--quiet"
        run(*pip, "--requirement", lock)
        run(*pip, "--no-deps", "--editable", ROOT)
        stamp.write_bytes(wanted)
    return home / PROGRAMS


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("spark_profiler needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    environment, commands = TASKS[sys.argv[1]]
    programs = installed(*environment)
    if sys.argv[1] == "dbt":
        installed(*DBT)
    for program, *arguments in commands:
        run(programs / program, *arguments, *sys.argv[2:])
