"""`sp.notify`."""

import warnings
from collections.abc import Iterable

from spark_profiler.api.profile import Profile
from spark_profiler.api.verdict import Verdict
from spark_profiler.engine.messages import SENDING_ERRORS, post, send_mail
from spark_profiler.formats.verdicts import notice
from spark_profiler.model.channels import Channel, Email
from spark_profiler.model.errors import ProfilerWarning, RequestError, without


def notify(
    verdict: Verdict, channels: Channel | Iterable[Channel], *, profile: Profile | None = None, always: bool = False
) -> list[Channel]:
    """Tell of a failed verdict, in figures and without data values. Returns the channels that were reached.

    One that cannot be reached gives a warning and no error, so that it never hides the verdict.

    Args:
        profile: Attach it. **A profile holds data values.**
        always: Also tell of a verdict that passed.
    """
    listed = list(channels) if isinstance(channels, Iterable) else [channels]
    if not listed or not all(isinstance(channel, Channel) for channel in listed):
        raise RequestError("There is nowhere to send to; give an e-mail (sp.Email) or a webhook (sp.Webhook).")
    if verdict.passed and not always:
        return []
    message, reached = notice(verdict.run), []
    for channel in listed:
        try:
            if isinstance(channel, Email):
                subject = f"[spark-profiler] {verdict.run.headline}"
                send_mail(channel, subject, message["text"], None if profile is None else profile.to_xml())
            else:
                post(channel, message, None if profile is None else profile.to_json())
            reached.append(channel)
        except SENDING_ERRORS as error:
            cause = without(channel.secrets, f"{type(error).__name__}: {error}")
            warnings.warn(
                f"The verdict stands, but {channel} was not sent ({cause:.300}).", ProfilerWarning, stacklevel=2
            )
    return reached
