"""A lookup's columns: what is matched, what is copied from the reference, and what the output is called."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.engine.casts import TEXT, converted
from spark_profiler.engine.columns import Columns
from spark_profiler.engine.control import Control
from spark_profiler.engine.sources.snapshot import Snapshot
from spark_profiler.fuzzy.joins import best_pairs, kept
from spark_profiler.model.columns import COUNTABLE, ColumnName, resolve_columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Lookup, Match


class _Side:
    """A table, whose own columns go by number so that no name of ours can collide with them."""

    def __init__(self, snapshot: Snapshot, matched: Sequence[ColumnName]) -> None:
        self.snapshot, self.names = snapshot, snapshot.frame.columns
        self._columns = [column for column in Columns(snapshot.frame.schema).all if len(column.path) == 1]
        self.matched = self.positions(matched)
        for column in (self._columns[position] for position in self.matched):
            if column.type.kind not in COUNTABLE:
                raise RequestError(f"{column.name!r} is {column.type.name}, which cannot be matched; name another.")

    def positions(self, names: Sequence[ColumnName]) -> list[int]:
        found = resolve_columns(self._columns, names, str(self.snapshot.source))
        return [found[name] for name in names]

    def rows(self, positions: Sequence[int], prefix: str) -> DataFrame:
        """These columns; the match columns as text; and one `spelling` of those, which no other values have."""
        numbered = self.snapshot.frame.toDF(*(f"c{position}" for position in range(len(self.names))))
        texts = [f"{converted(f'c{p}', self._columns[p].type, TEXT)} AS m{n}" for n, p in enumerate(self.matched)]
        own = (f"c{position} AS {prefix}{number}" for number, position in enumerate(positions))
        parts = ", ".join(f"coalesce(string(octet_length(m{n})), '-'), m{n}" for n in range(len(texts)))
        frame = numbered.selectExpr(*own, *texts).selectExpr("*", f"concat_ws(':', {parts}) AS spelling")
        return frame if self.snapshot.is_pinned else kept(frame)


def look_up(
    source: Snapshot,
    reference: Snapshot,
    on: Sequence[Match],
    select: Mapping[ColumnName, str] | None,
    lookup: Lookup,
    control: Control,
) -> DataFrame:
    ours = _Side(source, [match.column for match in on])
    theirs = _Side(reference, [match.reference or match.column for match in on])
    chosen = list(range(len(theirs.names))) if select is None else theirs.positions(list(select))
    taken = {name.casefold() for name in ours.names}
    usual = (f"reference_{name}" if name.casefold() in taken else name for name in theirs.names)
    fuzzy = [(match, position) for match, position in zip(on, ours.matched, strict=True) if not match.exact]
    added = [*(usual if select is None else select.values()), "_Similarity", "_Confidence"]
    added += (match.alias or f"_Similarity_{ours.names[position]}" for match, position in fuzzy)
    counts = Counter([*taken, *(name.casefold() for name in added)])
    if twice := next((name for name in added if counts[name.casefold()] > 1), None):
        raise RequestError(f"The output would have two columns {twice!r}; rename one, with select or with alias.")

    control.step("Reading")
    inputs, known = ours.rows(range(len(ours.names)), "c"), theirs.rows(chosen, "r")
    pairs, copied = best_pairs(inputs, known, on, lookup, control), [f"r{number}" for number in range(len(chosen))]
    # Rows that are equal in the match columns tie. Their other values decide, whatever the partitioning.
    content = F.to_json(F.struct(F.lit(0), *copied))
    first = F.row_number().over(Window.partitionBy("spelling").orderBy(content))
    rows = known.select(F.col("spelling").alias("reference"), first.alias("copy"), *copied)
    place = F.row_number().over(Window.partitionBy("input").orderBy("rank", "copy"))
    matches = pairs.join(rows.where(F.col("copy") <= lookup.max_matches), "reference").withColumn("place", place)
    output = inputs.join(
        matches.where(F.col("place") <= lookup.max_matches), F.col("spelling") == F.col("input"), "left"
    )
    figures = (
        F.coalesce(name, F.lit(0.0)) for name in ("similarity", "confidence", *(f"s{n}" for n in range(len(fuzzy))))
    )
    own = (f"c{position}" for position in range(len(ours.names)))
    return kept(output.select(*own, *copied, *figures)).toDF(*ours.names, *added)
