"""The threads that calls run on, and the event loop that async calls share."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Threads(Executor):
    """A thread for each job that is under way, in its submitter's context.

    Unlike a ThreadPoolExecutor's, these cannot keep the interpreter alive, so a hung call does not hang the program.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle: list[None] = []
        self._threads: list[threading.Thread] = []

    def submit(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> Future[T]:
        future: Future[T] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments, **keywords))
                except BaseException as error:
                    future.set_exception(error)

        self.start(job)
        return future

    def start(self, job: Callable[[], None]) -> None:
        """Run a job that raises nothing."""
        try:
            self._idle.pop()
        except IndexError:
            thread = threading.Thread(target=self._work, name="treequest", daemon=True)
            thread.start()
            self._threads.append(thread)
        self._jobs.put(partial(contextvars.copy_context().run, job))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        threads, self._threads = self._threads, []
        for _ in threads:
            self._jobs.put(None)
        for thread in threads if wait else ():
            thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # an idle thread should not hold a state
            self._idle.append(None)


_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}  # by process, as a forked child lacks the loop's thread
_starting = threading.Lock()


def shared_loop(purpose: str = "calls") -> asyncio.AbstractEventLoop:
    """One loop for the life of the process, because an HTTP client belongs to the loop that first used it."""
    with _starting:
        loop = _loops.get((os.getpid(), purpose))
        if loop is None:
            loop = _loops[os.getpid(), purpose] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(loop,), name="treequest loop", daemon=True).start()
        return loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops its loop, and still reports it to whoever waits.
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):
            continue


def run_on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine, which runs in this context."""
    return asyncio.run_coroutine_threadsafe(coroutine, shared_loop()).result()
