"""What gets the next free slot, and when each problem and the whole run have reached their limits."""

import math
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from treequest.algos.allocation import Allocator, Outlook
from treequest.algos.rounds import QueueAlgorithm
from treequest.run.dispatcher import Dispatcher
from treequest.run.failures import Failure
from treequest.run.flights import Flights
from treequest.run.held_back import HeldBack
from treequest.run.options import Options
from treequest.run.pool import Route, why_dropped
from treequest.run.problem import Action
from treequest.run.problem_run import ProblemRun
from treequest.run.result import search_error
from treequest.state.entries import StopReason

FREE_CALLS_WITH_NO_OTHER_LIMIT = 100


class Scheduler:
    """It only decides: the dispatcher runs what it adds. Times are those of a monotonic clock."""

    def __init__(
        self, flights: Flights, dispatcher: Dispatcher, allocator: Allocator, options: Options, now: float
    ) -> None:
        self.deadline = now + options.max_seconds
        self.stop_reason: StopReason | None = None  # the limit of the whole run, once it is reached
        self.open: dict[str, ProblemRun] = {}  # the problems that are not concluded
        self.stranded: BaseException | None = None  # the error of a problem whose every action was dropped
        self._flights = flights
        self._dispatcher = dispatcher
        self._pool = dispatcher.pool
        self._allocator = allocator
        self._options = options
        self._changed: dict[ProblemRun, None] = {}
        self._to_consult: OrderedDict[ProblemRun, None] = OrderedDict()  # they may want an evaluation, or be done
        self._routes: dict[Route, None] = {}
        self._held_back = HeldBack(self._pool, options)
        self._drops_seen = 0
        self._earlier_calls = 0  # of the runs before this one

    def add(self, runs: Iterable[ProblemRun]) -> None:
        self._earlier_calls = self._pool.calls
        for run in runs:
            self.open[run.name] = run
            self.note_change(run)
            self._held_back.add(run)
            self._routes |= dict.fromkeys(action.generate.route for action in run.actions.values())

    def note_change(self, run: ProblemRun) -> None:
        self._changed[run] = None

    def fill(self, now: float) -> None:
        """Evaluations go first, so that the next call is chosen on what they show."""
        if len(self._pool.dropped) != self._drops_seen:
            self._drops_seen = len(self._pool.dropped)
            self._changed |= dict.fromkeys(self.open.values())
        self._review_changed()
        self._check_limits(now)
        self._review_changed()
        while self._to_consult and self._has_slot() and self._consult(next(iter(self._to_consult)), now):
            pass
        while self._has_slot() and self._may_call() and self._add_call(now):
            pass

    def _has_slot(self) -> bool:
        return self._pool.in_flight < self._options.concurrency

    # Limits

    def _check_limits(self, now: float) -> None:
        options, wallet = self._options, self._pool.wallet
        reason: StopReason | None = None
        if self.deadline < math.inf and now >= self.deadline - min(self._held_back.seconds, options.max_seconds / 2):
            reason = "max_seconds"
            if self._flights.trials_in_flight:
                self._dispatcher.abandon(trials_only=True)
        elif not self._flights.trials_in_flight:  # one in flight may yet be withdrawn, or cost less
            if wallet.limit < math.inf and wallet.left <= self._money_held_back():
                reason = "max_cost"
            elif self._pool.calls >= options.budget:
                reason = "budget"
        if reason and not self.stop_reason:
            self.stop_reason = reason
            self._changed |= dict.fromkeys(self.open.values())
        if not self.stop_reason and self._is_endless():
            self._flights.end(
                search_error("the calls cost nothing, so max_cost would never be reached: give a budget too")
            )

    def _is_endless(self) -> bool:
        """Whether money is the only limit, and no action that is left spends any."""
        pool, options = self._pool, self._options
        has_other_limit = min(options.budget, options.budget_each, options.max_seconds) < math.inf
        if has_other_limit or pool.calls - self._earlier_calls < FREE_CALLS_WITH_NO_OTHER_LIMIT:
            return False
        prices = {route: pool.wallet.price(route) for route in self._routes if route not in pool.dropped}
        return bool(prices) and not any(
            pool.breaker(route).in_flight if price is None else price for route, price in prices.items()
        )

    def _may_call(self) -> bool:
        pool = self._pool
        if self.stop_reason or self._flights.fatal or pool.calls >= pool.budget:
            return False
        return pool.wallet.limit == math.inf or pool.wallet.unreserved > self._money_held_back()

    def _call_price(self) -> float:
        return max(self._pool.wallet.price(route) or 0.0 for route in self._routes)

    def _money_held_back(self) -> float:
        """For the last evaluations, with room for one call, which would otherwise eat into it."""
        held = self._held_back.money
        return held and min(held + self._call_price(), self._pool.wallet.limit / 2)

    # Problems

    def _review_changed(self) -> None:
        while self._changed:
            runs, self._changed = self._changed, {}
            for run in runs:
                run.revise()
                self._changed.pop(run, None)
                self._allocator.update(run.name, run.state)
                if run.name in self.open:
                    self._review(run)

    def _review(self, run: ProblemRun) -> None:
        state, referee = run.state, run.referee
        has_reached = referee.has_reached(state)
        is_spent = state.asked >= self._options.budget_each
        if has_reached and not run.error:
            run.stop_reason = "target"
        elif is_spent and not run.trials_in_flight and not run.error:
            run.stop_reason = run.stop_reason or "budget"
        elif not run.stop_reason:
            run.error = run.error or (None if self.stop_reason else self._why_hopeless(run))
            run.stop_reason = "error" if run.error else self.stop_reason
        is_waiting = has_reached is None or run.unscored or (run.is_evaluated and referee.is_checking(state))
        if run.stop_reason or is_spent or is_waiting:
            self._allocator.withhold(run.name)
        else:
            self._allocator.offer(run.name)
        if run.is_evaluated:
            self._held_back.update(run)
        if run.is_evaluated or run.stop_reason:
            self._to_consult[run] = None

    def _why_hopeless(self, run: ProblemRun) -> BaseException | None:
        failure, is_its_own = None, False
        for name, action in run.actions.items():
            if run.breakers[name].is_hopeless:
                failure, is_its_own = run.breakers[name].last_failure, True
            elif drop := self._why_dropped(action):
                failure = drop
            else:
                return None
        assert failure is not None
        error = search_error(f"no action is left; the last one {why_dropped(failure)}", failure.error)
        if not is_its_own:
            self.stranded = error
        return error

    def _why_dropped(self, action: Action) -> Failure | None:
        """An action whose evaluator is dropped is of no use either."""
        dropped = self._pool.dropped
        if not dropped:
            return None
        return dropped.get(action.generate.route) or (action.evaluate and dropped.get(action.evaluate.route))

    # Evaluations

    def _consult(self, run: ProblemRun, now: float) -> bool:
        """Add a problem's next evaluation, or conclude it. Return False if it has to wait for money."""
        wallet = self._pool.wallet
        if run.unscored:
            record = run.unscored.popleft()
            action = run.scoring_action(record.action)
            assert action is not None and action.evaluate is not None
            # One that the evaluator has failed on before is not worth passing the limit for.
            if wallet.left > 0 or record.status != "FAILED":
                self._dispatcher.add_evaluation(run, record, action.evaluate)
            self.note_change(run)
            return True
        is_ending = run.stop_reason is not None and not run.trials_in_flight
        look = None
        if run.is_evaluated and not (run.error and run.failed_looks):
            allowance = self._held_back.allowance(run, self.deadline - now)
            look = run.referee.next_look(run.state, run.looks_in_flight, is_ending, allowance, self._calls_left(run))
        if look is not None:
            stage = run.stage_for(look)
            price = wallet.price(stage.route)
            # Second looks are kept within the limit by their allowance, and calls may be waiting for them.
            least = (price or -math.inf) * (1 - 1e-9) if look.purpose == "holdout" else 0.0
            fits = price == 0 or wallet.left > least
            if stage.route not in self._pool.dropped and fits:
                is_affordable = price == 0 or not self._pool.in_flight or wallet.unreserved > 0
                if not is_affordable or wallet.is_waiting_for_price(stage.route):
                    return False
                self._dispatcher.add_evaluation(run, look, stage)
                return True
        del self._to_consult[run]
        run.revise(is_pausing=True)
        if is_ending and not run.looks_in_flight and run.stop_reason is not None:
            run.conclude(run.stop_reason, run.error)
            self._held_back.remove(run)
            del self.open[run.name]
        return True

    def _calls_left(self, run: ProblemRun) -> float:
        """Its share of what the limits on calls and money leave."""
        pool = self._pool
        price = self._call_price() if pool.wallet.limit < math.inf else 0.0
        shared = min(pool.budget - pool.calls, pool.wallet.left / price if price else math.inf)
        return max(0.0, min(self._options.budget_each - run.state.asked, shared / len(self.open)))

    # Calls

    def _add_call(self, now: float) -> bool:
        pool, options = self._pool, self._options
        if not any(pool.has_room(route, now, True) or pool.has_room(route, now, False) for route in self._routes):
            return False
        self._review_changed()
        outlook = Outlook(
            calls_left=pool.budget - pool.calls,
            cost_left=pool.wallet.left,
            budget_each=int(options.budget_each) if options.budget_each < math.inf else None,
            target=options.target,
        )
        found: dict[str, tuple[str, ...]] = {}
        choice = self._allocator.choose(partial(self._usable, found, now), outlook)
        if choice is None:
            return False
        run = self.open[choice.problem]
        actions, is_last_resort = self._usable(found, now, run.name), self._is_last_resort(run)
        if is_last_resort:  # what keeps failing may be a node's prompt, and not the action
            state, trial = run.algo.ask_at_root(run.state, actions[0])
        elif choice.expansion is None:
            state, trial = run.algo.ask(run.state, actions)
        else:
            state, trial = run.algo.ask_at(run.state, *choice.expansion)
        run.become(state)
        self._dispatcher.add_trial(run, state.running[trial.trial_id], is_last_resort)
        return True

    def _is_last_resort(self, run: ProblemRun) -> bool:
        for name, action in run.actions.items():
            is_tripped = run.breakers[name].is_tripped or self._pool.breaker(action.generate.route).is_tripped
            if not is_tripped and not self._why_dropped(action):
                return False
        return True

    def _usable(self, found: dict[str, tuple[str, ...]], now: float, problem: str) -> tuple[str, ...]:
        if problem not in found:
            found[problem] = self._usable_actions(self.open[problem], now)
        return found[problem]

    def _usable_actions(self, run: ProblemRun, now: float) -> tuple[str, ...]:
        pool, is_last_resort, calls = self._pool, self._is_last_resort(run), run.state.asked
        usable = []
        for name, action in run.actions.items():
            breaker, route = run.breakers[name], action.generate.route
            if self._why_dropped(action) or (is_last_resort and breaker.is_hopeless):
                continue
            if breaker.has_room(calls, now, is_last_resort) and pool.has_room(route, now, is_last_resort):
                usable.append(name)
            elif isinstance(run.algo, QueueAlgorithm) and not breaker.is_tripped and pool.is_working(route, now):
                return ()  # to leave out an action that is only busy would close its slots in the round
        return tuple(usable) if usable and run.algo.has_free_slot(run.state, usable) else ()
