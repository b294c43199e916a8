"""Tables and their foreign keys, laid out in layers from the referring tables to the referenced (Sugiyama's method)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from spark_profiler.reports.html.blocks import Arrow, Box, Diagram

HEAD, LINE = 40, 20  # as diagram.js draws them
_LETTER, _GAP, _SPACING, _MARGIN, _LOOP = 7.4, 64, 18, 8, 28
_SWEEPS = 6


class Edge(NamedTuple):
    """From a line of one box to a line of another, by their positions."""

    start: tuple[int, int]
    end: tuple[int, int]
    tip: str
    broken: bool


@dataclass(eq=False)
class _LayoutNode:
    """A box, or without a size the place where a long arrow passes a layer."""

    layer: int
    width: int = 0
    height: int = 0
    x: int = 0
    y: float = 0
    neighbours: list["_LayoutNode"] = field(default_factory=list)

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


def lay_out(boxes: Sequence[Box], links: Sequence[Edge]) -> Diagram:
    layers = _layers(len(boxes), [(link.start[0], link.end[0]) for link in links])
    nodes = [
        _LayoutNode(layer, _width(box), HEAD + LINE * len(box.lines) + 6)
        for layer, box in zip(layers, boxes, strict=True)
    ]
    routes = []
    for link in links:
        first, last = nodes[link.start[0]], nodes[link.end[0]]
        step = 1 if last.layer > first.layer else -1
        routes.append([first, *map(_LayoutNode, range(first.layer + step, last.layer, step)), last])
        for one, other in pairwise(routes[-1] if first is not last else ()):
            one.neighbours.append(other)
            other.neighbours.append(one)
    columns: list[list[_LayoutNode]] = [[] for _ in range(max(layers) + 1)]
    for node in dict.fromkeys([*nodes, *(node for route in routes for node in route)]):
        columns[node.layer].append(node)
    width, height = _arrange([column for column in columns if column])
    return Diagram(
        (width, height),
        [replace(box, frame=(n.x, round(n.y), n.width, n.height)) for box, n in zip(boxes, nodes, strict=True)],
        [Arrow(_points(route, link), link.tip, link.broken) for route, link in zip(routes, links, strict=True)],
    )


def _width(box: Box) -> int:
    return 24 + round(_LETTER * max(len(box.title) + 2, len(box.detail), *(len(a + b) + 2 for a, b in box.lines)))


def _layers(count: int, links: Sequence[tuple[int, int]]) -> list[int]:
    """Each table lies right before the nearest that it refers to. A link that closes a cycle points backwards."""
    targets: dict[int, list[int]] = defaultdict(list)
    for start, end in links:
        targets[start].append(end)
    depths: dict[int, int] = {}
    for root in range(count):
        path = {} if root in depths else {root: iter(targets[root])}
        while path:
            table, ahead = next(reversed(path.items()))
            if (following := next((one for one in ahead if one not in depths and one not in path), None)) is None:
                depths[table] = 1 + max((depths[one] for one in targets[table] if one in depths), default=-1)
                del path[table]
            else:
                path[following] = iter(targets[following])
    finished = {table: index for index, table in enumerate(depths)}
    for table in reversed(list(depths)):  # and then as near to those that refer to it as that allows
        referring = [depths[start] for start, end in links if end == table and finished[start] > finished[table]]
        depths[table] = min(referring, default=depths[table] + 1) - 1
    return [max(depths.values()) - depths[table] for table in range(count)]


def _arrange(columns: list[list[_LayoutNode]]) -> tuple[int, int]:
    """Each node moves towards its neighbours, which untangles the arrows. Returns the size of the whole."""
    x = _MARGIN
    for column in columns:
        width = max(node.width for node in column)
        for node in column:
            node.x, node.width = x, width
        _stack(column, [0] * len(column))
        x += width + _GAP
    for column in (columns + columns[::-1]) * _SWEEPS:
        wanted = {node: fmean(one.middle for one in node.neighbours or [node]) for node in column}
        column.sort(key=wanted.__getitem__)
        _stack(column, [wanted[node] for node in column])
    top = min(column[0].y for column in columns) - _MARGIN
    for node in (node for column in columns for node in column):
        node.y -= top
    return x - _GAP + _LOOP + _MARGIN, round(max(c[-1].y + c[-1].height for c in columns)) + _MARGIN


def _stack(column: list[_LayoutNode], middles: Sequence[float]) -> None:
    floor = -float("inf")
    for node, middle in zip(column, middles, strict=True):
        node.y = max(floor, middle - node.height / 2)
        floor = node.y + node.height + _SPACING
    drift = fmean(node.middle - middle for node, middle in zip(column, middles, strict=True))
    for node in column:
        node.y -= drift


def _points(route: list[_LayoutNode], link: Edge) -> list[tuple[int, int]]:
    first, *between, last = route
    start, end = (round(n.y + HEAD + LINE * (line + 0.5)) for n, (_, line) in ((first, link.start), (last, link.end)))
    if first is last:
        right = first.x + first.width
        return [(right, start), (right + _LOOP, (start + end) // 2), (right, end)]
    is_forward = last.layer > first.layer
    points = [(first.x + first.width * is_forward, start)]
    for node in between:
        points += [(node.x + node.width * side, round(node.y)) for side in (not is_forward, is_forward)]
    return [*points, (last.x + last.width * (not is_forward), end)]
