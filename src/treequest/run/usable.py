"""Which of a problem's actions may get a call now, given the health of each on that problem and on all."""

from treequest.algos.rounds import QueueAlgorithm
from treequest.run.failures import Failure
from treequest.run.problem_run import ProblemRun


def usable_actions(problem: ProblemRun, now: float) -> tuple[str, ...]:
    pool, algo, has_no_other = problem.shared.pool, problem.shared.algo, is_last_resort(problem)
    usable = []
    for name, action in problem.actions.items():
        breaker, route = problem.breakers[name], action.routes[0]
        if pool.health.has_failures and (why_dropped(problem, name) or (has_no_other and breaker.given_up)):
            continue
        if (
            breaker.has_room(problem.state.asked, now, has_no_other)
            and pool.has_room(route, now, has_no_other)
            and not (action.evaluate and pool.budget.is_waiting_for_price(action.evaluate.route))
        ):
            usable.append(name)
        elif isinstance(algo, QueueAlgorithm) and not breaker.is_tripped and pool.health.is_working(route, now):
            return ()  # to leave out an action that is only busy would close its slots in the round
    return tuple(usable) if usable and algo.has_free_slot(problem.state, usable) else ()


def is_last_resort(problem: ProblemRun) -> bool:
    """Whether every action has tripped or is dropped, so that a call is a probe."""
    health = problem.shared.pool.health
    return health.has_failures and all(
        problem.breakers[name].is_tripped or health.breaker(action.routes[0]).is_tripped or why_dropped(problem, name)
        for name, action in problem.actions.items()
    )


def why_dropped(problem: ProblemRun, action: str) -> Failure | None:
    """For all problems. An action whose evaluator is dropped is of no use either."""
    dropped = problem.shared.pool.health.dropped
    return next(filter(None, map(dropped.get, problem.actions[action].routes)), None)
