"""The answer to return, and what can be claimed for it."""

import math
from collections.abc import Mapping
from typing import Any

from treequest.run.referee.confirmation import Finding
from treequest.run.referee.history import History
from treequest.state import ROOT, Conclusion, SearchState
from treequest.state.entries import Interval
from treequest.types import NodeId

BEYOND_LUCK = 3.0
"""With no confirmation, the leader has to be this many of the belief's standard deviations better than the start."""


def find(state: SearchState[Any], history: History, finalist: NodeId | None, met: Mapping[NodeId, float]) -> Finding:
    """`met` has the target for each answer that was verified to meet it."""
    standings, belief, confirmation = history.standings, history.standings.belief, history.confirmation
    finding = None
    if confirmation and belief:
        finding = confirmation.finding(belief.drift(), met.get(confirmation.finalist, -math.inf))
    finding = finding or _unconfirmed(state, history, finalist)
    if not state.has_start or finding.gain is not None:
        return finding
    if finding.node == ROOT:
        return finding._replace(gain=0.0, gain_interval=(0.0, 0.0))
    start = standings.estimate(ROOT) if standings.count(ROOT) else history.sign * state.score_of(ROOT)
    gain = _difference(finding.score, start)
    is_exact = belief is None and finding.interval is not None
    return finding._replace(gain=gain, gain_interval=(gain, gain) if is_exact else None)


def _unconfirmed(state: SearchState[Any], history: History, node: NodeId | None) -> Finding:
    """For exact scores, and for noisy ones when the search was cut short."""
    standings, belief = history.standings, history.standings.belief
    if history.outdated and belief is None:  # the top of the tree may be the old evaluator's
        node = max(standings.scores, key=standings.estimate, default=None)
    if node is None:
        node = state.ledger.best[state.length]
        return Finding(node=node, score=history.sign * state.ledger.pair[node][1])
    if belief is None:
        score = standings.estimate(node)
        return Finding(node=node, score=score, interval=(score, score) if standings.meter.repeats else None)
    if ROOT in belief:
        belief.follow(node)
        gain, deviation = belief.difference(node, ROOT)
        node = node if gain > BEYOND_LUCK * deviation else ROOT
    return Finding(node=node, score=standings.estimate(node))


def with_finding(conclusion: Conclusion, finding: Finding, sign: float) -> Conclusion:
    return conclusion._replace(
        node=finding.node,
        score=sign * finding.score,
        interval=finding.interval and _signed(finding.interval, sign),
        gain=finding.gain,
        gain_interval=finding.gain_interval,
    )


def with_holdout(conclusion: Conclusion, history: History) -> Conclusion:
    own = None if conclusion.node is None else history.holdout.score(conclusion.node)
    start = history.holdout.score(ROOT)
    return conclusion._replace(
        holdout_score=None if own is None else history.sign * own,
        holdout_gain=None if own is None or start is None else _difference(own, start),
    )


def _signed(interval: Interval, sign: float) -> Interval:
    low, high = sorted(sign * end for end in interval)
    return low, high


def _difference(score: float, other: float) -> float:
    """Nothing between two rejections."""
    return 0.0 if score == other else score - other
