"""Telling a job's channels that it stopped with an error."""

from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any, Self

from spark_profiler.formats.notices import JobLabel, Notice, error_notice
from spark_profiler.formats.typed.reader import Reader
from spark_profiler.formats.yaml import word_of
from spark_profiler.model.channels import Channel, Email, Webhook
from spark_profiler.results.notifying import send


class JobAlerts:
    """Around a whole run, from reading its file. `step` is the one that the error came from, if any."""

    def __init__(self, run_id: str | None, on_sent: Callable[[Channel], None] | None = None) -> None:
        self.job, self.step = JobLabel("", run_id), ""
        self._channels: list[Channel] = []
        self._on_sent = on_sent

    def learn(self, name: str, steps: Sequence[Any], reader: Reader) -> None:
        """Take the channels of the enabled notify steps from the job's YAML.

        Each is read by itself, so that no fault elsewhere silences it. Its own faults are for the plan to report.
        """
        self.job = self.job._replace(name=name)
        for step in (one for one in steps if isinstance(one, Mapping)):
            settings = {word_of(key): value for key, value in step.items()}
            if word_of(settings.get("call")) != "notify" or reader.read(settings.get("enabled", True), bool) is False:
                continue
            for key, kind in (("email", Email), ("webhook", Webhook)):
                channel = reader.read(settings[key], kind) if settings.get(key) else None
                if channel and channel not in self._channels:
                    self._channels.append(channel)

    def send(self, notice: Notice) -> None:
        for channel in send(notice, self._channels):
            if self._on_sent:
                self._on_sent(channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, Exception):
            self.send(error_notice(error, f"The job {self.job}", self.step, self.job))
