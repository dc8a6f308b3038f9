"""What a search's scores come to, as every picture and summary shows them: in the user's own sign."""

import math
from dataclasses import dataclass
from typing import Any

from treequest.common.wording import amount, finite
from treequest.scoring.conclusion import describe
from treequest.state import ROOT, Evaluation, Record, SearchState
from treequest.state.entries import GIVEN, THOUGHTS, Interval
from treequest.types import NodeId
from treequest.vis.text import encodable

_JUDGED = ("kept", "dropped")


@dataclass(slots=True)
class ResultSnapshot:
    """What a search returned, or would if it ended now, and what it took."""

    minimize: bool = False
    calls: int = 0
    failures: int = 0
    cost: float = 0.0
    stop_reason: str | None = None
    error: str | None = None
    best_node: NodeId | None = None
    best_score: float | None = None
    best_interval: Interval | None = None
    has_start: bool = False
    start_score: float | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    holdout_score: float | None = None
    holdout_gain: float | None = None
    holdout_rejected: bool = False
    holdout_error: str | None = None
    has_estimates: bool = False
    leader: NodeId | None = None
    confirmed: bool = False
    verdict: str | None = None

    def findings(self, score_format: str, unit: str = "") -> list[str]:
        """What there is to say beyond the best score."""
        found, unit = [], unit and f" {unit}"
        if self.has_start:
            start = "rejected" if self.start_score is None else format(self.start_score, score_format) + unit
            found.append(f"Start {start}")
        if self.best_score is not None and self.best_interval and self.best_interval[0] < self.best_interval[1]:
            best, least, most = (format(score, score_format) for score in (self.best_score, *self.best_interval))
            found.append(f"Best {best}{unit} (95%: {least} to {most})")
        if self.gain is not None and self.best_node != ROOT:
            low, high = self.gain_interval or (0.0, 0.0)
            spread = f" (95%: {_signed(low)} to {_signed(high)})" if low < high and not self.verdict else ""
            found.append(f"Gain {_signed(self.gain)}{unit}{spread}, {'not ' * (not self.confirmed)}confirmed")
        elif self.best_node == ROOT and not self.verdict:
            found.append("No answer was confirmed better" if self.stop_reason else "No answer is better yet")
        if self.holdout_score is not None:
            gain = "" if self.holdout_gain is None else f", gain {_signed(self.holdout_gain)}"
            found.append(f"Holdout {amount(self.holdout_score)}{gain}")
        elif self.holdout_rejected or self.holdout_error:
            found.append("The holdout rejected it" if self.holdout_rejected else "The holdout failed")
        if self.has_estimates:
            found.append("Scores are estimates")
        return [*found, self.verdict] if self.verdict else found


class Scores:
    """Lists by position: the root is 0, and node n is n + 1. A rejected answer has no score, nor has a bare root."""

    def __init__(self, state: SearchState[Any]) -> None:
        self.state, self.is_thoughts = state, state.algorithm == THOUGHTS
        self.records = state.latest_records()
        self.evaluations = [entry for entry in state.entries() if type(entry) is Evaluation]
        # Whoever only adds answers, outside the runner, has made the calls elsewhere.
        self._are_added_calls = not (state.asked or state.ledger.header.labels)
        given = [state.start_score, *(score for _, score in state.pairs())]
        if self.is_thoughts:  # format 1 gave placeholders to the thoughts that nobody judged
            outcomes = ["", *state.ledger.action[: state.size]]
            given = [score if outcome in _JUDGED else math.nan for score, outcome in zip(given, outcomes, strict=True)]
        if state.conclusion and state.conclusion.is_on_examples and math.isfinite(given[0]):
            given = self._shifted_to_the_verdict(given)
        self.values = [score if math.isfinite(score) else None for score in given]
        self.is_rejected = list(map(math.isinf, given))
        self.gains: list[float | None] = [None]  # on the nearest ancestor that has a score
        nearest = self.values[:1]
        for parent, score in zip(state.ledger.parent, self.values[1:], strict=False):
            self.gains.append(self._gain(nearest[parent + 1], score))
            nearest.append(nearest[parent + 1] if score is None else score)
        self.result = self._result()

    def is_call(self, record: Record) -> bool:
        return record.action != GIVEN or self._are_added_calls

    def _gain(self, before: float | None, after: float | None) -> float | None:
        if before is None or after is None or self.is_thoughts:  # a step's value does not compete with its parent's
            return None
        return finite(before - after if self.state.ledger.header.minimize else after - before)

    def _result(self) -> ResultSnapshot:
        state, ending, best = self.state, self.state.conclusion, self._best_node()
        evaluated_again = {each.node for each in self.evaluations}
        result = ResultSnapshot(
            minimize=state.ledger.header.minimize,
            calls=0 if self.is_thoughts else state.size if self._are_added_calls else state.asked,
            failures=state.failures,
            cost=state.cost,
            best_node=best,
            best_score=None if best is None else self.values[best + 1],
            has_start=state.has_start,
            start_score=self.values[0],
            has_estimates=any(len({*filter(math.isfinite, state.evaluations_of(it))}) > 1 for it in evaluated_again),
        )
        result.gain = self._gain(result.start_score, result.best_score)
        if ending:
            result.stop_reason, result.error = ending.stop_reason, ending.error and encodable(ending.error)
            result.best_interval, result.gain_interval = _bounded(ending.interval), _bounded(ending.gain_interval)
            result.gain = result.gain if ending.gain is None else finite(ending.gain)
            result.leader, result.confirmed, result.verdict = ending.leader, ending.confirmed, describe(ending) or None
            if ending.leader is None:  # an earlier release stored only the interval
                result.confirmed = bool(ending.gain_interval and ending.gain_interval[0] > 0)
            result.holdout_score, result.holdout_gain = finite(ending.holdout_score), finite(ending.holdout_gain)
            result.holdout_rejected = math.isinf(ending.holdout_score or 0.0)
            errors = [it.error for it in self.evaluations if it.purpose == "holdout" and it.node == ending.node]
            if ending.holdout_score is None and errors and errors[-1]:
                result.holdout_error = encodable(errors[-1])
        return result

    def _best_node(self) -> NodeId | None:
        state = self.state
        if not self.is_thoughts:
            return None if self.values[state.best_node + 1] is None else state.best_node
        if state.conclusion:
            return state.conclusion.node

        def rank(node: NodeId) -> tuple[float, ...]:
            """Format 1 stored no conclusion: a solution, else the deepest and best thought kept, else the first."""
            if state.ledger.action[node] == "kept":
                return (1, state.ledger.depth[node], self.values[node + 1] or 0.0)
            return (2 if state.ledger.action[node] == "solution" else 0,)

        return max(range(state.size), key=rank, default=None)

    def _shifted_to_the_verdict(self, scores: list[float]) -> list[float]:
        """A race tells how far answers are apart much better than how high they all are."""
        shift, returned = scores[0] - self.state.ledger.pair[ROOT][1], self.state.best_node + 1
        seen = [it.score for it in self.evaluations if it.score is not None and math.isfinite(it.score)]
        low, high = min(seen), max(seen)
        return [
            min(max(score + shift, low), high) if position not in (0, returned) and math.isfinite(score) else score
            for position, score in enumerate(scores)
        ]


def _signed(gain: float) -> str:
    return "+" * (gain > 0) + amount(gain, 3)


def _bounded(interval: Interval | None) -> Interval | None:
    return interval if interval and all(map(math.isfinite, interval)) else None
