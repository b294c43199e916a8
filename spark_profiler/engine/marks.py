"""What lets a retry see that its write was made: a mark in the Delta commit, or in a hidden file beside the output."""

import hashlib
import json
import uuid
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from spark_profiler.engine.files import file_exists, read_file, write_file
from spark_profiler.model.errors import OutputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

PROPERTY = "spark_profiler_run"
"""The commit that creates a table of the catalog drops the writer's options, so its mark is a table property."""

_KEPT_MARKS = 10_000


class Mark(NamedTuple):
    """`name` tells a run's writes apart. `inputs` says what they were made from, or is None while that is unknown."""

    run_id: str
    name: str = ""
    inputs: str | None = None
    may_repeat: bool = False  # from other inputs, because writing it again doubles nothing

    @property
    def text(self) -> str:
        return f"{self._label}{_digest(self.inputs or '')}"

    @property
    def delta_options(self) -> dict[str, str]:
        """The history shows the mark for 30 days. After those, the transaction still keeps rows from coming twice."""
        transaction = uuid.uuid4().hex if self.may_repeat else _digest(self.text)
        return {"userMetadata": self.text, "txnAppId": f"spark-profiler-{transaction}", "txnVersion": "0"}

    def is_in_table(self, spark: "SparkSession", table: str, place: object) -> bool:
        """`table` is quoted."""
        created = f"get_json_object(operationParameters.properties, '$.{PROPERTY}')"
        history = spark.sql(f"DESCRIBE HISTORY {table}")
        marks = history.selectExpr("version", "userMetadata AS mark").union(history.selectExpr("-1", created))
        marks = marks.union(spark.sql(f"DESCRIBE DETAIL {table}").selectExpr("-1", f"properties.{PROPERTY}"))
        latest = marks.where(marks["mark"].startswith(self._label)).orderBy("version", ascending=False).limit(1)
        return self._is_latest([row.mark for row in latest.collect()], place)

    def is_beside(self, location: str) -> bool:
        return self._is_latest(_marks_beside(location), location)

    def put_beside(self, location: str) -> None:
        """After the write. A run that dies in between leaves no mark, so its retry can only replace or refuse."""
        marks = [*_marks_beside(location), self.text][-_KEPT_MARKS:]
        write_file(_file_beside(location), "".join(f"{mark}\n" for mark in marks).encode(), overwrite=True)

    @property
    def _label(self) -> str:
        return f"spark-profiler run {json.dumps([self.run_id, self.name])} "

    def _is_latest(self, marks: Iterable[str], place: object) -> bool:
        """The oldest of the `marks` comes first."""
        ours = [mark for mark in marks if mark.startswith(self._label)]
        if self.inputs is None or self.text in ours[-1:]:
            return bool(ours)
        if ours and not self.may_repeat:  # to skip might lose a load, and to write might double one
            raise OutputError(
                f"The run {self.run_id!r} wrote to {place} from other inputs, so this is no retry; use a new run id."
            )
        return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _file_beside(location: str) -> str:
    folder, slash, name = location.rstrip("/").rpartition("/")
    return f"{folder}{slash}.{name}.runs"


def _marks_beside(location: str) -> list[str]:
    file = _file_beside(location)
    return read_file(file).decode().splitlines() if file_exists(file) else []
