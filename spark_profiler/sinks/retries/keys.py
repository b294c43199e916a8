"""An idempotency key is a line of text, stored with a write, from which a retry can tell that the write was made.

Delta keeps it in the commit (`tables.py`), and files keep it in a hidden file (`files.py`).
"""

import hashlib
import json
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from spark_profiler.model.errors import Cause, OutputError


class Fingerprint(NamedTuple):
    """What a write is made from. `legacy_text` says the same as release 0.1.0 did, whose stored keys still count."""

    text: str
    legacy_text: str


class IdempotencyKey(NamedTuple):
    """The identity of one write of one run.

    `name` tells a run's writes apart. `inputs` is None while they are unknown. `may_repeat` says that the write may
    be made again from other inputs, because that doubles no rows.
    """

    run_id: str
    name: str = ""
    inputs: Fingerprint | None = None
    may_repeat: bool = False
    transaction_version: int = 0

    @property
    def label(self) -> str:
        """The beginning of the text, which is the same whatever the inputs."""
        return f"spark-profiler run {json.dumps([self.run_id, self.name])} "

    @property
    def run_label(self) -> str:
        """The beginning that all the keys of this run share."""
        return f"spark-profiler run [{json.dumps(self.run_id)}, "

    @property
    def text(self) -> str:
        return self.label + _digest(self.inputs.text if self.inputs else "")

    @property
    def delta_options(self) -> dict[str, str]:
        """The history shows the key for 30 days. After those, the transaction still keeps rows from coming twice."""
        transaction = uuid.uuid4().hex if self.may_repeat else _digest(self._legacy_text)
        return {
            "userMetadata": self.text,
            "txnAppId": f"spark-profiler-{transaction}",
            "txnVersion": str(self.transaction_version),
        }

    def matches(self, stored: str) -> bool:
        """Whether a stored key of this write was made from the same inputs, as far as those are known."""
        return self.inputs is None or stored in (self.text, self._legacy_text)

    def is_retry(self, stored: Sequence[str], place: object) -> bool:
        """Whether the write is to be skipped, given the keys that it has left, oldest first."""
        if not stored:
            return False
        if self.matches(stored[-1]):
            return True
        if not self.may_repeat:  # To skip might lose a load, and to write might double one.
            raise OutputError(
                f"The run {self.run_id!r} wrote to {place} from other inputs, so this is no retry; use a new run id."
            ).because(Cause.NO_RETRY)
        return False

    @property
    def _legacy_text(self) -> str:
        return self.label + _digest(self.inputs.legacy_text if self.inputs else "")


class EarlierWrites(NamedTuple):
    """The `keys` of one write that still count, oldest first, and in a Delta table their `versions`.

    Delta remembers a transaction even after a RESTORE, so a write that was undone needs a higher `transaction_version`.
    """

    keys: Sequence[str] = ()
    versions: Sequence[int] = ()
    transaction_version: int = 0


def label_of(stored: str) -> str:
    """The `IdempotencyKey.label` of a key's text."""
    return stored.rpartition(" ")[0] + " "


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
