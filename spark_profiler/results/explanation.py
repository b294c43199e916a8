"""The result of `sp.explain`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import asdict

from spark_profiler.model.decisions import Decision
from spark_profiler.model.explanations import ColumnEvidence, PairFacts
from spark_profiler.results.report import FileFormats, Shown

if TYPE_CHECKING:
    from rich.console import RenderableType

    from spark_profiler.reports.html.blocks import Document


class Explanation(Shown):
    """Why two rows are in one group, or are not. Print it, or show it in a notebook."""

    def __init__(self, facts: PairFacts) -> None:
        self.facts = facts

    @property
    def same_group(self) -> bool:
        """Whether the rows are in one group."""
        return self.facts.same_group

    @property
    def score(self) -> float:
        """Their similarity. If one is the other's canonical row, this is the other's `_score`."""
        return self.facts.score

    @property
    def threshold(self) -> float:
        """The least score of a match."""
        return self.facts.threshold

    @property
    def met_in_blocking(self) -> bool:
        """Whether blocking makes them a pair to compare. Rows that are equal always are one."""
        return self.facts.met_in_blocking

    @property
    def columns(self) -> Sequence[ColumnEvidence]:
        """Each matched `column`, with `kind`, `left`, `right`, `similarity`, `weight`, `share` and `evidence`."""
        return self.facts.columns

    @property
    def decisions(self) -> Sequence[Decision]:
        """The chain of decisions that settles the pair, each with `left`, `right` and `same`. It may be empty."""
        return self.facts.decisions

    @property
    def reasons(self) -> list[str]:
        """The explanation in plain sentences."""
        from spark_profiler.reports.explanations import reasons

        return reasons(self.facts)

    @classmethod
    def file_formats(cls) -> FileFormats:
        return {"json": cls.to_json, "html": cls.to_html}

    def to_json(self) -> str:
        """All its figures, and its reasons."""
        found = {"same_group": self.same_group, "reasons": self.reasons, **asdict(self.facts)}
        return msgspec.json.format(msgspec.json.encode(found)).decode() + "\n"

    def summary(self) -> "RenderableType":
        """What `print` shows, for a Rich console."""
        from spark_profiler.reports.explanations import explanation_summary

        return explanation_summary(self.facts)

    def _document(self) -> "Document":
        from spark_profiler.reports.html.explanation import explanation_document

        return explanation_document(self.facts)

    def __repr__(self) -> str:
        from spark_profiler.reports.text import plain_text

        return plain_text(self.summary())
