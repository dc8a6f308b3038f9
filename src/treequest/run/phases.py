"""A problem's life, from top to bottom: its start, what earlier runs left, the search, the verdict and the holdout."""

import asyncio
import logging
import math
from collections.abc import Callable, Sequence
from time import time

from treequest.common.wording import counted
from treequest.run.evaluations import evaluate
from treequest.run.problem import identity_of
from treequest.run.problem_run import ProblemRun
from treequest.run.result import search_error
from treequest.run.scheduler import Scheduler
from treequest.run.trial import TrialRun
from treequest.scoring.conclusion import by_verdict, with_holdout
from treequest.scoring.example_looks import ExampleLooks
from treequest.scoring.examples import brief
from treequest.scoring.resume_check import ResumeCheck
from treequest.scoring.second_looks import SecondLooks
from treequest.scoring.verdict import RepeatVerdict
from treequest.state import ROOT, Evaluation, Record
from treequest.state.entries import GIVEN, Purpose
from treequest.state.trials import new_trial_id
from treequest.storage.equality import states_equal
from treequest.types import NodeId

logger = logging.getLogger("treequest")

NOISY_HOLDOUT_ROUNDS = 6


async def solve(problem: ProblemRun, scheduler: Scheduler) -> None:
    if _is_finished(problem) and problem.stored:
        problem.stop_reason = problem.stored.stop_reason  # type: ignore[assignment]
    try:
        await _search_and_judge(problem, scheduler)
    finally:
        scheduler.release(problem)
    if problem.stop_reason and not problem.shared.pool.is_stopping:
        problem.is_concluded = True
        problem.conclude(problem.stop_reason, problem.error)


async def _search_and_judge(problem: ProblemRun, scheduler: Scheduler) -> None:
    looks = problem.looks
    if isinstance(looks, ExampleLooks):
        await _search_on_examples(problem, looks, scheduler)
    elif looks is None or await _prepare(problem, looks, scheduler):
        await scheduler.search(problem)
        await _score_kept(problem, problem.to_score_again)
        while looks and not await _reach_verdict(problem, looks, scheduler):
            await scheduler.search(problem)
        scheduler.release(problem)
        await _hold_out(problem, scheduler)


async def _search_on_examples(problem: ProblemRun, looks: ExampleLooks, scheduler: Scheduler) -> None:
    is_same = problem.evaluator and problem.stored and problem.stored.evaluator == problem.evaluator
    if not is_same and problem.shared.options.rescores != 0:
        await asyncio.gather(*(evaluate(problem, node, "check", example=key) for node, key in looks.checks()))
        if looks.has_changed:
            logger.warning("Stored scores have not repeated, so the leader's are taken anew.")
    await _take_kept(problem, scheduler)
    await scheduler.search(problem)
    while not await _judge_on_examples(problem, looks, scheduler):
        await scheduler.search(problem)
    if looks.errors:
        key, error = next(iter(looks.errors.items()))
        message = "%s gave no score, and counted for nothing. On %.200s: %.300s"
        logger.warning(message, counted(len(looks.errors), "example"), brief(looks.examples[key]), error)
    scheduler.release(problem)
    await _hold_out(problem, scheduler)


def _is_finished(problem: ProblemRun) -> bool:
    """Whether this very limit stopped an earlier run. What its verdict left unspent is not worth a call."""
    stored = problem.stored
    limit = stored and problem.shared.options.limits.get(stored.stop_reason)
    return stored is not None and limit is not None and stored.limit == limit


async def _prepare(problem: ProblemRun, looks: SecondLooks, scheduler: Scheduler) -> bool:
    """Get every answer that there is so far scored by the present evaluator. Return whether that could be done."""
    history = looks.history
    may_go_on = problem.verdict is None or (not problem.stop_reason and scheduler.may_get_calls(problem))
    if may_go_on and problem.shared.options.rescores != 0 and not history.outdated:
        await _check_evaluator(problem, looks)
    if problem.has_start and not history.estimates.count(ROOT) and not history.outdated:
        await evaluate(problem, ROOT, "start")
    while outdated := list(history.outdated):
        if not any(await asyncio.gather(*(evaluate(problem, node, "anew") for node in outdated))):
            break
    problem.revise(is_pausing=True)
    if problem.error or history.outdated or (problem.has_start and not problem.state.has_start):
        dropped = next(iter(problem.shared.pool.health.dropped.values()), None)
        problem.error = problem.error or (dropped and search_error(f"the evaluator {dropped}", dropped.error))
        problem.stop_reason = "error" if problem.error else None if problem.shared.pool.is_stopping else "max_cost"
        return False
    await _take_kept(problem, scheduler)
    return True


async def _take_kept(problem: ProblemRun, scheduler: Scheduler) -> None:
    """Bring in the answers that an earlier run left with no score, and the user's candidates."""
    await _price_holdout(problem, scheduler)
    _add_candidates(problem)
    kept = [record for record in problem.state.latest_records() if record.is_unscored and record.status != "COMPLETE"]
    await _score_kept(problem, [record for record in kept if record.action != GIVEN])
    scheduler.verdict_reserve.update(problem)
    has_spare = lambda: scheduler.verdict_reserve.has_spare(problem, problem.shared.pool.loop.time())  # noqa: E731
    await _score_kept(problem, [record for record in kept if record.action == GIVEN], has_spare)


async def _price_holdout(problem: ProblemRun, scheduler: Scheduler) -> None:
    """Under `max_cost` the start's holdout goes first, so that the right amount is held back for the winner's."""
    holdout, budget = problem.holdout, problem.shared.pool.budget
    is_unpriced = holdout and holdout.route not in budget.prices and budget.max_cost < math.inf
    if is_unpriced and problem.has_start and not problem.stop_reason and scheduler.may_get_calls(problem):
        await evaluate(problem, ROOT, "holdout")


async def _check_evaluator(problem: ProblemRun, looks: SecondLooks) -> None:
    check = ResumeCheck(problem.state, looks.history)
    while nodes := check.wanted():
        for node, score in zip(nodes, await _scores(problem, nodes, "check"), strict=True):
            check.add(node, score)
    if check.has_changed:
        logger.warning("The evaluator has changed since the checkpoint, so every answer is scored anew.")
        looks.history.forget_scores(problem.state)
        problem.verdict = problem.stop_reason = problem.stored = None


def _add_candidates(problem: ProblemRun) -> None:
    action, state = problem.scoring_action(GIVEN), problem.state
    if not (action and problem.definition.candidates):
        return
    held = [record.payload for record in state.latest_records() if record.has_answer]
    held += [state.ledger.header.root_state] * problem.has_start
    for answer in problem.definition.candidates:
        text = action.text_of(answer)
        if not any(states_equal(answer, one) if text is None else text == action.text_of(one) for one in held):
            held.append(answer)
            record = Record(new_trial_id(), ROOT, GIVEN, time(), "CANCELLED", time(), answer, is_unscored=True)
            problem.write(record)


async def _score_kept(problem: ProblemRun, records: list[Record], is_wanted: Callable[[], bool] = lambda: True) -> None:
    """Answers that were paid for, or given, and have no score."""
    actions = [problem.scoring_action(record.action) for record in records]
    trials = [TrialRun(problem, record, action) for record, action in zip(records, actions, strict=True) if action]
    if trials:
        await asyncio.gather(*(trial.score(is_wanted) for trial in trials))


async def _reach_verdict(problem: ProblemRun, looks: SecondLooks, scheduler: Scheduler) -> bool:
    """Return False to search on: the candidate was rejected, or had met the target by what proved a lucky score."""
    pool, estimates, verdict_reserve = problem.shared.pool, looks.history.estimates, scheduler.verdict_reserve
    candidate, was_exact = looks.candidate(), estimates.is_exact
    if problem.verdict or problem.shared.options.rescores == 0 or pool.is_stopping:
        return True
    if candidate is None or not looks.history.has_evaluator(candidate):
        return True

    def stands() -> bool:
        has_lost_target = problem.stop_reason == "target" and was_exact and not estimates.is_exact
        return not (has_lost_target or estimates.is_rejected(candidate))

    async def measure(node: NodeId) -> float | None:
        score = await _score(problem, node, "confirm", stands)
        verdict_reserve.use(problem)
        return score

    verdict = RepeatVerdict(candidate, problem.state.has_start, estimates)
    usual = min(looks.most_for_verdict(), verdict_reserve.in_proportion(problem))
    while stands() and (rounds := verdict.rounds_wanted(usual, verdict_reserve.affordable(problem, pool.loop.time()))):
        scores = await asyncio.gather(*map(measure, verdict.sides * rounds))
        for first in range(0, len(scores), len(verdict.sides)):
            verdict.add_round(scores[first : first + len(verdict.sides)])
    if pool.error is not None:
        return True  # to judge at the moment that a person chose to stop would favour luck
    if not stands():
        problem.stop_reason = None if problem.stop_reason == "target" else problem.stop_reason
        return False
    if finding := verdict.finding():
        problem.verdict = by_verdict(problem.state, candidate, finding)._replace(
            evaluator=problem.evaluator, rescores=problem.shared.options.rescores
        )
    return True


async def _judge_on_examples(problem: ProblemRun, looks: ExampleLooks, scheduler: Scheduler) -> bool:
    """Return False if an example rejected the candidate, so that another has to be found."""
    pool, verdict_reserve, candidate = problem.shared.pool, scheduler.verdict_reserve, looks.race.best()
    looks.end_races()
    if problem.verdict or problem.shared.options.rescores == 0 or pool.is_stopping or candidate is None:
        return True

    async def measure(node: NodeId, example: str) -> None:
        await evaluate(problem, node, "confirm", lambda: not looks.is_rejected(candidate), example=example)
        verdict_reserve.use(problem)

    affordable = verdict_reserve.affordable(problem, pool.loop.time())
    if problem.stored and problem.stored.node == candidate and affordable < looks.least_verdict():
        affordable = 0  # a few examples should not overturn a whole verdict
    wanted = looks.for_verdict(candidate, affordable)
    await asyncio.gather(*(measure(node, example) for node, example in wanted))
    if pool.error is None and looks.is_rejected(candidate):
        problem.stop_reason = None if problem.stop_reason == "target" else problem.stop_reason
        return False
    if pool.error is None and (finding := looks.finding(candidate)):
        problem.verdict = by_verdict(problem.state, candidate, finding)._replace(
            evaluator=problem.evaluator, rescores=problem.shared.options.rescores, is_on_examples=True
        )
    return True


async def _hold_out(problem: ProblemRun, scheduler: Scheduler) -> None:
    """Once each, in turn. Twice after a failure or to look for noise, and more if there is some and money allows."""
    finding, stored, pool = problem.finding(), problem.stored, problem.shared.pool
    if problem.holdout is None or finding.node is None:
        return
    identity = identity_of([problem.holdout])
    if stored and problem.has_same_holdout and (stored.node, stored.answers) == (finding.node, finding.answers):
        problem.verdict = finding._replace(
            holdout_score=stored.holdout_score, holdout_gain=stored.holdout_gain, holdout=identity
        )
        return
    scores: dict[NodeId, list[float]] = {side: [] for side in (finding.node, *[ROOT] * problem.state.has_start)}
    may_be_noisy = problem.history is not None and problem.history.estimates.belief is not None
    for entry in problem.state.entries(problem.earlier_entries):  # this run may have marked them already
        if (
            type(entry) is Evaluation
            and entry.purpose == "holdout"
            and entry.node in scores
            and entry.score is not None
        ):
            scores[entry.node] = [problem.sign * entry.score]
    for done in range(1, NOISY_HOLDOUT_ROUNDS + 1):
        sides = [side for side in scores if len(scores[side]) < done]
        # What was held back for a holdout of unknown price may be too little, and half a round is of no use.
        must_fit = problem.holdout.route in pool.budget.prices or pool.budget.left <= 0
        for side, score in zip(sides, await _scores(problem, sides, "holdout", must_fit), strict=True):
            scores[side] += [] if score is None else [score]
        is_in_doubt = done == 1 and (may_be_noisy or not all(scores.values()))
        is_affordable = scheduler.verdict_reserve.affordable(problem, pool.loop.time(), is_holdout=True) >= len(scores)
        if not (is_affordable and (is_in_doubt or any(len(set(own)) > 1 for own in scores.values()))):
            break
    finding = with_holdout(problem.state, finding, scores)
    problem.verdict = finding._replace(holdout=identity if all(scores.values()) else None)


async def _scores(
    problem: ProblemRun, nodes: Sequence[NodeId], purpose: Purpose, must_fit: bool = True
) -> list[float | None]:
    """In order, and side by side where there are slots."""
    return await asyncio.gather(*(_score(problem, node, purpose, must_fit=must_fit) for node in nodes))


async def _score(
    problem: ProblemRun,
    node: NodeId,
    purpose: Purpose,
    is_wanted: Callable[[], bool] = lambda: True,
    must_fit: bool = True,
) -> float | None:
    """Higher is better, and None is no score."""
    evaluation = await evaluate(problem, node, purpose, is_wanted, must_fit)
    return None if evaluation is None or evaluation.score is None else problem.sign * evaluation.score
