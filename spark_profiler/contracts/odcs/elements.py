"""Constraints on what is inside an array or a map, as conditions on the rows that hold it."""

from spark_profiler.checks.rules import Condition, Rule
from spark_profiler.contracts.conditions import Conditions, SqlRowRule
from spark_profiler.contracts.dialects import Spark
from spark_profiler.contracts.odcs.tables import Property
from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.model.columns import ELEMENT, MAP_KEY, MAP_VALUE

_ITEM = "item"
_ARRAY_OF = {ELEMENT: "{}", MAP_KEY: "map_keys({})", MAP_VALUE: "map_values({})"}


def seen_from_its_item(found: Property) -> Property:
    """The property as if its innermost element were a column. One that is in no array or map stays as it is."""
    last = max((place for place, step in enumerate(found.path) if place and step in _ARRAY_OF), default=0)
    return Property(found.node, (_ITEM, *found.path[last + 1 :])) if last else found


def for_each_item(found: Property, rule: Rule, kind: str) -> Condition:
    """`rule` is on the property as `seen_from_its_item`, whose type is `kind`."""
    if not isinstance(rule, SqlRowRule):
        raise InexpressibleError("it compares the elements of arrays or maps with each other")
    sql = Conditions(Spark(), {_ITEM: "any", seen_from_its_item(found).name.casefold(): kind}).is_allowed(rule)
    arrays, steps = [], [found.path[0]]
    for step in found.path[1:]:
        if step in _ARRAY_OF:
            arrays.append(_ARRAY_OF[step].format(Spark().name(steps)))
            steps = [_ITEM]
        else:
            steps.append(step)
    for array in reversed(arrays):
        sql = f"{array} IS NULL OR forall({array}, {_ITEM} -> {sql})"
    return Condition(sql)
