"""Ending a program with all that it started."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MARK = "TREEQUEST_COMMAND"  # in the environment of a program, and so of its children


class ProcessTree:
    """A program and its descendants. Make it just before the program starts."""

    def __init__(self, mark: str) -> None:
        self._mark = f"{MARK}={mark}".encode()
        self._earlier = _process_ids()
        self._leader: int | None = None

    @contextmanager
    def led_by(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        """All of them end with this block, or with our own process."""
        self._leader = process.pid
        try:
            with _reaper.watching(process.pid):
                yield
        finally:
            self.kill()
            self._leader = None
            process.wait()

    def kill(self) -> None:
        leader = self._leader
        if leader is None:
            return
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
        # Those that left the group, as under `timeout` or `setsid`, still carry the mark.
        seen = set(self._earlier)
        while marked := [pid for pid in _process_ids() - seen if self._is_marked(pid)]:
            seen.update(marked)
            for pid in marked:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(int(pid), signal.SIGKILL)

    def _is_marked(self, pid: str) -> bool:
        try:
            return self._mark in Path("/proc", pid, "environ").read_bytes()
        except OSError:
            return False


def _process_ids() -> set[str]:
    return set(filter(str.isdigit, os.listdir("/proc"))) if sys.platform == "linux" else set()  # noqa: PTH208


class _Reaper:
    """A shell that is told which process groups are alive, and kills them when our end of its pipe closes."""

    _SCRIPT = 'while read -r line; do alive=$line; done; for group in $alive; do kill -KILL "-$group"; done'

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._pipe: int | None = None

    @contextmanager
    def watching(self, group: int) -> Iterator[None]:
        self._tell(group)
        try:
            yield
        finally:
            self._tell(group)

    def _tell(self, changed: int) -> None:
        if sys.platform == "win32":
            return
        with self._lock:
            if self._pipe is None:
                theirs, self._pipe = os.pipe()
                streams = [(os.POSIX_SPAWN_DUP2, theirs, 0)]
                silent = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
                os.posix_spawn("/bin/sh", ["sh", "-c", self._SCRIPT], {}, file_actions=streams + silent, setpgroup=0)
                os.close(theirs)
            self._groups ^= {changed}
            with suppress(BrokenPipeError):
                os.write(self._pipe, f"{' '.join(map(str, self._groups))}\n".encode())

    def forget(self) -> None:
        """In a forked child, which must not keep its parent's pipe open."""
        if self._pipe is not None:
            os.close(self._pipe)
        self._lock, self._groups, self._pipe = threading.Lock(), set(), None


_reaper = _Reaper()

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reaper.forget)
