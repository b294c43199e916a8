"""Changes to a user's expression that make DuckDB calculate as Spark does.

A column's exact type is seldom known to an export, so the SQL asks for it with `typeof`, which costs nothing per row.
"""

from typing import Any

from spark_profiler.contracts.omissions import InexpressibleError

_ORDERINGS = ("gt", "gte", "lt", "lte", "between")
_COMPARISONS = (*_ORDERINGS, "eq", "neq", "in", "nullsafeeq", "nullsafeneq")
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "abs", "paren")
_NEED_EVERY_DIGIT = ("eq", "neq", "in", "nullsafeeq", "nullsafeneq", "floor", "ceil", "mod", "sign")
_LARGEST_EXACT_FLOAT = 2**24


def calculate_as_spark(tree: Any) -> None:
    """Change the tree in place. Its root is a pair of parentheses, and stays."""
    for node in reversed(list(tree.walk())[1:]):  # The parts of a node come before it.
        if node.key in _COMPARISONS:
            _subtract_dates_as_times(node)
            _compare_floats_as_doubles(node)
        elif node.key == "round":
            _round_doubles_by_their_digits(node)
        elif node.key in ("cast", "trycast") and node.to.is_type("decimal"):
            # Spark rounds a double's digits, and its plain decimal has no places, whereas DuckDB's has three.
            node.set("this", _filled("CAST(:value AS TEXT)", value=node.this))
            if not node.to.expressions:
                node.set("to", _filled("CAST(0 AS DECIMAL(10, 0))").to)
        elif node.key in _ARITHMETIC and (node.parent is tree or node.parent.key not in _ARITHMETIC):
            _divide_decimals_without_noise(node)


def _filled(template: str, **parts: Any) -> Any:
    from sqlglot import exp, parse_one

    def fill(node: Any) -> Any:
        return parts[node.name].copy() if isinstance(node, exp.Placeholder) else node

    return parse_one(template).transform(fill)


def _subtract_dates_as_times(comparison: Any) -> None:
    """In DuckDB, the difference of two dates is a number, which cannot be compared with an interval."""
    operands = [one.unnest() for one in comparison.iter_expressions()]
    if any(one.key == "interval" for one in operands):
        for difference in (one for one in operands if one.key == "sub"):
            for side in ("this", "expression"):
                if difference.args[side].unnest().key not in ("interval", "sub"):
                    difference.set(side, _filled("CAST(:time AS TIMESTAMP)", time=difference.args[side]))


def _compare_floats_as_doubles(comparison: Any) -> None:
    """Beside a 4-byte float, DuckDB makes 0.1 such a float too. Spark makes doubles of both."""
    widened = comparison.copy()
    constants = [one for one in widened.walk() if one.key == "literal" and _changes_as_a_float(one)]
    operands = [one for one in comparison.iter_expressions() if any(part.key == "column" for part in one.walk())]
    if not constants or not operands:
        return
    for constant in constants:
        constant.replace(_filled("CAST(:number AS DOUBLE)", number=constant))
    named = {f"operand_{place}": one for place, one in enumerate(operands)}
    types = ", ".join(f"typeof(:{name})" for name in named)
    template = f"CASE WHEN 'FLOAT' IN ({types}) THEN :widened ELSE :plain END"
    comparison.replace(_filled(template, widened=widened, plain=comparison, **named))


def _changes_as_a_float(literal: Any) -> bool:
    if literal.is_string:
        return False
    if literal.name.isdigit():
        return int(literal.name) > _LARGEST_EXACT_FLOAT and literal.parent.key in _COMPARISONS
    return "e" not in literal.name.lower()


def _round_doubles_by_their_digits(call: Any) -> None:
    """Spark rounds 1.005 up, as it is written. DuckDB rounds the double, which is a little less."""
    by_digits = call.copy()
    by_digits.set("this", _filled("CAST(CAST(:value AS TEXT) AS DECIMAL(38, 20))", value=call.this))
    template = "CASE WHEN typeof(:value) = 'DOUBLE' AND abs(:value) < 1E15 THEN :by_digits ELSE :plain END"
    call.replace(_filled(template, value=call.this, by_digits=by_digits, plain=call))


def _divide_decimals_without_noise(formula: Any) -> None:
    """DuckDB divides decimals as doubles, so 0.3 / 0.1 is less than 3 until its last digits are dropped."""
    steps = formula.walk(prune=lambda node: node.key not in _ARITHMETIC)
    divisions = [node for node in steps if node.key == "div"]
    if not divisions:
        return
    innermost = divisions[-1]
    if formula.unnest() is not innermost and formula.parent.key in _NEED_EVERY_DIGIT:
        raise InexpressibleError(f"the last digits of {formula.sql('spark'):.60} differ between engines")
    template = (
        "CASE WHEN typeof((:dividend) + (:divisor)) LIKE 'DECIMAL%'"
        " THEN CAST(printf('%.14g', :formula) AS DOUBLE) ELSE :formula END"
    )
    formula.replace(_filled(template, dividend=innermost.this, divisor=innermost.expression, formula=formula))
