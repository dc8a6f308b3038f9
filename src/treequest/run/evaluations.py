"""Any evaluation but a trial's first: waiting for its slot, running it, and entering its score."""

import logging
from collections.abc import Callable
from time import time
from typing import Literal

from treequest.common import checks
from treequest.common.wording import error_text
from treequest.run.budget import Reservation, Route
from treequest.run.failures import Failure
from treequest.run.jobs import Job
from treequest.run.pool import DOUBTFUL_TRIES, AttemptResult, Pool
from treequest.run.problem_run import ProblemRun
from treequest.run.result import search_error
from treequest.scoring.examples import brief
from treequest.state import Evaluation
from treequest.state.entries import Purpose
from treequest.state.private_copy import PrivateCopy
from treequest.types import NodeId

logger = logging.getLogger("treequest")

FAILED_LOOKS_TO_GIVE_UP = 20
FIRST_FAILURES = 10  # examples, while none has given a score
EXAMPLE_TEXT = 100  # characters
START_TRIES = 12  # about six minutes: nothing can go on without the start, and it is the user's own answer
SLOT = "slot"  # the queue of evaluations, which goes before any call


def reserve(pool: Pool, route: Route, must_fit: bool = True) -> Reservation | Literal[False] | None:
    """A slot with its money; None if it has to wait, and False if it is not to be had."""
    budget, now = pool.budget, pool.loop.time()
    price = budget.price(route)
    least = (price or 0.0) * (1 - 1e-6)
    fits = price == 0 or budget.left > least
    if pool.is_stopping or route in pool.health.dropped or (must_fit and not fits):
        return False
    is_affordable = price == 0 or not budget.live or budget.unreserved(now) > least
    if not (budget.has_slot and is_affordable) or budget.is_waiting_for_price(route):
        return None
    return budget.reserve([route], now)


async def wait_for_slot(
    problem: ProblemRun,
    route: Route,
    must_fit: bool = True,
    *,
    is_trial: bool = False,
    is_wanted: Callable[[], bool] = lambda: True,
) -> Reservation | None:
    def take() -> Reservation | Literal[False] | None:
        if problem.is_concluded or (problem.error and problem.failed_looks) or not is_wanted():
            return False
        reservation = reserve(problem.shared.pool, route, must_fit)
        if reservation and is_trial:
            reservation.join(problem.trials)
        return reservation

    return await problem.shared.pool.wait(SLOT, take) or None


async def evaluate(
    problem: ProblemRun,
    node: NodeId,
    purpose: Purpose,
    is_wanted: Callable[[], bool] = lambda: True,
    must_fit: bool = True,
    example: str | None = None,
) -> Evaluation | None:
    """None if it was not run: for want of money, because the run is stopping, or as it was no longer wanted."""
    route = problem.evaluator_for(node, purpose).route
    reservation = await wait_for_slot(problem, route, must_fit, is_wanted=is_wanted)
    return await run_evaluation(problem, node, purpose, reservation, example) if reservation else None


async def run_evaluation(
    problem: ProblemRun, node: NodeId, purpose: Purpose, reservation: Reservation, example: str | None
) -> Evaluation | None:
    with reservation:
        tries = START_TRIES if purpose == "start" else DOUBTFUL_TRIES
        outcome = await problem.shared.pool.evaluate(
            _job(problem, node, purpose, example), reservation, problem.shared.backend, tries
        )
        header, failure, cost = problem.state.ledger.header, outcome.failure, outcome.cost + (outcome.presumed or 0.0)
        score = feedback = None
        is_cancelled = outcome.is_distrusted or (failure is not None and failure.kind == "cancelled")
        if failure is None and not is_cancelled:
            try:
                score, feedback = checks.evaluation(outcome.value, header.score_range, header.minimize)
                problem.failed_looks = 0
            except (TypeError, ValueError) as error:
                failure = Failure("own", error)
        evaluation = Evaluation(
            node=node,
            score=score,
            purpose=purpose,
            completed=time(),
            seconds=outcome.seconds,
            cost=cost,
            feedback=feedback,
            error="it was cancelled" if is_cancelled else failure and error_text(failure.error),
            receipts=outcome.receipts,
        )
        if example and not is_cancelled:
            text = brief(problem.definition.examples_by_key[example])[:EXAMPLE_TEXT]
            evaluation = evaluation._replace(example=example, example_text=text)
        if cost or not is_cancelled:
            problem.add_evaluation(evaluation)
        if failure and not is_cancelled:
            _note_failure(problem, purpose, failure.error)
        if outcome.late:
            problem.shared.spawn(_collect_late_cost(problem, evaluation, outcome))
        return None if is_cancelled else evaluation


async def _collect_late_cost(problem: ProblemRun, evaluation: Evaluation, given_up: AttemptResult) -> None:
    """Its score comes out of turn, and is of no use."""
    pool = problem.shared.pool
    if outcome := await pool.late_outcome(given_up):
        cost, presumed = outcome.cost + (outcome.presumed or 0.0), given_up.presumed or 0.0
        pool.budget.spent -= min(cost, presumed)
        if cost > presumed:
            problem.add_evaluation(evaluation._replace(completed=time(), cost=cost - presumed, example=None))


def _job(problem: ProblemRun, node: NodeId, purpose: Purpose, example: str | None) -> Job:
    state, action, stage = problem.state, problem.action_of(node), problem.evaluator_for(node, purpose)
    answer = state.ledger.record[node].payload
    if purpose == "holdout" and action is not None and action.with_feedback is not None:
        answer = getattr(answer, "text", answer)  # it takes what the user's own evaluator does, not an `Answer`
    parent = problem.parent(state.ledger.parent[node])
    job = stage.job(PrivateCopy(answer, state), "other", parent, problem.definition.minimize)
    return job._replace(example=PrivateCopy(problem.definition.examples_by_key[example], None)) if example else job


def _note_failure(problem: ProblemRun, purpose: Purpose, error: BaseException) -> None:
    problem.last_error = error
    problem.failed_looks += 1
    logger.info("An evaluation failed.", exc_info=error)
    race = problem.example_looks and problem.example_looks.race
    if purpose == "start" or (race and race.lowest > race.highest and problem.failed_looks >= FIRST_FAILURES):
        which = "the start" if problem.has_start else "the first answers"
        problem.error = search_error(f"{which} could not be scored: {error_text(error)}", error)
    elif isinstance(error, checks.ScoreRangeError) or problem.failed_looks >= FAILED_LOOKS_TO_GIVE_UP:
        problem.error = problem.error or search_error(f"evaluations keep failing: {error_text(error)}", error)
    elif problem.failed_looks == 1 and not (race and purpose != "holdout"):  # examples are reported at the end
        which = "holdout" if purpose == "holdout" else "evaluate"
        logger.warning("A call of %s failed: %.300s", which, error_text(error))
