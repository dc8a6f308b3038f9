"""The call that a generator or an evaluator is in: what it spends, whether it should stop, and its parent."""

import math
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from threading import Lock, current_thread, main_thread
from typing import Any

from treequest.common import checks

COST_UNITS = ("money", "tokens")
UNKNOWN_RECEIPTS = "*"  # the receipt of a trial from a format 1 checkpoint, which kept none
_POLL_SECONDS = 0.05

_charging = Lock()  # a generator may spend from several threads


class CallStopped(TimeoutError):
    """Raised in a call that was told to stop. Whatever score the call then gives is not used."""


@dataclass(frozen=True)
class Attempt:
    """Something that was tried from a parent. One that failed has no score, and its error as feedback."""

    score: float | None
    feedback: str | None
    borrow: Callable[[], Any]

    @cached_property
    def state(self) -> Any:
        return self.borrow()


@dataclass(frozen=True)
class Parent:
    """What is known of the answer that a call refines. A fresh attempt's has a score only if there is a start."""

    score: float | None = None
    feedback: str | None = None
    tried: Sequence[Attempt] = ()


class RunLink:
    """What the calls of one run share. This one serves calls in the run's own process."""

    def __init__(self, claimed: Iterable[str] = (), patience: float | None = None) -> None:
        self.patience = patience
        self.run_id = uuid.uuid4().hex
        self._owners: dict[str, object] = dict.fromkeys(claimed)

    def claim(self, receipt: str) -> bool:
        owner = object()
        return self._owners.setdefault(receipt, owner) is owner

    def is_claimed(self, receipt: str) -> bool:
        return receipt in self._owners


class Call:
    """One call of a generator or of an evaluator."""

    def __init__(
        self, link: RunLink, parent: Callable[[], Parent] = Parent, deadline: float = math.inf, minimize: bool = False
    ) -> None:
        self.minimize = minimize
        self.deadline = deadline  # in seconds since the epoch, so that it means the same in a worker
        self.charges: dict[str, float] = {}  # by unit
        self.bounds: dict[str, float] = {}  # the most that it may have cost when its present request ends
        self.receipts: list[str] = []
        self.was_cut_short = False
        self.is_exposed = False  # it relies on a process that Ctrl-C can reach
        self._link = link
        self._find_parent = parent
        self._is_stopped = False
        self._on_stop: list[Callable[[], object]] = []

    @cached_property
    def parent(self) -> Parent:
        """The parent's `score` and `feedback`, and in `tried` its latest children, oldest first."""
        return self._find_parent()

    @property
    def run_id(self) -> str:
        return self._link.run_id

    @property
    def patience(self) -> float | None:
        """The seconds to wait for an unavailable server, if the user gave them."""
        return self._link.patience

    @property
    def has_paid(self) -> bool:
        return bool(self.charges)

    @property
    def stopping(self) -> bool:
        """True after a timeout, a deadline or a second Ctrl-C: nobody waits for this call any more."""
        return self._is_stopped or time.time() >= self.deadline

    def charge(self, cost: float, unit: str = "money") -> None:
        """Count what was just spent. It counts even if the call then fails."""
        cost, unit = _checked(cost, unit)
        with _charging:
            self.charges[unit] = self.charges.get(unit, 0.0) + cost

    def expect(self, cost: float, unit: str = "money") -> None:
        """Say the most that the next request may cost, in case it never reports."""
        cost, unit = _checked(cost, unit)
        self.bounds[unit] = self.charges.get(unit, 0.0) + cost

    def claim(self, receipt: str) -> bool:
        """Take a recorded reply for this trial. False if another trial has it."""
        is_ours = self._link.claim(receipt)
        if is_ours:
            self.receipts.append(receipt)
        return is_ours

    def is_claimed(self, receipt: str) -> bool:
        return self._link.is_claimed(receipt)

    def sleep(self, seconds: float) -> None:
        """Wait, but no longer than until `stopping`."""
        end = time.monotonic() + seconds
        while not self.stopping and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))

    def raise_if_stopping(self) -> None:
        if self.stopping:
            self.was_cut_short = True
            raise CallStopped("the call was told to stop")

    @contextmanager
    def on_stop(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have `stop` call this, from the runner's thread. A call in another process must poll `stopping`."""
        self._on_stop.append(callback)
        try:
            yield
        finally:
            self._on_stop.remove(callback)

    def stop(self) -> None:
        self._is_stopped = True
        in_flight.pop(self, None)  # it may never report, and it holds its search's state
        for callback in self._on_stop.copy():
            callback()


def _checked(cost: float, unit: str) -> tuple[float, str]:
    return checks.number(cost, "cost", 0.0), checks.one_of(unit, "unit", COST_UNITS)


current: ContextVar[Call | None] = ContextVar("treequest call", default=None)
in_flight: dict[Call, None] = {}  # the searches' calls in this process, oldest first


def current_call() -> Call | None:
    """The call that this generator or evaluator is in; None anywhere else."""
    return current.get()


def current_parent() -> Parent:
    """What is known of the current call's parent; outside a call, nothing."""
    call = current.get()
    return call.parent if call else Parent()


starting_shielded: ContextVar[bool] = ContextVar("treequest shield", default=False)
_PROCESS_STARTS = {"subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"}


@cache
def watch_process_starts() -> None:
    """From now on, a call that starts a process by any means but `run_command` is exposed to Ctrl-C."""

    def audit(event: str, _: object) -> None:
        if event in _PROCESS_STARTS and not starting_shielded.get():
            call = current.get()
            for one in [call] if call else in_flight.copy() if current_thread() is not main_thread() else ():
                one.is_exposed = True

    sys.addaudithook(audit)


def paying_call() -> Call | None:
    """The call to charge for a request.

    A thread that a generator starts has no current call, yet what it spends must count in the limit. So while the
    process runs one search, a thread other than the main one charges that search's oldest call.
    """
    call = current.get()
    if call is None and current_thread() is not main_thread():
        calls = [one for one in in_flight.copy() if not one.stopping]
        return calls[0] if len({one.run_id for one in calls}) == 1 else None
    return call
