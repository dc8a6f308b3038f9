"""Costs that no live attempt reports: those of earlier runs, and those that waited for a price or for the unit."""

from collections import Counter
from time import time

from treequest.run.budget import Route
from treequest.run.problem_run import ProblemRun, Shared
from treequest.state import Record

MOST_UNPRICED = 2  # calls of one action; each is taken to have cost half the limit


def learn_prices(problem: ProblemRun) -> None:
    """From a stored search."""
    state, budget = problem.state, problem.shared.pool.budget
    for node, evaluations in state.ledger.evaluations.items():
        for one in evaluations:
            has_evaluator = problem.holdout if one.purpose == "holdout" else problem.action_of(node)
            if has_evaluator and (one.cost or one.score is not None):
                budget.learn(problem.evaluator_for(node, one.purpose).route, one.cost, one.seconds)
    for record in state.latest_records():
        action = problem.actions.get(record.action)
        if action and record.cost and not (record.is_cost_presumed or record.tokens):
            seconds = (record.completed or record.created) - record.created
            budget.learn(action.generate.route, record.cost - record.evaluation_cost, seconds)
            if action.evaluate and record.evaluation_cost and action.evaluate.route not in budget.prices:
                budget.learn(action.evaluate.route, record.evaluation_cost, 0.0)


def close_cut_off(problem: ProblemRun) -> int:
    """Close and charge what a kill cut off. Return how many calls that lost: an answer that had come is kept."""
    shared, lost = problem.shared, 0
    for record in problem.state.latest_records():
        action = problem.actions.get(record.action)
        unpriced = action.generate.route if action and record.is_cost_presumed and not record.cost else None
        if record.status == "RUNNING":
            lost += not record.is_unscored
            unpriced = action.routes[-1 if record.is_unscored else 0] if action else None
            problem.write(record._replace(status="CANCELLED", completed=time(), is_cost_presumed=True))
        elif record.is_unscored or record.status == "COMPLETE":
            unpriced = None
        if unpriced or (record.tokens and record.status != "COMPLETE"):
            shared.uncounted[record.trial_id] = problem, unpriced
    return lost


def recount(shared: Shared, is_last: bool = False) -> Route | None:
    """Enter the costs that can now be known. Return a route that has too many calls of unknown cost, if any has."""
    budget, unpriced = shared.pool.budget, Counter[Route]()
    for trial_id, (problem, route) in list(shared.uncounted.items()):
        record = problem.state.find(trial_id)
        if record is None or record.status == "COMPLETE":
            pass
        elif record.tokens and budget.unit is None:
            # They are all that is known of its cost, but they may not be what the limit is in.
            _amend(problem, record, cost=record.tokens if is_last else 0.0)
            continue
        elif record.tokens:
            _amend(problem, record, cost=record.tokens if budget.unit == "tokens" else 0.0, tokens=0.0)
        elif route and (price := budget.price(route)) is not None:
            _amend(problem, record, cost=record.cost + price)
        elif route:
            unpriced[route] += 1
            continue
        del shared.uncounted[trial_id]
    return next((route for route, count in unpriced.items() if count >= MOST_UNPRICED), None)


def _amend(problem: ProblemRun, record: Record, **costs: float) -> None:
    if any(getattr(record, name) != cost for name, cost in costs.items()):
        problem.shared.pool.budget.spent += costs["cost"] - record.cost
        problem.write(record._replace(**costs))  # type: ignore[arg-type]
