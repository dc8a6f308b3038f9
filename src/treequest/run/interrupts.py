"""Ctrl-C and SIGTERM as messages to the running searches, so that neither lands between a result and its saving."""

import atexit
import faulthandler
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any
from weakref import WeakSet

from treequest.common.call import in_flight

logger = logging.getLogger("treequest")

LONGEST_WAIT = 0.2  # a signal does not end every wait, and none but the main thread's
# A pool of threads takes up its next search the moment that one ends, and the same Ctrl-C is meant for that too.
ECHO_SECONDS = 1.0


class Listener:
    """`on_signal` gets the count so far. For a search on the main thread it runs in the signal handler."""

    def __init__(self, on_signal: Callable[[int], None]) -> None:
        self.is_on_main_thread = threading.current_thread() is threading.main_thread()
        self.on_signal = on_signal
        self.signals = 0

    @property
    def count(self) -> int:
        if not self.is_on_main_thread:
            _hooks.poll()
        return self.signals


class _Hooks:
    """Only the main thread may set a handler. With no search there, `faulthandler` writes to a pipe at each signal."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.lock = threading.RLock()
        self.is_terminated = False
        self._replaced: dict[int, Any] = {}  # the handlers to put back
        self._pipes: dict[int, tuple[int, int]] = {}
        self._piped: dict[int, Any] = {}  # the handler that `faulthandler` found, and would put back

    def update(self) -> None:
        """Hook what the present listeners need. A handler that the program has set meanwhile stays."""
        for number, found in list(self._piped.items()):
            if signal.getsignal(number) == found:
                faulthandler.unregister(number)
                del self._piped[number]
        if any(listener.is_on_main_thread for listener in self.listeners):
            for number in () if self._replaced else _signals_to_hook():
                self._replaced[number] = signal.signal(number, self._handle)
            is_ignoring = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
            if not self._replaced and is_ignoring and callable(signal.getsignal(signal.SIGTERM)):
                self._replaced[signal.SIGTERM] = signal.signal(signal.SIGTERM, self._pass_on)
            return
        while self._replaced:
            number, handler = self._replaced.popitem()
            if signal.getsignal(number) in (self._handle, self._pass_on):
                signal.signal(number, handler)
        for number in _signals_to_hook() if self.listeners and sys.platform != "win32" else ():
            if number not in self._pipes:
                self._pipes[number] = os.pipe()
                for end in self._pipes[number]:
                    os.set_blocking(end, False)
            self._piped.setdefault(number, signal.getsignal(number))
            faulthandler.register(number, self._pipes[number][1], all_threads=False, chain=number == signal.SIGINT)

    def poll(self) -> None:
        with self.lock:
            for number, (reader, _) in self._pipes.items():
                with suppress(BlockingIOError):
                    os.read(reader, 1)
                    sleep(0.01)  # one signal is several writes
                    os.read(reader, 1 << 16)
                    self.is_terminated |= number == signal.SIGTERM and bool(self.listeners)
                    self._handle(number)

    def forget(self) -> None:
        """In a forked child, which runs none of its parent's searches."""
        self.listeners, self.lock, self.is_terminated = [], threading.RLock(), False
        self.update()
        self._pipes = {}

    def _pass_on(self, number: int, frame: object) -> None:
        """The program's own handler of SIGTERM may raise SIGINT, which a job in the background would ignore."""
        signal.signal(signal.SIGINT, self._handle)
        try:
            self._replaced[number](number, frame)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    def _handle(self, *_: object) -> None:
        if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].active_children():
            for call in in_flight.copy():  # any of them may rely on a pool that was there before it
                call.is_exposed = True
        listeners = self.listeners.copy()
        for listener in listeners:
            listener.signals += 1
        for listener in listeners:
            if listener.is_on_main_thread == (threading.current_thread() is threading.main_thread()):
                listener.on_signal(listener.signals)


def _signals_to_hook() -> list[int]:
    """A program that ignores Ctrl-C goes on doing so, and one that handles SIGTERM does too."""
    is_wanted = {
        signal.SIGINT: callable(signal.getsignal(signal.SIGINT)),
        signal.SIGTERM: signal.getsignal(signal.SIGTERM) == signal.SIG_DFL,
    }
    return [number for number in is_wanted if is_wanted[number]]


_hooks = _Hooks()
_this_thread = threading.local()
_searching_threads: WeakSet[threading.Thread] = WeakSet()


@atexit.register
def _wait_for_searching_threads() -> None:
    """Before Python 3.13, a thread whose `join` was interrupted counts as finished, and is not waited for."""
    while any(thread in _searching_threads for thread in {*threading.enumerate()} - {threading.current_thread()}):
        sleep(0.01)


@contextmanager
def listening(on_signal: Callable[[int], None]) -> Iterator[Listener]:
    listener = Listener(on_signal)
    if not threading.current_thread().daemon:
        _searching_threads.add(threading.current_thread())
    if not listener.is_on_main_thread and monotonic() < getattr(_this_thread, "echo_until", 0.0):
        listener.signals = 1
    with _hooks.lock:
        _hooks.poll()
        _hooks.listeners.append(listener)
        _hooks.update()
    try:
        yield listener
    finally:
        if listener.count:
            _this_thread.echo_until = monotonic() + ECHO_SECONDS
        with _hooks.lock, suppress(ValueError):  # in a forked child it is gone already
            _hooks.listeners.remove(listener)
            _hooks.update()
            if _hooks.is_terminated and not _hooks.listeners:
                # The main thread has not heard of it yet.
                _hooks.is_terminated = False
                os.kill(os.getpid(), signal.SIGINT if callable(signal.getsignal(signal.SIGINT)) else signal.SIGTERM)


def announce(count: int, calls: int) -> None:
    if count == 1 and calls:
        # The signal may have come in the middle of a write to the same stream.
        with suppress(RuntimeError):
            logger.warning("Collecting the %d calls in flight; Ctrl-C again stops at once.", calls)


if sys.platform != "win32":
    # Held back across a fork, or a child that is terminated at once would take the signal with our handler.

    def _block() -> None:
        _this_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})

    def _unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _this_thread.mask)

    os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_hooks.forget)
    os.register_at_fork(after_in_child=_unblock)
