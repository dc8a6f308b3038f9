"""Entering costs in the states and in the wallet together, so that the two always agree."""

from collections import defaultdict
from collections.abc import Mapping
from time import time

from treequest.run.pool import Route
from treequest.run.problem_run import ProblemRun
from treequest.run.referee import Look
from treequest.run.wallet import Wallet
from treequest.state import Evaluation, Record
from treequest.types import TrialId


class Accounts:
    def __init__(self, wallet: Wallet) -> None:
        self.wallet = wallet
        self._unpriced: defaultdict[Route, list[tuple[ProblemRun, TrialId]]] = defaultdict(list)
        self._unitless: list[tuple[ProblemRun, TrialId, float]] = []  # tokens of calls that failed before any worked

    def resume(self, run: ProblemRun) -> int:
        """Learn prices from a stored search, and close the calls that a kill cut off. Return how many those were."""
        state = run.state
        self.wallet.spent += state.cost
        latest = {record.trial_id: record for record in state.latest_records()}
        cut_off = [record for record in state.running.values() if not record.is_unscored]
        for record in cut_off:
            latest[record.trial_id] = record._replace(status="CANCELLED", completed=time(), is_cost_presumed=True)
            self.write(run, latest[record.trial_id])
        for record in latest.values():
            if record.is_unscored and run.scoring_action(record.action):
                run.unscored.append(record)
            if record.action in run.actions:
                route = run.actions[record.action].generate.route
                if record.is_cost_presumed and not record.cost and record.status != "COMPLETE":
                    self.charge_when_priced(run, record.trial_id, route)
                elif record.cost and not record.is_cost_presumed:
                    self.wallet.learn(route, record.cost, (record.completed or record.created) - record.created)
        for node, evaluations in state.ledger.evaluations.items():
            for one in evaluations:
                if one.cost and (run.problem.holdout if one.purpose == "holdout" else run.action_of(node)):
                    self.wallet.learn(run.stage_for(Look(node, one.purpose)).route, one.cost, one.seconds)
        return len(cut_off)

    def write(self, run: ProblemRun, record: Record) -> None:
        """Give a trial this record, running or finished."""
        before = run.state.find(record.trial_id)
        assert before is not None
        self.wallet.spent += record.cost - before.cost
        if record.status == "RUNNING":
            run.become(run.state.with_running(record))
        else:
            run.finish(record)

    def await_score(self, run: ProblemRun, record: Record, evaluator: Route) -> None:
        """Store an answer with its evaluation presumed paid for, since a kill would leave that unreported."""
        price = self.wallet.price(evaluator) or 0.0
        stored = run.state.find(record.trial_id)
        if stored is not None and stored.status == "RUNNING":
            self.write(run, record._replace(cost=record.cost + price, is_cost_presumed=price > 0))

    def add_evaluation(self, run: ProblemRun, evaluation: Evaluation) -> None:
        self.wallet.spent += evaluation.cost
        run.add_evaluation(evaluation)

    def presume(self, route: Route, charges: Mapping[str, float], bounds: Mapping[str, float]) -> float:
        """The cost of a job that has not reported: what its kind costs, or else the most that it said it might."""
        price = self.wallet.price(route)
        return max(self.wallet.cost_of(charges, None), self.wallet.cost_of(bounds, None) if price is None else price)

    def charge_when_priced(self, run: ProblemRun, trial_id: TrialId, route: Route) -> None:
        self._unpriced[route].append((run, trial_id))

    def charge_if_in_tokens(self, run: ProblemRun, trial_id: TrialId, tokens: float) -> None:
        """The generator may yet prove to state its costs in money, and then its Chat's tokens must not count."""
        self._unitless.append((run, trial_id, tokens))

    def catch_up(self) -> None:
        """Charge the calls that ended before their action's price, or the unit, was known."""
        while self._unitless and self.wallet.unit is not None:
            run, trial_id, tokens = self._unitless.pop()
            record = run.state.find(trial_id)
            if self.wallet.unit == "tokens" and record is not None and record.status != "COMPLETE":
                self.write(run, record._replace(cost=max(record.cost, tokens)))
        for route in list(self._unpriced):
            price = self.wallet.price(route)
            for run, trial_id in () if price is None else self._unpriced.pop(route):
                record = run.state.find(trial_id)
                if price and record is not None and record.is_cost_presumed and record.cost < price:
                    self.write(run, record._replace(cost=price))
