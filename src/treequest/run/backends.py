"""Where jobs run. This file has the backend for our own process; `executors.py` has the other."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeAlias

from treequest.common.call import Call, RunLink, watch_process_starts
from treequest.run.jobs import Job, Report, perform
from treequest.run.threads import shared_loop

Deliver: TypeAlias = Callable[[Report], None]
Place: TypeAlias = Callable[[Callable[[], None]], None]  # runs a function on some thread


class Handle(Protocol):
    """A job that was handed to a backend."""

    @property
    def charges(self) -> Mapping[str, float]: ...

    @property
    def bounds(self) -> Mapping[str, float]: ...

    @property
    def receipts(self) -> list[str]: ...

    def stop(self) -> None: ...


class Backend(Protocol):
    def start(self, job: Job, deliver: Deliver) -> Handle:
        """`deliver` gets its report, from any thread."""

    def seconds_waited(self, handle: Handle) -> float | None:
        """How long a job stood in a queue; None if it still does."""
        return 0.0

    def revoke(self, handle: Handle) -> bool:
        """Take back a job that has not begun, and say whether that worked."""
        return False

    def close(self) -> None:
        """Cancel what can be cancelled, and wait for nothing."""


class LocalBackend(Backend):
    """Plain functions run at `place`, which `is_inline` if it is the caller's own thread.

    Async ones run on `loop`, which must be the pool's, or else on the loop that the process shares.
    """

    def __init__(
        self, link: RunLink, place: Place, *, is_inline: bool, loop: asyncio.AbstractEventLoop | None = None
    ) -> None:
        watch_process_starts()
        self._link = link
        self._place = place
        self._is_inline = is_inline
        self._loop = loop
        self._tasks: set[asyncio.Task[Report]] = set()
        self._is_closed = False

    def start(self, job: Job, deliver: Deliver) -> Call:
        call = Call(self._link, job.parent, minimize=job.minimize)
        if job.is_async:
            self._run(job, call, deliver, is_on_loop=self._loop is not None)
        else:
            self._place(partial(self._run, job, call, deliver))
        return call

    def close(self) -> None:
        self._is_closed = True
        for task in self._tasks.copy():
            task.get_loop().call_soon_threadsafe(task.cancel)

    def _run(self, job: Job, call: Call, deliver: Deliver, is_on_loop: bool = False) -> None:
        report = perform(job, call)
        if isinstance(report, Report):
            report.is_inline = self._is_inline
            deliver(report)
        elif is_on_loop:
            self._create_task(report, deliver)
        else:
            with suppress(RuntimeError):  # a call that timed out may outlive the caller's loop
                loop = self._loop or shared_loop()
                loop.call_soon_threadsafe(self._create_task, report, deliver, context=contextvars.copy_context())

    def _create_task(self, rest: Coroutine[Any, Any, Report], deliver: Deliver) -> None:
        def done(task: asyncio.Task[Report]) -> None:
            self._tasks.discard(task)
            deliver(Report(error=asyncio.CancelledError(), is_cost_unknown=True) if task.cancelled() else task.result())

        task = asyncio.create_task(rest)
        self._tasks.add(task)
        task.add_done_callback(done)
        if self._is_closed:
            task.cancel()
