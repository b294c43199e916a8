"""The verifying scan's arithmetic, for columns whose summaries overflowed.

The first scan leaves `Questions` about such a column. A task turns each batch into counts: rows with a label (column,
measure, number), a key and a count. Spark adds up those with the same label and key. `cut_lists` then bounds the lists
of each partition, and `read_answers` turns the rows of each label into one `Answer`.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from spark_profiler.engine.arrays import Counts, as_mask, as_text, count_true
from spark_profiler.engine.batches import Batches, by_label
from spark_profiler.engine.hashing import Hashes
from spark_profiler.engine.sort_keys import Keys, from_integers, to_bytes, to_integers
from spark_profiler.profiling.counts import KeyCounts, TextCounts, ValueCounts, count_values
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import Matches, count_matches
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.sketches.summaries import checksum, finite_part

MAX_LISTED, MAX_LISTED_BYTES = 10_000, 2 << 20
MAX_INTERVAL_VALUES = 5_000_000  # one task sorts them
_CUTS = 4096

_LABEL = [("column", pa.int32()), ("measure", pa.int8()), ("number", pa.int32())]
COUNTS = pa.schema([*_LABEL, ("key", pa.binary()), ("count", pa.int64())])
_LIST = pa.schema([("key", pa.large_binary()), ("count", pa.int64())])


class Measure(IntEnum):
    """What the rows of a label count. The label's `number` is that of the pattern request or of the interval."""

    CHECKSUM = 0  # rows and checksum
    VALUES = 1
    ABOVE_FLOOR = 2  # distinct values with a count above the floor in `key`
    MATCHES = 3
    UNMATCHED = 4  # values that match no candidate pattern
    INTERVAL = 5  # values among which a quantile lies; the empty key counts those below


class RankInterval(NamedTuple):
    """The value of this rank is known to lie from `ends[0]` to `ends[1]`, among at most `size` distinct values.

    With `cuts`, only the range that it lies in is asked for: the last cut that is not above it.
    """

    rank: int
    ends: Keys
    size: int
    cuts: Keys | None = None

    def with_cuts(self) -> "RankInterval":
        low, high = to_integers(self.ends)
        cuts = range(low, high + 1, (high - low) // _CUTS + 1)
        return self._replace(cuts=from_integers(list(cuts), self.ends.dtype))

    def narrow(self, answer: "Answer") -> "RankInterval":
        """Return the range between two of its cuts that the answer names."""
        assert self.cuts is not None
        ((key, rows),), cuts = answer.items(), to_integers(self.cuts)
        place = to_bytes(self.cuts).to_pylist().index(key)
        low, high = cuts[place], cuts[place + 1] - 1 if place + 1 < len(cuts) else to_integers(self.ends)[1]
        return RankInterval(self.rank, from_integers([low, high], self.ends.dtype), min(rows, high - low + 1))


class PatternQuestion(NamedTuple):
    """One pattern request's candidates. With `lists_unmatched`, the values that they miss are wanted too."""

    candidates: list[Candidate]
    lists_unmatched: bool


class Questions(Struct, frozen=True):
    """What the verifying scan must find out about one column.

    `floors` are the counts that listed values must exceed. Only values with one of `hashes` are counted,
    or all of them if it is None.
    """

    count: int
    checksum: int
    floors: tuple[int, ...] = ()
    hashes: Hashes | None = None
    may_be_cut: bool = False
    intervals: tuple[RankInterval, ...] = ()
    patterns: tuple[PatternQuestion, ...] = ()

    @property
    def asks_for_values(self) -> bool:
        """Whether some answer has values. Otherwise the summed counts are few, however many rows there are."""
        return bool(self.floors or self.intervals) or any(question.lists_unmatched for question in self.patterns)

    def unless_empty(self) -> "Questions | None":
        return self if self.floors or self.intervals or self.patterns else None


Answer = dict[bytes, int]
Answers = Mapping[tuple[int, int], Answer]
Label = tuple[int, ...]


class AnswerCounter:
    """Counts what the questions ask, in one column's batches within one task."""

    def __init__(self, position: int, plan: ColumnPlan, questions: Questions) -> None:
        self.position, self.plan, self.questions = position, plan, questions
        self.unmatched = [TextCounts.uncounted(pa.array([], pa.binary())) for _ in questions.patterns]

    def count(self, batch: pa.Array) -> Batches:
        questions, present = self.questions, pc.drop_null(batch) if batch.null_count else batch
        values = count_values(present, self.plan.column.type, has_overflowed=True)
        hashes = values.hashes()
        # In halves, so that Spark's sum cannot overflow.
        high, low = divmod(checksum(hashes, values.counts), 2**32)
        yield _answer_rows((self.position, Measure.CHECKSUM, 0), {b"count": len(batch), b"high": high, b"low": low})
        if questions.floors:
            wanted = values
            if questions.hashes is not None:
                wanted = values.take(as_mask(pc.is_in(pa.array(hashes), pa.array(questions.hashes))))
            yield _value_rows((self.position, Measure.VALUES, 0), wanted)
        if isinstance(values, KeyCounts):
            yield from self._count_intervals(finite_part(values, self.plan))
        else:
            yield from self._count_matches(values)

    def _count_intervals(self, values: KeyCounts) -> Batches:
        for number, (_, (low, high), _, cuts) in enumerate(self.questions.intervals):
            start, stop = np.searchsorted(values.keys, low), np.searchsorted(values.keys, high, "right")
            yield _answer_rows((self.position, Measure.INTERVAL, number), {b"": int(values.counts[:start].sum())})
            inside = values.take(slice(start, stop))
            if cuts is not None:
                inside = KeyCounts.of(cuts[np.searchsorted(cuts, inside.keys, "right") - 1], inside.counts)
            yield _value_rows((self.position, Measure.INTERVAL, number), inside)

    def _count_matches(self, values: TextCounts) -> Batches:
        for number, question in enumerate(self.questions.patterns):
            matches, is_unmatched = count_matches(as_text(values.values), values.counts, question.candidates)
            yield _answer_rows((self.position, Measure.MATCHES, number), as_answer(matches))
            # Past the limit the task stops sending. The list is then incomplete, and is not used.
            if question.lists_unmatched and _fits(self.unmatched[number]):
                unmatched = values.take(is_unmatched)
                self.unmatched[number] = self.unmatched[number].merge(unmatched)
                if _fits(self.unmatched[number]):
                    yield _value_rows((self.position, Measure.UNMATCHED, number), unmatched)


def as_answer(matches: Matches) -> Answer:
    return {b"%x" % bits: rows for bits, rows in matches.items()}


def _fits(values: TextCounts) -> bool:
    return len(values) <= MAX_LISTED and values.nbytes <= MAX_LISTED_BYTES


def _rows(label: Label, keys: pa.Array, counts: Counts) -> pa.RecordBatch:
    labels = [np.full(len(counts), number, np.int32) for number in label]
    return pa.RecordBatch.from_arrays([*labels, keys.cast(pa.binary()), counts], schema=COUNTS)


def _value_rows(label: Label, values: ValueCounts) -> pa.RecordBatch:
    values = values.distinct() if isinstance(values, TextCounts) else values
    return _rows(label, values.as_bytes(), values.counts)


def _answer_rows(label: Label, counts: Answer) -> pa.RecordBatch:
    return _rows(label, pa.array(list(counts), pa.binary()), np.array(list(counts.values()), np.int64))


def _keep_most_frequent(table: pa.Table, rows: pa.RecordBatch, floor: int) -> pa.Table:
    """Add the rows above the floor. Keep the most frequent values that fit in a list, and the first that does not."""
    if _room(table) < len(table):  # The list is full, so nothing rarer than its last value can enter.
        floor = max(floor, table["count"][-1].as_py() - 1)
    more = pa.Table.from_batches([rows.filter(pc.greater(rows["count"], floor))])
    if not len(more):
        return table
    table = pa.concat_tables([table, more.select(_LIST.names).cast(_LIST)])
    table = table.sort_by([("count", "descending"), ("key", "ascending")])
    return table.slice(0, _room(table) + 1)


def _room(table: pa.Table) -> int:
    sizes = np.cumsum(pc.binary_length(table["key"]).to_numpy())
    return min(MAX_LISTED, int(np.searchsorted(sizes, MAX_LISTED_BYTES, "right")))


def cut_lists(batches: Batches, questions: Mapping[int, Questions]) -> Batches:
    """Count and cut the lists of one partition of summed counts, which is sorted by label."""
    for label, runs in by_label(batches, len(_LABEL)):
        column, measure, _ = label
        if measure != Measure.VALUES:
            yield from (_rows(label, rows["key"], rows["count"]) for rows in runs)
            continue
        floors, listed = questions[column].floors, _LIST.empty_table()
        above = dict.fromkeys((0, *floors), 0)
        for rows in runs:
            listed = _keep_most_frequent(listed, rows, min(floors))
            above = {floor: seen + count_true(pc.greater(rows["count"], floor)) for floor, seen in above.items()}
        yield _answer_rows(label, _read_answer([listed]))
        yield _answer_rows((column, Measure.ABOVE_FLOOR, 0), {b"%d" % floor: seen for floor, seen in above.items()})


def read_answers(batches: Batches, questions: Mapping[int, Questions]) -> Iterator[tuple[Label, Answer]]:
    """Yield one bounded answer for each label, from the rows of `cut_lists`, sorted by label and key."""
    for label, runs in by_label(batches, len(_LABEL)):
        column, measure, number = label
        if measure == Measure.INTERVAL:
            yield label, _value_at_rank(runs, questions[column].intervals[number].rank)
        elif measure in (Measure.VALUES, Measure.UNMATCHED):
            listed = reduce(partial(_keep_most_frequent, floor=0), runs, _LIST.empty_table())
            yield label, _read_answer([listed.slice(0, _room(listed))])
        else:
            yield label, _read_answer(runs)


def _value_at_rank(runs: Batches, rank: int) -> Answer:
    for rows in runs:
        below = np.cumsum(rows["count"].to_numpy())
        if rank <= below[-1]:
            return _read_answer([rows.slice(int(np.searchsorted(below, rank)), 1)])
        rank -= int(below[-1])
    return {}


def _read_answer(runs: Iterable[pa.RecordBatch | pa.Table]) -> Answer:
    answer: Answer = {}
    for rows in runs:
        for key, count in zip(rows["key"].to_pylist(), rows["count"].to_pylist(), strict=True):
            answer[key] = answer.get(key, 0) + count
    return answer


def rows_seen(answers: Answers) -> int:
    return answers.get((Measure.CHECKSUM, 0), {}).get(b"count", 0)


def saw_same_values(questions: Questions, answers: Answers) -> bool:
    """Whether the verifying scan saw the values that the questions were made from."""
    seen = answers.get((Measure.CHECKSUM, 0))
    if not seen:
        return False
    seen_checksum = ((seen[b"high"] << 32) + seen[b"low"]) % 2**64
    return (seen[b"count"], seen_checksum) == (questions.count, questions.checksum)
