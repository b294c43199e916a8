"""`sp.notify`."""

from collections.abc import Iterable

from spark_profiler.model.channels import Channel
from spark_profiler.results.notifying import notify_of
from spark_profiler.results.profile import Profile
from spark_profiler.results.verdict import Verdict


def notify(
    verdict: Verdict, channels: Channel | Iterable[Channel], *, profile: Profile | None = None, always: bool = False
) -> list[Channel]:
    """Tell of a failed verdict, in figures and without data values. Returns the channels that were reached.

    One that cannot be reached gives a warning and no error, so that it never hides the verdict.

    Args:
        profile: Attach it, unless the channel is a chat service. **A profile holds data values.**
        always: Also tell of a verdict that passed.
    """
    return notify_of(verdict, list(channels) if isinstance(channels, Iterable) else [channels], profile, always)
