"""Replacing a local output: what it keeps of the old one, and what a kill at each instant leaves."""

import os
import stat
from itertools import count

import pytest

from spark_profiler.sinks.files.replacing import publish, recover, staging_folder
from spark_profiler.sinks.retries.files import keys_beside, recording_key
from spark_profiler.sinks.retries.keys import Fingerprint, IdempotencyKey

MARK = IdempotencyKey("monday", inputs=Fingerprint("rows", "rows"))
KILLED = 9


def make(path, kind, text):
    if kind == "folder":
        path.mkdir()
        path /= f"part-{text}"
    path.write_text(text)


def content(path):
    return "".join(file.read_text() for file in (path.iterdir() if path.is_dir() else [path]) if file.exists())


def replace(place, kind, text, mark=None):
    with staging_folder(place) as folder:
        make(folder / "new", kind, text)
        with recording_key(str(place), mark, folder / "new"):
            publish(folder / "new", place)


def is_killed_at(instant, action):
    """Runs it in a process that dies just before or just after one of its renames."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, KILLED)
        return status == KILLED
    instants = count()

    def deadly(rename):
        def call(*arguments):
            if next(instants) == instant:
                os._exit(KILLED)
            rename(*arguments)
            if next(instants) == instant:
                os._exit(KILLED)

        return call

    os.rename, os.replace = deadly(os.rename), deadly(os.replace)
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize("old", ["file", "folder", None])
@pytest.mark.parametrize("new", ["file", "folder"])
def test_after_a_kill_the_next_run_finds_the_old_output_or_the_new_one_with_its_mark(tmp_path, old, new):
    seen = set()
    for instant in count():
        (place := tmp_path / str(instant) / "out").parent.mkdir()
        if old:
            make(place, old, "old")
        if not is_killed_at(instant, lambda place=place: replace(place, new, "new", MARK)):
            break
        recover(place)
        seen.add((content(place), MARK.is_retry(keys_beside(str(place), MARK), place)))
        assert not list(place.parent.glob(".draft*"))
    assert seen == {("old" if old else "", False), ("new", True)}


def test_the_mark_of_a_killed_write_does_not_pass_to_another_output(tmp_path):
    place = tmp_path / "out"
    assert is_killed_at(1, lambda: replace(place, "file", "ours", MARK))
    replace(place, "file", "theirs")
    assert keys_beside(str(place), MARK) == []


def test_the_draft_of_a_running_write_is_left_alone(tmp_path):
    with staging_folder(tmp_path / "out") as folder:
        recover(tmp_path / "out")
        assert folder.exists()


@pytest.mark.parametrize("old", ["file", "folder"])
@pytest.mark.parametrize("new", ["file", "folder"])
def test_a_link_stays_and_a_private_output_stays_private(tmp_path, old, new):
    make(target := tmp_path / "target", old, "old")
    target.chmod(0o700 if old == "folder" else 0o600)
    (link := tmp_path / "link").symlink_to("target")
    replace(link, new, "new")
    assert (link.is_symlink(), content(target)) == (True, "new")
    assert stat.S_IMODE(target.stat().st_mode) == (0o700 if new == "folder" else 0o600)
