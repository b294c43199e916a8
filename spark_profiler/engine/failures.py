"""Spark's stack traces, turned into one line that says what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from spark_profiler.engine.databases import shown
from spark_profiler.engine.withholding import is_withheld
from spark_profiler.model.errors import Cause, OutputError, ProfilerError, RequestError, SetupError, SourceError

SPARK_ERRORS = (PySparkException, Py4JError)

_FULL_DISK = r"No space left on device|Disk quota exceeded|not enough space on the disk|QuotaExceededException"
_CORRUPT_FILE = r"(?:read footer for file:?|while reading file|Malformed ORC file) .*?(\w+:/[^\s;]*[^\s;.])"
_MISSING_CONNECTOR = (
    r'No FileSystem for scheme:? "?\w+|UnsupportedFileSystemException(?!: No FileSystem)'
    r"|(?:ClassNotFoundException: (?:Class )?|NoClassDefFoundError: )"
    r"(\S*FileSystem|\S*awssdk\S*|com.amazonaws\S*)"
)
_ABSENT = re.compile(r"PATH_NOT_FOUND|ParentNotDirectoryException|is not a directory")
# How HDFS, the object stores and Unity Catalog refuse a caller.
_DENIED = re.compile(
    r"Access ?Denied|AccessControlException|SecurityException|Unauthorized|Forbidden|Permission denied"
    r"|PERMISSION_DENIED|INSUFFICIENT_PERMISSIONS|LOCATION_OVERLAP|AuthorizationPermissionMismatch|NotInMountpoint"
    r'|(?:Status Code: |", )40[13]\b',
    re.IGNORECASE,
)
# Signs that a write failed while it read its rows, so that its destination is not to blame.
_FAILED_READ = re.compile(
    r"FAILED_READ_FILE|while reading file|SparkFileNotFoundException|underlying files have been updated"
    r"|DELTA_FILE_NOT_FOUND|spark_profiler\.model\.errors\.|ModuleNotFoundError|OutOfMemoryError|CHECKPOINT_RDD_BLOCK"
    r"|\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP|USER_RAISED_EXCEPTION|MALFORMED_RECORD)"
)

_CAUSES = (
    (_FULL_DISK, Cause.FULL_DISK),
    (r"OutOfMemoryError|SparkContext was shut down", Cause.MEMORY),
    (r"(?i)permission denied|access.?denied", Cause.ACCESS),
    (r"PATH_NOT_FOUND|TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND", Cause.MISSING_SOURCE),
)

# A pattern in Spark's message, the error to raise, and its text. The first match counts.
_KNOWN: tuple[tuple[str, type[ProfilerError], str], ...] = (
    (r"(?m)^\s*spark_profiler\.model\.errors\.SourceError: (.*)", SourceError, "{0}"),
    (r"(?m)^\s*spark_profiler\.model\.errors\.RequestError: (.*)", RequestError, "{0}"),
    (
        r"ModuleNotFoundError: No module named '(\w+)",
        SetupError,
        "Spark's workers cannot import {0}; install spark_profiler there, or point PYSPARK_PYTHON at it.",
    ),
    (
        _FULL_DISK,
        OutputError,
        "A disk or a quota is full, so Spark failed on {source}; free some space there or in Spark's temporary folder,"
        " or move that with spark.local.dir.",
    ),
    (
        r"OutOfMemoryError|SparkContext was shut down",
        ProfilerError,
        "Spark ran out of memory on {source}, or was stopped ({cause}); raise spark.executor.memory, or on one machine"
        " spark.driver.memory. A path needs less than a DataFrame.",
    ),
    (
        r"Illegal Parquet type: (\w+ \(\w+(?:\(\w+)?)",
        SourceError,
        "{source} has a Parquet type that Spark refuses ({0}...); name the path of its files, which converts it.",
    ),
    (
        r"CANNOT_MERGE_SCHEMAS|Failed to merge|PARQUET_COLUMN_DATA_TYPE_MISMATCH",
        SourceError,
        "The files of {source} disagree on a column's type; profile them separately, or rewrite the odd ones.",
    ),
    (
        r"Malformed records|MALFORMED_RECORD|INVALID_JSON_RECORD_TYPE",
        SourceError,
        "{source} is not one JSON object per line ({cause}); fix that line, and save the file as UTF-8.",
    ),
    (
        r"FileNotFoundException: .*\(Permission denied\)",
        SourceError,
        "A file of {source} cannot be read ({cause}); check its permissions.",
    ),
    (
        r"CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|Checkpoint block rdd_\w+ not found"
        r"|(?:FILE_NOT_EXIST|FileNotFoundException).*spark_profiler_scratch_",
        ProfilerError,
        "A copy of {source} was released, or lost with its executors; run again, with scratch= if executors may go.",
    ),
    (
        r"FILE_NOT_EXIST|FileNotFoundException|DELTA_FILE_NOT_FOUND",
        SourceError,
        "A file of {source} vanished ({cause}), as after an overwrite or a VACUUM; read the source again, or ask for a"
        " version that was not vacuumed.",
    ),
    (
        r"Class \S*?(\w+)Codec was not found",
        SourceError,
        "{source} is compressed with {0}, which this Spark cannot read; write it with Snappy or Zstandard.",
    ),
    (
        r"Unsupported encoding: (\w+)",
        SourceError,
        "{source} has the Parquet encoding {0}, which this Spark cannot read; write it without that.",
    ),
    (
        r"(?s)while reading file.*(?:AccessDenied|AccessControlException|SocketTimeout|ConnectException|UnknownHost)",
        SourceError,
        "A file of {source} cannot be reached ({cause}); check the permissions and the network, and run again.",
    ),
    (
        _CORRUPT_FILE,
        SourceError,
        "{0} is corrupt or not in the format of its name ({cause}); replace or remove it.",
    ),
    (r"PATH_NOT_FOUND", SourceError, "{source} does not exist; check the path."),
    (
        r"TABLE_OR_VIEW_NOT_FOUND|SCHEMA_NOT_FOUND",
        SourceError,
        "No file, folder or table is named {source}; check the name.",
    ),
    (r"\[USER_RAISED_EXCEPTION\] (The filter fails[^.]*\.)", SourceError, "{0}"),
    (
        r"\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP|\w*OVERFLOW)\]",
        SourceError,
        "An expression in the filter or the source failed: {summary}",
    ),
    (
        r"\[(?:DELTA_|UNABLE_TO_INFER_SCHEMA|COLUMN_ALREADY_EXISTS|PARQUET_TYPE|CONFLICTING_|INCONSISTENT_BEH)"
        r"|delta\.\w+Exception|AccessDenied|Permission denied",
        SourceError,
        "{source} cannot be read: {summary}",
    ),
)


def summary(error: BaseException) -> str:
    """The line of a Spark error that a person needs."""
    text = str(error).strip()
    coded = re.findall(r"\[[A-Z_.]{6,}\].*", text)
    line = coded[0] if coded else root_cause(text)
    if coded and is_withheld():
        return f"{line.partition(']')[0]}]; mask withholds the rest, which may quote data."
    return re.sub(r"\s*SQLSTATE.*", "", line).strip()[:400]


def root_cause(text: str) -> str:
    if is_withheld():
        return "".join(re.findall(r"(?m)^(?:Caused by)?:? ?([\w.$]+(?:Exception|Error)): ", text)[-1:]) or "masked"
    causes = re.findall(r"(?m)^(?:Caused by)?:? ?[\w.$]+(?:Exception|Error): (.+)", text)
    return (causes[-1] if causes else text.partition("\n")[0]).strip().rstrip(".")[:200]


def full_text(error: BaseException) -> str:
    trace = getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None)
    return f"{error}\n{trace}" if isinstance(trace, str) else str(error)


def is_absent(text: str) -> bool:
    """Whether the text of an error says that a path does not exist."""
    return bool(_ABSENT.search(text))


def is_denied(text: str) -> bool:
    return bool(_DENIED.search(text))


def failure(error: BaseException, source: object) -> ProfilerError:
    """Our error for one of Spark's. It is a bare `ProfilerError` if the cause is none that we know."""
    return _with_cause(_translate(error, source), full_text(error))


def _with_cause(error: ProfilerError, text: str) -> ProfilerError:
    return error.because(next((cause for pattern, cause in _CAUSES if re.search(pattern, text)), error.cause))


def _translate(error: BaseException, source: object) -> ProfilerError:
    text = full_text(error)
    if found := re.search(_MISSING_CONNECTOR, text):
        return SetupError(f"This Spark has no connector for {shown(source)}; {_connector_advice(found[0])}.")
    for pattern, kind, message in _KNOWN:
        if found := re.search(pattern, text):
            groups = [unquote(group) if group.startswith("file:") else group for group in found.groups()]
            return kind(message.format(*groups, source=shown(source), cause=root_cause(text), summary=summary(error)))
    return ProfilerError(f"Spark failed on {shown(source)}: {summary(error)}")


def write_failure(error: BaseException, destination: object) -> ProfilerError:
    """The same for a write. Spark reads the rows as it writes them, so the fault may be their source's."""
    text = full_text(error)
    if re.search(f"{_FULL_DISK}|{_MISSING_CONNECTOR}", text):
        return failure(error, destination)
    if _FAILED_READ.search(text):
        return failure(error, f"the source of {destination}")
    # This code only says that a task failed, and the reason is at the end of its chain.
    cause = root_cause(text) if "TASK_WRITE_FAILED" in text else summary(error)
    return _with_cause(OutputError(f"{destination} cannot be written: {cause}"), text)


@contextmanager
def explained(source: object) -> Iterator[None]:
    """Within the block, Spark's errors become our own errors about the source. Spark's stays as the cause."""
    try:
        yield
    except SPARK_ERRORS as error:
        raise failure(error, source) from error


def _connector_advice(complaint: str) -> str:
    """A connector from Hadoop must have the version of the Hadoop in Spark."""
    jars = Path(pyspark.__file__).with_name("jars").glob("hadoop-client-api-*.jar")
    version = next((jar.stem.rpartition("-")[2] for jar in jars), "YOUR_HADOOP_VERSION")
    packages = {
        "s3|aws": f"org.apache.hadoop:hadoop-aws:{version}",
        "abfs|wasb|azure": f"org.apache.hadoop:hadoop-azure:{version}",
        r"\bgs\b|google": "com.google.cloud.bigdataoss:gcs-connector:ITS_VERSION",
    }
    package = next((name for sign, name in packages.items() if re.search(sign, complaint, re.IGNORECASE)), None)
    if not package:
        return f"check the scheme, or add its connector with --conf spark.jars.packages=... ({complaint})"
    hint = ", and write s3a:// for the scheme" if re.search(r'scheme:? "?s3n?$', complaint) else ""
    return f"start it with --conf spark.jars.packages={package}{hint}"
