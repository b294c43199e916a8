"""Where to notify, as YAML."""

from collections.abc import Mapping

from msgspec import Struct

from spark_profiler.engine.files import folder_of, read_file
from spark_profiler.formats.typed.reader import Reader
from spark_profiler.formats.yaml import read_yaml
from spark_profiler.model.channels import Channel, Email, Webhook
from spark_profiler.model.errors import RequestError


class Notify(Struct):
    email: Email | None = None
    webhook: Webhook | None = None

    def __post_init__(self) -> None:
        if not (self.email or self.webhook):
            raise RequestError("There is nowhere to send to; add email or webhook.")


def read_channels(path: str, params: Mapping[str, str]) -> list[Channel]:
    reader = Reader(path, {"here": folder_of(path), **params})
    file = reader.read(read_yaml(read_file(path), path), Notify)
    reader.finish()
    return [channel for channel in (file.email, file.webhook) if channel]
