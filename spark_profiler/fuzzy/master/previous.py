"""Reading the earlier result that `previous=` names."""

import warnings
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_profiler.engine.formulas import GUARD
from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.grouping.earlier import Earlier
from spark_profiler.fuzzy.grouping.pipeline import score_names
from spark_profiler.fuzzy.master.digests import checksum_sql, values_digest_sql
from spark_profiler.fuzzy.master.ids import first_id_sql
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
        scores = zip(score_names(len(table.fuzzy)), [SCORE, *table.similarity_names], strict=True)
        self._stored = dict(scores) if self._is_made_alike(settings) else {}

    def line_up(self, run: Run) -> LinedUp:
        """Join it to today's rows in one copy, and refuse a repeated key on either side."""
        table, key = self._table, self._key
        rows = key.with_keys(table.frame)
        # Rows without a note may have been through a spreadsheet, which drops the zeros of 007.
        width = key.padded_width(rows) if key.type.kind is Kind.TEXT and not self._note else 0
        today, earlier = rows.drop("key").selectExpr("*", "true AS is_there"), self._earlier_rows(width)
        digest = f"if(is_there, {values_digest_sql(table, table.matched)}, NULL)"
        both = today.join(earlier, "row_id", "full").selectExpr(
            "*", f"binary({key.text_sql('row_id')}) AS key", f"{digest} AS digest"
        )
        both = run.copy(both, is_returned=True).selectExpr(
            "*",
            "is_there IS NOT NULL AS is_present",
            "coalesce(digest = earlier_digest, false) AS is_unchanged",
            "coalesce(was_decided, false) AS is_decided",
        )
        has_groups = bool(self._stored)
        (found,) = both.selectExpr(
            "count_if(is_present) AS present",
            "count_if(is_present AND key IS NULL) AS keyless",
            "count(key) AS keys",
            "count_if(NOT is_unchanged OR is_decided) AS changed",
            "count(is_blank) AS earlier",
            "count_if(is_present AND is_blank IS NOT NULL) AS shared",
            f"count_if({_IS_REWRITTEN}) AS rewritten",
            "count_if(is_blank) AS blank",
            "count_if(is_other_key) AS other_keys",
            "count_if(is_decided) AS decided",
            f"count_if({'key != earlier_canonical' if has_groups else 'false'}) AS members",
            f"{checksum_sql('key', 'digest')} AS checksum",
            f"{checksum_sql('key', 'earlier_digest')} AS earlier_checksum",
            f"{checksum_sql('key', 'earlier_id')} AS fingerprint",
        ).collect()
        ((distinct,),) = both.selectExpr("count(DISTINCT row_id)").collect()
        is_unique = not found.keyless and distinct == found.keys
        repeated = 0 if is_unique else _count_repeated(earlier)
        if not (is_unique or repeated):
            key.check_unique(both.where("is_present"))
        self._check_rows(found, repeated)
        self._check_keys_last(both, found)

        # Rows that were edited, added or removed in the saved result were not grouped as they now stand there.
        note = self._note
        is_intact = note and (note.rows, note.checksum) == (found.earlier, found.earlier_checksum)
        rule = note.rule if note and is_intact and has_groups and _has_one_id_per_group(both) else None
        lined_up = Earlier(both, rule, found.present, found.changed, found.members, note.near_misses if note else ())
        return LinedUp(lined_up, found.checksum, found.fingerprint, found.decided > 0, found.earlier - found.shared)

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

    def _check_rows(self, found: Row, repeated: int) -> None:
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
        if repeated:
            raise RequestError(
                f"{repeated:,} of the rows of previous share their {KEY_IN} with another, so it may hold several"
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
        """Return each saved `row_id` with its `earlier_id`, and with what else is known of it."""
        saved, key = self._saved, self._key
        keys = {"row_id": KEY_IN, "canonical": KEY_OUT}
        rows = saved.frame.withColumns(
            {ours: self._keys(name, width) for ours, name in keys.items() if name in saved.names}
        )
        # Version 0.1.0 gave no ids, so its groups get those of a first run.
        group_id = self._text(GROUP_ID) if GROUP_ID in saved.names else first_id_sql(key.text_sql("canonical"))
        digest, is_other_key = "bigint(NULL)", F.lit(False)
        if len(saved.source.having(self._matched)) == len(self._matched):
            digest = values_digest_sql(saved, saved.positions(self._matched))
        # Without settings in a note, only the rows can tell which column was the key.
        if not self._settings and KEY_OUT in saved.names and saved.source.having([key.name]):
            is_other_key = ~self._keys(key.name, width).eqNullSafe(F.col("row_id"))
        stored = [f"{saved.aliases[saved.names.index(name)]} AS earlier_{ours}" for ours, name in self._stored.items()]
        if stored:
            stored.append(f"binary({key.text_sql('canonical')}) AS earlier_canonical")
        return rows.withColumn("is_other_key", is_other_key).selectExpr(
            "row_id",
            f"{group_id} AS earlier_id",
            f"{digest} AS earlier_digest",
            f"{self._text(KEY_IN)} IS NULL OR coalesce({group_id}, '') = '' AS is_blank",
            f"{self._text(DECISIONS)} != '' AS was_decided" if DECISIONS in saved.names else "false AS was_decided",
            "is_other_key",
            *stored,
        )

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


def _count_repeated(rows: DataFrame) -> int:
    """Count the rows that share their `row_id` with another."""
    repeated = rows.where("row_id IS NOT NULL").groupBy("row_id").count().where("count > 1")
    return repeated.selectExpr("sum(count)").collect()[0][0] or 0


def _has_one_id_per_group(rows: DataFrame) -> bool:
    """Whether the earlier ids part the rows as the canonical rows do. Someone may have edited the ids to merge two."""
    hashed = rows.where("earlier_id IS NOT NULL").selectExpr(
        "xxhash64(earlier_id) AS id", "xxhash64(earlier_canonical) AS head", "key = earlier_canonical AS is_head"
    )
    is_one_group = F.expr("min(head) = max(head) AND count_if(is_head) = 1")
    return not hashed.groupBy("id").agg(is_one_group.alias("is_one_group")).where("NOT is_one_group").count()
