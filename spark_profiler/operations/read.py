"""The operation `read`."""

from typing import TYPE_CHECKING, Annotated

import msgspec

from spark_profiler.engine.databases import is_database, without_secrets
from spark_profiler.engine.run import Run
from spark_profiler.model.sources import Stability
from spark_profiler.operations.fields import Location, Where, about
from spark_profiler.operations.operation import Operation
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.options import ReadOptions
from spark_profiler.sources.source import is_returned

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class ReadOperation(Operation["DataFrame"], frozen=True, tag="read"):
    """Reads a table, a path or a JDBC URL, as it is at this moment."""

    source: Annotated[Location, about("A table, a path or a JDBC URL.")]
    where: Where = None
    options: Annotated[ReadOptions | None, about("How to read it.")] = None

    def validate(self) -> None:
        if isinstance(self.source, str) and is_database(self.source):
            without_secrets(self.source)  # It refuses a URL from which they cannot be taken out.

    def outside_tables(self) -> list[Input]:
        # Those of a job file have only their types so far. As keywords they get the checks that the API makes.
        return [Input(self.source, msgspec.to_builtins(self.options or {}))]

    def execute(self, run: Run) -> "DataFrame":
        table = self.outside_tables()[0]._replace(passes_rows=True)
        is_new_dataframe = not (isinstance(table.target, str) or is_returned(table.target))
        source = open_source(run, table, is_scanned=is_new_dataframe).where(self.where)
        # A list of files is not copied: the steps that need it to outlast a write will see to that.
        if is_new_dataframe or source.stability is Stability.VOLATILE:
            source = source.stabilise(run, Stability.DURABLE)
        return source.to_dataframe()
