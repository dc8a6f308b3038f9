"""The event loop of a plain `search`. It stands still whenever the caller's own thread has to run something."""

import asyncio
import selectors
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from treequest.run.threads import Threads


class _WaitingSelector(selectors.DefaultSelector):
    """This loop has no input to poll for. It needs the system only to sleep until a timer or another thread calls."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return [] if timeout == 0 else super().select(timeout)


class PrivateLoop:
    """It is not the loop of users' async functions, one of which might block it and so stall every timeout.

    A user's plain function finds no loop running, and may start its own. Where the caller's thread has one already,
    as in a notebook, this loop turns on a second thread while the caller's waits.
    """

    def __init__(self) -> None:
        self.loop = asyncio.SelectorEventLoop(_WaitingSelector())
        self.is_in_user_code = False
        self._pending: deque[Callable[[], None]] = deque()
        self._second_thread = Threads()

    def in_callers_thread(self, job: Callable[[], None]) -> None:
        self._pending.append(job)
        self.loop.stop()

    def run_until_complete(self, coroutine: Coroutine[Any, Any, None], abort: Callable[[BaseException], None]) -> None:
        """`abort` hears of an exception from outside, as from a signal's handler, and must bring it to a quick end."""
        task = self.loop.create_task(coroutine)
        task.add_done_callback(lambda _: self.loop.stop())
        turn = self._turn_on_second_thread if _has_running_loop() else self.loop.run_forever
        while not task.done():
            try:
                turn()
                self.is_in_user_code = True
                while self._pending:
                    self._pending.popleft()()
            except BaseException as error:
                self.loop.call_soon_threadsafe(abort, error)
            finally:
                self.is_in_user_code = False
        task.result()

    def close(self) -> None:
        self._second_thread.shutdown()
        self.loop.close()

    def _turn_on_second_thread(self) -> None:
        turning = self._second_thread.submit(self.loop.run_forever)
        try:
            turning.result()
        except BaseException:
            self.loop.call_soon_threadsafe(self.loop.stop)
            turning.exception()
            raise


def _has_running_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
