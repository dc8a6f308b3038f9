"""`search` and `asearch`: the scheduler, and a way to wait."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from treequest.algos.base import Algorithm
from treequest.run.options import Options
from treequest.run.result import SearchResult
from treequest.run.scheduler import Scheduler
from treequest.state import SearchState, Trial
from treequest.types import Result, StateT

# The generator alone gives the state's type: a bare `ABMCTSA()` would make it Any, and a refiner's root is a str.
Reply: TypeAlias = tuple[StateT, float] | Result[StateT]
Generator: TypeAlias = Callable[[Any], Reply[StateT]] | Callable[[Any], Awaitable[Reply[StateT]]]


def search(
    generate: Generator[StateT] | Mapping[str, Generator[StateT]],
    algo: Algorithm[Any] | None = None,
    *,
    budget: int,
    concurrency: int = 1,
    target: float | None = None,
    max_cost: float | None = None,
    max_seconds: float | None = None,
    max_depth: int | None = None,
    timeout: float | None = None,
    patience: float = 60.0,
    checkpoint: str | os.PathLike[str] | None = None,
    name: str | None = None,
    allow_pickle: bool = False,
    seed: int | None = None,
    root_state: StateT | str | None = None,
    executor: Executor | None = None,
    on_result: Callable[[SearchState[StateT], Trial[StateT]], object] | None = None,
    progress: bool | None = None,
) -> SearchResult[StateT]:
    """Run a search, and return the best answer with everything that was tried.

    Args:
        generate: a plain or async function from the parent's state (`root_state` at the root) to `(state, score)` or
            a `Result`; or a dict of them by action.
        algo: the algorithm; by default `AutoSearch()`.
        budget: the most calls to start, failed ones included, over all the runs of a checkpoint.
        concurrency: the most calls in flight.
        target, max_cost: start no call once the best score, or the total cost, has reached this.
        max_seconds: a deadline for this run; calls still in flight then are cancelled.
        max_depth: answers at this depth are not refined.
        timeout: seconds after which a call has failed. Its answer is still kept if it comes before the end.
        patience: seconds to go on trying while every action fails.
        checkpoint: a file that records every call and result. The same call resumes it.
        name: names the task, so that another task's checkpoint is refused.
        allow_pickle: store and read states that only pickle can hold. Unpickling can run any code.
        executor: where calls run, if not on the runner's own threads.
        on_result: called with `(state, trial)` after each finished trial has been saved.
        progress: whether to show a bar; by default, on a terminal or in a notebook.

    Raises:
        SearchError, KeyboardInterrupt: with everything that was paid for in `.result`.
    """
    options = Options.among(locals())
    news: SimpleQueue[None] = SimpleQueue()  # its `put` is safe in a signal handler, unlike an Event's `set`
    with Scheduler(generate, algo, options, lambda: news.put(None), None) as scheduler:
        while (wait := scheduler.advance()) is not None:
            with suppress(Empty):
                news.get(timeout=wait)
            while not news.empty():
                news.get()
    return scheduler.result


async def asearch(
    generate: Generator[StateT] | Mapping[str, Generator[StateT]],
    algo: Algorithm[Any] | None = None,
    *,
    budget: int,
    concurrency: int = 1,
    target: float | None = None,
    max_cost: float | None = None,
    max_seconds: float | None = None,
    max_depth: int | None = None,
    timeout: float | None = None,
    patience: float = 60.0,
    checkpoint: str | os.PathLike[str] | None = None,
    name: str | None = None,
    allow_pickle: bool = False,
    seed: int | None = None,
    root_state: StateT | str | None = None,
    executor: Executor | None = None,
    on_result: Callable[[SearchState[StateT], Trial[StateT]], object] | None = None,
    progress: bool | None = None,
) -> SearchResult[StateT]:
    """As `search`, with async generators on the caller's event loop and plain ones on threads.

    Cancelling it stops at once; the results that have come are saved, and are in the `CancelledError`'s `.result`.
    """
    options = Options.among(locals())
    loop, news = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # a call that timed out may outlive the loop
            loop.call_soon_threadsafe(news.set)

    with Scheduler(generate, algo, options, wake, loop) as scheduler:
        while (wait := scheduler.advance()) is not None:
            timer = loop.call_later(wait, news.set)
            await news.wait()
            timer.cancel()
            news.clear()
    return scheduler.result
