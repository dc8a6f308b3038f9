"""The fresh evaluations at the end of a search, and what they show.

The scores that chose the finalist are partly luck, so they take no part. The finalist and the start are evaluated in
turn, so that drift touches both alike.
"""

import math
from collections import Counter
from typing import NamedTuple

from treequest.bayes.noise import Mean, Noise, ordinary
from treequest.state import ROOT
from treequest.state.entries import Interval
from treequest.types import NodeId

FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 6, 12, 32
"""A round evaluates each side once. Rounds go past the usual number only while the gain is in doubt."""
BEYOND_DOUBT = 5.0
"""Standard errors. It is so far from the line that stopping there biases nothing."""


class Finding(NamedTuple):
    """The answer to return. Higher is better."""

    node: NodeId
    score: float
    interval: Interval | None = None
    gain: float | None = None
    gain_interval: Interval | None = None


def evaluations_needed(gain: float, noise: Noise) -> int:
    """To be nearly sure of confirming a gain of this size."""
    rounds = 2 * (4 * noise.deviation / gain) ** 2 if gain > noise.deviation / 2 else MOST_ROUNDS
    return 2 * math.ceil(min(max(rounds, FEWEST_ROUNDS), MOST_ROUNDS))


class Confirmation:
    def __init__(self, finalist: NodeId, has_start: bool, noise: Noise) -> None:
        self.finalist = finalist
        self.sides = (finalist, ROOT) if has_start and finalist != ROOT else (finalist,)
        self._noise = noise
        self._attempts: Counter[NodeId] = Counter()
        self._scores: dict[NodeId, list[float]] = {side: [] for side in self.sides}

    def add(self, node: NodeId, score: float | None) -> None:
        self._attempts[node] += 1
        if score is not None and math.isfinite(score):
            self._scores[node].append(score)

    @property
    def size(self) -> int:
        return self._attempts.total()

    def next_side(self, running: Counter[NodeId], allowance: float) -> NodeId | None:
        begun = [self._attempts[side] + running[side] for side in self.sides]
        if begun[0] > begun[-1]:
            return ROOT if allowance >= 1 else None
        if allowance < len(self.sides) or begun[0] >= MOST_ROUNDS:
            return None
        if begun[0] >= USUAL_ROUNDS:
            gain = self._gain()
            if gain is None or abs(gain.value) >= BEYOND_DOUBT * gain.error:
                return None
        return self.finalist

    def finding(self, drift: float, met: float = -math.inf) -> Finding | None:
        """None if there are too few scores to tell.

        `drift` is how far off the level of all of them may be. `met` is a target that the finalist was shown to meet,
        which also shows it better than a start that falls clearly short.
        """
        if min(map(len, self._scores.values())) < 2:
            return None
        gain = self._gain()
        if gain is None:
            return self._measure(self.finalist, drift)
        interval = gain.interval()
        if interval[0] <= 0 and Mean.without_outliers(self._scores[ROOT], self._noise).interval()[1] >= met:
            return self._measure(ROOT, drift)
        return self._measure(self.finalist, drift)._replace(gain=gain.value, gain_interval=interval)

    def _gain(self) -> Mean | None:
        if len(self.sides) == 1:
            return None
        own, start = self._scores.values()
        if min(len(own), len(start)) < 2:
            return None
        # Each side's worst outliers first: among the differences they would be twice as many, and harder to tell.
        lenient = self._noise._replace(far=2 * self._noise.far)  # as the start may well be the noisier
        usual_own, usual_start = ordinary(own, lenient), ordinary(start, lenient)
        rounds = list(zip(own, start, strict=False))
        usual = [(one, other) for one, other in rounds if one in usual_own and other in usual_start]
        differences = [one - other for one, other in (usual if len(usual) > 1 else rounds)]
        return Mean.without_outliers(differences, self._noise.of_difference())

    def _measure(self, node: NodeId, drift: float) -> Finding:
        usual = Mean.without_outliers(self._scores[node], self._noise)
        # Whether outliers are the machine's or the answer's own cannot be told, so the interval allows for both.
        ends = [*usual.interval(drift), *Mean.of(self._scores[node], self._noise).interval(drift)]
        return Finding(node=node, score=usual.value, interval=(min(ends), max(ends)))
