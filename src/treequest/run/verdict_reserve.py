"""The money and time that are kept for the verdicts, and the second looks that the rest allows."""

import math
from typing import NamedTuple

from treequest.run.budget import Route
from treequest.run.options import Options
from treequest.run.pool import Pool
from treequest.run.problem_run import ProblemRun
from treequest.scoring.second_looks import Claim

FREE_LOOK_SECONDS = 60.0
TIME_MARGIN, OWN_SECONDS = 1.25, 0.25  # the second is for the runner's own work


class Expense(NamedTuple):
    money: float = 0.0
    seconds: float = 0.0


class VerdictReserve:
    """For all the open problems of a run. Looks and holdouts are priced apart, as one may be free and the other not."""

    def __init__(self, pool: Pool, options: Options, deadline: float) -> None:
        self._pool, self._budget, self._options, self._deadline = pool, pool.budget, options, deadline
        self._claims: dict[ProblemRun, tuple[Claim, int]] = {}  # with the evaluations by its holdout
        self._is_limited = min(options.max_cost, deadline) < math.inf
        self._least = self._wanted = self._holdouts = 0
        self._side_by_side = 0  # if a problem's looks are at examples, they fill every slot
        self._look_routes: set[Route] = set()
        self._holdout_routes: set[Route] = set()

    def add(self, problem: ProblemRun) -> None:
        self._look_routes.update(action.evaluate.route for action in problem.actions.values() if action.evaluate)
        if problem.example_looks:
            self._side_by_side = self._options.concurrency
        if problem.holdout is not None:
            self._holdout_routes.add(problem.holdout.route)
        self.update(problem)

    def update(self, problem: ProblemRun, more_holdouts: int = 0) -> None:
        holdouts = (1 + problem.has_start) * (problem.holdout is not None) + more_holdouts
        if self._is_limited:
            self.hold(problem, problem.looks.claim() if problem.looks else Claim(), holdouts)

    def hold(self, problem: ProblemRun, claim: Claim, holdouts: int) -> None:
        before, holdouts_before = self._claims.pop(problem, (Claim(), 0))
        self._least += claim.least - before.least
        self._wanted += claim.wanted - before.wanted
        self._holdouts += holdouts - holdouts_before
        if claim.wanted or holdouts:
            self._claims[problem] = claim, holdouts

    def use(self, problem: ProblemRun) -> None:
        """One evaluation of its verdict has been paid for."""
        claim, holdouts = self._claims.get(problem, (Claim(), 0))
        self.hold(problem, Claim(*(max(0, count - 1) for count in claim)), holdouts)

    @property
    def least(self) -> Expense:
        """What the verdicts cannot do without."""
        return self._expense(self._least, self._holdouts if self._least else 0)

    def money(self, call_price: float) -> float:
        """With room for one call, which would otherwise eat into it. Beyond the least, it is at most half the limit."""
        if not self._claims:
            return 0.0
        least, wanted = self.least.money, self._expense(self._wanted, self._holdouts).money
        return max(least and least + call_price, wanted and min(wanted + call_price, self._budget.max_cost / 2))

    @property
    def seconds(self) -> float:
        """With the evaluations that are due already, which go first, and one that may come at any moment."""
        if not self._claims:
            return 0.0
        due = (self._pool.evaluations_due + 1) * self._unit_expenses()[0].seconds / self._options.eval_concurrency
        wanted = self._expense(self._wanted, self._holdouts).seconds + OWN_SECONDS
        return due + max(self.least.seconds, min(wanted, self._options.max_seconds / 2))

    def affordable(self, problem: ProblemRun, now: float, *, is_holdout: bool = False) -> float:
        """The evaluations that the limits leave a problem, those held back for it included."""
        if not self._is_limited:
            return math.inf
        (look, holdout), budget = self._unit_expenses(), self._budget
        (claim, own_holdouts), count = self._claims.get(problem, (Claim(), 0)), math.inf
        if is_holdout:
            unit, kept = holdout, self._expense(self._wanted, self._holdouts - own_holdouts)
        else:
            unit, kept = look, self._expense(0, self._holdouts)
        if unit.money:
            count = (budget.left - kept.money) / unit.money * (1 + 1e-6) - len(budget.live)
        if unit.seconds:
            count = min(count, (self._deadline - now - kept.seconds) * self._at_once() / unit.seconds)
        if count < math.inf and not is_holdout:
            # What the others hold back is theirs, unless there is too little for all.
            count = max(count - (self._wanted - claim.wanted), count * claim.wanted / max(1, self._wanted))
        return max(0.0, count)

    def in_proportion(self, problem: ProblemRun) -> float:
        """Unless `rescores` is given, looks take no more money than the rest, and beyond a minute no more time."""
        look, count = self._unit_expenses()[0], math.inf
        if self._options.rescores is None and look.money:
            count = (problem.state.cost - 2 * problem.look_cost) / look.money
        if self._options.rescores is None and look.seconds:
            count = min(count, (max(FREE_LOOK_SECONDS, problem.search_seconds) - problem.look_seconds) / look.seconds)
        return max(0.0, count - problem.looks_in_flight.total())

    def allowance(self, problem: ProblemRun, now: float) -> float:
        """For second looks during the search, with the verdict's share. Its least is never theirs."""
        if problem.example_looks:  # they are most of its work
            return self.affordable(problem, now)
        return min(self.affordable(problem, now), self.in_proportion(problem)) if self.has_spare(problem, now) else 0.0

    def has_spare(self, problem: ProblemRun, now: float) -> bool:
        """Whether one more evaluation would still leave its verdict the least."""
        return self.affordable(problem, now) >= self._claims.get(problem, (Claim(), 0))[0].least + 1

    def _expense(self, looks: int, holdouts: int) -> Expense:
        look, holdout = self._unit_expenses()
        seconds = (looks * look.seconds + holdouts * holdout.seconds) / self._at_once() * TIME_MARGIN
        return Expense(looks * look.money + holdouts * holdout.money, seconds)

    def _at_once(self) -> int:
        return min(
            self._options.eval_concurrency, self._options.concurrency, self._side_by_side or len(self._claims) or 1
        )

    def _unit_expenses(self) -> tuple[Expense, Expense]:
        """Of one look and one holdout. Until a holdout has been called, it is taken to cost the most of all."""
        look = self._highest(self._look_routes) or Expense()
        return look, self._highest(self._holdout_routes) or Expense(self._budget.highest_cost, look.seconds)

    def _highest(self, routes: set[Route]) -> Expense | None:
        highest = None
        for route in routes:
            if price := self._budget.prices.get(route):
                highest = Expense(*map(max, (price.cost, price.seconds), highest or (0.0, 0.0)))
        return highest
