"""The formats that rules are exported to."""

from collections.abc import Callable, Sequence
from typing import Literal

from spark_profiler.checks.rule_files import check_rules
from spark_profiler.checks.rules import Rule
from spark_profiler.contracts.constraints import write_delta, write_lakeflow
from spark_profiler.contracts.dbt import write_dbt
from spark_profiler.contracts.odcs.writer import write_odcs
from spark_profiler.contracts.omissions import Omission, Omissions
from spark_profiler.formats.typed.reader import advice
from spark_profiler.model.errors import RequestError

ExportFormat = Literal["odcs", "dbt", "delta", "lakeflow"]

_WRITERS: dict[str, Callable[[Sequence[Rule], str, Omissions], str]] = {
    "odcs": write_odcs,
    "dbt": write_dbt,
    "delta": write_delta,
    "lakeflow": write_lakeflow,
}


def export_rules(
    rules: Sequence[Rule], format: str, table: str, unchecked: Sequence[Omission] = ()
) -> tuple[str, Omissions]:
    """The text, and what it leaves out. The text lists that too, in comments.

    If the rules came from a contract, `unchecked` are the parts of it that they left out.
    """
    write = _WRITERS.get(str(format).lower())
    if write is None:
        raise RequestError(f"Rules cannot be exported to {format!r:.60}; {advice(str(format), _WRITERS)}.")
    if not isinstance(table, str) or not table.strip():
        raise RequestError("An export needs the name of the table; pass table= (--table).")
    check_rules(rules)
    omissions = Omissions(Omission(name, f"no rule was read from the contract, since {why}") for name, why in unchecked)
    return write(rules, table, omissions), omissions
