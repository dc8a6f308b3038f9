"""One run of a study: opening its checkpoint, the loop that turns it, and its result."""

import asyncio
import logging
import math
import operator
from collections.abc import Coroutine, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from treequest.common.call import RunLink
from treequest.common.wording import counted
from treequest.run import accounts, interrupts
from treequest.run.backends import Backend, LocalBackend
from treequest.run.journal import Journal
from treequest.run.opening import cost_unit, fresh_header, opening_states
from treequest.run.options import Options, algorithm
from treequest.run.phases import solve
from treequest.run.pool import Pool
from treequest.run.private_loop import PrivateLoop
from treequest.run.problem import Problem, functions_of
from treequest.run.problem_run import ProblemRun, Shared
from treequest.run.progress import progress_bar, show_progress
from treequest.run.result import Study, search_error
from treequest.run.scheduler import Scheduler
from treequest.run.threads import Threads
from treequest.state import Evaluation, Record, SearchState
from treequest.state.entries import StopReason
from treequest.storage.rows import SINGLE_SEARCH
from treequest.storage.writer import CheckpointWriter

logger = logging.getLogger("treequest")

FEWEST_TOKENS = 1000  # a smaller max_cost in tokens gets a warning
GRACE_SECONDS = 0.25  # at the end, for calls that were told to stop to say what they cost
LIMITS: tuple[StopReason, ...] = ("max_seconds", "max_cost", "budget", "target")  # a study names the first that was met


class Runner:
    """Enter it, await `run` on the `private` loop or else on the running one, and read `study` after leaving."""

    study: Study[Any]

    def __init__(
        self,
        definitions: Mapping[str, Problem[Any]],
        algo: Any,
        options: Options,
        private: PrivateLoop | None = None,
        follows_leaders: bool = False,
    ) -> None:
        self._definitions, self._algo, self._options = definitions, algorithm(algo), options
        self._private, self._follows_leaders = private, follows_leaders
        self._loop = private.loop if private else asyncio.get_running_loop()
        self._writer: CheckpointWriter | None = None
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._open = len(definitions)  # problems
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._is_turn_due = False
        self._in_callers_thread = private.in_callers_thread if private else operator.call
        self._ticker: asyncio.TimerHandle | None = None
        unit = cost_unit(definitions)
        if unit == "tokens" and options.max_cost < FEWEST_TOKENS:
            message = "max_cost=%g is in tokens. For a limit in money, give the Chat its prices."
            logger.warning(message, options.max_cost)
        self._headers = {name: fresh_header(name, one, self._algo, options, unit) for name, one in definitions.items()}
        self._pool = Pool(
            self._loop,
            concurrency=options.concurrency,
            max_calls=options.budget,
            max_cost=options.max_cost,
            unit=unit,
            eval_concurrency=options.eval_concurrency,
            timeout=options.timeout,
            patience=options.patience,
        )

    # Opening

    def __enter__(self) -> Self:
        options, pool = self._options, self._pool
        with ExitStack() as stack:
            if options.checkpoint is not None:
                self._writer = stack.enter_context(CheckpointWriter(options.checkpoint, options.allow_pickle))
            states = opening_states(self._headers, self._writer)
            pool.budget.calls = sum(state.asked for state in states.values())
            pool.budget.spent = math.fsum(state.cost for state in states.values())
            self._journal = Journal(pool, self._writer, options.on_result)
            self._shared = Shared(
                self._algo, options, pool, self._backend(states, stack), self._journal, self._spawn, set(), {}
            )
            self._problems = {
                name: ProblemRun(name, one, states[name], self._shared) for name, one in self._definitions.items()
            }
            self._left_out = {name: state for name, state in states.items() if name not in self._definitions}
            if self._writer is not None:
                self._writer.write({name: states[name] for name in self._definitions})
                self._writer.start_logging()
                self._writer.begin_run(options.limits)
            if any(state.asked or state.length for state in states.values()):
                self._resume()
            self._scheduler = Scheduler(self._problems, self._shared, self._follows_leaders)
            total = min(options.budget, options.budget_each * len(self._problems))
            self._bar = stack.enter_context(progress_bar(options.progress, total, pool.budget.calls))
            listener = stack.enter_context(interrupts.listening(self._interrupted))
            pool.signals = lambda: listener.count
            self._cleanup = stack.pop_all()
        return self

    def _backend(self, states: Mapping[str, SearchState[Any]], stack: ExitStack) -> Backend:
        options = self._options
        backend: Backend
        receipts = {
            receipt
            for state in states.values()
            for entry in (*state.entries(), *state.running.values())
            if isinstance(entry, Record | Evaluation)
            for receipt in entry.receipts
        }
        link = RunLink(receipts, options.patience)
        if options.executor is not None:
            from treequest.run.executors import ExecutorBackend  # multiprocessing is slow to load

            backend = ExecutorBackend(receipts, options.executor, options.timeout, options.patience)
        elif self._private and options.concurrency == 1 and min(options.timeout, options.max_seconds) == math.inf:
            backend = LocalBackend(link, self._private.in_callers_thread, is_inline=True)
        else:
            threads = Threads()
            stack.callback(threads.shutdown, wait=False)
            backend = LocalBackend(link, threads.start, is_inline=False, loop=None if self._private else self._loop)
        stack.callback(backend.close)
        return backend

    def _resume(self) -> None:
        assert self._writer is not None
        problems, budget = list(self._problems.values()), self._pool.budget
        for problem in problems:
            accounts.learn_prices(problem)
        cut_off = sum(map(accounts.close_cut_off, problems))
        accounts.recount(self._shared)
        for problem in problems:
            for action, generate in functions_of(problem.definition).items():
                if problem.state.length and callable(resume := getattr(generate, "resume", None)):
                    resume([one for one in problem.state.trial_store.finished_trials.values() if one.action == action])
        first = problems[0].state
        facts = [f"{budget.calls}{f' of {budget.max_calls}' if budget.max_calls < math.inf else ''} calls made"]
        facts += [counted(sum(problem.state.size for problem in problems), "answer")]
        facts += [f"best score {first.best_score:g}"] if SINGLE_SEARCH in self._problems and first.has_answer else []
        facts += [f"{counted(cut_off, 'call')} cut off"] if cut_off else []
        is_finished = first.has_answer and (budget.calls >= budget.max_calls or budget.left <= 0)
        note = " It is finished, so it makes no call; for another problem, give another path."
        logger.warning("Resuming %s: %s.%s", self._writer.path, ", ".join(facts), note if is_finished else "")

    # Running

    async def run(self) -> None:
        self._pool.on_change = self._wake
        for problem in self._problems.values():
            self._spawn(self._solve(problem))
        self._tick()
        await self._ended
        for seconds in (GRACE_SECONDS, None):
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=seconds)
            self._pool.abandon()
        if self._ticker:
            self._ticker.cancel()
        while self._is_turn_due:
            await asyncio.sleep(0)
        self._pool.on_change = lambda: None

    def _wake(self) -> None:
        """One turn serves all that happens in one pass of the loop."""
        if not self._is_turn_due:
            self._is_turn_due = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        try:
            if self._journal.finished and self._journal.save():
                self._in_callers_thread(partial(self._report, len(self._journal.finished)))
                return
            self._schedule()
        except BaseException as error:
            self._pool.halt(error)
            self._scheduler.wind_down()
        self._is_turn_due = False
        if not (self._open or self._ended.done()):
            self._ended.set_result(None)

    def _report(self, saved: int) -> None:
        """`on_result` may stop the search, so the rest of the turn comes after it."""
        self._loop.call_soon(self._turn)
        if raised := self._journal.report(saved):
            self._pool.halt(raised)

    def _schedule(self) -> None:
        """Calls are started here and begin after this, so each is in the checkpoint before it is paid for."""
        pool, scheduler = self._pool, self._scheduler
        signals = pool.signals()
        if signals and pool.error is None:
            pool.halt(KeyboardInterrupt())
        if signals > 1 or self._loop.time() >= scheduler.deadline:
            pool.abandon()
        if self._open and not pool.is_stopping:
            scheduler.fill()
        self._journal.save()
        if pool.is_stopping:
            scheduler.wind_down()
        if self._bar is not None:
            show_progress(self._bar, self._problems, self._open, self._shared)

    def _tick(self) -> None:
        """For what no event announces: the deadline, a signal, and a checkpoint that is behind."""
        now, due = self._loop.time(), self._scheduler.next_deadline
        if now >= due or self._pool.signals():
            self._wake()
        self._journal.flush()
        self._ticker = self._loop.call_later(min(interrupts.LONGEST_WAIT, max(due - now, 0.005)), self._tick)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[work] = self._loop.create_task(self._guard(work))

    async def _guard(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except BaseException as error:
            self._pool.halt(error)
        finally:
            del self._tasks[work]

    async def _solve(self, problem: ProblemRun) -> None:
        try:
            await solve(problem, self._scheduler)
        finally:
            self._open -= 1
            self._wake()

    def abort(self, error: BaseException) -> None:
        """Stop at once, and keep what has come."""
        self._pool.halt(error)
        self._pool.abandon()

    def _interrupted(self, count: int) -> None:
        self._loop.call_soon_threadsafe(self._wake)
        interrupts.announce(count, len(self._pool.budget.live))
        if count > 1 and self._private and self._private.is_in_user_code:
            raise KeyboardInterrupt

    # Closing

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            halt = error or self._pool.error or (KeyboardInterrupt() if self._pool.signals() else None)
            accounts.recount(self._shared, is_last=True)
            reason = self._conclude(halt)
            self._journal.save()
            ending = halt or self._pool.error or self._why_failed()
            reason = "error" if isinstance(ending, Exception) else reason
            if self._writer is not None:
                with suppress(OSError):  # the error to raise says so already
                    self._writer.end_run(reason, (str(ending) or None) if ending else None)
        states = [*self._left_out.values(), *(problem.state for problem in self._problems.values())]
        self.study = Study(
            results={name: problem.result() for name, problem in self._problems.items()},
            calls=sum(state.asked for state in states),
            failures=sum(state.failures for state in states),
            cost=math.fsum(state.cost for state in states),
            stop_reason=reason,
            target=self._options.target,
            left_out=self._left_out,
        )
        if ending is not None:
            vars(ending)["result"] = self.study.get(SINGLE_SEARCH, self.study)
            if self._writer is not None and isinstance(ending, KeyboardInterrupt):
                answers = sum(state.size for state in states)
                ending.add_note(f"{answers} answers are in {self._writer.path}; the same call resumes.")
            if ending is not error:
                raise ending

    def _conclude(self, halt: BaseException | None) -> StopReason:
        """Give every problem its conclusion, and return the reason that the whole run stopped."""
        reasons: set[StopReason] = set()
        for name, problem in self._problems.items():
            reason = problem.stop_reason or "max_seconds"
            if halt is not None and (name == SINGLE_SEARCH or not problem.is_concluded):
                reason = _reason_for(halt)
            elif not (problem.state.has_answer or problem.error) and (problem.state.asked or name == SINGLE_SEARCH):
                problem.error = self._no_answer(problem, reason)
            reasons.add(reason)
            problem.conclude("error" if problem.error and not halt else reason, problem.error or halt)
        return _reason_for(halt) if halt else next((reason for reason in LIMITS if reason in reasons), "error")

    def _no_answer(self, problem: ProblemRun, reason: StopReason) -> BaseException:
        errors = [record.error for record in problem.state.finished() if record.error]
        cause = f"; the last error was {errors[-1]}" if errors else ""
        remedy = (
            f"\nFailed calls count across runs: raise {reason}, or delete {self._writer.path}" if self._writer else ""
        )
        return search_error(f"the search reached its {reason} with no answer{cause}{remedy}", problem.last_error)

    def _why_failed(self) -> BaseException | None:
        """A problem's error ends the run only if it is the pool's, or if no problem came through."""
        problems = self._problems.values()
        errors = [problem.error for problem in problems if problem.error]
        is_total = len(errors) == len(problems) or not any(problem.state.has_answer for problem in problems)
        if errors and not is_total:
            message = "%d problems ended with an error, which each result has. The first: %s"
            logger.warning(message, len(errors), errors[0])
        return self._scheduler.fatal_error or (errors[0] if errors and is_total else None)


def _reason_for(halt: BaseException) -> StopReason:
    return "error" if isinstance(halt, Exception) else "interrupted"
