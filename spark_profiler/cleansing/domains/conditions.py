"""A rule's conditions as Spark columns. Users' text is always a literal."""

import operator
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.functions import parse_text
from spark_profiler.engine.predicates import is_length_within, is_number_within
from spark_profiler.engine.regexes import find_invalid_regex, matches_whole
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import BOUNDS, DATE, Condition, Domain
from spark_profiler.model.limits import NUMBER, Limit
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.notations import Notation

_LENGTH_LIMITS = {"length": ("min", "max"), "min_length": ("min",), "max_length": ("max",)}


def holds(condition: Condition, text: Column, domain: Domain) -> Column:
    """Test a condition. The result is true or false for any text that is not NULL."""
    return reduce(operator.and_, (_passes(test, given, text, domain) for test, given in condition.tests.items()))


def broken_rule(text: Column, domain: Domain) -> Column:
    """Return the reason that the first broken rule gives, or NULL."""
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
            return is_length_within(text, [Limit(kind, str(given)) for kind in _LENGTH_LIMITS[test]])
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
            return _day(text).isNotNull() == F.lit(given)
    return F.coalesce(_is_within(text, Limit(BOUNDS[test], given)), F.lit(False))


def _is_within(text: Column, limit: Limit) -> Column:
    if re.fullmatch(NUMBER, limit.text):
        return is_number_within(text, [limit])
    if re.fullmatch(DATE, limit.text):
        return limit.compare(_day(text), limit.text)
    return limit.compare(F.lower(text), limit.text.lower())


def _day(text: Column) -> Column:
    """Parse a date, and write it as yyyy-MM-dd."""
    return parse_text(text, type_named("date"), Notation())["text"]


def _whole(regex: str) -> str:
    return rf"\A(?:{regex})\z"


def _regex_of(pattern: str) -> str:
    marks = {"[": "(?:", "]": ")?"}
    return "".join(
        marks.get(one) or (r"\p{L}" if one.isalpha() else "[0-9]" if one.isdigit() else rf"\x{{{ord(one):x}}}")
        for one in pattern
    )


def check_regexes(spark: SparkSession, conditions: Iterable[Condition]) -> None:
    """Refuse an invalid regular expression before the scan. Only Java can tell which those are."""
    regexes = {part.regex: None for condition in conditions for part in condition.parts() if part.regex}
    if invalid := find_invalid_regex(spark, list(regexes)):
        raise RequestError(f"{invalid!r} is not a regular expression in Java's syntax; fix the rule.")
