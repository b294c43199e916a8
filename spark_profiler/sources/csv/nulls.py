"""NULL written as a word, as SQL Server and MySQL export it.

Only the bare word means NULL, and pyarrow does not say which fields had quotes. So a quoted one is tagged before
parsing, with a code point that Unicode reserves for a program's own use.
"""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import holds
from spark_profiler.sources.csv.dialect import CsvDialect

NULL_WORDS = ("NULL", "null", r"\N")
# R and Python write these for NULL, but people mean other things by them too. So they stay text, and a gate asks.
AMBIGUOUS_NULL_WORDS = ("NA", "None", "Null")

QUOTED = "\uffff"
_WORD = f" *(?:{'|'.join(map(re.escape, NULL_WORDS))}) *"


def may_hold_null_words(block: bytes) -> bool:
    return any(holds(block, word.encode()) for word in NULL_WORDS)


def tag_quoted_words(block: str, dialect: CsvDialect) -> str:
    if not dialect.quote:
        return block
    quote, edge = re.escape(dialect.quote), f"[^{re.escape(dialect.delimiter)}\r\n]"
    return re.sub(f"{quote}(?<!{edge}.)(?={_WORD}{quote}(?!{edge}))", lambda found: found[0] + QUOTED, block)


def untag(column: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(column, QUOTED)).as_py():
        return column
    return pc.replace_substring_regex(column, f"^{QUOTED}({_WORD})$", r"\1")


def is_among(column: pa.Array, texts: Collection[str]) -> pa.Array:
    return pc.is_in(column, pa.array(list(texts), pa.string()))


def without_words(column: pa.Array, words: Collection[str]) -> pa.Array:
    """The column with NULL for these bare words, which a client may have padded with spaces."""
    return pc.if_else(is_among(pc.utf8_trim(column, " "), words), None, column) if words else column


def without_values(column: pa.Array, values: Collection[str]) -> pa.Array:
    return pc.if_else(is_among(column, values), None, column) if values else column
