"""The tables and columns that a contract describes, and the references by which its parts name them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spark_profiler.contracts.odcs.nodes import Node
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.model.columns import ELEMENT, MAP_KEY, MAP_VALUE, ColumnName, display_names, is_repeated


def physical_name(node: Node) -> str:
    """What a table or a column is called in the data."""
    return node["physicalName"].text() or node["name"].required_text()


def column_name(path: tuple[str, ...]) -> ColumnName:
    """The name for a rule. A path is kept where its dots would be unclear."""
    return path if any("." in step for step in path) else display_names([path])[0]


class Property(NamedTuple):
    """A column, a struct's field, or the elements, keys or values of an array or a map."""

    node: Node
    path: tuple[str, ...]

    @property
    def name(self) -> str:
        return display_names([self.path])[0]

    @property
    def column(self) -> ColumnName:
        return column_name(self.path)

    def check_is_single(self) -> None:
        """Refuse a property that has many values in a row."""
        if is_repeated(self.path):
            raise InexpressibleError("it is about the elements of an array or a map")


class Table(NamedTuple):
    node: Node

    @property
    def name(self) -> str:
        return self.node["name"].required_text()

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), physical_name(self.node).casefold())

    def properties(self) -> Iterator[Property]:
        return _properties_in(self.node, ())

    def column(self, names: Sequence[str]) -> ColumnName:
        """The column for a property's name, or for those of a struct and its field. It need not be described."""
        node, path = self.node, []
        for name in names:
            node = next((one for one in node["properties"].items() if one["name"].text() == name), Node(None, ""))
            path.append(physical_name(node) if node else name)
        return column_name(tuple(path))


def _properties_in(parent: Node, path: tuple[str, ...]) -> Iterator[Property]:
    children = [(node, physical_name(node)) for node in parent["properties"].items()]
    if path:
        children += [(parent["items"], ELEMENT), (parent["map"]["key"], MAP_KEY), (parent["map"]["value"], MAP_VALUE)]
    for node, step in children:
        if node:
            yield Property(node, (*path, step))
            yield from _properties_in(node, (*path, step))


def _id_of(node: Node) -> str:
    return node["id"].text() or node["name"].text()


def resolve(reference: str, tables: Sequence[Table]) -> tuple[Table | str, ColumnName]:
    """The table and the column of `orders.id`, or of `schema/ID/properties/ID`. An unknown table is its name."""
    if "#" in reference:
        raise InexpressibleError(f"{reference} is in another contract")
    if "/" in reference:
        table_id, *ids = reference.strip("/").split("/")[1::2] or [""]
        table = next((one for one in tables if _id_of(one.node) == table_id), None)
        found = [one for one in table.properties() if [_id_of(one.node)] == ids[-1:]] if table else []
        if not table or len(found) != 1:
            raise InexpressibleError(f"the contract has no {reference}")
        return table, found[0].column
    name, *names = reference.split(".")
    if not names:
        raise InexpressibleError(f"{reference} does not name a table and a column")
    if table := next((one for one in tables if one.is_called(name)), None):
        return table, table.column(names)
    if len(names) > 1:
        raise InexpressibleError(f"it is not clear which part of {reference} names the table")
    return name, names[0]
