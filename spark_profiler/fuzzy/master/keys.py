"""The key of a grouping. Other tables name its values in their own types, so text is what they have in common."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_profiler.engine.driver_rows import frame_of_table
from spark_profiler.engine.withholding import is_withheld, quotable
from spark_profiler.model.columns import ColumnName, Kind
from spark_profiler.model.decisions import quote_key
from spark_profiler.model.errors import RequestError
from spark_profiler.parsing.conversion import parse
from spark_profiler.parsing.notations import Notation
from spark_profiler.sources.rows import Rows, comparable_text_sql

# A spreadsheet shows 123456789012 as 1.23457E+11, and 1000 as 1,000 or 1.000. Each may read as another number.
_DISPLAYED_INTEGER = re.compile(r"\d[eE]\+\d|\d[.,\s]\d{3}$")


class KeyColumn:
    def __init__(self, table: Rows, name: ColumnName) -> None:
        (position,) = table.plain_positions([name])
        self.name, self.alias, self.type = table.names[position], table.aliases[position], table.type(position)
        self._data_type = table.frame.schema[position].dataType

    @property
    def is_collated(self) -> bool:
        """Whether two keys may be equal though their texts differ."""
        return "collate" in self._data_type.simpleString()

    def with_keys(self, rows: DataFrame) -> DataFrame:
        """Add the key as `row_id`, and the bytes of its text as `key`."""
        return rows.selectExpr("*", f"{self.alias} AS row_id", f"binary({self.text_sql(self.alias)}) AS key")

    def check_unique(self, rows: DataFrame) -> None:
        """Refuse a `row_id` that is NULL or repeated."""
        counted = rows.groupBy("row_id").agg(F.count("*").alias("rows"), F.max("key").alias("key"))
        faults = counted.where("rows > 1 OR row_id IS NULL").orderBy(F.desc("rows"), F.desc("key"))
        for count, key in faults.select("rows", "key").head(1):
            problem = "is NULL" if key is None else "has one value"
            is_quoted = key is not None and not is_withheld()
            example = f" That value is {quote_key(key.decode(errors='replace'))}." if is_quoted else ""
            raise RequestError(
                f"The key {self.name!r} {problem} in {count:,} of the rows; name a unique column, or leave it"
                f" out.{example}"
            )

    def text_sql(self, column: str) -> str:
        """Return SQL for the text of a plainly named column that holds keys."""
        return comparable_text_sql(column, self.type)

    def as_text(self, column: str) -> Column:
        return F.expr(self.text_sql(column))

    def from_text(self, sql: str) -> Column:
        """Return the key that has this text, or NULL if no value of the key's type has it."""
        if self.type.kind is Kind.TEXT:
            return F.expr(sql).cast(self._data_type)
        if self.type.kind is Kind.TIMESTAMP:  # Without a zone it is in UTC, whatever the session's zone is.
            sql = f"concat(regexp_replace({sql}, 'Z$', ''), 'Z')"
        return F.expr(f"try_cast({sql} AS {self.type.name})")

    def frame_of(self, spark: SparkSession, texts: Sequence[str], **columns: pa.Array) -> DataFrame:
        """Return the keys that have these texts as `row_id`, with more columns beside them."""
        table = frame_of_table(spark, pa.table({"row_id": pa.array(texts, pa.string()), **columns}))
        return table.withColumn("row_id", self.from_text("row_id"))

    def look_up(self, rows: DataFrame, written: Sequence[str]) -> tuple[dict[str, str], set[str]]:
        """Find keys as a person or a spreadsheet wrote them among the `row_id` values of the rows.

        Return the text of the key that each stands for, and those of these texts that some row has.
        """
        spellings = self._text_spellings(rows, written) if self.type.kind is Kind.TEXT else self._values(written)
        tried = sorted({one for some in spellings for one in some})
        wanted = self.frame_of(rows.sparkSession, tried, spelling=pa.array(tried, pa.string()))
        found = rows.select("row_id").join(F.broadcast(wanted), "row_id")
        answers = found.withColumn("is_present", F.lit(True)).unionByName(wanted.withColumn("is_present", F.lit(False)))
        texts, present = {}, set()
        for spelling, text, is_present in answers.select("spelling", self.as_text("row_id"), "is_present").collect():
            if is_present or spelling not in texts:
                texts[spelling] = text
            if is_present:
                present.add(text)
        keys = [next((texts[one] for one in some if texts[one] in present), texts[some[-1]]) for some in spellings]
        return dict(zip(written, keys, strict=True)), present.intersection(keys)

    def _text_spellings(self, rows: DataFrame, written: Sequence[str]) -> list[list[str]]:
        """List what each text may stand for, the likeliest first."""
        width = self.padded_width(rows) if any(_bare(text).isdecimal() for text in written) else 0
        spellings = [[text, text.removeprefix("'"), _bare(text)] for text in written]
        return [[*some, some[-1].zfill(width)] if some[-1].isdecimal() else some for some in spellings]

    def padded_width(self, rows: DataFrame) -> int:
        """Return the one length to which zeros fill up all keys of digits, or 0 if there is none.

        A spreadsheet drops the zeros of 007. Only in such a table is it certain what 7 stands for.
        """
        digits = rows.select(self.as_text("row_id").alias("text")).where(F.col("text").rlike(r"\A[0-9]+\z"))
        lengths = digits.selectExpr("min(length(text))", "max(if(startswith(text, '0'), length(text), 0))")
        shortest, longest_padded = lengths.collect()[0]
        return shortest if shortest and shortest == longest_padded else 0

    def _values(self, written: Sequence[str]) -> list[list[str]]:
        """Return each text in the form that Spark casts to the key's type. One that is no such value is refused."""
        bare = list(map(_bare, written))
        if self.type.kind is Kind.TIME or self.type.name == "void":
            return [[text] for text in bare]
        values, losses = (array.to_pylist() for array in parse(pa.array(bare, pa.string()), self.type, Notation()))
        for text, value, loss in zip(bare, values, losses, strict=True):
            if self.type.kind is Kind.INTEGER and _DISPLAYED_INTEGER.search(text):
                raise RequestError(
                    f"The key {quotable(quote_key(text))} is a number as a spreadsheet shows it, which may stand for"
                    " another; write all its digits, and nothing else."
                )
            if value is None or loss:
                raise RequestError(
                    f"The key {quotable(quote_key(text))} cannot be a value of {self.name!r}, which is"
                    f" {self.type.name}; name rows by that column."
                )
        return [[value] for value in values]


def _bare(text: str) -> str:
    """Remove the blanks around a cell, and the apostrophe that keeps a spreadsheet from changing it."""
    return text.strip().removeprefix("'")
