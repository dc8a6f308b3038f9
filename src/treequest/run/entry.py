"""`search`, `search_many` and their async forms."""

import asyncio
import reprlib
from collections.abc import Mapping
from contextlib import closing
from typing import Any, Unpack

from treequest.algos.base import Algorithm
from treequest.run.options import Keywords, Options
from treequest.run.private_loop import PrivateLoop
from treequest.run.problem import Problem, ProblemLike, as_problem
from treequest.run.result import SearchResult, Study
from treequest.run.runner import Runner
from treequest.storage.rows import SINGLE_SEARCH
from treequest.types import StateT


def search(
    generate: ProblemLike[StateT], algo: Algorithm[Any] | None = None, **options: Unpack[Keywords[StateT]]
) -> SearchResult[StateT]:
    """Run a search, and return the best answer with everything that was tried.

    Args:
        generate: a plain or async function from the parent's state (None at the root) to `(state, score)` or a
            `Result`; a dict of them by action; or a `Problem`.
        algo: the algorithm; by default `AutoSearch()`.
        budget, max_cost, max_seconds: limits on calls, money and time. Give at least one. The first two count over
            all the runs of a checkpoint.
        target: start no call once this score is reached.
        max_depth: answers at this depth are not refined.
        concurrency, eval_concurrency: the most calls in flight, and the most evaluations among them.
        rescores: the most second looks at noisy scores for each call, on average.
        timeout: seconds after which a call has failed and is told to stop.
        patience: seconds to wait for an action that keeps failing, or for a server that is unavailable.
        checkpoint: a file that records every call and result. The same call resumes it.
        name: names the job, so that another job's checkpoint is refused. Its task's text may then change.
        allow_pickle: read states that only pickle can hold. Unpickling can run any code.
        seed, root_state: as for `Algorithm.init_tree`.
        executor: where calls run, if not on the runner's own threads.
        on_result: called with `(state, trial)` after each finished trial has been saved.
        progress: whether to show a bar; by default, on a terminal or in a notebook.

    Raises:
        SearchError, KeyboardInterrupt: with everything that was paid for in `.result`.
    """
    return run_study({SINGLE_SEARCH: as_problem(generate)}, algo, Options(**options))[SINGLE_SEARCH]


def search_many(
    problems: Mapping[str, ProblemLike[StateT]], algo: Algorithm[Any] | None = None, **options: Unpack[Keywords[StateT]]
) -> Study[StateT]:
    """Search many problems, given by name, with one pool of calls and one checkpoint. The options are `search`'s.

    `budget` and `max_cost` are totals, `budget_each` limits one problem, and `target` ends one. `on_result` gets
    `(name, state, trial)`. A problem that keeps failing ends alone, with the `error` in its result.
    """
    return run_study(named_problems(problems), algo, Options(**options))


async def asearch(
    generate: ProblemLike[StateT], algo: Algorithm[Any] | None = None, **options: Unpack[Keywords[StateT]]
) -> SearchResult[StateT]:
    """As `search`, with async functions on the caller's event loop and plain ones on threads.

    Cancelling it stops at once; the results that have come are saved, and are in the `CancelledError`'s `.result`.
    """
    return (await _arun_study({SINGLE_SEARCH: as_problem(generate)}, algo, Options(**options)))[SINGLE_SEARCH]


async def asearch_many(
    problems: Mapping[str, ProblemLike[StateT]], algo: Algorithm[Any] | None = None, **options: Unpack[Keywords[StateT]]
) -> Study[StateT]:
    """As `search_many`, in the way of `asearch`."""
    return await _arun_study(named_problems(problems), algo, Options(**options))


def named_problems(problems: Any) -> dict[str, Problem[Any]]:
    if not isinstance(problems, Mapping) or not problems:
        raise TypeError(f"problems must be a dict of name to problem, with at least one, not {reprlib.repr(problems)}")
    named = {}
    for name, given in problems.items():
        if not isinstance(name, str) or name == SINGLE_SEARCH:
            raise TypeError(f"a problem's name must be a string that is not empty, not {name!r}: use str(...)")
        try:
            named[name] = as_problem(given)
        except (TypeError, ValueError) as error:
            error.add_note(f"This is about the problem {name!r}.")
            raise
    return named


def run_study(
    problems: Mapping[str, Problem[Any]], algo: Any, options: Options, follows_leaders: bool = False
) -> Study[Any]:
    with closing(PrivateLoop()) as private, Runner(problems, algo, options, private, follows_leaders) as runner:
        private.run_until_complete(runner.run(), runner.abort)
    return runner.study


async def _arun_study(problems: Mapping[str, Problem[Any]], algo: Any, options: Options) -> Study[Any]:
    with Runner(problems, algo, options) as runner:
        running = asyncio.ensure_future(runner.run())
        while not running.done():
            try:
                await asyncio.shield(running)
            except asyncio.CancelledError as error:
                runner.abort(error)
    return runner.study
