"""The one family of errors. Each fault is a single line that ends with the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class ProfilerError(Exception):
    """Anything that spark_profiler reports. Raised as itself when Spark fails for a reason of its own."""


class UsageError(ProfilerError):
    """A fault that the caller can mend. The command exits with status 2."""


class RequestError(UsageError, ValueError):
    """A request, option or filter that cannot be run."""


class FileError(RequestError):
    """All the faults of a rule or job file, each with its place."""

    @property
    def faults(self) -> list[str]:
        return str(self).splitlines()


class UnknownColumnError(RequestError, KeyError):
    """A name that is not a column."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class SourceError(UsageError):
    """A source or saved profile that is missing, unreadable or ambiguous."""


class DataError(UsageError):
    """A row that fails a step which was not told to ignore or redirect such rows."""


class OutputError(UsageError):
    """A destination that exists already or cannot be written."""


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
