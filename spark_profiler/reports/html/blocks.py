"""What a report is made of. It travels to the page as JSON, so no text in it is ever taken for markup."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

Level = Literal["bad", "warn", "info"]
Mark = Literal["", "unusual", "failed", "accepted"]
Style = Literal[
    "", "value", "number", "null", "masked", "code", "estimate", "dim", "name", "tag", "good", "changed", "absent"
]


class _Element(Struct, frozen=True, omit_defaults=True):
    """Anything in a document."""


class Drill(_Element, frozen=True, array_like=True):
    """The way to a finding's rows: its `number` for the server, and its `path` in Python, to copy."""

    number: int
    path: str


class Cell(_Element, frozen=True):
    """`bar` is a fraction to draw, `spark` the heights of a small chart as digits, and `page` the id of a link."""

    text: str = ""
    style: Style | Level = ""
    sort: float | None = None
    bar: float | None = None
    spark: str = ""
    page: str = ""
    drill: Drill | None = None
    tip: str = ""
    parts: "Sequence[Content]" = ()


Content: TypeAlias = Cell | str | int | None
"""A plain number is a count."""


class Heading(_Element, frozen=True):
    """A `numeric` column is aligned to the right. A `minor` column gives way on a narrow screen."""

    text: str
    numeric: bool = False
    minor: bool = False
    marked: bool = False
    detail: str = ""


class Block(_Element, frozen=True, tag_field="block", tag=str.lower):
    """Its tag names the script's function that draws it."""


class Note(Block, frozen=True):
    content: Content


class Tiles(Block, frozen=True):
    """Labelled metrics."""

    items: Sequence[tuple[str, Content]]


class Grid(Block, frozen=True):
    """It sorts by any column. With a `noun` for its rows it can also be searched, copied and exported.

    If the rows are only the first of many, the server has them all as CSV at the address `export`.
    """

    headings: Sequence[Heading]
    rows: Sequence[Sequence[Content]]
    noun: str = ""
    first: int = 100
    export: str = ""


class Bars(Block, frozen=True):
    """A list of counts out of a `total`, as a table and perhaps as a `chart` above it.

    In a chart of ranges or integers, each count lies between two labels. `drill` leads to the list, in which the lines
    have these `positions` if some were left out. `base` names what the total counts.
    """

    heading: str
    labels: Sequence[str]
    counts: Sequence[int]
    total: int | None
    drill: Drill
    style: Style = ""
    chart: Literal["", "points", "ranges", "integers"] = ""
    unit: str = "row"
    estimate: bool = False
    positions: Sequence[int] = ()
    base: str = ""


class Spread(Block, frozen=True):
    """A box on the line from the least value to the greatest, which are 0 and 1."""

    box: tuple[float, float]
    middle: float
    ends: tuple[str, str]
    caption: str
    estimate: bool = False


class Trend(Block, frozen=True):
    """A metric over time. It may have a band and a mark for each point, and a `caption` in place of its range."""

    title: str
    labels: Sequence[str]
    points: Sequence[float | None]
    is_fraction: bool = False
    bands: Sequence[tuple[float, float] | None] = ()
    marks: Sequence[Mark] = ()
    caption: Content = None


class Alert(_Element, frozen=True, array_like=True):
    subject: Content
    detail: Content
    rows: Content = None


class Alerts(Block, frozen=True):
    title: str
    level: Level
    items: Sequence[Alert]
    hint: str = ""


class Box(_Element, frozen=True):
    """A table of a diagram. Each of its `lines` is a column, and what kind of key it is."""

    title: str
    detail: str
    lines: Sequence[tuple[str, str]]
    page: str = ""
    frame: tuple[int, int, int, int] = (0, 0, 0, 0)


class Arrow(_Element, frozen=True):
    points: Sequence[tuple[int, int]]
    tip: str
    broken: bool


class Diagram(Block, frozen=True):
    size: tuple[int, int]
    boxes: Sequence[Box]
    arrows: Sequence[Arrow]


class MatchExample(_Element, frozen=True, array_like=True):
    """Rows that were matched. `step` is their least score, in hundredths."""

    step: int
    rows: Sequence[Sequence[Content]]


class ScoreChart(Block, frozen=True, tag="scores"):
    """The rows at each hundredth of a score, with a threshold to move, and the examples on both sides of it."""

    counts: Sequence[int]
    noun: str
    headings: Sequence[Heading]
    examples: Sequence[MatchExample]


class PairToDecide(_Element, frozen=True, array_like=True):
    left_key: str
    right_key: str
    rows: Sequence[Sequence[Content]]


class DecisionList(Block, frozen=True, tag="decisions"):
    """Pairs of rows, each with buttons to decide it, and a button that saves the decisions as CSV."""

    headings: Sequence[Heading]
    pairs: Sequence[PairToDecide]


class Section(Block, frozen=True):
    title: str
    blocks: Sequence[Block]


class Cards(Block, frozen=True):
    """Side by side, where there is room."""

    blocks: Sequence[Block]


class Page(_Element, frozen=True):
    """The first of a document has no `parent`. One can step through the pages of one parent and `kind`."""

    id: str
    title: str
    blocks: Sequence[Block]
    facts: Sequence[Content] = ()
    parent: str = ""
    kind: str = ""


class Document(_Element, frozen=True):
    """`lines` is about how tall it is, for a notebook's frame."""

    pages: Sequence[Page]
    lines: int = 30
