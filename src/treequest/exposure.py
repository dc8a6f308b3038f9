"""Noticing that a child process has ended which Ctrl-C could reach, so that a score which rests on it may be false."""

import os
import signal
import subprocess
import sys
import threading

if sys.platform != "win32":
    import resource

# Slurm and systemd send SIGTERM to every process. SIGINT reaches one in the instant before it has its own session.
_ENDED_BY_A_STOP = (-signal.SIGTERM, 128 + signal.SIGTERM, -signal.SIGINT)

_shielded_faults = 0
_counting = threading.Lock()


def _start_afresh() -> None:
    global _counting
    _counting = threading.Lock()  # another thread may have held it at the fork


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)


def wait_for_shielded(process: subprocess.Popen[bytes]) -> int:
    """Wait for a child in a session of its own, and leave it out of `exposed_children`."""
    global _shielded_faults
    if sys.platform == "win32":
        return process.wait()
    # Reaping adds its faults to the system's count, so that and our own adding are one step where that is possible.
    if can_peek := hasattr(os, "waitid"):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    ending = None if can_peek else os.wait4(process.pid, 0)
    with _counting:
        _, status, usage = ending or os.wait4(process.pid, 0)
        process.returncode = code = os.waitstatus_to_exitcode(status)
        _shielded_faults += -1 if code in _ENDED_BY_A_STOP else usage.ru_minflt  # one that never began has none
    return code


def exposed_children() -> int:
    """A number that changes whenever a child that Ctrl-C can reach has ended: the page faults of all such children."""
    if sys.platform == "win32":
        return 0
    with _counting:
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - _shielded_faults
