"""A day's new rows, grouped by mistake as if they were the whole table, must not replace the master and its ids."""

from pyspark.sql import DataFrame

from spark_profiler.engine.run import Run
from spark_profiler.fuzzy.outputs import SCORE, GroupingNote, read_note
from spark_profiler.model.errors import OutputError
from spark_profiler.model.wording import pluralise
from spark_profiler.sinks.rows import RowSink


def refuse_losing_ids(run: Run, rows: DataFrame, sink: RowSink) -> None:
    """Refuse to overwrite what may be `previous` by groups that have fewer rows than they lack of it."""
    note = read_note(rows, SCORE, GroupingNote)
    if not (note and note.gone > note.rows and sink.options.mode == "overwrite" and sink.exists(run)):
        return
    stored = sink.count(run)
    if stored is None or stored >= note.gone:
        raise OutputError(
            f"These groups would replace {sink} by {pluralise(note.rows, 'row')}, and lose the ids of {note.gone:,}."
            " Group the whole table. If so many rows have really left, take them out of previous too."
        )
