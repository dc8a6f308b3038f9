"""The money and time that are kept for the last evaluations, and the second looks that the rest allows."""

import math
from typing import NamedTuple

from treequest.run.options import Options
from treequest.run.pool import Pool, Route
from treequest.run.problem_run import ProblemRun
from treequest.run.referee import Look
from treequest.state import ROOT

FREE_LOOK_SECONDS = 60.0
TIME_MARGIN = 1.25


class UnitCost(NamedTuple):
    """Of one evaluation."""

    price: float
    seconds: float


class HeldBack:
    """For all the open problems of a run. Looks and holdouts are priced apart, as one may be free and the other not."""

    def __init__(self, pool: Pool, options: Options) -> None:
        self._pool = pool
        self._options = options
        self._counts: dict[ProblemRun, tuple[int, int]] = {}
        self._looks = self._holdouts = 0
        self._look_routes: set[Route] = set()
        self._holdout_routes: set[Route] = set()

    def add(self, run: ProblemRun) -> None:
        self._counts[run] = 0, 0
        self._look_routes.update(action.evaluate.route for action in run.actions.values() if action.evaluate)
        if run.problem.holdout is not None:
            self._holdout_routes.add(run.stage_for(Look(ROOT, "holdout")).route)

    def update(self, run: ProblemRun) -> None:
        self._set(run, run.referee.held_back(run.state), run.referee.holdouts_held_back(run.state))

    def remove(self, run: ProblemRun) -> None:
        self._set(run, 0, 0)
        del self._counts[run]

    @property
    def money(self) -> float:
        look, holdout = self._unit_costs()
        return self._looks * look.price + self._holdouts * holdout.price

    @property
    def seconds(self) -> float:
        look, holdout = self._unit_costs()
        return (self._looks * look.seconds + self._holdouts * holdout.seconds) / self._at_once() * TIME_MARGIN

    def allowance(self, run: ProblemRun, seconds_left: float) -> float:
        """The second looks that money and time still allow a problem."""
        (look, holdout), pool = self._unit_costs(), self._pool
        shared = own = math.inf
        if look.price:
            shared = (pool.wallet.left - self._holdouts * holdout.price) / look.price - pool.in_flight
            own = (run.state.cost - 2 * run.look_cost) / look.price
        if look.seconds:
            shared = min(shared, (seconds_left * self._at_once() - self._holdouts * holdout.seconds) / look.seconds)
            own = min(own, (max(FREE_LOOK_SECONDS, run.search_seconds) - run.look_seconds) / look.seconds)
        if shared < math.inf:
            # What the others hold back is theirs, unless there is too little for all.
            its = self._counts[run][0]
            shared = max(shared - (self._looks - its), shared * its / max(1, self._looks))
        if self._options.rescores is None:
            return max(0.0, min(shared, own - run.looks_in_flight.total()))
        return max(0.0, shared)

    def _set(self, run: ProblemRun, looks: int, holdouts: int) -> None:
        looks_before, holdouts_before = self._counts[run]
        self._looks += looks - looks_before
        self._holdouts += holdouts - holdouts_before
        self._counts[run] = looks, holdouts

    def _at_once(self) -> int:
        return min(self._options.eval_concurrency, self._options.concurrency, len(self._counts) or 1)

    def _unit_costs(self) -> tuple[UnitCost, UnitCost]:
        """Until a holdout has been called, it is taken to be like the evaluator."""
        look = self._highest_unit_cost(self._look_routes) or UnitCost(price=0.0, seconds=0.0)
        return look, (self._holdouts and self._highest_unit_cost(self._holdout_routes)) or look

    def _highest_unit_cost(self, routes: set[Route]) -> UnitCost | None:
        wallet, price, seconds = self._pool.wallet, -1.0, 0.0
        for route in routes:
            if (known := wallet.price(route)) is not None:
                price, seconds = max(price, known), max(seconds, wallet.seconds(route))
        return None if price < 0 else UnitCost(price=price, seconds=seconds)
