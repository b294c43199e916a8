"""The operation `notify`."""

from typing import Annotated

from spark_profiler.engine.run import Run
from spark_profiler.formats.notices import JobLabel
from spark_profiler.model.channels import Channel, Email, Webhook
from spark_profiler.model.errors import RequestError
from spark_profiler.operations.fields import ProfileInput, VerdictInput, about
from spark_profiler.operations.operation import Operation
from spark_profiler.results.notifying import notify_of


class NotifyOperation(Operation[list[Channel]], frozen=True, tag="notify"):
    """Tells of a failed gate, and of any error in the job."""

    outputs = ()

    verdict: Annotated[VerdictInput, about("The gate.")]
    email: Annotated[Email | None, about("Whom to mail, and through which server.")] = None
    webhook: Annotated[Webhook | None, about("Where to post.")] = None
    profile: Annotated[ProfileInput | None, about("A profile to attach. It holds data values.")] = None
    always: Annotated[bool, about("Also tell of a gate that passed.")] = False

    def validate(self) -> None:
        if not (self.email or self.webhook):
            raise RequestError("notify needs an email or a webhook; add one.")

    def execute(self, run: Run) -> list[Channel]:
        return self.send(None)

    def send(self, job: JobLabel | None) -> list[Channel]:
        channels = [channel for channel in (self.email, self.webhook) if channel]
        return notify_of(self.verdict, channels, self.profile, self.always, job)
