"""A person's decision about two rows."""

from collections.abc import Sequence

from msgspec import Struct

from spark_profiler.model.wording import cut, printable

_KEY_WIDTH, _SHOWN_LINKS = 80, 12


class Decision(Struct, frozen=True, order=True):
    """Whether the rows with two keys are the same thing. The keys are text. Saved groups hold these field names."""

    left: str
    right: str
    same: bool

    def reversed(self) -> "Decision":
        return Decision(self.right, self.left, self.same)

    def __str__(self) -> str:
        return f"{quote_key(self.left)} is {'' if self.same else 'not '}the same as {quote_key(self.right)}"


def quote_key(key: str) -> str:
    return f"'{cut(printable(key), _KEY_WIDTH)}'"


def describe_chain(chain: Sequence[Decision]) -> str:
    """Put decisions in words. The middle of a long chain is left out."""
    links, half = list(map(str, chain)), _SHOWN_LINKS // 2
    if len(links) > _SHOWN_LINKS + 1:
        links[half:-half] = [f"{len(links) - _SHOWN_LINKS:,} more decisions lead on"]
    return ", ".join(links)
