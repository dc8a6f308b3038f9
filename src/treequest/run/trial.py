"""A call's life, from top to bottom: reserve, ask, generate, save, evaluate, tell; and wait on if it was given up."""

import logging
import math
from collections.abc import Callable
from time import time
from typing import Any

from treequest.algos.base import Expansion
from treequest.common import checks
from treequest.common.wording import error_text
from treequest.run.budget import Reservation
from treequest.run.evaluations import wait_for_slot
from treequest.run.failures import Failure
from treequest.run.jobs import Gives, Job
from treequest.run.pool import AttemptResult
from treequest.run.problem import Action
from treequest.run.problem_run import ProblemRun
from treequest.run.result import search_error
from treequest.state import ROOT, Record
from treequest.state.entries import GIVEN, TrialStatus
from treequest.state.private_copy import PrivateCopy, copy_of
from treequest.types import Rejected, Result

logger = logging.getLogger("treequest")


def begin_trial(
    problem: ProblemRun, actions: tuple[str, ...], expansion: Expansion | None, is_last_resort: bool
) -> tuple["TrialRun", Reservation]:
    """Ask, and take the slot and the money at once, so that the next choice counts them."""
    algo, pool = problem.shared.algo, problem.shared.pool
    if is_last_resort:  # what keeps failing may be a node's prompt, and not the action
        expansion = ROOT, actions[0]
    state, record = algo.begin(problem.state, actions, expansion)
    problem.commit(state)
    action = problem.actions[record.action]
    reservation = pool.reserve_call(action.routes, is_last_resort)
    problem.breakers[record.action].admit(reservation, is_last_resort)
    reservation.join(problem.trials)
    reservation.join(problem.shared.trials)
    return TrialRun(problem, record, action), reservation


class TrialRun:
    """The one owner of a trial until nothing more can come of it. Nothing else writes its record meanwhile."""

    def __init__(self, problem: ProblemRun, record: Record, action: Action) -> None:
        self._problem, self._record, self._action = problem, record, action
        self._pool = problem.shared.pool
        self._cost, self._evaluation_cost, self._tokens = record.cost, record.evaluation_cost, record.tokens
        self._receipts = record.receipts
        self._has_reported_cost = record.is_unscored
        self._is_to_blame = False  # whether a failure would count against its action

    async def call(self, reservation: Reservation) -> None:
        """The scheduler has saved the trial by the time that this begins."""
        with reservation:
            self._is_to_blame = True
            outcome = await self._pool.attempt(self._generation(), reservation, self._problem.shared.backend)
            self._count(outcome)
            if outcome.failure and outcome.failure.is_free:
                reservation.refund_call()
                self._problem.commit(self._problem.state.withdraw(self._record.trial_id))
                return
            if self._keep_answer(outcome):
                self._problem.write(self._with_costs(self._record))
                await self._problem.shared.journal.saved()
                outcome = await self._evaluate(reservation)
            self._end(outcome)
        if outcome.late:
            await self._collect_late(outcome)

    async def score(self, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """For an answer that is kept without a score. One that was paid for and not tried yet may pass the limit."""
        assert self._action.evaluate is not None
        route, must_fit = self._action.evaluate.route, self._record.status == "FAILED" or self._record.action == GIVEN
        if reservation := await wait_for_slot(self._problem, route, must_fit, is_trial=True, is_wanted=is_wanted):
            with reservation:
                outcome = await self._evaluate(reservation)
                self._end(outcome)
            if outcome.late:
                self._problem.shared.spawn(self._collect_late(outcome))

    async def _collect_late(self, given_up: AttemptResult) -> None:
        """Its slot is free again, but its answer and its cost still count if they come."""
        self._is_to_blame = False
        outcome = await self._pool.late_outcome(given_up)
        stored = self._problem.state.find(self._record.trial_id)
        if outcome is None or stored is None:
            return
        self._pool.budget.spent -= stored.cost - self._cost  # what was presumed
        self._problem.shared.uncounted.pop(stored.trial_id, None)
        self._count(outcome)
        if self._keep_answer(outcome):
            error = "TimeoutError: its answer came late, and is not scored yet"
            self._record = self._record._replace(status="FAILED")
            self._close("FAILED", error, outcome, is_news=False)
            await self.score()
        elif outcome.failure:
            self._close(stored.status, stored.error, outcome, is_news=False)
        else:
            self._end(outcome)

    # Its two attempts

    def _generation(self) -> Job:
        problem, parent, stage = self._problem, self._record.parent, self._action.generate
        gives: Gives = "answer" if self._action.evaluate else "answer and score"
        feedback = None
        if problem.example_looks:
            shown, feedback = problem.example_looks.to_show(problem.state.original_of(parent))
            self._record = self._record._replace(shown=shown)
        return stage.job(
            copy_of(problem.state, parent), gives, problem.parent(parent, feedback), problem.definition.minimize
        )

    def _keep_answer(self, outcome: AttemptResult) -> bool:
        """Whether a generator's outcome is an answer for the evaluator."""
        if outcome.failure or self._action.evaluate is None or self._record.is_unscored:
            return False
        try:
            if isinstance(outcome.value, Result):
                raise TypeError(
                    "with an evaluator, generate returns the bare state: spend with tq.current_call().charge"
                )
            self._record = self._record._replace(payload=checks.answer(outcome.value), is_unscored=True)
        except (TypeError, ValueError) as error:
            outcome.failure = Failure("own", error)
        return outcome.failure is None

    async def _evaluate(self, reservation: Reservation) -> AttemptResult:
        problem, record, stage = self._problem, self._record, self._action.evaluate
        assert stage is not None
        if problem.example_looks or problem.original_of(record.payload, self._action) is not None:
            return AttemptResult()
        argument = PrivateCopy(record.payload, problem.state)
        job = stage.job(argument, "other", problem.parent(record.parent), problem.definition.minimize)
        outcome = await self._pool.evaluate(job, reservation, problem.shared.backend)
        self._count(outcome)
        return outcome

    def _count(self, outcome: AttemptResult) -> None:
        self._cost += outcome.cost
        self._evaluation_cost += outcome.cost * self._record.is_unscored
        self._tokens += outcome.tokens
        self._has_reported_cost |= outcome.has_reported_cost
        if outcome.receipts:
            self._receipts = tuple(dict.fromkeys(self._receipts + outcome.receipts))

    # How it ends

    def _end(self, outcome: AttemptResult) -> None:
        failure = outcome.failure
        if outcome.is_distrusted:
            logger.warning(
                "A call ran a program that Ctrl-C may have ended, so its answer is kept without its score. "
                "tq.run_command shields programs from Ctrl-C."
            )
            self._close("CANCELLED", "its score was taken during Ctrl-C", outcome, is_news=False)
        elif failure is None:
            try:
                complete = self._scored(outcome.value)
            except (TypeError, ValueError) as error:
                if isinstance(error, checks.ScoreRangeError):
                    self._problem.error = search_error(f"{self._record.action!r} gave a bad score: {error}", error)
                self._fail(Failure("own", error), outcome)
            else:
                self._tell(complete)
        elif failure.kind == "cancelled":
            self._close("CANCELLED", None, outcome, is_news=False)
        else:
            self._fail(failure, outcome)

    def _scored(self, value: Any) -> Record:
        """From what the evaluator gave, or the generator if there is none. A text seen before keeps its score."""
        problem, record, action = self._problem, self._record, self._action
        header, original, terminal = problem.state.ledger.header, None, False
        if record.is_unscored:
            answer, original = record.payload, problem.original_of(record.payload, action)
            if original is None and problem.example_looks:
                score, feedback = problem.example_looks.expected_below(problem.state.original_of(record.parent)), None
            elif original is None:
                score, feedback = checks.evaluation(value, header.score_range, header.minimize)
            else:
                problem.revise()
                score, feedback = problem.state.score_of(original), problem.state.feedback_of(original)
            answer = answer if action.with_feedback is None else action.with_feedback(answer, feedback or "")
        else:
            answer, given, _, terminal = checks.result_parts(value)
            score = checks.score(given, header.score_range, header.minimize)
            feedback = given.feedback if type(given) is Rejected else None
        return Record(
            trial_id=record.trial_id,
            parent=record.parent,
            action=record.action,
            created=record.created,
            status="COMPLETE",
            completed=time(),
            payload=answer,
            score=score,
            cost=self._cost,
            terminal=terminal,
            feedback=feedback,
            is_cost_presumed=record.action in problem.actions and action.is_cost_unknown,
            duplicate_of=original,
            receipts=self._receipts,
            evaluation_cost=self._evaluation_cost,
            shown=record.shown or () if problem.example_looks else None,
        )

    def _tell(self, complete: Record) -> None:
        problem, pool, name = self._problem, self._pool, complete.action
        if name in problem.actions:
            pool.health.breaker(self._action.generate.route).succeeded()
            problem.breakers[name].succeeded()
        problem.write(complete, is_news=True)
        may_pay_for_examples = problem.example_looks and (problem.look_cost or not problem.example_looks.looks)
        if pool.budget.max_cost < math.inf and not (self._has_reported_cost or may_pay_for_examples):
            how = (
                "call tq.current_call().charge(cost)"
                if self._action.evaluate
                else "return tq.Result(state, score, cost)"
            )
            message = f"max_cost needs costs, and {name!r} gave none: {how}"
            pool.halt(search_error(message, ValueError(message)))

    def _fail(self, failure: Failure, outcome: AttemptResult) -> None:
        problem, pool, name = self._problem, self._pool, self._record.action
        problem.last_error = failure.error
        logger.info("A call of %r failed.", name, exc_info=failure.error)
        if self._is_to_blame and failure.kind in ("own", "doubtful"):
            breaker = problem.breakers[name]
            pool.blame(self._action.generate.route, failure, is_news=not breaker.streak)
            breaker.failed(failure, problem.state.asked, pool.loop.time())
            pool.notify_at(breaker.not_before)
        failed = self._close("FAILED", error_text(failure.error), outcome, is_news=self._is_to_blame)
        if failure.kind == "doubtful" and self._is_to_blame:
            problem.to_score_again.append(failed)

    def _close(self, status: TrialStatus, error: str | None, outcome: AttemptResult, is_news: bool) -> Record:
        """End with no score, and keep whatever came."""
        record = self._record
        record = self._with_costs(record)._replace(
            status=status,
            completed=time(),
            payload=record.payload if record.is_unscored else outcome.value,
            cost=self._cost + (outcome.presumed or 0.0),
            error=error,
            is_cost_presumed=outcome.presumed is not None,
        )
        self._problem.write(record, is_news)
        if record.tokens or outcome.unpriced:
            self._problem.shared.uncounted[record.trial_id] = self._problem, outcome.unpriced
        return record

    def _with_costs(self, record: Record) -> Record:
        return record._replace(
            cost=self._cost, evaluation_cost=self._evaluation_cost, tokens=self._tokens, receipts=self._receipts
        )
