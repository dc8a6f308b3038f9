"""Running jobs on the user's executor, whose workers may be other processes or machines.

A worker cannot be asked whether it has begun a job, nor be told to stop. So the run keeps a temporary folder, in which
making a subfolder is a claim that only one side can win. Workers on other machines do not see it, and do without.
"""

import hashlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import format_exception
from typing import Any, TypeVar

from treequest.common.call import Call, RunLink, watch_process_starts
from treequest.common.wording import error_text
from treequest.run.backends import Backend, Deliver, Handle
from treequest.run.failures import classify
from treequest.run.jobs import Job, Report, perform
from treequest.run.threads import run_on_shared_loop
from treequest.state.trials import new_trial_id
from treequest.types import FailedCall, Refused, Unavailable

T = TypeVar("T")

SHIELD_SECONDS = 2.0  # the longest that one worker waits for the others to be shielded

_elsewhere = RunLink()  # for the claims of a worker that cannot see the folder


class _SharedFolder(RunLink):
    def __init__(self, path: Path, patience: float | None) -> None:
        super().__init__(patience=patience)
        self.path = path
        self.home = os.getpid()
        self.is_visible = True

    def take(self, name: str) -> bool:
        try:
            (self.path / name).mkdir()
        except FileExistsError:
            return False
        except OSError:
            self.is_visible = False
        return True

    def claim(self, receipt: str) -> bool:
        return self.take(_file_name(receipt)) and (self.is_visible or _elsewhere.claim(self.run_id + receipt))

    def is_claimed(self, receipt: str) -> bool:
        return (self.path / _file_name(receipt)).exists() or _elsewhere.is_claimed(self.run_id + receipt)

    def has_ended(self) -> bool:
        return self.is_visible and ((self.path / "ended").exists() or not self.path.exists())


class _WorkersCall(Call):
    """The runner cannot reach it, and so stops it by a mark in the folder."""

    def __init__(self, job: Job, folder: _SharedFolder, name: str, timeout: float) -> None:
        super().__init__(folder, job.parent, time.time() + timeout, job.minimize)
        self._folder, self._mark = folder, folder.path / f"{name}-stopped"

    @property
    def stopping(self) -> bool:
        return super().stopping or self._mark.exists() or self._folder.has_ended()


def _file_name(receipt: str) -> str:
    return hashlib.sha256(receipt.encode()).hexdigest()


@dataclass(eq=False)
class _Submitted:
    """What a worker's call spends is known only when it reports."""

    folder: _SharedFolder
    name: str = field(default_factory=new_trial_id)
    time: float = field(default_factory=time.time)
    future: Future[Any] = field(default_factory=Future)
    is_revoked: bool = False
    has_reported: bool = False  # and so its claim may be gone from the folder
    charges: dict[str, float] = field(default_factory=dict)
    bounds: dict[str, float] = field(default_factory=dict)
    receipts: list[str] = field(default_factory=list)

    def stop(self) -> None:
        self.folder.take(f"{self.name}-stopped")


class ExecutorBackend(Backend):
    def __init__(self, receipts: Iterable[str], executor: Executor, timeout: float, patience: float | None) -> None:
        self._executor = executor
        self._timeout = timeout
        # Removed with this object, which each unfinished job keeps alive.
        self._temporary = TemporaryDirectory(prefix="treequest-", ignore_cleanup_errors=True)
        self._folder = _SharedFolder(Path(self._temporary.name), patience)
        self._pending: set[_Submitted] = set()
        self._is_local = isinstance(executor, ProcessPoolExecutor | ThreadPoolExecutor)
        self._dask = getattr(executor, "_client", None) if type(executor).__module__.startswith("distributed") else None
        for receipt in receipts:
            self._folder.claim(receipt)
        with suppress(RuntimeError, OSError):  # an executor that does not work fails the first job, with the remedy
            self._shield_workers()

    def start(self, job: Job, deliver: Deliver) -> _Submitted:
        handle = _Submitted(self._folder)

        def done(future: Future[Report]) -> None:
            self._pending.discard(handle)
            error = CancelledError("the call was cancelled") if future.cancelled() else future.exception()
            if handle.is_revoked:
                return
            if error is not None:
                deliver(Report(error=error, is_cost_unknown=True, has_run=not self._take_back(handle)))
                return
            if not isinstance(future.result().error, _NotRepeated):  # else its claim was not the worker's
                handle.has_reported = True
                with suppress(OSError):
                    (self._folder.path / handle.name).rmdir()
            deliver(future.result())

        sent = job._replace(parent=partial(_itself, job.parent()))
        try:
            handle.future = self._executor.submit(_work, sent, self._folder, handle.name, self._timeout)
        except Exception as error:
            deliver(Report(error=error, has_run=False))
        else:
            self._pending.add(handle)
            handle.future.add_done_callback(done)
        return handle

    def seconds_waited(self, handle: Handle) -> float | None:
        assert isinstance(handle, _Submitted)
        try:
            return max(0.0, (self._folder.path / handle.name).stat().st_mtime - handle.time)
        except FileNotFoundError:
            return 0.0 if handle.future.done() or self._has_begun_elsewhere(handle) else None

    def revoke(self, handle: Handle) -> bool:
        assert isinstance(handle, _Submitted)
        handle.is_revoked = not handle.future.done() and self._take_back(handle)
        return handle.is_revoked

    def close(self) -> None:
        self._folder.take("ended")
        if self._dask is not None:
            for handle in self._pending.copy():
                handle.future.cancel()

    def _take_back(self, handle: _Submitted) -> bool:
        return self._folder.take(handle.name) and not (handle.has_reported or self._has_begun_elsewhere(handle))

    def _has_begun_elsewhere(self, handle: _Submitted) -> bool:
        """Where nothing can tell, a job is taken to have begun, and so to cost money."""
        if self._dask is None:
            return not self._is_local
        if handle.future.done():  # this may be the client's own thread, which must not wait for itself
            return True
        return bool(sys.modules["distributed"].Event(f"treequest-{handle.name}", client=self._dask).is_set())

    def _shield_workers(self) -> None:
        """A terminal sends Ctrl-C to the workers too, and even an idle one that dies takes its pool with it."""
        if self._dask is not None:
            self._dask.run(_shield, self._folder, on_error="ignore")
        elif isinstance(self._executor, ProcessPoolExecutor):
            count: int = vars(self._executor)["_max_workers"]
            shields = [self._executor.submit(_shield_with_others, self._folder, count) for _ in range(count)]
            wait(shields, SHIELD_SECONDS)


class _NotRepeated(RuntimeError):
    pass


def _itself(value: T) -> T:
    return value


def _work(job: Job, folder: _SharedFolder, name: str, timeout: float) -> Report:
    """`name` also makes each job distinct: Dask would run equal ones only once."""
    _shield(folder)
    watch_process_starts()
    if not folder.take(name) or _is_repeated_by_dask(name):
        # Not raised: Dask's executor never resolves a future whose lost result fails when it is made again.
        error = _NotRepeated("its worker died; the call is not repeated, as the budget would not count that")
        return Report(error=error, is_cost_unknown=True)
    if folder.has_ended():
        return Report(error=CancelledError("the search had ended"), has_run=False)
    report = perform(job, _WorkersCall(job, folder, name, timeout))
    if not isinstance(report, Report):
        report = run_on_shared_loop(report)
    if report.error is not None and os.getpid() != folder.home:
        report.error = _portable(report.error, job.route.is_evaluation)
    return report


def _portable(error: BaseException, is_evaluation: bool) -> BaseException:
    """The error as the runner needs it. One that does not unpickle, like openai's, would break a process pool."""
    kind_of = partial(classify, is_evaluation=is_evaluation, has_paid=False, has_answered=False)
    failure, message = kind_of(error), error_text(error)
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = FailedCall(message, error.cost) if isinstance(error, FailedCall) else RuntimeError(message)
    copy.add_note("In the worker:\n" + "".join(format_exception(error)))
    if kind_of(copy).kind == failure.kind:
        return copy
    # Its kind lay in its cause, or in an attribute that is now lost.
    if failure.is_free:
        unavailable = Unavailable(failure.retry_after, message=message, is_unreachable=failure.is_unreachable)
        return Refused(message) if failure.kind == "refused" else unavailable
    vars(copy)["status_code"] = 401 if failure.kind == "refused" else 429
    return copy


def _is_repeated_by_dask(name: str) -> bool:
    """Dask runs a dead worker's tasks again, so each job leaves a mark on its scheduler before it is paid for."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    started = distributed.Event(f"treequest-{name}")
    if started.is_set():
        return True
    started.set()
    return False


def _let_one_pass(previous: Any, *_: object) -> None:
    """A worker's handler of Ctrl-C. It ignores whether the run has ended: an idle worker may run it much later."""
    signal.signal(signal.SIGINT, previous)


_shielded_runs: set[str] = set()


def _shield(folder: _SharedFolder) -> None:
    is_worker = os.getpid() != folder.home and multiprocessing.parent_process() is not None
    if is_worker and threading.current_thread() is threading.main_thread() and folder.run_id not in _shielded_runs:
        _shielded_runs.add(folder.run_id)
        previous = signal.getsignal(signal.SIGINT)
        if callable(previous) and getattr(previous, "func", None) is not _let_one_pass:
            signal.signal(signal.SIGINT, partial(_let_one_pass, previous))


def _shield_with_others(folder: _SharedFolder, count: int) -> None:
    """Holds its worker until the others have theirs, so that no worker takes two of these."""
    _shield(folder)
    folder.take(f"shielded-{os.getpid()}")
    deadline = time.monotonic() + SHIELD_SECONDS
    while len(list(folder.path.glob("shielded-*"))) < count and time.monotonic() < deadline:
        time.sleep(0.002)
