"""Users' regexes as Spark conditions that neither overflow Java's stack nor run for ever.

Java keeps the regexes that it can run safely, since that is fastest. The others go to RE2, which takes linear time.
What RE2 lacks, such as lookahead, goes to the `regex` library, under a time limit for each value.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import regex
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.arrays import as_text
from spark_profiler.engine.failures import SPARK_ERRORS, full_text
from spark_profiler.engine.functions import on_text
from spark_profiler.engine.java_regex import Translation, UntranslatableError, is_safe_in_java, translate
from spark_profiler.model.errors import RequestError

_SECONDS_FOR_A_VALUE = 5


def matches_whole(text: Column, pattern: str) -> Column:
    """Whether all of the text matches a regex in Java's syntax. It is NULL for NULL."""
    if is_safe_in_java(pattern):
        return text.rlike(_whole(pattern))
    try:
        translation = translate(pattern)
    except UntranslatableError as part:
        raise RequestError(
            f"A regular expression with repeated groups or many repeats could stop Spark, and its safe matcher does"
            f" not take {str(part)!r:.80}; write that part in another way."
        ) from None
    return on_text(lambda values: [match_values(translation, values)], "matches boolean", text)["matches"]


def match_values(translation: Translation, values: pa.Array) -> pa.Array:
    """Which of these byte strings match whole."""
    texts = as_text(values)
    if not translation.needs_backtracking:
        # RE2 refuses counts above 1,000, and some large Unicode classes.
        with suppress(pa.ArrowInvalid):
            return pc.match_substring_regex(texts, _whole(translation.text))
    # The flag -f keeps ß from matching ss, which it does not in Java.
    fullmatch = regex.compile(f"(?-f){translation.text}", regex.VERSION1).fullmatch
    try:
        return pa.array([bool(fullmatch(text, timeout=_SECONDS_FOR_A_VALUE)) for text in texts.to_pylist()], pa.bool_())
    except (TimeoutError, MemoryError):
        raise RequestError(
            f"A regular expression took over {_SECONDS_FOR_A_VALUE} seconds on one value; write it without lookaround,"
            " word boundaries and back references, so that it can be matched in linear time."
        ) from None


def find_invalid_regex(spark: SparkSession, patterns: Sequence[str]) -> str | None:
    """The first that is not in Java's syntax. Spark compiles constant patterns while it plans, so no row is read."""
    if not patterns:
        return None
    tests = [F.lit("").rlike(form) for pattern in patterns for form in (pattern, _whole(pattern))]
    try:
        spark.sql("VALUES (0)").select(F.array(*tests)).collect()  # A query on VALUES takes no Spark job.
    except SPARK_ERRORS as error:
        if len(patterns) > 1:
            half = len(patterns) // 2
            return find_invalid_regex(spark, patterns[:half]) or find_invalid_regex(spark, patterns[half:])
        if not re.search("PatternSyntaxException|INVALID_PARAMETER_VALUE", full_text(error)):
            raise
        return patterns[0]
    return None


def _whole(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"
