"""Finds out whether a resumed search still gets the scores that it has stored."""

import math
from typing import Any

from treequest.bayes.noise import is_same
from treequest.scoring.history import History
from treequest.state import ROOT, SearchState
from treequest.types import NodeId

TRIES = 3
"""An answer's score has moved if this many in a row are far from the stored one, on the same side."""
FAR = 3.0
"""In standard deviations of the noise."""


class ResumeCheck:
    """Has the leader, the start or oldest answer, and the newest evaluated again. Higher is better here."""

    def __init__(self, state: SearchState[Any], history: History) -> None:
        estimates, answers = history.estimates, list(history.answers(state))
        scored = [node for node in answers if not estimates.is_rejected(node)] or answers
        level, drift = (estimates.belief.level, estimates.belief.drift()) if estimates.belief else (0.0, 0.0)
        nodes = (history.leader(), ROOT if history.has_start else next(iter(scored), None), *scored[-1:])
        self._stored = {
            node: estimates.estimate(node) + level
            for node in nodes
            if node is not None and node in answers and estimates.count(node)
        }
        self._fresh: dict[NodeId, list[float | None]] = {node: [] for node in self._stored}
        self._far = FAR * math.hypot(estimates.meter.noise.deviation, drift)
        self._is_exact = estimates.is_exact

    def wanted(self) -> list[NodeId]:
        """The answers to evaluate next."""
        return [node for node, fresh in self._fresh.items() if len(fresh) < TRIES and self._is_moving(node)]

    def add(self, node: NodeId, score: float | None) -> None:
        self._fresh[node].append(score)

    @property
    def has_changed(self) -> bool:
        """Under noise one score that has moved is not enough, as the stored one may have been an outlier."""
        moved = list(filter(self._is_moving, self._stored))
        is_flipped = any(-math.inf in (self._stored[node], self._fresh[node][0]) for node in moved)
        return bool(moved) and (self._is_exact or is_flipped or len(moved) >= min(2, len(self._stored)))

    def _is_moving(self, node: NodeId) -> bool:
        """Whether no fresh score so far fits the stored one."""
        stored, fresh = self._stored[node], [score for score in self._fresh[node] if score is not None]
        if len(fresh) < len(self._fresh[node]) or any(is_same(stored, score) for score in fresh):
            return False
        far = self._far
        if not far and fresh and all(map(math.isfinite, fresh)):
            far = 10 * (max(fresh) - min(fresh))  # there may be noise that nobody has looked for
        return all(score > stored + far for score in fresh) or all(score < stored - far for score in fresh)
