"""`sp.Rules`: a list of rules that is read from YAML or a contract, and is written or exported."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from spark_profiler.checks.rule_files import check_rules, read_rules, write_rules
from spark_profiler.checks.rules import Rule
from spark_profiler.contracts.exporting import ExportFormat, export_rules
from spark_profiler.contracts.odcs.reader import is_contract, read_contract
from spark_profiler.contracts.omissions import NOT_CHECKED, NOT_EXPORTED, Omission, comment_lines, warning_text
from spark_profiler.engine.files import PathLike, folder_of, read_file, write_file
from spark_profiler.formats.typed.reader import Reader
from spark_profiler.formats.yaml import check_comments, parse_yaml
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.profiling.analyzers.base import BaseRequest

_SEVERAL_TABLES = "Keep the rules of one table, and then delete this line. These are of the tables: "


class Rules(list[Rule]):
    """A list of rules, which is read from YAML and written to it.

    It takes rules of `sp.expect`, and mappings in the form that YAML has. The `heading` and each rule's entry in
    `remarks` become comments in the YAML. If the rules came from a contract, `omissions` has the `name` and the
    `reason` of each part that none of them checks.
    """

    def __init__(
        self,
        rules: Iterable[Rule | Mapping[str, Any]] = (),
        *,
        heading: Sequence[str] = (),
        remarks: Iterable[tuple[Rule, str]] = (),
    ) -> None:
        given = list(rules)
        if odd := [one for one in given if not isinstance(one, Rule | Mapping)]:
            what = "asks for a profile, and is no rule" if isinstance(odd[0], BaseRequest) else "is not a rule"
            raise RequestError(f"{odd[0]!r:.60} {what}; pass a list such as [sp.expect.NotNull('id')].")
        reader = Reader("rules", None)
        parsed = [reader.read(one, Rule, number, "the rule") for number, one in enumerate(given, 1)]
        reader.finish()
        super().__init__(parsed)
        self.heading, self.remarks = heading, list(remarks)
        self.omissions: Sequence[Omission] = rules.omissions if isinstance(rules, Rules) else ()
        self._tables: Sequence[str] = rules._tables if isinstance(rules, Rules) else ()

    @classmethod
    def load(cls, path: PathLike, params: Mapping[str, object] | None = None, *, table: str | None = None) -> Self:
        """Read a file of rules, or a data contract in ODCS 3. A warning lists what a contract has and no rule checks.

        Args:
            path: The file. `lake.odcs.yaml#orders` is short for `table="orders"`.
            params: In a file of rules they fill each `${name}`, and `${here}` is the file's folder.
            table: One of a contract's tables. The rules of several can be read, but neither checked nor exported.
        """
        if named := re.fullmatch(r"(?is)(.*\.(?:ya?ml|json))#([^/]+)", os.fspath(path)):
            path, table = named[1], table or named[2]
        content, name = read_file(path), os.fspath(path)
        tree = parse_yaml(content, name)
        if is_contract(tree):
            return cls._of_contract(tree, name, table)
        if table is not None:
            raise RequestError(f"{name} is a file of rules, and only a contract has tables; leave out the table.")
        check_comments(content, name)
        values = {name: str(value) for name, value in (params or {}).items()} | {"here": folder_of(path)}
        rules = cls(read_rules(tree, name, values))
        if marked := re.search(f"(?m)^# {re.escape(_SEVERAL_TABLES)}(.*)", content.decode(errors="replace")):
            rules._tables = marked[1].strip().split(", ")
        return rules

    @classmethod
    def _of_contract(cls, tree: object, file: str, table: str | None) -> Self:
        found = read_contract(tree, file, table)
        rules = cls(found.rules, heading=[f"From the contract {file}.", *comment_lines(NOT_CHECKED, found.omissions)])
        rules.omissions, rules._tables = found.omissions, found.tables
        if found.omissions:
            warnings.warn(warning_text(f"{NOT_CHECKED} of {file}", found.omissions), ProfilerWarning, stacklevel=3)
        return rules

    def export(self, format: ExportFormat, table: str) -> str:
        """The rules as text for another tool. Its comments, and a warning, list what that tool cannot express.

        Args:
            format: "odcs" is a data contract, "dbt" a file of tests, "delta" a script that adds CHECK constraints, and
                "lakeflow" a streaming table with expectations.
            table: The name that the other tool has for the table.
        """
        text, omissions = export_rules(rules_of(self), format, table, self.omissions)
        if omissions:
            warnings.warn(warning_text(f"{NOT_EXPORTED} to {format}", omissions), ProfilerWarning, stacklevel=2)
        return text

    @property
    def has_several_tables(self) -> bool:
        """Whether these are the rules of a whole contract that has several."""
        return len(self._tables) > 1

    def of_one_table(self) -> Self:
        """Refuse the rules of a whole contract that has several tables."""
        if self.has_several_tables:
            names = ", ".join(self._tables)
            raise RequestError(
                f"The contract has {len(self._tables)} tables: {names:.400}; name one, with table= or as in"
                f" FILE.yaml#{self._tables[0]}."
            )
        return self

    def to_yaml(self) -> str:
        """The rules as the text of a YAML file."""
        remarks = {id(rule): remark for rule, remark in self.remarks}
        mark = [_SEVERAL_TABLES + ", ".join(self._tables)] if self.has_several_tables else []
        return write_rules(((rule, remarks.get(id(rule), "")) for rule in self), [*mark, *self.heading])

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the rules to a YAML file."""
        write_file(path, self.to_yaml().encode(), overwrite)

    def __str__(self) -> str:
        return self.to_yaml()


RulesLike = PathLike | Rule | Mapping[str, Any] | Iterable[Rule | Mapping[str, Any]]


def rules_of(given: RulesLike) -> Rules:
    if isinstance(given, str | os.PathLike):
        given = Rules.load(given)
    if isinstance(given, Rules):
        given.of_one_table()
    if isinstance(given, Mapping):
        given = given.get("rules", [given])
    rules = Rules(given if isinstance(given, Iterable) else [given])  # type: ignore[arg-type]
    check_rules(rules)
    return rules
