"""What a search returns and claims, and the sentence that says so."""

import math
from statistics import fmean
from typing import Any

from treequest.bayes.noise import Noise, ordinary
from treequest.common.wording import amount, counted
from treequest.scoring.history import History
from treequest.scoring.verdict import Finding
from treequest.state import ROOT, Conclusion, SearchState
from treequest.state.entries import Interval
from treequest.types import NodeId

NO_ANSWER = Conclusion(stop_reason="", error=None, completed=0.0)  # the runner fills in how the run ended


def by_verdict(state: SearchState[Any], leader: NodeId, finding: Finding) -> Conclusion:
    sign, gain, interval = _sign(state), finding.gain, finding.gain_interval
    if state.has_start and leader == ROOT:
        gain, interval = 0.0, (0.0, 0.0)
    is_start_kept = finding.node == ROOT
    return NO_ANSWER._replace(
        node=finding.node,
        score=sign * finding.score,
        interval=finding.interval and _signed(finding.interval, sign),
        gain=0.0 if is_start_kept else gain,
        gain_interval=(0.0, 0.0) if is_start_kept else interval,
        leader=leader,
        leader_gain=gain,
        leader_interval=interval,
        rounds=finding.rounds,
        answers=state.size,
    )


def without_verdict(state: SearchState[Any], history: History | None, trusts_scores: bool) -> Conclusion:
    """The start, unless it is rejected or scores are taken at their word."""
    if not state.has_answer:
        return NO_ANSWER
    sign, by_estimate = _sign(state), history.leader() if history else None
    leader = state.ledger.best[state.length] if by_estimate is None else by_estimate

    def score_of(node: NodeId) -> float:
        if history and history.estimates.count(node):
            return history.estimates.estimate(node)
        return sign * state.ledger.pair[node][1]

    is_taken_at_word = trusts_scores or (history and not history.has_evaluator(leader))
    node = leader if is_taken_at_word or not state.has_start or score_of(ROOT) == -math.inf else ROOT
    gain = _difference(score_of(node), score_of(ROOT)) if state.has_start else None
    return NO_ANSWER._replace(
        node=node,
        score=sign * score_of(node),
        gain=gain,
        gain_interval=(0.0, 0.0) if node == ROOT else None,
        leader=leader,
        answers=state.size,
    )


def with_holdout(state: SearchState[Any], conclusion: Conclusion, scores: dict[NodeId, list[float]]) -> Conclusion:
    """`scores` are the holdout's, higher for better, by side."""
    own, start = (_holdout_mean(scores.get(node, [])) for node in (conclusion.node, ROOT) if node is not None)
    return conclusion._replace(
        holdout_score=None if own is None else _sign(state) * own,
        holdout_gain=None if own is None or start is None else _difference(own, start),
    )


def is_confirmed(conclusion: Conclusion, has_holdout: bool) -> bool:
    if not (conclusion.rounds and conclusion.gain_interval and conclusion.gain_interval[0] > 0):
        return False
    score, gain = conclusion.holdout_score, conclusion.holdout_gain
    return not has_holdout or (score is not None and math.isfinite(score) and gain is not None and gain >= 0)


def describe(conclusion: Conclusion | None) -> str:
    """The verdict in plain words. It is empty where there is no start, and so no gain to speak of."""
    if conclusion is None or conclusion.gain is None or conclusion.leader is None:
        return ""
    if conclusion.leader == ROOT:
        return "No answer has beaten the start."
    leader, gain, interval = f"#{conclusion.leader}", conclusion.leader_gain, conclusion.leader_interval
    if gain is None or interval is None:
        kept = "The start is kept." if conclusion.node == ROOT else "Its scores are taken at their word."
        return f"{leader} led, but was not measured again beside the start, so no gain is confirmed. {kept}"
    measured = f"{leader} led, and was measured {counted(conclusion.rounds, 'more time')} beside the start"
    if conclusion.is_on_examples:
        measured = (
            f"{leader} led, and was measured beside the start on {conclusion.rounds} examples that were set aside"
        )
    if math.isinf(gain):
        sentence = f"{measured}: it passed, and the start was rejected."
    elif interval[0] == interval[1]:
        sentence = f"{measured}, with the same scores: {_with_sign(gain)}."
    else:
        doubt = ", which could be chance" if interval[0] <= 0 <= interval[1] else ""
        figures = f"{_with_sign(gain)} ({_with_sign(interval[0])} to {_with_sign(interval[1])})"
        sentence = f"{'' if conclusion.is_on_examples else 'Scores vary between runs. '}{measured}: {figures}{doubt}."
    return f"{sentence} {_ending(conclusion)}"


def _ending(conclusion: Conclusion) -> str:
    if conclusion.confirmed:
        return "The gain is confirmed."
    if conclusion.node == ROOT:
        return "The start is kept."
    if conclusion.gain_interval and conclusion.gain_interval[0] <= 0:
        return "It is returned as the likelier to be better, but the gain is not confirmed."
    if conclusion.holdout_score is None or conclusion.holdout_gain is None:
        return "The holdout did not score both, so the gain is not confirmed."
    if math.isinf(conclusion.holdout_score):
        return "The holdout rejects it, so the gain is not confirmed."
    return f"The holdout finds it worse, by {amount(-conclusion.holdout_gain, 3)}, so the gain is not confirmed."


def _with_sign(number: float) -> str:
    return "+" * (number > 0) + amount(number, 3)


def _holdout_mean(scores: list[float]) -> float | None:
    if len(set(scores)) < 2 or -math.inf in scores:
        return min(scores, default=None)
    return fmean(ordinary(scores, Noise()))


def _sign(state: SearchState[Any]) -> float:
    return -1.0 if state.ledger.header.minimize else 1.0


def _signed(interval: Interval, sign: float) -> Interval:
    low, high = sorted(sign * end for end in interval)
    return low, high


def _difference(score: float, other: float) -> float:
    """Nothing between two rejections."""
    return 0.0 if score == other else score - other
