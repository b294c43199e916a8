"""Putting a new file or folder in the place of an old one on this machine, so that a kill at any instant loses nothing.

The new one is made in a hidden folder beside its place. A file replaces a file in one rename. A folder takes two,
between which the old output lies in that hidden folder, from where the next run puts it back.
"""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spark_profiler.engine.files import copy_access


@contextmanager
def staging_folder(place: Path) -> Iterator[Path]:
    """It is locked while it is in use, so that other runs can tell it from one that a killed run left."""
    place = place.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_prefix(place), dir=place.parent))
    with _locking(folder):
        try:
            yield folder
        finally:
            _put_back(folder, place)
            shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, place: Path) -> None:
    """`staged` lies directly in a `staging_folder`. A symbolic link stays, and what it points to is replaced."""
    place = place.resolve()
    if place.exists():
        _keep_access(place, staged)
        if place.is_dir() or staged.is_dir():
            place.rename(staged.with_name("old"))
    staged.replace(place)


def recover(place: Path) -> None:
    """Undo the replacement that a killed run left half made, and remove what it staged."""
    place = place.resolve()
    if not place.parent.is_dir():
        return
    prefix = _prefix(place)
    for folder in [entry for entry in place.parent.iterdir() if entry.name.startswith(prefix)]:
        # Its owner may have just finished, or be another user, whose staging folders are closed to us.
        with suppress(FileNotFoundError, PermissionError), _locking(folder) as is_abandoned:
            if is_abandoned is not False:
                _put_back(folder, place)
            if is_abandoned:
                shutil.rmtree(folder, ignore_errors=True)


def _prefix(place: Path) -> str:
    return f".draft-{hashlib.sha256(os.fsencode(place.name)).hexdigest()[:16]}-"


def _put_back(folder: Path, place: Path) -> None:
    if (old := folder / "old").exists() and not place.exists():
        old.rename(place)


@contextmanager
def _locking(folder: Path) -> Iterator[bool | None]:
    """Gives whether the lock was free, or None where there are no locks. The system frees that of a killed process."""
    if sys.platform == "win32":
        yield None
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        was_free: bool | None = True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            was_free = False
        except OSError:
            was_free = None
        yield was_free
    finally:
        os.close(descriptor)


def _keep_access(old: Path, new: Path) -> None:
    """Whoever could not read the old output cannot read the new one, whether each is a file or a folder."""
    own = old.stat()
    if old.is_dir():
        folder_mode = stat.S_IMODE(own.st_mode)
        example = next(old.rglob("part-*"), None)
        file_mode = stat.S_IMODE(example.stat().st_mode) if example else folder_mode & 0o666
        if new.is_file():
            file_mode &= folder_mode
    else:
        file_mode = stat.S_IMODE(own.st_mode)
        folder_mode = file_mode | (file_mode & 0o444) >> 2 | stat.S_IRWXU
    for path in [*new.rglob("*"), new]:
        copy_access(own, path, folder_mode if path.is_dir() else file_mode)
