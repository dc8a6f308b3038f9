"""Reads a study's logs into what was spent when, and how good each problem's answer then was."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from treequest.run.compare.curves import Curve, Progress
from treequest.run.compare.leaders import leader_at
from treequest.run.result import Study
from treequest.state import Evaluation, Record, SearchState
from treequest.types import NodeId


class Payment(NamedTuple):
    time: float
    calls: int
    cost: float
    score: float | None  # of the problem's answer afterwards; None without one


class Timeline:
    """One problem under one algorithm. With a holdout, its scores are the holdout's."""

    def __init__(self, state: SearchState[Any], has_holdout: bool, prices: Mapping[str, float]) -> None:
        self.payments: list[Payment] = []
        self.unmarked: set[NodeId] = set()  # leaders that the holdout has not scored
        self.final: float | None = None
        self._state, self._has_holdout = state, has_holdout
        ledger, log = state.ledger, state.entries()
        # A call's outcome is known once the evaluations that follow it are in, which is just before the next call's.
        ends = [position for position, entry in enumerate(log) if type(entry) is Record] + [len(log)]
        self.initial = self._score_at(ends[0])
        time = -math.inf
        for begin, end in zip([0, *ends], ends, strict=False):
            score = self._score_at(end)
            for position, entry in enumerate(log[begin:end], begin):
                if type(entry) is Record or (type(entry) is Evaluation and entry.purpose != "holdout"):
                    time = max(time, entry.completed or time)  # clocks are sometimes set back
                    calls = ledger.trial_count(position + 1) - ledger.trial_count(position)
                    cost = ledger.totals(position + 1)[0] - ledger.totals(position)[0]
                    if entry.receipts and (calls or type(entry) is Evaluation):
                        cost = max(cost, sum(prices.get(receipt, 0.0) for receipt in entry.receipts))
                    if cost or type(entry) is Record:
                        self.payments.append(Payment(time=time, calls=calls, cost=cost, score=score))

    def _score_at(self, length: int) -> float | None:
        """A leader counts at all that is known of it in the end. One that the holdout missed changes nothing."""
        state, node = self._state, leader_at(self._state, length)
        if node is None:
            scores = [math.inf]
        elif self._has_holdout:
            evaluations = state.ledger.evaluations_before(node, state.length)
            scores = [one.score for one in evaluations if one.purpose == "holdout" and one.score is not None]
            if not scores:
                self.unmarked.add(node)
        else:
            scores = [state.score_of(node)]
        if scores:
            self.final = fmean(scores) if all(map(math.isfinite, scores)) else None
        return self.final

    def scores(self) -> Iterator[float]:
        every = (self.initial, *(payment.score for payment in self.payments))
        return (score for score in every if score is not None)


def timelines(studies: Mapping[str, Study[Any]], with_holdout: Collection[str]) -> dict[str, list[Timeline]]:
    prices = _reply_prices(result.state for study in studies.values() for result in study.values())
    return {
        name: [Timeline(result.state, problem in with_holdout, prices) for problem, result in study.items()]
        for name, study in studies.items()
    }


def curve_of(problems: list[Timeline], unanswered: float, minimize: bool) -> Curve:
    """`unanswered` is the score of a problem that has no answer."""

    def counted(score: float | None) -> float:
        return unanswered if score is None else score

    payments = [(payment, place) for place, problem in enumerate(problems) for payment in problem.payments]
    payments.sort(key=lambda pair: pair[0].time)
    progress = (
        Progress(problem=place, score=counted(paid.score), cost=paid.cost, calls=paid.calls) for paid, place in payments
    )
    return Curve.of_progress([counted(problem.initial) for problem in problems], progress, minimize)


def _reply_prices(states: Iterable[SearchState[Any]]) -> dict[str, float]:
    """A recorded reply that one algorithm paid for is free for the next, which must not look cheaper for that."""
    prices: dict[str, float] = {}
    for state in states:
        for entry in state.entries():
            if isinstance(entry, Record | Evaluation) and entry.cost:
                for receipt in entry.receipts:
                    prices.setdefault(receipt, entry.cost / len(entry.receipts))
    return prices
