"""The one scheduling core. It never waits: `search` and `asearch` do that, each in its own way."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Any, Self

from treequest.checks import ScoreRangeError
from treequest.run import interrupts
from treequest.run.books import Books, reports_cost
from treequest.run.calls import Caller, Outcome
from treequest.run.health import Health
from treequest.run.opening import opening_state
from treequest.run.options import Options, algorithm, generators_by_action
from treequest.run.progress import progress_bar
from treequest.run.result import SearchError, SearchResult, StopReason
from treequest.state import Trial
from treequest.storage.writer import Writer

logger = logging.getLogger("treequest")

LONGEST_WAIT = 0.2  # not every system ends a wait for a signal
PATIENCE_WITH_NO_ANSWER = 5.0  # with nothing to lose, a bug in the generator should show soon


class Scheduler:
    """Enter it, call `advance` until it returns None, and read `result` after leaving.

    `wake` is called, from any thread or a signal handler, when `advance` has something to do.
    """

    result: SearchResult[Any]

    def __init__(
        self,
        generate: Any,
        algo: Any,
        options: Options,
        wake: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._generators = generators_by_action(generate)
        self._algo = algorithm(algo)
        self._options = options
        self._wake = wake
        self._caller = Caller(self._deliver, options.executor, loop)
        self._inline = options.concurrency == 1 and not (
            loop or options.executor or options.timeout or options.max_seconds
        )
        self._inbox: deque[Outcome] = deque()
        self._slots: dict[str, float] = {}  # when each call in flight times out, earliest first
        self._writer: Writer | None = None
        self._interrupts = 0
        self._is_in_user_code = False
        self._ending: BaseException | None = None  # to raise once the calls in flight are collected
        self._last_error: BaseException | None = None

    def __enter__(self) -> Self:
        options = self._options
        with ExitStack() as stack:
            if options.checkpoint is not None:
                self._writer = stack.enter_context(Writer(options.checkpoint, options.allow_pickle))
            state = opening_state(self._algo, self._generators, options, self._writer)
            if self._writer is not None:
                self._writer.write(state)
                self._writer.start_logging()
            self._books = Books(self._algo, state)
            self._health = Health(self._generators, set(state.ledger.action[:-1]), options.budget, monotonic())
            self._deadline = monotonic() + (options.max_seconds or math.inf)
            self._bar = stack.enter_context(progress_bar(options.progress, options.budget, state.asked))
            stack.enter_context(interrupts.listening(self._interrupt))
            stack.callback(self._caller.close)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            self._collect()
            reason = self._stop_reason() or "budget"
            if self._slots and reason in ("budget", "max_cost"):
                reason = "max_seconds"
            for trial_id in self._slots:
                self._books.cancel(trial_id)
            self._save()
        ending = error or self._ending or (KeyboardInterrupt() if self._interrupts else None)
        if ending is None and not self._books.state.size:
            ending = _search_error(self._why_no_answer(reason), self._last_error)
        elif ending is not None:
            reason = "error" if isinstance(ending, Exception) else "interrupted"
        self.result = self._books.result(reason)
        if ending is not None:
            vars(ending)["result"] = self.result
            if self._writer is not None and isinstance(ending, KeyboardInterrupt):
                ending.add_note(f"{self._books.state.size} answers are in {self._writer.path}; the same call resumes.")
            if ending is not error:
                raise ending

    def _why_no_answer(self, reason: StopReason) -> str:
        errors = [record.error for record in self._books.state.finished() if record.error]
        cause = f"; the last error was {errors[-1]}" if errors else ""
        remedy = (
            f"\nFailed calls count across runs: raise {reason}, or delete {self._writer.path}" if self._writer else ""
        )
        return f"the search reached its {reason} with no answer{cause}{remedy}"

    def advance(self) -> float | None:
        """Do all that can be done now. Return the longest time to wait before the next call, or None at the end."""
        self._collect()
        now = monotonic()
        if self._interrupts > 1 or now >= self._deadline:
            return None
        if not self._is_stopping():
            self._fill(now)
        if self._inbox:
            return 0.0
        if not self._slots and self._is_stopping():
            return None
        if self._writer is not None:
            self._writer.flush()
        next_timeout = next(iter(self._slots.values()), math.inf)
        return max(0.0, min(next_timeout, self._deadline, self._health.next_change(now), now + LONGEST_WAIT) - now)

    def _stop_reason(self) -> StopReason | None:
        options, books = self._options, self._books
        if options.target is not None and books.state.best_score >= options.target:
            return "target"
        # Costs such as 0.1 do not add up exactly.
        if options.max_cost is not None and books.cost >= options.max_cost * (1 - 1e-9):
            return "max_cost"
        if books.state.asked >= options.budget:
            return "budget"
        return "max_seconds" if monotonic() >= self._deadline else None

    def _is_stopping(self) -> bool:
        return bool(self._ending or self._interrupts or self._stop_reason())

    def _end(self, ending: BaseException) -> None:
        self._ending = self._ending or ending

    def _fill(self, now: float) -> None:
        """Ask for as many trials as there are free slots, record them, and only then start them."""
        options, books, health = self._options, self._books, self._health
        patience = options.patience if books.state.size else min(options.patience, PATIENCE_WITH_NO_ANSWER)
        if health.is_hopeless(patience):
            self._end(
                _search_error(f"every action keeps failing; the last error was {self._last_error!r}", self._last_error)
            )
            return
        before = books.state
        trials: list[Trial[Any]] = []
        try:
            for _ in range(min(options.concurrency - len(self._slots), options.budget - before.asked)):
                actions = health.offered(now, in_round=bool(books.state.plan))
                if not actions or not self._algo.has_free_slot(books.state, actions):
                    break
                if options.max_cost and not books.can_afford(len(self._slots) + len(trials), options.max_cost):
                    break
                # A probe goes to the root: what keeps failing may be a node's prompt, and not the service.
                trials.append(books.ask(actions, at_root=health.is_outage))
                health.started(trials[-1].trial_id, trials[-1].action)
        except Exception as error:
            self._end(error)
        if trials and not self._save():
            books.state = before
            return
        for trial in trials:
            self._start(trial)

    def _start(self, trial: Trial[Any]) -> None:
        self._slots[trial.trial_id] = monotonic() + (self._options.timeout or math.inf)
        self._is_in_user_code = self._inline
        try:
            self._caller.start(trial.trial_id, self._generators[trial.action], trial.parent_state, self._inline)
        except Exception as error:
            self._deliver(Outcome(trial.trial_id, error=error))
            self._end(_search_error(f"a call could not be started: {error!r}", error))
        finally:
            self._is_in_user_code = False

    def _deliver(self, outcome: Outcome) -> None:
        self._inbox.append(outcome)
        self._wake()

    def _collect(self) -> None:
        """Enter the outcomes that have come and the calls that are overdue; save them; then report them."""
        now = monotonic()
        while self._inbox:
            self._settle(self._inbox.popleft(), now)
        while self._slots and (first := next(iter(self._slots.items())))[1] <= now:
            self._settle(Outcome(first[0], error=TimeoutError(f"no answer in {self._options.timeout:g} s")), now)
        if self._books.unreported and self._save():
            self._report()

    def _settle(self, outcome: Outcome, now: float) -> None:
        trial_id, health = outcome.trial_id, self._health
        record = self._books.state.find(trial_id)
        assert record is not None
        is_late = self._slots.pop(trial_id, None) is None
        if not is_late:
            health.released(record.action)
        # In the caller's thread, SystemExit may be the program's own answer to SIGTERM.
        if isinstance(outcome.error, (KeyboardInterrupt, SystemExit) if self._inline else KeyboardInterrupt):
            self._books.cancel(trial_id)
            self._end(outcome.error)
            return
        error = self._books.enter(outcome)
        if error is None:
            health.succeeded(trial_id, record.action)
            if self._options.max_cost is not None and not reports_cost(outcome.value):
                problem = f"max_cost needs costs, and {record.action!r} gave none: return tq.Result(state, score, cost)"
                self._end(_search_error(problem, ValueError(problem)))
            return
        self._last_error = error
        logger.info("A call of %r failed.", record.action, exc_info=error)
        if isinstance(error, ScoreRangeError):
            self._end(_search_error(f"{record.action!r} gave a bad score: {error}", error))
        elif not is_late:
            health.failed(trial_id, record.action, repr(error), now)

    def _save(self) -> bool:
        """Whether the checkpoint, if there is one, now holds the state."""
        if self._writer is None:
            return True
        try:
            self._writer.write(self._books.state)
        except OSError as error:
            self._end(_search_error(f"{error}. This error's .result has every answer; tq.save its .state", error))
            return False
        if self._writer.unstorable is not None:
            rescue = "To keep this answer: tq.save(error.result.state, checkpoint, allow_pickle=True)"
            self._end(_search_error(f"{self._writer.unstorable}. {rescue}", self._writer.unstorable))
        return True

    def _report(self) -> None:
        books, on_result = self._books, self._options.on_result
        finished, books.unreported = books.unreported, []
        if self._bar is not None:
            self._show_progress()
        if on_result is None or (self._writer is not None and self._writer.unstorable is not None):
            return
        for state, trial_id in finished:
            try:
                self._is_in_user_code = True
                on_result(state, state.trial_store.finished_trials[trial_id])
            except BaseException as error:
                self._end(error)
            finally:
                self._is_in_user_code = False

    def _show_progress(self) -> None:
        books = self._books
        facts = [f"best {books.state.best_score:.4g}"] if books.state.size else []
        unit = " tokens" if books.state.ledger.header.labels["cost_unit"] == "tokens" else ""
        facts += [f"cost {books.cost:.7g}{unit}"] if books.cost else []
        facts += [f"{books.failures} failed"] if books.failures else []
        self._bar.set_postfix_str(", ".join(facts), refresh=False)
        self._bar.update(books.state.asked - len(self._slots) - self._bar.n)

    def _interrupt(self) -> None:
        self._interrupts += 1
        self._wake()
        if self._interrupts == 1 and self._slots:
            # The signal may have come in the middle of a write to the same stream.
            with suppress(RuntimeError):
                logger.warning("Collecting the %d calls in flight; Ctrl-C again stops at once.", len(self._slots))
        if self._interrupts > 1 and self._is_in_user_code:
            raise KeyboardInterrupt


def _search_error(message: str, cause: BaseException | None) -> SearchError:
    error = SearchError(message)
    error.__cause__ = cause
    return error
