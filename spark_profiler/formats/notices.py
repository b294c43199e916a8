"""What a notification says. It leaves the company's systems, so it has figures and names, and no data values."""

import errno
import re
from typing import Any, NamedTuple

from spark_profiler.model import errors
from spark_profiler.model.errors import Cause

# These errors are about the job file, the machine or the clock. Any other may quote a cell, so it is only classified.
_QUOTABLE_ERRORS = (errors.FileError, errors.SetupError, errors.ProfileTimeoutError)
_CAUSES_BY_ERRNO = {
    errno.ENOSPC: Cause.FULL_DISK,
    errno.EDQUOT: Cause.FULL_DISK,
    errno.EACCES: Cause.ACCESS,
    errno.EPERM: Cause.ACCESS,
}


class JobLabel(NamedTuple):
    """The job that a notice comes from."""

    name: str
    run_id: str | None

    def __str__(self) -> str:
        return f"{self.name} (run id {self.run_id})" if self.run_id else self.name


class Notice(NamedTuple):
    """The `subject` and `text` are for people. `fields` say the same to a program."""

    subject: str
    text: str
    fields: dict[str, Any]


def error_notice(error: Exception, subject: str, place: str = "", job: JobLabel | None = None) -> Notice:
    """`subject` is what stopped, such as "The job nightly". `place` is the step that raised the error."""
    headline, kind = without_url_secrets(f"{subject} stopped with an error"), type(error).__name__
    cause, place = without_url_secrets(_cause(error)), without_url_secrets(place)
    lines = [f"{headline}.", f"Step: {place}"] if place else [f"{headline}."]
    lines.append(f"{kind}: {cause}")
    if not isinstance(error, _QUOTABLE_ERRORS):
        lines.append("The whole message is in the run's log, since it may quote data.")
    fields = empty_fields(job) | {"error": {"type": kind, "step": place or None, "cause": cause}}
    return Notice(headline, "\n".join(lines), fields)


def without_url_secrets(text: str) -> str:
    """Without the login or the query of any URL in it, where storage takes its keys and signatures."""
    text = re.sub(r"(://)[^/\s:]*:[^/\s]*@", r"\1***@", text)
    return re.sub(r"(://[^\s?]{0,2000}\?)[\w.%-]+=\S*", r"\1***", text)


def empty_fields(job: JobLabel | None) -> dict[str, Any]:
    """Every notice has the same keys, so that a receiver needs one parser."""
    unknown = dict.fromkeys(["source", "source_version", "row_count", "run_id", "started_at", "error"])
    name, run_id = job or (None, None)
    return {"passed": False, **unknown, "outcomes": [], "job": name, "job_run_id": run_id}


def _cause(error: Exception) -> str:
    if isinstance(error, _QUOTABLE_ERRORS):
        return str(error)
    # Our error about a file keeps the system's as its cause, and that has the more exact reason.
    for one in (error, error.__cause__):
        if isinstance(one, OSError) and one.errno in _CAUSES_BY_ERRNO:
            return _CAUSES_BY_ERRNO[one.errno].value
    if isinstance(error, errors.ProfilerError):
        return error.cause.value
    return (Cause.MEMORY if isinstance(error, MemoryError) else Cause.UNEXPECTED).value
