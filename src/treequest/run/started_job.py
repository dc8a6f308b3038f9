"""A job from its start until its report: the bridge from wherever it runs back to the pool's loop."""

import asyncio
import math
import threading
from contextlib import suppress

from treequest.run.backends import Backend
from treequest.run.jobs import Job, Report


class StartedJob:
    """`signals` is the count of Ctrl-C and SIGTERM when it began."""

    __slots__ = ("_loop", "_news", "_thread", "ended", "handle", "is_abandoned", "job", "report", "signals", "started")

    def __init__(self, job: Job, backend: Backend, loop: asyncio.AbstractEventLoop, signals: int) -> None:
        self.job, self.signals = job, signals
        self.report: Report | None = None
        self.is_abandoned = False
        self.started = self.ended = loop.time()
        self._loop, self._thread = loop, threading.get_ident()
        self._news: asyncio.Future[None] | None = None
        self.handle = backend.start(job, self._deliver)

    def news(self, until: float = math.inf) -> asyncio.Future[None]:
        """Done at its report, at `wake`, or at that time. Ask only while it has no report."""
        self._news = news = self._loop.create_future()
        if until < math.inf:
            timer = self._loop.call_at(until, self.wake)
            news.add_done_callback(lambda _: timer.cancel())
        return news

    def wake(self) -> None:
        if self._news is not None and not self._news.done():
            self._news.set_result(None)

    def _deliver(self, report: Report) -> None:
        self.ended, self.report = self._loop.time(), report
        if threading.get_ident() == self._thread:
            self.wake()
        else:
            with suppress(RuntimeError):  # a call that timed out may outlive the loop
                self._loop.call_soon_threadsafe(self.wake)
