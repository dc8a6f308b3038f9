"""What gets the next free slot, and when each problem and the whole run have reached their limits."""

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial

from treequest.algos.allocation import Choice, Outlook
from treequest.common.wording import amount
from treequest.run import accounts
from treequest.run.budget import Reservation
from treequest.run.evaluations import SLOT, reserve, run_evaluation
from treequest.run.leader_holdouts import LeaderHoldouts
from treequest.run.problem_run import ProblemRun, Shared
from treequest.run.result import search_error
from treequest.run.trial import begin_trial
from treequest.run.usable import is_last_resort, usable_actions, why_dropped
from treequest.run.verdict_reserve import VerdictReserve
from treequest.scoring.second_looks import Claim, Look
from treequest.state.entries import StopReason

logger = logging.getLogger("treequest")

FREE_CALLS_WITH_NO_OTHER_LIMIT = 200  # in a row
GOLDEN_RATIO = 0.618034


class Scheduler:
    """It only decides, and spawns what it starts. With `follows_leaders`, every leader goes to the holdout."""

    def __init__(
        self,
        problems: Mapping[str, ProblemRun],
        shared: Shared,
        follows_leaders: bool,
    ) -> None:
        self._problems, self._shared, self._spawn = problems, shared, shared.spawn
        self._options, self._pool, self._budget = shared.options, shared.pool, shared.pool.budget
        self.deadline = self._pool.loop.time() + self._options.max_seconds
        self.verdict_reserve = VerdictReserve(self._pool, self._options, self.deadline)
        self.stop_reason: StopReason | None = None  # the limit of the whole run, once it is reached
        self.fatal_error: BaseException | None = None  # the error of a problem whose every action was dropped
        self._allocator = shared.algo.allocator(self._options.seed)
        self._searching: dict[str, asyncio.Future[None]] = {}
        self._preparing = set(problems)  # their stored answers are still being scored
        self._to_consult: OrderedDict[ProblemRun, None] = OrderedDict()  # they may want a look, or be done
        self._leaders = {
            one: LeaderHoldouts(one.state, one.has_same_holdout)
            for one in problems.values()
            if follows_leaders and one.holdout
        }
        self._actions = {action.routes: None for one in problems.values() for action in one.actions.values()}
        self._routes = {routes[0]: None for routes in self._actions}
        self._last_paid = self._budget.spent, self._budget.calls  # and the calls by then
        self._budget_each = int(self._options.budget_each) if self._options.budget_each < math.inf else None
        self._has_only_max_cost = self._options.limits.keys() <= {"max_cost", "target"}
        self._drops_seen = self._probes = 0
        for name, problem in problems.items():
            self._allocator.update(name, problem.state)
            self.verdict_reserve.add(problem)

    async def search(self, problem: ProblemRun) -> None:
        """Give a problem calls and second looks until it has a `stop_reason`, and all of them are in."""
        done = self._searching[problem.name] = self._pool.loop.create_future()
        self._preparing.discard(problem.name)
        self._shared.journal.changed[problem.name] = None
        self._pool.on_change()
        await done

    def release(self, problem: ProblemRun) -> None:
        """It needs no more calls, and nothing held back."""
        self._preparing.discard(problem.name)
        self.verdict_reserve.hold(problem, Claim(), 0)

    def may_get_calls(self, problem: ProblemRun) -> bool:
        return self._budget.calls < self._options.budget and problem.state.asked < self._options.budget_each

    def fill(self) -> None:
        """Start all that there is room for. Looks go first, so that the next call is chosen on what they show."""
        now = self._pool.loop.time()
        unpriced = accounts.recount(self._shared) if self._shared.uncounted else None
        if len(self._pool.health.dropped) != self._drops_seen:
            self._drops_seen = len(self._pool.health.dropped)
            self._review_all()
        self._review_changed(now)
        self._check_limits(now)
        while self._to_consult and self._has_slot() and self._consult(next(iter(self._to_consult)), now):
            pass
        if unpriced and self._budget.max_cost < math.inf and self._allocator.offered and self._may_call(now):
            self._pool.halt(search_error(_UNCOUNTABLE.format(action=unpriced.action)))
        while self._has_slot() and self._may_call(now) and self._add_call(now):
            pass

    def wind_down(self) -> None:
        """Once the run is stopping, a problem's search ends with the last thing that it has in flight."""
        for name in list(self._searching):
            if not (self._problems[name].trials or self._problems[name].looks_in_flight):
                self._searching.pop(name).set_result(None)

    @property
    def next_deadline(self) -> float:
        """When calls must end, to leave time for the verdicts; and after that, when everything must."""
        if self.deadline == math.inf or self.stop_reason == "max_seconds":
            return self.deadline
        return self.deadline - self.verdict_reserve.seconds

    def _has_slot(self) -> bool:
        return self._budget.has_slot and not self._pool.is_waited_for(SLOT)

    # Limits

    def _check_limits(self, now: float) -> None:
        budget, reason = self._budget, self.stop_reason
        if reason != "max_seconds" and now >= self.next_deadline and (not reason or self._shared.trials):
            reason = "max_seconds"
            self._pool.abandon(calls_only=True)
        elif not (reason or self._shared.trials):  # one in flight may yet be withdrawn, or cost less
            if budget.max_cost < math.inf and budget.left <= self.verdict_reserve.money(self._call_price()):
                reason = "max_cost"
            elif budget.calls >= budget.max_calls:
                reason = "budget"
        if reason != self.stop_reason:
            self.stop_reason = reason
            self._review_all()
            self._review_changed(now)
            if not budget.calls and any(least := self.verdict_reserve.least):
                needed = amount(least.money) if reason == "max_cost" else f"{amount(least.seconds, 2)} s"
                logger.warning(_NO_ROOM_FOR_A_VERDICT, reason, needed)
        elif not reason and self._has_only_max_cost and self._is_endless():
            self._pool.halt(
                search_error("the calls cost nothing, so max_cost would never be reached: give a budget too")
            )

    def _is_endless(self) -> bool:
        """Whether calls have stopped costing anything: they are free, or repeat answers that need no evaluation."""
        budget = self._budget
        if budget.spent != self._last_paid[0]:
            self._last_paid = budget.spent, budget.calls
        has_streak = budget.calls - len(self._shared.trials) - self._last_paid[1] >= FREE_CALLS_WITH_NO_OTHER_LIMIT
        # A slow call that is still in flight may yet cost something.
        return has_streak and not any(
            self._pool.health.breaker(route).in_flight and budget.price(route) != 0 for route in self._routes
        )

    def _may_call(self, now: float) -> bool:
        budget = self._budget
        if self.stop_reason or self._pool.is_stopping or budget.calls >= budget.max_calls:
            return False
        if self._preparing and not budget.live:  # between two of its evaluations; a call now would be out of turn
            return False
        return budget.max_cost == math.inf or budget.unreserved(now) > self.verdict_reserve.money(self._call_price())

    def _call_price(self) -> float:
        """Of the dearest action, with its evaluation."""
        return max(sum(self._budget.price(route) or 0.0 for route in routes) for routes in self._actions)

    # Problems

    def _review_all(self) -> None:
        self._shared.journal.changed |= dict.fromkeys(self._searching)

    def _review_changed(self, now: float) -> None:
        journal = self._shared.journal
        while journal.changed:
            names, journal.changed = journal.changed, {}
            for name in names:
                problem = self._problems[name]
                problem.revise()
                journal.changed.pop(name, None)
                self._allocator.update(name, problem.state)
                if name in self._searching:
                    self._review(problem, now)

    def _review(self, problem: ProblemRun, now: float) -> None:
        has_reached = self._has_reached(problem, now)
        is_spent = problem.state.asked >= self._options.budget_each
        if has_reached and not problem.error:
            problem.stop_reason = "target"
        elif is_spent and not (problem.trials or problem.error):
            problem.stop_reason = problem.stop_reason or "budget"
        elif not problem.stop_reason:
            if self._pool.health.has_failures and not (problem.error or self.stop_reason):
                problem.error = self._why_hopeless(problem)
            problem.stop_reason = "error" if problem.error else self.stop_reason
        if problem.stop_reason or is_spent or has_reached is None or problem.has_enough_in_races:
            self._allocator.withhold(problem.name)
        else:
            self._allocator.offer(problem.name)
        leaders = self._leaders.get(problem)
        if problem.looks or leaders:
            self.verdict_reserve.update(problem, len(leaders.waiting(problem.state)) if leaders else 0)
        if problem.looks or leaders or problem.stop_reason:
            self._to_consult[problem] = None

    def _has_reached(self, problem: ProblemRun, now: float) -> bool | None:
        state, target = problem.state, self._options.target
        if not problem.example_looks and (target is None or not state.has_answer):
            return False
        if problem.looks:
            return problem.looks.has_reached(partial(self.verdict_reserve.allowance, problem, now))
        return target is not None and problem.sign * state.best_score >= problem.sign * target

    def _why_hopeless(self, problem: ProblemRun) -> BaseException | None:
        failure, is_its_own = None, False
        for name in problem.actions:
            is_its_own |= problem.breakers[name].given_up is not None
            failure = problem.breakers[name].given_up or why_dropped(problem, name)
            if failure is None:
                return None
        assert failure is not None
        error = search_error(f"no action is left; the last one {failure}", failure.error)
        if not is_its_own:
            self.fatal_error = error
        return error

    # Second looks

    def _consult(self, problem: ProblemRun, now: float) -> bool:
        """Start a problem's next look, or see whether its search is over. Return False if it has to wait for money."""
        is_ending = problem.stop_reason is not None and not problem.trials
        if look := self._next_look(problem, now, is_ending):
            reservation = reserve(self._pool, problem.evaluator_for(look.node, look.purpose).route)
            if reservation is None:
                return False
            if reservation:
                problem.looks_in_flight[look.name] += 1
                self._spawn(self._look(problem, look, reservation))
                return True
        del self._to_consult[problem]
        problem.revise(is_pausing=True)
        if is_ending and not problem.looks_in_flight and problem.name in self._searching:
            self._searching.pop(problem.name).set_result(None)
        return True

    def _next_look(self, problem: ProblemRun, now: float, is_ending: bool) -> Look | None:
        running = problem.looks_in_flight
        if not (problem.state.has_answer or problem.example_looks) or (problem.error and problem.failed_looks):
            return None
        if problem.looks and problem.verdict is None and (is_ending or not problem.stop_reason):
            calls_left = 0.0 if is_ending else self._calls_left(problem)
            if look := problem.looks.next_look(
                running, partial(self.verdict_reserve.allowance, problem, now), calls_left
            ):
                return look
        if leaders := self._leaders.get(problem):
            # A look that is under way may yet change the lead.
            waiting = leaders.waiting(problem.state, is_lead_settled=not running)
            return next((Look(node, "holdout", None, node) for node in waiting if not running[node]), None)
        return None

    async def _look(self, problem: ProblemRun, look: Look, reservation: Reservation) -> None:
        try:
            await run_evaluation(problem, look.node, look.purpose, reservation, look.example)
        finally:
            problem.looks_in_flight[look.name] -= 1
            if not problem.looks_in_flight[look.name]:
                del problem.looks_in_flight[look.name]
            self._shared.journal.changed[problem.name] = None

    def _calls_left(self, problem: ProblemRun) -> float:
        """Its share of what the limits on calls and money leave. Until it has stopped, that is more than none."""
        budget = self._budget
        price = self._call_price() if budget.max_cost < math.inf else 0.0
        shared = min(budget.max_calls - budget.calls, budget.left / price if price else math.inf)
        return max(1e-9, min(self._options.budget_each - problem.state.asked, shared / len(self._searching)))

    # Calls

    def _add_call(self, now: float) -> bool:
        pool, budget, options = self._pool, self._budget, self._options
        # To find that no problem can use a call would mean asking every one of them.
        if len(self._searching) > 1 and not any(
            pool.has_room(route, now, True) or pool.has_room(route, now, False) for route in self._routes
        ):
            return False
        self._review_changed(now)
        found: dict[str, tuple[str, ...]] = {}

        def usable(name: str) -> tuple[str, ...]:
            if name not in found:
                found[name] = usable_actions(self._problems[name], now)
            return found[name]

        outlook = Outlook(budget.max_calls - budget.calls, budget.left, self._budget_each, options.target)
        choice = (pool.health.has_failures and self._probe_elsewhere(usable)) or self._allocator.choose(usable, outlook)
        if choice is None:
            return False
        problem = self._problems[choice.problem]
        trial, reservation = begin_trial(problem, usable(problem.name), choice.expansion, is_last_resort(problem))
        self._spawn(trial.call(reservation))
        return True

    def _probe_elsewhere(self, usable: Callable[[str], tuple[str, ...]]) -> Choice | None:
        """When every action has tripped, the fault may lie with a run of problems, so probes are spread over all."""
        health = self._pool.health
        if not all(health.breaker(route).is_tripped or route in health.dropped for route in self._routes):
            return None
        names = [
            name
            for name, problem in self._problems.items()
            if name in self._allocator.offered and not any(one.streak for one in problem.breakers.values())
            if usable(name)
        ]
        self._probes += bool(names)
        return Choice(names[int(self._probes * GOLDEN_RATIO % 1 * len(names))]) if names else None


_UNCOUNTABLE = (
    "cannot count the cost of {action!r}, so max_cost cannot hold: its calls timed out or were cut off, and none has "
    "reported a cost. Raise timeout, or have it say what it may cost with tq.current_call().expect(cost). "
    "Or run once with a budget in place of max_cost, so that its price is learnt"
)
_NO_ROOM_FOR_A_VERDICT = (
    "No call is made, as %s is too small: measuring a winner beside the start takes about %s beyond the calls, and "
    "without that the start is returned. Raise the limit, or pass rescores=0 to take scores at their word."
)
