"""The parts of a contract's YAML. A part in the wrong form is an error that names its line."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.formats.typed.reader import Reader, is_null, line_of
from spark_profiler.model.errors import FileError
from spark_profiler.model.limits import number_in


@dataclass(frozen=True)
class Node:
    """A part that is not there, or is null, is false, and has no text and no items."""

    value: Any
    file: str
    line: int = 1
    key: str = "the contract"

    def __bool__(self) -> bool:
        return not is_null(self.value)

    def __getitem__(self, key: str) -> "Node":
        return Node(self._settings().get(key), self.file, line_of(self.value, key, self.line), key)

    def keys_except(self, known: Collection[str]) -> list[str]:
        return [str(key) for key in self._settings() if key not in known]

    def check_keys(self, known: Collection[str]) -> None:
        """An entry with any other setting may mean something else than it seems to, so all of it is listed."""
        if unknown := self.keys_except(known):
            raise InexpressibleError(f"no setting {unknown[0]!r:.60} is understood there")

    def _settings(self) -> Mapping[str, Any]:
        if self and not isinstance(self.value, Mapping):
            raise self.error("it has the wrong form; write name: value settings")
        return self.value if self else {}

    def items(self) -> list["Node"]:
        """One value stands for a list of one."""
        values = self.value if isinstance(self.value, list) else [self.value] if self else []
        return [Node(one, self.file, line_of(values, place, self.line), self.key) for place, one in enumerate(values)]

    def text(self) -> str:
        if self and not isinstance(self.value, str):
            raise self.error("it has the wrong form; write one value, in quotes if it has brackets")
        return str(self.value) if self else ""

    def required_text(self) -> str:
        if not self.text():
            raise self.error("it is missing; add it")
        return self.text()

    def number(self) -> str:
        """A number, as it was typed."""
        if number_in(self.text()) is None or "%" in self.text():
            raise self.error(f"{self.text()!r:.60} is not a number; write one such as 1234.5")
        return self.text().strip()

    def is_true(self) -> bool:
        return bool(self and self.read(bool))

    def read(self, kind: Any) -> Any:
        """The value as this type of ours. A contract has no parameters, so its ${...} stay text."""
        reader = Reader(self.file, None)
        value = reader.read(self.value, kind, self.line, self.key)
        reader.finish()
        return value

    def error(self, problem: str) -> FileError:
        return FileError(f"{self.file}:{self.line}: {self.key}: {problem}.")
