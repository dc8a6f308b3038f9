"""What all the work of a run shares. `Pool.attempt` is the only place that runs a user's function and pays for it."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from treequest.common import checks
from treequest.run import health
from treequest.run.backends import Backend
from treequest.run.budget import MIXED_UNITS, Reservation, Route, RunBudget
from treequest.run.failures import Failure, classify
from treequest.run.health import Health
from treequest.run.jobs import Job, Report, map_answer
from treequest.run.result import search_error
from treequest.run.started_job import StartedJob
from treequest.types import FailedCall, Result, UnreportedCost

T = TypeVar("T")

DOUBTFUL_TRIES, LONGEST_DOUBTFUL_PAUSE = 4, 60.0


@dataclass(slots=True)
class AttemptResult:
    """How an attempt ended, and what it cost with all its tries."""

    value: Any = None  # with a failure, what it gave all the same
    failure: Failure | None = None
    cost: float = 0.0  # as reported
    has_reported_cost: bool = False
    presumed: float | None = None  # what it is taken to have cost beyond that, if it never reported in full
    unpriced: Route | None = None  # if there was nothing to presume that from
    tokens: float = 0.0  # charged before the budget had a unit, and so not in `cost`
    receipts: tuple[str, ...] = ()
    seconds: float = 0.0
    is_distrusted: bool = False  # Ctrl-C may have ended a program that its score depends on
    late: StartedJob | None = None  # it was given up, and may yet report


class Pool:
    """Use it on the thread of `loop`. `on_change` hears whenever there may be room for another call."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        *,
        concurrency: int,
        max_calls: float,
        max_cost: float,
        unit: str | None = None,
        eval_concurrency: float = math.inf,
        timeout: float = math.inf,
        patience: float | None = None,
    ) -> None:
        self.loop = loop
        self.budget = RunBudget(concurrency, max_calls, max_cost, unit, self.notify)
        self.health = Health(patience)
        self.error: BaseException | None = None  # what halted it
        self.is_stopping = False  # then nothing new starts
        self.on_change: Callable[[], object] = lambda: None
        self.signals: Callable[[], int] = lambda: 0  # counts Ctrl-C and SIGTERM
        self._eval_concurrency, self._timeout, self._patience = eval_concurrency, timeout, patience
        self._evaluating: set[Reservation] = set()
        self._awaited: dict[StartedJob, None] = {}
        self._is_abandoning = False
        self._queues: defaultdict[Hashable, deque[tuple[Callable[[], Any], asyncio.Future[Any]]]] = defaultdict(deque)
        self._last_progress = loop.time()
        self._has_timed_out = False

    # Waiting for room

    async def wait(self, queue: Hashable, take: Callable[[], T | None]) -> T:
        """Stand in a queue until `take` gives something. It is tried after each change, and claims what it needs."""
        waiting = self._queues[queue]
        if not waiting and (taken := take()) is not None:
            return taken
        future: asyncio.Future[T] = self.loop.create_future()
        waiting.append((take, future))
        return await future

    def is_waited_for(self, queue: Hashable) -> bool:
        return bool(self._queues.get(queue))

    @property
    def evaluations_due(self) -> int:
        """Those that run, or hold a slot and wait for their turn."""
        return len(self._evaluating) + sum(len(self._queues[key]) for key in self._queues if isinstance(key, Route))

    def notify(self) -> None:
        for waiting in self._queues.values():
            while waiting and (taken := waiting[0][0]()) is not None:
                waiting.popleft()[1].set_result(taken)
        self.on_change()

    def notify_at(self, time: float) -> None:
        """When a pause ends. A loop may run a timer a moment early."""
        if time > self.loop.time():
            self.loop.call_at(time, lambda: self.notify_at(time) if time > self.loop.time() else self.notify())

    def has_room(self, route: Route, now: float, is_last_resort: bool) -> bool:
        """Whether a call may start, given a slot, budget and money. `is_last_resort`: no other action works."""
        return (
            route not in self.health.dropped
            and self.health.server(route).has_room(now)
            and self.health.breaker(route).has_room(self.budget.calls, now, is_last_resort)
            and not self.budget.is_waiting_for_price(route)
        )

    def reserve_call(self, routes: Sequence[Route], is_last_resort: bool, samples: int = 1) -> Reservation:
        """For a call that `has_room`, and for its evaluation if that is the second route."""
        reservation = self.budget.reserve(routes, self.loop.time(), samples)
        reservation.join(self.health.server(routes[0]).in_flight)
        self.health.breaker(routes[0]).admit(reservation, is_last_resort)
        return reservation

    def blame(self, route: Route, failure: Failure, is_news: bool = True) -> None:
        """Count a call's own failure against its action."""
        self.health.failed(route, failure, self.budget.calls, self.loop.time(), is_news)
        self.notify_at(self.health.breaker(route).not_before)

    # Stopping

    def halt(self, error: BaseException) -> None:
        """Start nothing new. What is in flight is collected, and a paid answer still gets its score."""
        self.error, self.is_stopping = self.error or error, True
        for started in self._awaited:
            started.wake()
        self.notify()

    def abandon(self, *, calls_only: bool = False) -> None:
        """Stop waiting for what is in flight."""
        self._is_abandoning |= not calls_only
        self.is_stopping |= not calls_only
        for started in self._awaited:
            started.is_abandoned |= not (calls_only and started.job.route.is_evaluation)
            started.wake()
        self.notify()

    # One attempt

    async def attempt(
        self, job: Job, reservation: Reservation, backend: Backend, outcome: AttemptResult | None = None
    ) -> AttemptResult:
        """Run a job once and pay for it, adding to the `outcome` of any earlier tries. It has its server's turn.

        A job that is overdue is not cancelled, as its answer may still come.
        """
        outcome, route = outcome or AttemptResult(), job.route
        outcome.value, outcome.failure, outcome.is_distrusted = None, None, False
        try:
            if self.is_stopping and not route.is_evaluation:
                outcome.failure = _never_begun()
                return outcome
            started = StartedJob(job, backend, self.loop, self.signals())
            self._awaited[started] = None
            due = started.started + self._timeout
            while started.report is None and (due := self._keep_waiting(started, backend, due, outcome)) > -math.inf:
                await started.news(due)
            del self._awaited[started]
        finally:
            self.health.server(route).in_flight.discard(reservation)
            self._evaluating.discard(reservation)
        if outcome.failure is None and started.report is not None:
            self._last_progress = started.ended
            self._take_report(started, started.report, outcome, reservation.samples)
        if not route.is_evaluation:
            reservation.settle(route)
        self.notify()
        return outcome

    async def evaluate(
        self, job: Job, reservation: Reservation, backend: Backend, tries: int = DOUBTFUL_TRIES
    ) -> AttemptResult:
        """Attempt an evaluation when its server has room, and again while that turns it away and there is money.

        `tries` is for an error that may not be the server's. A call is never tried again, since the next one
        may well go to another action.
        """
        outcome, route, doubts = AttemptResult(), job.route, 0
        while await self.wait(route, partial(self._take_turn, route, reservation)):
            failure = (await self.attempt(job, reservation, backend, outcome)).failure
            kind = failure and failure.kind
            doubts += kind == "doubtful"
            is_due_again = kind == "unavailable" or (kind == "doubtful" and doubts < tries)
            has_money = outcome.presumed is None and (not outcome.cost or self.budget.left > 0)
            if not ((is_due_again or outcome.is_distrusted) and has_money):
                return outcome
            if failure and kind == "doubtful":
                await self._pause(failure.retry_after or health.FIRST_PAUSE * 2**doubts)
        outcome.failure, outcome.is_distrusted = self.health.dropped.get(route) or _never_begun(), False
        return outcome

    async def late_outcome(self, given_up: AttemptResult) -> AttemptResult | None:
        """Wait for what an attempt that was given up reports after all. The caller takes back what was presumed."""
        started = given_up.late
        assert started is not None
        started.is_abandoned = False
        self._awaited[started] = None
        while started.report is None and not started.is_abandoned:
            await started.news()
        del self._awaited[started]
        if started.report is None or not started.report.has_run:
            return None
        outcome = AttemptResult()
        self._take_report(started, started.report, outcome, 1)
        return outcome

    def _take_turn(self, route: Route, reservation: Reservation) -> bool | None:
        """None while an evaluation has to wait for its server, and False if its turn will not come."""
        server, now = self.health.server(route), self.loop.time()
        if route in self.health.dropped or self._is_abandoning or (self.error and now < server.not_before):
            return False
        if len(self._evaluating) >= self._eval_concurrency or not server.has_room(now):
            return None
        reservation.join(server.in_flight)
        reservation.join(self._evaluating)
        return True

    async def _pause(self, seconds: float) -> None:
        end, queue = self.loop.time() + min(seconds, LONGEST_DOUBTFUL_PAUSE), object()
        self.notify_at(end)
        await self.wait(queue, lambda: self.is_stopping or self.loop.time() >= end or None)
        del self._queues[queue]

    def _keep_waiting(self, started: StartedJob, backend: Backend, due: float, outcome: AttemptResult) -> float:
        """Until when to wait for a report. If no longer, that is minus infinity, and `outcome` says why."""
        if due < math.inf and (now := self.loop.time()) >= due:
            waited = backend.seconds_waited(started.handle)  # its time in a queue does not count
            due = (now if waited is None else started.started + waited) + self._timeout
            if due <= now:
                self._last_progress, self._has_timed_out = now, True
                self._give_up(started, outcome, Failure("own", TimeoutError(f"no answer in {self._timeout:g} s")))
            elif waited is None and now - self._last_progress > self._patience_with_executor():
                self.halt(search_error(_STUCK_EXECUTOR))
                started.is_abandoned = True
        is_unwanted = started.is_abandoned or (self.is_stopping and not started.job.route.is_evaluation)
        if is_unwanted and outcome.failure is None:
            if backend.revoke(started.handle):
                outcome.failure = _never_begun()
            elif started.is_abandoned:
                self._give_up(started, outcome, Failure("cancelled", CancelledError()))
        return due if outcome.failure is None else -math.inf

    def _patience_with_executor(self) -> float:
        """Unless a call of ours holds them, its workers are starting, or have other work."""
        usual = 0.0 if self._has_timed_out else health.PATIENCE
        return max(3 * self._timeout, usual if self._patience is None else self._patience)

    def _give_up(self, started: StartedJob, outcome: AttemptResult, failure: Failure) -> None:
        handle, seconds = started.handle, self.loop.time() - started.started
        handle.stop()
        self._presume(started, seconds, handle.charges, outcome)
        outcome.receipts += tuple(handle.receipts)
        outcome.failure, outcome.seconds, outcome.late = failure, seconds, started

    def _take_report(self, started: StartedJob, report: Report, outcome: AttemptResult, samples: int) -> None:
        job, budget, error, seconds = started.job, self.budget, report.error, started.ended - started.started
        # Slurm and systemd send SIGTERM to the workers too, and then the signal is the cause to report.
        if (not report.has_run or isinstance(error, BrokenExecutor)) and not self.signals():
            self.halt(search_error(f"a call could not be started or ended: {error!r}. {_NEW_EXECUTOR}", error))
        if not report.has_run:
            outcome.failure = _never_begun()
            return
        stated = _stated_cost(error or (report.value if job.gives == "answer and score" else None))
        if error is None and (report.charges or stated is not None):
            self._adopt_unit(report, stated)
        cost = budget.cost_of(report.charges, stated)
        if report.is_cost_unknown:
            self._presume(started, seconds, report.charges, outcome, cost)
        elif cost or error is None:
            budget.learn(job.route, cost, seconds, samples)
        budget.spent += cost
        outcome.cost, outcome.seconds = outcome.cost + cost, seconds
        outcome.has_reported_cost |= stated is not None or bool(report.charges)
        outcome.tokens += report.charges.get("tokens", 0.0) if budget.unit is None else 0.0
        outcome.receipts += report.receipts
        if error is None:
            self.health.server(job.route).answered(started.ended)
            outcome.is_distrusted = report.is_exposed and job.gives != "answer" and self.signals() > started.signals
            try:
                outcome.value = map_answer(job, report.value, job.argument.unpack)
            except Exception as problem:  # unpickling runs the user's code
                outcome.failure = Failure("own", problem)
        else:
            outcome.value = error.result if isinstance(error, FailedCall) else None
            outcome.failure = self._failure(job.route, report, error, has_paid=cost > 0 or any(report.charges.values()))

    def _presume(
        self,
        started: StartedJob,
        seconds: float,
        charges: Mapping[str, float],
        outcome: AttemptResult,
        paid: float = 0.0,
    ) -> None:
        presumed = self.budget.presumed_cost(started.job.route, seconds, charges, started.handle.bounds)
        outcome.presumed = max(0.0, (presumed or 0.0) - paid)
        outcome.unpriced = started.job.route if presumed is None and not paid else None
        self.budget.spent += outcome.presumed

    def _adopt_unit(self, report: Report, stated: float | None) -> None:
        """From a call that worked. One that states its own cost is taken at its word, whatever it charged."""
        budget, charges = self.budget, report.charges
        if budget.unit is None:
            budget.unit = "tokens" if stated is None and "money" not in charges else "money"
        if stated is None and budget.max_cost < math.inf and any(charges[one] for one in charges if one != budget.unit):
            self.halt(search_error(MIXED_UNITS, ValueError(MIXED_UNITS)))

    def _failure(self, route: Route, report: Report, error: BaseException, has_paid: bool) -> Failure:
        # In the caller's thread, SystemExit may be the program's own answer to a signal; code under test may exit too.
        is_exit = isinstance(error, SystemExit) and report.is_inline and not route.is_evaluation
        if is_exit or isinstance(error, KeyboardInterrupt):
            self.halt(error)
            return Failure("cancelled", error)
        server = self.health.server(route)
        failure = classify(
            error, is_evaluation=route.is_evaluation, has_paid=has_paid, has_answered=server.has_answered
        )
        if failure.kind == "doubtful":
            server.narrow()
        elif failure.kind != "own":
            self.health.turned_away(route, failure, self.loop.time())
            self.notify_at(server.not_before)
        return failure


_NEW_EXECUTOR = (
    "The calls that had not begun used no budget. Check that the functions and states pickle and that no worker "
    "crashes, and run again with a new executor: with a checkpoint, the search resumes"
)
_STUCK_EXECUTOR = (
    "the executor begins no call; those that waited used no budget. If every worker is held by a call that timed out, "
    "run programs through tq.run_command, or raise when tq.current_call().stopping, and resume with a new executor. "
    "If its workers are slow to start, or have other work, raise patience"
)


def _never_begun() -> Failure:
    return Failure("cancelled", CancelledError(), is_free=True)


def _stated_cost(paid: object) -> float | None:
    """The cost that a generator returned or raised, if it is one."""
    if not isinstance(paid, (Result, FailedCall)) or paid.cost is None or isinstance(paid.cost, UnreportedCost):
        return None
    try:
        return checks.number(paid.cost, "cost", 0.0)
    except (TypeError, ValueError):
        return None
