"""Reading the table that `decisions=` names. It comes to the driver, so its size has a limit."""

import warnings
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_profiler.engine.withholding import is_withheld, quotable
from spark_profiler.fuzzy.master.decisions import Decisions
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.model.decisions import Decision, describe_chain, quote_key
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.model.wording import format_value, pluralise
from spark_profiler.sources.rows import Rows

MOST_DECISIONS = 100_000
COLUMNS = Decision.__struct_fields__
_EXACT_BITS = {"float": 24, "double": 53}

# A spreadsheet saves its truth values in the language of its menus.
_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "same", "wahr", "vrai", "verdadero", "vero", "waar"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "different", "falsch", "faux", "falso", "onwaar"), False),
}


class TableDecisions(NamedTuple):
    """Decisions that agree with each other, and those of their keys that are `present` in the table."""

    decisions: Decisions
    present: set[str]


def read_decisions(table: Rows) -> list[Decision]:
    """Return the decisions with their keys as they are written. A pair whose `same` is blank is not yet decided."""
    positions = table.plain_positions(COLUMNS)
    for position in positions[:2]:
        _refuse_rounded_keys(table, position)
    texts = (F.expr(table.as_text(position)) for position in positions)
    lines = table.frame.select(*texts).toDF(*COLUMNS).where("trim(same) != ''").distinct()
    found = lines.limit(MOST_DECISIONS + 1).collect()
    if len(found) > MOST_DECISIONS:
        raise RequestError(
            f"There are more than {MOST_DECISIONS:,} decisions, which is the limit; put what so many have in common"
            " into a column to match on."
        )
    return [_as_decision(*line) for line in sorted((left or "", right or "", word) for left, right, word in found)]


def _refuse_rounded_keys(table: Rows, position: int) -> None:
    """One blank line makes pandas read integers as floats, and a long key then becomes its neighbour."""
    if not (bits := _EXACT_BITS.get(table.type(position).name)):
        return
    value = F.col(table.aliases[position])
    if not table.frame.where(~F.isnan(value) & (F.abs(value) >= 2**bits)).isEmpty():
        raise RequestError(
            f"{table.names[position]!r} of the decisions is {table.type(position).name}, which rounds keys as long as"
            " these; read it as text or as integers."
        )


def _as_decision(left: str, right: str, word: str) -> Decision:
    pair = quotable(f"{quote_key(left)} and {quote_key(right)}")
    if not (left.strip() and right.strip()):
        raise RequestError(f"The decision on the pair {pair} lacks a key; fill in both left and right.")
    same = _WORDS.get(word.strip().lower())
    if same is None:
        raise RequestError(f"same is {format_value(word)} for the pair {pair}; write true or false, or yes or no.")
    return Decision(left, right, same)


def match_decisions(written: list[Decision], rows: DataFrame, key: KeyColumn) -> TableDecisions:
    """Find the rows that the decisions name, and refuse decisions that contradict each other."""
    if not written:
        return TableDecisions(Decisions(), set())
    keys, present = key.look_up(rows, sorted({text for one in written for text in (one.left, one.right)}))
    decisions = Decisions(Decision(keys[one.left], keys[one.right], one.same) for one in written)
    _refuse_contradictions(decisions)
    if absent := decisions.entities.keys() - present:
        warnings.warn(
            f"No row has {len(absent):,} of the {pluralise(len(decisions.entities), 'key')} that the decisions name,"
            f" such as the key {quotable(quote_key(min(absent)))}. A chain of decisions through one still holds.",
            ProfilerWarning,
            stacklevel=2,
        )
    return TableDecisions(decisions, present)


def _refuse_contradictions(decisions: Decisions) -> None:
    if not (found := decisions.contradictions()):
        return
    chain = decisions.chain(found[0].left, found[0].right)
    told = f"{describe_chain(chain)}, but {found[0]}" if chain else f"{found[0]}, which is itself"
    if is_withheld():
        told = "mask withholds their keys"
    others = f" There are {len(found):,} such contradictions." if len(found) > 1 else ""
    raise RequestError(f"The decisions contradict each other: {told}.{others} Change or remove one of these.")
