"""When a piece of work started, and how long it has taken."""

import time
from datetime import UTC, datetime


class Clock:
    def __init__(self) -> None:
        self.started_at, self._started = datetime.now(UTC), time.monotonic()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 3)
