"""`sp.Rules`: a list of rules that is read from YAML, and written to it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from spark_profiler.checks.rule_files import check_rules, read_rules, write_rules
from spark_profiler.checks.rules import Rule
from spark_profiler.engine.files import PathLike, folder_of, read_file, write_file
from spark_profiler.formats.typed.reader import Reader
from spark_profiler.model.errors import RequestError
from spark_profiler.profiling.analyzers.base import BaseRequest


class Rules(list[Rule]):
    """A list of rules, which is read from YAML and written to it.

    It takes rules of `sp.expect`, and mappings in the form that YAML has. The `heading` and each rule's entry in
    `remarks` become comments in the YAML.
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

    @classmethod
    def load(cls, path: PathLike, params: Mapping[str, object] | None = None) -> Self:
        """Read a file of YAML. `params` fill each `${name}`, and `${here}` is the file's folder."""
        values = {name: str(value) for name, value in (params or {}).items()} | {"here": folder_of(path)}
        return cls(read_rules(read_file(path), os.fspath(path), values))

    def to_yaml(self) -> str:
        """The rules as the text of a YAML file."""
        remarks = {id(rule): remark for rule, remark in self.remarks}
        return write_rules(((rule, remarks.get(id(rule), "")) for rule in self), self.heading)

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the rules to a YAML file."""
        write_file(path, self.to_yaml().encode(), overwrite)

    def __str__(self) -> str:
        return self.to_yaml()


RulesLike = PathLike | Rule | Mapping[str, Any] | Iterable[Rule | Mapping[str, Any]]


def rules_of(given: RulesLike) -> Rules:
    if isinstance(given, str | os.PathLike):
        return Rules.load(given)
    if isinstance(given, Mapping):
        given = given.get("rules", [given])
    rules = Rules(given if isinstance(given, Iterable) else [given])  # type: ignore[arg-type]
    check_rules(rules)
    return rules
