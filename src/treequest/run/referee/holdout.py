"""The scores of the evaluator that the search never sees."""

import math
from collections.abc import Iterable
from statistics import fmean

from treequest.bayes.noise import Noise, ordinary
from treequest.types import NodeId

NOISY_ROUNDS = 6


class Holdout:
    """Higher is better, and None is a failure."""

    def __init__(self) -> None:
        self._scores: dict[NodeId, list[float | None]] = {}

    def add(self, node: NodeId, score: float | None) -> None:
        self._scores.setdefault(node, []).append(score)

    def next_side(self, sides: Iterable[NodeId], may_be_noisy: bool) -> NodeId | None:
        """Once each, in turn. Twice after a failure or to look for noise, and more if there is some."""
        scores = {side: self._scores.get(side, []) for side in sides}
        if any(len(set(own) - {None}) > 1 for own in scores.values()):
            rounds = NOISY_ROUNDS
        else:
            rounds = 2 if may_be_noisy or any(None in own for own in scores.values()) else 1
        side = min(scores, key=lambda side: len(scores[side]))
        return side if len(scores[side]) < rounds else None

    def score(self, node: NodeId) -> float | None:
        scores = [score for score in self._scores.get(node, ()) if score is not None]
        if len(set(scores)) < 2 or -math.inf in scores:
            return min(scores, default=None)
        return fmean(ordinary(scores, Noise()))
