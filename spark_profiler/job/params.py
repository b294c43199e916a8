"""A job's parameters: those that it declares, with their defaults, and those that were given."""

from collections.abc import Mapping
from typing import Any

from spark_profiler.formats.typed.reader import Reader, advice, is_null, line_of


def read_params(
    tree: Any, key: str | None, given: Mapping[str, object], own: Mapping[str, str], run_id: str | None, file: str
) -> dict[str, str]:
    """`own` are those that every job has. A default may use them, and the parameters above it."""
    values = {**own, **({"run_id": run_id} if run_id else {})}
    reader, line, declared = Reader(file, values), line_of(tree, key, 1), tree.get(key) or {}
    if isinstance(declared, list) and all(isinstance(name, str) for name in declared):
        declared = dict.fromkeys(declared)
    if not isinstance(declared, Mapping):
        reader.fault(line, "params has the wrong form; write each as 'name: default'")
        declared = {}
    for name in given.keys() - declared.keys():
        reader.fault(line, f"the job has no parameter {name!r}; {advice(name, declared) if declared else 'declare it'}")
    for name, default in declared.items():
        place = line_of(declared, name, line)
        if name in ("here", "run_id"):
            reader.fault(place, f"{name} is a parameter of every job; choose another name")
        elif name in given:
            values[name] = str(given[name])
        elif is_null(default):
            reader.fault(place, f"{name} has no default; pass --param {name}=VALUE")
            values[name] = ""
        else:
            values[name] = reader.read(default, str, place, str(name)) or ""
    reader.finish()
    return values
