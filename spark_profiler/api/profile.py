"""`Profile`: a thin face over the values in `model`."""

import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from spark_profiler.engine.files import PathLike, check_outlives_driver, read_file, write_file
from spark_profiler.engine.session import get_session
from spark_profiler.formats.json import from_json, to_json
from spark_profiler.formats.ssis.reader import from_xml
from spark_profiler.formats.ssis.writer import to_xml
from spark_profiler.formats.table_rows import profile_tables
from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import OutputError, RequestError, UnknownColumnError
from spark_profiler.model.profiles import ColumnProfile, Run, TableProfile
from spark_profiler.model.requests import Request
from spark_profiler.model.results import DependencyResult, InclusionResult, KeyResult, Skipped
from spark_profiler.model.sources import Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class Profile:
    """The results of a run. `profile["zip"]` gives one column's, and iterating gives each column's.

    A file from SSIS may cover several tables; `table` picks one.
    """

    def __init__(
        self,
        run: Run,
        spark: "SparkSession | None" = None,
        whole_lists: "Mapping[tuple[str, str], DataFrame] | None" = None,
    ) -> None:
        self.run = run
        self._spark, self._whole_lists = spark, whole_lists or {}

    @property
    def requests(self) -> tuple[Request, ...]:
        """What was asked for. `sp.profile` runs them on any source."""
        return self.run.requests

    @property
    def tables(self) -> list["Profile"]:
        """A profile for each table."""
        return [self] if len(self.run.tables) == 1 else list(map(self._narrowed, self.run.tables))

    def table(self, name: str) -> "Profile":
        """The profile of one table, named with or without its schema."""
        found = [part for part in self.tables if part.source.table.is_called(name)]
        if len(found) != 1:
            raise RequestError(f"{name!r} does not name one table of this profile; it has {self._table_names()}.")
        return found[0]

    @property
    def source(self) -> Source:
        return self._table.source

    @property
    def row_count(self) -> int | None:
        """None only if SSIS wrote the file without counting."""
        return self._table.row_count

    @property
    def columns(self) -> tuple[ColumnProfile, ...]:
        return self._table.columns

    @property
    def candidate_keys(self) -> tuple[KeyResult, ...]:
        return self._table.keys

    @property
    def dependencies(self) -> tuple[DependencyResult, ...]:
        return self._table.dependencies

    @property
    def inclusions(self) -> tuple[InclusionResult, ...]:
        return self._table.inclusions

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """Requests that were not run at all. Each column has its own `skipped` too."""
        return self._table.skipped

    def __getitem__(self, name: ColumnName) -> ColumnProfile:
        return self._table[name]

    def __contains__(self, name: ColumnName) -> bool:
        try:
            self[name]
        except UnknownColumnError:
            return False
        return True

    def __iter__(self) -> Iterator[ColumnProfile]:
        return iter(self.columns)

    def to_xml(self) -> str:
        """SSIS's XML. It holds only the figures that SSIS has."""
        return to_xml(self.run)

    def to_json(self) -> str:
        """Versioned JSON with every figure."""
        return to_json(self.run)

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write XML or JSON, by the suffix. The file appears whole or not at all."""
        spell = {".xml": to_xml, ".json": to_json}.get(PurePath(path).suffix.lower())
        if not spell:
            raise OutputError(f"The format of {path} is unknown; end the name with .xml or .json.")
        if self._spark:
            check_outlives_driver(self._spark, path)
        write_file(path, spell(self.run).encode(), overwrite)

    def to_delta(self, location: PathLike) -> None:
        """Append to the Delta tables in a folder or a `catalog.schema`. Repeating the call adds nothing."""
        spark = self._spark or get_session(delta=True)
        from spark_profiler.engine.failures import explained
        from spark_profiler.formats.delta import open_store, write_delta

        with explained(location):
            store = open_store(spark, location, profile_tables(self.requests))
            for part in self.tables:
                write_delta(store, part.run, self._whole_lists)

    def __str__(self) -> str:
        from spark_profiler.viewer.terminal import summary
        from spark_profiler.viewer.text import plain_text

        return plain_text(summary(self.run))

    def __repr__(self) -> str:
        if len(self.run.tables) != 1:
            return f"<Profile of {self._table_names()}>"
        return f"<Profile of {self.source}: {self.row_count} rows, {len(self.columns)} columns>"

    def __reduce__(self) -> tuple[type["Profile"], tuple[Run]]:
        return Profile, (self.run,)  # a session cannot be pickled

    @property
    def _table(self) -> TableProfile:
        if len(self.run.tables) != 1:
            raise RequestError(f"This profile covers {self._table_names()}; pick one with profile.table(name).")
        return self.run.tables[0]

    def _narrowed(self, table: TableProfile) -> "Profile":
        name = table.source.table
        requests = tuple(request for request in self.requests if request.table == name)
        run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.run.run_id} {name!r}"))
        return Profile(replace(self.run, run_id=run_id, requests=requests, tables=(table,)))

    def _table_names(self) -> str:
        return ", ".join(str(table.source.table) for table in self.run.tables) or "no table"


def load(path: PathLike) -> Profile:
    """Read a saved profile: XML, ours or SSIS's, or JSON. Needs neither Spark nor Java."""
    content, file = read_file(path), os.fspath(path)
    # SSIS's files often have no suffix, so the content decides.
    is_json = content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{") or file.lower().endswith(".json")
    return Profile((from_json if is_json else from_xml)(content, file))
