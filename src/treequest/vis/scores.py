"""What a search's scores come to, as every picture and summary shows them: in the user's own sign."""

import math
from dataclasses import dataclass
from typing import Any

from treequest.state import ROOT, SearchState
from treequest.state.entries import THOUGHTS, Interval
from treequest.types import NodeId
from treequest.vis.numbers import signed
from treequest.words import amount, finite

_JUDGED_FATES = ("kept", "dropped")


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

    def findings(self, score_format: str) -> list[str]:
        """What there is to say beyond the best score."""
        found = []
        if self.has_start:
            start = "rejected" if self.start_score is None else format(self.start_score, score_format)
            found.append(f"Start {start}")
        if self.best_node == ROOT:
            found.append("No answer was confirmed better" if self.stop_reason else "No answer is better yet")
        elif self.gain is not None:
            found.append(self._gain_finding(self.gain))
        if self.best_score is not None and self.best_interval and self.best_interval[0] < self.best_interval[1]:
            best, low, high = (format(score, score_format) for score in (self.best_score, *self.best_interval))
            found.append(f"Best {best} (95%: {low} to {high})")
        if self.holdout_score is not None:
            gain = "" if self.holdout_gain is None else f", gain {signed(self.holdout_gain)}"
            found.append(f"Holdout {amount(self.holdout_score)}{gain}")
        elif self.holdout_rejected:
            found.append("The holdout rejected it")
        return found

    def _gain_finding(self, gain: float) -> str:
        if self.gain_interval is None:
            return f"Gain {signed(gain)}, not confirmed"
        low, high = self.gain_interval
        spread = f" (95%: {signed(low)} to {signed(high)})" if low < high else ""
        return f"Confirmed gain {signed(gain)}{spread}" if low > 0 else f"Gain {signed(gain)}{spread}, not confirmed"


class Scores:
    """Lists by position: the root is 0, and node n is n + 1. A rejected answer has no score, nor has a bare root."""

    def __init__(self, state: SearchState[Any]) -> None:
        self._state = state
        self._sign = -1.0 if state.ledger.header.minimize else 1.0
        given = [state.start_score, *(score for _, score in state.pairs())]
        if state.algorithm == THOUGHTS:  # format 1 gave placeholders to the thoughts that nobody judged
            fates = ["", *state.ledger.action[: state.size]]
            given = [score if fate in _JUDGED_FATES else math.nan for score, fate in zip(given, fates, strict=True)]
        if state.conclusion and state.conclusion.is_on_examples and math.isfinite(given[0]):
            given = _at_the_verdicts_level(state, given)
        self.values = [score if math.isfinite(score) else None for score in given]
        self.is_rejected = list(map(math.isinf, given))

    def gains(self) -> list[float | None]:
        """How much better each node is than its nearest ancestor that has a score."""
        state, values = self._state, self.values
        if state.algorithm == THOUGHTS:  # a step's value does not compete with its parent's
            return [None] * len(values)
        gains: list[float | None] = [None]
        nearest = values[:1]
        for parent, score in zip(state.ledger.parent[: state.size], values[1:], strict=True):
            before = nearest[parent + 1]
            gains.append(self._gain(before, score))
            nearest.append(before if score is None else score)
        return gains

    def best_node(self) -> NodeId | None:
        state = self._state
        if state.algorithm == THOUGHTS:
            return state.conclusion.node if state.conclusion else self._output_of_format_1()
        return None if self.values[state.best_node + 1] is None else state.best_node

    def result(self) -> ResultSnapshot:
        state, best = self._state, self.best_node()
        result = ResultSnapshot(
            minimize=state.ledger.header.minimize,
            # Whoever only adds answers has made the calls elsewhere.
            calls=0 if state.algorithm == THOUGHTS else state.asked or state.size,
            failures=state.failures,
            cost=state.cost,
            best_node=best,
            best_score=None if best is None else self.values[best + 1],
            has_start=state.has_start,
            start_score=self.values[0],
        )
        result.gain = self._gain(result.start_score, result.best_score)
        if ending := state.conclusion:
            result.stop_reason, result.error = ending.stop_reason, ending.error
            result.best_interval, result.gain_interval = _bounded(ending.interval), _bounded(ending.gain_interval)
            result.gain = result.gain if ending.gain is None else finite(ending.gain)
            result.holdout_score, result.holdout_gain = finite(ending.holdout_score), finite(ending.holdout_gain)
            result.holdout_rejected = math.isinf(ending.holdout_score or 0.0)
        return result

    def _gain(self, before: float | None, after: float | None) -> float | None:
        return None if before is None or after is None else finite(self._sign * (after - before) + 0.0)

    def _output_of_format_1(self) -> NodeId | None:
        """It stored no conclusion: a solution, else the deepest and best thought that was kept, else the first."""
        ledger = self._state.ledger

        def standing(node: NodeId) -> tuple[float, ...]:
            if ledger.action[node] == "kept":
                return (1, ledger.depth[node], self.values[node + 1] or 0.0)
            return (2 if ledger.action[node] == "solution" else 0,)

        return max(range(self._state.size), key=standing, default=None)


def _at_the_verdicts_level(state: SearchState[Any], scores: list[float]) -> list[float]:
    """A race tells how far answers are apart much better than how high they all are."""
    shift, returned = scores[0] - state.ledger.pair[ROOT][1], state.best_node + 1
    given = (finite(one.score) for some in state.ledger.evaluations.values() for one in some)
    seen = [score for score in given if score is not None]
    low, high = min(seen), max(seen)
    return [
        min(max(score + shift, low), high) if position not in (0, returned) and math.isfinite(score) else score
        for position, score in enumerate(scores)
    ]


def _bounded(interval: Interval | None) -> Interval | None:
    return interval if interval and all(map(math.isfinite, interval)) else None
