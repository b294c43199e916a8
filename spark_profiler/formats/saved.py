"""Telling a saved result from a table, and reading a profile from any of its formats."""

import os
import re
from contextlib import suppress

import pyarrow as pa

from spark_profiler.engine.files import PathLike, filesystem, local_path, read_file
from spark_profiler.formats.json import from_json
from spark_profiler.formats.ssis.packages import is_package, package_run, read_package
from spark_profiler.formats.ssis.reader import from_xml
from spark_profiler.model.errors import RequestError
from spark_profiler.profiling.profiles import ProfileRun
from spark_profiler.sources.registry import is_data_file


def read_profile(path: PathLike, task: str | None) -> ProfileRun:
    content, file = read_file(path), os.fspath(path)
    if is_package(content, file):
        return package_run(read_package(content, file), task, file)
    if task is not None:
        raise RequestError(f"{file} is not a package, so it has no tasks; leave out task.")
    # SSIS's files often have no suffix, so the content decides.
    is_json = content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{") or file.lower().endswith(".json")
    return from_json(content, file) if is_json else from_xml(content, file)


def is_saved(source: object) -> bool:
    """Whether it is a saved result. JSON may also be a table, and SSIS's files often have no suffix."""
    if not isinstance(source, str | os.PathLike):
        return False
    location = os.fspath(source)
    if location.lower().endswith((".xml", ".dtsx")):
        return True
    path = local_path(location)
    if location.lower().endswith(".json") or (path and path.is_file() and not is_data_file(location)):
        # What cannot be read here is opened as a table, and that refuses a saved result by name.
        with suppress(OSError, pa.ArrowException):
            files, name = filesystem(location)
            with files.open_input_stream(name) as file:
                head = file.read(4096).replace(b"\0", b"")
            return bool(re.search(rb'"format"\s*:\s*"spark-profiler/|<(\w+:)?DataProfile', head))
    return False
