"""Reading the earlier result that `previous=` names."""

import warnings
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_profiler.engine.formulas import GUARD
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.earlier import Earlier
from spark_profiler.fuzzy.master.digests import checksum, values_digest
from spark_profiler.fuzzy.master.ids import first_id
from spark_profiler.fuzzy.master.keys import KeyColumn
from spark_profiler.fuzzy.outputs import (
    DECISIONS,
    GROUP_ID,
    KEY_IN,
    KEY_OUT,
    SCORE,
    GroupingNote,
    GroupingSettings,
    added_columns,
    read_note,
    ssis_columns,
)
from spark_profiler.fuzzy.records import MatchedTable
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import ProfilerWarning, RequestError
from spark_profiler.sources.rows import Rows
from spark_profiler.sources.source import Source

_MANY_ROWS = 20  # Fewer rows than this may do anything by chance.
_MOST_REWRITTEN = 0.1  # If a greater share of the keys has other values, it is worth a query to see where those went.
_IS_REWRITTEN = "digest != earlier_digest"


class LinedUp(NamedTuple):
    """The `checksum` is that of today's rows, and the `fingerprint` that of the earlier keys and ids."""

    earlier: Earlier
    checksum: int
    fingerprint: int
    had_decisions: bool
    gone: int


class PreviousGroups:
    """An earlier result, beside today's table. Making it refuses what its columns and its note rule out."""

    def __init__(self, source: Source, table: MatchedTable, key: KeyColumn, settings: GroupingSettings) -> None:
        self._table, self._key, names = table, key, source.frame.columns
        if KEY_IN not in names or not (GROUP_ID in names or KEY_OUT in names):
            raise RequestError(
                f"previous lacks {KEY_IN} or {GROUP_ID}; pass the result of fuzzy_group, with a row for each key."
            )
        self._note = read_note(source.frame, SCORE, GroupingNote)
        self._settings = self._note.settings if self._note else None
        self._matched = [table.names[position] for position in table.matched]
        self._check_key_column()
        self._check_matched_columns(source.frame)
        keys = [KEY_IN, KEY_OUT, key.name] if key.type.kind is Kind.TEXT else []
        self._saved = Rows(source.as_text(source.having([*keys, GROUP_ID])))
        self._stored = ssis_columns(self._matched, table.similarity_names) if self._is_made_alike(settings) else {}

    def line_up(self, run: Run, rows: DataFrame) -> LinedUp:
        """Join it to today's rows, and refuse a repeated key on either side. It is read only once."""
        # Rows without a note may have been through a spreadsheet, which drops the zeros of 007.
        width = self._key.padded_width(rows) if self._key.type.kind is Kind.TEXT and not self._note else 0
        both = self._key.tally(rows, self._table).join(self._earlier_rows(width), "row_id", "full")
        is_present = F.col("rows").isNotNull()
        is_unchanged = F.coalesce(F.col("digest") == F.col("earlier_digest"), F.lit(False))
        is_decided = F.coalesce("is_decided", F.lit(False))
        flags = {"is_present": is_present, "is_unchanged": is_unchanged, "is_decided": is_decided}
        both = run.copy(both.withColumns(flags), is_returned=True)

        was_there = F.col("copies").isNotNull()
        key_text = self._key.as_text("row_id")
        (found,) = both.agg(
            *self._key.totals(),
            F.count("rows").alias("present"),
            F.count_if(~F.col("is_unchanged") | F.col("is_decided")).alias("changed"),
            F.count("copies").alias("earlier"),
            F.count_if(was_there & is_present).alias("shared"),
            F.count_if(F.expr(_IS_REWRITTEN)).alias("rewritten"),
            F.count_if(F.expr("copies > 1 AND row_id IS NOT NULL")).alias("repeated"),
            F.count_if("is_blank").alias("blank"),
            F.count_if("is_other_key").alias("other_keys"),
            F.count_if("is_decided").alias("decided"),
            checksum(key_text, F.col("earlier_digest")).alias("earlier_checksum"),
            checksum(key_text, F.col("earlier_id")).alias("fingerprint"),
        ).collect()
        self._key.check_totals(found)
        self._check_rows(found)
        self._check_keys_last(both, found)

        # Rows that were edited, added or removed in the saved result were not grouped as they now stand there.
        note = self._note
        is_intact = note and (note.rows, note.checksum) == (found.earlier, found.earlier_checksum)
        rule = note.rule if note and is_intact and self._stored and _has_one_id_per_group(both) else None
        shown = both.select("row_id", "earlier_id", *flags, *(self._stored if rule else ()))
        earlier = Earlier(shown, rule, found.present, found.changed, note.near_misses if note else ())
        return LinedUp(earlier, found.checksum, found.fingerprint, found.decided > 0, found.earlier - found.shared)

    def _check_key_column(self) -> None:
        if not (self._note and self._settings):
            return
        if self._note.key is None:
            raise RequestError("previous was made without key, so it has no ids to keep; leave it out for this run.")
        if self._note.key.casefold() != self._key.name.casefold():
            raise RequestError(
                f"previous was made with the key {self._note.key!r}, and not {self._key.name!r}; use that key. If the"
                f" column was only renamed, pass just the columns {KEY_IN} and {GROUP_ID}."
            )

    def _check_matched_columns(self, saved: DataFrame) -> None:
        if self._settings:
            theirs = [str(match.column) for match in self._settings.on]
        else:
            added = added_columns(saved) if {KEY_OUT, SCORE} <= set(saved.columns) else set()
            theirs = sorted(name.removesuffix("_clean") for name in added if name.endswith("_clean"))
        if theirs and set(map(str.casefold, theirs)) != set(map(str.casefold, self._matched)):
            raise RequestError(
                f"previous was made with other columns: it matched on {', '.join(theirs)}, and this run matches on"
                f" {', '.join(self._matched)}. To keep the ids through such a change, pass only its columns {KEY_IN}"
                f" and {GROUP_ID}."
            )

    def _is_made_alike(self, settings: GroupingSettings) -> bool:
        """Whether it has the same settings as this run, and all its columns in the types that this run gives them."""
        table, saved = self._table, self._saved
        if not (self._note and self._settings == settings and {*self._note.added, *self._matched} <= {*saved.names}):
            return False
        theirs = saved.positions([KEY_IN, *(f"{name}_clean" for name in self._matched)])
        return list(map(saved.type, theirs)) == [self._key.type, *map(table.type, table.matched)]

    def _check_rows(self, found: Row) -> None:
        key = self._key
        if found.other_keys:
            raise RequestError(
                f"previous was not made with the key {key.name!r}, since its {KEY_IN} has other values; use its own"
                " key. If it had none, it has no ids to keep."
            )
        if found.blank:
            raise RequestError(
                f"{found.blank:,} of the rows of previous lack their {KEY_IN} or their {GROUP_ID}; pass the result of"
                " fuzzy_group as it was."
            )
        if found.repeated:
            raise RequestError(
                f"{found.repeated:,} of the rows of previous share their {KEY_IN} with another, so it may hold several"
                " runs; pass only the last result."
            )
        gone = found.earlier - found.shared
        if gone > found.shared and (gone >= _MANY_ROWS or not found.shared):
            warnings.warn(
                f"The source lacks {gone:,} of the {found.earlier:,} keys of previous, so their rows count as removed."
                " The source must be the whole table, and not only its new rows.",
                ProfilerWarning,
                stacklevel=2,
            )

    def _check_keys_last(self, both: DataFrame, found: Row) -> None:
        """Refuse keys that were dealt out anew, as row numbers are. Ids follow keys, and would go to strangers."""
        if found.rewritten < max(_MANY_ROWS, _MOST_REWRITTEN * found.shared):
            return
        given_up = both.where("NOT is_unchanged").select(F.col("earlier_digest").alias("digest"))
        moved = both.where(_IS_REWRITTEN).select("digest").join(given_up, "digest", "semi").count()
        if 2 * moved > found.rewritten:
            raise RequestError(
                f"{moved:,} rows have the values that previous had under another {self._key.name!r}, so the rows seem"
                " to have been numbered anew; use a key that stays with its row. If the keys are right, pass only the"
                f" columns {KEY_IN} and {GROUP_ID} of previous."
            )

    def _earlier_rows(self, width: int) -> DataFrame:
        """Return each saved `row_id` with its `earlier_id`, and the number of `copies` of that key."""
        saved, key = self._saved, self._key
        keys = {"row_id": KEY_IN, "canonical": KEY_OUT}
        rows = saved.frame.withColumns(
            {ours: self._keys(name, width) for ours, name in keys.items() if name in saved.names}
        )
        # Version 0.1.0 gave no ids, so its groups get those of a first run.
        group_id = F.expr(self._text(GROUP_ID)) if GROUP_ID in saved.names else first_id(key.as_text("canonical"))
        is_decided = F.expr(self._text(DECISIONS)) != "" if DECISIONS in saved.names else F.lit(False)
        digest, is_other_key = F.lit(None).cast("long"), F.lit(False)
        if len(saved.source.having(self._matched)) == len(self._matched):
            digest = values_digest(saved, saved.positions(self._matched))
        # Without settings in a note, only the rows can tell which column was the key.
        if not self._settings and KEY_OUT in saved.names and saved.source.having([key.name]):
            is_other_key = ~self._keys(key.name, width).eqNullSafe(F.col("row_id"))
        described = rows.select(
            "row_id",
            group_id.alias("earlier_id"),
            digest.alias("earlier_digest"),
            (F.expr(self._text(KEY_IN)).isNull() | (F.coalesce(group_id, F.lit("")) == "")).alias("is_blank"),
            is_decided.alias("is_decided"),
            is_other_key.alias("is_other_key"),
            *(F.col(saved.aliases[saved.names.index(name)]).alias(ours) for ours, name in self._stored.items()),
        )
        return described.withColumn("copies", F.count("*").over(Window.partitionBy("row_id")))

    def _keys(self, name: str, width: int) -> Column:
        """Return a column of keys in the type of today's key, with zeros that fill digits up to the width.

        A key that does not fit that type is NULL, since its row has gone.
        """
        saved, (position,), text = self._saved, self._saved.plain_positions([name]), self._text(name)
        if saved.source.info.format == "csv" and self._key.type.kind is Kind.TEXT:
            text = f"regexp_replace({text}, r\"{GUARD}\", '')"
        elif saved.type(position) == self._key.type and not width:
            return F.col(saved.aliases[position])
        if width:
            text = f"if({text} RLIKE '^[0-9]{{1,{width}}}$', lpad({text}, {width}, '0'), {text})"
        return self._key.from_text(text)

    def _text(self, name: str) -> str:
        return self._saved.as_text(self._saved.plain_positions([name])[0])


def _has_one_id_per_group(rows: DataFrame) -> bool:
    """Whether the earlier ids part the rows as the canonical rows do. Someone may have edited the ids to merge two."""
    ids, pairs = F.xxhash64("earlier_id"), F.xxhash64("earlier_id", "key_out")
    counts = F.count_distinct(ids), F.count_distinct(pairs), F.count_if(F.expr("key_in = key_out"))
    return len(set(rows.where("earlier_id IS NOT NULL").agg(*counts).collect()[0])) == 1
