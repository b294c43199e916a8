"""A retry after an upgrade must know the writes that the release before it made."""

import hashlib
from pathlib import Path

from spark_profiler.job.plan import JobPlan


def test_a_job_with_every_step_is_described_as_in_stored_marks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = JobPlan(Path(__file__).with_name("job-v1.yaml"), {}, "monday", is_local=False)
    made_from = plan.write_of(plan.steps[-1], {}).made_from
    digests = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in (made_from.legacy_text, made_from.text)]
    assert digests == ["c8f1c735df499597", "f87229a2824bec68"]  # as 0.1.0 and 0.2.0 wrote them
