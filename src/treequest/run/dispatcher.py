"""Running the stages of each flight: starting them, and reading their reports or giving them up."""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from time import monotonic
from typing import Any

from treequest import checks
from treequest.run.failures import Failure, classify
from treequest.run.flights import Flight, Flights
from treequest.run.jobs import Job, Report, map_answer
from treequest.run.options import Options
from treequest.run.problem import Stage
from treequest.run.problem_run import ProblemRun
from treequest.run.referee import Look
from treequest.run.result import search_error
from treequest.run.timeouts import Timeouts
from treequest.run.workers import Workers
from treequest.state import Record
from treequest.state.loans import lend, lend_answer
from treequest.types import FailedCall, Result, UnreportedCost

logger = logging.getLogger("treequest")


class Dispatcher:
    """It never waits. `wake` is called, from any thread, when `collect` has something to do.

    `signals` gives the count of Ctrl-C and SIGTERM so far.
    """

    def __init__(
        self,
        flights: Flights,
        workers: Workers,
        options: Options,
        wake: Callable[[], object],
        signals: Callable[[], int],
    ) -> None:
        self.pool = flights.pool
        self._signals = signals
        self.inbox: deque[tuple[Flight, Report]] = deque()
        self._flights = flights
        self._workers = workers
        self._options = options
        self._wake = wake
        self._to_generate: list[Flight] = []
        self._to_evaluate: deque[Flight] = deque()
        self._running: dict[Flight, None] = {}
        self._evaluating = 0
        self.timeouts = Timeouts(self._running, workers, options)

    # Starting

    def add_trial(self, run: ProblemRun, record: Record, is_last_resort: bool) -> None:
        stage = run.actions[record.action].generate
        self.pool.throttle(stage.route).in_flight += 1
        run.breakers[record.action].started(is_last_resort)
        self._to_generate.append(self._flights.admit(run, record, stage, is_last_resort))

    def add_evaluation(self, run: ProblemRun, subject: Record | Look, stage: Stage) -> None:
        """A second look, or an answer that was left without a score."""
        flight = self._flights.admit(run, subject, stage, False)
        if isinstance(subject, Record):
            flight.cost, flight.receipts, flight.has_reported_cost = subject.cost, subject.receipts, True
            self._flights.accounts.await_score(run, subject, stage.route)
        self._to_evaluate.append(flight)

    def start_jobs(self) -> None:
        """Call this once the checkpoint holds what was added."""
        now, queue = monotonic(), self._to_evaluate
        while queue and self._evaluating < self._options.eval_concurrency:
            route = queue[0].stage.route
            if route in self.pool.dropped:
                self._flights.fail(queue.popleft(), self.pool.dropped[route].error)
                self._wake()
            elif self.pool.throttle(route).has_room(now):
                self.pool.throttle(route).in_flight += 1
                self._evaluating += 1
                self._start(queue.popleft())
            else:
                break
        flights, self._to_generate = self._to_generate, []
        for flight in flights:
            self._start(flight)

    def _start(self, flight: Flight) -> None:
        run, subject, state = flight.run, flight.subject, flight.run.state
        gives: Any = "verdict"
        if isinstance(subject, Look):
            loan, parent = lend_answer(run.answer_for(subject), state), state.ledger.parent[subject.node]
        elif flight.stage.route.is_evaluation:
            loan, parent = lend_answer(subject.payload, state), subject.parent
        else:
            loan, parent = lend(state, subject.parent), subject.parent
            gives = "answer" if run.actions[subject.action].evaluate else "result"
        flight.job = Job(flight.stage.function, loan, gives, run.parent(parent), state.ledger.header.minimize)
        flight.started, flight.signals = monotonic(), self._signals()
        self._running[flight] = None
        flight.handle = self._workers.start(flight.job, partial(self._deliver, flight))
        self.timeouts.add(flight, flight.started)

    def _deliver(self, flight: Flight, report: Report) -> None:
        self.inbox.append((flight, report))
        self._wake()

    # Giving up

    def withdraw_unstarted(self) -> None:
        """Take back all that costs nothing to take back. A paid answer keeps its turn to be scored, if it can be."""
        now, waiting, self._to_evaluate = monotonic(), self._to_evaluate, deque()
        for flight in waiting:
            is_wanted = isinstance(flight.subject, Record) and now >= self.pool.throttle(flight.stage.route).not_before
            (self._to_evaluate.append if is_wanted else self._flights.withdraw)(flight)
        for flight in self._to_generate:
            self.pool.throttle(flight.stage.route).in_flight -= 1
            self._flights.withdraw(flight)
        self._to_generate = []
        for flight in list(self._running):
            if not flight.stage.route.is_evaluation and flight.handle and self._workers.revoke(flight.handle):
                self._leave(flight)
                self._flights.withdraw(flight)

    def abandon(self, trials_only: bool = False) -> None:
        """Stop waiting for what is in flight."""
        self.withdraw_unstarted()
        while self._to_evaluate and not trials_only:
            self._flights.withdraw(self._to_evaluate.popleft())
        for flight in list(self._running):
            if not (trials_only and flight.stage.route.is_evaluation):
                self._abandon(flight, None)

    def _abandon(self, flight: Flight, failure: Failure | None) -> None:
        handle = flight.handle
        assert handle is not None
        self._leave(flight)
        handle.stop()
        presumed = self._flights.accounts.presume(flight.stage.route, handle.charges, handle.bounds)
        flight.receipts += tuple(handle.receipts)
        if failure is None:
            self._flights.close(flight, "CANCELLED", None, presumed=presumed)
        else:
            self._flights.blame(flight, failure)
            self._flights.fail(flight, failure.error, presumed=presumed)

    # Collecting

    def collect(self) -> None:
        """Enter the reports that have come, and the calls that are overdue."""
        while self.inbox:
            self._settle(*self.inbox.popleft())
        for flight in self.timeouts.overdue(monotonic()):
            self._abandon(flight, Failure(kind="own", error=TimeoutError(f"no answer in {self._options.timeout:g} s")))
        if self.timeouts.is_executor_stuck:
            self._flights.end(search_error(_STUCK_EXECUTOR))
        self._flights.accounts.catch_up()

    def _leave(self, flight: Flight) -> None:
        del self._running[flight]
        self.pool.throttle(flight.stage.route).in_flight -= 1
        self._evaluating -= flight.stage.route.is_evaluation

    def _settle(self, flight: Flight, report: Report) -> None:
        self.timeouts.last_progress = now = monotonic()
        if flight in self._running:
            self._leave(flight)
        elif isinstance(flight.subject, Look) or not report.has_run:
            return
        # Slurm and systemd send SIGTERM to the workers too, and then the signal is the cause to report.
        if (not report.has_run or isinstance(report.error, BrokenExecutor)) and not self._signals():
            self._flights.end(
                search_error(f"a call could not be started or ended: {report.error!r}. {_NEW_EXECUTOR}", report.error)
            )
        if not report.has_run:
            self._flights.withdraw(flight)
            return
        wallet, job = self.pool.wallet, flight.job
        assert job is not None
        stated = _stated_cost(report.error or (report.value if job.gives == "result" else None))
        if report.error is None:
            wallet.adopt_unit(report.charges, stated)
            if mixed := wallet.why_uncountable(report.charges, stated):
                self._flights.end(search_error(mixed, ValueError(mixed)))
        cost = wallet.cost_of(report.charges, stated)
        flight.cost += cost
        flight.has_reported_cost |= stated is not None or bool(report.charges)
        flight.receipts = tuple(dict.fromkeys(flight.receipts + report.receipts))
        if report.error is not None:
            self._settle_error(flight, report, report.error, cost)
            return
        self.pool.throttle(flight.stage.route).answered(now)
        if job.gives == "verdict":
            wallet.learn(flight.stage.route, cost, report.seconds)
        try:
            value = map_answer(job, report.value, job.loan.unpack)
        except Exception as error:  # unpickling runs the user's code
            self._settle_error(flight, report, error, cost)
            return
        if report.child_ended and self._signals() > flight.signals and job.gives != "answer":
            self._distrust(flight, value)
            return
        try:
            if job.gives == "answer":
                self._take_answer(flight, value)
            elif job.gives == "result":
                self._flights.take_result(flight, value)
            else:
                self._flights.take_verdict(flight, value)
        except (TypeError, ValueError) as error:
            if isinstance(error, checks.ScoreRangeError):
                flight.run.error = search_error(f"{flight.stage.route.action!r} gave a bad score: {error}", error)
            self._flights.blame(flight, Failure(kind="own", error=error))
            self._flights.fail(flight, error, reply=value)

    def _settle_error(self, flight: Flight, report: Report, error: BaseException, cost: float) -> None:
        route, pool = flight.stage.route, self.pool
        presumed = max(0.0, self._flights.accounts.presume(route, {}, {}) - cost) if report.is_cost_unknown else None
        # In the caller's thread, SystemExit may be the program's own answer to a signal; code under test may exit too.
        if isinstance(error, KeyboardInterrupt) or (
            isinstance(error, SystemExit) and report.is_inline and not route.is_evaluation
        ):
            self._flights.end(error)
            self._flights.close(flight, "CANCELLED", None, presumed=presumed)
            return
        failure = classify(error, cost > 0 or any(report.charges.values()), pool.throttle(route).has_answered)
        if pool.wallet.unit is None and "tokens" in report.charges and isinstance(flight.subject, Record):
            self._flights.accounts.charge_if_in_tokens(flight.run, flight.subject.trial_id, report.charges["tokens"])
        if failure.kind == "own":
            self._flights.blame(flight, failure)
        else:
            pool.turned_away(route, failure, monotonic())
        if flight.ticket is None and report.is_cost_unknown:  # it obeyed, and nothing new is known
            self._flights.amend_cost(flight)
        elif flight.ticket and route.is_evaluation and failure.kind == "unavailable" and route not in pool.dropped:
            self._to_evaluate.appendleft(flight)
        elif flight.ticket and failure.is_free and not route.is_evaluation:
            self._flights.withdraw(flight)
        else:
            self._flights.fail(
                flight, error, reply=error.result if isinstance(error, FailedCall) else None, presumed=presumed
            )

    def _distrust(self, flight: Flight, value: Any) -> None:
        """Ctrl-C may have ended a program that the score depends on, and a correct answer would look wrong."""
        if flight.stage.route.is_evaluation and flight.ticket:
            self._to_evaluate.append(flight)
            return
        logger.warning(
            "A call ran a program that Ctrl-C may have ended, so its answer is kept without its score. "
            "tq.run_command shields programs from Ctrl-C."
        )
        self._flights.close(flight, "CANCELLED", "its score was taken during Ctrl-C", reply=value)

    def _take_answer(self, flight: Flight, answer: Any) -> None:
        run, record = flight.run, flight.subject
        assert isinstance(record, Record)
        if isinstance(answer, Result):
            raise TypeError("with an evaluator, generate returns the bare state: spend with tq.current_call().charge")
        evaluate = run.actions[record.action].evaluate
        assert evaluate is not None
        flight.subject = record = record._replace(
            payload=checks.answer(answer), is_unscored=True, cost=flight.cost, receipts=flight.receipts
        )
        if run.original_of(answer, run.actions[record.action]) is not None:
            self._flights.score(flight, math.nan, None)
        elif flight.ticket is None:  # too late for its slot
            self._flights.close(flight, "FAILED", "TimeoutError: its answer came late, and is not scored yet")
            run.unscored.append(record)
        else:
            self._flights.accounts.await_score(run, record, evaluate.route)
            flight.stage = evaluate
            self._to_evaluate.append(flight)


_NEW_EXECUTOR = (
    "The calls that had not begun used no budget. Check that the functions and states pickle and that no worker "
    "crashes, and run again with a new executor: with a checkpoint, the search resumes"
)
_STUCK_EXECUTOR = (
    "the executor begins no call; those that waited used no budget. If every worker is held by a call that timed out, "
    "run programs through tq.run_command, or raise when tq.current_call().stopping, and resume with a new executor. "
    "If its workers are slow to start, or have other work, raise patience"
)


def _stated_cost(paid: object) -> float | None:
    """The cost that a generator returned or raised, if it is one."""
    if not isinstance(paid, Result | FailedCall) or isinstance(paid.cost, UnreportedCost | None):
        return None
    try:
        return checks.number(paid.cost, "cost", 0.0)
    except (TypeError, ValueError):
        return None
