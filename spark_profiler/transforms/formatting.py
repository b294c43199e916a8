"""Numbers as text for people."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.parsing.notations import Notation, places_of


def format_number(value: Column, layout: str, notation: Notation) -> Column:
    """A format rounds half away from zero, where Java's would round to even."""
    text = value.cast("string")
    if layout:
        rounded = F.round(value, places_of(layout))
        rounded = F.when(rounded == 0, F.abs(rounded)).otherwise(rounded)  # no -0.00
        text = F.call_function("format_number", rounded, F.lit(layout))
    return F.translate(text, ".,", notation.decimal_mark + (notation.groups[:1] or ","))


def format_float(value: Column) -> Column:
    """Without the exponent that Spark writes from ten million up, as far as a decimal reaches."""
    text, size = value.cast("string"), F.abs(value)
    large = F.when((size >= 1e7) & (size < 1e21), text).cast("decimal(38,17)").cast("string")
    small = F.when((size >= 1e-6) & (size < 1e-3), text).cast("decimal(38,30)").cast("string")
    return F.coalesce(F.regexp_replace(F.coalesce(large, small), r"(?<=\d)0+$", ""), text)
