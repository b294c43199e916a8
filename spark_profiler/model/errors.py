"""The one family of errors. Each fault is a single line that ends with the next step."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import Enum
from typing import Self


class Cause(Enum):
    """What went wrong, in words that quote no data. A notification says this in place of the error's message."""

    SPARK = "Spark failed."
    REQUEST = "A rule, an option or an expression cannot be used."
    MISSING_COLUMN = "A column is missing."
    SOURCE = "A source cannot be read."
    MISSING_SOURCE = "A source does not exist, or is empty."
    DATA = "Some rows do not fit this step."
    OUTPUT = "An output cannot be written."
    EXISTING_OUTPUT = "An output exists already."
    NO_RETRY = "This run id was used for other inputs, so this is no retry."
    FULL_DISK = "A disk is full."
    MEMORY = "Spark ran out of memory, or was stopped."
    ACCESS = "Access was denied."
    UNEXPECTED = "The error was not expected."


class ProfilerError(Exception):
    """Anything that spark_profiler reports. Raised as itself when Spark fails for a reason of its own."""

    cause = Cause.SPARK

    def because(self, cause: Cause) -> Self:
        """The error, with a more exact cause than that of its class."""
        self.cause = cause
        return self


class UsageError(ProfilerError):
    """A fault that the caller can mend. The command exits with status 2."""


class RequestError(UsageError, ValueError):
    """A request, option or filter that cannot be run."""

    cause = Cause.REQUEST


class FileError(RequestError):
    """All the faults of a rule or job file, each with its place."""

    @property
    def faults(self) -> list[str]:
        return str(self).splitlines()


class UnknownColumnError(RequestError, KeyError):
    """A name that is not a column."""

    cause = Cause.MISSING_COLUMN

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class SourceError(UsageError):
    """A source or saved profile that is missing, unreadable or ambiguous."""

    cause = Cause.SOURCE


class DataError(UsageError):
    """A row that fails a step which was not told to ignore or redirect such rows."""

    cause = Cause.DATA


class OutputError(UsageError):
    """A destination that exists already or cannot be written."""

    cause = Cause.OUTPUT


class SetupError(UsageError):
    """Java, Spark or Delta is missing."""


class GateError(ProfilerError):
    """A verdict that was required to pass, and did not. The command exits with status 1."""


class ProfileTimeoutError(ProfilerError, TimeoutError):
    """The time allowed ran out, and the Spark work was cancelled."""


class ProfilerWarning(UserWarning):
    """Something that was asked for by name and left out of a profile, or a choice that the data left open."""


def no_such_column(name: str, where: str, known: Iterable[str]) -> str:
    by_folded = {column.casefold(): column for column in known}
    closest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    hint = f"; closest is {by_folded[closest[0]]!r}" if closest else ""
    return f"No column {name!r} in {where}{hint}."


def without(secrets: Iterable[str], text: str) -> str:
    """For what a server or a driver says, which may repeat what it was sent."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
