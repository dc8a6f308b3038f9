"""The lock that lets one writer in.

SQLite's own locks will not do: on POSIX a process loses them when it closes any handle of the file, as by copying it.
These belong to one handle. They end with their process, and a forked child lets go of them.
"""

import os
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treequest.storage.errors import CheckpointError

_PATIENCE = 0.25  # a reader that asks whether the file is live holds the lock for an instant

_handles: set[int] = set()


def _close_in_child() -> None:
    while _handles:
        os.close(_handles.pop())


if sys.platform == "win32":
    import msvcrt

    def _lock(handle: int, is_exclusive: bool) -> None:
        msvcrt.locking(handle, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    os.register_at_fork(after_in_child=_close_in_child)

    def _lock(handle: int, is_exclusive: bool) -> None:
        fcntl.flock(handle, (fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)


def beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}-{suffix}")


@contextmanager
def opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    handle = os.open(path, flags, 0o666)
    _handles.add(handle)
    try:
        yield handle
    finally:
        if handle in _handles:
            _handles.remove(handle)
            os.close(handle)


def _is_taken(handle: int, is_exclusive: bool) -> bool:
    try:
        _lock(handle, is_exclusive)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def writing(path: Path) -> Iterator[None]:
    lock, deadline = beside(path, "lock"), time.monotonic() + _PATIENCE
    while True:
        with opened(lock, os.O_RDWR | os.O_CREAT) as handle:
            if _is_taken(handle, is_exclusive=True):
                if not os.fstat(handle).st_nlink:  # the last writer has just removed it
                    continue
                try:
                    yield
                finally:
                    if handle in _handles and os.fstat(handle).st_nlink:  # not in a forked child, nor another's
                        with suppress(OSError):
                            lock.unlink()
                return
            has_only_readers = _is_taken(handle, is_exclusive=False)
        if time.monotonic() > deadline + (30 if has_only_readers else 0):
            raise CheckpointError("another search is writing to it. Wait for that one, or give another path")
        time.sleep(0.005)


def is_live(path: Path) -> bool:
    """Whether a writer holds the file now."""
    try:
        with opened(beside(path, "lock")) as handle:
            return not _is_taken(handle, is_exclusive=False)
    except OSError:
        return False


@contextmanager
def doubled(database: int, index: int) -> Iterator[None]:
    """On Linux, repeat the locks that tell other connections that the write-ahead log is in use.

    Without them, one would take it for abandoned and reset it. The ranges are those of SQLite's os_unix.c.
    """
    if sys.platform != "linux":
        yield
        return

    def set_locks(kind: int) -> None:
        for handle, start, length in ((database, 2**30 + 2, 510), (index, 128, 1)):
            with suppress(OSError):  # not every file system has such locks
                fcntl.fcntl(handle, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, 0))

    set_locks(fcntl.F_RDLCK)
    try:
        yield
    finally:
        set_locks(fcntl.F_UNLCK)
