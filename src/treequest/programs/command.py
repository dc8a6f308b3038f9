"""Running a program for an evaluator, so that it and its children end on time."""

import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from treequest.common import checks
from treequest.common.call import current_call, starting_shielded
from treequest.programs import processes
from treequest.programs.sandbox import Sandbox, is_too_wide
from treequest.programs.secrets import environment_without_keys

KEPT_BYTES = 500_000  # of each end of each stream
_POLL_SECONDS = 0.05
# Slurm and systemd send SIGTERM to every process. SIGINT reaches one in the instant before it has its own session.
_ENDED_BY_A_STOP = (-signal.SIGTERM, 128 + signal.SIGTERM, -signal.SIGINT)


@dataclass(frozen=True)
class CommandResult:
    """How a program ended. `seconds` is its time on the clock; `truncated`, whether output was left out."""

    returncode: int
    stdout: str
    stderr: str
    timed_out: bool
    seconds: float
    truncated: bool


def run_command(
    command: str | Sequence[str | os.PathLike[str]],
    *,
    timeout: float,
    cwd: str | os.PathLike[str] | None = None,
    input: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    sandbox: bool = False,
) -> CommandResult:
    """Run a list of arguments, or a text in the shell, for at most `timeout` seconds.

    The program's children end with it. Ctrl-C at the terminal does not reach it, so its result stays true. Long output
    keeps its head and tail. In a call that is told to stop, the program is ended and `CallStopped` is raised.

    In the `sandbox` it has no network and none of the environment's keys. It sees only the system, the toolchains
    and `cwd`, and can change only `cwd` and a private /tmp.
    """
    timeout = checks.number(timeout, "timeout", positive=True)
    call = current_call()
    if call is not None:
        call.raise_if_stopping()
    if sandbox:
        return _run_in_sandbox(command, timeout, cwd, input, env)
    mark = uuid.uuid4().hex
    process_tree = processes.ProcessTree(mark)
    started = time.perf_counter()
    has_exited, timed_out = threading.Event(), threading.Event()

    def watch() -> None:
        while not has_exited.wait(min(_POLL_SECONDS, started + timeout - time.perf_counter())):
            if time.perf_counter() >= started + timeout:
                timed_out.set()
            if timed_out.is_set() or (call is not None and call.stopping):
                process_tree.kill()
                return

    with ExitStack() as stack:
        stack.callback(starting_shielded.reset, starting_shielded.set(True))
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env={**(os.environ if env is None else env), processes.MARK: mark},
            stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        stack.enter_context(process_tree.led_by(process))
        stack.callback(has_exited.set)
        if call is not None:
            stack.enter_context(call.on_stop(process_tree.kill))
        assert process.stdout is not None and process.stderr is not None
        stdout, stderr = _Capture(process.stdout), _Capture(process.stderr)
        if process.stdin is not None and input is not None:
            threading.Thread(target=_feed, args=(process.stdin, input), daemon=True).start()
        threading.Thread(target=watch, daemon=True).start()
        returncode = process.wait()
        seconds = time.perf_counter() - started
    if call is not None and returncode in _ENDED_BY_A_STOP:
        call.is_exposed = True
    if call is not None and (sys.platform == "win32" or returncode == -signal.SIGKILL):
        call.raise_if_stopping()
    output, errors = stdout.text(), stderr.text()
    return CommandResult(
        returncode=returncode,
        stdout=output,
        stderr=errors,
        timed_out=timed_out.is_set(),
        seconds=seconds,
        truncated=bool(stdout.dropped or stderr.dropped),
    )


def _run_in_sandbox(
    command: str | Sequence[str | os.PathLike[str]],
    timeout: float,
    cwd: str | os.PathLike[str] | None,
    input: str | bytes | None,
    env: Mapping[str, str] | None,
) -> CommandResult:
    """Only the program decides what is shown, as the rest of a command may be a model's text."""
    arguments = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    folder = Path("/tmp") if cwd is None else Path(cwd).resolve(strict=True)
    if cwd is not None and is_too_wide(folder):
        raise ValueError(f"A sandbox in {folder} could change all that is there. Give it a folder of its own.")
    sandbox = Sandbox(arguments[:1], ())
    inside = sandbox.command([] if cwd is None else ["--bind", folder, folder], folder, arguments)
    result = run_command(inside, timeout=timeout, input=input, env=environment_without_keys() if env is None else env)
    if result.stderr.startswith("bwrap:"):
        sandbox.require()  # or every answer would seem to fail
    return result


def _feed(pipe: IO[bytes], content: str | bytes) -> None:
    data = memoryview(content.encode("utf-8", "replace") if isinstance(content, str) else content)
    with suppress(OSError), pipe:  # a program need not read its input
        while data:
            data = data[pipe.write(data) :]


class _Capture:
    """The head and tail of a stream, read on a thread so that a full pipe never holds the program up."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._kept = bytearray()
        self.dropped = 0
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(65536):
                self._kept += chunk
                if (excess := len(self._kept) - 2 * KEPT_BYTES) > 0:
                    del self._kept[KEPT_BYTES : KEPT_BYTES + excess]
                    self.dropped += excess

    def text(self) -> str:
        self._reader.join(5)  # a child that escaped may hold the pipe open
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self._kept[:KEPT_BYTES] + gap + self._kept[KEPT_BYTES:]).decode("utf-8", "replace")
