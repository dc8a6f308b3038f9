"""One run of a study, from opening its checkpoint to its result. It never waits: the entry points do that."""

import asyncio
import logging
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Any, Self

from treequest.call import RunLink
from treequest.run import interrupts
from treequest.run.dispatcher import Dispatcher
from treequest.run.flights import Flights
from treequest.run.opening import cost_unit, fresh_header, opening_states
from treequest.run.options import Options, algorithm
from treequest.run.pool import Pool
from treequest.run.problem import Problem, functions_of
from treequest.run.problem_run import ProblemRun
from treequest.run.progress import progress_bar
from treequest.run.referee import Referee
from treequest.run.result import Study, search_error
from treequest.run.scheduler import Scheduler
from treequest.run.workers import LocalWorkers, Workers
from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.state.entries import StopReason
from treequest.storage.rows import LONE
from treequest.storage.writer import CheckpointWriter
from treequest.words import counted

logger = logging.getLogger("treequest")

FEWEST_TOKENS = 1000  # a smaller max_cost is surely meant in money
LIMITS: tuple[StopReason, ...] = ("max_seconds", "max_cost", "budget", "target")  # a study names the first that was met


class Runner:
    """Enter it, call `advance` until it returns None, and read `study` after leaving.

    `wake` is called, from any thread or a signal handler, when `advance` has something to do.
    """

    study: Study[Any]

    def __init__(
        self,
        problems: Mapping[str, Problem[Any]],
        algo: Any,
        options: Options,
        referee: type[Referee],
        wake: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._problems = problems
        self._algo = algorithm(algo)
        self._options = options
        self._referee = referee
        self._wake = wake
        self._loop = loop
        has_clock = min(options.timeout, options.max_seconds) < math.inf
        self._is_inline = options.concurrency == 1 and not (loop or options.executor or has_clock)
        self._is_in_user_code = False
        self._writer: CheckpointWriter | None = None
        self._unsaved: dict[ProblemRun, None] = {}
        self._unit = cost_unit(problems)
        if self._unit == "tokens" and options.max_cost < FEWEST_TOKENS:
            logger.warning(
                "max_cost=%g is in tokens. For a limit in money, give the Chat its prices.", options.max_cost
            )
        self._headers = {
            name: fresh_header(name, one, self._algo, options, self._unit) for name, one in problems.items()
        }

    def __enter__(self) -> Self:
        options = self._options
        with ExitStack() as stack:
            if options.checkpoint is not None:
                self._writer = stack.enter_context(CheckpointWriter(options.checkpoint, options.allow_pickle))
            states = opening_states(self._headers, self._writer)
            self._pool = pool = Pool(
                options.concurrency, options.budget, options.max_cost, options.patience, self._unit
            )
            workers = self._workers(states)
            stack.callback(workers.close)
            self._flights = Flights(pool)
            self._dispatcher = Dispatcher(self._flights, workers, options, self._wake, lambda: self._listener.count)
            self._scheduler = Scheduler(
                self._flights, self._dispatcher, self._algo.allocator(options.seed), options, monotonic()
            )
            self._runs = [
                ProblemRun(name, problem, self._algo, options, states[name], self._referee, self._note_change)
                for name, problem in self._problems.items()
            ]
            self._left_out = [state for name, state in states.items() if name not in self._problems]
            pool.calls = sum(state.asked for state in states.values())
            pool.wallet.spent = math.fsum(state.cost for state in self._left_out)
            if any(state.asked or state.length for state in states.values()):
                self._resume()
            self._scheduler.add(self._runs)
            if self._writer is not None:
                self._writer.write({run.name: run.state for run in self._runs})
                self._writer.start_logging()
                self._writer.begin_run(options.limits)
            total = min(options.budget, options.budget_each * len(self._runs))
            self._bar = stack.enter_context(progress_bar(options.progress, total, pool.calls))
            self._listener = stack.enter_context(interrupts.listening(self._interrupted))
            self._cleanup = stack.pop_all()
        return self

    def _workers(self, states: Mapping[str, SearchState[Any]]) -> Workers:
        receipts = {
            receipt
            for state in states.values()
            for entry in (*state.entries(), *state.running.values())
            if isinstance(entry, Record | Evaluation)
            for receipt in entry.receipts
        }
        if self._options.executor is None:
            return LocalWorkers(RunLink(receipts, self._options.patience), self._loop, self._is_inline)
        from treequest.run.executors import ExecutorWorkers  # multiprocessing is slow to load

        return ExecutorWorkers(receipts, self._options.executor, self._options.timeout, self._options.patience)

    def _resume(self) -> None:
        assert self._writer is not None
        accounts, options = self._flights.accounts, self._options
        cut_off = sum(map(accounts.resume, self._runs))
        accounts.catch_up()
        for run in self._runs:
            for action, generate in functions_of(run.problem).items():
                if run.state.length and callable(resume := getattr(generate, "resume", None)):
                    resume(
                        [trial for trial in run.state.trial_store.finished_trials.values() if trial.action == action]
                    )
        first, calls = self._runs[0].state, self._pool.calls
        facts = [f"{calls}{f' of {options.budget}' if options.budget < math.inf else ''} calls made"]
        facts += [counted(sum(run.state.size for run in self._runs), "answer")]
        facts += [f"best score {first.best_score:g}"] if LONE in self._problems and first.has_answer else []
        facts += [f"{counted(cut_off, 'call')} cut off"] if cut_off else []
        is_finished = first.has_answer and (calls >= options.budget or self._pool.wallet.left <= 0)
        note = " It is finished, so this is its stored result; for another problem, give another path."
        logger.warning("Resuming %s: %s.%s", self._writer.path, ", ".join(facts), note if is_finished else "")

    def _note_change(self, run: ProblemRun) -> None:
        self._unsaved[run] = None
        self._scheduler.note_change(run)

    def advance(self) -> float | None:
        """Do all that can be done now. Return the longest time to wait before the next call, or None at the end."""
        dispatcher, scheduler = self._dispatcher, self._scheduler
        self._collect()
        now = monotonic()
        if self._listener.count > 1 or now >= scheduler.deadline:
            return None
        if not self._is_halting():
            try:
                scheduler.fill(now)
            except Exception as error:
                self._flights.end(error)
        self._save()
        if self._is_halting():
            dispatcher.withdraw_unstarted()
        self._is_in_user_code = self._is_inline
        try:
            dispatcher.start_jobs()
        finally:
            self._is_in_user_code = False
        if dispatcher.inbox:
            return 0.0
        if not self._pool.in_flight and (self._is_halting() or not scheduler.open):
            return None
        if self._writer is not None:
            self._writer.flush()
        soonest = min(
            dispatcher.timeouts.soonest, scheduler.deadline, self._pool.next_change(now), now + interrupts.LONGEST_WAIT
        )
        return max(0.0, soonest - now)

    def _is_halting(self) -> bool:
        return bool(self._flights.fatal or self._listener.count)

    def _collect(self) -> None:
        dispatcher, on_result = self._dispatcher, self._options.on_result
        dispatcher.collect()
        finished, self._flights.finished = self._flights.finished, []
        if self._bar is not None:
            self._show_progress()
        if on_result is None or not finished or not self._save():
            return
        for run, state, trial_id in finished:
            trial = state.trial_store.finished_trials[trial_id]
            try:
                self._is_in_user_code = True
                on_result(state, trial) if run.name == LONE else on_result(run.name, state, trial)
            except BaseException as error:
                self._flights.end(error)
            finally:
                self._is_in_user_code = False

    def _save(self) -> bool:
        """Whether the checkpoint, if there is one, now holds every state."""
        if self._writer is not None and self._unsaved:
            try:
                self._writer.write({run.name: run.state for run in self._unsaved})
            except OSError as error:
                remedy = "This error's .result has every answer; tq.save its .state"
                self._flights.end(search_error(f"{error}. {remedy}", error))
                return False
            if self._writer.unstorable is not None:
                self._flights.end(search_error(str(self._writer.unstorable), self._writer.unstorable))
        self._unsaved.clear()
        return True

    def _show_progress(self) -> None:
        pool, first = self._pool, self._runs[0].state
        if LONE in self._problems:
            facts = [f"best {first.best_score:.4g}"] if first.has_answer else []
            facts += [f"gain {abs(first.best_score - first.score_of(ROOT)):.4g}"] if first.has_start else []
        else:
            facts = [f"{len(self._runs) - len(self._scheduler.open)}/{len(self._runs)} problems done"]
        unit = " tokens" if pool.wallet.unit == "tokens" else ""
        facts += [f"cost {pool.wallet.spent:.7g}{unit}"] if pool.wallet.spent else []
        facts += [f"{first.failures} failed"] if LONE in self._problems and first.failures else []
        self._bar.set_postfix_str(", ".join(facts), refresh=False)
        self._bar.update(pool.calls - self._flights.trials_in_flight - self._bar.n)

    def _interrupted(self, count: int) -> None:
        self._wake()
        interrupts.announce(count, self._pool.in_flight)
        if count > 1 and self._is_in_user_code:
            raise KeyboardInterrupt

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            self._collect()
            self._dispatcher.abandon()
            if self._options.max_cost >= FEWEST_TOKENS:
                self._pool.wallet.unit = self._pool.wallet.unit or "tokens"
                self._flights.accounts.catch_up()
            halt = error or self._flights.fatal or (KeyboardInterrupt() if self._listener.count else None)
            reason = self._conclude(halt)
            self._save()
            ending = halt or self._flights.fatal or self._why_failed()
            reason = "error" if isinstance(ending, Exception) else reason
            if self._writer is not None:
                with suppress(OSError):  # the error to raise says so already
                    self._writer.end_run(reason, (str(ending) or None) if ending else None)
        states = [*self._left_out, *(run.state for run in self._runs)]
        self.study = Study(
            results={run.name: run.result() for run in self._runs},
            calls=sum(state.asked for state in states),
            failures=sum(state.failures for state in states),
            cost=math.fsum(state.cost for state in states),
            stop_reason=reason,
        )
        if ending is not None:
            vars(ending)["result"] = self.study.get(LONE, self.study)
            if self._writer is not None and isinstance(ending, KeyboardInterrupt):
                answers = sum(state.size for state in states)
                ending.add_note(f"{answers} answers are in {self._writer.path}; the same call resumes.")
            if ending is not error:
                raise ending

    def _conclude(self, halt: BaseException | None) -> StopReason:
        """Give every problem a conclusion, and return the reason that the whole run stopped."""
        cut_short: StopReason = "max_seconds"
        if halt is not None:
            cut_short = "error" if isinstance(halt, Exception) else "interrupted"
        for run in self._runs:
            is_cut_short = run.name in self._scheduler.open and (halt is not None or not run.stop_reason)
            if (
                not run.state.has_answer
                and halt is None
                and run.error is None
                and (run.state.asked or run.name == LONE)
            ):
                run.error = self._no_answer(run, run.stop_reason or cut_short)
            run.stop_reason = cut_short if is_cut_short or (halt and run.name == LONE) else run.stop_reason
            run.conclude("error" if run.error and not halt else run.stop_reason or cut_short, run.error or halt)
        if halt is not None:
            return cut_short
        reasons = {run.stop_reason for run in self._runs}
        return next((reason for reason in LIMITS if reason in reasons), "error")

    def _no_answer(self, run: ProblemRun, reason: StopReason) -> BaseException:
        errors = [record.error for record in run.state.finished() if record.error]
        cause = f"; the last error was {errors[-1]}" if errors else ""
        remedy = (
            f"\nFailed calls count across runs: raise {reason}, or delete {self._writer.path}" if self._writer else ""
        )
        return search_error(f"the search reached its {reason} with no answer{cause}{remedy}", run.last_error)

    def _why_failed(self) -> BaseException | None:
        """A problem's error ends the run only if it is the pool's, or if no problem came through."""
        errors = [run.error for run in self._runs if run.error]
        is_total = len(errors) == len(self._runs) or not any(run.state.has_answer for run in self._runs)
        if errors and not is_total:
            logger.warning(
                "%d problems ended with an error, which each result has. The first: %s", len(errors), errors[0]
            )
        return self._scheduler.stranded or (errors[0] if errors and is_total else None)
