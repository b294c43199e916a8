"""The patterns of a text column."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.requests import (
    WILDCARD,
)
from spark_profiler.model.results import CharacterMix, PatternCount
from spark_profiler.profiling.analyzers.base import BaseRequest, BaseResult, subset_property

DELIMITERS = " \t\r\n"


SYMBOLS = ",.;:-\"'`~=&/\\@!?()<>[]{}|#*^%"


MAX_TERMS = 10_000


class Pattern(BaseRequest, frozen=True, tag="pattern"):
    """At most `max_patterns` regular expressions that cover `coverage` per cent of a text column.

    `tags` maps each tag to its terms. `tag_table` names a path or table with the columns Tag and Term.
    """

    title = "Pattern"
    usual_id = "PatternReq"

    column: ColumnName = WILDCARD
    max_patterns: Annotated[int, Meta(ge=1, le=100)] = 10
    coverage: Annotated[float, Meta(ge=0, le=100)] = 95
    case_sensitive: bool = False
    delimiters: str = DELIMITERS
    symbols: str = SYMBOLS
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tag_table: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.coverage < 1:
            raise self._refusal(f"coverage is in per cent; write {self.coverage * 100:g}, not {self.coverage}")
        # As in SSIS, white space always delimits. A default symbol gives way to a chosen delimiter.
        force_setattr(self, "delimiters", "".join(dict.fromkeys(DELIMITERS + self.delimiters)))
        if self.symbols == SYMBOLS:
            force_setattr(self, "symbols", "".join(c for c in SYMBOLS if c not in self.delimiters))
        if both := set(self.delimiters) & set(self.symbols):
            raise self._refusal(f"{''.join(sorted(both))!r} cannot be both a delimiter and a symbol")
        if sum(map(len, self.tags.values())) > MAX_TERMS:
            raise self._refusal(f"the tags have more than {MAX_TERMS:,} terms; keep those that name formats")


class Conversion(Struct, frozen=True):
    """The Spark type that a text column's values convert to, and how many non-NULL values do not.

    `other_format` reads as many dates, as where no day is past the 12th.
    """

    type: str
    failures: int
    format: str = ""
    other_format: str = ""

    @property
    def formats(self) -> list[str]:
        return list(filter(None, (self.format, self.other_format)))


class PatternResult(BaseResult, frozen=True, tag="pattern"):
    """`sampled` is true only of SSIS's own results. `mixes` are the most common.

    In a merged or incremental profile, counts may be off by `count_error`, and the patterns may be `carried` over
    from the parts: a fresh profile might word them otherwise.
    """

    patterns: tuple[PatternCount, ...]
    uncovered_count: int | None = None
    conversion: Conversion | None = None
    sampled: bool = False
    mixes: tuple[CharacterMix, ...] = ()
    count_error: int = 0
    carried: bool = False

    uncovered = subset_property("uncovered", "uncovered_count")

    @property
    def is_exact(self) -> bool:
        return not (self.sampled or self.count_error or self.carried)

    @property
    def coverage(self) -> float:
        """The share of the non-NULL values that match a pattern."""
        if self.uncovered_count is None:
            return min(1.0, sum(pattern.share for pattern in self.patterns))
        covered = sum(pattern.count or 0 for pattern in self.patterns)
        return covered / (covered + self.uncovered_count)
