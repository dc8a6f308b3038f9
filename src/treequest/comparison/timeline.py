"""Reads a search's log into what was spent when, and how good its answer then was."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from treequest.comparison.curves import Curve, CurveEvent
from treequest.run.leader_holdouts import leader_at
from treequest.state import Evaluation, Record, SearchState
from treequest.types import NodeId


class Payment(NamedTuple):
    time: float
    calls: int
    cost: float
    score: float | None  # of the problem's answer afterwards; None without one


class Timeline:
    """One problem under one algorithm. With a holdout, its scores are the holdout's."""

    def __init__(self, state: SearchState[Any], has_holdout: bool) -> None:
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
            ending = state.conclusion
            is_returned = ending is not None and ending.node == node
            scores = (
                [ending.holdout_score] if ending and is_returned and ending.holdout_score is not None else scores[-1:]
            )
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


def curve_of(problems: list[Timeline], unanswered: float, minimize: bool) -> Curve:
    """`unanswered` is the score of a problem that has no answer."""

    def counted(score: float | None) -> float:
        return unanswered if score is None else score

    payments = [(payment, place) for place, problem in enumerate(problems) for payment in problem.payments]
    payments.sort(key=lambda pair: pair[0].time)
    events = (
        CurveEvent(problem=place, score=counted(paid.score), cost=paid.cost, calls=paid.calls)
        for paid, place in payments
    )
    return Curve.of_events([counted(problem.initial) for problem in problems], events, minimize)
