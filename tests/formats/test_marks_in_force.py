"""Which retry marks of a Delta table still count after RESTORE and TRUNCATE."""

import random
from datetime import datetime

from spark_profiler.sinks.retries.keys import IdempotencyKey
from spark_profiler.sinks.retries.tables import Commit, versions_at, writes_in_force

MARK = IdempotencyKey("monday")


def test_a_mark_counts_just_while_its_rows_are_there():
    draw = random.Random(3)
    for _ in range(500):
        commits, tables, transaction = [], [[]], -1
        for version in range(1, 12):
            earlier, action = (
                writes_in_force(commits, MARK),
                draw.choice(["retry", "retry", "other", "restore", "truncate"]),
            )
            assert list(earlier.versions) == tables[-1]
            if action == "retry" and not earlier.keys:
                assert earlier.transaction_version > transaction  # Otherwise Delta would skip the write.
                transaction = earlier.transaction_version
                commits.append(Commit(version, MARK.text))
                tables.append([version])
            elif action == "restore":
                commits.append(Commit(version, goes_back_to=(older := draw.randrange(version))))
                tables.append(tables[older])
            elif action == "truncate":
                commits.append(Commit(version, goes_back_to=-2))
                tables.append([])
            else:
                tables.append(tables[-1])


def test_a_restore_does_not_reopen_a_transaction_that_the_history_has_forgotten():
    assert writes_in_force([Commit(90, goes_back_to=88)], MARK).transaction_version == 0


def test_a_write_that_is_made_again_undoes_the_later_ones_of_its_run():
    first, append, merge = IdempotencyKey("monday", "a").text, MARK, MARK._replace(may_repeat=True)

    def is_in_force(mark, is_overwrite):
        commits = [Commit(1, first, None, is_overwrite), Commit(2, mark.text), Commit(3, first, None, is_overwrite)]
        assert writes_in_force(commits[:2], mark).versions == writes_in_force(commits[1:], mark).versions == [2]
        return bool(writes_in_force(commits, mark).keys)

    assert [is_in_force(append, True), is_in_force(append, False), is_in_force(merge, False)] == [False, True, False]


def test_a_time_without_its_zone_may_mean_several_versions():
    nights = {day: int(datetime.fromisoformat(f"2026-03-0{day} 02:00Z").timestamp() * 1000) for day in range(1, 6)}
    assert versions_at("2026-03-03 01:30:00.0", nights) == [3, 2]
    assert versions_at("2026-01-01 00:00:00.123456789", nights) == []
