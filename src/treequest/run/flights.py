"""Trials and second looks that hold a slot, and entering how each one ends."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from time import monotonic, time
from typing import Any

from treequest import checks
from treequest.run.accounts import Accounts
from treequest.run.failures import Failure
from treequest.run.jobs import Job
from treequest.run.pool import Pool, Ticket, warn_of_streak
from treequest.run.problem import Stage
from treequest.run.problem_run import ProblemRun
from treequest.run.referee import Look
from treequest.run.result import search_error
from treequest.run.workers import Handle
from treequest.state import Evaluation, Record, SearchState
from treequest.state.entries import TrialStatus
from treequest.types import Rejected, TrialId
from treequest.words import error_text

logger = logging.getLogger("treequest")

FAILED_LOOKS_TO_GIVE_UP = 20


@dataclass(slots=True, eq=False)
class Flight:
    """A trial or a look, from taking a slot until it ends. A trial may have two stages: generating, then evaluating."""

    run: ProblemRun
    subject: Record | Look
    stage: Stage
    ticket: Ticket | None  # None once nobody waits for it
    cost: float = 0.0  # reported so far
    has_reported_cost: bool = False
    receipts: tuple[str, ...] = ()
    job: Job | None = None
    handle: Handle | None = None
    started: float = 0.0  # its present stage
    signals: int = 0  # that had come by then


class Flights:
    """Each flight takes its slot here and gives it back here, with its entry in the log."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.accounts = Accounts(pool.wallet)
        self.trials_in_flight = 0
        self.fatal: BaseException | None = None  # to raise once the calls in flight are collected
        self.finished: list[tuple[ProblemRun, SearchState[Any], TrialId]] = []  # for on_result

    def admit(self, run: ProblemRun, subject: Record | Look, stage: Stage, is_last_resort: bool) -> Flight:
        if isinstance(subject, Look):
            run.looks_in_flight[subject.node] += 1
        else:
            run.trials_in_flight += 1
            self.trials_in_flight += 1
        return Flight(run, subject, stage, self.pool.admit(stage.route, is_last_resort=is_last_resort))

    def end(self, error: BaseException) -> None:
        self.fatal = self.fatal or error

    def take_result(self, flight: Flight, result: Any) -> None:
        answer, score, _, terminal = checks.result_parts(result)
        header = flight.run.state.ledger.header
        checked = checks.score(score, header.score_range, header.minimize)
        self._complete(flight, answer, checked, score.feedback if type(score) is Rejected else None, terminal=terminal)

    def take_verdict(self, flight: Flight, verdict: Any) -> None:
        header = flight.run.state.ledger.header
        score, feedback = checks.verdict(verdict, header.score_range, header.minimize)
        if isinstance(flight.subject, Record):
            self.score(flight, score, feedback)
        else:
            flight.run.failed_looks = 0
            self._add_evaluation(flight, flight.subject, score=score, feedback=feedback, cost=flight.cost)

    def score(self, flight: Flight, score: float, feedback: str | None) -> None:
        """An answer whose text was seen before takes that one's score instead."""
        run, record = flight.run, flight.subject
        assert isinstance(record, Record)
        action, answer = run.scoring_action(record.action), record.payload
        assert action is not None
        twin = run.original_of(answer, action)
        if twin is not None:
            run.revise()
            score, feedback = run.state.score_of(twin), run.state.feedback_of(twin)
        if action.with_feedback is not None:
            answer = action.with_feedback(answer, feedback or "")
        self._complete(flight, answer, score, feedback, twin=twin)

    def _complete(self, flight: Flight, answer: Any, score: float, feedback: str | None, **fields: Any) -> None:
        run, record, wallet = flight.run, flight.subject, self.pool.wallet
        assert isinstance(record, Record)
        if record.action in run.actions:
            route = run.actions[record.action].generate.route
            wallet.learn(route, flight.cost, time() - record.created)
            self.pool.breaker(route).succeeded()
            run.breakers[record.action].succeeded()
        if wallet.limit < math.inf and not flight.has_reported_cost:
            how = (
                "call tq.current_call().charge(cost)" if record.is_unscored else "return tq.Result(state, score, cost)"
            )
            problem = f"max_cost needs costs, and {record.action!r} gave none: {how}"
            self.end(search_error(problem, ValueError(problem)))
        complete = Record(
            trial_id=record.trial_id,
            parent=record.parent,
            action=record.action,
            created=record.created,
            status="COMPLETE",
            completed=time(),
            payload=answer,
            score=score,
            cost=flight.cost,
            is_cost_presumed=record.action in run.actions and run.actions[record.action].generate.is_cost_unknown,
            feedback=feedback,
            receipts=flight.receipts,
            **fields,
        )
        self._finish(flight, complete)

    def blame(self, flight: Flight, failure: Failure) -> None:
        """Count a call's own failure against its action, on this problem and, once a streak, on all."""
        run, record, ticket = flight.run, flight.subject, flight.ticket
        if ticket is None or ticket.route.is_evaluation or not isinstance(record, Record):
            return
        breaker, now = run.breakers[record.action], monotonic()
        self.pool.failed(ticket.route, failure, now, is_news=not breaker.streak)
        if breaker.failed(failure, run.state.asked, now):
            warn_of_streak(repr(record.action) + (f" on {run.name!r}" if run.name else ""), breaker)

    def fail(self, flight: Flight, error: BaseException, reply: Any = None, presumed: float | None = None) -> None:
        run = flight.run
        run.last_error = error
        logger.info("A call of %r failed.", flight.stage.route.action, exc_info=error)
        if isinstance(flight.subject, Look):
            run.failed_looks += 1
            if flight.subject.purpose == "start" or run.failed_looks >= FAILED_LOOKS_TO_GIVE_UP:
                what = (
                    "the start could not be scored" if flight.subject.purpose == "start" else "evaluations keep failing"
                )
                run.error = run.error or search_error(f"{what}: {error_text(error)}", error)
            elif run.failed_looks == 1:
                logger.warning("A call of %s failed: %.300s", flight.stage.route.action, error_text(error))
        self.close(flight, "FAILED", error_text(error), reply, presumed)

    def close(
        self, flight: Flight, status: TrialStatus, error: str | None, reply: Any = None, presumed: float | None = None
    ) -> None:
        """End with no score. `presumed` is the cost of a stage that did not report."""
        run, subject, cost = flight.run, flight.subject, flight.cost + (presumed or 0.0)
        if isinstance(subject, Look):
            self._add_evaluation(flight, subject, score=None, error=error or "it was cancelled", cost=cost)
            return
        route = flight.stage.route
        if presumed is None and cost and not route.is_evaluation:
            self.pool.wallet.learn(route, cost, time() - subject.created)
        elif presumed is not None and self.pool.wallet.price(route) is None and not route.is_evaluation:
            self.accounts.charge_when_priced(run, subject.trial_id, route)
        record = subject._replace(
            status=status,
            completed=time(),
            payload=subject.payload if subject.is_unscored else reply,
            cost=cost,
            error=error,
            is_cost_presumed=presumed is not None,
            receipts=flight.receipts,
        )
        self._finish(flight, record)

    def _finish(self, flight: Flight, record: Record) -> None:
        # A call that was given up is news again only if it gave a scored answer after all.
        is_news = record.status == "COMPLETE" or (record.status == "FAILED" and flight.ticket is not None)
        self._release(flight)
        self.accounts.write(flight.run, record)
        if is_news:
            self.finished.append((flight.run, flight.run.state, record.trial_id))

    def _add_evaluation(self, flight: Flight, look: Look, **fields: Any) -> None:
        self._release(flight)
        evaluation = Evaluation(
            node=look.node,
            purpose=look.purpose,
            completed=time(),
            seconds=monotonic() - flight.started if flight.started else 0.0,
            receipts=flight.receipts,
            **fields,
        )
        self.accounts.add_evaluation(flight.run, evaluation)

    def withdraw(self, flight: Flight) -> None:
        """Undo what was never paid for. An answer that waits for its score is kept for the next run."""
        subject, run = flight.subject, flight.run
        if flight.cost or (isinstance(subject, Record) and subject.is_unscored):
            self.close(flight, "CANCELLED", None)
            return
        self._release(flight, is_withdrawn=True)
        run.become(run.state.withdraw(subject.trial_id) if isinstance(subject, Record) else run.state)

    def _release(self, flight: Flight, is_withdrawn: bool = False) -> None:
        run, subject, ticket = flight.run, flight.subject, flight.ticket
        if ticket is None:
            return
        flight.ticket = None
        self.pool.release(ticket, is_withdrawn)
        if isinstance(subject, Look):
            run.looks_in_flight -= Counter([subject.node])
            return
        run.trials_in_flight -= 1
        self.trials_in_flight -= 1
        if not ticket.route.is_evaluation:
            run.breakers[subject.action].in_flight -= 1

    def amend_cost(self, flight: Flight) -> None:
        assert isinstance(flight.subject, Record)
        record = flight.run.state.find(flight.subject.trial_id)
        if record is not None and flight.cost > record.cost:
            self.accounts.write(flight.run, record._replace(cost=flight.cost))
