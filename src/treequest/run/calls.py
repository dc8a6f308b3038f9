"""Starting a call wherever it must run: this thread, a thread of ours, an event loop or the user's executor."""

import asyncio
import contextvars
import inspect
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from treequest.algos.generators import call_generator


class Outcome(NamedTuple):
    trial_id: str
    value: Any = None
    error: BaseException | None = None


class Caller:
    """Runs calls, and hands each one's `Outcome` to `deliver` from whichever thread it ends in."""

    def __init__(
        self, deliver: Callable[[Outcome], None], executor: Executor | None, loop: asyncio.AbstractEventLoop | None
    ) -> None:
        self._deliver = deliver
        self._executor = executor
        self._loop = loop
        self._own_loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self._futures: set[Future[Any]] = set()
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads = 0

    def start(self, trial_id: str, generate: Callable[..., Any], parent: Any, inline: bool) -> None:
        if self._executor is not None:
            self._watch(trial_id, self._executor.submit(_call_in_worker, generate, parent, trial_id, os.getpid()))
        elif inline or inspect.iscoroutinefunction(generate):
            self._call(trial_id, generate, parent)
        else:
            # Not ThreadPoolExecutor: the interpreter waits for its threads, so one hung call would keep it alive.
            if not self._idle.acquire(blocking=False):
                threading.Thread(target=self._work, name="treequest", daemon=True).start()
                self._threads += 1
            self._jobs.put(partial(contextvars.copy_context().run, self._call, trial_id, generate, parent))

    def close(self) -> None:
        """Cancel what can be cancelled, and wait for nothing."""
        with self._lock:
            self._is_closed = True
        for future in self._futures.copy():
            future.cancel()
        for _ in range(self._threads):
            self._jobs.put(None)
        if self._own_loop is not None:
            self._own_loop.call_soon_threadsafe(self._own_loop.stop)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            self._idle.release()

    def _call(self, trial_id: str, generate: Callable[..., Any], parent: Any) -> None:
        try:
            value = call_generator(generate, parent)
        except BaseException as error:
            self._deliver(Outcome(trial_id, error=error))
            return
        if not inspect.isawaitable(value):
            self._deliver(Outcome(trial_id, value))
            return
        with self._lock:
            if not self._is_closed:
                self._watch(trial_id, asyncio.run_coroutine_threadsafe(_awaited(trial_id, value), self._event_loop()))

    def _event_loop(self) -> asyncio.AbstractEventLoop:
        """The caller's under `asearch`. Otherwise one on a thread of ours, as a notebook's own loop is blocked."""
        if self._loop is None:
            self._loop = self._own_loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(self._loop,), name="treequest", daemon=True).start()
        return self._loop

    def _watch(self, trial_id: str, future: Future[Any]) -> None:
        def done(future: Future[Any]) -> None:
            self._futures.discard(future)
            error = CancelledError("the call was cancelled") if future.cancelled() else future.exception()
            self._deliver(future.result() if error is None else Outcome(trial_id, error=error))

        self._futures.add(future)
        future.add_done_callback(done)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # A Runner, as it closes, lets the cancelled calls clean up.
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()


async def _awaited(trial_id: str, value: Awaitable[Any]) -> Outcome:
    try:
        return Outcome(trial_id, await value)
    except (KeyboardInterrupt, SystemExit) as error:  # a task that raises these stops its loop
        return Outcome(trial_id, error=error)


def _call_in_worker(generate: Callable[..., Any], parent: Any, trial_id: str, home: int) -> Outcome:
    """`home` is the search's process. `trial_id` makes each call distinct: Dask would run equal calls only once."""
    if (
        os.getpid() != home
        and multiprocessing.parent_process()
        and threading.current_thread() is threading.main_thread()
    ):
        # A terminal sends Ctrl-C to the pool's workers too, and the first one must not end a paid call.
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    if _is_repeated_by_dask(trial_id):
        raise RuntimeError("its Dask worker died; the call is not repeated, as the budget would not count that")
    try:
        value = call_generator(generate, parent)
        return asyncio.run(_awaited(trial_id, value)) if inspect.isawaitable(value) else Outcome(trial_id, value)
    except Exception as error:
        if os.getpid() == home:
            raise
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            # One that does not unpickle, like openai's, would break a process pool and every call in it.
            raise RuntimeError(f"{type(error).__name__}: {error}") from error
        raise


def _is_repeated_by_dask(trial_id: str) -> bool:
    """Dask runs a dead worker's tasks again, so each call leaves a mark on its scheduler before it is paid for."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    started = distributed.Event(f"treequest-{trial_id}")
    if started.is_set():
        return True
    started.set()
    return False
