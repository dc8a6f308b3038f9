"""What gets the next free slot, and when each problem and the whole run have reached their limits."""

import math
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from treequest.algos.allocation import Allocator, Outlook
from treequest.algos.rounds import QueueAlgorithm
from treequest.run.dispatcher import Dispatcher
from treequest.run.flights import Flights
from treequest.run.options import Options
from treequest.run.pool import Route, why_dropped
from treequest.run.problem_run import ProblemRun
from treequest.run.referee import Look
from treequest.run.result import search_error
from treequest.state import ROOT
from treequest.state.entries import StopReason

FREE_LOOK_SECONDS = 60.0
FREE_CALLS_WITH_NO_OTHER_LIMIT = 100
TIME_MARGIN = 1.25  # on the time that is held back for the last evaluations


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
        self._evaluation_routes: dict[Route, None] = {}
        self._holdout_routes: dict[Route, None] = {}
        self._held_back = self._holdouts_held_back = 0  # evaluations
        self._drops_seen = 0

    def add(self, runs: Iterable[ProblemRun]) -> None:
        for run in runs:
            self.open[run.name] = run
            self.note_change(run)
            for action in run.actions.values():
                self._routes[action.generate.route] = None
                if action.evaluate:
                    self._evaluation_routes[action.evaluate.route] = None
            if run.problem.holdout is not None:
                self._holdout_routes[run.step_for(Look(ROOT, "holdout")).route] = None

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
        held_seconds = min(
            (self._held_back + self._holdouts_held_back) * self._seconds_a_look() * TIME_MARGIN, options.max_seconds / 2
        )
        reason: StopReason | None = None
        if now >= self.deadline - held_seconds:
            reason = "max_seconds"
            if self._flights.trials_in_flight:
                self._dispatcher.abandon(trials_only=True)
        elif not self._flights.trials_in_flight:  # one in flight may yet be withdrawn, or cost less
            if wallet.left <= self._money_held_back():
                reason = "max_cost"
            elif self._pool.calls >= options.budget:
                reason = "budget"
        if reason and not self.stop_reason:
            self.stop_reason = reason
            self._changed |= dict.fromkeys(self.open.values())
        is_endless = not wallet.spent and min(options.budget, options.budget_each, options.max_seconds) == math.inf
        if is_endless and self._pool.calls >= FREE_CALLS_WITH_NO_OTHER_LIMIT:
            self._flights.end(
                search_error("the calls cost nothing, so max_cost would never be reached: give a budget too")
            )

    def _may_call(self) -> bool:
        pool = self._pool
        if self.stop_reason or self._flights.fatal or pool.calls >= pool.budget:
            return False
        return pool.wallet.limit == math.inf or pool.wallet.unreserved > self._money_held_back()

    def _price(self, routes: Iterable[Route]) -> float:
        return max((self._pool.wallet.price(route) or 0.0 for route in routes), default=0.0)

    def _money_held_back(self) -> float:
        """For the last evaluations, with room for one call, which would otherwise eat into it."""
        held = (self._held_back and self._held_back * self._price(self._evaluation_routes)) + self._money_for_holdouts()
        return held and min(held + self._price(self._routes), self._pool.wallet.limit / 2)

    def _money_for_holdouts(self) -> float:
        """Until a holdout has been called, it is taken to cost what the evaluator does."""
        if not self._holdouts_held_back:
            return 0.0
        is_priced = any(self._pool.wallet.price(route) is not None for route in self._holdout_routes)
        return self._holdouts_held_back * self._price(self._holdout_routes if is_priced else self._evaluation_routes)

    def _seconds_a_look(self) -> float:
        """By the clock, when as many run at once as may."""
        at_once = min(self._options.eval_concurrency, self._options.concurrency, len(self.open) or 1)
        return self._dispatcher.evaluation_seconds / max(1, self._dispatcher.evaluations) / at_once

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
        is_waiting = has_reached is None or run.unscored or referee.is_checking(state)
        if run.stop_reason or is_spent or is_waiting:
            self._allocator.withhold(run.name)
        else:
            self._allocator.offer(run.name)
        if run.is_evaluated:
            self._hold_back(run, referee.held_back(state), referee.holdouts_held_back(state))
        if run.is_evaluated or run.stop_reason:
            self._to_consult[run] = None

    def _hold_back(self, run: ProblemRun, looks: int, holdouts: int) -> None:
        self._held_back += looks - run.held_back
        self._holdouts_held_back += holdouts - run.holdouts_held_back
        run.held_back, run.holdouts_held_back = looks, holdouts

    def _why_hopeless(self, run: ProblemRun) -> BaseException | None:
        dropped, failure, is_its_own = self._pool.dropped, None, False
        for name, action in run.actions.items():
            if run.breakers[name].is_hopeless:
                failure, is_its_own = run.breakers[name].last_failure, True
            elif drop := dropped.get(action.generate.route) or (action.evaluate and dropped.get(action.evaluate.route)):
                failure = drop
            else:
                return None
        assert failure is not None
        error = search_error(f"no action is left; the last one {why_dropped(failure)}", failure.error)
        if not is_its_own:
            self.stranded = error
        return error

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
            look = run.referee.next_look(
                run.state, run.looks_in_flight, is_ending, self._allowance(run, now), self._calls_left(run)
            )
        if look is not None:
            step = run.step_for(look)
            price = wallet.price(step.route)
            # Second looks are kept within the limit by their allowance, and calls may be waiting for them.
            least = (price or -math.inf) * (1 - 1e-9) if look.purpose == "holdout" else 0.0
            fits = price == 0 or wallet.left > least
            if step.route not in self._pool.dropped and fits:
                is_affordable = price == 0 or not self._pool.in_flight or wallet.unreserved > 0
                if not is_affordable or wallet.is_waiting_for_price(step.route):
                    return False
                self._dispatcher.add_evaluation(run, look, step)
                return True
        del self._to_consult[run]
        if is_ending and not run.looks_in_flight and run.stop_reason is not None:
            run.conclude(run.stop_reason, run.error)
            self._hold_back(run, 0, 0)
            del self.open[run.name]
        return True

    def _allowance(self, run: ProblemRun, now: float) -> float:
        """The second looks that money and time still allow a problem."""
        price, seconds = self._price(self._evaluation_routes), self._seconds_a_look()
        shared, own = math.inf, math.inf
        if price:
            shared = (self._pool.wallet.left - self._money_for_holdouts()) / price - self._pool.in_flight
            own = (run.state.cost - 2 * run.look_cost) / price
        if seconds:
            shared = min(shared, (self.deadline - now) / seconds - self._holdouts_held_back)
            mean_seconds = self._dispatcher.evaluation_seconds / self._dispatcher.evaluations
            own = min(own, (max(FREE_LOOK_SECONDS, run.search_seconds) - run.look_seconds) / mean_seconds)
        # What the others hold back is theirs, unless there is too little for all.
        shared = max(shared - (self._held_back - run.held_back), shared * run.held_back / max(1, self._held_back))
        if self._options.rescores is None:
            return max(0.0, min(shared, own - run.looks_in_flight.total()))
        return max(0.0, shared)

    def _calls_left(self, run: ProblemRun) -> float:
        """Its share of what the limits on calls and money leave."""
        pool, price = self._pool, self._price(self._routes)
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
        pool = self._pool
        for name, action in run.actions.items():
            route = action.generate.route
            if not (run.breakers[name].is_tripped or route in pool.dropped or pool.breaker(route).is_tripped):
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
            if (action.evaluate and action.evaluate.route in pool.dropped) or (is_last_resort and breaker.is_hopeless):
                continue
            if breaker.has_room(calls, now, is_last_resort) and pool.has_room(route, now, is_last_resort):
                usable.append(name)
            elif isinstance(run.algo, QueueAlgorithm) and not breaker.is_tripped and pool.is_working(route, now):
                return ()  # to leave out an action that is only busy would close its slots in the round
        return tuple(usable) if usable and run.algo.has_free_slot(run.state, usable) else ()
