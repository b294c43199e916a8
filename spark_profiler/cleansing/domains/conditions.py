"""A rule's conditions as Spark columns. Users' text is always a literal."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.functions import parsed
from spark_profiler.engine.regexes import find_invalid_regex, matches_whole
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import DATE, NUMBER, Condition, Domain
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.notations import Notation

_COMPARISONS: dict[str, Callable[[Any, Any], Column]] = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "greater_than": operator.gt,
    "less_than": operator.lt,
    "length": operator.eq,
    "min_length": operator.ge,
    "max_length": operator.le,
}


def holds(condition: Condition, text: Column, domain: Domain) -> Column:
    """True or false for any text that is not NULL."""
    return reduce(operator.and_, (_passes(test, given, text, domain) for test, given in condition.tests.items()))


def broken_rule(text: Column, domain: Domain) -> Column:
    """The reason that the first rule which it fails gives, or NULL."""
    reasons = (F.when(~holds(rule, text, domain), f"Failed Rule '{rule}'") for rule in domain.rules)
    return F.coalesce(*reasons, F.lit(None).cast("string"))


def _passes(test: str, given: Any, text: Column, domain: Domain) -> Column:
    lowered = F.lower(text)
    match test:
        case "all" | "any":
            return reduce(operator.and_ if test == "all" else operator.or_, (holds(one, text, domain) for one in given))
        case "not_":
            return ~holds(given, text, domain)
        case "length" | "min_length" | "max_length":
            return _COMPARISONS[test](F.length(text), given)
        case "equals" | "one_of":
            values = (given,) if test == "equals" else given
            return lowered.isin([one.lower() for value in values for one in domain.synonyms_of(value)])
        case "contains":
            return lowered.contains(given.lower())
        case "begins_with":
            return lowered.startswith(given.lower())
        case "ends_with":
            return lowered.endswith(given.lower())
        case "contains_pattern":
            return text.rlike(_regex_of(given))
        case "pattern":
            return text.rlike(_whole(_regex_of(given)))
        case "regex":
            return matches_whole(text, given)
        case "is_numeric":
            return text.rlike(_whole(NUMBER)) == F.lit(given)
        case "is_date":
            return _moment(text).isNotNull() == F.lit(given)
    return F.coalesce(_compared(_COMPARISONS[test], text, given), F.lit(False))


def _compared(compare: Callable[[Any, Any], Column], text: Column, bound: str) -> Column:
    if re.fullmatch(NUMBER, bound):
        number, limit = F.when(text.rlike(_whole(NUMBER)), text), F.lit(bound)
        ours, theirs = number.cast("double"), limit.cast("double")
        # Doubles decide all but ties, which may be long integers that differ.
        exact = (
            F.when(F.abs(double) < 1e25, one).cast("decimal(38,12)")
            for one, double in ((number, ours), (limit, theirs))
        )
        return F.coalesce(F.when(ours == theirs, compare(*exact)), compare(ours, theirs))
    if re.fullmatch(DATE, bound):
        return compare(_moment(text), bound)
    return compare(F.lower(text), bound.lower())


def _moment(text: Column) -> Column:
    """Its day, as yyyy-MM-dd."""
    return parsed(text, type_named("date"), Notation())["text"]


def _whole(regex: str) -> str:
    return rf"\A(?:{regex})\z"


def _regex_of(pattern: str) -> str:
    marks = {"[": "(?:", "]": ")?"}
    return "".join(
        marks.get(one) or (r"\p{L}" if one.isalpha() else "[0-9]" if one.isdigit() else rf"\x{{{ord(one):x}}}")
        for one in pattern
    )


def check_regexes(spark: SparkSession, conditions: Iterable[Condition]) -> None:
    """Before the scan. Only Java can tell."""
    regexes = {part.regex: None for condition in conditions for part in condition.parts() if part.regex}
    if invalid := find_invalid_regex(spark, list(regexes)):
        raise RequestError(f"{invalid!r} is not a regular expression in Java's syntax; mend the rule.")
