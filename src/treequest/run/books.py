"""The accounts of a run: each call and outcome goes into the state and the totals."""

import math
from typing import Any

from treequest import checks
from treequest.algos.base import Algorithm
from treequest.run.calls import Outcome
from treequest.run.result import SearchResult, StopReason
from treequest.state import SearchState, Trial
from treequest.types import FailedCall, Result, UnreportedCost

CALLS_BEFORE_A_PRICE = 4


class Books:
    def __init__(self, algo: Algorithm[Any], state: SearchState[Any]) -> None:
        self.algo = algo
        self.state = state
        latest = {record.trial_id: record for record in state.finished()}.values()
        self.cost = math.fsum(record.cost for record in latest)
        self.failures = sum(record.status == "FAILED" for record in latest)
        self.unreported: list[tuple[SearchState[Any], str]] = []  # for on_result

    def can_afford(self, in_flight: int, max_cost: float) -> bool:
        """Whether money would be left once the calls in flight are paid for. Until one has shown a price, few go."""
        if not self.state.size:
            return in_flight < CALLS_BEFORE_A_PRICE
        return self.cost * (1 + in_flight / self.state.size) < max_cost

    def result(self, reason: StopReason) -> SearchResult[Any]:
        return SearchResult(self.state, self.state.asked, self.failures, self.cost, reason)

    def ask(self, actions: tuple[str, ...], at_root: bool) -> Trial[Any]:
        state = self.state
        self.state, trial = self.algo.ask_at_root(state, actions[0]) if at_root else self.algo.ask(state, actions)
        return trial

    def cancel(self, trial_id: str) -> None:
        self.state = self.algo.cancel(self.state, trial_id)

    def enter(self, outcome: Outcome) -> BaseException | None:
        """Record how a call ended, and return the error if it failed."""
        trial_id, value, error = outcome
        before = self.state.find(trial_id)
        if error is None:
            try:
                state = self.algo.tell(self.state, trial_id, value)
            except Exception as refusal:
                error = refusal
        if error is not None:
            paid = error if isinstance(error, FailedCall) else value
            state = self.algo.fail(self.state, trial_id, error, _valid_cost(paid), _reply(paid))
        if state is not self.state:
            after = state.find(trial_id)
            assert before is not None and after is not None
            self.cost += after.cost - before.cost
            self.failures += (after.status == "FAILED") - (before.status == "FAILED")
            self.state = state
            self.unreported.append((state, trial_id))
        return error


def reports_cost(value: object) -> bool:
    return isinstance(value, Result) and not isinstance(value.cost, UnreportedCost | None)


def _valid_cost(paid: object) -> float:
    try:
        return checks.number(paid.cost, "cost", 0.0) if isinstance(paid, Result | FailedCall) else 0.0
    except (TypeError, ValueError):
        return 0.0


def _reply(paid: object) -> object:
    """What to keep of a call that gave no score: all that the generator gave."""
    return paid.result if isinstance(paid, FailedCall) else paid
