"""Ctrl-C as a message to the running searches, so that it never lands between a result and its saving."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_listeners: list[Callable[[], None]] = []
_previous_handler: Any = None


@contextmanager
def listening(listener: Callable[[], None]) -> Iterator[None]:
    """Searches on one event loop may begin and end in any order, so they share one handler."""
    global _previous_handler
    # Only the main thread gets signals, and a program that ignores this one goes on doing so.
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    if not _listeners:
        _previous_handler = signal.signal(signal.SIGINT, _tell_listeners)
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
        if not _listeners:
            signal.signal(signal.SIGINT, _previous_handler)


def _tell_listeners(*_: object) -> None:
    for listener in _listeners:
        listener()
