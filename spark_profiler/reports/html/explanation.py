"""The page of `sp.explain`."""

from spark_profiler.model.explanations import ColumnEvidence, PairFacts
from spark_profiler.reports.explanations import FIGURES, column_figures, headline_figures, reasons, verdict
from spark_profiler.reports.html.blocks import Cell, Content, Document, Grid, Heading, Note, Page
from spark_profiler.reports.html.cells import NULL, aside, cut, numeric, tiles_of

_LINES_BESIDES_COLUMNS = 9
_LEGEND = (
    "A column's share of the score grows with its weight, and with how much its values say. Its evidence is how far it"
    " moves the score above the threshold, or below it."
)


def explanation_document(facts: PairFacts) -> Document:
    headings = [*map(Heading, ("Column", "Kind", "Left", "Right")), *map(numeric, FIGURES)]
    table = Grid(headings, list(map(_row, facts.columns)))
    blocks = [tiles_of(headline_figures(facts)), Note(" ".join(reasons(facts))), table, aside(_LEGEND)]
    return Document([Page("explanation", verdict(facts), blocks)], len(facts.columns) + _LINES_BESIDES_COLUMNS)


def _row(column: ColumnEvidence) -> list[Content]:
    values = (NULL if value is None else Cell(cut(value), "value") for value in (column.left, column.right))
    numbers = (column.similarity, column.weight, column.share, column.evidence)
    figures = (Cell(text, sort=number) for text, number in zip(column_figures(column), numbers, strict=True))
    return [Cell(column.column, "name"), column.kind, *values, *figures]
