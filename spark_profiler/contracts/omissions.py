"""What one side of an export or an import cannot say. It is listed, and never dropped silently."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from spark_profiler.model.wording import cut, printable

NOT_EXPORTED, NOT_CHECKED = "Not exported", "Not checked"

_LONGEST_NAME, _MOST_IN_A_WARNING = 200, 20


class InexpressibleError(Exception):
    """The other side has nothing of the same meaning. The error's text is the reason."""


class Omission(NamedTuple):
    """A rule, or a part of a contract, that was left out, and why."""

    name: str
    reason: str

    def __str__(self) -> str:
        return printable(f"{cut(self.name, _LONGEST_NAME)}: {self.reason}")


class Omissions(list[Omission]):
    @contextmanager
    def noting(self, name: str) -> Iterator[None]:
        """If the block finds something inexpressible, list it under this name and go on after the block."""
        try:
            yield
        except InexpressibleError as reason:
            self.append(Omission(name, str(reason)))


def comment_lines(title: str, omissions: Sequence[Omission]) -> list[str]:
    return [f"{title}:", *(f"  {omission}" for omission in omissions)] if omissions else []


def warning_text(title: str, omissions: Sequence[Omission]) -> str:
    lines = comment_lines(title, omissions[:_MOST_IN_A_WARNING])
    if len(omissions) > _MOST_IN_A_WARNING:
        lines.append(f"  and {len(omissions) - _MOST_IN_A_WARNING:,} more")
    return "\n".join(lines)
